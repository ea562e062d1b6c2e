//! CLIENT.

use crate::support::{Client, Config, Levee};

/// Some fields of a client's line in CLIENT LIST.
fn listed(asker: &mut Client, id: i64, names: &str) -> String {
    let line = asker.run(&*format!("CLIENT LIST ID {id}"));
    let is_wanted = |field: &&str| names.split(' ').any(|it| field.split('=').next() == Some(it));
    Vec::from_iter(line.text().split_whitespace().filter(is_wanted)).join(" ")
}

fn with_id(levee: &Levee) -> (Client, i64) {
    let mut client = levee.connect();
    let id = client.run("CLIENT ID").integer();
    (client, id)
}

#[test]
fn the_list_shows_how_each_connection_stands() {
    let levee = Levee::start();
    let ((mut client, id), mut asker) = (with_id(&levee), levee.connect());

    client.pipeline([
        "CLIENT SETNAME me",
        "CLIENT SETINFO lib-name lib",
        "CLIENT SETINFO LIB-VER 1",
    ]);
    client.pipeline(["SELECT 4", "CLIENT NO-EVICT on", "WATCH a b", "MULTI", "GET a"]);
    assert_eq!(
        listed(&mut asker, id, "name flags db multi watch cmd lib-name lib-ver"),
        "name=me flags=xe db=4 multi=1 watch=2 cmd=get lib-name=lib lib-ver=1"
    );
    client.pipeline(["RESET", "HELLO 3", "CLIENT TRACKING on", "PSUBSCRIBE news.*"]);
    assert_eq!(
        listed(&mut asker, id, "name flags psub multi redir resp"),
        "name= flags=Pt psub=1 multi=-1 redir=0 resp=3"
    );

    assert_eq!(asker.run("CLIENT LIST").text().lines().count(), 2);
    assert!(asker.run("CLIENT LIST TYPE pubsub").text().starts_with(&format!("id={id} ")));
    assert!(asker.run("CLIENT INFO").text().contains(" cmd=client|info "));
    client.run("CLIENT GETNAME").is("null");
    client.run("CLIENT SETNAME 'two words'").is_error("ERR Client names cannot");
}

#[test]
fn kill_closes_those_that_pass_every_filter() {
    let levee = Levee::start();
    let ((mut first, first_id), mut second) = (with_id(&levee), levee.connect());
    let (mut subscriber, mut killer) = (levee.connect(), levee.connect());
    second.run("PING");
    subscriber.run("SUBSCRIBE news");

    killer.run(&*format!("CLIENT KILL ID {first_id} TYPE pubsub")).is(0);
    killer.run(&*format!("CLIENT KILL {}", second.local_address())).is_ok();
    killer.run(&*format!("CLIENT KILL {}", second.local_address())).is("-ERR No such client");
    killer.run("CLIENT KILL TYPE pubsub").is(1);
    killer.run(&*format!("CLIENT KILL LADDR {} USER default", levee.address)).is(1);
    killer.run("CLIENT KILL TYPE normal SKIPME no").is(1);

    for client in [&mut first, &mut second, &mut subscriber, &mut killer] {
        assert!(client.is_closed_by_server());
    }
}

#[test]
fn nothing_is_popped_for_a_client_that_has_been_killed() {
    let levee = Levee::start();
    let ((mut waiter, id), mut killer) = (with_id(&levee), levee.connect());
    waiter.send("BLPOP list 0");
    killer.wait_for_info("blocked_clients", 1);

    let replies = killer.pipeline([&*format!("CLIENT KILL ID {id}"), "RPUSH list a", "LLEN list"]);

    replies[2].is(1);
}

#[test]
fn unblock_ends_a_wait_as_a_timeout_or_as_an_error() {
    let levee = Levee::start();
    let ((mut waiter, id), mut other) = (with_id(&levee), levee.connect());

    for (reason, expected) in
        [("", "nil-array"), ("ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK")]
    {
        waiter.send("BLPOP list 0");
        other.run_until(&*format!("CLIENT UNBLOCK {id} {reason}"), 1);
        waiter.receive().is(expected);
    }
    other.run(&*format!("CLIENT UNBLOCK {id}")).is(0);
}

#[test]
fn replies_can_be_skipped_or_turned_off_but_messages_still_come() {
    let levee = Levee::start();
    let (mut client, mut other) = (levee.connect_resp3(), levee.connect());

    client.send_all(["CLIENT REPLY SKIP", "INCR n", "INCR n"]);
    client.receive().is(2);
    client.send_all(["CLIENT REPLY OFF", "INCR n", "NONSENSE", "SUBSCRIBE news", "BLPOP list 0"]);
    client.receive().items()[0].is("'subscribe'");
    other.wait_for_info("blocked_clients", 1);
    other.pipeline(["RPUSH list a", "PUBLISH news hello"]);
    client.receive().items()[2].is("'hello'");

    client.run("CLIENT REPLY ON").is_ok();
    client.run("GET n").is("'3'");
    client.run("BLPOP list 0.001").is("null");
}

#[test]
fn with_no_touch_only_touch_counts_as_a_use() {
    let levee = Config::new()
        .set("engine.maxmemory_policy", "allkeys-lfu")
        .set("engine.lfu_log_factor", 0)
        .set("engine.lfu_decay_time", 0)
        .serve();
    let mut client = levee.connect();

    client.pipeline(["SET k v", "CLIENT NO-TOUCH on", "GET k", "GET k", "TOUCH k"]);
    client.run("OBJECT FREQ k").is(6);
    client.pipeline(["CLIENT NO-TOUCH off", "GET k"]);
    client.run("OBJECT FREQ k").is(7);
}
