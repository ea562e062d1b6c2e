//! XREAD and XREADGROUP, which read several streams at once and can wait for them.

use std::ops::Range;
use std::time::Duration;

use super::consumer::{Turn, as_consumer};
use super::ids::{self, Ids};
use super::no_key_or_group;
use super::replies::StreamReply;
use crate::command::{Argument, MAX_REPLY_BYTES, Outcome, Positions, Stop, Wait, Words};
use crate::engine::values::Stream;
use crate::engine::values::stream::{Id, IdText};
use crate::engine::{Db, Kind, Millis};
use crate::resp::{Args, Mark, OwnedArgs, Reply};

/// What ">" stands for: the entries that a group has not been given. No history can follow this id,
/// and Redis takes it for ">" too.
const UNDELIVERED: Id = Id::MAX;

struct Request<'a> {
    count: usize,
    /// Whether it waits, and then how long if not for ever.
    block: Option<Option<Duration>>,
    /// The group and the consumer.
    reader: Option<[&'a [u8]; 2]>,
    needs_acknowledgement: bool,
    /// Where the keys are among the words. Their ids follow.
    keys: Range<usize>,
}

impl<'a> Request<'a> {
    fn parse(args: Args<'a>, now: Millis, is_grouped: bool) -> Outcome<Self> {
        let only_grouped = |option| match is_grouped {
            true => Ok(()),
            false => Err(format!(
                "ERR The {option} option is only supported by XREADGROUP. You called XREAD instead."
            )),
        };
        let (mut count, mut block, mut reader) = (usize::MAX, None, None);
        let (mut words, mut needs_acknowledgement) = (Words(&args[1..]), true);
        loop {
            match &*words.option().ok_or(Stop::SYNTAX)? {
                b"count" => match words.value()?.integer()? {
                    ..=0 => count = usize::MAX,
                    most => count = most as usize,
                },
                b"block" => block = Some(words.value()?.timeout_millis(now)?),
                b"group" => {
                    reader = Some(words.values()?);
                    only_grouped("GROUP")?;
                }
                b"noack" => {
                    needs_acknowledgement = false;
                    only_grouped("NOACK")?;
                }
                b"streams" if !words.0.is_empty() => break,
                _ => return Err(Stop::SYNTAX),
            }
        }
        if words.0.len() % 2 == 1 {
            let (name, symbol) = if is_grouped { ("xreadgroup", '>') } else { ("xread", '$') };
            return Err(Stop::from(format!(
                "ERR Unbalanced '{name}' list of streams: \
                 for each stream key an ID or '{symbol}' must be specified."
            )));
        }
        Ok(Self { count, block, reader, needs_acknowledgement, keys: first_half(args, &words) })
    }

    /// Each key with the word for its id.
    fn streams(&self, args: Args<'a>) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        args[self.keys.clone()].iter().copied().zip(args[self.keys.end..].iter().copied())
    }

    /// What it does when there is nothing to answer with.
    fn wait(&self, reply: &mut Reply, adjust: impl FnOnce(&mut Wait)) -> Outcome {
        let Some(timeout) = self.block else {
            reply.null_array();
            return Ok(());
        };
        let mut wait = Wait::new(self.keys.clone(), Kind::Stream, timeout);
        adjust(&mut wait);
        Err(wait.into())
    }
}

pub fn keys(args: Args) -> Positions {
    let mut words = Words(&args[1..]);
    while let Some(option) = words.option() {
        let values = match &*option {
            b"noack" => 0,
            b"count" | b"block" => 1,
            b"group" => 2,
            b"streams" => return first_half(args, &words).collect(),
            _ => break,
        };
        words.0 = words.0.get(values..).unwrap_or_default();
    }
    Positions::new()
}

/// Where the first half of the unread words is.
fn first_half(args: Args, unread: &Words) -> Range<usize> {
    let start = args.len() - unread.0.len();
    start..start + unread.0.len() / 2
}

/// The reply: the key and the entries of each stream that has something to say.
struct Answer<'r> {
    reply: &'r mut Reply,
    start: Mark,
    streams: usize,
}

impl<'r> Answer<'r> {
    fn new(reply: &'r mut Reply) -> Self {
        Self { start: reply.mark(), reply, streams: 0 }
    }

    /// `write` writes the entries, and tells whether they are to be sent.
    fn add(&mut self, key: &[u8], write: impl FnOnce(&mut Reply) -> bool) -> bool {
        let mark = self.reply.mark();
        if !self.reply.is_resp3() {
            self.reply.array(2);
        }
        self.reply.bulk(key);
        let is_sent = write(self.reply);
        match is_sent {
            true => self.streams += 1,
            false => self.reply.truncate(mark),
        }
        is_sent
    }

