//! Hashes that are larger than random commands make them.

use std::collections::BTreeMap;

use crate::support::{Client, Command, Levee, Value};

type Fields = BTreeMap<String, String>;

/// Its values are integers, short strings and long ones.
fn fill(client: &mut Client, len: usize) -> Fields {
    let value = |it: usize| it.to_string().repeat([1, 1, 5, 30, 400][it % 5]);
    let fields: Fields = (0..len).map(|it| (format!("field:{it}"), value(it))).collect();
    let words = fields.iter().flat_map(|(field, value)| [field, value]);
    client.run(Command::from("HSET hash").args(words)).is(len);
    fields
}

fn pairs(flat: &Value) -> Vec<(String, String)> {
    flat.texts().chunks(2).map(|pair| (pair[0].into(), pair[1].into())).collect()
}

fn contents(client: &mut Client, key: &str) -> Fields {
    pairs(&client.run(["HGETALL", key])).into_iter().collect()
}

#[test]
fn a_large_hash_is_changed_apart_from_its_copy() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let original = fill(&mut client, 5000);
    client.run("COPY hash copy").is(1);

    let mut changed = original.clone();
    let removed: Vec<_> = changed.extract_if(.., |field, _| !field.ends_with('0')).collect();
    client.run(Command::from("HDEL hash").args(removed.iter().map(|it| &it.0))).is(4500);
    client.run("HINCRBY hash field:10 1000000").is(1_000_010);
    client.run("HINCRBYFLOAT hash field:20 0.5").is("'20.5'");
    client.run("HSETNX hash field:30 other").is(0);
    client.run("HINCRBY hash field:20 1").is_error("ERR hash value is not an integer");
    changed.insert("field:10".into(), "1000010".into());
    changed.insert("field:20".into(), "20.5".into());

    assert!(contents(&mut client, "hash") == changed);
    assert!(contents(&mut client, "copy") == original);
}

#[test]
fn a_hash_keeps_its_fields_and_deadline_as_long_values_make_it_a_table() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for value_len in [65, 1000, 100_000] {
        let mut fields = Fields::from([("7".into(), "-7".into())]);
        client.pipeline(["DEL hash", "HSET hash 7 -7", "EXPIREAT hash 4102444800"]);
        for field in (0..40).map(|it| format!("field:{it}")) {
            let value = "v".repeat(if fields.len() < 12 { value_len } else { 1 });
            client.run(["HSET", "hash", &field, &value]).is(1);
            fields.insert(field, value);
            client.run("OBJECT ENCODING hash").is("'hashtable'");
            assert!(contents(&mut client, "hash") == fields);
        }
        client.run("EXPIRETIME hash").is(4_102_444_800_u64);
    }
}

#[test]
fn a_scan_of_a_growing_hash_returns_every_field_that_it_started_with() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let fields = fill(&mut client, 2000);

    let (mut met, mut cursor) = (Fields::new(), "0".to_string());
    for step in 0.. {
        let page = client.run(["HSCAN", "hash", &cursor, "MATCH", "field:*", "COUNT", "100"]);
        met.extend(pairs(&page[1]));
        cursor = page[0].text().into();
        if cursor == "0" {
            assert!(step > 5);
            break;
        }
        client.pipeline((0..80).map(|it| format!("HSET hash later:{step}:{it} 1")));
    }

    assert!(met == fields);
}

#[test]
fn random_fields_of_a_large_hash_come_with_their_own_values() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let fields = fill(&mut client, 2000);

    for count in [1, 50, 1500, 2000, -1, -3000_i64] {
        let picked = pairs(&client.run(format!("HRANDFIELD hash {count} WITHVALUES")));
        assert_eq!(picked.len() as u64, count.unsigned_abs());
        assert!(picked.iter().all(|(field, value)| fields[field] == *value));
    }
}

#[test]
fn a_hash_gives_its_memory_back_as_its_fields_go() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let fields = fill(&mut client, 5000);
    let data: usize = fields.iter().map(|(field, value)| field.len() + value.len()).sum();
    let full = client.run("MEMORY USAGE hash").integer() as usize;
    assert!((data..data * 5 / 4).contains(&full), "{full} bytes for {data}");

    client.run(Command::from("HDEL hash").args(fields.keys().skip(100))).is(4900);

    let rest = client.run("MEMORY USAGE hash").integer() as usize;
    assert!(rest < full / 30, "{rest} bytes are left of {full}");
}
