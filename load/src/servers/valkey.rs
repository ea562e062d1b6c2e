//! Valkey, or Redis where there is none, without persistence.

use anyhow::Result;

use super::{Launch, Server};
use crate::command;

pub struct Flavour {
    pub name: &'static str,
    pub program: &'static str,
}

pub fn installed() -> Flavour {
    let (name, program) = match command::run(command::new("valkey-server", None).arg("-v")) {
        Ok(_) => ("Valkey", "valkey-server"),
        Err(_) => ("Redis", "redis-server"),
    };
    Flavour { name, program }
}

pub async fn start(core: Option<usize>) -> Result<Server> {
    let Flavour { name, program } = installed();
    let launch = Launch::new(name, core)?;
    let mut valkey = launch.command(program);
    valkey
        .args(["--save", "", "--appendonly", "no"])
        .args(["--bind", &launch.address.ip().to_string()])
        .args(["--port", &launch.address.port().to_string()]);
    launch.start(valkey).await
}

pub fn url(server: &Server) -> String {
    format!("redis://{}", server.address)
}
