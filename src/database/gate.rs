//! A fair queue for a fixed number of permits, which sheds what it could not serve in time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Error;
use crate::clock::{AtomicMoment, Moment};

/// Whoever took the last permit a moment ago may not yet have marked the queue as moving.
const SHORTEST_WAIT: Duration = Duration::from_millis(5);
const MAX_WAITING: usize = 4096;

pub struct Gate {
    permits: Arc<Semaphore>,
    size: usize,
    /// A queue that has not moved for this long is stuck behind slow queries, and is turned away.
    patience: Duration,
    waiting: AtomicUsize,
    moved_at: AtomicMoment,
    /// How long the queue has lately taken to move up by one.
    step_nanos: AtomicU64,
}

impl Gate {
    pub fn new(size: usize, patience: Duration) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(size)),
            size,
            patience,
            waiting: AtomicUsize::new(0),
            moved_at: AtomicMoment::new(Moment::now()),
            step_nanos: AtomicU64::new(0),
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn inside(&self) -> usize {
        self.size - self.permits.available_permits()
    }

    pub async fn enter(&self, deadline: Moment) -> Result<OwnedSemaphorePermit, Error> {
        let (permit, step) = match self.permits.clone().try_acquire_owned() {
            Ok(permit) => (permit, Duration::ZERO),
            Err(_) => {
                let joined_at = Moment::now();
                let permit = self.wait(deadline).await.ok_or(Error::Overloaded)?;
                (permit, Moment::now() - joined_at.max(self.moved_at.get()))
            }
        };
        // A moving average. Racing updates may lose a sample, harmlessly.
        let average = (self.step_nanos.load(Relaxed) * 7 + step.as_nanos() as u64) / 8;
        self.step_nanos.store(average, Relaxed);
        self.moved_at.advance_to(Moment::now());
        Ok(permit)
    }

    /// Takes `count` permits, however long that takes.
    pub async fn insist(&self, count: usize) -> OwnedSemaphorePermit {
        let permits = self.permits.clone().acquire_many_owned(count as u32).await;
        permits.expect("the semaphore is never closed")
    }

    async fn wait(&self, deadline: Moment) -> Option<OwnedSemaphorePermit> {
        let ahead = self.waiting.fetch_add(1, Relaxed);
        let _leave = scopeguard::guard((), |()| _ = self.waiting.fetch_sub(1, Relaxed));
        let expected = Duration::from_nanos(self.step_nanos.load(Relaxed) * ahead as u64);
        if ahead >= MAX_WAITING || Moment::now() + expected > deadline {
            return None;
        }
        let mut turn = std::pin::pin!(self.insist(1));
        let earliest_refusal = Moment::now() + SHORTEST_WAIT;
        loop {
            let stuck_at = earliest_refusal.max(self.moved_at.get() + self.patience);
            let left = deadline.min(stuck_at) - Moment::now();
            if left.is_zero() {
                return None;
            }
            if let Ok(permit) = tokio::time::timeout(left, &mut turn).await {
                return Some(permit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::pin::Pin;
    use std::task::Poll;

    use super::*;

    #[tokio::test]
    async fn those_who_would_miss_their_deadline_are_refused_without_waiting() {
        let gate = Gate::new(1, Duration::from_secs(1));
        let deadline = Moment::now() + Duration::from_secs(950);
        let _inside = gate.enter(deadline).await.unwrap();
        gate.step_nanos.store(Duration::from_secs(100).as_nanos() as u64, Relaxed);
        gate.moved_at.set(deadline);

        let mut crowd: Vec<_> = (0..30).map(|_| Box::pin(gate.enter(deadline))).collect();
        let mut refused = 0;
        for entering in &mut crowd {
            let first_look = poll_fn(|it| Poll::Ready(Pin::as_mut(entering).poll(it))).await;
            refused += usize::from(matches!(first_look, Poll::Ready(Err(Error::Overloaded))));
        }

        assert_eq!((refused, gate.waiting.load(Relaxed)), (20, 10));
    }
}
