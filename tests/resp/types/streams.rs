//! Streams where random commands do not reach: readers that wait, long streams, node boundaries.

use super::waiting;
use crate::support::{Client, Command, Config, Levee, Reference, Value};

const NEW_FOR_GROUP: &str = "BLOCK 0 COUNT 1 STREAMS s >";

fn read_as(group: &str, consumer: &str) -> String {
    format!("XREADGROUP GROUP {group} {consumer} {NEW_FOR_GROUP}")
}

fn only_entry(id: &str) -> String {
    format!("[['s', [['{id}', ['a', 'b']]]]]")
}

fn with_group() -> (Levee, Client) {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("XGROUP CREATE s g $ MKSTREAM").is_ok();
    (levee, client)
}

/// Adds the entries 1-0 to `len`-0.
fn fill(client: &mut Client, len: usize) {
    for first in (1..=len).step_by(1000) {
        client.pipeline((first..=len).take(1000).map(|at| format!("XADD s {at} n {at}")));
    }
}

fn millis_of(entries: &Value) -> Vec<usize> {
    let ids = entries.items().iter().map(|entry| entry.items()[0].text());
    ids.map(|id| id.strip_suffix("-0").unwrap().parse().unwrap()).collect()
}

#[test]
fn one_entry_wakes_every_reader_that_it_is_new_to() {
    let levee = Levee::start();
    let mut writer = levee.connect();
    writer.run("XADD s 1 a b");
    let [mut ahead, mut one, mut other] = waiting(
        &levee,
        [
            "XREAD BLOCK 0 STREAMS s 2",
            "XREAD BLOCK 0 STREAMS s $",
            "XREAD BLOCK 0 STREAMS absent s $ 1",
        ],
    );

    writer.run("XADD s 2 a b");
    one.receive().is(only_entry("2-0"));
    other.receive().is(only_entry("2-0"));
    writer.run("XADD s 3 a b");
    ahead.receive().is(only_entry("3-0"));
}

#[test]
fn a_reader_gets_all_that_a_transaction_added_to_a_new_stream() {
    let levee = Levee::start();
    let [mut reader] = waiting(&levee, ["XREAD BLOCK 0 STREAMS s $"]);

    levee.connect().pipeline(["MULTI", "XADD s 1 a b", "XADD s 2 c d", "EXEC"]);

    reader.receive().is("[['s', [['1-0', ['a', 'b']], ['2-0', ['c', 'd']]]]]");
}

#[test]
fn a_reader_without_a_group_outwaits_a_removed_key_and_another_type() {
    let (levee, mut writer) = with_group();
    let [mut reader] = waiting(&levee, ["XREAD BLOCK 0 STREAMS s $"]);

    for command in ["DEL s", "RPUSH s a", "DEL s", "XADD s MAXLEN 0 1 a b", "XADD s 2 a b"] {
        writer.run(command);
    }

    reader.receive().is(only_entry("2-0"));
}

#[test]
fn a_wait_that_runs_out_gets_a_null_and_leaves_its_consumer() {
    let (levee, mut client) = with_group();

    client.run("XREADGROUP GROUP g c BLOCK 1 STREAMS s >").is("nil-array");
    levee.connect_resp3().run("XREAD BLOCK 1 STREAMS s $").is("null");

    client.run("XINFO CONSUMERS s g").items()[0].field("inactive").is(-1);
}

#[test]
fn each_group_delivers_an_entry_once() {
    let (levee, mut writer) = with_group();
    writer.run("XGROUP CREATE s h $").is_ok();
    let reads = [read_as("g", "first"), read_as("g", "second"), read_as("h", "first")];
    let [mut first, _second, mut other] = waiting(&levee, reads.each_ref().map(String::as_str));

    writer.run("XADD s 1 a b");

    first.receive().is(only_entry("1-0"));
    other.receive().is(only_entry("1-0"));
    writer.wait_for_info("blocked_clients", 1);
    writer.run("XPENDING s g").is("[1, '1-0', '1-0', [['first', '1']]]");
}

#[test]
fn the_consumers_of_a_group_take_turns() {
    let (levee, mut writer) = with_group();
    let reads = ["a", "b", "c"].map(|consumer| read_as("g", consumer));
    let mut consumers = waiting(&levee, reads.each_ref().map(String::as_str));

    for (turn, millis) in (0..3).cycle().zip(1..=7) {
        writer.run(format!("XADD s {millis} a b"));
        consumers[turn].receive().is(only_entry(&format!("{millis}-0")));
        consumers[turn].send(&reads[turn]);
        writer.wait_for_info("blocked_clients", 3);
    }
}

#[test]
fn a_waiting_consumer_is_told_when_its_stream_or_group_has_gone() {
    let levee = Levee::start();
    let mut writer = levee.connect();
    for (command, error) in [
        ("DEL s", "NOGROUP"),
        ("XGROUP DESTROY s g", "NOGROUP"),
        ("RENAME s t", "NOGROUP"),
        ("PEXPIRE s 1", "NOGROUP"),
        ("SWAPDB 0 1", "NOGROUP"),
        ("FLUSHALL", "NOGROUP"),
        ("SET s text", "WRONGTYPE"),
    ] {
        writer.run("XGROUP CREATE s g $ MKSTREAM").is_ok();
        let consumers = waiting(&levee, [&read_as("g", "a"), &read_as("g", "b")]);

        writer.run(command);

        consumers.into_iter().for_each(|mut consumer| _ = consumer.receive().is_error(error));
    }
}

