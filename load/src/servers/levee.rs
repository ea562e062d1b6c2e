//! Levee, set up by its own commands and left on its default settings unless told otherwise.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::{Launch, Server, scratch_directory};
use crate::client::Client;
use crate::command;
use crate::database::Database;
use crate::settings::Settings;
use crate::table::Table;

/// Settings by their dotted names, with their values.
pub type Overrides<'a> = &'a [(&'a str, &'a str)];

/// A configuration, from which servers can be started.
#[derive(Clone)]
pub struct Levee {
    binary: PathBuf,
    directory: Rc<TempDir>,
    environment: Vec<(String, String)>,
}

impl Levee {
    /// Runs `levee init`, which also installs the change log on `table`.
    pub fn init(settings: &Settings, database: &Database, table: Table) -> Result<Self> {
        Self::init_with(settings, database, &["--table", table.name])
    }

    /// Runs `levee init` with `arguments`, which choose the tables.
    pub fn init_with(settings: &Settings, database: &Database, arguments: &[&str]) -> Result<Self> {
        let levee = Self::unconfigured(settings)?;
        command::run(
            command::new(&levee.binary, None)
                .args(["init", "--database", &database.url()])
                .args(arguments)
                .arg("--output")
                .arg(levee.configuration()),
        )?;
        Ok(levee)
    }

    /// On an empty SQLite database, for the engine alone.
    pub fn without_tables(settings: &Settings) -> Result<Self> {
        let levee = Self::unconfigured(settings)?;
        fs::write(levee.directory.path().join("empty.db"), "")?;
        fs::write(levee.configuration(), "database.url = 'sqlite://empty.db'")?;
        Ok(levee)
    }

    fn unconfigured(settings: &Settings) -> Result<Self> {
        Ok(Self {
            binary: settings.levee_binary()?,
            directory: Rc::new(scratch_directory()?),
            environment: Vec::new(),
        })
    }

    pub fn with(&self, overrides: Overrides) -> Self {
        let mut levee = self.clone();
        levee.environment.extend(overrides.iter().map(|(name, value)| {
            (format!("LEVEE_{}", name.to_uppercase().replace('.', "__")), value.to_string())
        }));
        levee
    }

    /// Starts a server, and waits until it is ready.
    pub async fn serve(&self, core: Option<usize>) -> Result<Server> {
        let mut server = self.listen(core).await?;
        let address = server.address;
        let is_ready = async || {
            let status = Client::connect(address).await?.get("/readyz").await?.status;
            ensure!(status == 200, "/readyz answers {status}");
            Ok(())
        };
        server.wait_until(is_ready).await?;
        Ok(server)
    }

    /// Starts a server, and waits only for its port to open.
    pub async fn listen(&self, core: Option<usize>) -> Result<Server> {
        let launch = Launch::new("Levee", core)?;
        let mut serve = launch.command(&self.binary);
        serve
            .args(["serve", "--config"])
            .arg(self.configuration())
            .env("LEVEE_HTTP__LISTEN", launch.address.to_string())
            // In a shared directory it would reload the keys that an earlier server saved.
            .env("LEVEE_ENGINE__DIR", launch.directory().join("data"))
            .envs(self.environment.iter().cloned());
        launch.start(serve).await
    }

    fn configuration(&self) -> PathBuf {
        self.directory.path().join("levee.toml")
    }
}
