//! MULTI, EXEC and WATCH. A transaction holds the shards of all its keys, watched ones too, at once.

use super::ROWS;
use super::handshake::NO_NESTED_ROWS;
use super::registry::{Known, Run};
use super::session::Session;
use crate::command::{Argument, Command, Flags, Keys, Outcome, Stop, commands};
use crate::engine::Db;
use crate::resp::{Args, OwnedArgs};

pub const COMMANDS: &[Command<Run>] = commands! {
    "multi",   1, FAST | NO_SCRIPT | ALLOW_BUSY | NO_MULTI,  Keys::None, Run::Session(multi),   "Starts a transaction";
    "exec",    1, NO_SCRIPT | IMMEDIATE,                     Keys::None, Run::Both(exec),       "Runs the transaction";
    "discard", 1, FAST | NO_SCRIPT | ALLOW_BUSY | IMMEDIATE, Keys::None, Run::Session(discard), "Drops the transaction";
    "watch",  -2, FAST | NO_SCRIPT | ALLOW_BUSY | NO_MULTI,  Keys::ALL,  Run::Both(watch),      "Has the next transaction fail if one of the keys changes";
    "unwatch", 1, FAST | NO_SCRIPT | ALLOW_BUSY,             Keys::None, Run::Session(unwatch), "Stops watching keys";
};

pub struct Transaction {
    queued: Vec<(&'static Known, OwnedArgs)>,
    /// Those of all its commands.
    flags: Flags,
    bytes: usize,
    /// A request was refused, so EXEC will be.
    is_doomed: bool,
}

impl Transaction {
    pub fn doom(&mut self) {
        (self.is_doomed, self.queued, self.bytes) = (true, Vec::new(), 0);
    }

    pub fn commands(&self) -> impl ExactSizeIterator<Item = &'static Known> {
        self.queued.iter().map(|it| it.0)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Session<'_> {
    #[inline]
    pub fn must_queue(&self, known: &Known) -> bool {
        self.transaction.is_some() && !known.flags.contains(Flags::IMMEDIATE)
    }

    pub fn queue(&mut self, known: &'static Known, args: Args) {
        // If it failed only when it ran, a FLUSHDB behind it would empty the wrong database.
        if known.name == "select" && args[1].integer().is_ok_and(|it| it == ROWS as i64) {
            return self.reject(Some(known), NO_NESTED_ROWS);
        }
        if let Some(transaction) = self.transaction.as_mut().filter(|it| !it.is_doomed) {
            let args = OwnedArgs::new(args);
            transaction.bytes += args.footprint();
            transaction.queued.push((known, args));
            transaction.flags |= known.flags;
            // No lock but the gate keeps other messages from coming between its own.
            if known.flags.contains(Flags::PUBSUB) {
                transaction.flags |= Flags::ALONE;
            }
        }
        self.reply.simple("QUEUED");
    }

    #[inline]
    pub fn is_exec(&self, known: &Known) -> bool {
        self.transaction_run_by(known).is_some()
    }

    /// A command's flags, or for EXEC those of its transaction.
    #[inline]
    pub fn flags_of(&self, known: &Known) -> Flags {
        self.transaction_run_by(known).map_or(known.flags, |it| it.flags)
    }

    /// A request's keys, or for EXEC those of its transaction.
    #[inline]
    pub fn for_each_key(&self, known: &Known, args: Args, mut look: impl FnMut(&[u8])) {
        match self.transaction_run_by(known) {
            Some(it) => it
                .queued
                .iter()
                .for_each(|(known, args)| known.keys.for_each(&args.args(), &mut look)),
            None => known.keys.for_each(args, look),
        }
    }

    #[inline]
    fn transaction_run_by(&self, known: &Known) -> Option<&Transaction> {
        self.transaction.as_ref().filter(|_| known.name == "exec")
    }
}

fn multi(session: &mut Session, _: Args) -> Outcome {
    session.transaction =
        Some(Transaction { queued: Vec::new(), flags: Flags::NONE, bytes: 0, is_doomed: false });
    session.reply.ok();
    Ok(())
}

fn exec(session: &mut Session, db: &mut Db, _: Args) -> Outcome {
    let transaction = session.transaction.take().ok_or(Stop::error("ERR EXEC without MULTI"))?;
    let is_spoiled = db.unwatch(&mut session.watch);
    if transaction.is_doomed {
        return Err(Stop::error("EXECABORT Transaction discarded because of previous errors."));
    }
    if is_spoiled {
        session.reply.null_array();
        return Ok(());
    }
    session.reply.array(transaction.queued.len());
    db.as_one_unit(|db| {
        for (known, args) in &transaction.queued {
            session.invoke_nested(db, known, &args.args());
        }
    });
    Ok(())
}

fn discard(session: &mut Session, args: Args) -> Outcome {
    session.transaction.take().ok_or(Stop::error("ERR DISCARD without MULTI"))?;
    unwatch(session, args)
}

fn watch(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    args[1..].iter().for_each(|key| db.watch(&mut session.watch, key));
    // Each WATCH clears one abandoned watch, or a hot key would gather thousands between two ticks
    // of upkeep, and every use of the key would walk past them.
    let abandoned = session.server.leftovers.lock().watches.pop();
    if let Some(abandoned) = abandoned {
        session.server.spread_changes(db, &session.settings, 0);
        db.drop_watch(abandoned);
    }
    session.reply.ok();
    Ok(())
}

fn unwatch(session: &mut Session, _: Args) -> Outcome {
    session.abandon_watch();
    session.reply.ok();
    Ok(())
}
