//! All that a client can see of a server's data, in a form that can be compared.

use std::collections::BTreeMap;

use crate::support::{Client, Command, Value};

/// By database and key, and then by aspect.
pub struct Data(pub BTreeMap<(usize, Vec<u8>), Aspects>);

type Aspects = BTreeMap<&'static str, Value>;

/// Older servers pack less, and unlike them a listpack of a set has an order.
pub const LAYOUT: &[&str] = &["encoding", "order", "nodes"];
/// Redis 6 keeps none of these.
pub const COUNTS: &[&str] = &["entries-added", "max-deleted-entry-id", "entries-read", "lag"];
pub const TIMES: &[&str] = &["seen-time", "active-time"];

impl Data {
    pub fn of(client: &mut Client) -> Self {
        let mut data = BTreeMap::new();
        for database in (0..16).rev() {
            client.run(format!("SELECT {database}")).is_ok();
            for key in client.run("KEYS *").items() {
                data.insert((database, key.bytes().to_vec()), observe(client, key.bytes()));
            }
        }
        Self(data)
    }

    #[track_caller]
    pub fn is(&self, expected: &Self, but_for: &[&[&str]], context: &str) {
        assert!(!expected.0.is_empty());
        assert!(self.0.keys().eq(expected.0.keys()), "{context}: the keys differ");
        for (((_, key), own), expected) in self.0.iter().zip(expected.0.values()) {
            for (aspect, expected) in expected.iter().filter(|it| !but_for.concat().contains(it.0))
            {
                let (own, key) = (own.get(aspect), key.escape_ascii());
                assert!(
                    own == Some(expected),
                    "{context}: {aspect} of {key}: {own:?}, not {expected:?}"
                );
            }
        }
    }
}

fn observe(client: &mut Client, key: &[u8]) -> Aspects {
    let mut ask = |before: &str, after: &str| {
        client.run(Command::from(before).arg(key).args(after.split_whitespace()))
    };
    let (kind, encoding) = (ask("TYPE", ""), ask("OBJECT ENCODING", ""));
    // No server saves that a short string was changed in place.
    let encoding = if encoding.text() == "raw" { Value::bulk("embstr") } else { encoding };
    let mut aspects = Aspects::from([("deadline", ask("PEXPIRETIME", ""))]);
    let contents = match kind.text() {
        "string" => ask("GET", ""),
        "list" => ask("LRANGE", "0 -1"),
        "set" => ask("SMEMBERS", ""),
        "hash" => in_pairs(&ask("HGETALL", ""), Value::clone),
        // Servers spell the same double differently.
        "zset" => in_pairs(&ask("ZRANGE", "0 -1 WITHSCORES"), |score| {
            Value::Double(format!("{:e}", score.text().parse::<f64>().unwrap()))
        }),
        _ => observe_stream(&ask("XINFO STREAM", "FULL COUNT 0"), &mut aspects),
    };
    let has_no_order = matches!(kind.text(), "set" | "hash");
    if has_no_order && encoding.text() != "hashtable" {
        aspects.insert("order", contents.clone());
    }
    let contents = if has_no_order { contents.sorted() } else { contents };
    aspects.extend([("type", kind), ("encoding", encoding), ("contents", contents)]);
    aspects
}

fn in_pairs(list: &Value, second: impl Fn(&Value) -> Value) -> Value {
    let pairs = list.items().chunks(2).map(|it| Value::Array(vec![it[0].clone(), second(&it[1])]));
    Value::Array(pairs.collect())
}

/// Returns what every server has. Each other field is an aspect of its own.
fn observe_stream(stream: &Value, aspects: &mut Aspects) -> Value {
    let groups = stream.field("groups").items();
    let consumers = groups.iter().flat_map(|group| group.field("consumers").items());
    let parts: Vec<_> = [stream].into_iter().chain(groups).chain(consumers).collect();
    let all = |name: &str| {
        let fields = parts.iter().flat_map(|part| part.items().chunks(2));
        Value::Array(fields.filter(|it| it[0].text() == name).map(|it| it[1].clone()).collect())
    };
    aspects.extend(COUNTS.iter().chain(TIMES).map(|&name| (name, all(name))));
    aspects.insert("nodes", all("radix-tree-keys"));
    let common = ["length", "last-generated-id", "entries", "name", "last-delivered-id", "pending"];
    Value::Array(common.map(all).into())
}
