//! The global functions: Lua's own where they are harmless, and guarded or replaced where not.

use std::ffi::CString;

use super::adopt;
use crate::resp::until_zero;
use crate::script::fault::{Fault, Outcome};
use crate::script::lua::{Guard, Stack, Table, Value};
use crate::script::sandbox::{behind_first, look_behind, refuse_sealed};

const PLAIN: &str =
    "_VERSION assert error gcinfo getmetatable ipairs rawequal select tonumber tostring type";

const GUARDED: [(&str, Guard); 7] = [
    ("collectgarbage", note_tuning),
    ("next", look_behind),
    ("rawget", look_behind),
    ("rawset", refuse_sealed),
    ("setmetatable", refuse_sealed),
    ("unpack", check_unpack),
    ("xpcall", wrap_handler),
];

/// Fills the table on top.
pub fn add(stack: &Stack, stock: Table) -> Outcome {
    adopt(stack, Some(stock), PLAIN, &GUARDED)?;
    stack.set_natives(&[("load", load), ("loadstring", load_string), ("pcall", protected_call)])?;
    stack.set_with("pairs", || {
        stock.field("next", |next| stack.push(next))?;
        stack.push_closure(pairs)
    })
}

/// Ordinary tables get Lua's own `next`, so that loops do not pay for the guard.
fn pairs(stack: &Stack) -> Outcome {
    let table = stack.table(1)?;
    stack.push(stack.captured())?;
    if behind_first(stack).is_some() {
        stack.guard(look_behind)?;
    }
    stack.push(Value::Table(table))?;
    stack.push(Value::Nil)
}

fn note_tuning(stack: &mut Stack) -> Outcome {
    stack.context().run.has_tuned_collector.set(true);
    stack.tick()
}

/// Lua's own check of the count relies on an overflow, which its compiler may assume away.
fn check_unpack(stack: &mut Stack) -> Outcome {
    let length = stack.table(1)?.length() as i64;
    let (first, last) = (stack.integer_or(2, 1)? as i32, stack.integer_or(3, length)? as i32);
    if i64::from(last) - i64::from(first) >= i64::from(i32::MAX) {
        return Err(Fault::new("too many results to unpack"));
    }
    Ok(())
}

/// `pcall`, which gives the text of an error table: scripts from before Redis 7 expect a string.
fn protected_call(stack: &Stack) -> Outcome {
    if stack.argument_count() == 0 {
        return Err(Fault::argument(1, "value expected"));
    }
    stack.push(Value::Boolean(true))?;
    if stack.call_for_all(stack.push_arguments(1)? - 1).is_ok() {
        return Ok(());
    }
    stack.sink(1);
    stack.take(|_| ());
    stack.take(|error| {
        stack.push(Value::Boolean(false))?;
        let Value::Table(table) = error else { return stack.push(error) };
        table.field("err", |text| match text {
            Value::String(_) | Value::Number(_) => stack.push(text),
            _ => stack.push(error),
        })
    })
}

/// Keeps the kill from the handler of an `xpcall`. The handler would run inside the hook that
/// raised it, where no hook can stop it.
fn wrap_handler(stack: &mut Stack) -> Outcome {
    if matches!(stack.argument(2), Value::Function(_)) {
        stack.push_argument(2)?;
        stack.push_closure(|stack| {
            if stack.context().run.is_killed.get() {
                return stack.push_argument(1);
            }
            stack.push(stack.captured())?;
            stack.call(stack.push_arguments(1)?)
        })?;
        stack.replace_argument(2);
    }
    Ok(())
}

fn load_string(stack: &Stack) -> Outcome {
    let source = stack.string(1)?;
    compile(stack, source, source)
}

/// Gathers the whole text first: Lua's compiler is not safe against code that runs meanwhile.
fn load(stack: &Stack) -> Outcome {
    if !matches!(stack.argument(1), Value::Function(_)) {
        return Err(stack.wrong_type(1, "function"));
    }
    let mut source = Vec::new();
    loop {
        let length = source.len();
        stack.spend(10)?;
        stack.push_argument(1)?;
        let read = stack.holding(&source, || stack.call(0)).and_then(|()| {
            stack.take(|piece| match piece {
                Value::Nil => Ok(()),
                Value::String(piece) => stack.append(&mut source, piece),
                _ => Err(Fault::new("reader function must return a string")),
            })
        });
        if let Err(fault) = read {
            return report(stack, fault);
        }
        if source.len() == length {
            return compile(stack, &source, b"=(load)");
        }
    }
}

fn compile(stack: &Stack, source: &[u8], default_name: &[u8]) -> Outcome {
    let name =
        if matches!(stack.argument(2), Value::Nil) { default_name } else { stack.string(2)? };
    let name = CString::new(until_zero(name)).unwrap_or_default();
    stack.spend(source.len())?;
    stack.compile(source, &name).or_else(|fault| report(stack, fault))
}

/// Returns nil and the error, as a failed load does.
fn report(stack: &Stack, fault: Fault) -> Outcome {
    match fault {
        Fault::Thrown => {}
        Fault::Message(text) | Fault::Bare(text) => stack.push_string(&*text)?,
        fault => return Err(fault),
    }
    stack.push(Value::Nil)?;
    stack.sink(1);
    Ok(())
}
