//! Unchanged clients at work, against a Levee that has a password. See tests/clients/README.md.

mod java;
mod programs;
mod rust;
mod tools;

use crate::support::{Client, Config, Levee};

const PASSWORD: &str = "open-sesame";

fn start() -> Levee {
    Config::new().set("resp.password", PASSWORD).set("http.engine", true).serve()
}

fn url(levee: &Levee) -> String {
    format!("redis://default:{PASSWORD}@{}", levee.address)
}

fn log_in(levee: &Levee) -> Client {
    let mut client = levee.connect();
    client.run(["AUTH", PASSWORD]).is_ok();
    client
}
