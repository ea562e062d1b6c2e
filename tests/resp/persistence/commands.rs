//! SAVE, BGSAVE, LASTSAVE, WAITAOF, the `save` rules, and what INFO and /metrics say of them.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::disk::Disk;
use super::{Data, FIRST_INCREMENT, run_all, stop};
use crate::support::{Command, Request, wait_until};

const BRIEF: Duration = Duration::from_millis(50);

#[test]
fn the_defaults_are_those_of_redis_but_for_appendonly() {
    let data = Data::new();
    let levee = data.serve();

    let settings = levee.connect().run("CONFIG GET *");

    for (name, value) in [
        ("appendonly", "yes"),
        ("appendfsync", "everysec"),
        ("save", "3600 1 300 100 60 10000"),
        ("dbfilename", "dump.rdb"),
        ("auto-aof-rewrite-min-size", "67108864"),
        ("stop-writes-on-bgsave-error", "yes"),
    ] {
        assert_eq!(settings.field(name).text(), value);
    }
    levee.connect().run("CONFIG SET save '60 1 5'").is_error("ERR CONFIG SET failed");
}

#[test]
fn files_have_the_names_that_are_set_and_only_their_user_can_read_them() {
    let data = Data::new();
    let config = || {
        let config = data.config().set("engine.dbfilename", "a.rdb");
        config.set("engine.appendfilename", "b \"c\"").set("engine.appenddirname", "d")
    };
    run_all(&mut config().serve().connect(), &["SAVE", "SET k v"]);

    config().serve().connect().run("GET k").is("'v'");
    let names = Vec::from_iter(data.files().into_keys());
    assert_eq!(names[..2], ["a.rdb", "d/b \"c\".1.base.rdb"]);
    for name in names.iter().map(String::as_str).chain(["", "d"]) {
        assert_eq!(data.file(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn an_empty_dir_is_that_of_the_configuration() {
    let levee = Data::new().config().set("engine.dir", "").serve();

    levee.connect().run("SAVE").is_ok();

    assert!(levee.directory.path().join("dump.rdb").exists());
}

#[test]
fn only_the_caller_waits_for_save() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.without_log()).serve();
    let (mut saver, mut other) = (levee.connect(), levee.connect());
    disk.hang("snapshot.draft");

    saver.send_all(["SET k saved", "SAVE", "PING"]);
    saver.receive().is_ok();
    disk.wait_until_hanging();
    other.run("SET k later").is_ok();
    assert!(saver.receive_within(BRIEF).is_none());
    disk.mend();

    saver.receive().is_ok();
    saver.receive().is("+PONG");
    assert_eq!(other.info("rdb_changes_since_last_save"), "1");
    other.run("LASTSAVE").is(other.info("rdb_last_save_time"));
    drop(levee);
    data.starts_with("saved");
}

#[test]
fn a_transaction_or_a_script_is_answered_only_once_its_flushall_or_its_switch_is_on_the_disk() {
    let (disk, large) = (Disk::new(), "x".repeat(1 << 20));
    let script = r#"EVAL "redis.call('flushall') return 7" 0"#;
    let around = |command| vec!["MULTI", command, "GET large", "EXEC"];
    for (requests, file, reply, found) in [
        (vec![script], "snapshot.draft", "7".into(), "nil"),
        (around("FLUSHALL"), "snapshot.draft", "[+OK, nil]".into(), "nil"),
        (around("CONFIG SET appendonly yes"), "base.rdb", format!("[+OK, '{large}']"), "'new'"),
    ] {
        let data = Data::new();
        let levee = disk.attach(data.without_log()).serve();
        let mut client = levee.connect();
        client.run(Command::from("SET large").arg(&large)).is_ok();
        run_all(&mut client, &["SET k old", "SAVE", "SET k new"]);
        disk.hang(file);

        let (last, earlier) = requests.split_last().unwrap();
        run_all(&mut client, earlier);
        client.send_all([*last, "PING"]);
        disk.wait_until_hanging();
        assert!(client.receive_within(BRIEF).is_none());
        disk.mend();

        client.receive().is(reply);
        client.receive().is("+PONG");
        drop(levee);
        data.serve().connect().run("GET k").is(found);
    }
}

#[test]
fn bgsave_saves_what_came_before_it_in_a_pipeline_and_nothing_after() {
    let data = Data::new();
    let levee = data.without_log().serve();
    let mut client = levee.connect();

    client.pipeline(["SET k before", "BGSAVE", "SET k after"])[1].is("+Background saving started");

    client.wait_for_info("rdb_saves", 1);
    drop(levee);
    data.starts_with("before");
}

#[test]
fn one_job_runs_at_a_time_and_the_other_is_refused_or_scheduled() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.config()).serve();
    let mut client = levee.connect();

    disk.hang("snapshot.draft");
    client.run("BGSAVE").is("+Background saving started");
    client.run("BGSAVE").is("-ERR Background save already in progress");
    client.run("SAVE").is("-ERR Background save already in progress");
    client.run("BGREWRITEAOF").is("+Background append only file rewriting scheduled");
    assert_eq!(client.info("rdb_bgsave_in_progress"), "1");
    assert_eq!(client.info("aof_rewrite_scheduled"), "1");

    disk.hang("base.rdb");
    client.wait_for_info("aof_rewrite_in_progress", 1);
    client.run("BGREWRITEAOF").is_error("ERR Background append only file rewriting already in");
    client.run("BGSAVE").is_error("ERR Another child process is active");
    client.run("BGSAVE SCHEDULE").is("+Background saving scheduled");
    disk.mend();
    client.wait_for_info("rdb_saves", 2);

    client.pipeline(["MULTI", "SAVE", "EXEC"])[2].is_error("EXECABORT");
    client.pipeline(["MULTI", "BGSAVE", "EXEC"])[2].is("[+Background saving scheduled]");
    client.wait_for_info("rdb_saves", 3);
    client.run("CONFIG RESETSTAT").is_ok();
    assert_eq!(client.info("rdb_saves"), "0");
    let metrics = levee.http(Request::get("/metrics")).body;
    let line = r#"levee_engine_disk_jobs_total{kind="save",result="ok"} 3"#;
    assert!(metrics.contains(line), "{metrics}");
}

