//! `maxmemory`, under each policy.

use super::run_each;
use crate::support::{Client, Config, Levee, Value};

const LIMIT: usize = 1 << 20;
/// About 3,000 of these fit.
const VALUE: &str = const_format::str_repeat!("x", 300);

fn serve(policy: &str) -> (Levee, Client) {
    let levee =
        Config::new().set("engine.maxmemory", "1mb").set("engine.maxmemory_policy", policy).serve();
    let client = levee.connect();
    (levee, client)
}

fn fill(client: &mut Client, prefix: &str, count: usize, options: &str) -> Vec<Value> {
    run_each(client, count, |it| format!("SET {prefix}:{it} {VALUE} {options}"))
}

fn survivors(client: &mut Client, prefix: &str) -> usize {
    client.run(format!("KEYS {prefix}:*")).items().len()
}

fn assert_within_limit(client: &mut Client) {
    let used: usize = client.info("used_memory").parse().unwrap();
    assert!((LIMIT * 9 / 10..LIMIT + 4096).contains(&used), "{used}");
}

#[test]
fn without_eviction_a_full_memory_refuses_what_grows_and_changes_nothing() {
    let (_levee, mut client) = serve("noeviction");
    let stored =
        fill(&mut client, "key", 5000, "").iter().filter(|it| it.to_string() == "+OK").count();

    client.run("APPEND key:0 more").is_error("OOM command not allowed");
    let transaction = client.pipeline(["MULTI", "DEL key:0", "SET other 1", "EXEC"]);
    transaction[3].is_error("EXECABORT");
    client.run("STRLEN key:0").is(300);
    client.run("DBSIZE").is(stored);

    run_each(&mut client, 100, |it| format!("DEL key:{it}"));
    client.run("SET other 1").is_ok();
}

#[test]
fn every_evicting_policy_takes_all_writes_and_stays_within_the_limit() {
    for policy in [
        "allkeys-lru",
        "allkeys-lfu",
        "allkeys-random",
        "volatile-lru",
        "volatile-lfu",
        "volatile-random",
        "volatile-ttl",
    ] {
        let (_levee, mut client) = serve(policy);
        client.run("SELECT 2");
        fill(&mut client, "lasting", 1000, "");
        client.run("SELECT 0");

        fill(&mut client, "key", 6000, "EX 1000").iter().for_each(|it| _ = it.is_ok());

        assert_within_limit(&mut client);
        let volatile = survivors(&mut client, "key");
        client.run("SELECT 2");
        let lasting = survivors(&mut client, "lasting");
        assert_eq!(lasting == 1000, policy.starts_with("volatile"), "{policy} left {lasting}");
        assert_eq!(client.info("evicted_keys"), (7000 - lasting - volatile).to_string());
    }
}

#[test]
fn a_volatile_policy_with_no_volatile_key_left_refuses() {
    let (_levee, mut client) = serve("volatile-lru");
    fill(&mut client, "volatile", 100, "EX 1000");

    fill(&mut client, "lasting", 5000, "").last().unwrap().is_error("OOM");

    assert_eq!(survivors(&mut client, "volatile"), 0);
}

#[test]
fn lru_and_lfu_keep_the_keys_that_are_read() {
    for policy in ["allkeys-lru", "allkeys-lfu", "volatile-lru", "volatile-lfu"] {
        let (_levee, mut client) = serve(policy);
        fill(&mut client, "hot", 200, "EX 1000");

        for round in 0..12 {
            run_each(&mut client, 200, |it| format!("GET hot:{it}"));
            fill(&mut client, &format!("cold{round}"), 800, "EX 1000");
        }

        let hot = survivors(&mut client, "hot");
        assert!(hot >= 190, "{policy} kept {hot} of 200");
    }
}

#[test]
fn volatile_ttl_evicts_what_would_expire_first() {
    let (_levee, mut client) = serve("volatile-ttl");
    fill(&mut client, "late", 500, "EX 100000");

    fill(&mut client, "soon", 8000, "EX 1000");

    assert!(survivors(&mut client, "late") >= 495);
}

#[test]
fn a_lowered_limit_is_reached_without_any_further_write() {
    let (_levee, mut client) = serve("allkeys-random");
    client.run("CONFIG SET maxmemory 0");
    fill(&mut client, "key", 20_000, "");

    client.run("CONFIG SET maxmemory 1mb").is_ok();

    crate::support::wait_until("memory is within the limit", || {
        client.info("used_memory").parse::<usize>().unwrap() <= LIMIT
    });
    assert_within_limit(&mut client);
}

#[test]
fn a_limit_that_no_key_could_fit_refuses_even_the_first() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for policy in ["noeviction", "allkeys-lru"] {
        client.run(format!("CONFIG SET maxmemory 1 maxmemory-policy {policy}")).is_ok();

        client.run("SET key value").is_error("OOM");
    }
}
