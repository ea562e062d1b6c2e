//! Storing and fetching whole strings.

use crate::command::{Expiry, Outcome, ReplyExt, Stop, Words};
use crate::engine::values::{Text, Value};
use crate::engine::{Db, Entry, Event, Millis};
use crate::resp::{Args, Reply};

pub fn get(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.text_or_null(db.get(args[1])?);
    Ok(())
}

pub fn set(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let &[_, key, value] = args else {
        return set_with_options(db, args, reply);
    };
    db.set_string(key, value, None);
    reply.ok();
    Ok(())
}

fn set_with_options(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (key, value) = (args[1], args[2]);
    let (mut must_exist, mut returns_old, mut lifetime) = (None, false, Lifetime::Unsaid);
    let mut words = Words(&args[3..]);
    while let Some(option) = words.option() {
        match &*option {
            b"nx" if must_exist != Some(true) => must_exist = Some(false),
            b"xx" if must_exist != Some(false) => must_exist = Some(true),
            b"get" => returns_old = true,
            option => lifetime.read(option, b"keepttl", &mut words)?,
        }
    }
    let deadline = lifetime.deadline(db.now, "set")?;

    if returns_old {
        get(db, args, reply)?;
    }
    let allowed = must_exist.is_none_or(|it| it == db.peek_entry(key).is_some());
    if allowed && matches!(lifetime, Lifetime::Untimed) {
        let kept = db.peek_entry(key).and_then(Entry::deadline);
        db.set_string(key, value, kept);
    } else if allowed {
        store(db, key, value, deadline);
    }
    match (returns_old, allowed) {
        (true, _) => {}
        (false, true) => reply.ok(),
        (false, false) => reply.null(),
    }
    Ok(())
}

pub fn setex(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    store(
        db,
        args[1],
        args[3],
        Some(Expiry::InSeconds.positive_deadline(args[2], db.now, "setex")?),
    );
    reply.ok();
    Ok(())
}

pub fn psetex(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    store(
        db,
        args[1],
        args[3],
        Some(Expiry::InMillis.positive_deadline(args[2], db.now, "psetex")?),
    );
    reply.ok();
    Ok(())
}

pub fn getset(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    get(db, args, reply)?;
    db.set_string(args[1], args[2], None);
    Ok(())
}

pub fn getdel(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    get(db, args, reply)?;
    db.remove(args[1]);
    Ok(())
}

pub fn getex(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (key, mut lifetime, mut words) = (args[1], Lifetime::Unsaid, Words(&args[2..]));
    while let Some(option) = words.option() {
        lifetime.read(&option, b"persist", &mut words)?;
    }
    let deadline = lifetime.deadline(db.now, "getex")?;

    let text = db.get::<Text>(key)?;
    reply.text_or_null(text);
    let persists = matches!(lifetime, Lifetime::Untimed)
        && text.is_some_and(|it| it.entry().deadline().is_some());
    match deadline {
        Some(deadline) if db.has_passed(deadline) => db.expire_now(key),
        None if !persists => {}
        deadline => db.set_deadline(key, deadline),
    }
    Ok(())
}

pub fn mget(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.array(args.len() - 1);
    db.for_each_key(args[1..].as_chunks().0, |db, [key]| {
        reply.text_or_null(db.entry(key).and_then(|entry| Text::of(entry).ok()));
    });
    Ok(())
}

pub fn mset(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    db.for_each_key(pairs(args, "mset")?, |db, [key, value]| db.set_string(key, value, None));
    reply.ok();
    Ok(())
}

pub fn msetnx(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let pairs = pairs(args, "msetnx")?;
    let all_free = pairs.iter().all(|[key, _]| db.peek_entry(key).is_none());
    if all_free {
        pairs.iter().for_each(|[key, value]| db.set_string(key, value, None));
    }
    reply.flag(all_free);
    Ok(())
}

fn pairs<'a>(args: Args<'a>, command: &str) -> Outcome<&'a [[&'a [u8]; 2]]> {
    match args[1..].as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(Stop::arity(command)),
    }
}

fn store(db: &mut Db, key: &[u8], value: &[u8], deadline: Option<Millis>) {
    if deadline.is_some_and(|deadline| db.has_passed(deadline)) {
        return db.expire_now(key);
    }
    db.set_string(key, value, deadline);
    if deadline.is_some() {
        db.announce(key, Event::EXPIRE);
    }
}

/// What the options of SET or GETEX say of a key's deadline. An option can be repeated, and the
/// last one counts, but two different ones are an error.
#[derive(Clone, Copy)]
enum Lifetime<'a> {
    Unsaid,
    /// The command's one option that takes no time: KEEPTTL or PERSIST.
    Untimed,
    Timed(Expiry, &'a [u8]),
}

impl<'a> Lifetime<'a> {
    fn read(&mut self, option: &[u8], untimed: &[u8], words: &mut Words<'a>) -> Outcome {
        *self = match (*self, Expiry::named(option)) {
            (Self::Unsaid | Self::Untimed, None) if option == untimed => Self::Untimed,
            (Self::Unsaid, Some(expiry)) => Self::Timed(expiry, words.value()?),
            (Self::Timed(old, _), Some(new)) if old == new => Self::Timed(new, words.value()?),
            _ => return Err(Stop::SYNTAX),
        };
        Ok(())
    }

    fn deadline(self, now: Millis, command: &str) -> Outcome<Option<Millis>> {
        match self {
            Self::Timed(expiry, time) => expiry.positive_deadline(time, now, command).map(Some),
            Self::Unsaid | Self::Untimed => Ok(None),
        }
    }
}
