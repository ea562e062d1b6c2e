//! Writers keep an invariant over keys in many shards, while readers look for a moment when it fails.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::support::{Client, Command, Levee, Value};

const WRITERS: usize = 4;
const ROUNDS: usize = 300;

fn accounts() -> impl Iterator<Item = String> {
    (0..16).map(|number| format!("account:{number}"))
}

/// Each writer is given a number that no other round of any writer has.
fn race(
    levee: &Levee,
    write: impl Fn(&mut Client, usize) + Sync,
    read: impl Fn(&mut Client) + Sync,
) {
    let (start, is_over) = (Barrier::new(WRITERS + 2), AtomicBool::new(false));
    let connect = || {
        let client = levee.connect();
        start.wait();
        client
    };
    thread::scope(|scope| {
        let _stop_readers = scopeguard::guard((), |()| is_over.store(true, Relaxed));
        for _ in 0..2 {
            scope.spawn(|| {
                let mut client = connect();
                while !is_over.load(Relaxed) {
                    read(&mut client);
                }
            });
        }
        let (connect, write) = (&connect, &write);
        let writer = |number| {
            scope.spawn(move || {
                let mut client = connect();
                (0..ROUNDS).for_each(|round| write(&mut client, round * WRITERS + number));
            })
        };
        (0..WRITERS).map(writer).collect::<Vec<_>>().into_iter().for_each(|it| it.join().unwrap());
    });
}

fn balances(client: &mut Client) -> Vec<Vec<i64>> {
    let number = |it: &Value| if it.is_missing() { 0 } else { it.text().parse().unwrap() };
    let replies = client.pipeline((0..10).map(|_| Command::from("MGET").args(accounts())));
    replies.iter().map(|reply| reply.items().iter().map(number).collect()).collect()
}

#[test]
fn no_reader_sees_half_of_an_mset() {
    let levee = Levee::start();
    let mset = |number: usize| {
        Command::from("MSET").args(accounts().flat_map(|it| [it, number.to_string()]))
    };
    race(
        &levee,
        |client, number| _ = client.pipeline((0..5).map(|_| mset(number))),
        |client| {
            balances(client)
                .iter()
                .for_each(|all| assert!(all.iter().all(|it| *it == all[0]), "{all:?}"))
        },
    );
}

#[test]
fn no_reader_sees_half_of_a_transaction_or_of_a_script_on_undeclared_keys() {
    let levee = Levee::start();
    let transfer = |client: &mut Client, number: usize| {
        let (from, to) = (format!("account:{}", number % 16), format!("account:{}", number % 13));
        let script = "redis.call('decr', ARGV[1]) redis.call('incr', ARGV[2])";
        client.pipeline([
            Command::from("MULTI"),
            ["DECRBY", &from, "7"].into(),
            ["INCRBY", &to, "7"].into(),
            "EXEC".into(),
            ["EVAL", script, "0", &from, &to].into(),
        ]);
    };
    race(&levee, transfer, |client| {
        balances(client).iter().for_each(|all| assert_eq!(all.iter().sum::<i64>(), 0, "{all:?}"));
    });
    assert!(balances(&mut levee.connect())[0][15] < 0);
}

#[test]
fn a_key_that_is_renamed_about_is_always_in_just_one_place() {
    let levee = Levee::start();
    levee.connect().run("SET account:0 1");
    race(
        &levee,
        |client, number| {
            _ = client.pipeline(accounts().map(|it| format!("RENAME {it} account:{}", number % 16)))
        },
        |client| _ = client.run(Command::from("EXISTS").args(accounts())).is(1),
    );
}

#[test]
fn optimistic_increments_lose_nothing() {
    let levee = Levee::start();
    levee.connect().run("SET counter 0");
    let increment = |client: &mut Client, _| loop {
        let seen: i64 =
            client.pipeline(["WATCH counter", "GET counter"])[1].text().parse().unwrap();
        if !client.pipeline(["MULTI", &format!("SET counter {}", seen + 1), "EXEC"])[2].is_missing()
        {
            return;
        }
    };

    race(&levee, increment, |client| _ = client.run("GET counter"));

    levee.connect().run("GET counter").is(format!("'{}'", WRITERS * ROUNDS));
}

#[test]
fn each_job_reaches_just_one_worker_though_their_waits_keep_timing_out() {
    let levee = Levee::start();
    let work = |client: &mut Client| {
        let job = client.run("BLPOP first second 0.001");
        if !job.is_missing() {
            client.run(["SADD", "done", job[1].text()]).is(1);
        }
    };

    race(
        &levee,
        |client, number| {
            _ = client.run(format!("RPUSH {} {number}", ["first", "second"][number % 2]))
        },
        work,
    );

    let counts = levee.connect().pipeline(["LLEN first", "LLEN second", "SCARD done"]);
    assert_eq!(counts.iter().map(Value::integer).sum::<i64>(), (WRITERS * ROUNDS) as i64);
}
