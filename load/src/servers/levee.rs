//! Levee, set up by its own commands and left on its default settings.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::{Launch, Server, scratch_directory};
use crate::client::Client;
use crate::command;
use crate::database::Database;
use crate::settings::Settings;
use crate::table::Table;

/// A configuration, from which servers can be started.
pub struct Levee {
    binary: PathBuf,
    directory: TempDir,
    memory: Option<String>,
}

impl Levee {
    /// Runs `levee init`, which also installs the change log on `table`.
    pub fn init(settings: &Settings, database: &Database, table: Table) -> Result<Self> {
        let levee = Self {
            binary: settings.levee_binary()?,
            directory: scratch_directory()?,
            memory: None,
        };
        command::run(
            command::new(&levee.binary, None)
                .args(["init", "--database", &database.url(), "--table", table.name])
                .arg("--output")
                .arg(levee.configuration()),
        )?;
        Ok(levee)
    }

    /// Overrides `cache.memory`.
    pub fn with_memory(mut self, memory: &str) -> Self {
        self.memory = Some(memory.to_owned());
        self
    }

    pub async fn serve(&self, core: Option<usize>) -> Result<Server> {
        let launch = Launch::new("Levee", core)?;
        let address = launch.address;
        let mut serve = launch.command(&self.binary);
        serve
            .args(["serve", "--config"])
            .arg(self.configuration())
            .env("LEVEE_HTTP__LISTEN", address.to_string());
        if let Some(memory) = &self.memory {
            serve.env("LEVEE_CACHE__MEMORY", memory);
        }
        let mut server = launch.start(serve).await?;
        let is_ready = async || {
            let status = Client::connect(address).await?.get("/readyz").await?.status;
            ensure!(status == 200, "/readyz answers {status}");
            Ok(())
        };
        server.wait_until(is_ready).await?;
        Ok(server)
    }

    fn configuration(&self) -> PathBuf {
        self.directory.path().join("levee.toml")
    }
}
