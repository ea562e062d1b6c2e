//! Rewrites of the append-only file: asked for, automatic, interrupted and failed.

use super::disk::Disk;
use super::{Data, rewrite, run_all};
use crate::support::{Client, Command, wait_until};

#[test]
fn writes_during_a_rewrite_are_answered_and_are_in_the_old_files_and_the_new() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.config().set("engine.appendfsync", "always")).serve();
    let mut client = levee.connect();
    run_all(&mut client, &["SELECT 3", "INCR k"]);

    disk.hang("2.base.rdb");
    client.run("BGREWRITEAOF").is("+Background append only file rewriting started");
    disk.wait_until_hanging();
    client.run("INCR k").is(2);
    let midway = data.copy();
    disk.mend();
    client.wait_for_info("aof_rewrites", 1);
    client.run("INCR k").is(3);

    drop(levee);
    midway.serve().connect().pipeline(["SELECT 3", "GET k"])[1].is("'2'");
    data.serve().connect().pipeline(["SELECT 3", "GET k"])[1].is("'3'");
    let ending = |name: &String| name.trim_start_matches("appendonly.aof.").to_owned();
    let endings = |data: &Data| Vec::from_iter(data.log_files().iter().map(ending));
    assert_eq!(endings(&midway), ["1.base.rdb", "1.incr.aof", "manifest"]);
    assert_eq!(endings(&data), ["2.base.rdb", "2.incr.aof", "manifest"]);
}

#[test]
fn a_kill_at_any_step_loses_nothing_repeats_nothing_and_leaves_no_litter() {
    let disk = Disk::new();
    disk.at_each_step(|syncs| {
        let data = Data::new();
        let levee = disk.attach(data.config().set("engine.appendfsync", "no")).serve();
        let (mut client, mut acknowledged) = (levee.connect(), 0);
        run_all(&mut client, &["SET k 0"]);
        disk.kill_after(syncs);
        let mut ask = |line: &str| {
            client.try_write(Command::from(line).bytes()).then(|| client.try_receive().ok())?
        };
        ask("BGREWRITEAOF");
        let was_killed = loop {
            acknowledged = ask("INCR k").map_or(acknowledged, |it| it.integer());
            match ask("INFO persistence") {
                Some(info) if !info.text().contains("aof_rewrites:1") => {}
                info => break info.is_none(),
            }
        };
        drop(levee);

        let found = data.serve().connect().run("INCRBY k 0").integer();
        assert!((acknowledged..=acknowledged + 1).contains(&found), "{found}, {acknowledged}");
        assert_eq!(data.log_files().len(), 3, "{:?}", data.log_files());
        was_killed
    });
}

#[test]
fn a_log_is_rewritten_once_it_has_grown_enough() {
    let data = Data::new();
    let levee = data.config().set("engine.auto_aof_rewrite_min_size", "20kb").serve();
    let mut client = levee.connect();
    client.run("CONFIG SET auto-aof-rewrite-percentage 0").is_ok();
    client.pipeline(vec!["INCR k"; 2000]);
    let size = |client: &mut Client| -> u64 { client.info("aof_current_size").parse().unwrap() };
    assert!(size(&mut client) > 40_000);
    assert_eq!(client.info("aof_rewrite_in_progress"), "0");

    client.run("CONFIG SET auto-aof-rewrite-percentage 100").is_ok();

    client.wait_for_info("aof_rewrites", 1);
    assert!(size(&mut client) < 1000);
    drop(levee);
    data.starts_with("2000");
}

#[test]
fn a_rewrite_that_fails_costs_no_write_and_leaves_nothing_behind() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.config()).serve();
    let (mut client, before) = (levee.connect(), data.log_files());

    for (failures, file) in (1..).zip(["2.base.rdb", "2.incr.aof", "note.draft", "2.base.rdb"]) {
        disk.fail(file);
        run_all(&mut client, &["BGREWRITEAOF"]);
        client.wait_for_info("aof_rewrites_consecutive_failures", failures);
        client.run("INCR k").is(failures);
        assert_eq!(data.log_files(), before);
    }
    assert_eq!(client.info("aof_last_bgrewrite_status"), "err");
    data.copy().starts_with("4");

    disk.mend();
    rewrite(&mut client);
    assert_eq!(client.info("aof_last_bgrewrite_status"), "ok");
}

#[test]
fn an_automatic_rewrite_that_fails_is_tried_again() {
    let (data, disk) = (Data::new(), Disk::new());
    let levee = disk.attach(data.config().set("engine.auto_aof_rewrite_min_size", 0)).serve();
    let mut client = levee.connect();
    disk.fail("2.base.rdb");
    client.pipeline(vec!["INCR k"; 100]);
    wait_until("it has failed", || client.info("aof_last_bgrewrite_status") == "err");

    disk.mend();

    client.wait_for_info("aof_rewrites", 1);
}
