//! CLIENT TRACKING.

use crate::support::{Client, Levee};

/// Makes a change, and returns the news that the tracked client has had since it was last asked.
fn news(tracked: &mut Client, writer: &mut Client, change: &str) -> String {
    writer.run(change);
    tracked.send("ECHO end");
    let news =
        std::iter::repeat_with(|| tracked.receive().to_string()).take_while(|it| it != "'end'");
    news.collect::<Vec<_>>().join(" ").replace("push['invalidate', ", "[")
}

#[test]
fn a_client_hears_once_of_a_change_to_each_key_that_it_has_read() {
    let levee = Levee::start();
    let (mut tracked, mut writer) = (levee.connect_resp3(), levee.connect());
    tracked.pipeline([
        "CLIENT TRACKING ON",
        "MGET a b",
        "EVAL \"return redis.call('get', 'c')\" 0",
    ]);

    assert_eq!(news(&mut tracked, &mut writer, "MSET a 1 c 1 d 1"), "[['a']] [['c']]");
    assert_eq!(news(&mut tracked, &mut writer, "SET a 2"), "");
    assert_eq!(news(&mut tracked, &mut writer, "FLUSHALL"), "[null]");

    tracked.pipeline(["SET brief 1 PX 300", "GET brief"]);
    tracked.receive().is("push['invalidate', ['brief']]");

    tracked.pipeline(["GET a", "CLIENT TRACKING OFF"]);
    assert_eq!(news(&mut tracked, &mut writer, "SET a 3"), "");
}

#[test]
fn optin_and_optout_take_the_next_command_or_transaction_as_the_exception() {
    let levee = Levee::start();
    for (mode, word, expected) in [("OPTIN", "YES", "[['a']] [['c']]"), ("OPTOUT", "NO", "[['b']]")]
    {
        let (mut tracked, caching) = (levee.connect_resp3(), format!("CLIENT CACHING {word}"));
        tracked.run(["CLIENT", "TRACKING", "ON", mode]).is_ok();
        tracked.pipeline([&caching, "GET a", "GET b", &caching, "MULTI", "PING", "GET c", "EXEC"]);

        assert_eq!(news(&mut tracked, &mut levee.connect(), "MSET a 1 b 1 c 1"), expected);
    }
}

#[test]
fn a_broadcast_covers_its_prefixes_and_noloop_leaves_out_the_clients_own_changes() {
    let levee = Levee::start();
    let (mut tracked, mut writer) = (levee.connect_resp3(), levee.connect());
    tracked
        .run("CLIENT TRACKING ON BCAST PREFIX user: PREFIX us")
        .is_error("ERR Prefix 'user:' overlaps");
    tracked.run("CLIENT TRACKING ON BCAST PREFIX user: NOLOOP").is_ok();
    tracked.run("SET user:1 own");

    assert_eq!(news(&mut tracked, &mut writer, "MSET user:2 x order:1 x"), "[['user:2']]");
    tracked
        .run("CLIENT TRACKINGINFO")
        .is("{'flags': set['on', 'bcast', 'noloop'], 'redirect': 0, 'prefixes': ['user:']}");
}

#[test]
fn under_resp2_the_news_goes_to_a_subscriber() {
    let levee = Levee::start();
    let (mut tracked, mut listener) = (levee.connect(), levee.connect());
    let id = listener.run("CLIENT ID").integer();
    listener.run("SUBSCRIBE __redis__:invalidate");
    tracked.run(format!("CLIENT TRACKING ON REDIRECT {id}")).is_ok();

    tracked.pipeline(["GET key", "SET key 1"]);

    listener.receive().is("['message', '__redis__:invalidate', ['key']]");
    tracked.run("CLIENT GETREDIR").is(id);
}

#[test]
fn what_a_blocked_read_is_woken_with_is_tracked_too() {
    let levee = Levee::start();
    let (mut tracked, mut writer) = (levee.connect_resp3(), levee.connect());
    tracked.run("CLIENT TRACKING ON");
    tracked.send("XREAD BLOCK 0 STREAMS log $");
    writer.wait_for_info("blocked_clients", 1);
    writer.run("XADD log * field 1");
    tracked.receive_many(2);

    assert_eq!(news(&mut tracked, &mut writer, "XADD log * field 2"), "[['log']]");
}

#[test]
fn keys_beyond_the_limit_are_reported_as_changed() {
    let levee = Levee::start();
    let (mut tracked, mut writer) = (levee.connect_resp3(), levee.connect());
    writer.run("CONFIG SET tracking-table-max-keys 2").is_ok();
    tracked.pipeline(["CLIENT TRACKING ON", "MGET a b c"]);
    tracked.receive().is("push['invalidate', ['a']]");

    writer.run("CONFIG SET tracking-table-max-keys 1").is_ok();

    tracked.receive().is("push['invalidate', ['b']]");
    assert_eq!(news(&mut tracked, &mut writer, "MSET a 1 b 1 c 1"), "[['c']]");
}
