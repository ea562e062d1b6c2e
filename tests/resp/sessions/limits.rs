//! Limits on clients: how many, how idle, and how far behind.

use rustix::process::Resource;

use super::run_each;
use crate::support::{Client, Command, Config, Levee, wait_until};

fn resident(client: &mut Client) -> usize {
    client.info("used_memory_rss").parse().unwrap()
}

#[test]
fn a_client_beyond_maxclients_is_told_so_until_another_leaves() {
    let levee = Config::new().set("engine.maxclients", 2).serve();
    let (mut first, mut second) = (levee.connect(), levee.connect());
    first.run("PING");
    second.run("PING");

    let mut third = levee.connect();
    third.receive().is_error("ERR max number of clients reached");
    assert!(third.is_closed_by_server());

    drop(second);
    first.wait_for_info("connected_clients", 1);
    levee.connect().run("PING").is("+PONG");
    assert_eq!(first.info("rejected_connections"), "1");
}

#[test]
fn clients_are_refused_while_there_are_still_descriptors_to_save_with() {
    let levee = Levee::start();
    levee.process.limit(Resource::Nofile, Some(300));
    let mut clients = Vec::from_iter((128..300).map(|_| levee.connect()));
    clients.iter_mut().for_each(|client| _ = client.run("PING").is("+PONG"));
    let descriptors = format!("/proc/{}/fd", clients[0].info("process_id"));
    let open = || std::fs::read_dir(&descriptors).unwrap().count();
    let before = open();

    let mut refused = Vec::from_iter((0..20).map(|_| levee.connect()));

    for client in &mut refused {
        client.receive().is_error("ERR max number of clients reached");
        assert!(client.is_closed_by_server());
    }
    assert!(open() < before + refused.len() / 2, "their sockets linger");
    clients[0].run("SAVE").is_ok();
}

#[test]
fn timeout_closes_idle_clients_but_not_those_that_wait_for_the_server() {
    let levee = Config::new().set("engine.timeout", 1).serve();
    let (mut blocked, mut subscriber) = (levee.connect(), levee.connect());
    blocked.send("BLPOP queue 0");
    subscriber.run("SUBSCRIBE news");

    assert!(levee.connect().is_closed_by_server());

    levee.connect().pipeline(["RPUSH queue job", "PUBLISH news text"]);
    blocked.receive().is("['queue', 'job']");
    subscriber.receive().is("['message', 'news', 'text']");
}

#[test]
fn timeout_closes_a_client_that_is_no_longer_served_because_it_does_not_read() {
    let levee = Config::new().set("engine.timeout", 1).serve();
    let mut stuck = levee.connect();
    stuck.run("SETRANGE key 1000000 x");

    stuck.send_all(["GET key"; 400]);

    levee.connect().wait_for_info("connected_clients", 1);
}

#[test]
fn a_subscriber_that_does_not_read_is_dropped_by_default_and_holds_up_nobody() {
    let levee = Levee::start();
    let (mut stuck, mut publisher) = (levee.connect(), levee.connect());
    stuck.run("SUBSCRIBE news");
    let publish = Command::from("PUBLISH news").arg(vec![b'x'; 1 << 20]);

    let delivered = (0..200).take_while(|_| publisher.run(&publish).integer() == 1).count();

    assert!((32..200).contains(&delivered), "{delivered}");
    assert_eq!(publisher.info("client_output_buffer_limit_disconnections"), "1");
}

#[test]
fn an_ordinary_client_is_dropped_at_the_hard_limit_or_after_a_time_over_the_soft_one() {
    for limit in ["normal 1mb 0 0", "normal 0 1mb 1"] {
        let levee = Config::new().set("engine.client_output_buffer_limit", limit).serve();
        let (mut stuck, mut observer) = (levee.connect(), levee.connect());
        stuck.run("SETRANGE key 30000 x");

        stuck.send_all(["GET key"; 1000]);

        observer.wait_for_info("client_output_buffer_limit_disconnections", 1);
        observer.wait_for_info("connected_clients", 1);
    }
}

