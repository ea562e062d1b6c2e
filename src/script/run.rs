//! One run of a script: its arguments in, and its result or its error out.

use super::cache::Script;
use super::convert::{trim_line_ends, write_reply};
use super::fault::{Fault, Outcome};
use super::lua::{Handle, Stack, Value};
use super::sandbox::Sandbox;
use crate::command::{self, Stop};
use crate::number::format_significant;
use crate::resp::{Args, Reply, until_zero};

/// Garbage below this is left to the collector's own pace.
const SLACK_BYTES: usize = 16 << 20;

pub struct Runner {
    globals: Handle,
    /// The strings "KEYS" and "ARGV".
    names: [Handle; 2],
    error_handler: Handle,
    /// What was in use after the last whole collection.
    settled_bytes: usize,
}

impl Runner {
    /// Sets up a new interpreter.
    pub fn new(stack: &Stack) -> Outcome<Self> {
        let sandbox = Sandbox::build(stack)?;
        let globals = stack.context().sandbox.get_or_init(|| sandbox).globals;
        let keep = |name| stack.push_string(name).and_then(|()| stack.keep());
        let names = [keep("KEYS")?, keep("ARGV")?];
        stack.push_native(note_position)?;
        Ok(Self { globals, names, error_handler: stack.keep()?, settled_bytes: 0 })
    }

    pub fn run(
        &mut self,
        stack: &Stack,
        script: &Script,
        inputs: [Args; 2],
        reply: &mut Reply,
    ) -> command::Outcome {
        let (run, start) = (&stack.context().run, reply.mark());
        run.reset();
        let outcome = self.call(stack, script, inputs).and_then(|()| match run.is_killed.get() {
            true => Err(Fault::KILLED),
            false => stack.take(|result| write_reply(stack, result, reply)),
        });
        let outcome = outcome.map_err(|fault| {
            reply.truncate(start);
            explain(stack, script, fault)
        });
        if run.has_tuned_collector.take() {
            stack.reset_collector();
        }
        // The collector only works while scripts run, and the next may be a long way off.
        if stack.used_memory() > 2 * self.settled_bytes + SLACK_BYTES {
            self.settle(stack);
        }
        outcome
    }

    #[cold]
    fn settle(&mut self, stack: &Stack) {
        // If this fails, the next script's inputs replace the last one's anyway.
        _ = self.set_inputs(stack, [&[], &[]]);
        // One collection only halves Lua's own buffers.
        self.settled_bytes = usize::MAX;
        while stack.used_memory() < self.settled_bytes / 8 * 7 {
            self.settled_bytes = stack.used_memory();
            stack.collect_garbage();
        }
        self.settled_bytes = stack.used_memory();
    }

    fn call(&self, stack: &Stack, script: &Script, inputs: [Args; 2]) -> Outcome {
        self.set_inputs(stack, inputs)?;
        stack.push_kept(self.error_handler)?;
        stack.push_kept(script.function)?;
        stack.call_with_handler()
    }

    /// Leaves the table of globals on the stack.
    fn set_inputs(&self, stack: &Stack, inputs: [Args; 2]) -> Outcome {
        stack.push_kept(self.globals)?;
        for (name, words) in self.names.into_iter().zip(inputs) {
            stack.push_kept(name)?;
            stack.push_table(words.len())?;
            for (index, word) in words.iter().enumerate() {
                stack.push_string(word)?;
                stack.set_item(index + 1)?;
            }
            stack.set_pair()?;
        }
        Ok(())
    }
}

pub fn compile(stack: &Stack, source: &[u8]) -> command::Outcome<Handle> {
    stack.compile(source, c"@user_script").and_then(|()| stack.keep()).map_err(|fault| {
        let error = error_text(stack, fault);
        let message = error.strip_prefix(b"ERR ").unwrap_or(&error);
        Stop::joined(&[b"ERR Error compiling script (new function): ", message])
    })
}

/// Sees an error that nothing caught, while the calls that led to it are still there.
fn note_position(stack: &Stack) -> Outcome {
    stack.context().run.failed_at.set(stack.position());
    stack.push_argument(1)
}

#[cold]
fn explain(stack: &Stack, script: &Script, fault: Fault) -> Stop {
    let text = error_text(stack, fault);
    match stack.context().run.failed_at.take() {
        Some((source, line)) => {
            let line = format!(":{line}.");
            Stop::joined(&[&text, b" script: ", &script.digest, b", on ", &source, line.as_bytes()])
        }
        None => Stop::joined(&[trim_line_ends(&text)]),
    }
}

/// An error reply, with its code.
fn error_text(stack: &Stack, fault: Fault) -> Vec<u8> {
    let with_code = |message: &[u8]| [b"ERR ", message].concat();
    match fault {
        Fault::Reply(text) => text.as_bytes().to_vec(),
        Fault::Message(text) | Fault::Argument(_, text) | Fault::Bare(text) => {
            with_code(text.as_bytes())
        }
        Fault::Thrown => stack.take(|error| match error {
            Value::Table(table) => {
                let text = table.field("err", |text| Ok(as_text(text)));
                text.ok().flatten().unwrap_or_else(|| with_code(b"unknown error"))
            }
            Value::Boolean(boolean) => with_code(boolean.to_string().as_bytes()),
            other => with_code(&as_text(other).unwrap_or_else(|| other.type_name().into())),
        }),
    }
}

fn as_text(value: Value) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    match value {
        Value::String(bytes) => text.extend_from_slice(until_zero(bytes)),
        Value::Number(number) => format_significant(number, 14, &mut text),
        _ => return None,
    }
    Some(text)
}
