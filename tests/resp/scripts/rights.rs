//! What a script may do, and what it leaves behind.

use super::eval;
use crate::support::{Config, Levee};

#[test]
fn a_call_that_cannot_run_is_an_error_that_pcall_returns() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for (arguments, error) in [
        ("", "ERR Please specify at least one argument for this call"),
        ("'get', {}", "ERR Command arguments must be strings or integers"),
        ("'nonsense'", "ERR Unknown command called from script"),
        ("'get'", "ERR Wrong number of args calling command from script"),
        ("'multi'", "ERR This Redis command is not allowed from script"),
        ("'subscribe', 'news'", "ERR This Redis command is not allowed from script"),
        ("'eval', 'return 1', 0", "ERR This Redis command is not allowed from script"),
        ("'script', 'flush'", "ERR This Redis command is not allowed from script"),
        ("'hello', 3", "ERR This Redis command is not allowed from script"),
        ("'select', 16", "ERR database 16"),
    ] {
        client.run(eval(&format!("redis.call({arguments}) return 1"))).is_error(error);
        client.run(eval(&format!("return {{server.pcall({arguments})}}")))[0].is_error(error);
    }
}

#[test]
fn a_script_runs_in_the_selected_database_and_its_own_choice_ends_with_it() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.pipeline(["SELECT 3", "SET where three"]);

    client
        .run(eval("local was = redis.call('get', 'where') redis.call('select', 4) return was"))
        .is("'three'");

    client.run("GET where").is("'three'");
}

#[test]
fn a_blocking_command_does_not_wait() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let pop = eval("return redis.call('blpop', 'list', 0)");

    client.run(&pop).is("nil");
    client.run("RPUSH list a").is(1);
    client.run(&pop).is("['list', 'a']");
}

#[test]
fn no_script_changes_what_another_sees() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let attempts = "
        local function spoil(t)
            pcall(function() t.len = 'spoiled' end)
            pcall(rawset, t, 'len', 'spoiled')
            pcall(table.insert, t, 'spoiled')
            pcall(setmetatable, t, {})
        end
        local seen = {}
        local function reach(t)
            if type(t) ~= 'table' or seen[t] then return end
            seen[t] = true
            for _, value in pairs(t) do reach(value) end
            reach(select(2, pairs(t)))
            reach(getmetatable(t))
            spoil(t)
        end
        reach(_G)
        reach(getmetatable(''))
        cjson.encode_number_precision(2)
        redis.setresp(3)
        collectgarbage('setpause', 5000)";
    let view = "
        local count = 0
        for _, library in pairs(_G) do
            for _ in pairs(type(library) == 'table' and library or {}) do count = count + 1 end
        end
        return {count, ('abc'):len(), cjson.encode(math.pi), tostring(redis.call('get', 'absent')),
            collectgarbage('setpause', 200), (pcall(function() return undefined end))}";
    let before = client.run(eval(view));

    client.run(eval(attempts)).is("nil");

    client.run(eval(view)).is(&before);
    before[2].is("'3.1415926535898'");
}

#[test]
fn nothing_reaches_the_machine_or_another_functions_globals() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for name in ["getfenv", "setfenv", "newproxy", "print", "module"] {
        client
            .run(eval(&format!("return {name}")))
            .is_error("ERR user_script:1: Script attempted to access");
    }
    client
        .run(eval("return {next(os, 'clock') == nil, (next(os)), type(os.clock())}"))
        .is("[1, 'clock', 'number']");
    client.run(eval("\x1bLuaQ")).is_error("ERR Error compiling script");
}

#[test]
fn with_memory_full_a_script_may_grow_only_after_a_write_or_by_its_flags() {
    let levee = Config::new().set("engine.maxmemory", "1mb").serve();
    let mut client = levee.connect();
    client.run("SETRANGE filler 2000000 x").is(2_000_001);
    let grow = "return redis.call('set', 'k', 1)";

    client.run(eval(grow)).is_error("OOM");
    client.run(eval("#!lua\nreturn 1")).is_error("OOM");
    client.run("EXISTS k").is(0);
    client.run(eval("return redis.call('strlen', 'filler')")).is(2_000_001);
    client.run(eval("#!lua flags=no-writes\nreturn 1")).is(1);
    client.run(eval(&format!("#!lua flags=allow-oom\n{grow}"))).is_ok();
    client.run(eval(&format!("redis.call('del', 'k') {grow}"))).is_ok();
}
