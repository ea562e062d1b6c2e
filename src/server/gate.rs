//! The way into the keyspace: shared, for commands that lock their own keys' shards, or alone.
//!
//! A thread blocks here only for as long as a command takes. A script can take for ever, so it
//! declares a long stay, and from then on others are turned back and wait without blocking.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::clock::{Clock, unix_millis};
use super::event_loop::call_relief;
use crate::engine::{Db, Keyspace, Options, StripedLock};

/// How often one who is blocked looks whether the stay in its way has become a long one.
const PATIENCE: Duration = Duration::from_millis(1);
/// Long enough for the system to run a thread that was blocked.
const COURTESY: Duration = Duration::from_micros(50);

pub struct Gate {
    keyspace: StripedLock<Keyspace>,
    has_one_thread: bool,
    blocked_threads: AtomicUsize,
    /// When the long stay began, if there is one.
    long_stay: watch::Sender<Option<Instant>>,
}

/// A long stay is in the way, and has been since then.
pub struct Closed(pub Instant);

impl Gate {
    pub fn new(keyspace: Keyspace, threads: usize) -> Self {
        Self {
            keyspace: StripedLock::new(keyspace, threads),
            has_one_thread: threads == 1,
            blocked_threads: AtomicUsize::new(0),
            long_stay: watch::Sender::new(None),
        }
    }

    /// `nanos` is the server's time, which is read again after any wait. It is the view's time.
    #[inline]
    pub fn visit<T>(
        &self,
        thread: usize,
        alone: bool,
        options: Options,
        (clock, mut nanos): (&Clock, u64),
        visit: impl FnOnce(&mut Db, u64) -> T,
    ) -> Result<T, Closed> {
        let (mut only, shared);
        let waited = || nanos = clock.nanos();
        // With one thread there is nobody to share with, and no need of the shards' locks.
        let mut db = if alone || self.has_one_thread {
            only = self.wait(|patience| self.keyspace.try_write(patience), waited)?;
            only.alone(thread, options, unix_millis(nanos))
        } else {
            shared = self.wait(|patience| self.keyspace.try_read(thread, patience), waited)?;
            shared.share(thread, options, unix_millis(nanos))
        };
        Ok(visit(&mut db, nanos))
    }

    /// For one who is alone and may stay for long. Until the result is dropped, which must be before
    /// it leaves, others are turned back; and another thread serves the caller's event loop.
    pub fn stay_long(&self, since: Instant) -> impl Drop + use<'_> {
        self.long_stay.send_replace(Some(since));
        call_relief();
        scopeguard::guard((), |()| _ = self.long_stay.send_replace(None))
    }

    /// For a background thread, between its visits. One that it has blocked offers its core while
    /// it spins, and if they share that core, would lose a whole time slice at each attempt.
    pub fn give_way(&self) {
        if self.blocked_threads.load(Relaxed) > 0 {
            std::thread::sleep(COURTESY);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.long_stay.borrow().is_some()
    }

    /// Resolves when the stay that was in the way has ended.
    pub fn reopened(&self, Closed(since): Closed) -> impl Future<Output = ()> + use<> {
        let mut stay = self.long_stay.subscribe();
        async move { _ = stay.wait_for(|it| *it != Some(since)).await }
    }

    #[inline]
    fn wait<G>(
        &self,
        try_enter: impl Fn(Duration) -> Option<G>,
        waited: impl FnOnce(),
    ) -> Result<G, Closed> {
        if let Some(guard) = try_enter(Duration::ZERO) {
            return Ok(guard);
        }
        self.blocked_threads.fetch_add(1, Relaxed);
        scopeguard::defer!(_ = self.blocked_threads.fetch_sub(1, Relaxed));
        loop {
            if let Some(since) = *self.long_stay.borrow() {
                return Err(Closed(since));
            }
            if let Some(guard) = try_enter(PATIENCE) {
                waited();
                return Ok(guard);
            }
        }
    }
}
