//! An ordered map by id, kept as short sorted runs under a B-tree.
//!
//! Ids mostly come in order, which leaves the nodes of a plain B-tree half empty. Here it fills one
//! run after another. The last run is outside the tree, so a small map has no tree, and adding at
//! the end needs no search.
//!
//! No run is empty, but for the last one of an empty map.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::Id;
use crate::engine::piece::{Piece, clone_with_room};
use crate::engine::values::allocation_size;

const MAX_RUN: usize = 64;
/// How many places a run gains at a time. It keeps up to twice as many spare.
const GROWTH: usize = 8;

type Run<T> = Vec<(Id, T)>;

pub struct IdMap<T> {
    /// Each under a bound that is above its own ids, and not above those of the next run.
    earlier: BTreeMap<Id, Piece<Run<T>>>,
    last: Run<T>,
    len: usize,
    run_bytes: usize,
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self { earlier: BTreeMap::new(), last: Vec::new(), len: 0, run_bytes: 0 }
    }
}

impl<T: Clone> Clone for IdMap<T> {
    /// The copy's runs have no spare room, so it counts its own memory.
    fn clone(&self) -> Self {
        let (earlier, last) = (self.earlier.clone(), self.last.clone());
        let run_bytes = earlier.values().map(|run| &**run).chain([&last]).map(bytes_of).sum();
        Self { earlier, last, len: self.len, run_bytes }
    }
}

impl<T: Clone> IdMap<T> {
    /// As [`crate::engine::Object::share`].
    pub fn share(&mut self) -> Self {
        let earlier =
            self.earlier.iter_mut().map(|(bound, run)| (*bound, run.share(clone_with_room)));
        Self { earlier: earlier.collect(), last: clone_with_room(&self.last), ..*self }
    }
}

impl<T> IdMap<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn run_count(&self) -> usize {
        self.earlier.len() + usize::from(!self.last.is_empty())
    }

    /// Without what its values point to.
    pub fn footprint(&self) -> usize {
        self.run_bytes + tree_bytes(&self.earlier)
    }

    pub fn first(&self) -> Option<&(Id, T)> {
        self.earlier.first_key_value().map_or(&self.last, |(_, run)| run).first()
    }

    pub fn last(&self) -> Option<&(Id, T)> {
        self.last.last()
    }

    /// The id may be raised, too.
    pub fn last_mut(&mut self) -> Option<&mut (Id, T)> {
        self.last.last_mut()
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.up_from(id).next().filter(|(found, _)| *found == id).map(|(_, value)| value)
    }

    /// The first whose id is at least `id`.
    pub fn ceiling_mut(&mut self, id: Id) -> Option<(Id, &mut T)> {
        let runs = self.earlier.range_mut((Excluded(id), Unbounded)).map(|(_, run)| &mut **run);
        runs.chain([&mut self.last]).find_map(|run| {
            let at = count_below(run, id);
            run.get_mut(at).map(|(id, value)| (*id, value))
        })
    }

    /// Those with this id or a higher one, in order.
    pub fn up_from(&self, id: Id) -> impl Iterator<Item = &(Id, T)> {
        let runs = self.earlier.range((Excluded(id), Unbounded)).map(|(_, run)| &**run);
        runs.chain([&self.last]).flat_map(move |run| &run[count_below(run, id)..])
    }

    /// Those with this id or a lower one, in reverse order.
    pub fn down_from(&self, id: Id) -> impl Iterator<Item = &(Id, T)> {
        let own = self.earlier.range((Excluded(id), Unbounded)).next();
        let own = own.map_or(&self.last, |(_, run)| run);
        let before = self.earlier.range(..=id).rev().flat_map(|(_, run)| run.iter().rev());
        own[..own.partition_point(|(it, _)| *it <= id)].iter().rev().chain(before)
    }

    /// Returns the value that it replaces.
    pub fn insert(&mut self, id: Id, value: T) -> Option<T> {
        let (bound, run) = run_for(&mut self.earlier, &mut self.last, id);
        let at = match run.last() {
            Some((last, _)) if *last < id => run.len(),
            _ => count_below(run, id),
        };
        if let Some((_, old)) = run.get_mut(at).filter(|(found, _)| *found == id) {
            return Some(std::mem::replace(old, value));
        }
        self.len += 1;
        self.run_bytes -= bytes_of(run);
        if run.len() < MAX_RUN {
            insert_at(run, at, (id, value));
            self.run_bytes += bytes_of(run);
            return None;
        }

        // An id at the very end starts a run of its own, and leaves a full one behind.
        let half = if bound.is_none() && at == MAX_RUN { MAX_RUN } else { MAX_RUN / 2 };
        let upper = run.split_off(half);
        let mut lower = std::mem::replace(run, upper);
        lower.shrink_to_fit();
        match at.checked_sub(half) {
            Some(at) => insert_at(run, at, (id, value)),
            None => insert_at(&mut lower, at, (id, value)),
        }
        self.run_bytes += bytes_of(&lower) + bytes_of(run);
        let lower_bound = run[0].0;
        self.earlier.insert(lower_bound, Piece::Own(lower));
        None
    }

    pub fn remove(&mut self, id: Id) -> Option<T> {
        let (bound, run) = run_for(&mut self.earlier, &mut self.last, id);
        let (_, value) = run.remove(run.binary_search_by_key(&id, |(id, _)| *id).ok()?);
        self.len -= 1;
        if run.capacity() > run.len() + 2 * GROWTH {
            self.run_bytes -= bytes_of(run);
            run.shrink_to(run.len() + GROWTH / 2);
            self.run_bytes += bytes_of(run);
        }
        match (bound, run.len()) {
            (Some(bound), left @ ..GROWTH) => self.join_to_next(bound, left),
            (None, 0) => {
                if let Some((_, run)) = self.earlier.pop_last() {
                    self.run_bytes -=
                        bytes_of(&std::mem::replace(&mut self.last, run.into_inner()));
                }
            }
            _ => {}
        }
        Some(value)
    }

    /// Gives up a run of only `len` ids if the next has room for them.
    fn join_to_next(&mut self, bound: Id, len: usize) {
        if run_for(&mut self.earlier, &mut self.last, bound).1.len() + len <= MAX_RUN
            && let Some(run) = self.earlier.remove(&bound).map(Piece::into_inner)
        {
            let (_, next) = run_for(&mut self.earlier, &mut self.last, bound);
            self.run_bytes -= bytes_of(&run) + bytes_of(next);
            next.reserve_exact(len);
            next.splice(..0, run);
            self.run_bytes += bytes_of(next);
        }
    }
}

