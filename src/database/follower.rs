//! Follows the change log and the catalog on a connection of its own, and says what changed.
//!
//! A [`Report`] is complete: with those before it, it has every change to a watched resource that
//! was committed before its `as_of`. Whenever that cannot be known (a new connection, a gap in the
//! log, a changed fingerprint) it speaks of the whole resource instead.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::connection::{self, Connection, Fingerprint, Role, ServerId, within};
use super::{Changes, Database, Effect, Error, Location};
use crate::clock::Moment;
use crate::schema::{Definition, Misfit, Resource};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);
/// Inspecting a SQLite table may have to scan its keys.
const INSPECTION_LIMIT: Duration = Duration::from_secs(120);

/// What one poll says of one resource.
pub struct Report {
    pub as_of: Moment,
    pub update: Option<Update>,
}

pub enum Update {
    Changed(Effect),
    /// The resource as a new connection finds it. Changes may have been missed.
    Found(Result<Arc<Resource>, Misfit>),
    /// The resource as it is now. Nothing that was known of it before still holds.
    Reshaped(Result<Arc<Resource>, Misfit>),
}

/// The resources whose strong readers wait for the next poll.
#[derive(Default)]
pub(super) struct Requests {
    resources: Mutex<BTreeSet<usize>>,
    added: Notify,
}

impl Requests {
    pub fn add(&self, resource: usize) {
        if self.resources.lock().insert(resource) {
            self.added.notify_one();
        }
    }
}

pub struct Follower {
    database: Arc<Database>,
    definitions: Vec<Definition>,
    survey_interval: Duration,
    session: Option<Session>,
    stranger: watch::Receiver<Option<ServerId>>,
    /// How long to wait before the next poll, if the last one failed.
    retry_after: Option<Duration>,
}

/// All that holds only as long as one connection does. A crash can lose commits that were seen
/// and reuse their ids, so nothing is carried over to the next.
struct Session {
    connection: Box<dyn Connection>,
    time_limit: Duration,
    seen: Vec<Seen>,
    /// When all resources were last surveyed.
    surveyed_at: Moment,
}

struct Seen {
    fingerprint: Option<Fingerprint>,
    surveyed_at: Moment,
    watched: Option<Arc<Resource>>,
    /// What the poll under way will report.
    update: Option<Update>,
}

impl Follower {
    /// The catalog is surveyed every `survey_interval`, and the log at every poll.
    pub fn new(
        database: Arc<Database>,
        definitions: Vec<Definition>,
        survey_interval: Duration,
    ) -> Self {
        let stranger = database.pool.stranger.subscribe();
        Self { database, definitions, survey_interval, session: None, stranger, retry_after: None }
    }

    /// Waits until the next poll is due, or is asked for.
    pub async fn pause(&mut self) {
        let Database { pool, requests, .. } = &*self.database;
        let pause = match (&self.session, self.retry_after) {
            (_, Some(pause)) => pause,
            (Some(session), None) if session.watches_any() => pool.options.poll_interval,
            _ => pool.options.poll_interval.max(self.survey_interval),
        };
        tokio::select! {
            biased;
            _ = self.stranger.changed() => {
                if *self.stranger.borrow() != *pool.followed.borrow() {
                    self.disconnect().await;
                }
            }
            () = requests.added.notified(), if self.retry_after.is_none() => {}
            () = tokio::time::sleep(pause) => {}
        }
    }

    /// A report for each definition, in order.
    pub async fn poll(&mut self) -> Result<Vec<Report>, Error> {
        let started = Moment::now();
        let reports = self.try_poll().await;
        self.database.record(&self.database.polls, started, reports.as_ref().err());
        match &reports {
            Ok(_) => {
                self.database.polled_at.set(started);
                self.retry_after = None;
            }
            Err(error) => {
                if *error == Error::TimedOut {
                    self.session = None;
                    self.database.pool.abandon_idle();
                }
                self.disconnect().await;
                let doubled = self.retry_after.map(|last| (last * 2).min(SLOWEST_RETRY));
                self.retry_after = doubled.or(Some(FIRST_RETRY));
            }
        }
        reports
    }

    pub async fn disconnect(&mut self) {
        let Some(mut session) = self.session.take() else {
            return;
        };
        let Database { pool, budget, .. } = &*self.database;
        // A replaced SQLite file shares its WAL's name with the new one, so every connection to it
        // must be gone before any to the new one is made.
        let replaced = matches!(pool.options.location, Location::Sqlite(_))
            && session.connection.fingerprints(&[]).await == Err(Error::Replaced);
        let all = if replaced { Some(budget.take_all().await) } else { None };
        if let Some(all) = &all {
            pool.close(all).await;
        }
        _ = tokio::time::timeout(pool.options.query_timeout, session.connection.close()).await;
    }

