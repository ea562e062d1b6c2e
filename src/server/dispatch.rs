//! One request, from its name to its reply: the checks, in Redis's order, the locks, and the call.

use tokio::time::timeout_at;

use super::gate::Closed;
use super::registry::{Known, REGISTRY, Run};
use super::session::{Pause, Session};
use crate::command::{Argument, Flags, Outcome, ReplyExt, Stop, Wait};
use crate::engine::{Db, Shards};
use crate::resp::{Args, Mark, Reply};

pub const OUT_OF_MEMORY: Stop =
    Stop::error("OOM command not allowed when used memory > 'maxmemory'.");
const NO_AUTH: Stop = Stop::error("NOAUTH Authentication required.");
pub const BUSY: Stop = Stop::error(
    "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
);

/// A command evicts for twice its own size and this much more, at most; upkeep evicts the rest.
const EVICTION_SLACK_BYTES: u64 = 16 * 1024;

/// Why a visit to the keyspace ends early.
pub enum Halt {
    /// The request has not run, and needs the keyspace to itself.
    Alone,
    /// It has not run, and is to be tried again after this.
    Before(Pause),
    After(Pause),
}

impl Session<'_> {
    /// The checks that need no keyspace. A request that fails them has been answered.
    #[inline]
    pub fn admit(&mut self, known: Option<&'static Known>, args: Args) -> Option<&'static Known> {
        let Some(known) = known else {
            self.refuse_unknown(args);
            return None;
        };
        let is_repeat =
            self.last_command.replace(known.name).is_some_and(|it| std::ptr::eq(it, known.name));
        if !is_repeat || !matches!(known.run, Run::Data(_)) || self.transaction.is_some() {
            self.report_due_at = 0;
        }
        let refusal = if self.must_authenticate() && !known.flags.contains(Flags::NO_AUTH) {
            NO_AUTH
        } else if let Err(refusal) = known.check_arity(args) {
            refusal
        } else if self.transaction.is_some() && known.flags.contains(Flags::NO_MULTI) {
            format!("ERR Command '{}' not allowed inside a transaction", known.name).into()
        } else if self.is_only_subscriber() && !known.flags.contains(Flags::SUBSCRIBED) {
            let allowed = "(P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET";
            format!(
                "ERR Can't execute '{}': only {allowed} are allowed in this context",
                known.name
            )
            .into()
        } else {
            return Some(known);
        };
        self.reject(Some(known), refusal);
        None
    }

    /// Runs or queues a request that has been admitted.
    #[inline]
    pub fn step(&mut self, db: &mut Db, known: &'static Known, args: Args) -> Result<(), Halt> {
        let flags = self.flags_of(known);
        self.is_out_of_memory = db.is_over_memory() && !self.make_room(db, args);
        if self.is_out_of_memory && flags.contains(Flags::GROWS) {
            self.reject(Some(known), OUT_OF_MEMORY);
            return Ok(());
        }
        if let Some(refusal) = self.server.persistence.refusal()
            && !self.heed_disk(refusal, known)?
        {
            return Ok(());
        }
        if self.must_queue(known) {
            self.queue(known, args);
            return Ok(());
        }
        if !db.is_alone()
            && (flags.contains(Flags::ALONE) || !self.hold_keys(db, known, args, flags))
        {
            return Err(Halt::Alone);
        }
        let (journaled, mark) = (db.journaled_commands(), self.reply.mark());
        let wait = self.invoke(db, known, args);
        self.uncommitted.has_written = db.journaled_commands() > journaled;
        if db.has_readied() && db.is_alone() {
            self.server.wake_waiters(db, &self.settings);
        }
        match wait {
            None => self.go_on(mark),
            // Waiters come and go only while the keyspace stands still.
            Some(_) if !db.is_alone() => Err(Halt::Alone),
            Some(wait) => Err(Halt::After(self.block(db, known, args, *wait))),
        }
    }

    /// After a request that has run, and may have more to wait for. Its reply starts at `mark`.
    #[inline]
    fn go_on(&mut self, mark: Mark) -> Result<(), Halt> {
        if self.sequel.is_none() { Ok(()) } else { self.await_sequel(mark) }
    }

    /// What the request has answered already is held back until its sequel is over.
    #[cold]
    fn await_sequel(&mut self, mark: Mark) -> Result<(), Halt> {
        let Some(sequel) = self.sequel.take() else { return Ok(()) };
        let held = Some(self.reply.split_off(mark)).filter(|it| !it.is_empty());
        Err(Halt::After(Pause::Until(Box::pin(async move { sequel.await.or(held) }))))
    }

    /// As [`Session::step`], while a script keeps the gate closed.
    pub fn step_outside(
        &mut self,
        closed: Closed,
        known: &'static Known,
        args: Args,
    ) -> Result<(), Halt> {
        let busy_at = closed.0 + self.settings.busy_threshold;
        let is_allowed = known.flags.contains(Flags::ALLOW_BUSY);
        match known.run {
            Run::Session(run) if is_allowed && !self.must_queue(known) => {
                let mark = self.reply.mark();
                self.call(known, args, |session| run(session, args));
                self.go_on(mark)?;
            }
            _ if is_allowed || self.settings.busy_threshold.is_zero() => {
                return Err(Halt::Before(Pause::until(self.server.gate.reopened(closed))));
            }
            _ if busy_at <= tokio::time::Instant::now() => self.reject(Some(known), BUSY),
            _ => {
                return Err(Halt::Before(Pause::until(timeout_at(
                    busy_at,
                    self.server.gate.reopened(closed),
                ))));
            }
        }
        Ok(())
    }

    /// Runs a command of a transaction or a script, where nothing can wait.
    pub fn invoke_nested(&mut self, db: &mut Db, known: &'static Known, args: Args) {
        let was_nested = std::mem::replace(&mut self.is_nested, true);
        if let Some(wait) = self.invoke(db, known, args) {
            if wait.null_is_string {
                self.reply.null()
            } else {
                self.reply.null_array()
            }
            self.count(known, args, self.clock);
        }
        self.is_nested = was_nested;
    }

    /// Runs a command whose keys are held. It has been answered, unless it would wait.
    #[inline]
    fn invoke(&mut self, db: &mut Db, known: &'static Known, args: Args) -> Option<Box<Wait>> {
        (db.index, db.touches) = (self.database % super::ROWS, !self.manner.no_touch);
        let wait = self.call(known, args, |session| match known.run {
            Run::Data(run) if known.flags.contains(Flags::ALONE) && known.name == "flushall" => {
                db.journaled(args, |db| run(db, args, &mut session.reply))?;
                // As in Redis, the snapshot is emptied too before it is answered.
                session.hold_reply_for(session.server.persistence.save_flush());
                Ok(())
            }
            Run::Data(run) => db.journaled(args, |db| run(db, args, &mut session.reply)),
            Run::Session(run) => run(session, args),
            Run::Both(run) => run(session, db, args),
        });
        self.server.spread_changes(db, &self.settings, self.client.id);
        if self.tracking.is_some() {
            self.track(known, args);
        }
        wait
    }

    /// Calls a handler, bounds its reply, writes its error, and counts it unless it would wait.
    #[inline]
    pub fn call(
        &mut self,
        known: &Known,
        args: Args,
        handler: impl FnOnce(&mut Self) -> Outcome,
    ) -> Option<Box<Wait>> {
        let (began_at, mark) = (self.clock, self.reply.mark());
        self.reply.bound_for(known.flags);
        let outcome = handler(self);
        let outcome = self.reply.unbound(outcome);
        if let Err(stop) = outcome {
            self.reply.truncate(mark);
            match stop {
                Stop::Wait(wait) => return Some(wait),
                Stop::Error(message) => self.write_error(&message),
            }
            self.tally.commands[known.id].failed.add(1);
        }
        self.count(known, args, began_at);
        None
    }

    /// Once for each command, however often it is tried.
    #[inline]
    pub fn count(&mut self, known: &Known, args: Args, began_at: u64) {
        if !self.shares_timing {
            self.clock = self.server.nanos();
        }
        let (tally, nanos) = (&self.tally.commands[known.id], self.clock.saturating_sub(began_at));
        tally.calls.add(1);
        tally.nanos.add(nanos);
        if self.server.admin.observers.mind(nanos) {
            self.observe(known, args, nanos);
        }
    }

    /// Takes the reply that the last command has waited for, and counts it if it is an error.
    pub fn take_owed(&mut self, mut owed: Reply) {
        let owed = owed.flattened();
        if let Some(message) = owed.strip_prefix(b"-") {
            self.tally.count_error(message);
            let known = self.last_command.and_then(|name| REGISTRY.named(name.as_bytes()));
            known.inspect(|known| self.tally.commands[known.id].failed.add(1));
        }
        let start = self.reply.len();
        self.reply.raw(owed);
        self.uncommitted.note(start..self.reply.len());
    }

    /// Answers a request that will not be run. That dooms an open transaction.
    #[cold]
    pub fn reject(&mut self, known: Option<&Known>, refusal: Stop) {
        let Stop::Error(mut message) = refusal else {
            unreachable!("only a handler waits");
        };
        known.inspect(|known| self.tally.commands[known.id].rejected.add(1));
        if known.is_some_and(|known| known.name == "exec") {
            let cause = message.strip_prefix(b"ERR ").unwrap_or(&message);
            message = [b"EXECABORT Transaction discarded because of: ", cause].concat().into();
            self.transaction = None;
            self.abandon_watch();
        } else if let Some(transaction) = &mut self.transaction {
            transaction.doom();
        }
        self.write_error(&message);
    }

    #[cold]
    fn write_error(&mut self, message: &[u8]) {
        self.tally.count_error(message);
        self.reply.error(message);
    }

    #[cold]
    fn refuse_unknown(&mut self, args: Args) {
        match args.first() {
            None => {}
            // The rest of an HTTP request could be commands that a web page has chosen.
            Some(name) if name.is("post") || name.is("host:") => self.is_closing = true,
            Some(_) if self.must_authenticate() => self.reject(None, NO_AUTH),
            Some(_) => self.reject(None, REGISTRY.unknown(args)),
        }
    }

    /// Takes the shards of a request's keys, unless it may wake a blocked client. That needs the
    /// whole keyspace, so that nothing comes between the push and the pop.
    #[inline]
    fn hold_keys(&self, db: &mut Db, known: &Known, args: Args, flags: Flags) -> bool {
        let mut shards = if self.is_exec(known) { self.watch.shards() } else { Shards::NONE };
        self.for_each_key(known, args, |key| shards = shards.with(key));
        db.hold(shards);
        let mut wakes = false;
        if flags.contains(Flags::WRITE) && db.holds_any_interest() {
            self.for_each_key(known, args, |key| wakes |= db.is_awaited(key));
        }
        !wakes
    }

    /// Evicts, and tells whether memory is within its limit or on its way there.
    #[cold]
    fn make_room(&mut self, db: &mut Db, args: Args) -> bool {
        if self.server.admin.suspension.is_on() {
            return true;
        }
        let request_bytes: usize = args.iter().map(|arg| arg.len()).sum();
        let enough =
            db.used_bytes().saturating_sub(2 * request_bytes as u64 + EVICTION_SLACK_BYTES);
        while db.is_over_memory() && db.used_bytes() >= enough {
            if !db.evict() {
                return false;
            }
            self.server.spread_changes(db, &self.settings, 0);
        }
        true
    }
}
