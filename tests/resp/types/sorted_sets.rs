//! Sorted sets that are too large for the random commands to build, and clients that wait on them.

use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Both, waiting};
use crate::support::{Client, Levee, Reference};

/// A ZADD of about `count` members, with many equal scores.
fn fill(key: &str, count: usize, rng: &mut SmallRng) -> String {
    let pair = |_| format!(" {} {}", rng.random_range(0..1000), member(rng));
    format!("ZADD {key}{}", (0..count).map(pair).collect::<String>())
}

/// Short, long, or the spelling of an integer.
fn member(rng: &mut SmallRng) -> String {
    match rng.random_range(0..8000) {
        number if number % 50 == 0 => format!("{number:x<3000}"),
        number if number % 3 == 0 => number.to_string(),
        number => format!("player:{number}"),
    }
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn a_large_set_answers_as_the_reference_does_while_it_changes() {
    let (mut both, rng) = (Both::start(), &mut SmallRng::seed_from_u64(1));
    both.agree_on([fill("board", 6000, rng)]);
    both.agree_on((0..3000).map(|_| {
        let (score, rank) = (rng.random_range(-5..1005), rng.random_range(-5000..5000));
        let (few, member) = (rng.random_range(0..12), member(rng));
        let (higher, later) = (score + few, rank + few);
        match rng.random_range(0..16) {
            0..3 => fill("board", 10, rng),
            3 => format!("ZINCRBY board {few} {member}"),
            4 => format!("ZREM board {member}"),
            5 => format!("ZREVRANK board {member}"),
            6 => format!("ZCOUNT board ({score} {}", rng.random_range(0..1000)),
            7 => format!("ZRANGE board {rank} {later} WITHSCORES"),
            8 => format!("ZRANGE board {rank} {later} REV"),
            9 => format!("ZRANGE board {score} +inf BYSCORE LIMIT {} {few}", rank / 4 + 1250),
            10 => format!("ZRANGE board ({higher} {score} BYSCORE REV LIMIT {few} 20"),
            11 => format!("ZREMRANGEBYRANK board {rank} {later}"),
            12 => format!("ZREMRANGEBYSCORE board {score} {score}"),
            13 => format!("ZPOPMIN board {few}"),
            14 => format!("ZPOPMAX board {few}"),
            _ => format!("ZADD board GT CH {score} {member}"),
        }
    }));
    both.agree_on(["COPY board copy", "ZREMRANGEBYRANK board 3 -3", "ZRANGE board 0 -1"]);
    both.agree_on(["ZRANGE copy 0 -1 WITHSCORES", "ZPOPMAX copy 100000", "EXISTS copy"]);
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn large_sets_combine_as_on_the_reference() {
    let (mut both, rng) = (Both::start(), &mut SmallRng::seed_from_u64(2));
    both.agree_on([fill("large", 4000, rng), fill("medium", 1500, rng), fill("small", 40, rng)]);
    let integers: String = (0..500).map(|it| format!(" {}", it * 9)).collect();
    let members: String = (0..3000).map(|_| format!(" {}", member(rng))).collect();
    both.agree_on([format!("SADD integers{integers}"), format!("SADD plain{members}")]);

    for sources in ["large medium plain", "medium large small", "plain integers large"] {
        for command in [
            format!("ZUNIONSTORE out 3 {sources} WEIGHTS 2 -3 5"),
            format!("ZINTERSTORE out 3 {sources} AGGREGATE MAX"),
            format!("ZDIFFSTORE out 3 {sources}"),
        ] {
            both.agree_on([&command, "ZRANGE out 0 -1 WITHSCORES"]);
        }
        both.agree_on([format!("ZINTERCARD 3 {sources}")]);
    }
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn ranges_by_name_agree_with_the_reference_unless_a_large_set_is_out_of_order() {
    let (mut both, rng) = (Both::start(), &mut SmallRng::seed_from_u64(3));
    let zadd = |key: &str, count, score: fn(u32) -> u32| {
        let pairs = (0..count).map(|it| format!(" {} {:04}", score(it), it * (5000 / count)));
        format!("ZADD {key}{}", pairs.collect::<String>())
    };
    both.agree_on([zadd("equal", 5000, |_| 0), zadd("rising", 2500, |it| it / 3)]);
    both.agree_on([zadd("jumbled", 20, |it| it * 7 % 5)]);
    for key in ["equal", "rising", "jumbled"].repeat(100) {
        let [low, high] = ["[", "("].map(|it| format!("{it}{}", rng.random_range(0..5000)));
        both.agree_on([
            format!("ZLEXCOUNT {key} {low} {high}"),
            format!("ZRANGEBYLEX {key} {low} {high} LIMIT 0 10"),
            format!("ZREVRANGEBYLEX {key} {high} {low} LIMIT 0 10"),
        ]);
    }
}

#[test]
fn a_large_set_is_scanned_whole_and_sampled_without_repeats() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.pipeline((0..2000).map(|it| format!("ZADD set 0.1 member:{it}")));

    let (mut met, mut cursor) = (BTreeSet::new(), String::from("0"));
    while met.is_empty() || cursor != "0" {
        let page = client.run(["ZSCAN", "set", &cursor, "COUNT", "50"]);
        for pair in page.items()[1].texts().chunks(2) {
            assert_eq!(pair[1], "0.10000000000000001");
            met.insert(pair[0].to_owned());
        }
        cursor = page.items()[0].text().into();
    }
    assert_eq!(met.len(), 2000);

    for count in [100, 1900] {
        let sample = client.run(format!("ZRANDMEMBER set {count}"));
        let distinct = sample.texts().into_iter().filter(|it| met.contains(*it));
        assert_eq!(distinct.collect::<BTreeSet<_>>().len(), count);
    }
}

#[test]
fn waiting_clients_pop_in_the_order_in_which_they_came() {
    let levee = Levee::start();
    let mut writer = levee.connect();
    let requests = ["BZPOPMAX other jobs 0", "BZMPOP 0 1 jobs MIN COUNT 2", "BZPOPMIN jobs 0"];
    let mut waiting = waiting(&levee, requests);

    writer.run("ZADD jobs 1 a 2 b 3 c").is(3);
    waiting[0].receive().is("['jobs', 'c', '3']");
    waiting[1].receive().is("['jobs', [['a', '1'], ['b', '2']]]");
    writer.wait_for_info("blocked_clients", 1);

    writer.run("SADD plain d").is(1);
    writer.run("ZUNIONSTORE jobs 1 plain WEIGHTS 4").is(1);
    waiting[2].receive().is("['jobs', 'd', '4']");
    writer.run("EXISTS jobs").is(0);
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn changes_are_announced_as_the_reference_announces_them() {
    let (levee, reference) = (Levee::start(), Reference::start());
    let script = "CONFIG SET notify-keyspace-events EA; ZADD z 1 a 2 b 3 c 4 d 5 e 6 f 7 g 8 h;
        ZADD z 1 a; ZADD z XX 1 x; ZINCRBY z 0 a; ZINCRBY z 0.5 a; ZADD z INCR -0.5 a;
        ZRANGESTORE out z 0 1; ZRANGESTORE out z 9 9; ZUNIONSTORE out 1 z; ZINTERSTORE out 1 z;
        ZDIFFSTORE out 1 z; ZDIFFSTORE out 2 z z; ZREM z x; ZREM z a; ZREMRANGEBYRANK z 0 0;
        ZREMRANGEBYSCORE z 3 3; ZREMRANGEBYSCORE z 3 3; ZREMRANGEBYLEX z [d [d; ZPOPMIN z 0;
        ZPOPMIN z; BZPOPMAX z 0; ZMPOP 1 z MAX COUNT 5; GEOADD g 1 1 a; GEORADIUS g 1 1 1 km STORE out;
        GEOSEARCHSTORE out g FROMMEMBER a BYRADIUS 1 m; GEORADIUS z 1 1 1 km STORE out; SET end 1";
    let [ours, theirs] = [levee.address, reference.address].map(|address| {
        let mut listener = Client::connect(address);
        listener.run("PSUBSCRIBE __keyevent@0__:*");
        Client::connect(address).pipeline(script.split(';'));
        let events = std::iter::repeat_with(|| listener.receive().texts()[2..].join(" "));
        events.take_while(|it| !it.ends_with(":set end")).collect::<Vec<_>>()
    });
    assert_eq!(ours, theirs);
    assert_eq!(ours.len(), 21);
}
