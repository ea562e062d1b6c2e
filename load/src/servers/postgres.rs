//! A stock Postgres in a new cluster.

use anyhow::Result;
use nix::sys::signal::Signal;
use sqlx::Connection;

use super::{Launch, Server};
use crate::command;
use crate::database::connect_to_postgres;

const USER: &str = "load";

/// Each of `settings` is `name=value`.
pub async fn start(core: Option<usize>, settings: &[&str]) -> Result<Server> {
    let mut launch = Launch::new("Postgres", core)?.unprivileged()?;
    // The immediate shutdown, which waits for no client and no checkpoint.
    launch.stop_signal = Signal::SIGQUIT;
    command::run(
        launch.command("initdb").args(["-D", "data", "--username", USER, "--auth=trust"]).args([
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]),
    )?;

    let mut postgres = launch.command("postgres");
    postgres
        .args(["-D", "data", "-c", "unix_socket_directories="])
        .args(settings.iter().flat_map(|setting| ["-c", setting]))
        .args(["-h", &launch.address.ip().to_string()])
        .args(["-p", &launch.address.port().to_string()]);
    let mut server = launch.start(postgres).await?;
    wait_for_logins(&mut server).await?;
    Ok(server)
}

pub async fn wait_for_logins(server: &mut Server) -> Result<()> {
    let url = url(server);
    let accepts_logins = async || Ok(connect_to_postgres(&url).await?.close().await?);
    server.wait_until(accepts_logins).await
}

pub fn url(server: &Server) -> String {
    format!("postgres://{USER}@{}/postgres", server.address)
}
