//! Gives one server a history that would not come out the same a second time: the families' steps,
//! some as scripts, among keys that expire within moments and clients that wait.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

use super::generator::Generator;
use super::hazards::may_wait_long;
use super::older::has_loose_float;
use super::words::is_key;
use super::{DEFAULT_SEED, DEFAULT_STEPS, Family, from_environment};
use crate::support::{Client, Command, is_redis};

const ROUNDS: u64 = 8;
const AS_A_SCRIPT: f64 = 0.1;
const WITH_A_BRIEF_KEY: f64 = 0.05;
const WITH_A_WAITER: f64 = 0.03;

/// Runs the commands in ARGV, each after the number of its words, and fails if a word is left over.
const SCRIPT: &str = "
    local at = 1
    while at < #ARGV do
        local last = at + ARGV[at]
        redis.pcall(unpack(ARGV, at + 1, last))
        at = last + 1
    end
    assert(at > #ARGV)";

const WAITERS: Family = Family {
    name: "waiter",
    small_encodings: &[],
    holes: &[("list", "list:{1..4}"), ("zset", "zset:{1..4}"), ("end", "LEFT | RIGHT")],
    // Each is a scenario, or it would not be allowed to wait.
    templates: &[
        "PING; (BLPOP | BRPOP) {list} {list} 0.2",
        "PING; (BLMOVE {list} {list} {end} {end} | BRPOPLPUSH {list} {list}) 0.2",
        "PING; BLMPOP 0.2 2 {list} {list} {end} COUNT {1..3}",
        "PING; ((BZPOPMIN | BZPOPMAX) {zset} 0.2 | BZMPOP 0.2 1 {zset} (MIN | MAX) COUNT 2)",
        "PING; XREADGROUP GROUP g1 w{1..3} BLOCK 200 [NOACK] STREAMS stream:{1..2} '>'",
    ],
};

/// Calls `check` with a description of the round, each time that the server has come to rest.
pub fn live(families: &[&Family], connect: impl Fn() -> Client, mut check: impl FnMut(&str)) {
    let seed = from_environment("LEVEE_TEST_SEED").unwrap_or(DEFAULT_SEED);
    let steps = from_environment("LEVEE_TEST_STEPS").unwrap_or(DEFAULT_STEPS) * 4 / ROUNDS;
    let (mut generator, mut waits) =
        (Generator::new(families, seed), Generator::new(&[&WAITERS], seed));
    let (mut random, mut client) = (Xoshiro256PlusPlus::seed_from_u64(seed), connect());
    let is_redis = is_redis(&mut client);
    for round in 0..ROUNDS {
        if round == ROUNDS / 2 {
            client.run("FLUSHALL").is_ok();
            for (name, value) in families.iter().flat_map(|family| family.small_encodings) {
                client.run(["CONFIG", "SET", name, value]);
            }
        }
        let mut waiters = Vec::new();
        for _ in 0..steps {
            let mut step = generator.step();
            // Redis takes some spellings of a float that Valkey and Levee refuse.
            if is_redis && step.iter().any(has_loose_float) {
                continue;
            }
            let keys = step.iter().flat_map(|it| &it.0).filter(|word| is_key(word));
            let lifetime = random.random_range(1..20).to_string();
            let expiry =
                keys.choose(&mut random).map(|key| Command::from("PEXPIRE").arg(key).arg(lifetime));
            // The data that a scenario counts on may have expired, and a script never waits.
            if random.random_bool(AS_A_SCRIPT) || step.iter().any(may_wait_long) {
                step = vec![as_a_script(&step, random.random_bool(0.3))];
            }
            step.extend(expiry.filter(|_| random.random_bool(WITH_A_BRIEF_KEY)));
            client.pipeline(step);
            if random.random_bool(WITH_A_WAITER) {
                let mut waiter = connect();
                waiters.push((waiter.send_all(waits.step()), waiter));
            }
        }
        waiters.into_iter().for_each(|(replies, mut waiter)| _ = waiter.receive_many(replies));
        check(&format!("LEVEE_TEST_SEED={seed}, round {round}"));
        client.run("SELECT 0").is_ok();
    }
}

fn as_a_script(step: &[Command], fails: bool) -> Command {
    let script = Command::from(["EVAL", SCRIPT, "0"]);
    let script = step.iter().fold(script, |all, it| all.arg(it.0.len().to_string()).args(&it.0));
    script.args(fails.then_some("left over"))
}
