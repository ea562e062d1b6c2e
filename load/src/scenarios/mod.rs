//! The scenarios. Each starts the servers that it needs, prints one section, and leaves nothing
//! running for the next.

mod freshness;
mod hits;
mod idle;
mod memory;
mod million;
mod triggers;

use anyhow::Result;
use clap::ValueEnum;

use crate::settings::Settings;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// Hits per CPU-second, beside a bare socket loop, nginx, Varnish, Valkey and Postgres
    Hits,
    /// Hits on a million rows, and the memory that a cached row costs
    Million,
    /// Memory growth on a table ten times the size of the cache
    Memory,
    /// How soon an outside commit shows
    Freshness,
    /// What the change log's triggers cost writers
    Triggers,
    /// What polling the change log costs when nothing happens
    Idle,
}

impl Scenario {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Hits => hits::run(settings).await,
            Self::Million => million::run(settings).await,
            Self::Memory => memory::run(settings).await,
            Self::Freshness => freshness::run(settings).await,
            Self::Triggers => triggers::run(settings).await,
            Self::Idle => idle::run(settings).await,
        }
    }
}
