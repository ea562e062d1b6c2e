use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

fn store(memory_bytes: usize) -> Store {
    Store::new(memory_bytes, 2)
}

fn value_of(store: &Store, key: &[u8], now: Millis) -> Option<Vec<u8>> {
    store.read(key, now, |entry| entry.bytes().to_vec())
}

fn fill(store: &Store, keys: std::ops::Range<u32>, deadline: Option<Millis>, now: Millis) {
    for key in keys {
        store.insert(Entry::tight(&key.to_be_bytes(), &[&[7; 300]], deadline), now);
        store.evict(now);
    }
}

#[test]
fn an_entry_keeps_its_contents_on_both_sides_of_each_size_limit() {
    for key_len in [0, 1, 255, 256, 70_000] {
        for value_len in [0, 1, 32_767, 32_768, 32_769, 70_000] {
            for deadline in [None, Some(42)] {
                let key = vec![b'k'; key_len];
                let value: Vec<u8> = (0..value_len).map(|at| at as u8).collect();
                let (front, back) = value.split_at(value_len / 3);
                let entry = Entry::tight(&key, &[front, back], deadline);
                assert_eq!(entry.key(), key);
                assert_eq!(entry.bytes(), value);
                assert_eq!(entry.deadline(), deadline);
                let shared = entry.shared_bytes().is_some();
                assert_eq!(shared, key_len > 255 || value_len > 32_768);
            }
        }
    }
}

#[test]
fn random_operations_agree_with_a_plain_map() {
    let mut rng = StdRng::seed_from_u64(1);
    let store = store(usize::MAX);
    let mut model: HashMap<[u8; 4], (Vec<u8>, Option<Millis>)> = HashMap::new();
    // Enough keys that every shard splits, and enough removals that tombstones pile up.
    for now in 0..600_000 {
        let key = rng.random_range(0..200_000_u32).to_be_bytes();
        let alive = model
            .get(&key)
            .filter(|(_, deadline)| deadline.is_none_or(|deadline| deadline >= now))
            .map(|(value, _)| value.clone());
        assert_eq!(value_of(&store, &key, now), alive);
        if rng.random_ratio(1, 4) {
            assert_eq!(store.remove(&key, now), alive.is_some());
            model.remove(&key);
        } else {
            let value = vec![now as u8; rng.random_range(0..40)];
            let deadline = (rng.random_ratio(1, 4)).then(|| now + rng.random_range(0..100_000));
            store.insert(Entry::tight(&key, &[&value], deadline), now);
            model.insert(key, (value, deadline));
        }
        if now % 50_000 == 0 {
            store.expire(now);
        }
    }
    for key in model.keys() {
        store.remove(key, 0);
    }
    assert_eq!((store.entries(), store.used_bytes()), (0, 0));
}

#[test]
fn expired_entries_are_hidden_at_once_and_freed_without_being_read() {
    let store = store(usize::MAX);
    fill(&store, 0..100_000, Some(10), 0);
    fill(&store, 100_000..100_010, None, 0);
    assert!(value_of(&store, &[0; 4], 10).is_some());
    assert_eq!(store.expire(10), 0);

    assert_eq!(value_of(&store, &[0; 4], 11), None);
    let first_step = store.expire(11);
    assert!((1..100_000).contains(&first_step), "{first_step}");
    while store.expire(11) > 0 {}
    assert_eq!(store.entries(), 10);
    assert!(store.used_bytes() < 10_000, "{}", store.used_bytes());
}

#[test]
fn a_scan_of_ten_times_the_budget_stays_within_it_and_spares_the_hot_keys() {
    let store = store(4 << 20);
    let hot = || (0..500_u32).filter(|key| value_of(&store, &key.to_be_bytes(), 0).is_some());
    fill(&store, 0..500, None, 0);
    assert_eq!(hot().count(), 500);

    fill(&store, 500..120_000, None, 0);
    assert!(store.used_bytes() <= 4 << 20);
    assert!(store.entries() > 11_000, "{}", store.entries());
    assert_eq!(hot().count(), 500);
}

#[test]
fn keys_that_were_hot_long_ago_give_way_to_new_ones() {
    let store = store(1 << 20);
    let held = |keys: std::ops::Range<u32>, now| {
        keys.filter(|key| value_of(&store, &key.to_be_bytes(), now).is_some()).count()
    };
    fill(&store, 0..2_900, None, 0);
    for second in 0..10 {
        held(0..2_900, second * 1000);
    }
    fill(&store, 10_000..11_000, None, 600_000);
    assert!(held(10_000..11_000, 600_000) > 980);
}

#[test]
fn pinned_entries_and_reserved_memory_leave_less_for_the_rest() {
    let store = store(1 << 20);
    for key in 0..1_000_u32 {
        store.insert(Entry::tight(&key.to_be_bytes(), &[&[7; 300]], None).pinned(true), 0);
    }
    store.reserve(1 << 19);

    fill(&store, 1_000..20_000, None, 0);

    assert!(store.used_bytes() <= 1 << 19);
    assert_eq!(store.pinned_bytes(), 320_000);
    assert!((0..1_000_u32).all(|key| store.remove(&key.to_be_bytes(), 0)));
    assert_eq!(store.pinned_bytes(), 0);
}

#[test]
fn making_room_takes_only_what_may_go() {
    let store = store(1 << 20);
    fill(&store, 0..2_000, None, 0);
    let is_even = |entry: &Entry| entry.key()[3].is_multiple_of(2);

    assert!(!store.make_room(1 << 20, 0, is_even));

    assert_eq!((store.entries(), store.evictions()), (1_000, 1_000));
    assert!(store.make_room(1 << 19, 0, is_even));
}

#[test]
fn a_walk_meets_each_key_once_though_the_tables_split_under_it() {
    let store = store(usize::MAX);
    fill(&store, 0..50_000, None, 0);
    let (mut met, mut added) = (vec![0; 50_000], 50_000);

    let mut cursor = Some(Cursor::default());
    while let Some(from) = cursor {
        cursor = store.walk(from, 0, |entry| {
            let key = u32::from_be_bytes(entry.key().try_into().unwrap());
            met.get_mut(key as usize).into_iter().for_each(|count| *count += 1);
        });
        fill(&store, added..added + 500, None, 0);
        added += 500;
    }

    assert!(added > 50_000 + 64 * 500, "no segment was split");
    assert!(met.iter().all(|&count| count == 1));
}

#[test]
fn readers_never_see_half_of_a_write() {
    let lock = StripedLock::new([0_u64; 2], 4);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..20_000 {
                    let [first, second] = *lock.read();
                    assert_eq!(first, second);
                    let mut pair = lock.write();
                    pair[0] += 1;
                    std::hint::black_box(&mut *pair)[1] += 1;
                }
            });
        }
    });
    assert_eq!(*lock.read(), [80_000; 2]);
}
