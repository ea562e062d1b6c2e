//! Messages, and the keyspace notifications that travel as messages.

use super::run_each;
use crate::support::{Config, Levee, Value};

#[test]
fn a_message_reaches_each_kind_of_subscription_in_its_clients_protocol() {
    let levee = Levee::start();
    let (mut old, mut new, mut publisher) =
        (levee.connect(), levee.connect_resp3(), levee.connect());
    old.run("SUBSCRIBE news").is("['subscribe', 'news', 1]");
    old.run("PSUBSCRIBE n[a-e]w?").is("['psubscribe', 'n[a-e]w?', 2]");
    old.run("SSUBSCRIBE news").is("['ssubscribe', 'news', 1]");
    new.run("SUBSCRIBE news").is("push['subscribe', 'news', 1]");

    Value::Array(publisher.pipeline(["PUBLISH news a", "SPUBLISH news b", "PUBLISH other c"]))
        .is("[3, 1, 0]");

    old.receive().is("['message', 'news', 'a']");
    old.receive().is("['pmessage', 'n[a-e]w?', 'news', 'a']");
    old.receive().is("['smessage', 'news', 'b']");
    new.receive().is("push['message', 'news', 'a']");
    publisher.run("PUBSUB NUMSUB news other").is("['news', 2, 'other', 0]");
    publisher.run("PUBSUB CHANNELS n*").is("['news']");
    publisher.run("PUBSUB SHARDCHANNELS x*").is("[]");
    publisher.run("PUBSUB NUMPAT").is(1);

    drop((old, new));
    publisher.run_until("PUBLISH news d", 0);
}

#[test]
fn under_resp2_a_subscriber_can_do_little_else_until_it_unsubscribes() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SUBSCRIBE news");

    client.run("GET key").is_error("ERR Can't execute 'get'");
    client.run("PING").is("['pong', '']");

    client.run("UNSUBSCRIBE").is("['unsubscribe', 'news', 0]");
    client.run("PUNSUBSCRIBE").is("['punsubscribe', nil, 0]");
    client.run("GET key").is("nil");
}

#[test]
fn a_clients_own_message_comes_after_its_transactions_reply_and_not_inside_it() {
    let levee = Levee::start();
    let mut client = levee.connect_resp3();
    client.run("SUBSCRIBE news");

    client.pipeline(["MULTI", "PUBLISH news text", "PING", "EXEC"])[3].is("[1, +PONG]");

    client.receive().is("push['message', 'news', 'text']");
}

#[test]
fn messages_keep_their_order_and_none_follows_the_end_of_its_subscription() {
    let levee = Levee::start();
    let mut subscriber = levee.connect();
    std::thread::scope(|scope| {
        let publisher = scope
            .spawn(|| run_each(&mut levee.connect(), 20_000, |it| format!("PUBLISH news {it}")));
        let mut last = -1;
        while !publisher.is_finished() {
            subscriber.run("SUBSCRIBE news").is("['subscribe', 'news', 1]");
            subscriber.send("UNSUBSCRIBE");
            for message in std::iter::repeat_with(|| subscriber.receive())
                .take_while(|it| it[0].text() == "message")
            {
                let number = message[2].text().parse().unwrap();
                assert!(std::mem::replace(&mut last, number) < number);
            }
        }
    });
}

#[test]
fn notifications_name_the_key_and_the_event_of_just_the_classes_asked_for() {
    let levee = Config::new().set("engine.notify_keyspace_events", "KElx").serve();
    let (mut subscriber, mut client) = (levee.connect(), levee.connect());
    subscriber.run("PSUBSCRIBE __key*");

    client.pipeline(["SELECT 3", "SET ignored 1", "RPUSH list a", "PEXPIRE list 1"]);

    let heard = subscriber.receive_many(4).into_iter().map(|it| it.texts()[2..].join(" "));
    assert_eq!(
        heard.collect::<Vec<_>>(),
        [
            "__keyspace@3__:list rpush",
            "__keyevent@3__:rpush list",
            "__keyspace@3__:list expired",
            "__keyevent@3__:expired list"
        ]
    );
}

#[test]
fn all_subscribers_hear_rival_publishers_in_one_order() {
    const MESSAGES: usize = 5000;
    let levee = Levee::start();
    let mut subscribers: Vec<_> = (0..8).map(|_| levee.connect()).collect();
    for subscriber in &mut subscribers {
        subscriber.run("SUBSCRIBE news");
    }

    std::thread::scope(|scope| {
        for (name, mut publisher) in ["a", "b"].map(|name| (name, levee.connect())) {
            scope.spawn(move || {
                run_each(&mut publisher, MESSAGES, |_| format!("PUBLISH news {name}"))
            });
        }
    });

    let heard: Vec<_> = subscribers.iter_mut().map(|it| it.receive_many(2 * MESSAGES)).collect();
    assert!(heard.iter().all(|order| *order == heard[0]));
}
