//! Scripts that ask for too much get an error, and the server goes on.

use super::eval;
use crate::support::{Levee, Value};

#[track_caller]
fn each_fails(cases: &[(&str, &str)]) {
    let levee = Levee::start();
    let mut client = levee.connect();
    for (script, expected) in cases {
        let reply = client.run(eval(script));
        assert!(
            matches!(&reply, Value::Error(it) if it.contains(expected)),
            "{script}: {reply:.300}"
        );
        client.run(eval("return redis.call('ping')")).is("+PONG");
    }
}

#[test]
fn tables_that_are_cyclic_or_too_deep_are_refused() {
    each_fails(&[
        ("local t = {} t[1], t[2] = t, t return t", "reached lua stack limit"),
        ("local t = {} t.map = {key = t} return t", "reached lua stack limit"),
        ("local t = {} t.set = {[t] = true} return t", "reached lua stack limit"),
        (
            "cjson.encode_max_depth(1e9) local t = {} t.a = t return cjson.encode(t)",
            "excessive nesting",
        ),
        ("cjson.decode_max_depth(1e9) return cjson.decode(('['):rep(1e5))", "too many nested"),
        (r"return cmsgpack.unpack(('\145'):rep(1e5))", "Too many nested"),
    ]);
}

#[test]
fn recursion_ends_before_the_stack_does() {
    let from_deep_calls = |last: &str| {
        format!(
            "local function descend(left)
                 if left == 0 then {last} end
                 return (('a'):gsub('a', function() return descend(left - 1) end))
             end
             return descend(190)"
        )
    };
    each_fails(&[
        (&from_deep_calls("left = -1"), "C stack overflow"),
        (&from_deep_calls("local t = {} t.a = t cjson.encode(t)"), "excessive nesting"),
        (&from_deep_calls("('a'):rep(1e4):find(('a?'):rep(1e4))"), "pattern too complex"),
        ("local function again() return coroutine.wrap(again)() end again()", "C stack overflow"),
        ("assert(loadstring(('('):rep(1e5)))", "too many syntax levels"),
    ]);
}

#[test]
fn absurd_counts_are_refused() {
    each_fails(&[
        ("return unpack({}, 0, 2^31 - 1)", "too many results to unpack"),
        ("return unpack({}, -2^31, 2^31 - 1)", "too many results to unpack"),
        (r"return cmsgpack.unpack(('\1'):rep(1e5))", "stack overflow"),
        ("return ('x'):rep(2^31)", "not enough memory"),
        ("return ('xy'):rep(2^62)", "not enough memory"),
        ("table.insert({}, -2^31, 1)", "position out of bounds"),
    ]);
}

#[test]
fn memory_has_a_limit_that_garbage_does_not_use_up() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let piece = "local piece, all = ('x'):rep(2^26), {}";

    client
        .run(eval(&format!("{piece} while true do all[#all + 1] = #all .. piece end")))
        .is("-ERR not enough memory");

    client.run(eval("return collectgarbage('count') < 1024")).is(1);
    client
        .run(eval(&format!("{piece} for i = 1, 20 do all[1] = i .. piece end return #all")))
        .is(1);
}