#[test]
fn a_long_stream_is_read_in_pages_from_either_end() {
    const LEN: usize = 20_000;
    let levee = Levee::start();
    let mut client = levee.connect();
    fill(&mut client, LEN);
    client.run(Command::from("XDEL s").args((5001..=12_000).map(|it| it.to_string()))).is(7000);
    let mut expected: Vec<usize> = (1..=5000).chain(12_001..=LEN).collect();

    for (command, from, to) in [("XRANGE", "-", "+"), ("XREVRANGE", "+", "-")] {
        let (mut from, mut seen) = (from.to_string(), Vec::new());
        while let page @ [.., last] =
            &millis_of(&client.run(format!("{command} s {from} {to} COUNT 777")))[..]
        {
            from = format!("({last}-0");
            seen.extend_from_slice(page);
        }
        assert!(seen == expected, "{command}");
        expected.reverse();
    }

    client.run("XTRIM s MAXLEN ~ 0").is(10_000);
    client.run("XTRIM s MINID ~ 17250").is(200);
    client.run("XTRIM s MAXLEN 1").is(2799);
}

#[test]
fn a_long_pending_list_changes_hands_and_a_copy_keeps_its_own() {
    let (_levee, mut client) = with_group();
    fill(&mut client, 6000);
    client.run("XREADGROUP GROUP g a STREAMS s >");
    client.run("COPY s copy").is(1);
    let odd = (1..6000).step_by(2).map(|it| it.to_string());
    client.run(Command::from("XACK s g").args(odd)).is(3000);
    client.run("XTRIM s MINID 1001").is(1000);

    let claim = client.run("XAUTOCLAIM s g b 0 - COUNT 2000 JUSTID");
    let [cursor, taken, dropped] = claim.items() else { panic!("{claim}") };
    assert_eq!((cursor.text(), taken.items().len(), dropped.items().len()), ("4002-0", 1500, 500));
    client.run("XPENDING s g").is("[2500, '1002-0', '6000-0', [['a', '1000'], ['b', '1500']]]");
    let owed = millis_of(&client.run("XPENDING s g - + 9999 b"));
    assert!(owed.into_iter().eq((1002..=4000).step_by(2)));

    client.run("XGROUP DELCONSUMER s g a").is(1000);
    client.run("XPENDING s g").is("[1500, '1002-0', '4000-0', [['b', '1500']]]");
    client.run("XPENDING copy g").is("[6000, '1-0', '6000-0', [['a', '6000']]]");
}

#[test]
fn memory_is_given_back_as_entries_are_acknowledged_and_trimmed() {
    let (_levee, mut client) = with_group();
    let usage = |client: &mut Client| client.run("MEMORY USAGE s SAMPLES 0").integer();
    let empty = usage(&mut client);

    fill(&mut client, 10_000);
    let filled = usage(&mut client);
    client.run("XREADGROUP GROUP g a STREAMS s >");
    let pending = usage(&mut client);
    client.run(Command::from("XACK s g").args((1..=10_000).map(|it| it.to_string()))).is(10_000);
    client.run("XTRIM s MAXLEN 0").is(10_000);

    assert!((5..12).contains(&((filled - empty) / 10_000)), "{filled}");
    assert!((50..64).contains(&((pending - filled) / 10_000)), "{pending}");
    assert!(usage(&mut client) < empty + 4096);
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn nodes_end_where_those_of_the_reference_do() {
    let numbers = (0..64).step_by(4).map(|bits| (-1_i64 << bits >> 1).to_string());
    let texts = [0, 63, 64, 125, 126, 1000, 4095, 4096, 16_378, 40_000].map(|len| "x".repeat(len));
    let values: Vec<String> = numbers.chain(texts).collect();

    for max_bytes in [4096, 50_000] {
        let config = Config::new().set("engine.stream_node_max_entries", 0);
        let levee = config.set("engine.stream_node_max_bytes", max_bytes).serve();
        let reference = Reference::start();
        let settings = format!("stream-node-max-entries 0 stream-node-max-bytes {max_bytes}");
        reference.connect().run(format!("CONFIG SET {settings}")).is_ok();

        let [ours, theirs] = [levee.connect(), reference.connect()].map(|mut client| {
            let node_lengths = values.iter().map(|value| {
                let len = (2 * max_bytes as usize / (value.len() + 10)).clamp(8, 600);
                client.run("DEL s");
                for at in 1..=len {
                    let name = if at % 5 == 0 { "other" } else { "usual" };
                    let id = format!("{}-{}", at * at, at * 7919 % 5000);
                    client.run(Command::from("XADD s").args([&id, name, value]));
                }
                client.run(format!("XTRIM s MAXLEN ~ {}", len / 3)).integer()
            });
            node_lengths.collect::<Vec<_>>()
        });

        assert_eq!(ours, theirs);
    }
}
