//! DUMP and RESTORE: a value as a payload that Redis and Valkey read and write too.

use super::{Argument, Command, Expiry, Keys, Outcome, Stop, Words, commands};
use crate::engine::{Db, Millis};
use crate::rdb::{self, Problem, Usage, Version, payload};
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "dump",     2, READ,          Keys::FIRST, dump,    "Returns a value in the RDB format";
    "restore", -4, WRITE | GROWS, Keys::FIRST, restore, "Stores a value that DUMP returned";
};

fn dump(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(db.entry(args[1]).map(|entry| payload::of(entry, rdb::Options::default())));
    Ok(())
}

fn restore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (key, options) = (args[1], Options::parse(&args[4..])?);
    if !options.replaces && db.peek_entry(key).is_some() {
        return Err(Stop::error("BUSYKEY Target key name already exists."));
    }
    let deadline = match args[2].integer()? {
        ..0 => return Err(Stop::error("ERR Invalid TTL value, must be >= 0")),
        0 => None,
        1.. => Some(options.expiry.deadline(args[2], db.now, "restore")?),
    };
    let verified = payload::verify(args[3])
        .ok_or(Stop::error("ERR DUMP payload version or checksum are wrong"))?;
    let entry = verified.to_entry(key, deadline, db.limits()).map_err(|problem| match problem {
        Problem::Unsupported(_) => format!("ERR Bad data format: {problem}").into(),
        _ => Stop::error("ERR Bad data format"),
    })?;

    if deadline.is_some_and(|deadline| db.has_passed(deadline)) {
        db.remove(key);
        db.journal_as(|draft| draft.add(&[b"DEL", key]));
    } else {
        // Redis 7.0 must be able to replay it.
        let rewritten = (db.is_journaling() && verified.version > Version::WRITTEN)
            .then(|| payload::of(&entry, rdb::Options::default()));
        let (policy, now) = (db.options.policy, db.now);
        db.insert_restored(key, entry);
        if let Some((usage, entry)) = options.usage.and_then(|it| Some((it, db.peek_entry(key)?))) {
            usage.apply(entry, policy, now);
        }
        journal(db, key, deadline, rewritten.as_deref().unwrap_or(args[3]));
    }
    reply.ok();
    Ok(())
}

fn journal(db: &mut Db, key: &[u8], deadline: Option<Millis>, payload: &[u8]) {
    let mut digits = itoa::Buffer::new();
    let deadline = digits.format(deadline.unwrap_or(0)).as_bytes();
    db.journal_as(|draft| draft.add(&[b"RESTORE", key, deadline, payload, b"REPLACE", b"ABSTTL"]));
}

struct Options {
    replaces: bool,
    expiry: Expiry,
    usage: Option<Usage>,
}

impl Options {
    fn parse(words: Args) -> Outcome<Self> {
        let mut options = Self { replaces: false, expiry: Expiry::InMillis, usage: None };
        let mut words = Words(words);
        while let Some(option) = words.option() {
            match (&*option, options.usage) {
                (b"replace", _) => options.replaces = true,
                (b"absttl", _) => options.expiry = Expiry::AtMillis,
                (b"idletime", None | Some(Usage::IdleSeconds(_))) => {
                    let invalid = Stop::error("ERR Invalid IDLETIME value, must be >= 0");
                    let seconds = words.value()?.integer()?.try_into().or(Err(invalid))?;
                    options.usage = Some(Usage::IdleSeconds(seconds));
                }
                (b"freq", None | Some(Usage::Frequency(_))) => {
                    let invalid = Stop::error("ERR Invalid FREQ value, must be >= 0 and <= 255");
                    let frequency = words.value()?.integer()?.try_into().or(Err(invalid))?;
                    options.usage = Some(Usage::Frequency(frequency));
                }
                _ => return Err(Stop::SYNTAX),
            }
        }
        Ok(options)
    }
}
