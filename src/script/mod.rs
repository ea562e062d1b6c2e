//! Scripts in Lua 5.1, as Redis runs them: the interpreter, its sandbox and libraries, and the
//! cache of compiled scripts. It knows the server only as a [`Host`].
//!
//! No script can crash the process, take more than [`MEMORY_LIMIT`], or change the globals that
//! another sees. One that runs on and on keeps calling [`Host::tick`].

mod cache;
mod context;
mod convert;
mod fault;
mod helpers;
mod library;
mod lua;
mod run;
mod sandbox;
mod shebang;

use self::cache::Cache;
pub use self::cache::{Digest, Script};
pub use self::context::Host;
pub use self::fault::KILLED;
use self::lua::Lua;
use self::run::Runner;
pub use self::shebang::Shebang;
use crate::command::Outcome;
use crate::resp::{Args, Reply};

/// For all that the interpreter holds: compiled scripts, a running one's values, and garbage.
pub const MEMORY_LIMIT: usize = 1 << 30;

/// What a thread that runs scripts needs for the deepest of them, even in an unoptimized build.
pub const STACK_BYTES: usize = 16 << 20;

pub struct Scripts {
    lua: Lua,
    runner: Runner,
    cache: Cache,
}

/// Figures for INFO.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub scripts: usize,
    pub evictions: u64,
    pub body_bytes: usize,
    pub interpreter_bytes: usize,
}

impl Default for Scripts {
    fn default() -> Self {
        let mut lua = Lua::new(MEMORY_LIMIT);
        let runner = lua.enter(None, Runner::new).expect("the sandbox fits in memory");
        Self { lua, runner, cache: Cache::default() }
    }
}

impl Scripts {
    /// Finds or compiles the script that EVAL was given.
    pub fn by_body(&mut self, body: &[u8]) -> Outcome<Script> {
        self.cache.by_body(body).map_or_else(|| self.compile(body, false), Ok)
    }

    pub fn by_digest(&mut self, digest: &[u8]) -> Option<Script> {
        self.cache.by_digest(digest)
    }

    pub fn contains(&self, digest: &[u8]) -> bool {
        self.cache.contains(digest)
    }

    /// Finds or compiles a script, which then is never evicted.
    pub fn load(&mut self, body: &[u8]) -> Outcome<Script> {
        let known = self.cache.by_body(body).inspect(|script| self.cache.pin(script));
        known.map_or_else(|| self.compile(body, true), Ok)
    }

    fn compile(&mut self, body: &[u8], is_pinned: bool) -> Outcome<Script> {
        let (shebang, source) = Shebang::split(body)?;
        self.lua.enter(None, |stack| {
            let function = run::compile(stack, source)?;
            let script = Script { digest: cache::digest(body), shebang, function };
            if let Some(evicted) = self.cache.insert(script, body, is_pinned) {
                stack.release(evicted.function);
            }
            Ok(script)
        })
    }

    /// Writes the script's result, or returns the error that ended it.
    pub fn run(
        &mut self,
        script: &Script,
        keys: Args,
        arguments: Args,
        host: &mut dyn Host,
        reply: &mut Reply,
    ) -> Outcome {
        self.lua.enter(Some(host), |stack| self.runner.run(stack, script, [keys, arguments], reply))
    }

    pub fn usage(&self) -> Usage {
        let Cache { evictions, body_bytes, .. } = self.cache;
        Usage {
            scripts: self.cache.len(),
            evictions,
            body_bytes,
            interpreter_bytes: self.lua.used_memory(),
        }
    }
}
