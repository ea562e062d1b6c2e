//! The engine's server, on threads of its own, so that no slow command holds up an HTTP read.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};

use super::workers::Thread;
use super::{Error, listener};
use crate::cache::Cache;
use crate::script::STACK_BYTES;
use crate::server::{Options, Server};

pub struct Resp {
    pub server: Arc<Server>,
    pub address: Option<SocketAddr>,
    listener: Option<TcpListener>,
}

impl Resp {
    pub async fn start(
        options: &Options,
        port: Option<(TcpListener, SocketAddr)>,
        cache: Arc<Cache>,
    ) -> Result<Self, Error> {
        let ((listener, address), mut settings) = (port.unzip(), options.settings.clone());
        settings.address = address.unwrap_or(settings.address);
        let (server, loops) = {
            // On a thread that a signal can leave behind: no step of loading minds being cut short.
            let loading = tokio::task::spawn_blocking(|| Server::start(settings, cache));
            loading.await.unwrap_or_else(|it| std::panic::resume_unwind(it.into_panic()))?
        };
        // It keeps the loops' timers and loads their rows, and so lasts as long as any of them.
        let aide = Arc::new(Thread::start("engine-aide".to_owned()).map_err(Error::Thread)?);
        for (number, event_loop) in loops.into_iter().enumerate() {
            let (server, aide) = (Arc::clone(&server), Arc::clone(&aide));
            let thread = std::thread::Builder::new().name(format!("engine-{number}"));
            thread
                .stack_size(STACK_BYTES)
                .spawn(move || {
                    let _entered = aide.runtime.enter();
                    // However a loop ends, the node must not go on without it.
                    let _stops = server.shutdown.clone().drop_guard();
                    if let Err(error) = event_loop.run(&server) {
                        tracing::error!(%error, "cannot start a thread");
                    }
                })
                .map_err(Error::Thread)?;
        }
        address.inspect(|address| tracing::info!("listening on redis://{address}"));
        Ok(Self { server, address, listener })
    }

    /// Accepts connections until `stop` resolves or a client says SHUTDOWN, and then starts to drain.
    pub async fn serve_until(&mut self, stop: impl Future<Output = ()>) {
        let listener = self.listener.take();
        let adopt = |socket: TcpStream| match socket.into_std() {
            Ok(socket) => self.server.adopt(socket),
            Err(error) => tracing::warn!(%error, "cannot take up a connection"),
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
    }
}

impl Drop for Resp {
    fn drop(&mut self) {
        self.server.stop();
    }
}
