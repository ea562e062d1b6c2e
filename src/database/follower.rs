//! Follows the change log and the catalog on a connection of its own, and says what changed.
//!
//! A [`Poll`] is complete: with those before it, it reports every change to a watched resource
//! that was committed before its `as_of`. Whenever that cannot be known (a new connection, a gap in
//! the log, a changed fingerprint) it reports the whole resource as changed instead.

use std::sync::Arc;
use std::time::Duration;

use super::connection::{self, Connection, Fingerprint, Role, within};
use super::{Changes, Database, Error, Location, Touched};
use crate::clock::Moment;
use crate::schema::{Definition, Misfit, Resource};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);
/// Inspecting a SQLite table may have to scan its keys.
const INSPECTION_LIMIT: Duration = Duration::from_secs(120);

pub struct Poll {
    pub as_of: Moment,
    /// One for each definition, in order.
    pub updates: Vec<Option<Update>>,
}

pub enum Update {
    Touched(Touched),
    /// The resource as it is now. Nothing that was known of it before still holds.
    Reshaped(Result<Arc<Resource>, Misfit>),
}

pub struct Follower {
    database: Arc<Database>,
    definitions: Vec<Definition>,
    survey_interval: Duration,
    session: Option<Session>,
    /// How long to wait before the next poll, if the last one failed.
    retry_after: Option<Duration>,
}

/// All that holds only as long as one connection does. A crash can lose commits that were seen
/// and reuse their ids, so nothing is carried over to the next.
struct Session {
    connection: Box<dyn Connection>,
    seen: Vec<Option<Seen>>,
    surveyed_at: Moment,
}

struct Seen {
    fingerprint: Fingerprint,
    watched: Option<Arc<Resource>>,
}

impl Follower {
    /// The catalog is surveyed every `survey_interval`, and the log at every poll.
    pub fn new(
        database: Arc<Database>,
        definitions: Vec<Definition>,
        survey_interval: Duration,
    ) -> Self {
        Self { database, definitions, survey_interval, session: None, retry_after: None }
    }

    /// Waits until the next poll is due.
    pub async fn pause(&mut self) {
        let pool = &self.database.pool;
        let pause = match (&self.session, self.retry_after) {
            (_, Some(pause)) => pause,
            (Some(session), None) if session.watches_any() => pool.options.poll_interval,
            _ => pool.options.poll_interval.max(self.survey_interval),
        };
        if tokio::time::timeout(pause, pool.server_changed.notified()).await.is_ok() {
            self.disconnect().await;
        }
    }

    /// The first poll on each connection reports every resource as reshaped.
    pub async fn poll(&mut self) -> Result<Poll, Error> {
        let poll = self.try_poll().await;
        match &poll {
            Ok(_) => self.retry_after = None,
            Err(_) => {
                self.disconnect().await;
                let doubled = self.retry_after.map(|last| (last * 2).min(SLOWEST_RETRY));
                self.retry_after = doubled.or(Some(FIRST_RETRY));
            }
        }
        poll
    }

    pub async fn disconnect(&mut self) {
        let Some(mut session) = self.session.take() else {
            return;
        };
        let pool = &self.database.pool;
        // A replaced SQLite file shares its WAL's name with the new one, so every connection to it
        // must be gone before any to the new one is made.
        let replaced = matches!(pool.options.location, Location::Sqlite(_))
            && session.connection.fingerprints(&[]).await == Err(Error::Replaced);
        let _no_connections = match replaced {
            true => Some(pool.empty().await),
            false => None,
        };
        _ = tokio::time::timeout(pool.options.query_timeout, session.connection.close()).await;
    }

    async fn try_poll(&mut self) -> Result<Poll, Error> {
        let pool = &self.database.pool;
        let session = match &mut self.session {
            Some(session) => session,
            None => {
                let connection = connection::open(&pool.options, Role::Follower, None).await?;
                pool.followed.send_replace(Some(connection.server().clone()));
                self.session.insert(Session {
                    connection,
                    seen: self.definitions.iter().map(|_| None).collect(),
                    surveyed_at: Moment::LONG_AGO,
                })
            }
        };
        let limit = connection::time_limit(&pool.options);
        let mut updates: Vec<_> = self.definitions.iter().map(|_| None).collect();

        if Moment::now() - session.surveyed_at >= self.survey_interval {
            session.survey(&self.definitions, &mut updates, limit).await?;
        }
        // The log is read after the survey, so the survey's is the earlier date of the two.
        let as_of = session.surveyed_at;
        if session.watches_any() {
            let changes = within(limit, session.connection.new_changes()).await?;
            let unreadable = session.distribute(&changes, &mut updates);
            // What cut the log, or changed a key's type, may have changed the catalog too.
            if unreadable || changes == Changes::Unknown {
                session.survey(&self.definitions, &mut updates, limit).await?;
            }
        }
        Ok(Poll { as_of, updates })
    }
}

impl Session {
    fn watches_any(&self) -> bool {
        self.seen.iter().flatten().any(|seen| seen.watched.is_some())
    }

    /// Inspects each resource whose fingerprint has changed.
    async fn survey(
        &mut self,
        definitions: &[Definition],
        updates: &mut [Option<Update>],
        limit: Duration,
    ) -> Result<(), Error> {
        let started = Moment::now();
        let fingerprints = within(limit, self.connection.fingerprints(definitions)).await?;
        for (at, definition) in definitions.iter().enumerate() {
            let seen = &mut self.seen[at];
            if seen.as_ref().is_some_and(|seen| seen.fingerprint == fingerprints[at]) {
                continue;
            }
            let inspection = self.connection.inspect(definition);
            let (table, fingerprint) = within(limit.max(INSPECTION_LIMIT), inspection).await?;
            let resource = Resource::new(definition, table).map(Arc::new);
            *seen = Some(Seen {
                fingerprint,
                watched: resource.clone().ok().filter(|it| it.watched().is_ok()),
            });
            updates[at] = Some(Update::Reshaped(resource));
        }
        self.surveyed_at = started;
        Ok(())
    }

    /// Works out what the changes touch, and tells whether any resource must be inspected again.
    fn distribute(&mut self, changes: &Changes, updates: &mut [Option<Update>]) -> bool {
        let mut unreadable = false;
        for (seen, update) in self.seen.iter_mut().zip(updates) {
            let watched = seen.as_ref().and_then(|seen| seen.watched.as_ref());
            match watched.and_then(|resource| changes.touched(resource)) {
                Some(Touched::Unreadable) => (*seen, unreadable) = (None, true),
                Some(touched) => _ = update.get_or_insert(Update::Touched(touched)),
                None => {}
            }
        }
        unreadable
    }
}
