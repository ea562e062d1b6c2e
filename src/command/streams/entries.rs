//! Adding, listing and removing a stream's entries.

use super::event;
use super::ids::{self, Wanted};
use super::replies::StreamReply;
use crate::command::{Argument, Outcome, Stop, Words};
use crate::engine::Db;
use crate::engine::values::Stream;
use crate::engine::values::stream::{Id, IdText, Keep, MAX_ENTRY_BYTES, Trim};
use crate::resp::{Args, Reply};

/// The options that XADD and XTRIM share.
#[derive(Default)]
struct Trimming {
    keep: Option<Keep>,
    is_approximate: bool,
    limit: Option<usize>,
}

impl Trimming {
    /// Reads the next option if it is one of these, and has its value.
    #[inline]
    fn accept(&mut self, words: &mut Words) -> Outcome<bool> {
        match words.0 {
            [option, limit, ..] if option.is("limit") => {
                let negative = Stop::error("ERR The LIMIT argument must be >= 0.");
                self.limit = Some(limit.integer()?.try_into().or(Err(negative))?);
                words.values::<2>()?;
            }
            [option, _, ..] if option.is("maxlen") || option.is("minid") => {
                self.threshold(words)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn threshold(&mut self, words: &mut Words) -> Outcome {
        if self.keep.is_some() {
            return Err(Stop::error(
                "ERR syntax error, MAXLEN and MINID options at the same time are not compatible",
            ));
        }
        let [option, mut threshold] = words.values()?;
        if matches!(threshold, b"~" | b"=") && !words.0.is_empty() {
            self.is_approximate = threshold == b"~";
            threshold = words.value()?;
        }
        self.keep = Some(if option.is("minid") {
            Keep::From(ids::exact(threshold)?)
        } else {
            let negative = Stop::error("ERR The MAXLEN argument must be >= 0.");
            Keep::Newest(threshold.integer()?.try_into().or(Err(negative))?)
        });
        Ok(())
    }

    fn finish(self, is_required: bool, db: &Db) -> Outcome<Option<Trim>> {
        let problem = match self {
            Self { keep: None, limit: Some(1..), .. } => {
                "LIMIT cannot be used without specifying a trimming strategy"
            }
            Self { keep: None, .. } if is_required => {
                "XTRIM must be called with a trimming strategy"
            }
            // Redis journals `~` as `=` with the outcome, and leaves the LIMIT in.
            Self { is_approximate: false, limit: Some(_), .. } if !db.is_replaying => {
                "LIMIT cannot be used without the special ~ option"
            }
            Self { keep, is_approximate, limit } => {
                let approximate =
                    is_approximate.then(|| match (limit, db.limits().stream_node_max_entries) {
                        (Some(0), _) => usize::MAX,
                        (Some(limit), _) => limit,
                        (None, 0) => 10_000,
                        (None, per_node) => per_node.saturating_mul(100).min(1_000_000),
                    });
                return Ok(keep.map(|keep| Trim { keep, approximate }));
            }
        };
        Err(format!("ERR syntax error, {problem}").into())
    }
}

pub fn xadd(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (limits, now) = (db.limits(), db.now);
    let (mut words, mut trimming, mut creates) = (Words(&args[2..]), Trimming::default(), true);
    let wanted = loop {
        if words.accept("nomkstream") {
            creates = false;
        } else if !trimming.accept(&mut words)? {
            break words.value().map_or(Ok(Wanted::Any), Wanted::parse)?;
        }
    };
    let (trim, fields) = (trimming.finish(false, db)?, words.0);
    if fields.is_empty() || fields.len() % 2 == 1 {
        return Err(Stop::arity("xadd"));
    }
    if wanted == Wanted::Exactly(Id::ZERO) {
        return Err(Stop::error("ERR The ID specified in XADD must be greater than 0-0"));
    }

    let mut stream = db.edit_or_create::<Stream>(args[1])?;
    if stream.is_new() && !creates {
        reply.null();
        return Ok(());
    }
    let id = wanted.after(stream.log().last_id, now)?;
    if fields.iter().map(|it| it.len()).sum::<usize>() > MAX_ENTRY_BYTES {
        return Err(Stop::error("ERR Elements are too large to be stored"));
    }
    stream.change(event("xadd"), |stream| stream.log_mut().add(id, fields, &limits));
    let trimmed =
        trim.map_or(0, |trim| stream.change(event("xtrim"), |stream| stream.log_mut().trim(trim)));
    stream.journal_as(|stream, draft| {
        let (mut text, mut digits) = (IdText::default(), itoa::Buffer::new());
        let id = text.format(id);
        if trimmed == 0 {
            return draft.add_joined(&[b"XADD", args[1], id], fields);
        }
        let len = digits.format(stream.log().len()).as_bytes();
        draft.add_joined(&[b"XADD", args[1], b"MAXLEN", len, id], fields);
    });
    reply.id(id);
    Ok(())
}

pub fn xtrim(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (mut words, mut trimming) = (Words(&args[2..]), Trimming::default());
    while trimming.accept(&mut words)? {}
    words.end()?;
    let trim = trimming.finish(true, db)?;
    reply.count(db.edit::<Stream>(args[1])?.zip(trim).map_or(0, |(mut stream, trim)| {
        let trimmed = stream.change(event("xtrim"), |stream| stream.log_mut().trim(trim));
        stream.journal_as(|stream, draft| {
            let mut digits = itoa::Buffer::new();
            draft.add(&[
                b"XTRIM",
                args[1],
                b"MAXLEN",
                digits.format(stream.log().len()).as_bytes(),
            ]);
        });
        trimmed
    }));
    Ok(())
}

pub fn xdel(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let Some(mut stream) = db.edit::<Stream>(args[1])? else {
        reply.count(0);
        return Ok(());
    };
    let ids = ids::all_exact(&args[2..])?;
    reply.count(stream.change(event("xdel"), |stream| {
        let log = stream.log_mut();
        ids.iter().filter(|&&id| log.remove(id)).count()
    }));
    Ok(())
}

pub fn xlen(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.get::<Stream>(args[1])?.map_or(0, |stream| stream.log().len()));
    Ok(())
}

pub fn xrange(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    range(db, args, reply, false)
}

pub fn xrevrange(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    range(db, args, reply, true)
}

fn range(db: &mut Db, args: Args, reply: &mut Reply, is_reversed: bool) -> Outcome {
    let (start, end) = if is_reversed { (args[3], args[2]) } else { (args[2], args[3]) };
    let (start, end) = (ids::start(start)?, ids::end(end)?);
    let (mut words, mut count) = (Words(&args[4..]), usize::MAX);
    while words.accept("count") {
        count = words.value()?.integer()?.try_into().unwrap_or(0);
    }
    words.end()?;

    match db.get::<Stream>(args[1])?.map(Stream::log) {
        None => reply.array(0),
        Some(_) if count == 0 => reply.null_array(),
        Some(log) if is_reversed => {
            let records = log.down_from(end).take_while(|record| record.id >= start);
            reply.list(records.take(count), Reply::record);
        }
        Some(log) => {
            let records = log.up_from(start).take_while(|record| record.id <= end);
            reply.list(records.take(count), Reply::record);
        }
    }
    Ok(())
}

pub fn xsetid(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let id = ids::exact(args[2])?;
    let too_low =
        |what: &str| Err(format!("ERR The ID specified in XSETID is smaller than {what}").into());
    let (mut words, mut entries_added, mut max_deleted_id) = (Words(&args[3..]), None, Id::ZERO);
    while let Some(option) = words.option() {
        match &*option {
            b"entriesadded" => match words.value()?.integer()? {
                ..0 => return Err(Stop::error("ERR entries_added must be positive")),
                count => entries_added = Some(count),
            },
            b"maxdeletedid" => match ids::exact(words.value()?)? {
                deleted if id < deleted => return too_low("the provided max_deleted_entry_id"),
                deleted => max_deleted_id = deleted,
            },
            _ => return Err(Stop::SYNTAX),
        }
    }

    let mut stream = db.edit::<Stream>(args[1])?.ok_or(Stop::NO_SUCH_KEY)?;
    let log = stream.log();
    if id < log.max_deleted_id {
        return too_low("current max_deleted_entry_id");
    }
    if log.after(id).next().is_some() {
        return too_low("the target stream top item");
    }
    if entries_added.is_some_and(|added| added < log.len() as i64) {
        return Err(Stop::error(
            "ERR The entries_added specified in XSETID is smaller than the target stream length",
        ));
    }
    stream.change_quietly(|stream| {
        let log = stream.log_mut();
        log.last_id = id;
        log.entries_added = entries_added.unwrap_or(log.entries_added);
        if max_deleted_id != Id::ZERO {
            log.max_deleted_id = max_deleted_id;
        }
    });
    stream.announce(event("xsetid"));
    reply.ok();
    Ok(())
}
