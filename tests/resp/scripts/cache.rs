//! Which scripts stay cached.

use super::eval;
use crate::support::{Client, Levee};

fn digest(script: &str) -> String {
    sha1_smol::Sha1::from(script).digest().to_string()
}

fn is_cached(client: &mut Client, script: &str) -> bool {
    client.run(["SCRIPT", "EXISTS", &digest(script)])[0].integer() == 1
}

#[test]
fn a_script_can_be_run_by_its_digest_from_any_connection_until_a_flush() {
    let levee = Levee::start();
    let (mut client, by_digest) =
        (levee.connect(), format!("EVALSHA {} 0 word", digest("return ARGV")));
    client.run(&by_digest).is("-NOSCRIPT No matching script.");

    levee.connect().run(eval("return ARGV")).is("[]");
    client.run(&by_digest).is("['word']");

    client.run("SCRIPT FLUSH").is_ok();
    client.run(&by_digest).is_error("NOSCRIPT");
}

#[test]
fn eval_keeps_its_latest_500_scripts_and_spares_those_that_were_loaded() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let numbered = |numbers: std::ops::Range<i32>| numbers.map(|it| eval(&format!("return {it}")));
    client.run("SCRIPT LOAD 'return -1'");
    client.pipeline(numbered(0..500));
    client.run("SCRIPT LOAD 'return 0'");
    client.run(["EVALSHA", &digest("return 1"), "0"]).is(1);

    let replies = client.pipeline(numbered(500..503));

    assert_eq!(format!("{replies:?}"), "[500, 501, 502]");
    let cached = (-1..6).filter(|it| is_cached(&mut client, &format!("return {it}")));
    assert_eq!(cached.collect::<Vec<_>>(), [-1, 0, 1, 4, 5]);
    assert_eq!(client.info("number_of_cached_scripts"), "502");
    assert_eq!(client.info("evicted_scripts"), "2");
    client.run(eval("return 2")).is(2);
}

#[test]
fn an_error_names_the_script_and_the_line() {
    let script = "local key = 'k'\nreturn redis.call('incrby', key, 'x')";

    Levee::start().connect().run(eval(script)).is(format!(
        "-ERR value is not an integer or out of range script: {}, on @user_script:2.",
        digest(script)
    ));
}

#[test]
fn the_debugger_is_refused() {
    Levee::start().connect().run("SCRIPT DEBUG YES").is_error("ERR SCRIPT DEBUG is not supported");
}
