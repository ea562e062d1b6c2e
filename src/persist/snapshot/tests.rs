use std::collections::BTreeMap;
use std::io::BufReader;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use super::*;
use crate::command::TABLES;
use crate::engine::values::{Hash, Item, Set, Value};
use crate::engine::{self, Entry, Keyspace, Kind, Policy};
use crate::persist::load::{Expired, load};
use crate::rdb::Encoder;
use crate::resp::{Protocol, Reply};

const NOW: u64 = 1000;
/// Enough for each collection to have many pieces, and to be shared rather than copied.
const ELEMENTS: usize = 8000;

/// `#` is a number below [`ELEMENTS`], and `@` one of two keys of a type.
const GROWTH: &[&str] = &[
    "hset hash@ field:# value:#",
    "sadd set@ member:#:#",
    "zadd zset@ # member:#",
    "rpush list@ element:#",
    "xadd stream@ * field value:#",
    "set string:# value:#",
];
const UPHEAVALS: &[&str] = &[
    "hdel hash@ field:#",
    "hincrby hash@ counter:# 1",
    "spop set@ 300",
    "zrem zset@ member:#",
    "zincrby zset@ # member:#",
    "zremrangebyrank zset@ 100 400",
    "lpop list@ 200",
    "lset list@ 700 other:#",
    "linsert list@ before element:# new",
    "lrem list@ 0 element:#",
    "xdel stream@ 1000-#",
    "xtrim stream@ minid 1000-200",
    "xreadgroup group readers reader@ count 300 streams stream@ >",
    "xack stream@ readers 1000-# 1000-70",
    "xautoclaim stream@ readers reader@ 0 0 count 100",
    "setrange text@ #0 changed",
    "pexpire hash@ 9#",
    "copy zset@ zset@ replace",
    "rename list@ renamed@",
    "move set@ 1",
    "del string:#",
];

fn run(db: &mut Db, template: &str, rng: &mut StdRng) {
    let fill_in = |letter: char| match letter {
        '#' => rng.random_range(0..ELEMENTS).to_string(),
        '@' => rng.random_range(0..2).to_string(),
        _ => letter.to_string(),
    };
    let line: String = template.chars().map(fill_in).collect();
    let words: Vec<&[u8]> = line.split(' ').map(str::as_bytes).collect();
    let name = line.split(' ').next().unwrap();
    let args: Vec<&[u8]> = words[0].split(|&it| it == b'|').chain(words[1..].to_vec()).collect();
    let command = TABLES.iter().flat_map(|(_, table)| *table).find(|it| it.name == name).unwrap();
    // Some find their key gone, which is one more thing that can happen.
    _ = (command.run)(db, &args, &mut Reply::new(Protocol::Resp2));
}

/// The same for the same value, whatever the order of its table.
fn describe(entry: &Entry) -> Vec<Vec<u8>> {
    let text = |item: Item| item.text(&mut itoa::Buffer::new()).to_vec();
    let mut parts: Vec<Vec<u8>> = match (Hash::of(entry), Set::of(entry)) {
        (Ok(hash), _) => hash.iter().map(|it| [text(it.0), text(it.1)].join(&b'=')).collect(),
        (_, Ok(set)) => set.iter().map(text).collect(),
        _ => {
            let mut bytes = Vec::new();
            Encoder::new(Options { compression: false, checksum: false }).entry(&mut bytes, entry);
            vec![bytes]
        }
    };
    parts.sort();
    parts.push(format!("{:?}", entry.deadline()).into());
    parts
}

fn contents_of(db: &mut Db) -> BTreeMap<(usize, Vec<u8>), Vec<Vec<u8>>> {
    let mut contents = BTreeMap::new();
    for database in 0..2 {
        let add = |it: &Entry| _ = contents.insert((database, it.key().to_vec()), describe(it));
        db.within(database, |db| db.scan(0, usize::MAX, add));
    }
    contents
}

/// A keyspace in which something else happens after each visit.
struct Busy<'a, Work>(RefCell<(Db<'a>, Work)>);

impl<Work: FnMut(&mut Db)> Source for Busy<'_, Work> {
    fn visit(&self, _: bool, work: &mut dyn FnMut(&mut Db)) {
        let (db, other_work) = &mut *self.0.borrow_mut();
        work(db);
        other_work(db);
    }
}

fn view(keyspace: &mut Keyspace) -> Db<'_> {
    keyspace.alone(0, engine::Options::default(), NOW)
}

fn file_of(entries: &[Entry]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), Options::default(), &[("name", b"value")]).unwrap();
    entries.iter().for_each(|entry| writer.entry(3, entry).unwrap());
    writer.finish().unwrap()
}