#[test]
fn a_save_rule_saves_once_it_is_met() {
    let data = Data::new();
    let levee = data.without_log().set("engine.save", "1 2").serve();
    let mut client = levee.connect();

    run_all(&mut client, &["SET k one", "SET k two"]);

    client.wait_for_info("rdb_saves", 1);
    assert_eq!(client.info("rdb_changes_since_last_save"), "0");
    drop(levee);
    data.starts_with("two");
}

#[test]
fn what_start_up_has_replayed_counts_as_unsaved() {
    let data = Data::killed_after(&["SET k one", "SET k two"]);
    assert_eq!(data.serve().connect().info("rdb_changes_since_last_save"), "2");

    data.config().set("engine.save", "1 2").serve().connect().wait_for_info("rdb_saves", 1);
}

#[test]
fn compression_and_the_checksum_can_be_turned_off() {
    let (data, value) = (Data::new(), "a".repeat(10_000));
    let levee = data.without_log().serve();
    let mut client = levee.connect();
    client.pipeline([Command::from("SET k").arg(&value), "SAVE".into()])[1].is_ok();
    assert!(data.read("dump.rdb").len() < 1000);

    run_all(&mut client, &["CONFIG SET rdbcompression no rdbchecksum no", "SAVE"]);

    let snapshot = data.read("dump.rdb");
    assert!(snapshot.len() > 10_000 && snapshot.ends_with(&[0; 8]));
    stop(levee).succeeded();
    data.starts_with(&value);
}

#[test]
fn waitaof_waits_for_a_sync_whatever_the_policy() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.config().set("engine.appendfsync", "no")).serve();
    let mut client = levee.connect();
    disk.hang("incr.aof");

    client.pipeline(["SET k v", "WAITAOF 1 0 10"])[1].is("[0, 0]");
    client.pipeline(["MULTI", "WAITAOF 1 0 0", "EXEC"])[2].is("[[0, 0]]");
    assert!(client.send("WAITAOF 1 0 0").receive_within(BRIEF).is_none());
    disk.mend();

    client.receive().is("[1, 0]");
    client.run("WAITAOF 0 0 0").is("[1, 0]");
    client.run("CONFIG SET appendonly no").is_ok();
    client.run("WAITAOF 1 0 0").is_error("ERR WAITAOF cannot be used when numlocal is set");
}

#[test]
fn an_expiry_reaches_the_file_with_no_client_to_commit_it() {
    let data = Data::new();
    let levee = data.serve();

    levee.connect().run("SET k v PX 1").is_ok();

    let has_removal = || data.read(FIRST_INCREMENT).ends_with(b"DEL\r\n$1\r\nk\r\n");
    wait_until("the removal is written", has_removal);
}

#[test]
fn a_write_that_waits_for_a_slow_snapshot_runs_though_its_client_has_stopped_sending() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.without_log().set("engine.rdbcompression", false)).serve();
    let mut writer = levee.connect();
    let keys = Vec::from_iter((0..6000).map(|it| format!("key:{it}")));
    writer.pipeline(keys.iter().map(|key| format!("SETRANGE {key} 30000 x")));
    disk.hang("snapshot.draft");
    writer.run("BGSAVE");
    disk.wait_until_hanging();
    writer.run(format!("DEL {}", keys.join(" "))).is(keys.len());
    wait_until("writes wait", || writer.send("SET k v").receive_within(BRIEF).is_none());

    writer.send("SET k last").stop_sending();
    levee.connect().run("PING").is("+PONG");
    disk.mend();

    writer.receive_many(2)[1].is_ok();
}
