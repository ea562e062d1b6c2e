//! The read path of an answer: the cache, a flight, and a stale answer as the last resort.

use std::sync::Arc;

use futures_util::{FutureExt as _, TryFutureExt as _};

use super::bar::Bar;
use super::{Answer, Parts, Question};
use crate::cache::flights::{Flight, Flights};
use crate::cache::{Cache, Consistency, Read, Shared, Status, StoredRow};
use crate::clock::Moment;
use crate::database::{Error, NO_TABLE, Purpose};

impl Cache {
    /// `asked` can only make the question's own consistency stronger.
    pub async fn answer(&self, question: &Arc<Question>, asked: Consistency) -> Read<Answer> {
        let shared @ Shared { answers, source, .. } = &*self.shared;
        if !question.policy.enabled {
            return Read { status: Status::Miss, found: self.pass_through(question).await };
        }
        let (arrival, consistency) = (Moment::now(), asked.max(question.policy.consistency));
        if consistency == Consistency::Strong {
            if let Err(refusal) = source.check_breaker() {
                return Read { status: Status::Miss, found: Err(refusal) };
            }
            // As for a row, a poll is waited for only if it could spare a load.
            let lenient = answers.bar(question, arrival, Consistency::Bounded);
            let is_known = || self.recall(question, &lenient, |_, _| ()).is_some();
            let in_flight = || joinable(&answers.flights.lock(), question, &lenient).is_some();
            if question.is_watched && (in_flight() || is_known()) {
                shared.catch_up(&question.tables, arrival).await;
            }
        }
        let copy = |status, entry: StoredRow| Read { status, found: Ok(Answer(entry.to_row())) };
        let bar = || answers.bar(question, arrival, consistency);
        if let Some(read) = self.recall(question, &bar(), copy) {
            return read;
        }

        let (status, flight) = {
            let (mut flights, bar) = (answers.flights.lock(), bar());
            if let Err(refusal) = source.check_breaker() {
                (Status::Miss, Err(refusal))
            } else if let Some(flight) = joinable(&flights, question, &bar) {
                (Status::Collapsed, Ok(flight))
            } else if let Some(read) = self.look_up(question, &bar, copy) {
                // A flight stored its answer and landed between the first look and this lock.
                return read;
            } else {
                (Status::Miss, Ok(self.take_off(&mut flights, question, Purpose::List)))
            }
        };
        match async { flight?.answer().await }.await {
            Err(error) if consistency == Consistency::Bounded && !error.is_data_error() => {
                self.last_resort(question).unwrap_or(Read { status, found: Err(error) })
            }
            found => Read { status, found },
        }
    }

    /// The part of [`Cache::answer`] that never waits, for callers that would rather not copy.
    pub fn answer_cached<T>(
        &self,
        question: &Arc<Question>,
        arrival: Moment,
        look: impl FnOnce(Status, Parts) -> T,
    ) -> Option<T> {
        let bar = self.shared.answers.bar(question, arrival, question.policy.consistency);
        self.recall(question, &bar, |status, it| look(status, Parts::of(it.etag(), it.json())))
    }

    /// Loads an answer, cached or not, on a connection that clients can spare.
    pub async fn warm_answer(&self, question: &Arc<Question>) -> Result<(), Error> {
        let flights = &self.shared.answers.flights;
        let flight = self.take_off(&mut flights.lock(), question, Purpose::Background);
        flight.answer().await.map(drop)
    }

    /// As [`Cache::look_up`], and an answer that is past its `ttl` is loaded again.
    fn recall<T>(
        &self,
        question: &Arc<Question>,
        bar: &Bar,
        look: impl FnOnce(Status, StoredRow) -> T,
    ) -> Option<T> {
        let (status, seen) = self.look_up(question, bar, |it, entry| (it, look(it, entry)))?;
        if status == Status::Refreshing {
            let mut flights = self.shared.answers.flights.lock();
            let is_due = || self.look_up(question, bar, |status, _| status) == Some(status);
            if flights.get(&question.key).is_none() && is_due() {
                self.take_off(&mut flights, question, Purpose::Background);
            }
        }
        Some(seen)
    }

    fn look_up<T>(
        &self,
        question: &Question,
        bar: &Bar,
        look: impl FnOnce(Status, StoredRow) -> T,
    ) -> Option<T> {
        self.shared.answers.read(question, bar.arrival, |entry| {
            let status = question.policy.status(entry.due_at(), bar.arrival)?;
            bar.accepts(entry.loaded_at()).then(|| look(status, entry))
        })?
    }

    fn last_resort(&self, question: &Question) -> Option<Read<Answer>> {
        let answers = &self.shared.answers;
        let (loaded_at, row) =
            answers.read(question, Moment::now(), |it| (it.loaded_at(), it.to_row()))?;
        let status = question.policy.stale_status(answers.date(question, loaded_at)?)?;
        Some(Read { status, found: Ok(Answer(row)) })
    }

    /// Starts a flight in a task of its own, which outlives a client that hangs up.
    fn take_off(
        &self,
        flights: &mut Flights<Answer>,
        question: &Arc<Question>,
        purpose: Purpose,
    ) -> Arc<Flight<Answer>> {
        let flight = flights.start(question.key.clone(), Moment::END_OF_TIME);
        let flying =
            fly(Arc::clone(&self.shared), Arc::clone(question), Arc::clone(&flight), purpose);
        match purpose {
            Purpose::Background => self.shared.background.spawn(flying),
            _ => self.shared.tasks.spawn(flying),
        };
        flight
    }

    async fn pass_through(&self, question: &Arc<Question>) -> Result<Answer, Error> {
        let (shared, question) = (Arc::clone(&self.shared), Arc::clone(question));
        let load = async move { load(&shared, &question, Purpose::List, || ()).await };
        self.shared.tasks.spawn(load).await.unwrap_or(Err(Error::Interrupted))
    }
}

fn joinable(
    flights: &Flights<Answer>,
    question: &Question,
    bar: &Bar,
) -> Option<Arc<Flight<Answer>>> {
    flights.get(&question.key).filter(|it| bar.accepts(it.sent_at())).cloned()
}

/// Ends the flight, come what may.
async fn fly(
    shared: Arc<Shared>,
    question: Arc<Question>,
    flight: Arc<Flight<Answer>>,
    purpose: Purpose,
) {
    let answers = &shared.answers;
    let _on_panic = scopeguard::guard((), |()| {
        answers.flights.lock().land(&flight);
        flight.finish(Err(Error::Interrupted));
    });
    let depart = || {
        answers.set_marks(&question);
        flight.depart();
    };
    // Even if it is not kept, or each of its readers would compress it.
    let answer =
        load(&shared, &question, purpose, depart).and_then(|it| it.compressed().map(Ok)).await;
    {
        let mut flights = answers.flights.lock();
        if flights.land(&flight) && answers.date(&question, flight.sent_at()).is_some() {
            answer.iter().for_each(|answer| answers.store(&question, answer, flight.sent_at()));
        }
    }
    answers.balance(&shared.rows);
    flight.finish(answer);
}

async fn load(
    shared: &Shared,
    question: &Question,
    purpose: Purpose,
    before_sending: impl FnOnce(),
) -> Result<Answer, Error> {
    let table = question.tables.first().map_or(NO_TABLE, |table| table.number());
    let permit = shared.source.admit(table, purpose, Moment::now()).await?;
    before_sending();
    question.loader.load(&*shared.source, permit).await.map(Answer::new)
}
