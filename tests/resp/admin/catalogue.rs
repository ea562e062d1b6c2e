//! COMMAND, and the commands that are refused.

use std::collections::BTreeMap;

use crate::support::{Client, Command, Levee, Reference, Value};

/// Redis counts their channels or patterns among their keys, for a cluster's sake.
const NOT_KEYS: &str = "spublish ssubscribe sunsubscribe sort_ro";
const OTHER_ARITY_IN_7_0: &str =
    "command|getkeys command|getkeysandflags script|debug zrank zrevrank";

/// The entries of COMMAND by name, with those of subcommands.
fn records(client: &mut Client) -> BTreeMap<String, Vec<Value>> {
    let all = client.run("COMMAND");
    let entries = all.items().iter().flat_map(|it| it.items()[9].items().iter().chain([it]));
    entries.map(|it| (it.items()[0].text().to_owned(), it.items().to_vec())).collect()
}

/// Arity, key positions, and the flags that say how a command may be routed or refused.
fn essence(record: &[Value]) -> String {
    let matters =
        |flag: &&str| ["readonly", "write", "denyoom", "movablekeys", "admin"].contains(flag);
    let flags: Vec<_> = record[2].texts().into_iter().filter(matters).collect();
    format!("{} {flags:?} {} {} {}", record[1], record[3], record[4], record[5])
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn every_record_agrees_with_the_references() {
    let (levee, reference) = (Levee::start(), Reference::start());
    let (ours, theirs) = (records(&mut levee.connect()), records(&mut reference.connect()));
    let is_older = reference.connect().info("redis_version").starts_with("7.0");
    let exceptions = [NOT_KEYS, if is_older { OTHER_ARITY_IN_7_0 } else { "" }].join(" ");

    let compared = ours.iter().filter(|it| !exceptions.split(' ').any(|name| name == it.0));
    let pairs: Vec<_> = compared
        .filter_map(|(name, record)| Some((name, essence(record), essence(theirs.get(name)?))))
        .collect();

    assert!(pairs.len() + 20 > ours.len(), "the reference lacks many of the commands");
    assert_eq!(Vec::from_iter(pairs.into_iter().filter(|it| it.1 != it.2)), []);
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn every_command_of_redis_7_2_is_served_or_refused_with_a_reason() {
    let (levee, reference) = (Levee::start(), Reference::start());
    let (mut client, mut theirs) = (levee.connect(), reference.connect());
    let ours = records(&mut client);

    let mut unaccounted = Vec::new();
    for name in records(&mut theirs).into_keys().filter(|name| !ours.contains_key(name)) {
        let docs = theirs.run(Command::from("COMMAND DOCS").arg(&name));
        let since = docs.field(&name).field("since").text().split('.');
        let is_newer = since.map(|it| it.parse::<u32>().unwrap()).take(2).gt([7, 2]);
        let reply = client.run(Command::default().args(name.split('|')));
        if !is_newer && !reply.is_error("ERR").to_string().contains("support") {
            unaccounted.push(name);
        }
    }
    assert_eq!(unaccounted, [""; 0]);
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn the_keys_of_requests_are_those_that_the_reference_finds() {
    let (levee, reference) = (Levee::start(), Reference::start());
    let (mut ours, mut theirs) = (levee.connect_resp3(), reference.connect());
    theirs.run("HELLO 3");

    for request in [
        "GET a",
        "SET a 1",
        "SET a 1 GET",
        "MSET a 1 b 2",
        "BLPOP a b 0",
        "LMOVE a b LEFT LEFT",
        "RENAME a b",
        "DEL a b",
        "BITOP AND a b c",
        "OBJECT FREQ a",
        "ZUNIONSTORE a 2 b c",
        "ZUNIONSTORE a 3 b",
        "LMPOP 2 a b LEFT",
        "SORT a STORE b",
        "GEORADIUS a 0 0 1 m STORE b",
        "XREAD COUNT 1 STREAMS a b 0 0",
        "XREAD a b c",
        "EVAL x 1 a b",
        "EVAL x 0",
        "GET a b",
        "ECHO a",
        "NONSENSE a",
    ] {
        for subcommand in ["GETKEYS", "GETKEYSANDFLAGS"] {
            let command = format!("COMMAND {subcommand} {request}");
            let (got, expected) = (ours.run(&*command), theirs.run(&*command));
            assert_eq!(got.to_string(), expected.to_string(), "{command}");
        }
    }
    for name in ["get", "mset", "zunionstore", "blmove", "nonsense"] {
        let command = Command::from("COMMAND INFO").arg(name);
        let specifications = |reply: Value| match &reply.items()[0] {
            Value::Null => String::new(),
            record => format!("{} {}", record.items()[6], record.items()[8]),
        };
        assert_eq!(specifications(ours.run(&command)), specifications(theirs.run(&command)));
    }
}

#[test]
fn commands_can_be_counted_listed_and_looked_up() {
    let levee = Levee::start();
    let mut client = levee.connect();

    let count = client.run("COMMAND").items().len();

    client.run("COMMAND COUNT").is(count);
    assert_eq!(client.run("COMMAND DOCS").items().len(), 2 * count);
    client
        .run("COMMAND LIST FILTERBY PATTERN SLOWLOG|?E*")
        .sorted()
        .is("['slowlog|get', 'slowlog|help', 'slowlog|len', 'slowlog|reset']");
    client
        .run("COMMAND LIST FILTERBY ACLCAT hyperloglog")
        .sorted()
        .is("['pfadd', 'pfcount', 'pfmerge']");
    client.run("COMMAND DOCS nothing ZADD").field("zadd").field("group").is("'sorted-set'");
    client.run("COMMAND INFO get|x config|get").items()[0].is("nil");
}

#[test]
fn what_is_not_supported_says_so_and_dooms_its_transaction() {
    let levee = Levee::start();
    let mut client = levee.connect();

    client.run("fcall f 0").is("-ERR FCALL is not supported: Levee has no functions; use EVAL");
    client.run("CLUSTER SLOTS").is("-ERR This instance has cluster support disabled");
    client.run("ACL LIST").is_error("ERR ACL is not supported");
    client.run("ACL WHOAMI").is("'default'");
    client.pipeline(["MULTI", "SYNC", "EXEC"])[2].is_error("EXECABORT");
}
