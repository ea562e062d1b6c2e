//! `levee restore`, and backups that are put in the directory by hand.

use std::fs;
use std::path::PathBuf;

use super::disk::Disk;
use super::{Data, FIRST_INCREMENT, MANIFEST, run_all, snapshot_with, stop, text};
use crate::support::Config;

fn backup_with(value: &str) -> (Data, PathBuf) {
    let data = Data::killed_after(&[&format!("SET k {value}"), "SAVE"]);
    let path = data.file("dump.rdb");
    (data, path)
}

/// The one directory that holds what has made way.
fn kept(data: &Data) -> PathBuf {
    let entries = data.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let kept = Vec::from_iter(entries.filter(|it| text(it).contains("replaced-")));
    assert_eq!(kept.len(), 1, "{kept:?}");
    kept[0].clone()
}

#[track_caller]
fn assert_keeps(data: &Data, value: &str) {
    Config::persisting_in(&kept(data)).serve().connect().run("GET k").is(format!("'{value}'"));
}

#[test]
fn a_backup_is_taken_in_and_a_node_can_start_from_what_it_replaced() {
    let data = Data::killed_after(&["SET k saved", "SAVE", "SET k logged", "SET other 1"]);
    let (_elsewhere, backup) = backup_with("restored");

    let output = data.restore(&backup);

    output.succeeded().says("Restored 1 key ").says(text(&kept(&data)));
    data.serve().connect().run("MGET k other").is("['restored', nil]");
    assert!(backup.exists());
    assert_keeps(&data, "logged");
}

#[test]
fn the_command_that_start_up_suggests_works() {
    let data = Data::killed_after(&["SET k saved", "SAVE", "SET k logged"]);
    data.write("dump.rdb", snapshot_with("restored"));

    data.restore(&data.file("dump.rdb")).succeeded();

    data.starts_with("restored");
    data.starts_with("restored");
    assert_keeps(&data, "logged");
}

#[test]
fn an_append_only_file_is_a_backup_too_by_any_of_its_names() {
    let elsewhere = Data::killed_after(&["SET k logged"]);
    elsewhere.write("appendonlydir/dump.rdb", snapshot_with("stray"));
    for name in ["", "appendonlydir", MANIFEST, FIRST_INCREMENT] {
        let data = Data::new();

        data.restore(&elsewhere.file(name)).succeeded().never_says("kept");

        data.starts_with("logged");
    }
}

#[test]
fn what_a_restore_has_replaced_can_be_restored_with_or_without_a_log() {
    let (_elsewhere, backup) = backup_with("mistaken");
    for (has_log, expected) in [(true, "logged"), (false, "saved")] {
        let data = Data::new();
        let config = || {
            let config = data.config().set("engine.appendonly", has_log);
            config.set("engine.appenddirname", "log").set("engine.dbfilename", "snapshot")
        };
        run_all(&mut config().serve().connect(), &["SET k saved", "SAVE", "SET k logged"]);
        config().run(&["restore", text(&backup)]).succeeded();

        config().run(&["restore", text(&kept(&data))]).succeeded();

        config().serve().connect().run("GET k").is(format!("'{expected}'"));
    }
}

#[test]
fn nothing_changes_if_the_backup_is_bad_or_the_node_is_running() {
    let data = Data::killed_after(&["SET k v", "SAVE"]);
    let (elsewhere, backup) = backup_with("restored");
    let whole = fs::read(&backup).unwrap();
    elsewhere.write("short", &whole[..whole.len() - 1]);
    elsewhere.write("long", [&whole[..], b"*1\r\n$8\r\nFLUSHALL\r\n"].concat());
    let before = data.files();

    data.restore(&elsewhere.file("short")).failed().says("at offset");
    data.restore(&elsewhere.file("long")).failed().says("commands follow");
    data.restore(&elsewhere.file("absent")).failed().says("No such file");
    let _levee = data.serve();
    data.restore(&backup).failed().says("another process is using");

    assert!(data.files() == before);
}

#[test]
fn a_kill_at_any_step_leaves_the_old_data_or_the_new() {
    let (disk, original) = (Disk::new(), Data::killed_after(&["SET k stale", "SAVE", "SET k old"]));
    let (_elsewhere, backup) = backup_with("new");
    disk.at_each_step(|syncs| {
        let data = original.copy();
        disk.kill_after(syncs);
        let was_killed = disk.attach(data.config()).run(&["restore", text(&backup)]).code.is_none();

        let found = data.serve().connect().run("GET k");
        assert!(found.text() == "new" || (was_killed && found.text() == "old"), "{found}");
        was_killed
    });
}

#[test]
fn a_backup_that_is_dropped_in_while_the_node_runs_is_never_overwritten() {
    let (data, backup) = (Data::new(), snapshot_with("restored"));
    let levee = data.serve();
    let mut client = levee.connect();
    run_all(&mut client, &["SET k old", "SAVE"]);
    data.write("dump.rdb", &backup);

    assert!(client.run("SAVE").to_string().contains("levee restore"));
    client.run("SHUTDOWN").is_error("ERR Errors trying to SHUTDOWN");
    run_all(&mut client, &["FLUSHALL", "SET k new"]);
    stop(levee).succeeded().says("is not overwritten");

    assert_eq!(data.read("dump.rdb"), backup);
    data.refusal(data.config()).says("levee restore");
}

#[test]
fn without_a_log_the_last_snapshot_makes_way_for_a_backup_that_was_dropped_in() {
    let data = Data::new();
    let levee = data.without_log().serve();
    levee.connect().run("SET k unsaved").is_ok();
    data.write("dump.rdb", snapshot_with("restored"));

    stop(levee).succeeded().says(text(&kept(&data)));

    data.starts_with("restored");
    assert_keeps(&data, "unsaved");
}
