//! A running Levee that serves no table, only its engine.
//!
//! To check a test's own expectations, set `LEVEE_TEST_STAND_IN` to a Redis server's program. It
//! then runs in Levee's place, with the same `[engine]` settings and password, and without HTTP.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use tempfile::TempDir;

use super::{Client, Program, Protocol, Reference, Request, Response};
use crate::common::{Connection, Output, Process};

/// A `levee.toml` in the making, and the environment that goes with it.
pub struct Config {
    settings: BTreeMap<String, toml::Value>,
    environment: Vec<(String, String)>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    pub fn new() -> Self {
        Self { settings: BTreeMap::new(), environment: Vec::new() }
            .set("database.url", "sqlite://empty.db")
            .set("http.listen", "127.0.0.1:0")
            .set("resp.listen", "127.0.0.1:0")
            .set("engine.appendonly", false)
            .set("engine.save", "")
            // On any machine, so that clients who race do run at once.
            .threads(2)
    }

    /// With Levee's own defaults for persistence, in a directory that outlives the node.
    pub fn persisting_in(directory: &Path) -> Self {
        let config = Self::new().unset("engine.appendonly").unset("engine.save");
        config.set("engine.dir", directory.to_str().unwrap())
    }

    pub fn unset(mut self, dotted_key: &str) -> Self {
        self.settings.remove(dotted_key);
        self
    }

    pub fn set(mut self, dotted_key: &str, value: impl Into<toml::Value>) -> Self {
        self.settings.insert(dotted_key.into(), value.into());
        self
    }

    pub fn threads(self, count: usize) -> Self {
        self.env("LEVEE_ENGINE__IO_THREADS", &count.to_string())
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Starts Levee, and waits until it listens.
    #[track_caller]
    pub fn serve(self) -> Levee {
        if let Ok(program) = std::env::var("LEVEE_TEST_STAND_IN") {
            let Reference { process, address, directory } =
                Reference::start_program(&program, &self.as_redis_options());
            return Levee { process, address, http_address: None, directory };
        }
        let (mut process, directory) = self.spawn();
        let http_address = Some(process.wait_until_listening("http"));
        Levee { address: process.wait_until_listening("redis"), process, http_address, directory }
    }

    /// Runs `levee serve` and waits for nothing, for settings that it may refuse.
    pub fn spawn(self) -> (Process, TempDir) {
        self.spawn_command(&["serve"])
    }

    /// Runs one of Levee's commands to its end.
    #[track_caller]
    pub fn run(self, arguments: &[&str]) -> Output {
        let (mut process, _directory) = self.spawn_command(arguments);
        process.wait()
    }

    fn spawn_command(self, arguments: &[&str]) -> (Process, TempDir) {
        let directory = TempDir::new().unwrap();
        let lines = self.settings.iter().map(|(key, value)| format!("{key} = {value}\n"));
        std::fs::write(directory.path().join("levee.toml"), lines.collect::<String>()).unwrap();
        std::fs::write(directory.path().join("empty.db"), "").unwrap();
        let mut program = Program::levee(directory.path(), arguments);
        for (name, value) in &self.environment {
            program = program.env(name, value);
        }
        (program.spawn(), directory)
    }

    fn as_redis_options(&self) -> Vec<String> {
        let options = self.settings.iter().filter_map(|(key, value)| {
            let name = match key.as_str() {
                "resp.password" => "requirepass",
                key => key.strip_prefix("engine.")?,
            };
            let value = match value {
                toml::Value::String(text) => text.clone(),
                toml::Value::Boolean(on) => if *on { "yes" } else { "no" }.into(),
                other => other.to_string(),
            };
            Some([format!("--{}", name.replace('_', "-")), value])
        });
        options.flatten().collect()
    }
}

pub struct Levee {
    pub process: Process,
    /// Of the RESP listener.
    pub address: SocketAddr,
    http_address: Option<SocketAddr>,
    pub directory: TempDir,
}

impl Levee {
    /// With the default settings, but for persistence, which is off.
    #[track_caller]
    pub fn start() -> Self {
        Config::new().serve()
    }

    #[track_caller]
    pub fn connect(&self) -> Client {
        Client::connect(self.address)
    }

    #[track_caller]
    pub fn connect_resp3(&self) -> Client {
        self.connect().speaking(Protocol::Resp3)
    }

    #[track_caller]
    pub fn http_address(&self) -> SocketAddr {
        self.http_address.expect("a stand-in serves no HTTP")
    }

    /// Sends an HTTP request on a new connection.
    #[track_caller]
    pub fn http(&self, request: Request) -> Response {
        Connection::open(self.http_address()).send(&request)
    }
}
