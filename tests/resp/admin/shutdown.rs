//! SHUTDOWN.

use std::io::ErrorKind;

use super::busy_server;
use crate::support::{Command, Levee};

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

#[test]
fn a_client_that_goes_on_sending_during_a_stop_gets_the_replies_to_what_has_run() {
    let levee = Levee::start();
    let (mut client, mut idle) = (levee.connect(), levee.connect());
    client.run("SETRANGE key 30000000 x");
    client.send_all(["GET key", "INCR count"]);
    idle.run_until("GET count", "'1'");
    levee.connect().send("SHUTDOWN NOSAVE");
    assert!(idle.is_closed_by_server());

    client.send("INCR count");

    client.receive_many(2)[1].is(1);
    // A reset would have thrown away whatever was still on its way.
    assert_eq!(client.try_receive().unwrap_err().kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn a_subscriber_that_does_not_read_holds_up_no_stop() {
    let mut levee = Levee::start();
    let (mut stuck, mut publisher) = (levee.connect(), levee.connect());
    stuck.run("SUBSCRIBE news");
    publisher.run(Command::from("PUBLISH news").arg(vec![b'x'; 20 << 20])).is(1);

    publisher.send("SHUTDOWN");

    levee.process.wait().succeeded().never_says("ran out of time");
}
