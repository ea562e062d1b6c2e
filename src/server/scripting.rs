//! EVAL and SCRIPT. A script has the keyspace to itself, at one moment of its time.
//!
//! One that is not over at once declares a long stay at the gate. Only then can another client be
//! heard, so only then is there a status for SCRIPT KILL to look at.

use std::ops::ControlFlow;
use std::time::Duration;

use crossbeam_utils::atomic::AtomicCell;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::dispatch::OUT_OF_MEMORY;
use super::registry::{Known, REGISTRY, Run};
use super::session::Session;
use crate::command::{
    Argument, Command, Flags, Keys, MAX_REPLY_BYTES, Outcome, Stop, check_flush_mode, commands,
};
use crate::engine::Db;
use crate::resp::{Args, Protocol, Reply};
use crate::script::{Digest, Host, KILLED, Script, Scripts, Usage};

pub const COMMANDS: &[Command<Run>] = commands! {
    "eval",          -3, ALONE | NO_SCRIPT,        Keys::Counted(2), Run::Both(eval::<false>),     "Runs a Lua script";
    "eval_ro",       -3, ALONE | NO_SCRIPT | READ, Keys::Counted(2), Run::Both(eval::<true>),      "Runs a Lua script that may not write";
    "evalsha",       -3, ALONE | NO_SCRIPT,        Keys::Counted(2), Run::Both(eval_sha::<false>), "Runs a cached script";
    "evalsha_ro",    -3, ALONE | NO_SCRIPT | READ, Keys::Counted(2), Run::Both(eval_sha::<true>),  "Runs a cached script that may not write";
    "script|load",    3, NO_SCRIPT,                Keys::None,       Run::Session(load),           "Caches a script, and returns its SHA-1";
    "script|exists", -3, NO_SCRIPT,                Keys::None,       Run::Session(exists),         "Tells which scripts are cached";
    "script|flush",  -2, NO_SCRIPT,                Keys::None,       Run::Session(flush),          "Forgets every script";
    "script|kill",    2, NO_SCRIPT | ALLOW_BUSY,   Keys::None,       Run::Session(kill),           "Stops the running script, unless it has written";
    "script|debug",  -3, NO_SCRIPT,                Keys::None,       Run::Session(debug),          "Is refused, except with NO: there is no debugger";
};

/// How long a script may hold up the other connections of its thread.
const SHORT_STAY_NANOS: u64 = 2_000_000;
/// How much room for its commands' replies is kept from one to the next.
const SCRATCH_BYTES: usize = 64 * 1024;

const NO_SCRIPT: Stop = Stop::error("NOSCRIPT No matching script.");

#[derive(Default)]
pub struct Scripting {
    /// Made when it is first needed.
    interpreter: Mutex<Option<Interpreter>>,
    status: AtomicCell<Status>,
    /// The last figures that could be read, for a script that asks for them itself.
    usage: Mutex<Usage>,
}

struct Interpreter {
    scripts: Scripts,
    /// It trades places with the session's reply while a script runs.
    scratch: Reply,
}

/// Of the script that is on a long stay. A kill and a first write race to leave `Killable`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Absent,
    Killable,
    HasWritten,
    Killed,
}

impl Scripting {
    fn with<T>(&self, work: impl FnOnce(&mut Interpreter) -> T) -> T {
        work(self.interpreter.lock().get_or_insert_with(|| Interpreter {
            scripts: Scripts::default(),
            scratch: Reply::new(Protocol::Resp2),
        }))
    }

    /// Stops the script that is on a long stay, even if it has written.
    pub fn abandon(&self) {
        _ = self.status.fetch_update(|status| (status != Status::Absent).then_some(Status::Killed));
    }

    /// Stops the script that is on a long stay, unless it has written.
    pub fn kill_if_harmless(&self) {
        _ = self.status.compare_exchange(Status::Killable, Status::Killed);
    }

    pub fn usage(&self) -> Usage {
        let mut usage = self.usage.lock();
        if let Some(interpreter) = self.interpreter.try_lock() {
            *usage = interpreter.as_ref().map(|it| it.scripts.usage()).unwrap_or_default();
        }
        *usage
    }
}

