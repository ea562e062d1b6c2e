//! XCLAIM and XAUTOCLAIM, which hand pending entries to another consumer.

use super::consumer::{Turn, as_consumer};
use super::find_group;
use super::ids::{self, Ids};
use super::replies::StreamReply;
use crate::command::{Argument, MAX_REPLY_BYTES, Outcome, Stop, Words};
use crate::engine::values::Stream;
use crate::engine::values::stream::{Group, Id, Pending, Record};
use crate::engine::{Db, Millis};
use crate::number::parse_integer;
use crate::resp::{Args, Reply};

/// How many pending entries XAUTOCLAIM looks at for each that it is asked for.
const ATTEMPTS_PER_CLAIM: usize = 10;
const MAX_COUNT: i64 = i64::MAX / 16;

/// The terms on which entries change hands.
struct Claim {
    now: Millis,
    min_idle: Millis,
    delivered_at: Millis,
    deliveries: Option<i64>,
    /// An entry that is not pending is taken too.
    is_forced: bool,
    /// The reply has no fields, and so it is no delivery.
    is_just_id: bool,
}

enum Claimed<'a> {
    Taken(Record<'a>),
    /// It was pending, but had been deleted from the stream.
    Dropped,
    Left,
}

impl Claim {
    fn new(command: &str, min_idle: &[u8], now: Millis) -> Outcome<Self> {
        let min_idle = integer(min_idle, "min-idle-time", command)?.try_into().unwrap_or(0);
        let (deliveries, is_forced, is_just_id) = (None, false, false);
        Ok(Self { now, min_idle, delivered_at: now, deliveries, is_forced, is_just_id })
    }

    /// Reads XCLAIM's options, and returns the id of LASTID.
    fn read_options(&mut self, mut words: Words, is_replayed: bool) -> Outcome<Id> {
        let (now, mut last_id) = (self.now, Id::ZERO);
        // A client's clock may be off, so a time that cannot be is taken for the present.
        let latest = if is_replayed { Millis::MAX } else { now };
        let past = |time: i64| Millis::try_from(time).map_or(now, |time| time.min(latest));
        while let Ok(option) = words.value() {
            let has_value = !words.0.is_empty();
            let mut number = |name| integer(words.value()?, name, "XCLAIM");
            match &*option.keyword() {
                b"force" => self.is_forced = true,
                b"justid" => self.is_just_id = true,
                b"idle" if has_value => {
                    self.delivered_at = past((now as i64).saturating_sub(number("IDLE option")?));
                }
                b"time" if has_value => self.delivered_at = past(number("TIME option")?),
                b"retrycount" if has_value => {
                    self.deliveries = Some(number("RETRYCOUNT option")?).filter(|&it| it >= 0);
                }
                b"lastid" if has_value => last_id = ids::exact(words.value()?)?,
                _ => {
                    let start = b"ERR Unrecognized XCLAIM option '";
                    return Err(Stop::joined(&[start, option, b"'"]));
                }
            }
        }
        Ok(last_id)
    }

    fn apply<'a>(&self, turn: &mut Turn<'a>, id: Id) -> Claimed<'a> {
        let Turn { group, log, name: owner, touched } = turn;
        let Some(record) = log.get(id) else {
            if !group.acknowledge(id) {
                return Claimed::Left;
            }
            touched.note(id);
            return Claimed::Dropped;
        };
        let so_far = match group.pending(id) {
            Some(pending) if pending.idle(self.now) >= self.min_idle => pending.deliveries,
            None if self.is_forced => 1,
            _ => return Claimed::Left,
        };
        let deliveries = self.deliveries.unwrap_or(so_far.wrapping_add((!self.is_just_id).into()));
        let (owner, delivered_at) = (owner.clone(), self.delivered_at);
        group.assign(id, Pending { owner, delivered_at, deliveries }, self.now);
        touched.note(id);
        Claimed::Taken(record)
    }

    fn write(&self, reply: &mut Reply, record: Record) {
        if self.is_just_id { reply.id(record.id) } else { reply.record(record) }
    }
}

fn integer(word: &[u8], name: &str, command: &str) -> Outcome<i64> {
    parse_integer(word).ok_or_else(|| format!("ERR Invalid {name} argument for {command}").into())
}

/// Changes the group that a request names, for the consumer that it names. Both commands have made
/// sure of the group by then.
fn claim_with(db: &mut Db, args: Args, change: impl FnOnce(Turn) -> bool) -> Outcome {
    let now = db.now;
    let mut stream = db.edit::<Stream>(args[1])?.ok_or(Stop::NO_SUCH_KEY)?;
    as_consumer(&mut stream, [args[2], args[3]], now, change);
    Ok(())
}

pub fn xclaim(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    find_group(db, args[1], args[2])?;
    let mut claim = Claim::new("XCLAIM", args[4], db.now)?;
    let ids: Ids = args[5..].iter().map_while(|word| ids::exact(word).ok()).collect();
    let last_id = claim.read_options(Words(&args[5 + ids.len()..]), db.is_replaying)?;

    // An id can be given any number of times.
    reply.allow(MAX_REPLY_BYTES);
    claim_with(db, args, |mut turn| {
        let mut has_changed = last_id > turn.group.last_id;
        turn.group.last_id = turn.group.last_id.max(last_id);
        let taken = ids.iter().filter_map(|&id| {
            let claimed = claim.apply(&mut turn, id);
            has_changed |= !matches!(claimed, Claimed::Left);
            if let Claimed::Taken(record) = claimed { Some(record) } else { None }
        });
        reply.list(taken, |reply, record| claim.write(reply, record));
        has_changed
    })
}

pub fn xautoclaim(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let mut claim = Claim::new("XAUTOCLAIM", args[4], db.now)?;
    let start = ids::start(args[5])?;
    let (mut words, mut count) = (Words(&args[6..]), 100);
    while let Some(option) = words.option() {
        match &*option {
            b"justid" => claim.is_just_id = true,
            b"count" => match parse_integer(words.value()?) {
                Some(most @ 1..=MAX_COUNT) => count = most as usize,
                _ => return Err(Stop::error("ERR COUNT must be > 0")),
            },
            _ => return Err(Stop::SYNTAX),
        }
    }
    find_group(db, args[1], args[2])?;

    claim_with(db, args, |mut turn| {
        let first_from = |group: &Group, id| group.pending_from(id).next().map(|(id, _)| id);
        let (mut cursor, mut taken, mut dropped) = (first_from(turn.group, start), 0, Ids::new());
        let mark = reply.mark();
        for _ in 0..count * ATTEMPTS_PER_CLAIM {
            let Some(id) = cursor.filter(|_| taken + dropped.len() < count) else { break };
            match claim.apply(&mut turn, id) {
                Claimed::Taken(record) => {
                    claim.write(reply, record);
                    taken += 1;
                }
                Claimed::Dropped => dropped.push(id),
                Claimed::Left => {}
            }
            cursor = id.next().and_then(|next| first_from(turn.group, next));
        }
        reply.insert_at(mark, |reply| {
            reply.array(3);
            reply.id(cursor.unwrap_or(Id::ZERO));
            reply.array(taken);
        });
        taken + reply.list(dropped.into_iter(), Reply::id) > 0
    })
}
