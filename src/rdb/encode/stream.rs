//! Writes a stream: its nodes as listpacks, what it remembers, and its groups.

use std::io::{self, Write};

use crate::engine::values::stream::{Consumer, Group, Id, Node};
use crate::engine::values::{Item, Stream};
use crate::rdb::format::{ACTIVE_TIMES, NO_TIME, flag};
use crate::rdb::listpack::Builder;
use crate::rdb::output::Output;
use crate::rdb::writer::write_aux;

pub fn write(
    output: &mut Output<impl Write>,
    listpack: &mut Builder,
    stream: &Stream,
) -> io::Result<()> {
    let log = stream.log();
    let nodes = || log.nodes().filter_map(|node| Some((node.records().next()?.id, node)));
    output.length(nodes().count())?;
    for (base, node) in nodes() {
        output.bytes(&raw_id(base))?;
        output.bytes(pack_node(listpack, base, node))?;
    }
    output.length(log.len())?;
    for id in [log.last_id, log.first_id(), log.max_deleted_id] {
        write_id(output, id)?;
    }
    // A count that was restored at its highest wraps round, and no reader takes one below the length.
    output.number(log.entries_added.cast_unsigned().max(log.len() as u64))?;
    output.length(stream.groups().len())?;
    stream.groups().try_for_each(|(name, group)| write_group(output, name, group))
}

/// Nothing, if each consumer was last active when it was last seen, as a reader then assumes.
pub fn write_active_times(sink: &mut impl Write, stream: &Stream) -> io::Result<()> {
    let consumers = || stream.groups().flat_map(|(_, group)| group.consumers()).map(|(_, it)| it);
    if consumers().all(|it| it.active_at == Some(it.seen_at)) {
        return Ok(());
    }
    let time = |it: &Consumer| it.active_at.map_or(NO_TIME, u64::cast_signed).to_le_bytes();
    write_aux(sink, ACTIVE_TIMES, &consumers().flat_map(time).collect::<Vec<_>>())
}

/// ```text
/// count | count deleted | count of names | names | 0 | entry...
/// entry:  flags | id, from the base | [count of names] | [names and] values | count of all that
/// ```
fn pack_node<'a>(listpack: &'a mut Builder, base: Id, node: &Node) -> &'a [u8] {
    let records = node.records();
    listpack.start();
    [node.len(), 0, records.names().count()].into_iter().for_each(|it| listpack.push_count(it));
    records.names().for_each(|name| listpack.push(name));
    listpack.push_count(0);
    for record in records {
        let (id, count, has_own_names) = (record.id, record.field_count, record.has_own_names());
        listpack.push(Item::Integer(if has_own_names { 0 } else { flag::SAME_NAMES }));
        listpack.push(Item::Integer(id.millis.wrapping_sub(base.millis).cast_signed()));
        listpack.push(Item::Integer(id.sequence.wrapping_sub(base.sequence).cast_signed()));
        if has_own_names {
            listpack.push_count(count);
        }
        record.items().for_each(|item| listpack.push(item));
        listpack.push_count(3 + if has_own_names { 1 + 2 * count } else { count });
    }
    listpack.finish()
}

fn write_group(output: &mut Output<impl Write>, name: &[u8], group: &Group) -> io::Result<()> {
    output.text(name)?;
    write_id(output, group.last_id)?;
    output.number(group.entries_read.map_or(u64::MAX, i64::cast_unsigned))?;
    output.length(group.pending_count())?;
    for (id, pending) in group.pending_from(Id::ZERO) {
        output.raw(&raw_id(id))?;
        output.raw(&pending.delivered_at.to_le_bytes())?;
        output.number(pending.deliveries.cast_unsigned())?;
    }
    output.length(group.consumers().len())?;
    group.consumers().try_for_each(|(name, consumer)| {
        output.text(name)?;
        output.raw(&consumer.seen_at.to_le_bytes())?;
        output.length(consumer.pending_count())?;
        group.owed_from(consumer, Id::ZERO).try_for_each(|(id, _)| output.raw(&raw_id(id)))
    })
}

fn write_id(output: &mut Output<impl Write>, id: Id) -> io::Result<()> {
    output.number(id.millis)?;
    output.number(id.sequence)
}

fn raw_id(id: Id) -> [u8; 16] {
    id.number().to_be_bytes()
}
