//! Levee or Valkey, as a server of Redis's protocol.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, FromRedisValue};
use tokio::net::TcpStream;

use crate::servers::levee::Levee;
use crate::servers::{self, Server, valkey};
use crate::settings::Settings;
use crate::usage::CpuMeter;

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// A server is at rest once it has used less than this share of a core over one look.
const RESTING_SHARE: f64 = 0.1;
const LOOK: Duration = Duration::from_millis(30);
const SETTLE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Levee,
    Valkey,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Levee, Self::Valkey];
}

pub struct Contender {
    pub server: Server,
    /// Of the RESP listener.
    pub address: SocketAddr,
    pub database: u8,
    /// Holds Levee's files.
    _configuration: Option<Levee>,
}

impl Contender {
    /// Starts an empty server, confined to `core` if there is one.
    pub async fn start(settings: &Settings, side: Side, core: Option<usize>) -> Result<Self> {
        match side {
            Side::Levee => Self::levee(&Levee::without_tables(settings)?, core).await,
            Side::Valkey => {
                let server = valkey::start(core).await?;
                Ok(Self { address: server.address, server, database: 0, _configuration: None })
            }
        }
    }

    pub async fn levee(levee: &Levee, core: Option<usize>) -> Result<Self> {
        let address = servers::free_address()?;
        let levee = levee.with(&[
            ("resp.listen", &address.to_string()),
            ("engine.appendonly", "false"),
            ("engine.save", ""),
        ]);
        let mut server = levee.serve(core).await?;
        server.wait_until(async || Ok(TcpStream::connect(address).await?)).await?;
        Ok(Self { server, address, database: 0, _configuration: Some(levee) })
    }

    pub fn client(&self) -> Result<redis::Client> {
        Ok(redis::Client::open(format!("redis://{}/{}", self.address, self.database))?)
    }

    pub async fn connect(&self) -> Result<MultiplexedConnection> {
        let patient = AsyncConnectionConfig::new().set_response_timeout(Some(REPLY_TIMEOUT));
        Ok(self.client()?.get_multiplexed_async_connection_with_config(&patient).await?)
    }

    /// Runs one command, whose words `line` parts by spaces.
    pub async fn ask<Reply: FromRedisValue>(&self, line: &str) -> Result<Reply> {
        let mut command = redis::Cmd::new();
        command.arg(line.split(' ').collect::<Vec<_>>());
        let reply = command.query_async(&mut self.connect().await?).await;
        reply.with_context(|| self.server.failure(&format!("failed on {line}")))
    }

    /// One figure from a section of INFO.
    pub async fn info(&self, section: &str, name: &str) -> Result<String> {
        let info: redis::InfoDict = self.ask(&format!("INFO {section}")).await?;
        info.get(name).with_context(|| format!("INFO {section} has no {name}"))
    }

    /// Waits for background work to end, so that it is not charged to what follows.
    pub async fn settle(&self) -> Result<()> {
        let deadline = Instant::now() + SETTLE_TIMEOUT;
        loop {
            let meter = CpuMeter::start([&self.server])?;
            tokio::time::sleep(LOOK).await;
            if meter.share()? < RESTING_SHARE {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, self.server.failure("does not come to rest"));
        }
    }
}
