//! A consumer group: how far it has read, and which consumer owes an acknowledgement of what.
//!
//! An id is pending in the group just when it is among the ids of the consumer that it names.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Bound::Included;
use std::ops::Deref;
use std::sync::Arc;

use super::id_map::{IdMap, tree_bytes};
use super::{Id, Log, Record};
use crate::engine::Millis;
use crate::engine::values::allocation_size;

/// A consumer's name, in one word, since each of its pending entries has it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(Arc<Box<[u8]>>);

impl Deref for Name {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        self
    }
}

/// An entry that was delivered, and has not been acknowledged.
#[derive(Clone)]
pub struct Pending {
    pub owner: Name,
    pub delivered_at: Millis,
    pub deliveries: i64,
}

impl Pending {
    pub fn idle(&self, now: Millis) -> Millis {
        now.saturating_sub(self.delivered_at)
    }
}

#[derive(Clone)]
pub struct Consumer {
    /// When it last asked for entries, and when it last got any.
    pub seen_at: Millis,
    pub active_at: Option<Millis>,
    ids: IdMap<()>,
}

impl Consumer {
    pub fn pending_count(&self) -> usize {
        self.ids.len()
    }

    fn footprint(&self, name: &[u8]) -> usize {
        let shared_name = allocation_size(size_of::<[usize; 4]>()) + allocation_size(name.len());
        allocation_size(size_of::<Self>()) + shared_name + self.ids.footprint()
    }
}

pub struct Group {
    pub last_id: Id,
    /// How many entries were added to the stream up to `last_id`, if that is known.
    pub entries_read: Option<i64>,
    pending: IdMap<Pending>,
    consumers: BTreeMap<Name, Box<Consumer>>,
    consumer_bytes: usize,
}

impl Clone for Group {
    fn clone(&self) -> Self {
        let consumers = self.consumers.clone();
        let consumer_bytes = consumers.iter().map(|(name, it)| it.footprint(name)).sum();
        Self { pending: self.pending.clone(), consumers, consumer_bytes, ..*self }
    }
}

impl Group {
    pub fn new(last_id: Id, entries_read: Option<i64>) -> Self {
        let (pending, consumers) = Default::default();
        Self { last_id, entries_read, pending, consumers, consumer_bytes: 0 }
    }

    pub(super) fn share(&mut self) -> Self {
        let share = |it: &mut Consumer| Box::new(Consumer { ids: it.ids.share(), ..*it });
        let consumers = self.consumers.iter_mut().map(|(name, it)| (name.clone(), share(it)));
        Self { consumers: consumers.collect(), pending: self.pending.share(), ..*self }
    }

    pub(super) fn footprint(&self) -> usize {
        let consumers = tree_bytes(&self.consumers) + self.consumer_bytes;
        allocation_size(size_of::<Self>()) + self.pending.footprint() + consumers
    }

    /// How many entries it has yet to be given, if that is known.
    pub fn lag(&self, log: &Log) -> Option<i64> {
        let counted = |_: &i64| log.entries_added != 0 && !log.has_gap_from(self.last_id);
        let read = self.entries_read.filter(counted);
        let read = read.or_else(|| log.added_up_to(self.last_id, log.first_id()))?;
        Some(log.entries_added.wrapping_sub(read))
    }

    /// In the order of their names.
    pub fn consumers(&self) -> impl ExactSizeIterator<Item = (&[u8], &Consumer)> {
        self.consumers.iter().map(|(name, consumer)| (&**name, &**consumer))
    }

    pub fn consumers_mut(&mut self) -> impl Iterator<Item = &mut Consumer> {
        self.consumers.values_mut().map(Box::as_mut)
    }

    pub fn consumer_mut(&mut self, name: &[u8]) -> Option<&mut Consumer> {
        self.consumers.get_mut(name).map(Box::as_mut)
    }

    pub fn consumer(&self, name: &[u8]) -> Option<&Consumer> {
        self.consumers.get(name).map(Box::as_ref)
    }

    /// Notes that a consumer was seen, and tells whether it had to be created for that.
    pub fn meet(&mut self, name: &[u8], now: Millis) -> (Name, bool) {
        let mut known = self.consumers.range_mut::<[u8], _>((Included(name), Included(name)));
        if let Some((name, consumer)) = known.next() {
            consumer.seen_at = now;
            return (name.clone(), false);
        }
        let name = Name(Arc::new(name.into()));
        let consumer = Consumer { seen_at: now, active_at: None, ids: IdMap::default() };
        self.consumer_bytes += consumer.footprint(&name);
        self.consumers.insert(name.clone(), Box::new(consumer));
        (name, true)
    }

