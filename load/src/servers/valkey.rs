//! Valkey, or Redis where there is none, without persistence and tuned for speed.

use std::sync::LazyLock;

use anyhow::Result;

use super::{Launch, Server};
use crate::command;

/// No histogram for each command, and large values are freed in the background, as Valkey does by
/// default and Redis does not. I/O threads stay off: they cost CPU time, which is what counts here.
const TUNING: [[&str; 2]; 4] = [
    ["--latency-tracking", "no"],
    ["--lazyfree-lazy-user-del", "yes"],
    ["--lazyfree-lazy-user-flush", "yes"],
    ["--lazyfree-lazy-expire", "yes"],
];

pub struct Flavour {
    pub name: &'static str,
    pub program: &'static str,
    pub benchmark: &'static str,
}

const VALKEY: Flavour =
    Flavour { name: "Valkey", program: "valkey-server", benchmark: "valkey-benchmark" };
const REDIS: Flavour =
    Flavour { name: "Redis", program: "redis-server", benchmark: "redis-benchmark" };

pub fn installed() -> &'static Flavour {
    static HAS_VALKEY: LazyLock<bool> =
        LazyLock::new(|| command::run(command::new(VALKEY.program, None).arg("-v")).is_ok());
    if *HAS_VALKEY { &VALKEY } else { &REDIS }
}

pub async fn start(core: Option<usize>) -> Result<Server> {
    let Flavour { name, program, .. } = installed();
    let launch = Launch::new(name, core)?;
    let mut valkey = launch.command(program);
    valkey
        .args(["--save", "", "--appendonly", "no"])
        .args(TUNING.as_flattened())
        .args(["--bind", &launch.address.ip().to_string()])
        .args(["--port", &launch.address.port().to_string()]);
    launch.start(valkey).await
}

pub fn url(server: &Server) -> String {
    format!("redis://{}", server.address)
}
