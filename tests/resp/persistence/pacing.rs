//! Writes that outrun a snapshot's disk.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::Data;
use super::disk::Disk;

/// Makes or changes 240 MB of strings, each small enough to be copied for a snapshot.
const TOUCH_ALL: &str =
    "EVAL \"for key = 1, 8000 do redis.call('setrange', key, 30000, 'x') end\" 0";

#[test]
fn writes_wait_for_a_snapshot_that_is_far_behind_and_reads_do_not() {
    let (data, disk) = (Data::new(), Disk::new());
    let config = data.without_log().set("engine.rdbcompression", false);
    let levee = disk.attach(config.set("engine.rdbchecksum", false)).serve();
    let (mut writer, mut reader, is_over) =
        (levee.connect(), levee.connect(), AtomicBool::new(false));
    disk.hang("snapshot.draft");
    writer.pipeline([TOUCH_ALL, "BGSAVE", TOUCH_ALL])[2].is("nil");

    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                writer.run("SET k v").is_ok();
            }
        });
        scopeguard::defer!(is_over.store(true, Relaxed));
        reader.wait_for_info("blocked_clients", 1);
        reader.run("STRLEN 1").is(30001);
        disk.mend();
    });

    reader.wait_for_info("rdb_saves", 1);
}
