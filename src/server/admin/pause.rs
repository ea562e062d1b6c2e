//! CLIENT PAUSE. It begins alone in the keyspace and is heeded inside it, so once it has been
//! answered no write is under way and none starts. Upkeep neither expires nor evicts meanwhile.
//! Writes that outrun a snapshot are held back by the same means.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::command::{Argument, Command, Flags, Keys, Outcome, Stop, commands};
use crate::engine::Db;
use crate::resp::Args;
use crate::server::client::Hold;
use crate::server::dispatch::Halt;
use crate::server::registry::{Known, Run};
use crate::server::session::{Pause, Session};

pub const COMMANDS: &[Command<Run>] = commands! {
    "client|pause",  -3, ADMIN | NO_SCRIPT | ALONE, Keys::None, Run::Both(pause),      "Holds back all commands, or all writes, for a time";
    "client|unpause", 2, ADMIN | NO_SCRIPT,         Keys::None, Run::Session(unpause), "Ends a pause of writes";
};

/// A longer pause is as good as endless, and could overflow the clock.
const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 60 * 60);

#[derive(Default)]
pub struct Suspension {
    /// Whether there are `terms`, which may have run out. It is written under their lock.
    has_terms: AtomicBool,
    terms: watch::Sender<Option<Terms>>,
}

#[derive(Clone, Copy)]
struct Terms {
    ends_at: Instant,
    /// Of all commands, and not only of writes.
    is_total: bool,
    hold: Hold,
}

impl Suspension {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.has_terms.load(Relaxed) && self.revise(|terms| terms).is_some()
    }

    /// Holds writes back for a moment, unless a pause does already.
    pub fn brake(&self, moment: Duration) {
        let terms = Terms { ends_at: Instant::now() + moment, is_total: false, hold: Hold::Brake };
        self.revise(|old| {
            old.filter(|it| it.is_total || it.ends_at > terms.ends_at).or(Some(terms))
        });
    }

    pub fn end(&self) {
        self.revise(|_| None);
    }

    /// Replaces the terms that still hold. Those who wait are woken when there are no more.
    #[cold]
    fn revise(&self, revise: impl FnOnce(Option<Terms>) -> Option<Terms>) -> Option<Terms> {
        let mut revised = None;
        self.terms.send_if_modified(|terms| {
            revised = revise(terms.filter(|it| it.ends_at > Instant::now()));
            self.has_terms.store(revised.is_some(), Relaxed);
            std::mem::replace(terms, revised).is_some() && revised.is_none()
        });
        revised
    }
}

impl Session<'_> {
    /// Holds a request back if a pause applies to it.
    #[inline]
    pub fn heed_pause(&self, known: &Known) -> Result<(), Halt> {
        if self.server.admin.suspension.is_on() { self.hold_back(known) } else { Ok(()) }
    }

    /// A request, or for EXEC its transaction.
    pub(super) fn may_write(&self, known: &Known) -> bool {
        match &self.transaction {
            Some(transaction) if self.is_exec(known) => transaction.commands().any(may_write),
            _ => may_write(known),
        }
    }

    #[cold]
    fn hold_back(&self, known: &Known) -> Result<(), Halt> {
        let writes = self.may_write(known);
        let mut news = self.server.admin.suspension.terms.subscribe();
        let Some(terms) = news.borrow().filter(|it| it.is_total || writes) else {
            return Ok(());
        };
        self.client.status.lock().held_back = Some(terms.hold);
        let client = Arc::clone(&self.client);
        Err(Halt::Before(Pause::until(async move {
            _ = timeout_at(terms.ends_at, news.changed()).await;
            client.status.lock().held_back = None;
        })))
    }
}

/// Whether Redis might pass it on to a replica.
fn may_write(known: &Known) -> bool {
    known.flags.contains(Flags::WRITE)
        || matches!(known.name, "eval" | "evalsha" | "publish" | "spublish" | "pfcount")
}

fn pause(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    let is_total = match args[3..] {
        [] => true,
        [mode] if mode.is("all") => true,
        [mode] if mode.is("write") => false,
        [_] => return Err(Stop::error("ERR CLIENT PAUSE mode must be WRITE or ALL")),
        _ => return Err(Stop::subcommand_syntax(args)),
    };
    let ends_at = Instant::now() + args[2].timeout_millis(db.now)?.unwrap_or_default().min(LONGEST);
    // A pause is never shortened or loosened by another.
    session.server.admin.suspension.revise(|old| {
        let ends_at = old.map_or(ends_at, |it| it.ends_at.max(ends_at));
        let is_total = is_total || old.is_some_and(|it| it.is_total);
        Some(Terms { ends_at, is_total, hold: Hold::Pause })
    });
    session.reply.ok();
    Ok(())
}

fn unpause(session: &mut Session, _: Args) -> Outcome {
    session.server.admin.suspension.end();
    session.reply.ok();
    Ok(())
}
