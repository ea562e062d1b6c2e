//! Reads a stream, in any of its five revisions. Each added to the one before:
//!
//! 2. The counts from which a group's lag is known.
//! 3. Consumers' active times.
//! 4. The ids of idempotent producers, which the engine cannot hold.
//! 5. Pending entries that no consumer owns, which it cannot hold either.

use std::io::BufRead;

use ref_cast::RefCast;

use super::{Decoded, Decoder, Header};
use crate::engine::values::stream::{Group, Id, Log, Node, Pending};
use crate::engine::values::{Item, Stream, Value};
use crate::engine::{Entry, Kind, Millis};
use crate::rdb::Problem;
use crate::rdb::error::{quoted, require};
use crate::rdb::format::{NO_TIME, flag};
use crate::rdb::input::Input;
use crate::rdb::listpack::Elements;

const BAD_NODE: &str = "a stream's node is malformed";
const BAD_OWNERS: &str = "a group's pending entries do not each have one owner";

/// The duration and the count that every stream has until it is told otherwise.
const IDEMPOTENCY_DEFAULTS: (u64, u64) = (100, 100);

impl<R: BufRead> Decoder<R> {
    pub(super) fn stream(&mut self, revision: u8, header: Header) -> Decoded {
        let (input, mut stream) = (&mut self.input, Stream::empty(header.key));
        read_log(input, revision, stream.log_mut())?;
        for _ in 0..input.number()? {
            let name = input.item()?.to_vec();
            let group = read_group(input, revision, stream.log())?;
            if revision >= 5 && input.number()? > 0 {
                let what =
                    format!("entries that XNACK has released in the group {}", quoted(&name));
                return Err(Problem::unsupported(what));
            }
            let group = group.ok_or(Problem::Damaged(BAD_OWNERS))?;
            require(stream.add_group(&name, group), "a stream has a group twice")?;
        }
        if revision >= 4 {
            if (input.number()?, input.number()?) != IDEMPOTENCY_DEFAULTS {
                return Err(Problem::unsupported("a stream's own IDMP-DURATION or IDMP-MAXSIZE"));
            }
            if input.number()? > 0 {
                return Err(Problem::unsupported("a stream's ids of idempotent producers (IDMP)"));
            }
            let _statistics = (input.number()?, input.number()?);
        }
        Ok(Some(stream.into_entry().until(header.deadline)))
    }
}

/// Applies the aux field [`crate::rdb::format::ACTIVE_TIMES`].
pub fn set_active_times(entry: &mut Entry, times: &[u8]) -> Result<(), Problem> {
    const MISFIT: &str = "consumers' active times do not fit their stream";
    require(entry.kind() == Kind::Stream, MISFIT)?;
    let stream = Stream::ref_cast_mut(entry);
    let count: usize = stream.groups().map(|(_, group)| group.consumers().len()).sum();
    require(times.len() == count * size_of::<i64>(), MISFIT)?;
    let mut times = times.as_chunks().0.iter().map(|time| active_at(i64::from_le_bytes(*time)));
    for name in stream.groups().map(|(name, _)| name.to_vec()).collect::<Vec<_>>() {
        stream.edit_group(&name, |group, _| {
            group.consumers_mut().zip(&mut times).for_each(|(it, time)| it.active_at = time);
        });
    }
    Ok(())
}

fn read_log(input: &mut Input<impl BufRead>, revision: u8, log: &mut Log) -> Result<(), Problem> {
    for _ in 0..input.number()? {
        let base = input.blob()?.try_into().map_err(|_| Problem::Damaged(BAD_NODE))?;
        read_node(raw_id(base), Elements::of(input.blob()?)?, log)?;
    }
    require(input.number()? == log.len() as u64, "a stream's length is not that of its entries")?;
    let last_id = read_id(input)?;
    require(last_id >= log.last_id, "a stream has an entry above its last id")?;
    (log.last_id, log.entries_added) = (last_id, log.len() as i64);
    if revision >= 2 {
        let _first_id = read_id(input)?;
        log.max_deleted_id = read_id(input)?;
        let added = input.number()?;
        require(added >= log.len() as u64, "a stream has more entries than were ever added")?;
        log.entries_added = added.cast_signed();
    }
    Ok(())
}

