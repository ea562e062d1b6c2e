//! What a node loads, and what stops it from starting.

use std::fs;

use rustix::process::Signal;

use super::disk::Disk;
use super::{Data, FIRST_INCREMENT, MANIFEST, run_all, snapshot_with, stop};
use crate::support::{Request, wait_until};

const SET: &str = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$3\r\nold\r\n";

#[test]
fn the_append_only_file_is_preferred_to_the_snapshot() {
    Data::killed_after(&["SET k saved", "SAVE", "SET k logged"]).starts_with("logged");
}

#[test]
fn a_snapshot_on_its_own_is_taken_in_and_does_not_stop_the_next_start() {
    let data = Data::new();
    data.write("dump.rdb", snapshot_with("theirs"));

    data.starts_with("theirs");
    data.serve().connect().run("APPEND k !").is(7);
    data.starts_with("theirs!");
}

#[test]
fn a_kill_at_any_step_of_taking_a_snapshot_in_is_harmless() {
    let (disk, snapshot) = (Disk::new(), snapshot_with("theirs"));
    disk.at_each_step(|syncs| {
        let data = Data::new();
        data.write("dump.rdb", &snapshot);
        disk.kill_after(syncs);
        let was_killed = is_killed_starting(&disk, &data);
        data.starts_with("theirs");
        assert_eq!(data.log_files().len(), 3, "{:?}", data.log_files());
        was_killed
    });
}

fn is_killed_starting(disk: &Disk, data: &Data) -> bool {
    let (mut process, _directory) = disk.attach(data.config()).spawn();
    let is_over = || process.has_exited() || process.output().stderr.contains("listening");
    wait_until("it has started or died", is_over);
    process.has_exited()
}

#[test]
fn a_snapshot_beside_the_log_stops_start_up_unless_it_is_the_latest_of_this_node() {
    let data = Data::killed_after(&["SET k first", "SAVE"]);
    let own_backup = data.read("dump.rdb");
    run_all(&mut data.serve().connect(), &["SET k second", "SAVE"]);

    for backup in [own_backup, snapshot_with("theirs")] {
        data.write("dump.rdb", backup);
        for config in [data.config(), data.without_log()] {
            let command = format!("levee restore {}", data.file("dump.rdb").display());
            data.refusal(config).says(&command);
        }
    }
    fs::remove_file(data.file("dump.rdb")).unwrap();
    data.starts_with("second");
}

#[test]
fn a_kill_at_any_step_of_a_save_leaves_a_snapshot_that_the_node_knows() {
    let (disk, original) = (Disk::new(), Data::killed_after(&["SET k old", "SAVE", "SET k new"]));
    disk.at_each_step(|syncs| {
        let data = original.copy();
        let levee = disk.attach(data.config()).serve();
        disk.kill_after(syncs);
        let was_killed = levee.connect().send("SAVE").try_receive().is_err();
        drop(levee);
        data.starts_with("new");
        assert!(!data.files().keys().any(|name| name.ends_with(".draft")));
        was_killed
    });
}

/// If a later version took its predecessor's snapshot for a backup, no node would start after an upgrade.
#[test]
fn a_note_in_format_1_is_understood() {
    let data = Data::new();
    data.write("dump.rdb", include_bytes!("fixtures/dump.rdb"));
    data.write("levee-snapshot.json", include_bytes!("fixtures/levee-snapshot.json"));
    data.write("appendonly.aof", SET);

    data.starts_with("old");
}

#[test]
fn a_second_engine_is_kept_out_and_a_killed_one_leaves_no_lock() {
    let data = Data::new();
    let first = data.serve();
    first.connect().run("SET k v").is_ok();

    data.refusal(data.config()).says("another process is using");
    data.refusal(data.without_log().set("engine.save", "")).says("another process is using");

    drop(first);
    data.starts_with("v");
}

#[test]
fn a_node_without_an_engine_neither_needs_nor_touches_the_files() {
    let data = Data::new();
    let start = || {
        let (mut process, directory) = data.config().unset("resp.listen").spawn();
        process.wait_until_listening("http");
        (process, directory)
    };

    let (mut first, _directory) = start();
    assert!(!data.path().exists());
    let _engine = data.serve();
    let _second = start();

    first.signal(Signal::TERM);
    first.wait().succeeded();
}

#[test]
fn a_directory_that_cannot_be_made_stops_only_a_node_that_is_to_save() {
    let data = Data::new();
    fs::write(data.path(), "a file").unwrap();

    data.config().run(&["serve"]).failed().says("cannot create");
    let levee = data.without_log().set("engine.save", "").serve();

    levee.connect().run("SAVE").is_error("ERR no snapshot was saved: cannot create");
    levee.connect().run("SET k v").is_ok();
    stop(levee).succeeded();
}

#[test]
fn a_torn_last_record_is_cut_even_when_an_empty_file_follows() {
    let data = Data::killed_after(&["SET k whole", "SET k torn"]);
    let log = data.read(FIRST_INCREMENT);
    data.write(FIRST_INCREMENT, &log[..log.len() - 3]);
    data.write("appendonlydir/next", "");
    data.write(MANIFEST, [data.read(MANIFEST), "file next seq 2 type i\n".into()].concat());
    data.refusal(data.config().set("engine.aof_load_truncated", false)).says("check-aof --fix");

    let mut levee = data.serve();

    levee.process.output().says("cut a torn last record");
    levee.connect().run("APPEND k !").is(6);
    drop(levee);
    data.starts_with("whole!");
}

