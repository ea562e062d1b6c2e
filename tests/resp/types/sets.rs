//! Large sets, and what is drawn from sets at random.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Client, Command, Levee, Value};

type Members = BTreeSet<String>;

fn fill(client: &mut Client, key: &str, members: impl Iterator<Item: ToString>) -> Members {
    let members: Members = members.map(|it| it.to_string()).collect();
    client.run(["DEL", key]);
    client.run(Command::from(["SADD", key]).args(&members)).is(members.len());
    members
}

#[track_caller]
fn distinct(reply: &Value) -> Members {
    let members: Members = reply.texts().into_iter().map(String::from).collect();
    assert_eq!(members.len(), reply.items().len(), "a member is repeated");
    members
}

/// An intset, a packed set, a packed one of long members, and a table.
fn of_each_layout() -> [Vec<String>; 4] {
    let named = |prefix: &str, len| (0..len).map(|it| format!("{prefix}{it}")).collect();
    [named("", 30), named("m", 30), named(&"m".repeat(70), 30), named("m", 150)]
}

/// Each member must come within six standard deviations of its share.
#[track_caller]
fn assert_fair(members: &Members, replies: &[Value]) {
    let mut tally = BTreeMap::<&str, f64>::new();
    replies.iter().flat_map(Value::texts).for_each(|it| *tally.entry(it).or_default() += 1.0);
    assert!(tally.keys().eq(members));
    let share = tally.values().sum::<f64>() / members.len() as f64;
    assert!(tally.values().all(|it| (it - share).abs() < 6.5 * share.sqrt()), "{tally:?}");
}

#[test]
fn random_members_are_fair_for_every_layout_and_count() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for members in of_each_layout() {
        let members = fill(&mut client, "set", members.iter());
        let len = members.len() as i64;
        for count in [1, 4, len - 5, -1, -200] {
            let rounds = (len * 100 / count.abs()) as usize;
            let replies = client.pipeline(vec![format!("SRANDMEMBER set {count}"); rounds]);
            assert_fair(&members, &replies);
            assert!(count < 0 || replies.iter().all(|it| distinct(it).len() as i64 == count));
        }
    }
}

#[test]
fn pops_are_fair_for_every_layout_and_count() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for members in of_each_layout() {
        let members = fill(&mut client, "set", members.iter());
        for count in [10, 18, members.len() - 2] {
            let round = ["COPY set popped REPLACE".into(), format!("SPOP popped {count}")];
            let rounds = round.iter().cycle().take(members.len() * 100 / count * 2);
            let replies: Vec<_> = client.pipeline(rounds).into_iter().skip(1).step_by(2).collect();
            assert_fair(&members, &replies);
        }
    }
}

#[test]
fn pops_take_each_member_of_a_large_set_once() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let mut left = fill(&mut client, "set", 0..8000);
    client.run("EXPIREAT set 4102444800").is(1);

    for (count, encoding) in [(2000, "hashtable"), (5000, "hashtable"), (900, "listpack")] {
        let popped = distinct(&client.run(format!("SPOP set {count}")));
        assert!(popped.len() == count && popped.is_subset(&left));
        left = &left - &popped;
        assert!(distinct(&client.run("SMEMBERS set")) == left);
        assert_eq!(client.run("OBJECT ENCODING set").text(), encoding);
        client.run("EXPIRETIME set").is(4_102_444_800_u64);
    }

    assert!(distinct(&client.run("SPOP set 9223372036854775807")) == left);
    client.run("EXISTS set").is(0);
}

/// Not for a stand-in: Redis tries to answer, and allocates until it is stopped.
#[test]
fn a_count_that_no_reply_could_hold_is_refused() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SADD set a").is(1);

    client.run("SRANDMEMBER set -9223372036854775807").is_error("ERR the reply would be larger");
    client.run("SRANDMEMBER set 9223372036854775807").is("['a']");
}

#[test]
fn sets_of_different_sizes_and_layouts_are_combined() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let mixed = (0..90).map(|it| if it % 2 == 0 { format!("{it}") } else { format!("0{it}") });
    let sets = [
        ("twos", fill(&mut client, "twos", (0..6000).step_by(2))),
        ("threes", fill(&mut client, "threes", (0..6000).step_by(3))),
        ("integers", fill(&mut client, "integers", -100..300)),
        ("mixed", fill(&mut client, "mixed", mixed)),
    ];

    for (one, first) in &sets {
        for (other, second) in &sets {
            let results =
                [("SINTER", first & second), ("SUNION", first | second), ("SDIFF", first - second)];
            for (command, expected) in results {
                let keys = format!("{one} {other} {other} {other}");
                assert!(
                    distinct(&client.run(format!("{command} {keys}"))) == expected,
                    "{command} {keys}"
                );
                client.run(format!("{command}STORE result {keys}")).is(expected.len());
                assert!(
                    distinct(&client.run("SMEMBERS result")) == expected,
                    "{command}STORE {keys}"
                );
            }
        }
    }
    client.run("SINTERCARD 2 twos threes").is(1000);
    client.run("SINTERCARD 2 twos threes LIMIT 10").is(10);
}

#[test]
fn an_intset_stays_sorted_as_its_integers_widen() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let edges = (7..64).step_by(8).flat_map(|bits| {
        let highest = i64::MAX >> (63 - bits);
        [highest, -highest - 1, highest.saturating_add(1), (-highest).saturating_sub(2)]
    });

    let mut added = BTreeSet::new();
    for integer in edges {
        client.run(format!("SADD set {integer}")).is(u8::from(added.insert(integer)));
        let sorted: Vec<_> = added.iter().map(i64::to_string).collect();
        assert_eq!(client.run("SMEMBERS set").texts(), sorted);
    }
    client.run("OBJECT ENCODING set").is("'intset'");
}
