//! A Postgres server of a test's own, to crash or to replicate.

use tempfile::TempDir;

use super::database::address_in;
use super::{Database, Program, Session, from_runner};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/postgres");

pub struct Cluster {
    directory: TempDir,
    superuser_url: String,
}

impl Cluster {
    pub fn start() -> Self {
        Self::made_by("create", &[])
    }

    /// Starts a copy that follows this server.
    pub fn standby(&self) -> Self {
        Self::made_by("follow", &[&self.superuser_url])
    }

    fn made_by(command: &str, arguments: &[&str]) -> Self {
        let directory = TempDir::with_prefix_in("postgres.", from_runner("LEVEE_TEST_DIR"));
        let mut cluster = Self { directory: directory.unwrap(), superuser_url: String::new() };
        cluster.script(command, arguments).run().succeeded();
        let started = cluster.script("start", &[]).run();
        cluster.superuser_url = started.succeeded().stdout.trim().into();
        cluster
    }

    pub fn database(&self) -> Database {
        Database::on_server(&self.superuser_url)
    }

    pub fn address(&self) -> &str {
        address_in(&self.superuser_url)
    }

    pub fn superuser(&self) -> Session {
        Session::open(&self.superuser_url)
    }

    fn script(&self, command: &str, arguments: &[&str]) -> Program {
        let arguments = [&[command, "."], arguments].concat();
        Program::new(SCRIPT, self.directory.path(), &arguments)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script("stop", &[]).run();
    }
}
