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
fn a_length_that_is_all_holes_is_refused() {
    let holes = "local t = {} for power = 26, 0, -1 do t[2^power] = 1 end";
    each_fails(&[
        (&format!("{holes} table.insert(t, 1, 1)"), "table is too long"),
        (&format!("{holes} table.remove(t, 1)"), "table is too long"),
        (&format!("{holes} table.foreachi(t, redis.debug)"), "table is too long"),
    ]);
}

#[test]
fn one_string_is_not_copied_any_number_of_times_for_a_call() {
    let many = "local many = {} for i = 1, 1025 do many[i] = word end";
    let big = "('x'):rep(2^20)";
    each_fails(&[
        (
            &format!(
                "local word = 'k' {many} redis.call('set', 'k', {big})
                 redis.call('mget', unpack(many))"
            ),
            "the reply would be larger than 1 GB",
        ),
        (
            &format!("local word = {big} {many} redis.call('rpush', 'list', unpack(many))"),
            "arguments are larger than 1 GB",
        ),
    ]);
}

#[test]
fn text_that_waits_for_a_callback_counts_as_memory() {
    let nested = |through: &str| {
        format!(
            "local piece = ('?'):rep(2^25)
             local function nest(left)
                 local calls = 0
                 local function callback()
                     calls = calls + 1
                     if calls == 1 then return piece elseif left > 0 then nest(left - 1) end
                 end
                 {through}
             end
             nest(33)"
        )
    };
    each_fails(&[
        (&nested("string.gsub('ab', '.', callback)"), "not enough memory"),
        (&nested("assert(load(callback))"), "not enough memory"),
    ]);
}

#[test]
fn a_coroutine_can_be_refused_when_there_is_no_memory_for_the_message() {
    let levee = Levee::start();
    let script = "
        local resume, chain, all = coroutine.resume, {}, {}
        for i = 1, 300 do
            chain[i] = coroutine.create(function() coroutine.yield() resume(chain[i + 1]) end)
            resume(chain[i])
        end
        for i = 1, 9999 do all[i] = false end
        local zeros, count = ('0'):rep(2^24), 0
        local function keep(value) count = count + 1 all[count] = value end
        local function add(size) keep(struct.pack('ic' .. size, count, zeros)) end
        local function fill_to_the_brim() while true do keep(function() end) end end
        for power = 24, 8, -4 do while pcall(add, 2^power) do end end
        pcall(fill_to_the_brim)
        return resume(chain[1])";

    levee.connect().run(eval(script)).is(1);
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

/// Strings with one hash are chained, and `pairs` then visits them in an order that depends on
/// nothing but their arrival. So bytes that the hash skips would all give the same order here.
#[test]
fn every_byte_of_a_long_string_counts_in_its_hash() {
    let script = "
        local orders, distinct = {}, 0
        for position = 1, 1000 do
            local strings, order = {}, {}
            for byte = 1, 32 do
                local before, after = ('x'):rep(position - 1), ('x'):rep(1000 - position)
                strings[before .. string.char(byte) .. after] = byte
            end
            for _, byte in pairs(strings) do order[#order + 1] = byte end
            order = table.concat(order, ' ')
            if not orders[order] then orders[order], distinct = true, distinct + 1 end
        end
        return distinct";
    Levee::start().connect().run(eval(script)).is("1000");
}
