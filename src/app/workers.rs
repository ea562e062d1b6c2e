//! A thread for each core, each with a runtime and state of its own.
//!
//! A connection stays on one thread, so a hit touches no run queue, poller or reference count that
//! another core writes. A work-stealing runtime shares all three.

use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

pub struct Workers<S>(Vec<Worker<S>>);

struct Worker<S> {
    thread: Thread,
    /// Each of the worker's connections holds a reference, so the count is its load.
    state: Arc<S>,
}

/// A thread that runs a runtime of its own, until this is dropped.
pub struct Thread {
    pub runtime: Handle,
    _running: oneshot::Sender<()>,
}

impl Thread {
    pub fn start(name: String) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (running, stopped) = oneshot::channel();
        let thread = Self { runtime: runtime.handle().clone(), _running: running };
        std::thread::Builder::new().name(name).spawn(move || _ = runtime.block_on(stopped))?;
        Ok(thread)
    }
}

impl<S: Send + Sync + 'static> Workers<S> {
    /// `state` is given each thread's number.
    pub fn new(threads: Vec<Thread>, state: impl Fn(usize) -> S) -> Self {
        let worker = |(number, thread)| Worker { thread, state: Arc::new(state(number)) };
        Self(threads.into_iter().enumerate().map(worker).collect())
    }

    /// Moves a connection to the worker that has the fewest, and serves it there.
    pub fn adopt<F>(
        &self,
        socket: TcpStream,
        serve: impl FnOnce(Arc<S>, TcpStream) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        let worker = self.0.iter().min_by_key(|worker| Arc::strong_count(&worker.state));
        let worker = worker.expect("there is at least one core");
        let (state, socket) = (Arc::clone(&worker.state), socket.into_std());
        worker.thread.runtime.spawn(async move {
            match socket.and_then(TcpStream::from_std) {
                Ok(socket) => serve(state, socket).await,
                Err(error) => tracing::warn!(%error, "cannot take up a connection"),
            }
        });
    }
}