/// The layout is drawn where a node is written.
fn read_node(base: Id, mut elements: Elements, log: &mut Log) -> Result<(), Problem> {
    let elements = &mut elements;
    let (len, deleted, name_count) = (count(elements)?, count(elements)?, count(elements)?);
    let mut items = Vec::new();
    gather(elements, name_count, &mut items)?;
    require(count(elements)? == 0, BAD_NODE)?;
    let (mut node, mut last) = (Node::empty(base, &items), log.last_id);
    if deleted == 0 {
        node.reserve(elements.bytes_left());
    }
    for _ in 0..len.saturating_add(deleted) {
        let flags = integer(elements)?;
        let millis = base.millis.wrapping_add_signed(integer(elements)?);
        let id = Id::new(millis, base.sequence.wrapping_add_signed(integer(elements)?));
        let has_own_names = flags & flag::SAME_NAMES == 0;
        let item_count = if has_own_names { 2 * count(elements)? } else { name_count };
        gather(elements, item_count, &mut items)?;
        let pieces = 3 + usize::from(has_own_names) + item_count;
        require(item_count > 0 && count(elements)? == pieces, BAD_NODE)?;
        if flags & flag::DELETED != 0 {
            node.count_items(base, id, &items, has_own_names);
        } else {
            require(id > last, "a stream's entries are out of order")?;
            node.push_items(base, id, &items, has_own_names);
            last = id;
        }
    }
    require(node.len() == len && elements.next()?.is_none(), BAD_NODE)?;
    if !node.is_empty() {
        log.push_node(last, node);
    }
    Ok(())
}

#[inline(always)]
fn integer(elements: &mut Elements) -> Result<i64, Problem> {
    match elements.next()?.and_then(Item::integer) {
        Some(integer) => Ok(integer),
        None => Err(Problem::Damaged(BAD_NODE)),
    }
}

#[inline(always)]
fn count(elements: &mut Elements) -> Result<usize, Problem> {
    integer(elements)?.try_into().map_err(|_| Problem::Damaged(BAD_NODE))
}

#[inline]
fn gather<'a>(
    elements: &mut Elements<'a>,
    count: usize,
    items: &mut Vec<Item<'a>>,
) -> Result<(), Problem> {
    items.clear();
    while items.len() < count
        && let Some(item) = elements.next()?
    {
        items.push(item.canonical());
    }
    require(items.len() == count, BAD_NODE)
}

/// None if a pending entry has no owner.
fn read_group(
    input: &mut Input<impl BufRead>,
    revision: u8,
    log: &Log,
) -> Result<Option<Group>, Problem> {
    let last_id = read_id(input)?;
    let entries_read = match revision {
        1 => log.added_up_to(last_id, log.first_id()),
        _ => Some(input.number()?.cast_signed()).filter(|&read| read != -1),
    };
    let mut pending = Vec::new();
    for _ in 0..input.number()? {
        pending.push((raw_id(input.array()?), past(input.time()?), input.number()?.cast_signed()));
    }
    pending.sort_unstable();

    let mut group = Group::new(last_id, entries_read);
    for _ in 0..input.number()? {
        let (name, seen_at) = (input.item()?.to_vec(), past(input.time()?));
        let active = if revision >= 3 { active_at(input.time()?) } else { Some(seen_at) };
        let (owner, is_new) = group.meet(&name, seen_at);
        require(is_new, "a group has a consumer twice")?;
        for _ in 0..input.number()? {
            let id = raw_id(input.array()?);
            let found = pending.binary_search_by_key(&id, |it| it.0).ok();
            let found = found.filter(|_| group.pending(id).is_none());
            let (_, delivered_at, deliveries) =
                pending[found.ok_or(Problem::Damaged(BAD_OWNERS))?];
            group.assign(id, Pending { owner: owner.clone(), delivered_at, deliveries }, seen_at);
        }
        group.consumer_mut(&name).expect("it has just been met").active_at = active;
    }
    Ok(Some(group).filter(|group| group.pending_count() == pending.len()))
}

fn read_id(input: &mut Input<impl BufRead>) -> Result<Id, Problem> {
    Ok(Id::new(input.number()?, input.number()?))
}

fn raw_id(bytes: [u8; 16]) -> Id {
    Id::of_number(u128::from_be_bytes(bytes))
}

fn past(time: i64) -> Millis {
    time.max(0).cast_unsigned()
}

fn active_at(time: i64) -> Option<Millis> {
    (time != NO_TIME).then(|| past(time))
}
