use std::collections::{HashMap, HashSet};

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::*;
use crate::engine::Cursor;

type Key = [u8; 4];

/// Counts its segment's slots, which shows any that is moved without being adopted.
#[derive(Clone, Default)]
struct Count(usize);

impl Backing for Count {
    type Slot = Key;

    fn key<'a>(&'a self, key: &'a Key) -> &'a [u8] {
        key
    }

    fn adopt(&mut self, key: Key, _: &mut Self) -> Key {
        self.0 += 1;
        key
    }

    fn footprint(&self) -> usize {
        self.0
    }
}

/// A table, and the keys that it should have.
struct Modelled {
    table: Table<Count>,
    keys: Vec<Key>,
    serial: u32,
    rng: StdRng,
}

impl Modelled {
    fn new(len: usize) -> Self {
        let rng = StdRng::seed_from_u64(1);
        let mut modelled = Self { table: Table::default(), keys: Vec::new(), serial: 0, rng };
        modelled.resize(len);
        modelled
    }

    fn insert(&mut self) {
        self.serial += 1;
        let key = self.serial.to_le_bytes();
        let place = self.table.insert(hash_of(&key), |count| count.adopt(key, &mut Count(0)));
        assert_eq!(*self.table.at(place).1, key);
        self.keys.push(key);
    }

    fn remove(&mut self) {
        let key = self.keys.swap_remove(self.rng.random_range(0..self.keys.len()));
        let place = self.table.find(hash_of(&key), &key).expect("a key is lost");
        self.table.remove(place, |count, _| count.0 -= 1);
        assert!(self.table.find(hash_of(&key), &key).is_none());
    }

    fn resize(&mut self, len: usize) {
        (self.keys.len()..len).for_each(|_| self.insert());
        (len..self.keys.len()).for_each(|_| self.remove());
    }

    fn check(&self) {
        let Self { table, keys, .. } = self;
        assert_eq!(table.len(), keys.len());
        assert!(keys.iter().all(|key| table.find(hash_of(key), key).is_some()));
        assert_eq!(
            table.footprint(),
            table.segments.iter().map(|it| it.footprint()).sum::<usize>()
        );
        assert_eq!(table.segments.iter().map(|it| it.width()).sum::<u32>(), 1 << POSITION_BITS);
        for Segment { slots, backing, .. } in table.segments.iter().map(|it| &**it) {
            assert_eq!(backing.0, slots.len());
            assert!(slots.buckets() <= SEGMENT_BUCKETS);
        }
    }

    /// How often a whole scan meets each key, with `between` called after every step.
    fn scan(&mut self, count: usize, mut between: impl FnMut(&mut Self)) -> HashMap<Key, usize> {
        let (mut met, mut cursor) = (HashMap::new(), 0);
        loop {
            cursor = self.table.scan(cursor, count, |_, key| *met.entry(*key).or_default() += 1);
            if cursor == 0 {
                return met;
            }
            between(self);
        }
    }
}

#[test]
fn segments_split_as_a_table_grows_and_join_as_it_shrinks() {
    let mut modelled = Modelled::new(0);
    for len in [10, 896, 897, 12_000, 3000, 9000, 500, 2000, 100, 0] {
        modelled.resize(len);
        modelled.check();
        assert!(modelled.table.segments.len() <= 1 + len / 50, "at {len}");
    }
    assert!(modelled.table.footprint() + modelled.table.directory_footprint() < 256);
}

#[test]
fn a_table_whose_keys_come_and_go_does_not_grow() {
    let mut modelled = Modelled::new(SPLIT_LEN - 2);
    for _ in 0..20_000 {
        modelled.remove();
        modelled.insert();
    }
    modelled.check();
    assert_eq!(modelled.table.segments.len(), 1);
}

#[test]
fn a_copy_has_the_same_keys() {
    let mut modelled = Modelled::new(3000);
    modelled.table = modelled.table.clone();
    modelled.check();
}

#[test]
fn slots_of_large_and_small_segments_are_drawn_equally_often() {
    let Modelled { mut table, mut rng, .. } = Modelled::new(1200);
    let is_in_first = |key: &Key| position_of(hash_of(key)) < 1 << (POSITION_BITS - 1);
    let mut kept = 0..20;
    table.thin_out(0, |_, slots| slots.remove_if(|_| kept.next().is_none()));

    let draws = (0..table.len() * 100).map(|_| *table.at(table.random(&mut rng).unwrap()).1);
    let draws: Vec<Key> = draws.collect();

    assert_eq!(draws.iter().collect::<HashSet<_>>().len(), table.len());
    let from_small = draws.iter().filter(|key| is_in_first(key)).count();
    assert!((1700..2300).contains(&from_small), "{from_small} draws for 20 slots");
    assert!(Table::<Count>::default().random(&mut rng).is_none());
}

#[test]
fn a_scan_of_a_table_at_rest_meets_each_key_once() {
    let mut modelled = Modelled::new(4000);
    for count in [1, 10, 1000, usize::MAX] {
        let met = modelled.scan(count, |_| {});
        assert!(met == modelled.keys.iter().map(|&key| (key, 1)).collect());
    }
}

#[test]
fn a_scan_meets_every_key_that_stays_while_the_table_changes() {
    for (from, to, pace) in [(300, 9000, 600), (9000, 300, 500), (9000, 60, 4000), (700, 700, 0)] {
        for count in [7, 200] {
            let mut modelled = Modelled::new(from);
            let first: HashSet<Key> = modelled.keys.iter().copied().collect();

            let met = modelled.scan(count, |modelled| {
                let len = modelled.keys.len();
                modelled.resize(len - 5);
                modelled.resize(to.clamp(len.saturating_sub(pace), len + pace));
            });

            let mut stayed = modelled.keys.iter().filter(|&key| first.contains(key)).peekable();
            assert!(stayed.peek().is_some());
            assert!(stayed.all(|key| met.contains_key(key)), "from {from} to {to}, by {count}");
        }
    }
}

#[test]
fn a_scan_from_any_cursor_comes_to_an_end() {
    let Modelled { table, mut rng, .. } = Modelled::new(2000);
    for _ in 0..50 {
        let step = |&cursor: &Cursor| Some(table.scan(cursor, 500, |_, _| {}));
        let mut cursors = std::iter::successors(Some(rng.random()), step).take(20);
        assert!(cursors.any(|cursor| cursor == 0));
    }
}

#[test]
fn keys_that_come_in_the_order_of_their_positions_make_no_oversized_segment() {
    let mut keys: Vec<Key> = (0..20_000_u32).map(u32::to_le_bytes).collect();
    keys.sort_by_key(|key| position_of(hash_of(key)));
    let mut table = Table::<Count>::default();

    for key in keys {
        table.insert(hash_of(&key), |count| count.adopt(key, &mut Count(0)));
        assert!(table.segments.iter().all(|it| it.slots.buckets() <= SEGMENT_BUCKETS));
    }
}
