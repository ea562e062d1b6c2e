//! Where commands meet persistence: those that save, and the refusal of those that write.
//!
//! A command that waits for the disk leaves the keyspace first, so only its own client waits.

use std::time::Duration;

use crate::command::{Argument, Command, Flags, Keys, Outcome, Stop, commands};
use crate::engine::Db;
use crate::persist::{Fault, Job, Refusal, Source, Ticket};
use crate::resp::{Args, Reply};
use crate::server::Server;
use crate::server::dispatch::Halt;
use crate::server::registry::{Known, Run};
use crate::server::session::{Pause, Session};

pub const COMMANDS: &[Command<Run>] = commands! {
    "save",         1, ADMIN | NO_SCRIPT | NO_MULTI, Keys::None, Run::Session(save),         "Saves a snapshot; only its caller waits";
    "bgsave",      -1, ADMIN | NO_SCRIPT,            Keys::None, Run::Session(bgsave),       "Starts to save a snapshot";
    "bgrewriteaof", 1, ADMIN | NO_SCRIPT,            Keys::None, Run::Session(bgrewriteaof), "Starts to rewrite the append-only file";
    "lastsave",     1, FAST,                         Keys::None, Run::Session(lastsave),     "Returns the time of the last snapshot";
    "waitaof",      4, NONE,                         Keys::None, Run::Both(waitaof),         "Has the writes so far synced to the append-only file";
};

/// How often one who waits for a slow disk, or for a long script, tries again.
pub const RETRY_INTERVAL: Duration = Duration::from_millis(5);

const ALREADY_SAVING: Stop = Stop::error("ERR Background save already in progress");

fn save(session: &mut Session, _: Args) -> Outcome {
    let persistence = &session.server.persistence;
    if persistence.is_saving_in_background() {
        return Err(ALREADY_SAVING);
    }
    let saved = persistence.ask(Job::Save).ended();
    session.answer_after(saved, |reply, outcome| match outcome {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(format!("ERR no snapshot was saved: {error}")),
    });
    Ok(())
}

/// The reply follows the cut, so that no later write of the caller's is in the snapshot.
fn bgsave(session: &mut Session, args: Args) -> Outcome {
    let may_wait = match args[1..] {
        [] => session.is_nested,
        [word] if word.is("schedule") => true,
        _ => return Err(Stop::SYNTAX),
    };
    let persistence = &session.server.persistence;
    if persistence.is_saving_in_background() {
        return Err(ALREADY_SAVING);
    }
    let is_rewriting = persistence.under_way() == Some(Job::Rewrite);
    if is_rewriting && !may_wait {
        return Err(Stop::error(
            "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE \
             SCHEDULE in order to schedule a BGSAVE whenever possible.",
        ));
    }
    let ticket = persistence.ask(Job::Save);
    match is_rewriting || session.is_nested {
        true => session.reply.simple("Background saving scheduled"),
        false => {
            session.answer_after(ticket.cut(), |it, ()| it.simple("Background saving started"))
        }
    }
    Ok(())
}

fn bgrewriteaof(session: &mut Session, _: Args) -> Outcome {
    let persistence = &session.server.persistence;
    let state = match persistence.under_way() {
        Some(Job::Rewrite) => {
            return Err(Stop::error(
                "ERR Background append only file rewriting already in progress",
            ));
        }
        None if !session.is_nested => "started",
        _ => "scheduled",
    };
    persistence.ask(Job::Rewrite);
    session.reply.simple(format!("Background append only file rewriting {state}"));
    Ok(())
}

fn lastsave(session: &mut Session, _: Args) -> Outcome {
    session.reply.count(session.server.persistence.status().saved_at_seconds as usize);
    Ok(())
}

/// It waits for no replica, as there can be none.
fn waitaof(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    let waits = args[1].integer_in(0..=1)? == 1;
    args[2].count_from(0, Stop::NOT_POSITIVE)?;
    let timeout = args[3].timeout_millis(db.now)?.unwrap_or(Duration::MAX);
    if waits && !session.settings.persistence.append_only {
        return Err(Stop::error(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    let answer = |reply: &mut Reply, is_synced| {
        reply.array(2);
        reply.flag(is_synced);
        reply.count(0);
    };
    // The writes before it in a pipeline may be in this view still.
    let persistence = &session.server.persistence;
    if session.is_nested {
        answer(&mut session.reply, db.journaled_commands() == 0 && persistence.is_synced());
        return Ok(());
    }
    db.publish();
    if waits {
        let synced = persistence.when_synced();
        let in_time = async move { tokio::time::timeout(timeout, synced).await == Ok(true) };
        session.answer_after(in_time, answer);
    } else {
        answer(&mut session.reply, persistence.is_synced());
    }
    Ok(())
}

impl Session<'_> {
    /// Has the running command answered once `work` is over. It cannot be a nested one.
    pub fn answer_after<T>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
        answer: impl FnOnce(&mut Reply, T) + Send + 'static,
    ) {
        let mut reply = Reply::new(self.reply.protocol);
        self.sequel = Some(Box::pin(async move {
            answer(&mut reply, work.await);
            Some(reply)
        }));
    }

    /// Has the reply wait for the job, however that ends. For a nested command it is the reply to
    /// the whole transaction or script, and the job that was asked for last.
    #[cold]
    pub fn hold_reply_for(&mut self, job: Option<Ticket>) {
        if let Some(job) = job {
            self.sequel = Some(Box::pin(async move {
                _ = job.ended().await;
                None
            }));
        }
    }

    /// Refuses a request that writes, or holds it back. Returns whether it may go on. A script is
    /// let in, since it may only read, and is asked at its first write.
    #[cold]
    pub fn heed_disk(&mut self, refusal: Refusal, known: &Known) -> Result<bool, Halt> {
        match refusal {
            Refusal::Fault(fault) if self.flags_of(known).contains(Flags::WRITE) => {
                self.reject(Some(known), fault.into());
                Ok(false)
            }
            Refusal::Lag if self.may_write(known) => {
                Err(Halt::Before(Pause::until(tokio::time::sleep(RETRY_INTERVAL))))
            }
            _ => Ok(true),
        }
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        fault.to_string().into()
    }
}

impl Server {
    /// For a script that is about to write.
    pub(in crate::server) fn check_disk(&self) -> Outcome {
        match self.persistence.refusal() {
            Some(Refusal::Fault(fault)) => Err(fault.into()),
            Some(Refusal::Lag) | None => Ok(()),
        }
    }
}

impl Source for Server {
    fn visit(&self, alone: bool, work: &mut dyn FnMut(&mut Db)) {
        let (options, time) = (self.settings.load().keyspace, (&self.clock, self.nanos()));
        match self.gate.visit(0, alone, options, time, |db, _| work(db)) {
            Ok(()) => self.gate.give_way(),
            Err(_) => std::thread::sleep(RETRY_INTERVAL),
        }
    }
}
