//! The file has effects, and has them before the reply is sent.

use super::files::{Tail, copy_of, data_directory, journaling, levee_in};
use crate::support::{Command, Contents, Levee, wait_until};

fn start() -> (Levee, Tail) {
    let levee = journaling().threads(2).serve();
    let mut tail = Tail::of(&levee);
    assert_eq!(tail.run("SET first 1"), "SELECT 0; SET first 1");
    (levee, tail)
}

#[track_caller]
fn assert_replays(levee: &Levee) {
    let copy = copy_of(&data_directory(levee));
    let replayed = Contents::of(&mut levee_in(copy.path()).connect());
    replayed.assert_same_as(&Contents::of(&mut levee.connect()), "a replay");
}

#[test]
fn what_changes_nothing_is_not_written() {
    let (_levee, mut tail) = start();

    let nothing = "GET first; SET first 2 NX; DEL absent; LPUSH first a; SPOP absent;
        SORT absent STORE other; MULTI; GET first; EXEC; EVAL 'return 1' 0; PUBLISH news text";

    assert_eq!(tail.run(nothing), "");
}

#[test]
fn a_lifetime_is_written_as_a_deadline() {
    let (_levee, mut tail) = start();
    for (command, effect) in [
        ("SET a 1 EX 100 NX GET", "SET a 1 PXAT"),
        ("SETEX a 200 2", "SET a 2 PXAT"),
        ("INCRBYFLOAT a 0.5", "SET a 2.5 KEEPTTL"),
        ("GETEX a PX 300000", "PEXPIREAT a"),
        ("EXPIRE a 400 GT", "PEXPIREAT a"),
    ] {
        let (written, deadline) = (tail.run(command), tail.client.run("PEXPIRETIME a"));
        assert_eq!(written.trim_end_matches(&format!(" {deadline}")), effect);
    }
    assert_eq!(tail.run("EXPIRE a -1; SET first 2 PXAT 1"), "DEL a; DEL first");
}

#[test]
fn a_key_that_expires_is_deleted_once() {
    let (_levee, mut tail) = start();
    let written = tail.run("SELECT 2; SET a 1 PX 1; SET b 1 PX 1");

    tail.client.run_until("GET a", "nil");
    tail.client.run_until("DBSIZE", 0);

    let written = written + &tail.news();
    assert_eq!(["DEL a", "DEL b"].map(|it| written.matches(it).count()), [1, 1], "{written}");
}

#[test]
fn a_transaction_or_a_script_is_one_unit_even_if_it_fails() {
    let (_levee, mut tail) = start();
    let script = "redis.set_repl(redis.REPL_NONE) redis.call('incr', 'n') redis.call('select', 4)
        redis.call('incr', 'n') error()";

    assert_eq!(tail.run("MULTI; INCR n; LPOP n; EXEC"), "INCR n");
    assert_eq!(tail.run(&format!("EVAL \"{script}\" 0")), "MULTI; incr n; SELECT 4; incr n; EXEC");
    assert_eq!(
        tail.run(&format!("MULTI; DEL n; EVAL \"{script}\" 0; DEL n; EXEC")),
        "SELECT 0; MULTI; DEL n; incr n; SELECT 4; incr n; SELECT 0; DEL n; EXEC"
    );
}

#[test]
fn a_waiter_is_written_as_what_it_took_before_it_is_told() {
    let (levee, mut tail) = start();
    let mut waiters = [levee.connect(), levee.connect()];
    waiters[0].send("BLMOVE jobs done RIGHT LEFT 0");
    waiters[1].send("BLPOP other done 0");
    tail.client.wait_for_info("blocked_clients", 2);

    tail.client.send("RPUSH jobs one");
    waiters[1].receive().is("['done', 'one']");

    assert_eq!(tail.news(), "RPUSH jobs one; LMOVE jobs done RIGHT LEFT; LPOP done");
}

#[test]
fn a_large_pop_is_written_in_pieces_of_one_unit() {
    let (levee, mut tail) = start();
    tail.client.run(Command::from("SADD s").args((0..5000).map(|it| format!("member:{it}"))));
    tail.news();

    let written = tail.run("SPOP s 3000");

    assert!(written.starts_with("MULTI; SREM s") && written.ends_with("; EXEC"));
    assert_eq!(written.matches("SREM").count(), 3);
    assert_replays(&levee);
    assert_eq!(tail.run("SPOP s 9223372036854775807"), "DEL s");
}

#[test]
fn a_delivery_is_written_with_its_time_and_count() {
    let (_levee, mut tail) = start();
    tail.run("XADD x 1-1 f v; XADD x 1-2 f v; XGROUP CREATE x g 0");
    let time = |tail: &mut Tail| {
        let groups = tail.client.run("XINFO STREAM x FULL").field("groups").clone();
        groups[0].field("pending")[0][2].clone()
    };

    let written = tail.run("XREADGROUP GROUP g c STREAMS x >");
    let claim =
        format!("XCLAIM x g c 0 1-1 1-2 TIME {} RETRYCOUNT 1 FORCE JUSTID", time(&mut tail));
    let moved = "XGROUP SETID x g 1-2 ENTRIESREAD 2";
    assert_eq!(written, format!("MULTI; XGROUP CREATECONSUMER x g c; {claim}; {moved}; EXEC"));

    let written = tail.run("XREADGROUP GROUP g c COUNT 1 STREAMS x 0");
    let time = time(&mut tail);
    assert_eq!(written, format!("XCLAIM x g c 0 1-1 TIME {time} RETRYCOUNT 2 FORCE JUSTID"));
}

#[test]
fn evicted_keys_stay_away() {
    let config = journaling().set("engine.maxmemory_policy", "allkeys-random");
    let levee = config.set("engine.maxmemory", "300kb").threads(2).serve();
    let (mut client, value) = (levee.connect(), "v".repeat(500));

    client.pipeline((0..2000).map(|it| format!("APPEND key:{} {value}", it % 900)));
    client.run("CONFIG SET maxmemory 0").is_ok();

    wait_until("keys have been evicted", || client.info("evicted_keys") != "0");
    assert_replays(&levee);
}
