//! Setting, reading and removing a key's deadline.

use super::{Argument, Command, Expiry, Keys, Outcome, Stop, commands};
use crate::engine::{Db, Millis};
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "expire",      -3, WRITE | FAST, Keys::FIRST, expire,      "Sets a key's life, in seconds";
    "pexpire",     -3, WRITE | FAST, Keys::FIRST, pexpire,     "Sets a key's life, in milliseconds";
    "expireat",    -3, WRITE | FAST, Keys::FIRST, expireat,    "Sets a key's deadline, in Unix seconds";
    "pexpireat",   -3, WRITE | FAST, Keys::FIRST, pexpireat,   "Sets a key's deadline, in Unix milliseconds";
    "ttl",          2, READ | FAST,  Keys::FIRST, ttl,         "Returns the seconds that a key has left";
    "pttl",         2, READ | FAST,  Keys::FIRST, pttl,        "Returns the milliseconds that a key has left";
    "expiretime",   2, READ | FAST,  Keys::FIRST, expiretime,  "Returns a key's deadline, in Unix seconds";
    "pexpiretime",  2, READ | FAST,  Keys::FIRST, pexpiretime, "Returns a key's deadline, in Unix milliseconds";
    "persist",      2, WRITE | FAST, Keys::FIRST, persist,     "Takes a key's deadline away";
};

fn expire(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    set(db, args, reply, Expiry::InSeconds, "expire")
}

fn pexpire(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    set(db, args, reply, Expiry::InMillis, "pexpire")
}

fn expireat(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    set(db, args, reply, Expiry::AtSeconds, "expireat")
}

fn pexpireat(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    set(db, args, reply, Expiry::AtMillis, "pexpireat")
}

fn ttl(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    show(db, args[1], reply, |deadline, now| nearest_second(deadline - now))
}

fn pttl(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    show(db, args[1], reply, |deadline, now| deadline - now)
}

fn expiretime(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    show(db, args[1], reply, |deadline, _| nearest_second(deadline))
}

fn pexpiretime(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    show(db, args[1], reply, |deadline, _| deadline)
}

fn persist(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let is_volatile = db.peek_entry(args[1]).is_some_and(|entry| entry.deadline().is_some());
    if is_volatile {
        db.set_deadline(args[1], None);
    }
    reply.flag(is_volatile);
    Ok(())
}

fn set(db: &mut Db, args: Args, reply: &mut Reply, form: Expiry, command: &str) -> Outcome {
    let (key, conditions) = (args[1], Conditions::parse(&args[3..])?);
    let deadline = form.deadline(args[2], db.now, command)?;
    let is_met = db.peek_entry(key).is_some_and(|it| conditions.allow(it.deadline(), deadline));
    match is_met {
        true if db.has_passed(deadline) => db.expire_now(key),
        true => db.set_deadline(key, Some(deadline)),
        false => {}
    }
    reply.flag(is_met);
    Ok(())
}

/// `express` is given the deadline and the present, which for a live key is no later.
fn show(db: &mut Db, key: &[u8], reply: &mut Reply, express: fn(Millis, Millis) -> u64) -> Outcome {
    reply.integer(match db.inspect(key).map(|entry| entry.deadline()) {
        Some(Some(deadline)) => express(deadline, db.now).cast_signed(),
        Some(None) => -1,
        None => -2,
    });
    Ok(())
}

fn nearest_second(time: Millis) -> u64 {
    (time + 500) / 1000
}

/// NX, XX, GT and LT.
#[derive(Default)]
struct Conditions {
    has_none: bool,
    has_one: bool,
    later: bool,
    sooner: bool,
}

impl Conditions {
    fn parse(options: Args) -> Outcome<Self> {
        let mut all = Self::default();
        for option in options {
            match &*option.keyword() {
                b"nx" => all.has_none = true,
                b"xx" => all.has_one = true,
                b"gt" => all.later = true,
                b"lt" => all.sooner = true,
                _ => return Err(Stop::joined(&[b"ERR Unsupported option ", option])),
            }
        }
        if all.has_none && (all.has_one || all.later || all.sooner) {
            Err(Stop::error("ERR NX and XX, GT or LT options at the same time are not compatible"))
        } else if all.later && all.sooner {
            Err(Stop::error("ERR GT and LT options at the same time are not compatible"))
        } else {
            Ok(all)
        }
    }

    /// To have no deadline is to have the latest of all.
    fn allow(&self, old: Option<Millis>, new: Millis) -> bool {
        match old {
            Some(old) => {
                !self.has_none && (!self.later || new > old) && (!self.sooner || new < old)
            }
            None => !self.has_one && !self.later,
        }
    }
}