#[test]
fn nothing_is_replayed_over_a_gap() {
    let data = Data::new();
    data.write("appendonlydir/one", &SET[..SET.len() - 3]);
    data.write("appendonlydir/two", SET);
    data.write(MANIFEST, "file one seq 1 type i\nfile two seq 2 type i\n");

    data.refusal(data.config()).says("one is damaged at offset 0").says("levee check-aof --fix");
}

#[test]
fn damage_is_named_with_its_remedy_and_changes_nothing() {
    let original = Data::killed_after(&["SET k one", "SET k two", "SAVE"]);
    let damaged = |name: &str| {
        let (data, mut bytes) = (original.copy(), original.read(name));
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0x40;
        data.write(name, bytes);
        data
    };
    let base = "appendonlydir/appendonly.aof.1.base.rdb";
    for (name, remedy) in
        [(FIRST_INCREMENT, "check-aof"), (base, "check-aof"), (MANIFEST, "restore")]
    {
        let data = damaged(name);
        data.refusal(data.config()).says(name).says("at offset").says(&format!("levee {remedy}"));
    }

    let data = damaged("dump.rdb");
    fs::remove_dir_all(data.file("appendonlydir")).unwrap();
    data.refusal(data.config()).says("at offset").says("levee check-rdb");

    for name in [MANIFEST, FIRST_INCREMENT, base] {
        let data = original.copy();
        fs::remove_file(data.file(name)).unwrap();
        data.refusal(data.config()).says(&format!("{name} is missing"));
    }
}

#[test]
fn a_manifest_that_is_damaged_but_well_formed_costs_no_file() {
    let data = Data::killed_after(&["SET k v"]);
    let whole = String::from_utf8(data.read(MANIFEST)).unwrap();
    let (base, increment) = whole.split_at(whole.find('\n').unwrap() + 1);

    for (text, file) in [
        (whole.replace("type i", "type h"), "1.incr.aof"),
        (whole.replace("type b", "type h"), "1.base.rdb"),
        (whole.replacen('\n', " ", 1), "1.incr.aof"),
        (base.into(), "1.incr.aof"),
        (increment.into(), "1.base.rdb"),
    ] {
        data.write(MANIFEST, text);
        data.refusal(data.config()).says("manifest is damaged at offset").says(file);
        data.config().run(&["check-aof"]).failed().says(file);
    }
}

#[test]
fn a_base_that_is_no_snapshot_is_never_cut_and_no_cut_is_suggested() {
    for contents in [&b""[..], &[0; 100], b"XEDIS0010"] {
        let data = Data::new();
        data.write("appendonlydir/base.rdb", contents);
        data.write(MANIFEST, "file base.rdb seq 1 type b\n");

        data.refusal(data.config()).says("base.rdb").says("levee restore").never_says("--fix");
    }
}

#[test]
fn a_log_that_the_settings_no_longer_name_stops_start_up_until_it_is_moved() {
    let data = Data::killed_after(&["SET k saved", "SAVE", "SET k logged"]);
    let renamed = || data.config().set("engine.appenddirname", "other");
    data.refusal(data.config().set("engine.appendfilename", "other")).says(MANIFEST);
    data.refusal(renamed()).says(MANIFEST).says("appenddirname");

    fs::rename(data.file("appendonlydir"), data.file("other")).unwrap();
    renamed().serve().connect().run("GET k").is("'logged'");

    data.refusal(data.config()).says("other/appendonly.aof.manifest");
    fs::rename(data.file("other"), data.file("set aside")).unwrap();
    data.starts_with("saved");
}

#[test]
fn history_is_removed_and_no_other_file_is() {
    let data = Data::new();
    for name in ["my base", "gone", "notes", "appendonly.aof.8.base.rdb"] {
        data.write(&format!("appendonlydir/{name}"), SET);
    }
    data.write(MANIFEST, "file \"my base\" seq 7 type b\nfile gone seq 1 type h\n");

    data.starts_with("old");

    let ours =
        ["appendonly.aof.1.incr.aof", "appendonly.aof.9.base.rdb", "appendonly.aof.manifest"];
    assert_eq!(data.log_files(), [ours[0], "appendonly.aof.8.base.rdb", ours[1], ours[2], "notes"]);
}

#[test]
fn the_single_file_of_redis_6_is_taken_in_whenever_the_node_is_killed() {
    let disk = Disk::new();
    disk.at_each_step(|syncs| {
        let data = Data::new();
        data.write("appendonly.aof", SET);
        disk.kill_after(syncs);
        let was_killed = is_killed_starting(&disk, &data);
        data.starts_with("old");
        assert!(!data.file("appendonly.aof").exists());
        was_killed
    });

    let data = Data::killed_after(&["SET k new"]);
    data.write("appendonly.aof", SET);
    data.refusal(data.config()).says("levee restore");
}

#[test]
fn a_node_is_not_ready_until_it_has_loaded_and_a_signal_ends_the_wait() {
    let (data, disk) = (Data::killed_after(&["SET k v"]), Disk::new());
    disk.hang("incr.aof");
    let (mut process, _directory) = disk.attach(data.config()).spawn();
    disk.wait_until_hanging();

    process.signal(Signal::TERM);

    process.wait().succeeded().never_says("ready");
    let levee = data.serve();
    levee.http(Request::get("/healthz")).has_status(200);
    assert_eq!(levee.connect().info("rdb_last_load_keys_loaded"), "1");
}
