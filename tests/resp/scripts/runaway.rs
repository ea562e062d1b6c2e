//! Scripts that do not end.

use std::thread::available_parallelism;
use std::time::Duration;

use super::eval;
use crate::support::{Client, Config, Levee, Request, Value, wait_until};

fn impatient() -> Levee {
    Config::new().set("engine.busy_reply_threshold", 10).serve()
}

#[track_caller]
fn wait_until_busy(client: &mut Client) {
    wait_until(
        "the server is busy",
        || matches!(client.run("GET k"), Value::Error(it) if it.starts_with("BUSY")),
    );
}

#[test]
fn every_thread_answers_busy_and_http_goes_on_until_the_script_is_killed() {
    let levee = impatient();
    let count = 2 * available_parallelism().unwrap().get() + 1;
    let mut others: Vec<_> = (0..count).map(|_| levee.connect()).collect();
    for round in 0..count {
        let mut runner = others.remove(round);
        runner.send(eval("redis.call('get', 'k') while true do end"));

        for other in &mut others {
            wait_until_busy(other);
            levee.http(Request::get("/healthz")).has_status(200);
        }
        levee.connect().run("SCRIPT KILL").is_ok();

        runner.receive().is_error("ERR Script killed by user with SCRIPT KILL.");
        runner.run("SCRIPT KILL").is_error("NOTBUSY");
        others.insert(round, runner);
    }
}

#[test]
fn no_loop_outlasts_a_kill() {
    let levee = impatient();
    let (mut runner, mut other) = (levee.connect(), levee.connect());
    for script in [
        "while true do pcall(spin) end",
        "pcall(spin) redis.pcall('set', 'k', 'too late') return 'survived'",
        "while true do xpcall(spin, spin) end",
        "xpcall(error, spin)",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "local function tree() for _ = 1, 9 do coroutine.resume(coroutine.create(tree)) end end tree()",
        "while true do redis.pcall('ping') end",
        "table.sort({1, 2}, spin)",
        "load(function() return ' ' end)",
        "('a'):rep(60):find(('a*'):rep(60) .. 'b')",
        "local t = {} for _ = 1, 60 do t = {t, t} end return t",
        "local t = {} for _ = 1, 60 do t = {t, t} end cjson.encode(t)",
        "local t = {} for i = 1, 60 do t[i] = t end cmsgpack.pack(t)",
    ] {
        runner.send(eval(&format!("local function spin() while true do end end; {script}")));
        wait_until_busy(&mut other);

        other.run("SCRIPT KILL").is_ok();

        runner.receive().is_error("ERR Script killed");
        other.run("GET k").is("nil");
    }
}

#[test]
fn a_loop_of_slow_calls_is_not_left_to_run_for_a_thousand_instructions() {
    let levee = impatient();
    let (mut runner, mut other) = (levee.connect(), levee.connect());
    for script in [
        "local text = ('x'):rep(2^26) while true do text:upper() end",
        "local t = {} for power = 23, 0, -1 do t[2^power] = 1 end
         while true do table.insert(t, 1, 1) end",
    ] {
        runner.send(eval(script));
        wait_until_busy(&mut other);

        other.run("SCRIPT KILL").is_ok();

        runner.receive().is_error("ERR Script killed");
    }
}

#[test]
fn a_script_that_has_written_cannot_be_killed() {
    let levee = impatient();
    let mut other = levee.connect();
    let mut runner = levee.connect();
    runner.send(eval("redis.call('set', 'k', 1) while true do end"));
    wait_until_busy(&mut other);

    other.run("SCRIPT KILL").is_error("UNKILLABLE");

    other.run("GET k").is_error("BUSY");
    levee.http(Request::get("/healthz")).has_status(200);
}

#[test]
fn a_transaction_goes_on_after_its_script_is_killed() {
    let levee = impatient();
    let (mut runner, mut other) = (levee.connect(), levee.connect());
    runner.pipeline(["MULTI", "EVAL 'while true do end' 0", "INCR k"]);
    runner.send("EXEC");
    wait_until_busy(&mut other);

    other.run("SCRIPT KILL").is_ok();

    let replies = runner.receive();
    replies[0].is_error("ERR Script killed");
    replies[1].is(1);
}

#[test]
fn with_a_threshold_of_zero_others_wait_and_are_never_told_busy() {
    let levee = Config::new().set("engine.busy_reply_threshold", 0).serve();
    let (mut runner, mut other) = (levee.connect(), levee.connect());
    let mut listener = levee.connect();
    listener.run("SUBSCRIBE started");
    runner.send(eval("redis.call('publish', 'started', '') while true do end"));
    listener.receive();

    other.send("GET k");
    assert!(other.receive_within(Duration::from_millis(100)).is_none());
    levee.connect().run("SCRIPT KILL").is_ok();

    other.receive().is("nil");
}
