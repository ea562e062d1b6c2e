//! Lists where random commands do not reach: clients that wait, and lists of many chunks.

use super::waiting;
use crate::support::{Client, Command, Levee, Reference};

fn started() -> (Levee, Client) {
    let levee = Levee::start();
    let client = levee.connect();
    (levee, client)
}

#[test]
fn waiters_are_served_in_the_order_that_they_came() {
    let (levee, mut client) = started();
    let [mut first, mut second, mut third, mut last] =
        waiting(&levee, ["BRPOP q 0", "BLMPOP 0 1 q LEFT COUNT 2", "BLPOP q 0", "BLPOP q 0"]);

    client.run("RPUSH q a b c d").is(4);

    first.receive().is("['q', 'd']");
    second.receive().is("['q', ['a', 'b']]");
    third.receive().is("['q', 'c']");
    client.wait_for_info("blocked_clients", 1);
    client.run("RPUSH q e").is(1);
    last.receive().is("['q', 'e']");
}

#[test]
fn a_pop_that_follows_a_push_does_not_overtake_a_waiter() {
    let (levee, mut client) = started();
    let [mut waiter] = waiting(&levee, ["BLPOP q 0"]);

    let replies = client.pipeline(["RPUSH q a", "LPOP q", "EXISTS q"]);

    assert_eq!(format!("{replies:?}"), "[1, nil, 0]");
    waiter.receive().is("['q', 'a']");
}

#[test]
fn a_waiter_on_several_keys_is_served_once() {
    let (levee, mut client) = started();
    let [mut waiter] = waiting(&levee, ["BLPOP a b b c 0"]);

    client.pipeline(["RPUSH b 1 2", "RPUSH a 3"]);

    waiter.receive().is("['b', '1']");
    waiter.run("LRANGE b 0 -1").is("['2']");
    waiter.run("LRANGE a 0 -1").is("['3']");
}

#[test]
fn a_wait_ends_with_a_null_and_the_next_command_then_runs() {
    let (_levee, mut client) = started();
    let commands = ["BRPOP q 0.01", "BLMOVE q r LEFT LEFT 0.01", "BLMPOP 0.01 1 q LEFT"];

    let replies = client.pipeline(commands.into_iter().chain(["RPUSH q a", "LLEN q"]));

    assert_eq!(format!("{replies:?}"), "[nil-array, nil-array, nil-array, 1, 1]");
}

#[test]
fn one_push_runs_down_a_chain_of_moves() {
    let (levee, mut client) = started();
    let [mut last, mut middle, mut first] =
        waiting(&levee, ["BLPOP c 0", "BRPOPLPUSH b c 0", "BLMOVE a b LEFT RIGHT 0"]);

    let replies = client.pipeline(["RPUSH a job", "DBSIZE"]);

    assert_eq!(format!("{replies:?}"), "[1, 0]");
    first.receive().is("'job'");
    middle.receive().is("'job'");
    last.receive().is("['c', 'job']");
}

#[test]
fn a_circle_of_moves_comes_to_rest() {
    let (levee, mut client) = started();
    let waiters = waiting(&levee, ["BRPOPLPUSH a b 0", "BRPOPLPUSH b a 0"]);

    client.run("RPUSH a job").is(1);

    waiters.into_iter().for_each(|mut waiter| _ = waiter.receive().is("'job'"));
    client.run("KEYS *").is("['a']");
}

#[test]
fn a_move_to_the_wrong_type_fails_and_leaves_the_element_to_the_next_waiter() {
    let (levee, mut client) = started();
    let [mut mover, mut next] = waiting(&levee, ["BRPOPLPUSH q text 0", "BLPOP q 0"]);

    client.pipeline(["SET text 1", "RPUSH q job"]);

    mover.receive().is_error("WRONGTYPE");
    next.receive().is("['q', 'job']");
}

