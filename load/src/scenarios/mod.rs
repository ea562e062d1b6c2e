//! The scenarios. Each starts the servers that it needs, prints one section, and leaves nothing
//! running for the next.

mod defences;
mod engine;
mod freshness;
mod hits;
mod idle;
mod lists;
mod memory;
mod million;
mod triggers;

use anyhow::Result;
use clap::ValueEnum;

use crate::settings::Settings;

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
pub enum Scenario {
    /// Hits per CPU-second, beside a bare socket loop, nginx, Varnish, Valkey and Postgres
    Hits,
    /// Cached lists beside nginx and Postgres, `?id=eq.7` beside `/7`, and lists under writes
    Lists,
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
    /// The seven that follow: the engine, beside Valkey
    Engine,
    /// SET and GET per CPU-second, at three depths of pipeline
    SetGet,
    /// The other commands per CPU-second, on small and large collections
    Commands,
    /// The memory that strings and collections take
    Footprint,
    /// The longest wait during growth, mass expiry, DEL and FLUSHALL
    Stalls,
    /// Cached rows read through database 16
    RespRows,
    /// GET and SET through /engine
    HttpEngine,
    /// Saving, loading, a snapshot under writes, and SET with the append-only file
    Persistence,
    /// All that follow, each with its defence off and on
    Defences,
    /// A flood of a million keys that do not exist
    AbsentKeys,
    /// 1,000 readers of one key, cold and then expired
    HotKey,
    /// 100,000 warmed keys that expire together
    MassExpiry,
    /// Nothing but misses, beside axum and sqlx
    ColdCache,
    /// One product bought 500 times a second while 1,000 clients read it
    FlashSale,
    /// An outside update of 200,000 cached rows under load
    Import,
    /// One client at ten times its rate limit
    GreedyClient,
    /// Postgres killed, then frozen, for 30 s each
    Outage,
    /// The rate of a warm-up while clients are served
    WarmUp,
    /// The building of a Bloom filter over 10 million keys while clients are served
    Filter,
}

impl Scenario {
    /// `chosen` with the groups spelled out. To choose nothing is to choose all.
    pub fn expand(chosen: &[Self]) -> Vec<Self> {
        let is_single = |it: &Self| !matches!(it, Self::Engine | Self::Defences);
        let singles = || Self::value_variants().iter().copied().filter(is_single);
        let members = |&scenario| match scenario {
            Self::Engine => {
                singles().filter(|&it| it > Self::Engine && it < Self::Defences).collect()
            }
            Self::Defences => singles().filter(|&it| it > Self::Defences).collect(),
            single => vec![single],
        };
        match chosen {
            [] => singles().collect(),
            _ => chosen.iter().flat_map(members).collect(),
        }
    }

    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Hits => hits::run(settings).await,
            Self::Lists => lists::run(settings).await,
            Self::Million => million::run(settings).await,
            Self::Memory => memory::run(settings).await,
            Self::Freshness => freshness::run(settings).await,
            Self::Triggers => triggers::run(settings).await,
            Self::Idle => idle::run(settings).await,
            Self::Engine | Self::Defences => unreachable!("a group is expanded before it is run"),
            Self::SetGet => engine::set_get::run(settings).await,
            Self::Commands => engine::commands::run(settings).await,
            Self::Footprint => engine::footprint::run(settings).await,
            Self::Stalls => engine::stalls::run(settings).await,
            Self::RespRows => engine::rows::run(settings).await,
            Self::HttpEngine => engine::rest::run(settings).await,
            Self::Persistence => engine::persistence::run(settings).await,
            Self::AbsentKeys => defences::absent_keys::run(settings).await,
            Self::HotKey => defences::hot_key::run(settings).await,
            Self::MassExpiry => defences::mass_expiry::run(settings).await,
            Self::ColdCache => defences::cold_cache::run(settings).await,
            Self::FlashSale => defences::flash_sale::run(settings).await,
            Self::Import => defences::import::run(settings).await,
            Self::GreedyClient => defences::greedy_client::run(settings).await,
            Self::Outage => defences::outage::run(settings).await,
            Self::WarmUp => defences::warm_up::run(settings).await,
            Self::Filter => defences::filter::run(settings).await,
        }
    }
}
