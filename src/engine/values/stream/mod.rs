//! A stream: a [`Log`] of entries, and the consumer [`Group`]s that read it.
//!
//! Entries are packed into `node`s, which end where Redis's do (see `weight`). An `id_map` finds a
//! node, and also holds each list of pending entries. A stream stays when it is empty.

mod group;
mod id;
mod id_map;
mod log;
mod node;
mod varint;
mod weight;

use std::collections::BTreeMap;

use ref_cast::RefCast;

pub use group::{Consumer, Group, Name, Pending};
pub use id::{Id, IdText};
pub use log::{Keep, Log, Trim};
pub use node::{MAX_ENTRY_BYTES, Node, Record};

use super::{Value, allocation_size};
use crate::engine::{Entry, Kind, Object};

#[derive(RefCast)]
#[repr(transparent)]
pub struct Stream(Entry);

#[derive(Default)]
struct Body {
    log: Log,
    groups: BTreeMap<Box<[u8]>, Box<Group>>,
    group_bytes: usize,
}

impl Object for Body {
    fn footprint(&self) -> usize {
        self.log.footprint() + id_map::tree_bytes(&self.groups) + self.group_bytes
    }

    fn duplicate(&self) -> Box<dyn Object> {
        let groups = self.groups.clone();
        let group_bytes = groups.iter().map(|(name, group)| named_bytes(name, group)).sum();
        Box::new(Self { log: self.log.clone(), groups, group_bytes })
    }

    fn share(&mut self) -> Box<dyn Object> {
        let groups = self.groups.iter_mut().map(|(name, it)| (name.clone(), Box::new(it.share())));
        Box::new(Self { groups: groups.collect(), log: self.log.share(), ..*self })
    }
}

fn named_bytes(name: &[u8], group: &Group) -> usize {
    allocation_size(name.len()) + group.footprint()
}

impl Value for Stream {
    const KIND: Kind = Kind::Stream;

    fn empty(key: &[u8]) -> Self {
        Self(Entry::of_object(Self::KIND, key, Body::default()))
    }

    fn into_entry(self) -> Entry {
        self.0
    }

    fn is_spent(&self) -> bool {
        false
    }

    fn encoding(&self) -> &'static str {
        "stream"
    }
}

impl Stream {
    pub fn log(&self) -> &Log {
        &self.body().log
    }

    pub fn log_mut(&mut self) -> &mut Log {
        &mut self.body_mut().log
    }

    /// In the order of their names.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.body().groups.iter().map(|(name, group)| (&**name, &**group))
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.body().groups.get(name).map(Box::as_ref)
    }

    /// Tells whether the name was free.
    pub fn add_group(&mut self, name: &[u8], group: Group) -> bool {
        let body = self.body_mut();
        let is_free = !body.groups.contains_key(name);
        if is_free {
            body.group_bytes += named_bytes(name, &group);
            body.groups.insert(name.into(), Box::new(group));
        }
        is_free
    }

    /// Tells whether it was there.
    pub fn remove_group(&mut self, name: &[u8]) -> bool {
        let body = self.body_mut();
        body.groups.remove(name).map(|it| body.group_bytes -= named_bytes(name, &it)).is_some()
    }

    /// Changes a group, if it is there.
    pub fn edit_group<T>(
        &mut self,
        name: &[u8],
        edit: impl FnOnce(&mut Group, &Log) -> T,
    ) -> Option<T> {
        let body = self.body_mut();
        let group = body.groups.get_mut(name)?;
        body.group_bytes -= group.footprint();
        let outcome = edit(group, &body.log);
        body.group_bytes += group.footprint();
        Some(outcome)
    }

    fn body(&self) -> &Body {
        self.0.object().expect("a stream is always an object")
    }

    fn body_mut(&mut self) -> &mut Body {
        self.0.object_mut().expect("a stream is always an object")
    }
}