#[test]
fn the_file_shows_the_cut_while_large_collections_of_every_type_change() {
    let (mut rng, directory) = (StdRng::seed_from_u64(1), TempDir::new().unwrap());
    let (path, mut keyspace) = (directory.path().join("dump.rdb"), Keyspace::new(1, drop));
    let mut db = view(&mut keyspace);
    GROWTH
        .iter()
        .cycle()
        .take(2 * ELEMENTS * GROWTH.len())
        .for_each(|it| run(&mut db, it, &mut rng));
    run(&mut db, "xgroup|create stream0 readers 0", &mut rng);
    run(&mut db, "xreadgroup group readers reader0 count 3000 streams stream0 >", &mut rng);
    let templates = [GROWTH, UPHEAVALS].concat();
    let churn =
        |db: &mut Db| (0..8).for_each(|_| run(db, templates.choose(&mut rng).unwrap(), &mut rng));
    let source = Busy(RefCell::new((db, churn)));

    for _ in 0..4 {
        let mut expected = BTreeMap::new();
        let at_cut = |db: &mut Db| expected = contents_of(db);
        write(&source, &path, Options::default(), &[], at_cut, &AtomicBool::new(false)).unwrap();

        let mut restored = Keyspace::new(1, drop);
        let mut restored = view(&mut restored);
        load(BufReader::new(File::open(&path).unwrap()), &mut restored, Expired::Keep).unwrap();
        assert!(contents_of(&mut restored) == expected);
        assert!(contents_of(&mut source.0.borrow_mut().0) != expected);
    }
}

#[test]
fn a_cancelled_snapshot_leaves_no_file_and_the_next_one_is_whole() {
    let (directory, mut keyspace) = (TempDir::new().unwrap(), Keyspace::new(1, drop));
    let (path, mut db) = (directory.path().join("dump.rdb"), view(&mut keyspace));
    let set_all =
        |db: &mut Db| (0..500_u32).for_each(|it| db.set_string(&it.to_le_bytes(), b"", None));
    set_all(&mut db);
    let (source, cancel) = (RefCell::new(&mut db), AtomicBool::new(false));
    let give_up = |db: &mut Db| {
        set_all(db);
        cancel.store(true, Relaxed);
    };

    write(&source, &path, Options::default(), &[], give_up, &cancel).unwrap_err();
    assert!(!path.exists());

    write(&source, &path, Options::default(), &[], |_| {}, &AtomicBool::new(false)).unwrap();
    let file = std::fs::read(path).unwrap();
    let mut keyspace = Keyspace::new(1, drop);
    let mut restored = view(&mut keyspace);
    let loaded = load(&file[..], &mut restored, Expired::Skip).unwrap();
    assert_eq!((restored.size(0).keys, loaded.bytes), (500, file.len() as u64));
}

#[test]
fn an_expired_key_is_loaded_only_for_the_base_of_an_append_only_file() {
    let entry = |key: &[u8], deadline| Entry::new(Kind::String, key, b"", Some(deadline));
    let file = file_of(&[entry(b"gone", NOW - 1), entry(b"alive", NOW)]);

    for (expired, keys) in [(Expired::Skip, 1), (Expired::Keep, 2)] {
        let mut keyspace = Keyspace::new(1, drop);
        let mut db = view(&mut keyspace);
        let loaded = load(&file[..], &mut db, expired).unwrap();

        assert_eq!(db.size(3).keys, keys);
        assert_eq!(loaded.skipped_keys, 2 - keys as u64);
    }
}

#[test]
fn a_key_that_comes_twice_is_damage() {
    let entries = [b"1", b"2"].map(|value| Entry::new(Kind::String, b"twin", value, None));
    let mut keyspace = Keyspace::new(1, drop);

    let error = load(&file_of(&entries)[..], &mut view(&mut keyspace), Expired::Skip).unwrap_err();

    let offset = file_of(&entries[..1]).len() - 1 - size_of::<u64>();
    let expected = "key \"twin\" of database 3: the key is in the file twice";
    assert_eq!(error.to_string(), format!("at offset {offset}, {expected}"));
}

#[test]
fn a_limit_on_memory_drops_nothing_from_a_load() {
    let entry = |key: u32| Entry::new(Kind::String, &key.to_le_bytes(), &[0; 100], None);
    let (file, mut keyspace) =
        (file_of(&Vec::from_iter((0..100).map(entry))), Keyspace::new(1, drop));
    let mut db = view(&mut keyspace);
    (db.options.max_memory_bytes, db.options.policy) = (1000, Policy::AllKeysLru);

    load(&file[..], &mut db, Expired::Skip).unwrap();

    assert_eq!(db.size(3).keys, 100);
}
