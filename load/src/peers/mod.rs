//! The contenders written here. Each is a hidden subcommand, run as a child process so that its
//! core and its CPU time are its own, on a current-thread runtime.

mod bare;
mod rest;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use tokio::net::TcpListener;

use crate::database::Database;
use crate::servers::{Launch, Server, valkey};

#[derive(Subcommand)]
pub enum Peer {
    #[command(hide = true)]
    Bare { listen: SocketAddr, response: PathBuf },
    #[command(hide = true)]
    Rest { listen: SocketAddr, postgres_url: String, valkey_url: Option<String> },
}

impl Peer {
    pub async fn serve(self) -> Result<()> {
        let (Self::Bare { listen, .. } | Self::Rest { listen, .. }) = self;
        let listener = TcpListener::bind(listen).await?;
        // As Levee does on loopback, so that the floor is a floor.
        socket2::SockRef::from(&listener).set_tcp_congestion(b"reno")?;
        match self {
            Self::Bare { response, .. } => {
                bare::serve(listener, std::fs::read(response)?.leak()).await
            }
            Self::Rest { postgres_url, valkey_url, .. } => {
                rest::serve(listener, &postgres_url, valkey_url).await
            }
        }
    }
}

/// Starts a socket loop that answers every request with `response`.
pub async fn start_bare(response: &[u8], core: Option<usize>) -> Result<Server> {
    let launch = Launch::new("The bare loop", core)?;
    let mut peer = launch.command(std::env::current_exe()?);
    peer.args(["bare", &launch.address.to_string()]).arg(launch.write("response", response)?);
    launch.start(peer).await
}

/// Starts axum over `postgres`, with `cache` aside if there is one.
pub async fn start_rest(
    postgres: &Database,
    cache: Option<&Server>,
    core: Option<usize>,
) -> Result<Server> {
    let launch = Launch::new("axum", core)?;
    let mut peer = launch.command(std::env::current_exe()?);
    peer.args(["rest", &launch.address.to_string(), &postgres.url()]).args(cache.map(valkey::url));
    launch.start(peer).await
}
