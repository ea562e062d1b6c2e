//! The engine's server, on threads of its own, so that no slow command holds up an HTTP read.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

use super::listener;
use super::workers::{Thread, Workers};
use crate::cache::Cache;
use crate::server::{Options, Server};

pub struct Resp {
    pub server: Arc<Server>,
    pub address: Option<SocketAddr>,
    listener: Option<TcpListener>,
    /// Each knows its number.
    workers: Workers<(Arc<Server>, usize)>,
    connections: TaskTracker,
}

impl Resp {
    pub fn start(
        options: &Options,
        port: Option<(TcpListener, SocketAddr)>,
        cores: usize,
        cache: Arc<Cache>,
    ) -> io::Result<Self> {
        let threads =
            (0..cores).map(|number| Thread::start_replaceable(format!("engine-{number}")));
        let threads: Vec<Thread> = threads.collect::<io::Result<_>>()?;
        let runtimes = threads.iter().map(|thread| thread.runtime.clone()).collect();
        let ((listener, address), mut settings) = (port.unzip(), options.settings.clone());
        settings.address = address.unwrap_or(settings.address);
        let server = Server::start(settings, cache, runtimes)?;
        let workers = Workers::new(threads, |number| (Arc::clone(&server), number));
        address.inspect(|address| tracing::info!("listening on redis://{address}"));
        Ok(Self { server, address, listener, workers, connections: TaskTracker::new() })
    }

    /// Accepts connections until `stop` resolves or a client says SHUTDOWN, and then starts to drain.
    pub async fn serve_until(&mut self, stop: impl Future<Output = ()>) {
        let (listener, Self { workers, connections, .. }) = (self.listener.take(), &*self);
        let adopt = |socket| {
            let open = connections.token();
            workers.adopt(socket, async move |worker, socket| {
                worker.0.serve(worker.1, socket).await;
                drop(open);
            });
        };
        let accepting = async {
            listener::accept(&listener?, adopt).await;
            Some(())
        };
        tokio::select! {
            Some(()) = accepting => {}
            () = stop => {}
            () = self.server.shutdown.cancelled() => {}
        }
        self.server.drain();
        self.connections.close();
    }

    pub async fn drained(&self) {
        self.connections.wait().await;
    }
}
