//! The defences, proven at the database. Each scenario runs the same load with its defence off and
//! on, and the targets are held against the run with it on.

pub mod absent_keys;
pub mod cold_cache;
pub mod filter;
pub mod flash_sale;
pub mod greedy_client;
pub mod hot_key;
pub mod import;
pub mod mass_expiry;
pub mod outage;
pub mod warm_up;

use anyhow::Result;

use crate::admin;
use crate::database::Database;
use crate::servers::Server;
use crate::servers::levee::{Levee, Overrides};
use crate::settings::Settings;
use crate::table::Table;

const JSON_BYTES: usize = 300;
/// The default of `cache.max_staleness`, in seconds.
const MAX_STALENESS: f64 = 1.0;

const OFF: &str = "Off";
const ON: &str = "On";
const NO_CACHE: Overrides = &[("cache.enabled", "false")];
const NO_FILTER: Overrides = &[("cache.bloom", "false"), ("cache.null_ttl", "0s")];

/// A Postgres that counts its statements, with one table that Levee is set up for.
struct Shop {
    table: Table,
    levee: Levee,
    database: Database,
}

impl Shop {
    async fn open(settings: &Settings, rows: i64, core: Option<usize>) -> Result<Self> {
        let table = Table::items(settings.scaled(rows), JSON_BYTES);
        let database = Database::counting(&[table], core).await?;
        Ok(Self { table, levee: Levee::init(settings, &database, table)?, database })
    }

    /// A new node that has finished scanning for its filter, so that later queries are the load's.
    async fn serve(&self, overrides: Overrides<'_>, core: Option<usize>) -> Result<Server> {
        let mut server = self.levee.with(overrides).serve(core).await?;
        if !overrides.iter().any(|it| [NO_CACHE[0], NO_FILTER[0]].contains(it)) {
            let address = server.address;
            server.wait_until(async || admin::expect_filter(address).await).await?;
        }
        Ok(server)
    }
}