fn eval<const READ_ONLY: bool>(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    run(session, db, args, READ_ONLY, |scripts| scripts.by_body(args[1]))
}

fn eval_sha<const READ_ONLY: bool>(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    if args[1].len() != size_of::<Digest>() {
        return Err(NO_SCRIPT);
    }
    run(session, db, args, READ_ONLY, |scripts| scripts.by_digest(args[1]).ok_or(NO_SCRIPT))
}

fn run(
    session: &mut Session,
    db: &mut Db,
    args: Args,
    is_read_only: bool,
    find: impl FnOnce(&mut Scripts) -> Outcome<Script>,
) -> Outcome {
    session.show_script(args);
    let key_count = usize::try_from(args[2].integer()?)
        .map_err(|_| Stop::error("ERR Number of keys can't be negative"))?;
    let (keys, arguments) = args[3..]
        .split_at_checked(key_count)
        .ok_or(Stop::error("ERR Number of keys can't be greater than number of args"))?;
    session.server.scripting.with(|Interpreter { scripts, scratch }| {
        let script = find(scripts)?;
        let rights = Rights::of(&script, is_read_only, session.is_out_of_memory)?;
        if script.shebang.is_some() && rights.may_write {
            session.server.check_disk()?;
        }
        let (database, began_at) = (session.database, session.clock);
        std::mem::swap(&mut session.reply, scratch);
        session.is_in_script = true;
        let outcome = db.as_one_unit(|db| {
            let mut visit = Visit { session, db, rights, began_at, has_written: false, stay: None };
            scripts.run(&script, keys, arguments, &mut visit, scratch)
        });
        session.reply.clear(SCRATCH_BYTES);
        std::mem::swap(&mut session.reply, scratch);
        (session.database, session.is_in_script) = (database, false);
        outcome
    })
}

#[derive(Clone, Copy)]
struct Rights {
    may_write: bool,
    /// Without it, the first write may not be one that takes more memory.
    may_grow: bool,
}

impl Rights {
    /// A script with a shebang is refused before it starts, or not at all.
    fn of(script: &Script, is_read_only: bool, is_out_of_memory: bool) -> Outcome<Self> {
        match script.shebang {
            None => Ok(Self { may_write: !is_read_only, may_grow: !is_out_of_memory }),
            Some(it) if is_out_of_memory && !it.no_writes && !it.allow_oom => Err(OUT_OF_MEMORY),
            Some(it) if is_read_only && !it.no_writes => {
                Err(Stop::error("ERR Can not execute a script with write flag using *_ro command."))
            }
            Some(it) => Ok(Self { may_write: !it.no_writes, may_grow: true }),
        }
    }
}

/// A running script's hold on the server.
struct Visit<'v, 's, 'd> {
    session: &'v mut Session<'s>,
    db: &'v mut Db<'d>,
    rights: Rights,
    began_at: u64,
    has_written: bool,
    /// The gate's guard, once the stay is a long one.
    stay: Option<Box<dyn Send + 's>>,
}

