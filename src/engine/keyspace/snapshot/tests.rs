use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::engine::values::Text;
use crate::engine::{Event, Keyspace, Kind, Millis, Options, Policy};

const USED_DATABASES: usize = 3;

type Contents = BTreeMap<(usize, Vec<u8>), (Vec<u8>, Option<Millis>)>;

fn add_once(contents: &mut Contents, database: usize, entry: &Entry) {
    let value = (entry.bytes().to_vec(), entry.deadline());
    let earlier = contents.insert((database, entry.key().to_vec()), value);
    assert!(earlier.is_none(), "{} came twice", entry.key().escape_ascii());
}

/// With the keys that have expired and are still there.
fn contents_of(db: &mut Db) -> Contents {
    let (now, mut contents) = (std::mem::take(&mut db.now), Contents::new());
    for database in 0..USED_DATABASES {
        db.within(database, |db| {
            db.scan(0, usize::MAX, |it| add_once(&mut contents, database, it))
        });
    }
    db.now = now;
    contents
}

/// In two shards only, so that few of them make tables split and join.
fn crowded_keys(count: usize) -> Vec<Vec<u8>> {
    let keys = (0_u32..).map(|number| number.to_le_bytes().to_vec());
    keys.filter(|key| shard_of(hash_of(key)) < 2).take(count).collect()
}

fn change_at_random(db: &mut Db, keys: &[Vec<u8>], rng: &mut StdRng) {
    let [key, other] = [(); 2].map(|()| &keys[rng.random_range(0..keys.len())]);
    let [index, database] = [(); 2].map(|()| rng.random_range(0..USED_DATABASES));
    let len = if rng.random_ratio(1, 300) { 40_000 } else { rng.random_range(1..4) };
    let value = vec![rng.random(); len];
    let deadline = rng.random_ratio(1, 3).then(|| db.now + rng.random_range(0..200));
    let most = &keys[rng.random_range(0..keys.len() / 8)..];
    (db.index, db.now) = (index, db.now + 1);
    match rng.random_range(0..1000) {
        0..200 => db.set_string(key, &value, deadline),
        200..300 => db.insert(key, Entry::new(Kind::String, key, &value, deadline), Event::SET),
        300..400 => {
            let mut text = db.edit_or_create::<Text>(key).unwrap();
            text.change(Event::SET, |it| it.grown_to(len)[0] ^= 1);
        }
        400..430 => drop(db.edit_or_create::<Text>(key)),
        430..500 => db.set_deadline(key, deadline),
        500..600 => _ = db.remove(key),
        600..680 => _ = db.rename(key, other),
        680..760 if database != index => _ = db.move_to(key, database),
        760..840 => {
            if let Some(copy) = db.entry(key).map(|it| it.duplicate(other)) {
                db.within(database, |db| db.insert_copy(other, copy));
            }
        }
        840..900 => _ = db.expire(rng.random_range(0..2)),
        900..950 => _ = db.evict(),
        950..970 => db.swap(index, database),
        970..974 => db.flush(index),
        974..990 => most.iter().for_each(|key| db.set_string(key, &value[..1], deadline)),
        _ => most.iter().for_each(|key| _ = db.remove(key)),
    }
}

#[test]
fn a_snapshot_has_each_key_of_its_cut_once_whatever_happens_meanwhile() {
    let (mut rng, keys) = (StdRng::seed_from_u64(1), crowded_keys(3000));
    let mut keyspace = Keyspace::new(1, drop);
    let options = Options { policy: Policy::AllKeysRandom, ..Options::default() };
    let mut db = keyspace.alone(0, options, 1);

    'snapshots: for _ in 0..120 {
        if rng.random() {
            db.clear_abandoned_snapshot(rng.random_range(1..20_000));
        }
        (0..rng.random_range(0..2) * 50).for_each(|_| change_at_random(&mut db, &keys, &mut rng));
        let (expected, mut snapshot) = (contents_of(&mut db), db.cut().unwrap());
        assert_eq!(snapshot.sizes().iter().map(|it| it.keys).sum::<usize>(), expected.len());
        let (mut taken, mut batch, is_doomed) = (Contents::new(), vec![], rng.random_ratio(1, 3));
        loop {
            (0..rng.random_range(0..8)).for_each(|_| change_at_random(&mut db, &keys, &mut rng));
            if is_doomed && rng.random_ratio(1, 8) {
                continue 'snapshots;
            }
            let is_walked = snapshot.is_walked();
            let is_collected = snapshot.collect(&mut batch, rng.random_range(1..40_000)) > 0;
            snapshot.walk(&mut db, &mut batch, rng.random_range(1..8000));
            batch.drain(..).for_each(|it| add_once(&mut taken, it.database, &it.entry));
            if is_walked && is_collected {
                break;
            }
        }
        assert!(taken == expected, "{} keys for {}, or other values", taken.len(), expected.len());
    }

    (0..USED_DATABASES).for_each(|database| db.flush(database));
    assert_eq!((db.used_bytes(), db.snapshot_backlog_bytes()), (0, 0));
}

#[test]
fn a_key_is_set_aside_once_however_often_it_changes_and_a_new_key_never() {
    let mut keyspace = Keyspace::new(1, drop);
    let mut db = keyspace.alone(0, Options::default(), 1);
    db.set_string(b"old", b"0", None);
    let (mut snapshot, mut batch) = (db.cut().unwrap(), Vec::new());

    for value in [b"1", b"2"] {
        db.set_string(b"old", value, None);
        (0..1000_u32).for_each(|key| db.set_string(&key.to_le_bytes(), value, None));
    }
    snapshot.collect(&mut batch, usize::MAX);

    assert_eq!(batch.iter().map(|it| it.entry.bytes()).collect::<Vec<_>>(), [b"0"]);
}

#[test]
fn there_is_one_snapshot_at_a_time() {
    let mut keyspace = Keyspace::new(1, drop);
    let mut db = keyspace.alone(0, Options::default(), 1);
    db.set_string(b"key", b"value", None);

    let first = db.cut().unwrap();
    assert!(db.cut().is_none());
    drop(first);
    assert!(db.cut().is_some());
}
