//! A running node: how its parts are wired together, and the order in which they start and stop.

mod follow;
mod listener;
mod resp;
mod workers;

use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::Limiter;
use crate::cache::Cache;
use crate::config::Config;
use crate::database::{self, Database, Follower};
use crate::http::{KeepAlive, Server, Service};
use crate::schema::Misfit;
use crate::{persist, telemetry};
use follow::Following;
use resp::Resp;
use workers::{Thread, Workers};

const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// Of the drain, what is kept for saying goodbye to the database.
const GOODBYE_LIMIT: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} is already in use; stop what listens there, or choose another port with `{1}.listen` or LEVEE_{variable}__LISTEN",
        variable = .1.to_uppercase()
    )]
    AddressInUse(SocketAddr, &'static str),
    #[error(
        "cannot listen on {0}: {2}; choose another address with `{1}.listen` or LEVEE_{variable}__LISTEN",
        variable = .1.to_uppercase()
    )]
    Listen(SocketAddr, &'static str, std::io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    #[error(transparent)]
    Database(#[from] database::Error),
    #[error("resource \"{0}\": {1}")]
    Misfit(String, Misfit),
    #[error(transparent)]
    Data(#[from] persist::Error),
    #[error("the last save of the engine's data has failed: {0}")]
    Unsaved(Arc<persist::Error>),
}

pub struct Node {
    listener: TcpListener,
    address: SocketAddr,
    database: Arc<Database>,
    cache: Arc<Cache>,
    following: Following,
    workers: Workers<Server>,
    service: Arc<Service>,
    background: Thread,
    resp: Option<Resp>,
}

impl Node {
    /// Binds the port and holds the configuration against the database. Clients that connect from
    /// now on are answered once [`Node::run`] is called.
    pub async fn start(config: &Config) -> Result<Self, Error> {
        let (listener, address) = listener::bind(config.http.listen, "http")?;
        let resp_port = config.server.listen.map(|it| listener::bind(it, "resp")).transpose()?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let background = Thread::start("background".to_owned()).map_err(Error::Thread)?;
        let database = Database::new(config.database.clone(), &config.cache.definitions());
        let cache = Cache::new(&config.cache, database.clone(), cores, background.runtime.clone());
        let follower = Follower::new(
            Arc::clone(&database),
            config.cache.definitions(),
            config.cache.survey_interval(),
        );
        let following = Following::start(follower, Arc::clone(&cache), &config.cache).await?;

        let resp = match config.server.listen.is_some() || config.http.opens_engine {
            true => Some(Resp::start(&config.server, resp_port, Arc::clone(&cache)).await?),
            false => None,
        };
        let engine = resp.as_ref().map(|resp| Arc::clone(&resp.server));
        let service =
            Service::new(&config.http, Arc::clone(&cache), engine, Limiter::new(&config.access));
        let (warming, to_be_ready) = (cache.start(), Arc::clone(&service));
        background.runtime.spawn(async move {
            warming.await;
            _ = to_be_ready.warmed.set(());
            tracing::info!("ready");
        });
        let threads = (0..cores).map(|number| Thread::start(format!("worker-{number}")));
        let threads = threads.collect::<Result<_, _>>().map_err(Error::Thread)?;
        let workers = Workers::new(threads, |_| service.server());
        tracing::info!(database = %config.database.location, "listening on http://{address}");
        Ok(Self {
            listener,
            address,
            database,
            cache,
            following,
            workers,
            service,
            background,
            resp,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn resp_address(&self) -> Option<SocketAddr> {
        self.resp.as_ref()?.address
    }

    /// Serves until `stop` resolves or a client says SHUTDOWN, and then drains and saves.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let Self {
            listener,
            database,
            cache,
            mut following,
            workers,
            service,
            background,
            mut resp,
            ..
        } = self;
        let accept = async |until: Pin<&mut dyn Future<Output = ()>>,
                            keep_alive,
                            closing: &CancellationToken| {
            let connections = TaskTracker::new();
            let accepting = listener::accept(&listener, |socket| {
                // A token of its own, since polling one locks it.
                let (closing, open) = (closing.child_token(), connections.token());
                workers.adopt(socket, async move |server, socket| {
                    server.serve(socket, keep_alive, closing).await;
                    drop(open);
                });
            });
            tokio::select! {
                biased;
                () = accepting => {}
                () = until => {}
            }
            closing.cancel();
            connections.close();
            connections
        };
        let serve = async {
            let stop = async {
                match &mut resp {
                    Some(resp) => resp.serve_until(stop).await,
                    None => stop.await,
                }
            };
            let connections = accept(pin!(stop), KeepAlive::Yes, &service.draining).await;
            cache.stop();
            tracing::info!("draining");
            // The port stays open while requests are under way, so that /readyz can say "no".
            let drain = async {
                let closing = CancellationToken::new();
                let late = accept(pin!(connections.wait()), KeepAlive::No, &closing).await;
                late.wait().await;
                if let Some(resp) = &resp {
                    resp.server.drained().await;
                }
                cache.settle().await;
            };
            if timeout(DRAIN_LIMIT - GOODBYE_LIMIT, drain).await.is_err() {
                tracing::warn!("the drain ran out of time; some requests were cut off");
            }
        };
        // Requests that are draining still need the change log.
        tokio::select! {
            () = serve => {}
            () = following.run() => {}
            () = database.mend() => {}
            () = telemetry::fold_samples() => {}
        }
        drop(listener);
        let goodbye =
            timeout(GOODBYE_LIMIT, async { tokio::join!(following.stop(), database.close()) });
        let close = async {
            match &resp {
                Some(resp) => resp.server.close().await.map_err(Error::Unsaved),
                None => Ok(()),
            }
        };
        let (closed, ..) = tokio::join!(close, goodbye, cache.save_keys());
        drop(background);
        tracing::info!("stopped");
        closed
    }
}
