//! The circuit breaker: once the database is taken for down, nobody waits for it.
//!
//! Only an outage counts as a failure. Whatever the database answers to a client's request, even a
//! refusal or a timeout of its own, shows it to be up, so no client can open the breaker. Nor can
//! one close it: only Levee's own probe does.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Error;
use crate::clock::Moment;
use crate::telemetry::{Counter, Metric};

const FAILURES_TO_OPEN: u32 = 5;

const STATE: Metric = Metric("levee_breaker_state", "1 for the state that the breaker is in.");
const OPENINGS: Metric = Metric("levee_breaker_openings_total", "Times the breaker has opened.");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Closed,
    Open,
    /// Open, with a probe on its way.
    HalfOpen,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Witness {
    Query,
    Poll,
}

pub struct Breaker {
    state: watch::Sender<State>,
    evidence: Mutex<Evidence>,
    /// One failure is enough if the database has been silent for this long.
    silence: Duration,
    openings: Counter,
}

struct Evidence {
    answered_at: Moment,
    failed_queries: u32,
    failed_polls: u32,
    /// A probe got through while the polls did not, so the fault is in their connection alone.
    polls_overruled: bool,
}

impl Breaker {
    pub fn new(silence: Duration) -> Self {
        Self {
            state: watch::Sender::new(State::Closed),
            evidence: Mutex::new(Evidence {
                answered_at: Moment::now(),
                failed_queries: 0,
                failed_polls: 0,
                polls_overruled: false,
            }),
            silence,
            openings: OPENINGS.counter(&[]),
        }
    }

    pub fn is_closed(&self) -> bool {
        *self.state.borrow() == State::Closed
    }

    /// Resolves when the breaker is closed, or when it is not.
    pub async fn until(&self, closed: bool) {
        _ = self.state.subscribe().wait_for(|state| (*state == State::Closed) == closed).await;
    }

    /// Takes note of a try that began at `started`, and ended in `error` or in success.
    pub fn record(&self, witness: Witness, started: Moment, error: Option<&Error>) {
        let (now, mut evidence) = (Moment::now(), self.evidence.lock());
        let Some(error) = error.filter(|error| error.is_outage()) else {
            (evidence.answered_at, evidence.failed_polls) = (now, 0);
            match witness {
                Witness::Query => evidence.failed_queries = 0,
                Witness::Poll => evidence.polls_overruled = false,
            }
            return;
        };
        let silent = now - started.max(evidence.answered_at) >= self.silence;
        let failures = match witness {
            Witness::Query => &mut evidence.failed_queries,
            Witness::Poll if evidence.polls_overruled => return,
            Witness::Poll => &mut evidence.failed_polls,
        };
        *failures = failures.saturating_add(1);
        if (silent || *failures >= FAILURES_TO_OPEN) && self.is_closed() {
            self.state.send_replace(State::Open);
            self.openings.increment(1);
            tracing::warn!(cause = ?error.to_string(), "the database is down: the breaker is open");
        }
    }

    /// Closes the breaker if `probe` succeeds.
    pub async fn probe(&self, probe: impl Future<Output = Result<(), Error>>) {
        self.state.send_replace(State::HalfOpen);
        let succeeded = probe.await.is_ok();
        let mut evidence = self.evidence.lock();
        if succeeded {
            (evidence.answered_at, evidence.failed_queries) = (Moment::now(), 0);
            evidence.polls_overruled = evidence.failed_polls > 0;
            tracing::info!("the database is back: the breaker is closed");
        }
        self.state.send_replace(if succeeded { State::Closed } else { State::Open });
    }

    pub fn report(&self) {
        let now = *self.state.borrow();
        let states =
            [(State::Closed, "closed"), (State::Open, "open"), (State::HalfOpen, "half_open")];
        for (state, name) in states {
            STATE.set(&[("state", name)], state == now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Witness::{Poll, Query};
    use super::*;

    fn fail(breaker: &Breaker, witness: Witness, times: usize) {
        for _ in 0..times {
            breaker.record(witness, Moment::now(), Some(&Error::TimedOut));
        }
    }

    #[test]
    fn five_failures_in_a_row_open_it_and_a_refusal_breaks_the_row() {
        let breaker = Breaker::new(Duration::MAX);
        let refusal = Error::Refused { sqlstate: "57014".into(), message: String::new() };
        fail(&breaker, Query, 4);
        breaker.record(Query, Moment::now(), Some(&refusal));
        fail(&breaker, Query, 4);
        breaker.record(Poll, Moment::now(), None);
        assert!(breaker.is_closed());

        fail(&breaker, Query, 1);
        breaker.record(Query, Moment::now(), None);
        assert!(!breaker.is_closed());
    }

    #[test]
    fn one_failure_opens_it_after_a_silence() {
        let breaker = Breaker::new(Duration::ZERO);
        fail(&breaker, Poll, 1);
        assert!(!breaker.is_closed());
    }

    #[tokio::test]
    async fn polls_that_a_probe_has_overruled_do_not_open_it_again() {
        let breaker = Breaker::new(Duration::MAX);
        fail(&breaker, Poll, 5);
        breaker.probe(async { Err(Error::TimedOut) }).await;
        assert!(!breaker.is_closed());

        breaker.probe(async { Ok(()) }).await;
        fail(&breaker, Poll, 50);
        assert!(breaker.is_closed());

        breaker.record(Poll, Moment::now(), None);
        fail(&breaker, Poll, 5);
        assert!(!breaker.is_closed());
    }
}
