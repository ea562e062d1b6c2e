//! XINFO.

use super::no_group;
use super::replies::StreamReply;
use crate::command::{Argument, Outcome, Stop};
use crate::engine::Db;
use crate::engine::values::Stream;
use crate::engine::values::stream::{Consumer, Group, Id, Log};
use crate::resp::{Args, Reply};

/// How long each list in the full form is, unless the request says.
const DEFAULT_COUNT: usize = 10;

/// Writes a name in a map, for its value to follow.
fn field<'r>(reply: &'r mut Reply, name: &str) -> &'r mut Reply {
    reply.bulk(name);
    reply
}

fn find<'a>(db: &'a mut Db, key: &[u8]) -> Outcome<&'a Stream> {
    db.get(key)?.ok_or(Stop::NO_SUCH_KEY)
}

pub fn stream(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let stream = find(db, args[2])?;
    match args[3..] {
        [] => outline(stream, reply),
        [full] if full.is("full") => whole(stream, DEFAULT_COUNT, reply),
        [full, option, count] if full.is("full") && option.is("count") => match count.integer()? {
            ..0 => whole(stream, DEFAULT_COUNT, reply),
            0 => whole(stream, usize::MAX, reply),
            count => whole(stream, count as usize, reply),
        },
        _ => return Err(Stop::subcommand_syntax(args)),
    }
    Ok(())
}

/// Opens a stream's map, which has `more` fields after these.
fn figures(log: &Log, more: usize, reply: &mut Reply) {
    reply.map(7 + more);
    field(reply, "length").count(log.len());
    field(reply, "radix-tree-keys").count(log.node_count());
    field(reply, "radix-tree-nodes").count(log.index_size());
    field(reply, "last-generated-id").id(log.last_id);
    field(reply, "max-deleted-entry-id").id(log.max_deleted_id);
    field(reply, "entries-added").integer(log.entries_added);
    field(reply, "recorded-first-entry-id").id(log.first_id());
}

fn outline(stream: &Stream, reply: &mut Reply) {
    let log = stream.log();
    figures(log, 3, reply);
    field(reply, "groups").count(stream.groups().len());
    let (first, last) = (log.up_from(Id::ZERO).next(), log.down_from(Id::MAX).next());
    for (name, record) in [("first-entry", first), ("last-entry", last)] {
        match record {
            Some(record) => field(reply, name).record(record),
            None => field(reply, name).null(),
        }
    }
}

fn whole(stream: &Stream, count: usize, reply: &mut Reply) {
    let log = stream.log();
    figures(log, 2, reply);
    field(reply, "entries").list(log.up_from(Id::ZERO).take(count), Reply::record);
    field(reply, "groups").list(stream.groups(), |reply, (name, group)| {
        reply.map(7);
        field(reply, "name").bulk(name);
        progress(group, log, reply);
        field(reply, "pel-count").count(group.pending_count());
        let entries = group.pending_from(Id::ZERO).take(count);
        field(reply, "pending").list(entries, |reply, (id, pending)| {
            reply.array(4);
            reply.id(id);
            reply.bulk(&*pending.owner);
            reply.integer(pending.delivered_at as i64);
            reply.integer(pending.deliveries);
        });
        field(reply, "consumers").list(group.consumers(), |reply, (name, consumer)| {
            whole_consumer(group, name, consumer, count, reply);
        });
    });
}

fn whole_consumer(
    group: &Group,
    name: &[u8],
    consumer: &Consumer,
    count: usize,
    reply: &mut Reply,
) {
    reply.map(5);
    field(reply, "name").bulk(name);
    field(reply, "seen-time").integer(consumer.seen_at as i64);
    field(reply, "active-time").integer(consumer.active_at.map_or(-1, |time| time as i64));
    field(reply, "pel-count").count(consumer.pending_count());
    let entries = group.owed_from(consumer, Id::ZERO).take(count);
    field(reply, "pending").list(entries, |reply, (id, pending)| {
        reply.array(3);
        reply.id(id);
        reply.integer(pending.delivered_at as i64);
        reply.integer(pending.deliveries);
    });
}

/// The three fields that say how far a group has read.
fn progress(group: &Group, log: &Log, reply: &mut Reply) {
    field(reply, "last-delivered-id").id(group.last_id);
    for (name, figure) in [("entries-read", group.entries_read), ("lag", group.lag(log))] {
        match figure {
            Some(figure) => field(reply, name).integer(figure),
            None => field(reply, name).null(),
        }
    }
}

pub fn groups(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let stream = find(db, args[2])?;
    reply.list(stream.groups(), |reply, (name, group)| {
        reply.map(6);
        field(reply, "name").bulk(name);
        field(reply, "consumers").count(group.consumers().len());
        field(reply, "pending").count(group.pending_count());
        progress(group, stream.log(), reply);
    });
    Ok(())
}

pub fn consumers(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let now = db.now;
    let since = |time| now.saturating_sub(time) as i64;
    let group = find(db, args[2])?.group(args[3]).ok_or_else(|| no_group(args[2], args[3]))?;
    reply.list(group.consumers(), |reply, (name, consumer)| {
        reply.map(4);
        field(reply, "name").bulk(name);
        field(reply, "pending").count(consumer.pending_count());
        field(reply, "idle").integer(since(consumer.seen_at));
        field(reply, "inactive").integer(consumer.active_at.map_or(-1, since));
    });
    Ok(())
}
