//! The commands with which operators and their tools look at the server and steer it.

mod catalogue;
mod clients;
mod figures;
mod observers;
mod pause;
mod settings;
mod shutdown;

use crate::support::{Client, Config, Levee, Value, wait_until};

/// A server in the grip of a script that has written and will not end, and the script's client.
fn busy_server() -> (Levee, Client) {
    let levee = Config::new().set("engine.busy_reply_threshold", 10).serve();
    let (mut runner, mut other) = (levee.connect(), levee.connect());
    runner.send(r#"EVAL "redis.call('set', 'k', 1) while true do end" 0"#);
    let is_busy = || matches!(other.run("GET k"), Value::Error(it) if it.starts_with("BUSY"));
    wait_until("the server is busy", is_busy);
    (levee, runner)
}