/// The run that an id belongs in, and its bound unless it is the last.
fn run_for<'a, T>(
    earlier: &'a mut BTreeMap<Id, Piece<Run<T>>>,
    last: &'a mut Run<T>,
    id: Id,
) -> (Option<Id>, &'a mut Run<T>) {
    if last.first().is_some_and(|(first, _)| *first <= id) {
        return (None, last);
    }
    let found = earlier.range_mut((Excluded(id), Unbounded)).next();
    found.map_or((None, last), |(bound, run)| (Some(*bound), &mut **run))
}

fn count_below<T>(run: &Run<T>, id: Id) -> usize {
    run.partition_point(|(it, _)| *it < id)
}

fn insert_at<T>(run: &mut Run<T>, at: usize, element: (Id, T)) {
    if run.len() == run.capacity() {
        run.reserve_exact(run.len().clamp(1, GROWTH).min(MAX_RUN - run.len()));
    }
    run.insert(at, element);
}

fn bytes_of<T>(run: &Run<T>) -> usize {
    allocation_size(run.capacity() * size_of::<(Id, T)>())
}

/// An estimate, as the standard library does not tell: its nodes have eleven places, of which keys
/// that come in order fill six.
pub fn tree_bytes<K, V>(tree: &BTreeMap<K, V>) -> usize {
    tree.len().div_ceil(6) * allocation_size(16 + 11 * (size_of::<K>() + size_of::<V>()))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_as_it_fills_and_empties() {
        let mut rng = StdRng::seed_from_u64(1);
        let (mut map, mut model) = (IdMap::default(), BTreeMap::new());
        for step in 0..12_000 {
            let id = Id::new(rng.random_range(0..700), 0);
            if rng.random_bool(if step / 3000 % 2 == 0 { 0.9 } else { 0.02 }) {
                assert_eq!(map.insert(id, step), model.insert(id, step));
            } else {
                assert_eq!(map.remove(id), model.remove(&id));
            }

            let id = Id::new(rng.random_range(0..700), 0);
            let pair = |(id, value): (&Id, &i32)| (*id, *value);
            assert!(map.up_from(id).copied().take(70).eq(model.range(id..).map(pair).take(70)));
            let down = model.range(..=id).rev().map(pair);
            assert!(map.down_from(id).copied().take(70).eq(down.take(70)));
            assert_eq!(map.get(id), model.get(&id));
            let ceiling = map.ceiling_mut(id).map(|(id, value)| (id, *value));
            assert_eq!(ceiling, model.range(id..).next().map(pair));
            assert_eq!(map.first().copied(), model.first_key_value().map(pair));
            assert_eq!(map.last().copied(), model.last_key_value().map(pair));
            assert_eq!(map.len(), model.len());
            let runs = map.earlier.values().map(|run| &**run).chain([&map.last]);
            assert_eq!(map.run_bytes, runs.map(bytes_of).sum::<usize>());
        }
    }

    #[test]
    fn ids_that_come_in_order_waste_almost_no_room() {
        let mut map = IdMap::default();
        (0..10_000).for_each(|millis| _ = map.insert(Id::new(millis, 0), ()));

        assert!(map.footprint() < 10_000 * (size_of::<Id>() + 2));
    }
}
