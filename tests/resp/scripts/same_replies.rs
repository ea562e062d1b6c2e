//! Scripts that must get the reference server's replies, under both protocols.

use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use regex::Regex;

use super::eval;
use crate::support::{Client, Command, Levee, Protocol, Reference};

/// Valkey 9 leaves the digest out of an error's ending, where Redis 7.2 and Levee have it.
fn without_digest(reply: String) -> String {
    static DIGEST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("script: [0-9a-f]{40}, ").unwrap());
    DIGEST.replace_all(&reply, "script: ").into()
}

#[track_caller]
fn compare(commands: &[Command]) {
    let (levee, reference) = (Levee::start(), Reference::start());
    let mut differences = Vec::new();
    for protocol in Protocol::BOTH {
        let mut clients = [levee.connect(), reference.connect()].map(|it| it.speaking(protocol));
        for command in commands {
            let [ours, theirs] = clients.each_mut().map(|client: &mut Client| {
                client.run("FLUSHALL").is_ok();
                without_digest(client.run(command).to_string())
            });
            if ours != theirs {
                differences
                    .push(format!("{command:?}\n  Levee: {ours:.500}\n  other: {theirs:.500}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[track_caller]
fn compare_scripts(cases: &str) {
    let scripts = cases.lines().filter(|line| !line.is_empty() && !line.starts_with("--"));
    let commands: Vec<_> =
        scripts.map(|it| ["EVAL", it, "2", "one", "two", "three"].into()).collect();
    assert!(!commands.is_empty());
    compare(&commands);
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn results_and_errors_become_the_same_replies() {
    compare_scripts(include_str!("cases/results.txt"));
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn commands_give_a_script_the_same_values() {
    compare_scripts(include_str!("cases/calls.txt"));
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn the_sandbox_and_the_standard_libraries_behave_the_same() {
    compare_scripts(include_str!("cases/language.txt"));
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn cjson_cmsgpack_struct_and_bit_behave_the_same() {
    compare_scripts(include_str!("cases/libraries.txt"));
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn shebangs_and_arguments_are_checked_in_the_same_way() {
    let shebangs = [
        "#!lua\nreturn 1",
        "#!lua",
        "#!lua flags=\nreturn 1",
        "#!lua  flags=allow-stale,no-cluster flags=allow-cross-slot-keys\r\nreturn 1",
        "#!lua flags=nonsense\nreturn 1",
        "#!lua flags=no-writes,\nreturn 1",
        "#!lua name=value\nreturn 1",
        "#!lua\n\nerror('on the third line')",
        "#!lua flags=no-writes\nreturn redis.call('set', 'k', 1)",
        " #!lua\nreturn 1",
    ];
    let others = [
        "EVAL 'return 1' -1",
        "EVAL 'return 1' 2 key",
        "EVAL 'return 1' many",
        "EVAL '' 0",
        "EVAL_RO 'return redis.call(\"get\", KEYS[1])' 1 key",
        "EVAL_RO 'return redis.call(\"del\", KEYS[1])' 1 key",
        "EVAL_RO 'return redis.pcall(\"publish\", 1, 2)' 0",
        "EVAL_RO '#!lua\nreturn 1' 0",
        "EVAL_RO '#!lua flags=no-writes\nreturn 1' 0",
        "SCRIPT LOAD 'return +'",
        "SCRIPT LOAD 'return 1'",
        "SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db short",
        "EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0",
        "EVALSHA_RO e0e1f9fabfc9d4800c877a703b823ac0578ff8db 1",
        "SCRIPT FLUSH later",
        "SCRIPT FLUSH async",
        "SCRIPT KILL",
        "SCRIPT DEBUG no",
        "SCRIPT nonsense",
    ];
    compare(&shebangs.map(eval).into_iter().chain(others.map(Command::from)).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn random_patterns_match_the_same() {
    const PIECES: &str =
        "a b . %a %d [ab] [^a] [a-c] []] [^]] [%]a] [a-] ( ) ( ) () * + - ? ^ $ %1 %b() %f[a] % [";
    const SCRIPT: &str = "local subject, pattern, all = ARGV[1], ARGV[2], {}
        local function gather() for a, b in subject:gmatch(pattern) do all[#all + 1] = {a, b} end end
        return {{pcall(string.find, subject, pattern)}, {pcall(string.gsub, subject, pattern, '<%1>')}, {pcall(gather)}, all}";
    let mut random = StdRng::seed_from_u64(1);
    let mut text = |pieces: &str, most| -> String {
        let pieces: Vec<_> = pieces.split(' ').collect();
        (0..random.random_range(0..=most))
            .map(|_| pieces[random.random_range(0..pieces.len())])
            .collect()
    };
    let case = |_| eval(SCRIPT).arg(text("a a b c 1 ( ) ] -", 8)).arg(text(PIECES, 6));
    compare(&(0..500).map(case).collect::<Vec<_>>());
}
