//! MONITOR, SLOWLOG and LATENCY.

use crate::support::{Client, Command, Config, Levee};

fn monitor(levee: &Levee) -> Client {
    let mut monitor = levee.connect();
    monitor.run("MONITOR").is_ok();
    monitor
}

/// The next lines, without their times, and with "peer" for an address.
fn shown(monitor: &mut Client, client: &Client, count: usize) -> Vec<String> {
    let address = client.local_address().to_string();
    let lines = monitor.receive_many(count);
    lines.iter().map(|it| it.text().split_once(' ').unwrap().1.replace(&address, "peer")).collect()
}

/// The commands in the slow log, oldest first.
fn logged(client: &mut Client) -> Vec<String> {
    let log = client.run("SLOWLOG GET -1");
    log.items().iter().rev().map(|entry| entry.items()[3].texts().join(" ")).collect()
}

fn logging_everything() -> Levee {
    Config::new().set("engine.slowlog_log_slower_than", 0).serve()
}

#[test]
fn a_monitor_sees_commands_in_order_with_those_of_transactions_and_scripts() {
    let levee = Levee::start();
    let (mut monitor, mut client) = (monitor(&levee), levee.connect());

    client.run(Command::from("SET k").arg(b"\"it's\"\r\n\x07\xff\\"));
    client.pipeline(["CONFIG GET hz", "SELECT 2", "MULTI", "incr n", "EXEC"]);
    client.run(r#"EVAL "return redis.call('get', 'n')" 0"#);

    let expected = [
        r#"[0 peer] "SET" "k" "\"it's\"\r\n\a\xff\\""#,
        r#"[2 peer] "SELECT" "2""#,
        r#"[2 peer] "MULTI""#,
        r#"[2 peer] "incr" "n""#,
        r#"[2 peer] "EXEC""#,
        r#"[2 peer] "EVAL" "return redis.call('get', 'n')" "0""#,
        r#"[2 lua] "get" "n""#,
    ];
    assert_eq!(shown(&mut monitor, &client, 7), expected);
    monitor.run("RESET").is("+RESET");
    client.run("PING");
    monitor.run("ECHO next").is("'next'");
}

#[test]
fn a_command_that_blocks_is_shown_logged_and_counted_once() {
    let levee = logging_everything();
    let (mut monitor, mut client, mut other) = (monitor(&levee), levee.connect(), levee.connect());

    client.send("BLPOP list 0");
    assert_eq!(shown(&mut monitor, &client, 1), [r#"[0 peer] "BLPOP" "list" "0""#]);
    other.run("RPUSH list a");
    client.receive().is("['list', 'a']");

    assert_eq!(shown(&mut monitor, &other, 1), [r#"[0 peer] "RPUSH" "list" "a""#]);
    assert_eq!(logged(&mut other).iter().filter(|it| it.starts_with("BLPOP")).count(), 1);
    assert!(other.info("cmdstat_blpop").starts_with("calls=1,"));
}

#[test]
fn no_observer_is_shown_a_password() {
    let levee = logging_everything();
    let (mut monitor, mut client) = (monitor(&levee), levee.connect());

    client.pipeline([
        "CONFIG SET hz 10 RequirePass secret",
        "AUTH secret",
        "AUTH default secret secret",
        "HELLO 2 SETNAME auth AUTH default secret",
        "HELLO 9 AUTH default secret",
        "CONFIG SET masterauth secret",
        "ACL SETUSER someone >secret",
        "ECHO end",
    ]);

    let (lines, log) = (shown(&mut monitor, &client, 5), logged(&mut client));
    assert_eq!(lines[0], r#"[0 peer] "AUTH" "(redacted)""#);
    assert_eq!(lines[4], r#"[0 peer] "ECHO" "end""#);
    assert!(log.contains(&"CONFIG SET hz 10 RequirePass (redacted)".to_owned()));
    assert!(!format!("{lines:?} {log:?}").contains("secret"), "{lines:?} {log:?}");
}

#[test]
fn the_slow_log_is_bounded_in_entries_words_and_bytes() {
    let levee = logging_everything();
    let mut client = levee.connect();
    client.pipeline(["CLIENT SETNAME me", "CONFIG SET slowlog-max-len 2", "PING"]);

    client.run(Command::from("RPUSH").arg([b'k'; 130]).args(["x"; 40]));

    let log = client.run("SLOWLOG GET");
    let [latest, _] = log.items() else { panic!("{log}") };
    let [id, _, _, words, address, name] = latest.items() else { panic!("{latest}") };
    assert_eq!((id.integer(), name.text()), (3, "me"));
    assert_eq!(address.text(), client.local_address().to_string());
    assert_eq!(words.texts()[1], "k".repeat(128) + "... (2 more bytes)");
    assert_eq!(words.texts()[31..], ["... (11 more arguments)"]);
    client.pipeline(["CONFIG SET slowlog-log-slower-than -1", "SLOWLOG RESET", "PING"]);
    client.run("SLOWLOG LEN").is(0);
}

#[test]
fn a_long_command_is_a_latency_spike() {
    let levee = Config::new().set("engine.latency_monitor_threshold", 20).serve();
    let mut client = levee.connect();
    let spin = "local function now() local t = redis.call('time') return t[1] * 1e6 + t[2] end \
                local start = now() while now() < start + 30000 do end";

    client.run(Command::from("EVAL").arg(spin).arg("0"));

    let latest = client.run("LATENCY LATEST");
    latest.items()[0].items()[0].is("'command'");
    assert!(latest.items()[0].items()[3].integer() >= 20);
    assert!(!client.run("LATENCY HISTORY command").items().is_empty());
    assert!(logged(&mut client).iter().any(|it| it.starts_with("EVAL")));
    client.run("LATENCY RESET command nothing").is(1);
}