    /// Returns how many pending entries went with it.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        self.consumer_bytes -= consumer.footprint(name);
        consumer.ids.up_from(Id::ZERO).for_each(|&(id, ())| _ = self.pending.remove(id));
        Some(consumer.pending_count())
    }

    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    /// The lowest and the highest id that is pending.
    pub fn pending_span(&self) -> Option<(Id, Id)> {
        Some((self.pending.first()?.0, self.pending.last()?.0))
    }

    pub fn pending(&self, id: Id) -> Option<&Pending> {
        self.pending.get(id)
    }

    pub fn pending_from(&self, id: Id) -> impl Iterator<Item = (Id, &Pending)> {
        self.pending.up_from(id).map(|(id, pending)| (*id, pending))
    }

    /// As [`Group::pending_from`], for one of its consumers.
    pub fn owed_from<'a>(
        &'a self,
        consumer: &'a Consumer,
        id: Id,
    ) -> impl Iterator<Item = (Id, &'a Pending)> {
        consumer.ids.up_from(id).filter_map(|&(id, ())| Some((id, self.pending(id)?)))
    }

    /// Makes an entry pending, whether or not it was, and for whom. Its owner was active `now`.
    pub fn assign(&mut self, id: Id, pending: Pending, now: Millis) {
        let owner = pending.owner.clone();
        if let Some(old) = self.pending.insert(id, pending).filter(|old| old.owner != owner) {
            self.edit_consumer(&old.owner, |consumer| _ = consumer.ids.remove(id));
        }
        self.edit_consumer(&owner, |consumer| {
            consumer.ids.insert(id, ());
            consumer.active_at = Some(now);
        });
    }

    /// Tells whether the entry was pending.
    pub fn acknowledge(&mut self, id: Id) -> bool {
        let Some(pending) = self.pending.remove(id) else { return false };
        self.edit_consumer(&pending.owner, |consumer| _ = consumer.ids.remove(id));
        true
    }

    /// The entries that the group has not been given. Each that is taken from the iterator counts
    /// as given, and is pending if there is an `owner`.
    pub fn deliver<'a>(
        &mut self,
        log: &'a Log,
        owner: Option<&Name>,
        now: Millis,
    ) -> impl Iterator<Item = Record<'a>> {
        let mut first_id = None;
        log.after(self.last_id).inspect(move |&Record { id, .. }| {
            let first_id = *first_id.get_or_insert_with(|| log.first_id());
            let can_count = self.last_id >= first_id && !log.has_gap_from(self.last_id);
            match self.entries_read {
                Some(read) if can_count => self.entries_read = Some(read.wrapping_add(1)),
                _ => self.entries_read = log.added_up_to(id, first_id),
            }
            self.last_id = id;
            if let Some(owner) = owner.cloned() {
                self.assign(id, Pending { owner, delivered_at: now, deliveries: 1 }, now);
            }
        })
    }

    /// The ids above `after` that a consumer owes, with their entries unless those have gone. Each
    /// entry that is taken from the iterator counts as delivered once more.
    pub fn redeliver<'a>(
        &mut self,
        log: &'a Log,
        owner: &Name,
        after: Id,
        now: Millis,
    ) -> impl Iterator<Item = (Id, Option<Record<'a>>)> {
        let owed = self.consumers.get(owner).zip(after.next());
        let pending = &mut self.pending;
        owed.into_iter().flat_map(|(it, from)| it.ids.up_from(from)).map(move |&(id, ())| {
            let record = log.get(id);
            if let Some((_, pending)) = record.and(pending.ceiling_mut(id)) {
                pending.delivered_at = now;
                pending.deliveries = pending.deliveries.wrapping_add(1);
            }
            (id, record)
        })
    }

    fn edit_consumer(&mut self, name: &Name, edit: impl FnOnce(&mut Consumer)) {
        let consumer = self.consumers.get_mut(name).expect("an owner is a consumer of the group");
        self.consumer_bytes -= consumer.ids.footprint();
        edit(consumer);
        self.consumer_bytes += consumer.ids.footprint();
    }
}