#[test]
fn a_waiter_sees_only_the_end_of_a_transaction() {
    let (levee, mut client) = started();
    let [mut waiter] = waiting(&levee, ["BLPOP q 0"]);

    client.pipeline(["MULTI", "RPUSH q gone", "DEL q", "EXEC"]);
    client.pipeline(["MULTI", "RPUSH q gone", "SET q text", "EXEC", "DEL q"]);
    let replies = client.pipeline(["MULTI", "LPUSH q a", "LPUSH q b", "LLEN q", "EXEC"]);

    replies[4].is("[1, 2, 2]");
    waiter.receive().is("['q', 'b']");
}

#[test]
fn a_list_wakes_a_waiter_however_it_comes_to_the_key() {
    let (levee, mut client) = started();
    for (database, arrival) in [
        (0, &["RENAME from q"][..]),
        (0, &["COPY from q"]),
        (0, &["SORT from STORE q"]),
        (1, &["RENAME from q", "MOVE q 0"]),
        (1, &["COPY from q DB 0"]),
        (1, &["RENAME from q", "SWAPDB 1 0"]),
    ] {
        let [mut waiter] = waiting(&levee, ["BLPOP q 0"]);
        client.pipeline(["FLUSHALL", &format!("SELECT {database}"), "RPUSH from 7"]);

        client.pipeline(arrival.iter().copied());

        waiter.receive().is("['q', '7']");
        client.wait_for_info("blocked_clients", 0);
    }
}

#[test]
fn a_waiter_that_has_gone_takes_nothing() {
    let (levee, mut client) = started();
    let [gone, mut staying] = waiting(&levee, ["BLPOP q 0", "BLPOP q 0"]);
    drop(gone);
    client.wait_for_info("blocked_clients", 1);

    client.run("RPUSH q a b").is(2);

    staying.receive().is("['q', 'a']");
    client.run("LRANGE q 0 -1").is("['b']");
}

#[test]
fn competing_workers_get_each_job_once_and_in_order() {
    const JOBS: i64 = 2000;
    let (levee, mut client) = started();
    let work = |mut worker: Client| {
        let next = || worker.run("BLPOP jobs 0")[1].text().parse::<i64>().ok();
        std::iter::from_fn(next).collect::<Vec<_>>()
    };
    let workers = [(); 4].map(|()| levee.connect()).map(|it| std::thread::spawn(move || work(it)));

    (0..JOBS).for_each(|job| _ = client.run(format!("RPUSH jobs {job}")));
    client.run("RPUSH jobs stop stop stop stop");

    let shares = workers.map(|worker| worker.join().unwrap());
    assert!(shares.iter().all(|share| share.is_sorted()));
    let mut done = shares.concat();
    done.sort_unstable();
    assert!(done.into_iter().eq(0..JOBS));
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn a_long_list_answers_as_the_reference_does() {
    let (levee, reference) = (Levee::start(), Reference::start());
    let element = |at: usize| match at % 1000 {
        0 => "x".repeat(9000),
        _ if at.is_multiple_of(7) => "seventh".into(),
        _ if at.is_multiple_of(2) => (at * 1000).to_string(),
        _ => format!("element:{at}"),
    };
    let fill = Command::from("RPUSH l").args((0..50_000).map(element));
    let commands = [
        "LINDEX l 31000",
        "LRANGE l 24500 26500",
        "LSET l 25000 short",
        "LINSERT l AFTER element:25001 new",
        "LPOS l seventh RANK -3000 COUNT 500 MAXLEN 23000",
        "LREM l -4000 seventh",
        "LREM l 900 seventh",
        "RPOP l 3000",
        "LMPOP 1 l LEFT COUNT 3000",
        "COPY l copy",
        "LTRIM l 15000 -15000",
        "LRANGE l 0 -1",
        "LRANGE copy 0 -1",
    ];

    let [ours, theirs] = [levee.connect(), reference.connect()].map(|mut client| {
        client.run(&fill).is(50_000);
        commands.map(|command| client.run(command))
    });

    ours.iter().zip(theirs).for_each(|(ours, theirs)| _ = ours.is(theirs));
}
