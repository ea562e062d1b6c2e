//! What a running script can reach outside Lua: its host, and the state of its libraries.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::ControlFlow;

use super::fault::{Fault, Outcome};
use super::library::{JsonOptions, Random};
use super::lua::Stack;
use super::sandbox::Sandbox;
use crate::resp::Protocol;

/// How many small steps a library takes between two ticks.
const TICK_STEPS: usize = 10_000;

/// The server, as a script sees it.
pub trait Host {
    /// Runs a command, and returns its one reply. A refusal is an error reply.
    fn call(&mut self, arguments: &[&[u8]], protocol: Protocol) -> &[u8];

    /// Whether the arguments start with the name of a command.
    fn knows(&self, arguments: &[&[u8]]) -> bool;

    /// Called every few microseconds while a script computes. `Break` kills the script.
    fn tick(&mut self) -> ControlFlow<()>;
}

#[derive(Default)]
pub struct Context {
    pub sandbox: OnceCell<Sandbox>,
    /// As in Redis, one sequence runs on from script to script.
    pub random: Random,
    pub run: Run,
}

/// What each script starts with afresh.
#[derive(Default)]
pub struct Run {
    /// Set by `redis.setresp(3)`.
    pub wants_resp3: Cell<bool>,
    pub json: RefCell<JsonOptions>,
    pub has_tuned_collector: Cell<bool>,
    pub is_killed: Cell<bool>,
    /// The source and line of the error that ended the script.
    pub failed_at: Cell<Option<(Vec<u8>, i32)>>,
    steps: Cell<usize>,
}

impl Run {
    pub fn reset(&self) {
        self.wants_resp3.set(false);
        self.json.borrow_mut().reset();
        self.is_killed.set(false);
        self.failed_at.set(None);
        self.steps.set(0);
    }

    pub fn protocol(&self) -> Protocol {
        if self.wants_resp3.get() { Protocol::Resp3 } else { Protocol::Resp2 }
    }
}

impl Stack {
    /// Fails if the script has been killed, now or before.
    pub fn tick(&self) -> Outcome {
        let is_killed = &self.context().run.is_killed;
        if is_killed.get() || self.with_host(|host| Ok(host.tick().is_break()))? {
            is_killed.set(true);
            self.context().run.steps.set(TICK_STEPS);
            return Err(Fault::KILLED);
        }
        Ok(())
    }

    /// Counts work that Lua's count of instructions does not see, so that it too can be killed.
    #[inline]
    pub fn spend(&self, steps: usize) -> Outcome {
        let spent = &self.context().run.steps;
        spent.set(spent.get().saturating_add(steps));
        if spent.get() < TICK_STEPS {
            return Ok(());
        }
        // A killed script gets no new allowance.
        self.tick().map(|()| spent.set(0))
    }
}
