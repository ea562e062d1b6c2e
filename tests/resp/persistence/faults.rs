//! A disk that is full, failing or slow. A limit on the size of files stands for a full one.

use std::fs;
use std::time::Duration;

use serde_json::json;

use super::disk::Disk;
use super::{Data, FIRST_INCREMENT, run_all, snapshot_with};
use crate::support::{Client, Command, Levee, Request, Value, wait_until};

const LIMIT_BYTES: u64 = 300_000;
const LOG_ERROR: &str = "MISCONF Errors writing to the AOF file";

fn serve(data: &Data) -> Levee {
    data.config().set("http.engine", true).serve()
}

fn over_http(levee: &Levee, path: &str, body: serde_json::Value) -> serde_json::Value {
    levee.http(Request::new("POST", &format!("/engine{path}")).json(body)).json()
}

/// Checks that no kind of write gets in, and that reads go on.
#[track_caller]
fn assert_refuses_writes(client: &mut Client, error: &str) {
    client.run("SET refused 1").is_error(error);
    let replies = client.pipeline(["MULTI", "SET refused 1", "EXEC"]);
    replies[1].is_error(error);
    replies[2].is_error("EXECABORT");
    client.run(r#"EVAL "redis.call('set', 'refused', 1)" 0"#).is_error(error);
    client.run(Command::from("EVAL").args(["#!lua\nreturn 1", "0"])).is_error(error);
    client.run(r#"EVAL "return redis.call('exists', 'refused')" 0"#).is(0);
    client.pipeline(["MULTI", "EXISTS refused", "EXEC"])[2].is("[0]");
    client.run("PING").is("+PONG");
}

#[test]
fn a_disk_that_fills_refuses_writes_before_they_run_and_recovers() {
    let data = Data::new();
    let levee = serve(&data);
    let (mut client, mut queued) = (levee.connect(), levee.connect());
    run_all(&mut queued, &["MULTI", "SET refused 1"]);
    levee.process.limit_file_size(Some(1 << 10));
    client.wait_for_info("aof_last_write_status", "err");
    levee.process.limit_file_size(Some(LIMIT_BYTES));
    client.wait_for_info("aof_last_write_status", "ok");

    let push = Command::from("RPUSH list").arg("x".repeat(5000));
    let accepted = (0..).take_while(|_| matches!(client.run(&push), Value::Integer(_))).count();

    client.run("LLEN list").is(accepted);
    assert_refuses_writes(&mut client, LOG_ERROR);
    queued.run("EXEC").is_error("EXECABORT Transaction discarded because of: MISCONF");
    let answer = over_http(&levee, "", json!(["SET", "refused", 1]));
    assert!(answer["error"].as_str().unwrap().starts_with(LOG_ERROR), "{answer}");
    let metrics = levee.http(Request::get("/metrics")).body;
    assert!(metrics.contains(r#"levee_engine_writes_refused{file="aof"} 1"#), "{metrics}");

    levee.process.limit_file_size(None);
    client.run_until(&push, accepted + 1);
    drop(levee);
    data.serve().connect().run("LLEN list").is(accepted + 1);
}

#[test]
fn a_write_that_does_not_fit_is_not_acknowledged_and_leaves_no_hole() {
    let data = Data::new();
    let levee = serve(&data);
    let mut client = levee.connect();
    client.run("SET k v").is_ok();
    let (before, large) = (data.read(FIRST_INCREMENT), "x".repeat(2 * LIMIT_BYTES as usize));
    levee.process.limit_file_size(Some(LIMIT_BYTES));

    let answers = over_http(&levee, "/pipeline", json!([["GET", "k"], ["SET", "large", large]]));

    assert_eq!(answers[0], json!({"result": "v"}));
    assert!(answers[1]["error"].as_str().unwrap().starts_with(LOG_ERROR), "{answers}");
    assert_refuses_writes(&mut client, LOG_ERROR);
    wait_until("the part is cut off", || data.read(FIRST_INCREMENT) == before);

    levee.process.limit_file_size(None);
    client.run_until("APPEND large !", large.len() + 1);
    drop(levee);
    data.serve().connect().run("STRLEN large").is(large.len() + 1);
}

#[test]
fn a_node_with_no_room_for_its_first_log_serves_its_snapshot_until_there_is() {
    let (data, disk) = (Data::new(), Disk::new());
    data.write("dump.rdb", snapshot_with(&hex::encode(rand::random::<[u8; 4096]>())));
    disk.hang("note.draft");
    let (mut process, _directory) = disk.attach(data.config()).spawn();
    disk.wait_until_hanging();
    process.limit_file_size(Some(4096));
    disk.mend();

    let mut client = Client::connect(process.wait_until_listening("redis"));

    client.run("STRLEN k").is(8192);
    assert_refuses_writes(&mut client, LOG_ERROR);
    process.limit_file_size(None);
    client.run_until("APPEND k !", 8193);
    drop(process);
    data.serve().connect().run("STRLEN k").is(8193);
}

#[test]
fn too_much_to_keep_is_dropped_and_a_rewrite_makes_up_for_it() {
    let data = Data::new();
    let levee = data.config().set("engine.auto_aof_rewrite_percentage", 0).serve();
    let mut client = levee.connect();
    levee.process.limit_file_size(Some(LIMIT_BYTES));

    let script = "local v = string.rep('x', 2^20) for _ = 1, 70 do redis.call('set', 'k', v) end \
                  redis.call('set', 'k', 'last')";
    client.run(Command::from("EVAL").args([script, "0"])).is_error(LOG_ERROR);

    client.run_until("APPEND k !", 5);
    client.wait_for_info("aof_rewrites", 1);
    drop(levee);
    data.starts_with("last!");
}

#[test]
fn after_a_failed_sync_only_a_new_file_is_trusted() {
    for policy in ["always", "everysec"] {
        let (data, disk) = (Data::new(), Disk::new());
        let levee = disk.attach(data.config().set("engine.appendfsync", policy)).serve();
        let mut client = levee.connect();
        disk.fail(".aof");

        let reply = client.run("SET k v");

        if policy == "always" {
            reply.is_error(LOG_ERROR)
        } else {
            reply.is_ok()
        };
        client.wait_for_info("aof_last_write_status", "err");
        assert_refuses_writes(&mut client, LOG_ERROR);
        client.run("WAITAOF 1 0 10").is("[0, 0]");

        disk.mend();
        client.run_until("APPEND k !", 2);
        client.wait_for_info("aof_rewrites", 1);
        assert!(!data.file(FIRST_INCREMENT).exists());
        drop(levee);
        data.starts_with("v!");
    }
}

#[test]
fn under_always_no_reply_comes_before_its_sync() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.config().set("engine.appendfsync", "always")).serve();
    let mut client = levee.connect();
    disk.hang("incr.aof");

    client.send("SET k v");

    disk.wait_until_hanging();
    assert!(client.receive_within(Duration::from_millis(50)).is_none());
    disk.mend();
    client.receive().is_ok();
}

#[test]
fn under_everysec_writes_wait_for_a_disk_that_is_behind_and_reads_do_not() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.config()).serve();
    let (mut writer, mut reader) = (levee.connect(), levee.connect());
    disk.hang("incr.aof");
    writer.run("SET k unsynced").is_ok();
    reader.wait_for_info("aof_delayed_fsync", 1);

    assert!(writer.send("SET k held").receive_within(Duration::from_millis(50)).is_none());
    reader.run("GET k").is("'unsynced'");

    disk.mend();
    writer.receive().is_ok();
}

#[test]
fn a_failed_save_keeps_the_old_snapshot_and_refuses_writes_until_one_succeeds() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.without_log()).serve();
    let mut client = levee.connect();
    run_all(&mut client, &["SET k old", "SAVE", "SET k new"]);
    let old = data.read("dump.rdb");
    disk.fail("snapshot.draft");

    run_all(&mut client, &["BGSAVE"]);

    client.wait_for_info("rdb_last_bgsave_status", "err");
    assert_refuses_writes(&mut client, "MISCONF Levee is configured to save RDB snapshots");
    assert_eq!(fs::read(data.file("dump.rdb")).unwrap(), old);
    run_all(&mut client, &["CONFIG SET stop-writes-on-bgsave-error no", "SET other 1"]);
    client.run("CONFIG SET stop-writes-on-bgsave-error yes").is_ok();
    client.run("SET other 2").is_error("MISCONF");

    disk.mend();
    client.run_until("SET other 2", "+OK");
    drop(levee);
    data.starts_with("new");
}