impl Visit<'_, '_, '_> {
    fn admit(&mut self, known: &Known, args: Args) -> Outcome {
        if known.check_arity(args).is_err() {
            return Err(Stop::error("ERR Wrong number of args calling command from script"));
        }
        if known.flags.contains(Flags::NO_SCRIPT) {
            return Err(Stop::error("ERR This Redis command is not allowed from script"));
        }
        let writes = known.flags.contains(Flags::WRITE);
        // These change no key, but Redis passes them on to its replicas.
        let spreads = || matches!(known.name, "publish" | "spublish" | "pfcount");
        if !self.rights.may_write && (writes || spreads()) {
            return Err(Stop::error("ERR Write commands are not allowed from read-only scripts."));
        }
        if !writes || self.has_written {
            return Ok(());
        }
        self.session.server.check_disk()?;
        if known.flags.contains(Flags::GROWS) && !self.rights.may_grow {
            return Err(OUT_OF_MEMORY);
        }
        let status = &self.session.server.scripting.status;
        if self.stay.is_some()
            && status.compare_exchange(Status::Killable, Status::HasWritten).is_err()
        {
            return Err(Stop::error(KILLED));
        }
        self.has_written = true;
        Ok(())
    }

    fn dispatch(&mut self, args: Args) -> Outcome {
        let known = REGISTRY.find(args).ok_or_else(|| match REGISTRY.named(args[0]) {
            Some(_) => REGISTRY.unknown(args),
            None => Stop::error("ERR Unknown command called from script"),
        })?;
        self.admit(known, args)
            .inspect_err(|_| self.session.tally.commands[known.id].rejected.add(1))?;
        self.db.in_script = true;
        self.session.invoke_nested(self.db, known, args);
        self.db.in_script = false;
        // Large strings are only shared with a reply, but a script gets copies.
        if self.session.reply.len() > MAX_REPLY_BYTES {
            self.session.reply.clear(SCRATCH_BYTES);
            return Err(Stop::REPLY_TOO_LARGE);
        }
        Ok(())
    }

    #[inline]
    fn stay_if_long(&mut self, now: u64) {
        let elapsed = now.saturating_sub(self.began_at);
        if elapsed > SHORT_STAY_NANOS && self.stay.is_none() {
            let server = self.session.server;
            server.scripting.status.store(if self.has_written {
                Status::HasWritten
            } else {
                Status::Killable
            });
            self.stay = Some(Box::new(
                server.gate.stay_long(Instant::now() - Duration::from_nanos(elapsed)),
            ));
        }
    }
}

impl Host for Visit<'_, '_, '_> {
    fn call(&mut self, args: Args, protocol: Protocol) -> &[u8] {
        self.stay_if_long(self.session.clock);
        self.session.reply.clear(SCRATCH_BYTES);
        self.session.reply.protocol = protocol;
        if let Err(Stop::Error(refusal)) = self.dispatch(args) {
            self.session.reply.error(refusal);
        }
        self.session.reply.flattened()
    }

    fn knows(&self, args: Args) -> bool {
        REGISTRY.find(args).is_some()
    }

    fn tick(&mut self) -> ControlFlow<()> {
        let server = self.session.server;
        // The time that Lua has taken is not the next command's.
        self.session.clock = server.nanos();
        self.stay_if_long(self.session.clock);
        match server.scripting.status.load() {
            Status::Killed => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }
}

impl Drop for Visit<'_, '_, '_> {
    fn drop(&mut self) {
        if self.stay.is_some() {
            self.session.server.scripting.status.store(Status::Absent);
        }
    }
}

fn load(session: &mut Session, args: Args) -> Outcome {
    let script = session.server.scripting.with(|it| it.scripts.load(args[2]))?;
    session.reply.bulk(script.digest);
    Ok(())
}

fn exists(session: &mut Session, args: Args) -> Outcome {
    session.reply.array(args.len() - 2);
    session.server.scripting.with(|it| {
        args[2..].iter().for_each(|digest| session.reply.flag(it.scripts.contains(digest)));
    });
    Ok(())
}

fn flush(session: &mut Session, args: Args) -> Outcome {
    check_flush_mode(&args[2..])
        .map_err(|_| Stop::error("ERR SCRIPT FLUSH only support SYNC|ASYNC option"))?;
    *session.server.scripting.interpreter.lock() = None;
    session.reply.ok();
    Ok(())
}

fn kill(session: &mut Session, _: Args) -> Outcome {
    match session.server.scripting.status.compare_exchange(Status::Killable, Status::Killed) {
        Err(Status::Absent) => Err(Stop::error("NOTBUSY No scripts in execution right now.")),
        Err(Status::HasWritten) => Err(Stop::error(
            "UNKILLABLE Sorry the script already executed write commands against the dataset. You \
             can either wait the script termination or kill the server in a hard way using the \
             SHUTDOWN NOSAVE command.",
        )),
        _ => {
            session.reply.ok();
            Ok(())
        }
    }
}

fn debug(session: &mut Session, args: Args) -> Outcome {
    if !args[2].is("no") {
        return Err(Stop::error("ERR SCRIPT DEBUG is not supported: Levee has no Lua debugger"));
    }
    session.reply.ok();
    Ok(())
}
