//! Acknowledging and listing the entries that a group has delivered.

use super::replies::StreamReply;
use super::{find_group, ids};
use crate::command::{Argument, Outcome, Stop, Words};
use crate::engine::Db;
use crate::engine::values::Stream;
use crate::engine::values::stream::{Group, Id, Pending};
use crate::resp::{Args, Reply};

pub fn xack(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let Some(mut stream) = db.edit::<Stream>(args[1])? else {
        // Redis counts this as a read that missed.
        db.entry(args[1]);
        reply.count(0);
        return Ok(());
    };
    reply.count(stream.change_quietly(|stream| {
        let acknowledge = |group: &mut Group, _: &_| -> Outcome<usize> {
            let ids = ids::all_exact(&args[3..])?;
            Ok(ids.iter().filter(|&&id| group.acknowledge(id)).count())
        };
        stream.edit_group(args[2], acknowledge).unwrap_or(Ok(0))
    })?);
    Ok(())
}

pub fn xpending(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    match args.len() {
        3 => summary(find_group(db, args[1], args[2])?, reply),
        6..=9 => listing(db, args, reply)?,
        _ => return Err(Stop::SYNTAX),
    }
    Ok(())
}

fn summary(group: &Group, reply: &mut Reply) {
    reply.array(4);
    reply.count(group.pending_count());
    let Some((first, last)) = group.pending_span() else {
        reply.null();
        reply.null();
        return reply.null_array();
    };
    reply.id(first);
    reply.id(last);
    let owing = group.consumers().filter(|(_, consumer)| consumer.pending_count() > 0);
    reply.list(owing, |reply, (name, consumer)| {
        reply.array(2);
        reply.bulk(name);
        reply.bulk(itoa::Buffer::new().format(consumer.pending_count()));
    });
}

fn listing(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (mut words, now) = (Words(&args[3..]), db.now);
    let min_idle = if words.accept("idle") { words.value()?.integer()? } else { 0 };
    let [start, end, count] = words.values()?;
    let count = count.integer()?.try_into().unwrap_or(0);
    let (start, end) = (ids::start(start)?, ids::end(end)?);
    let group = find_group(db, args[1], args[2])?;

    let mut list = |entries: &mut dyn Iterator<Item = (Id, &Pending)>| {
        let entries = entries.take_while(|(id, _)| *id <= end);
        let entries = entries.filter(|(_, pending)| pending.idle(now) as i64 >= min_idle);
        reply.list(entries.take(count), |reply, (id, pending)| {
            reply.array(4);
            reply.id(id);
            reply.bulk(&*pending.owner);
            reply.integer(pending.idle(now) as i64);
            reply.integer(pending.deliveries);
        });
    };
    match words.0.first().map(|name| group.consumer(name)) {
        None => list(&mut group.pending_from(start)),
        Some(Some(consumer)) => list(&mut group.owed_from(consumer, start)),
        Some(None) => reply.array(0),
    }
    Ok(())
}
