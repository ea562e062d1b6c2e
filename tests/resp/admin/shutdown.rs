//! SHUTDOWN.

use super::busy_server;
use crate::support::Levee;

#[test]
fn shutdown_stops_the_node_unless_it_cannot_do_as_asked() {
    let mut levee = Levee::start();
    let (mut client, mut waiter, mut writer) = (levee.connect(), levee.connect(), levee.connect());
    waiter.send("BLPOP list 0");
    client.wait_for_info("blocked_clients", 1);
    client.run("CLIENT PAUSE 1000000 WRITE").is_ok();
    writer.send("SET k v");
    client.wait_for_info("blocked_clients", 2);

    client.run("SHUTDOWN SAVE NOSAVE").is("-ERR syntax error");
    client.run("SHUTDOWN ABORT").is("-ERR No shutdown in progress.");
    client.pipeline(["MULTI", "SHUTDOWN", "EXEC"])[2].is_error("EXECABORT");
    client.send("SHUTDOWN");

    assert!(client.is_closed_by_server());
    levee.process.wait().succeeded().never_says("ran out of time");
}

#[test]
fn only_shutdown_nosave_ends_a_script_that_has_written() {
    let (mut levee, _runner) = busy_server();
    let mut client = levee.connect();

    client.run("SHUTDOWN").is_error("BUSY");
    client.send("SHUTDOWN NOSAVE");

    levee.process.wait().succeeded().never_says("ran out of time");
}
