use super::run_each;
use crate::support::Levee;

#[test]
fn keys_that_nobody_reads_expire_and_give_their_memory_back() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SELECT 5");
    let used =
        |client: &mut crate::support::Client| client.info("used_memory").parse::<usize>().unwrap();
    let before = used(&mut client);

    run_each(&mut client, 100_000, |it| format!("SET key:{it} value PX {}", 1 + it % 500));
    client.pipeline(["SET lasting 1", "SET later 1 EX 1000"]);

    client.run_until("DBSIZE", 2);
    assert_eq!(client.info("expired_keys"), "100000");
    assert!(used(&mut client) < before + 10_000);
}

#[test]
fn time_stands_still_in_a_transaction() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let mut commands = vec!["MULTI", "SET key 1 PX 1"];
    commands.extend(vec!["INCR slow"; 20_000]);
    commands.extend(["GET key", "EXEC"]);

    let replies = client.pipeline(commands).pop().unwrap();

    replies.items().last().unwrap().is("'1'");
}
