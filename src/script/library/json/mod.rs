//! `cjson`: the functions of Lua CJSON 2.1, and their options.
//!
//! Options last until the script ends. Each function has captured the number of its set of them:
//! 0 for `cjson` itself, and a further one for each `cjson.new()`.

mod decode;
mod encode;

use std::ops::RangeInclusive;

use crate::script::fault::{Fault, Outcome};
use crate::script::helpers::MAX_DEPTH;
use crate::script::lua::{Native, Stack, Table, Value};

const MAX_INSTANCES: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
enum Switch {
    Off,
    On,
    /// Only for numbers that JSON cannot hold.
    Null,
}

#[derive(Clone, Copy)]
struct Options {
    /// Whether too sparse an array becomes an object, or an error.
    sparse_convert: Switch,
    sparse_ratio: usize,
    sparse_safe: usize,
    encode_depth: usize,
    decode_depth: usize,
    precision: usize,
    encode_invalid: Switch,
    decode_invalid: Switch,
    /// Has no effect.
    keep_buffer: Switch,
}

const DEFAULTS: Options = Options {
    sparse_convert: Switch::Off,
    sparse_ratio: 2,
    sparse_safe: 10,
    encode_depth: MAX_DEPTH,
    decode_depth: MAX_DEPTH,
    precision: 14,
    encode_invalid: Switch::Off,
    decode_invalid: Switch::On,
    keep_buffer: Switch::On,
};

/// Every set of options in use. It is empty while `cjson` is alone and has the defaults.
#[derive(Default)]
pub struct JsonOptions(Vec<Options>);

impl JsonOptions {
    pub fn reset(&mut self) {
        self.0 = Vec::new();
    }

    fn get_mut(&mut self, instance: usize) -> &mut Options {
        self.0.resize(self.0.len().max(instance + 1), DEFAULTS);
        &mut self.0[instance]
    }
}

const ANY: RangeInclusive<i64> = 0..=i32::MAX as i64;
const POSITIVE: RangeInclusive<i64> = 1..=i32::MAX as i64;

const FUNCTIONS: [(&str, Native); 10] = [
    ("encode", |stack| encode::encode(stack, one_argument(stack)?)),
    ("decode", |stack| decode::decode(stack, one_argument(stack)?)),
    ("new", new),
    ("encode_sparse_array", |stack| {
        configure(stack, 3, |options| {
            switch(stack, &mut options.sparse_convert, false)?;
            integer(stack, 2, &mut options.sparse_ratio, ANY)?;
            integer(stack, 3, &mut options.sparse_safe, ANY)
        })
    }),
    ("encode_max_depth", |stack| {
        configure(stack, 1, |it| integer(stack, 1, &mut it.encode_depth, POSITIVE))
    }),
    ("decode_max_depth", |stack| {
        configure(stack, 1, |it| integer(stack, 1, &mut it.decode_depth, POSITIVE))
    }),
    ("encode_number_precision", |stack| {
        configure(stack, 1, |it| integer(stack, 1, &mut it.precision, 1..=14))
    }),
    ("encode_keep_buffer", |stack| {
        configure(stack, 1, |it| switch(stack, &mut it.keep_buffer, false))
    }),
    ("encode_invalid_numbers", |stack| {
        configure(stack, 1, |it| switch(stack, &mut it.encode_invalid, true))
    }),
    ("decode_invalid_numbers", |stack| {
        configure(stack, 1, |it| switch(stack, &mut it.decode_invalid, false))
    }),
];

pub fn add(stack: &Stack, _: Option<Table>) -> Outcome {
    add_instance(stack, 0)
}

fn add_instance(stack: &Stack, instance: usize) -> Outcome {
    for (name, native) in FUNCTIONS {
        stack.set_with(name, || {
            stack.push_size(instance).and_then(|()| stack.push_closure(native))
        })?;
    }
    stack.set("null", Value::Null)?;
    stack.set("_NAME", Value::String(b"cjson"))?;
    stack.set("_VERSION", Value::String(b"2.1.0"))
}

fn new(stack: &Stack) -> Outcome {
    let mut all = stack.context().run.json.borrow_mut();
    let instance = all.0.len().max(1);
    if instance > MAX_INSTANCES {
        return Err(Fault::new("too many instances of cjson"));
    }
    all.get_mut(instance);
    stack.push_table(0)?;
    add_instance(stack, instance)
}

fn instance(stack: &Stack) -> usize {
    if let Value::Number(instance) = stack.captured() { instance as usize } else { 0 }
}

/// The options for encoding or decoding the one argument.
fn one_argument(stack: &Stack) -> Outcome<Options> {
    if stack.argument_count() != 1 {
        return Err(Fault::argument(1, "expected 1 argument"));
    }
    Ok(stack.context().run.json.borrow().0.get(instance(stack)).copied().unwrap_or(DEFAULTS))
}

fn configure(stack: &Stack, most: usize, change: impl FnOnce(&mut Options) -> Outcome) -> Outcome {
    if stack.argument_count() > most {
        return Err(Fault::argument(most + 1, "found too many arguments"));
    }
    change(stack.context().run.json.borrow_mut().get_mut(instance(stack)))
}

/// Sets an option from an argument unless that is nil, and returns the option.
fn integer(
    stack: &Stack,
    number: usize,
    option: &mut usize,
    range: RangeInclusive<i64>,
) -> Outcome {
    let value = stack.integer_or(number, *option as i64)?;
    if !range.contains(&value) {
        return Err(Fault::argument(
            1,
            format!("expected integer between {} and {}", range.start(), range.end()),
        ));
    }
    *option = value as usize;
    stack.push_size(*option)
}

/// The same, for a switch in the first argument.
fn switch(stack: &Stack, option: &mut Switch, allows_null: bool) -> Outcome {
    *option = match stack.argument(1) {
        Value::Nil => *option,
        Value::Boolean(false) | Value::String(b"off") => Switch::Off,
        Value::Boolean(true) | Value::String(b"on") => Switch::On,
        Value::String(b"null") if allows_null => Switch::Null,
        _ => {
            let name = String::from_utf8_lossy(stack.string(1)?);
            return Err(Fault::argument(1, format!("invalid option '{name}'")));
        }
    };
    stack.push(match *option {
        Switch::Null => Value::String(b"null"),
        switch => Value::Boolean(switch == Switch::On),
    })
}
