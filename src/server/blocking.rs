//! Blocked clients. Whoever changes an awaited key then runs its waiters' commands for them, in the
//! order in which they came, before any other command can run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use super::client::Client;
use super::registry::{Known, Run};
use super::session::{Pause, Session};
use super::{Server, Settings};
use crate::command::{Flags, Handler, ReplyExt, Stop, Wait};
use crate::engine::{Db, Entry};
use crate::resp::{Args, OwnedArgs, Reply};

struct Waiter {
    client: Arc<Client>,
    database: usize,
    run: Handler,
    flags: Flags,
    /// What it reads when it is woken must be remembered for CLIENT TRACKING.
    is_tracked: bool,
    args: OwnedArgs,
    wait: Wait,
}

#[derive(Default)]
pub struct Waiters {
    /// Waits are numbered in the order in which they began.
    last_number: u64,
    by_number: HashMap<u64, Waiter>,
    /// For each key, by database and whether they mind its removal, and then by number.
    by_key: HashMap<Box<[u8]>, BTreeMap<Line, BTreeSet<u64>>>,
}

/// Waiters on one key that are woken by the same things.
type Line = (usize, bool);

impl Waiters {
    fn add(&mut self, db: &mut Db, waiter: Waiter) -> u64 {
        self.last_number += 1;
        for &key in &waiter.args.args()[waiter.wait.keys.clone()] {
            let lines = self.by_key.entry(key.into()).or_default();
            lines.entry(waiter.line()).or_default().insert(self.last_number);
            db.set_awaited(key, true);
        }
        waiter.client.block(self.last_number);
        self.by_number.insert(self.last_number, waiter);
        self.last_number
    }

    pub fn remove(&mut self, db: &mut Db, number: u64) {
        let Some(waiter) = self.by_number.remove(&number) else {
            return;
        };
        for &key in &waiter.args.args()[waiter.wait.keys.clone()] {
            let Some(lines) = self.by_key.get_mut(key) else { continue };
            lines.retain(|_, numbers| !(numbers.remove(&number) && numbers.is_empty()));
            if lines.is_empty() {
                self.by_key.remove(key);
                db.set_awaited(key, false);
            }
        }
    }

    /// The first waiter after `previous` that the key, as it now is, could answer. Once a pop has
    /// emptied a list, that is none, however many wait.
    fn next(&self, db: &mut Db, key: &[u8], previous: u64) -> Option<(u64, &Waiter)> {
        let first_of = |(&(database, minds_removal), numbers): (&Line, &BTreeSet<u64>)| {
            db.index = database;
            let kind = db.peek_entry(key).map(Entry::kind);
            let later = numbers.range((Bound::Excluded(previous), Bound::Unbounded));
            let mut later = later.take_while(|_| minds_removal || kind.is_some()).copied();
            later.find(|number| minds_removal || kind == Some(self.by_number[number].wait.kind))
        };
        let number = self.by_key.get(key)?.iter().filter_map(first_of).min()?;
        Some((number, &self.by_number[&number]))
    }
}

impl Waiter {
    fn line(&self) -> Line {
        (self.database, self.wait.minds_removal)
    }

    /// Tells whether it has been answered.
    fn retry(&self, db: &mut Db, reply: &mut Reply) -> bool {
        db.index = self.database;
        let mark = reply.mark();
        reply.bound_for(self.flags);
        let args = self.args.args();
        let outcome = db.journaled(&args, |db| (self.run)(db, &args, reply));
        // The waiter's thread may commit the journal and send the reply before this view has gone.
        db.publish();
        let Err(stop) = reply.unbound(outcome) else {
            return true;
        };
        reply.truncate(mark);
        let Stop::Error(message) = stop else {
            return false;
        };
        reply.error(message);
        true
    }
}

impl Session<'_> {
    pub fn block(&mut self, db: &mut Db, known: &Known, args: Args, mut wait: Wait) -> Pause {
        let Run::Data(run) = known.run else {
            unreachable!("only commands on data wait");
        };
        self.count(known, args, self.clock);
        // Its reply will come by mail, after what is there already.
        self.collect_mail();
        let args = wait.retry.take().unwrap_or_else(|| OwnedArgs::new(args));
        let timer = wait.timeout.map(|timeout| Box::pin(tokio::time::sleep(timeout)));
        let waiter = Waiter {
            client: Arc::clone(&self.client),
            database: self.database,
            run,
            flags: known.flags,
            is_tracked: known.flags.contains(Flags::READ) && self.is_tracked_by_key(),
            args,
            wait,
        };
        Pause::Blocked(self.server.waiters.lock().add(db, waiter), timer)
    }
}

impl Server {
    /// For a `db` that is alone.
    pub(super) fn wake_waiters(&self, db: &mut Db, settings: &Settings) {
        let mut waiters = self.waiters.lock();
        while let Some(key) = db.next_ready() {
            let mut previous = 0;
            while let Some((number, waiter)) = waiters.next(db, &key, previous) {
                if waiter.is_tracked {
                    self.tracking.remember(&key, waiter.client.id, settings);
                }
                if waiter.client.unblock(number, |reply| waiter.retry(db, reply)) {
                    waiters.remove(db, number);
                }
                self.spread_changes(db, settings, 0);
                previous = number;
            }
        }
    }

    /// Ends a wait that no key has answered, and tells whether it was still going on.
    pub(super) fn release(
        &self,
        client: &Client,
        wait: u64,
        answer: impl FnOnce(&mut Reply),
    ) -> bool {
        let mut was_blocked = false;
        client.unblock(wait, |reply| {
            answer(reply);
            was_blocked = true;
            true
        });
        self.leftovers.lock().waits.push(wait);
        was_blocked
    }
}
