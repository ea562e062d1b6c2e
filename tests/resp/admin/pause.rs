//! CLIENT PAUSE.

use std::time::{Duration, Instant};

use crate::support::{Levee, wait_until};

#[test]
fn a_pause_of_writes_holds_back_all_that_could_write_and_nothing_else() {
    let levee = Levee::start();
    let (mut operator, mut in_transaction) = (levee.connect(), levee.connect());
    in_transaction.pipeline(["MULTI", "INCR n"]);

    operator.run("CLIENT PAUSE 1000000 WRITE").is_ok();
    in_transaction.send("EXEC");
    let mut writers = ["INCR n", "PUBLISH news x", "EVAL 'return 1' 0"].map(|request| {
        let mut writer = levee.connect();
        writer.send(request);
        writer
    });

    operator.wait_for_info("blocked_clients", 4);
    operator.pipeline(["MULTI", "GET n", "EXEC"])[2].is("[nil]");
    operator.run("EVAL_RO 'return 1' 0").is(1);
    operator.run("CLIENT UNPAUSE").is_ok();
    writers.iter_mut().for_each(|writer| _ = writer.receive().integer());
    in_transaction.receive();
    operator.run("GET n").is("'2'");
    assert_eq!(operator.info("blocked_clients"), "0");
    assert!(operator.info("cmdstat_incr").starts_with("calls=2,"));
}

#[test]
fn a_write_whose_client_leaves_during_a_pause_never_runs() {
    let levee = Levee::start();
    let (mut operator, mut writer) = (levee.connect(), levee.connect());
    operator.run("CLIENT PAUSE 1000000 WRITE").is_ok();
    writer.send_all(["SET k v"; 2000]);
    operator.wait_for_info("blocked_clients", 1);

    drop(writer);

    operator.wait_for_info("connected_clients", 1);
    operator.pipeline(["CLIENT UNPAUSE", "GET k"])[1].is("nil");
}

#[test]
fn a_pause_of_everything_lasts_for_its_time() {
    let levee = Levee::start();
    let (mut operator, mut other, began_at) = (levee.connect(), levee.connect(), Instant::now());

    operator.run("CLIENT PAUSE 200").is_ok();
    other.run("PING").is("+PONG");

    assert!(began_at.elapsed() >= Duration::from_millis(200));
}

#[test]
fn nothing_expires_or_is_evicted_during_a_pause() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.pipeline([
        "MULTI",
        "SET brief 1 PX 1",
        "SET other 1",
        "CLIENT PAUSE 1000000 WRITE",
        "EXEC",
    ]);
    client.run("CONFIG SET maxmemory-policy allkeys-random maxmemory 1").is_ok();

    // A rate takes two ticks of upkeep.
    client.run("CONFIG RESETSTAT").is_ok();
    wait_until("upkeep has run", || client.info("instantaneous_ops_per_sec") != "0");

    client.run("DBSIZE").is(2);
    client.run("CLIENT UNPAUSE").is_ok();
    client.run_until("DBSIZE", 0);
}