    /// Tells whether there was anything in it.
    fn finish(self) -> bool {
        match self.streams {
            0 => {}
            len if self.reply.is_resp3() => self.reply.insert_at(self.start, |it| it.map(len)),
            len => self.reply.insert_at(self.start, |it| it.array(len)),
        }
        self.streams > 0
    }
}

pub fn xread(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let request = Request::parse(args, db.now, false)?;
    let ids = request.streams(args).map(|(key, word)| {
        let log = db.get::<Stream>(key)?.map(Stream::log);
        match word {
            b"$" => Ok(log.map_or(Id::ZERO, |log| log.last_id)),
            b">" => Err(Stop::error(
                "ERR The > ID can be specified only when calling XREADGROUP \
                 using the GROUP <group> <consumer> option.",
            )),
            _ => ids::exact(word),
        }
    });
    let ids: Ids = ids.collect::<Outcome<_>>()?;

    let mut answer = Answer::new(reply);
    for ((key, _), &id) in request.streams(args).zip(&ids) {
        if let Some(log) = db.get::<Stream>(key)?.map(Stream::log) {
            let records = log.after(id).take(request.count);
            answer.add(key, |reply| reply.list(records, Reply::record) > 0);
        }
    }
    if answer.finish() {
        return Ok(());
    }
    request.wait(reply, |wait| wait.retry = Some(with_ids(&args[..request.keys.end], &ids)))
}

/// A request with its ids spelled out, since "$" moves on with each new entry.
fn with_ids(up_to_ids: Args, ids: &[Id]) -> OwnedArgs {
    let texts: Vec<Vec<u8>> = ids.iter().map(|&id| IdText::default().format(id).into()).collect();
    let words = up_to_ids.iter().copied().chain(texts.iter().map(Vec::as_slice));
    OwnedArgs::new(&words.collect::<Vec<_>>())
}

pub fn xreadgroup(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let now = db.now;
    let request = Request::parse(args, now, true)?;
    let reader = request.reader.ok_or(Stop::error("ERR Missing GROUP option for XREADGROUP"))?;
    let ids = request.streams(args).map(|(key, word)| group_id(db, key, reader[0], word));
    let ids: Ids = ids.collect::<Outcome<_>>()?;

    // New entries come only once, but a history can be asked for any number of times.
    if ids.len() > 1 && ids.iter().any(|&id| id != UNDELIVERED) {
        reply.allow(MAX_REPLY_BYTES);
    }
    let mut answer = Answer::new(reply);
    for ((key, _), &id) in request.streams(args).zip(&ids) {
        let Some(mut stream) = db.edit::<Stream>(key)? else { continue };
        as_consumer(&mut stream, reader, now, |Turn { group, log, name, touched }| {
            answer.add(key, |reply| {
                if id == UNDELIVERED {
                    let owner = request.needs_acknowledgement.then_some(&name);
                    let records = group.deliver(log, owner, now).take(request.count);
                    let records =
                        records.inspect(|it| owner.iter().for_each(|_| touched.note(it.id)));
                    return reply.list(records, Reply::record) > 0;
                }
                let history = group.redeliver(log, &name, id, now).take(request.count);
                reply.list(history, |reply, (id, record)| match record {
                    Some(record) => {
                        touched.note(id);
                        reply.record(record);
                    }
                    None => deleted_entry(reply, id),
                });
                true
            })
        });
    }
    if answer.finish() {
        return Ok(());
    }
    request.wait(reply, |wait| wait.minds_removal = true)
}

/// The id that a group's reader gave for a stream, once both are found to be there.
fn group_id(db: &mut Db, key: &[u8], group: &[u8], word: &[u8]) -> Outcome<Id> {
    if db.get::<Stream>(key)?.and_then(|stream| stream.group(group)).is_none() {
        return Err(no_key_or_group(key, group, " in XREADGROUP with GROUP option"));
    }
    match word {
        b">" => Ok(UNDELIVERED),
        b"$" => Err(Stop::error(
            "ERR The $ ID is meaningless in the context of XREADGROUP: you want to read the \
             history of this consumer by specifying a proper ID, or use the > ID to get new \
             messages. The $ ID would just return an empty result set.",
        )),
        _ => ids::exact(word),
    }
}

fn deleted_entry(reply: &mut Reply, id: Id) {
    reply.array(2);
    reply.id(id);
    reply.null_array();
}