    async fn try_poll(&mut self) -> Result<Vec<Report>, Error> {
        let (Database { pool, requests, .. }, definitions) = (&*self.database, &self.definitions);
        let session = match &mut self.session {
            Some(session) => session,
            None => {
                let connection = connection::open(&pool.options, Role::Follower, None).await?;
                pool.followed.send_replace(Some(connection.server().clone()));
                let time_limit = connection::time_limit(&pool.options);
                self.session.insert(Session::new(connection, time_limit, definitions.len()))
            }
        };
        let asked_for = std::mem::take(&mut *requests.resources.lock());
        if Moment::now() - session.surveyed_at >= self.survey_interval {
            session.survey_all(definitions).await?;
        } else if !asked_for.is_empty() {
            session.survey(definitions, Vec::from_iter(asked_for)).await?;
        }
        // The log is read after the survey, so the survey's is the earlier date of the two.
        let dates: Vec<Moment> = session.seen.iter().map(|seen| seen.surveyed_at).collect();
        if session.watches_any() {
            let changes = within(session.time_limit, session.connection.new_changes()).await?;
            let unreadable = session.distribute(&changes);
            // What cut the log, or changed a key's type, may have changed the catalog too.
            if unreadable || changes == Changes::Unknown {
                session.survey_all(definitions).await?;
            }
        }
        let report = |(seen, as_of): (&mut Seen, _)| Report { as_of, update: seen.update.take() };
        Ok(session.seen.iter_mut().zip(dates).map(report).collect())
    }
}

impl Session {
    fn new(connection: Box<dyn Connection>, time_limit: Duration, resources: usize) -> Self {
        let surveyed_at = Moment::LONG_AGO;
        let unseen = |_| Seen { fingerprint: None, surveyed_at, watched: None, update: None };
        Self { connection, time_limit, seen: (0..resources).map(unseen).collect(), surveyed_at }
    }

    fn watches_any(&self) -> bool {
        self.seen.iter().any(|seen| seen.watched.is_some())
    }

    async fn survey_all(&mut self, definitions: &[Definition]) -> Result<(), Error> {
        self.surveyed_at = Moment::now();
        self.survey(definitions, Vec::from_iter(0..definitions.len())).await
    }

    /// Inspects each of the chosen resources whose fingerprint has changed.
    async fn survey(
        &mut self,
        definitions: &[Definition],
        chosen: Vec<usize>,
    ) -> Result<(), Error> {
        let started = Moment::now();
        let wanted: Vec<&Definition> = chosen.iter().map(|&at| &definitions[at]).collect();
        let fingerprints = within(self.time_limit, self.connection.fingerprints(&wanted)).await?;
        for (at, fingerprint) in chosen.into_iter().zip(fingerprints) {
            let seen = &mut self.seen[at];
            let is_first = std::mem::replace(&mut seen.surveyed_at, started) == Moment::LONG_AGO;
            if seen.fingerprint.as_ref() == Some(&fingerprint) {
                continue;
            }
            let inspection = connection::resolve(&mut *self.connection, &definitions[at]);
            let resource = within(self.time_limit.max(INSPECTION_LIMIT), inspection).await?;
            let resource = resource.map(Arc::new);
            let inspected = resource.as_ref().map(|it| it.table.fingerprint.clone());
            let is_lasting = inspected != Err(&Misfit::Locked);
            seen.fingerprint = is_lasting.then(|| inspected.unwrap_or(fingerprint));
            seen.watched = resource.clone().ok().filter(|it| it.watched().is_ok());
            seen.update = Some(if is_first { Update::Found } else { Update::Reshaped }(resource));
        }
        Ok(())
    }

    /// Works out what the changes touch, and tells whether any resource must be inspected again.
    fn distribute(&mut self, changes: &Changes) -> bool {
        let mut unreadable = false;
        for seen in &mut self.seen {
            match seen.watched.as_ref().and_then(|resource| changes.effect(resource)) {
                Some(effect) if effect.is_unreadable() => {
                    (seen.fingerprint, unreadable) = (None, true)
                }
                Some(effect) => _ = seen.update.get_or_insert(Update::Changed(effect)),
                None => {}
            }
        }
        unreadable
    }
}
