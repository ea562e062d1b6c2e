//! All that a server holds, in a form that does not depend on which server it is.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use super::{Client, Command, Value, wait_until};

/// A key that has less than this to live is waited for, since two servers cannot be read at once.
const BRIEF_MILLIS: i64 = 60_000;

pub struct Contents {
    /// By database and key: the deadline, the type and the value.
    keys: BTreeMap<(usize, Value), [Value; 3]>,
    /// The `entries-read` of each stream's groups, unless it is Redis, which counts by other rules.
    read_counts: Option<Vec<Value>>,
}

/// Neither Levee nor Valkey.
pub fn is_redis(client: &mut Client) -> bool {
    let info = client.run("INFO server");
    !["levee_version:", "valkey_version:"].iter().any(|it| info.text().contains(it))
}

impl Contents {
    /// Leaves database 0 selected.
    pub fn of(client: &mut Client) -> Self {
        let soon = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 + BRIEF_MILLIS;
        let (mut all, mut read_counts) = (BTreeMap::new(), Vec::new());
        for database in (0..16).rev() {
            client.run(format!("SELECT {database}")).is_ok();
            let (mut keys, mut deadlines) = Default::default();
            wait_until("the brief keys have expired", || {
                keys = client.run("KEYS *").sorted().items().to_vec();
                deadlines = ask_each(client, "PEXPIRETIME", &keys);
                deadlines.iter().all(|it: &Value| it.integer() == -1 || it.integer() > soon)
            });
            let kinds = ask_each(client, "TYPE", &keys);
            let values = client
                .pipeline(kinds.iter().zip(&keys).map(|(kind, key)| read_whole(kind, key.bytes())));
            for (((key, deadline), kind), value) in
                keys.into_iter().zip(deadlines).zip(kinds).zip(values)
            {
                if kind.text() == "stream" {
                    let groups = value.field("groups").items().iter();
                    read_counts.extend(groups.map(|it| it.field("entries-read").clone()));
                }
                let value = essence(&kind, value);
                all.insert((database, key), [deadline, kind, value]);
            }
        }
        Self { keys: all, read_counts: Some(read_counts).filter(|_| !is_redis(client)) }
    }

    #[track_caller]
    pub fn assert_same_as(&self, expected: &Self, what: &str) {
        for key in self.keys.keys().chain(expected.keys.keys()) {
            let [found, expected] = [self, expected].map(|it| format!("{:?}", it.keys.get(key)));
            assert!(found == expected, "{what}, {key:?}:\nexpected {expected}\n but got {found}");
        }
        if let (Some(found), Some(expected)) = (&self.read_counts, &expected.read_counts) {
            assert_eq!(found, expected, "{what}, the entries that groups have read");
        }
    }
}

fn ask_each(client: &mut Client, name: &str, keys: &[Value]) -> Vec<Value> {
    client.pipeline(keys.iter().map(|key| Command::from(name).arg(key.bytes())))
}

/// Reads the whole value of a key whose TYPE is `kind`.
pub fn read_whole(kind: &Value, key: &[u8]) -> Command {
    let (before, after) = match kind.text() {
        "string" => ("GET", ""),
        "list" => ("LRANGE", "0 -1"),
        "set" => ("SMEMBERS", ""),
        "hash" => ("HGETALL", ""),
        "zset" => ("ZRANGE", "0 -1 WITHSCORES"),
        "stream" => ("XINFO STREAM", "FULL COUNT 0"),
        other => panic!("KEYS lists \"{}\", for which TYPE answers {other}", key.escape_ascii()),
    };
    Command::from(before).arg(key).args(Command::from(after).0)
}

/// Without the order of a table, the digits of a score, a stream's layout or its consumers' clocks.
fn essence(kind: &Value, value: Value) -> Value {
    let pairs = || value.items().chunks(2).map(|it| (it[0].clone(), it[1].clone()));
    let score = |text: Value| Value::Double(text.text().parse::<f64>().unwrap().to_string());
    match kind.text() {
        "set" => value.sorted(),
        "hash" => Value::Map(pairs().collect()).sorted(),
        "zset" => Value::Map(pairs().map(|(member, it)| (member, score(it))).collect()),
        "stream" => stream(&value),
        _ => value,
    }
}

fn stream(info: &Value) -> Value {
    let pick = |of: &Value, names: &[&str], parts: Vec<Value>| {
        Value::Array(names.iter().map(|name| of.field(name).clone()).chain(parts).collect())
    };
    let group = |group: &Value| {
        let consumers = group.field("consumers").items().iter();
        let consumers = consumers.map(|it| pick(it, &["name", "pending"], Vec::new())).collect();
        pick(group, &["name", "last-delivered-id", "pending"], consumers)
    };
    let names = ["last-generated-id", "max-deleted-entry-id", "entries-added", "entries"];
    pick(info, &names, info.field("groups").items().iter().map(group).collect())
}
