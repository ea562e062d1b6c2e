//! What is asked: how it is known, how it is loaded, and which changes outdate its answer.

use std::sync::Arc;

use async_trait::async_trait;
use smallvec::SmallVec;

use super::bar::mark_key;
use crate::cache::{CachedResource, Policy};
use crate::database::{Error, Permit, Source};
use crate::query::{List, Page};
use crate::schema::{Key, Resource};

/// Each value costs every hit a lookup. A longer `in` is dropped by any change to its table.
const MAX_WATCHED_VALUES: usize = 100;

#[async_trait]
pub trait Loader: Send + Sync + 'static {
    /// The rows, all as of one moment after this call.
    async fn load(&self, source: &dyn Source, permit: Permit) -> Result<Page, Error>;
}

/// What a hit reads of a usual one lies in one allocation.
pub struct Question {
    pub(super) key: Key,
    pub(super) policy: Arc<Policy>,
    pub(super) loader: Box<dyn Loader>,
    pub(super) tables: SmallVec<[Arc<CachedResource>; 1]>,
    /// Whether the change log tells of all that can change the answer.
    pub(super) is_watched: bool,
    /// For each equality in a list's filter, the marks of its values. A row that matters to the list
    /// meets them all, so the answer holds while any one of them has all its marks.
    pub(super) equalities: SmallVec<[SmallVec<[Key; 1]>; 1]>,
}

impl Question {
    /// `identity` tells it from all other questions of its `kind`, a word such as "list". Unless it
    /// `follows_from_tables` alone, its answer is kept for `max_staleness` or until any write through
    /// this node.
    pub fn new(
        (kind, identity): (&str, &[u8]),
        loader: impl Loader,
        policy: Arc<Policy>,
        tables: Vec<Arc<CachedResource>>,
        follows_from_tables: bool,
    ) -> Self {
        // A table's next shape must not find the answers, or join the flights, of the one before.
        let mut key = [kind.as_bytes(), &[0], &(tables.len() as u16).to_ne_bytes()].concat();
        key.extend(tables.iter().flat_map(|table| table.dates.generation()));
        key.extend_from_slice(identity);
        Self {
            key: Key::from_bytes(&key),
            is_watched: follows_from_tables && tables.iter().all(|table| table.watched),
            loader: Box::new(loader),
            equalities: SmallVec::new(),
            policy,
            tables: tables.into_iter().collect(),
        }
    }

    pub fn of_list(served: &Arc<CachedResource>, list: List) -> Self {
        let resource = served.resource();
        let equalities = (list.filter.equalities(resource))
            .filter(|(at, values)| {
                resource.is_logged(&resource.columns[*at]) && values.len() <= MAX_WATCHED_VALUES
            })
            .filter_map(|(at, values)| values.iter().map(|it| mark_key(served, at, it)).collect())
            .collect();
        let (identity, is_timeless) = (list.identity(), !list.filter.reads_clock(resource));
        let (loader, policy) = (OfList(Arc::clone(resource), list), Arc::clone(&served.policy));
        let tables = vec![Arc::clone(served)];
        Self { equalities, ..Self::new(("list", &identity), loader, policy, tables, is_timeless) }
    }

    /// Whether one of its tables has changed its shape, so that it has to be asked anew.
    pub fn is_superseded(&self) -> bool {
        self.tables.iter().any(|table| table.is_superseded())
    }
}

struct OfList(Arc<Resource>, List);

#[async_trait]
impl Loader for OfList {
    async fn load(&self, source: &dyn Source, permit: Permit) -> Result<Page, Error> {
        source.list(permit, &self.0, &self.1).await
    }
}