#[test]
fn a_request_or_a_transaction_over_the_query_buffer_limit_closes_its_connection() {
    let levee = Config::new().set("engine.client_query_buffer_limit", "1mb").serve();
    let set = |len| Command::from("SET key").arg(vec![b'x'; len]).bytes();
    for requests in [
        set(2 << 20),
        [b"MULTI\r\n".to_vec(), set(10_000).repeat(200), b"EXEC\r\n".to_vec()].concat(),
    ] {
        let mut client = levee.connect();

        client.try_write(requests);

        wait_until("the connection is closed", || client.try_receive().is_err());
    }
    levee.connect().run("DBSIZE").is(0);
}

#[test]
fn a_reply_that_would_be_enormous_is_an_error_and_the_connection_lives() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SETRANGE key 30000 x");

    let reply = client.run(Command::from("MGET").args(vec!["key"; 100_000]));

    reply.is_error("ERR the reply would be larger than 1 GB");
    client.run("PING").is("+PONG");
}

#[test]
fn a_new_output_limit_applies_to_a_subscriber_that_has_been_silent_since() {
    let levee = Config::new().set("engine.client_output_buffer_limit", "pubsub 1kb 0 0").serve();
    let (mut subscriber, mut publisher) = (levee.connect(), levee.connect());
    subscriber.run("SUBSCRIBE news");
    let publish = Command::from("PUBLISH news").arg(vec![b'x'; 2000]);

    publisher.run("CONFIG SET client-output-buffer-limit 'pubsub 0 0 0'").is_ok();
    publisher.run(&publish).is(1);

    subscriber.receive();
    subscriber.run("PING").is("['pong', '']");
}

#[test]
fn a_subscriber_that_is_dropped_for_one_large_message_is_counted() {
    let levee = Config::new().set("engine.client_output_buffer_limit", "pubsub 1kb 0 0").serve();
    let (mut subscriber, mut publisher) = (levee.connect(), levee.connect());
    subscriber.run("SUBSCRIBE news");

    publisher.run(Command::from("PUBLISH news").arg(vec![b'x'; 2000])).is(1);

    publisher.wait_for_info("connected_clients", 1);
    assert_eq!(publisher.info("client_output_buffer_limit_disconnections"), "1");
}

#[test]
fn a_client_that_sends_faster_than_it_is_served_is_slowed_and_not_dropped() {
    let levee = Config::new().set("engine.client_query_buffer_limit", "1mb").serve();
    let mut client = levee.connect();

    let sent = client.send_all((0..200_000).map(|_| "INCR a-counter-with-a-long-name"));

    client.receive_many(sent).last().unwrap().is(sent);
}

#[test]
fn an_idle_node_gives_the_memory_of_a_flush_back_to_the_system() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let value = "x".repeat(1000);
    run_each(&mut client, 50_000, |it| format!("SET key:{it} {value}"));
    let full = resident(&mut client);

    client.run("FLUSHALL");

    let status = format!("/proc/{}/statm", client.info("process_id"));
    wait_until("the memory is given back", || {
        let pages: usize =
            std::fs::read_to_string(&status).unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        pages * 4096 < full - (30 << 20)
    });
}

#[test]
fn idle_clients_give_back_the_room_of_their_large_requests_and_messages() {
    let levee = Levee::start();
    let (mut publisher, text) = (levee.connect(), vec![b'x'; 200_000]);
    let before = resident(&mut publisher);
    let mut clients = Vec::from_iter((0..300).map(|_| levee.connect()));

    for client in &mut clients {
        client.run(Command::from("EXISTS").arg(&text)).is(0);
        client.run("SUBSCRIBE news");
    }
    publisher.run(Command::from("PUBLISH news").arg(&text)).is(clients.len());
    clients.iter_mut().for_each(|client| _ = client.receive());

    wait_until("the room is given back", || resident(&mut publisher) < before + (40 << 20));
}
