//! Runs the commands in a part of a file that is known to be sound. Their keys are fetched ahead,
//! a few dozen at a time, as those of a pipeline are.

use std::collections::HashMap;
use std::io::{self, Read, Seek};
use std::ops::Range;

use smallvec::SmallVec;

use super::Ending;
use super::dialects::translate;
use super::window::{BOUNDS, STEP_BYTES, Window};
use crate::command::{self, Argument, Command, Flags, Outcome, Stop, database_at};
use crate::engine::values::Limits;
use crate::engine::{Db, Hint, LOOKAHEAD};
use crate::resp::{Args, Parsed, Parser, Protocol, Reply};

const MAX_SHOWN_BYTES: usize = 64;

/// Returns how many commands it has played, and the first that it could not.
pub fn play(
    file: impl Read + Seek,
    part: Range<u64>,
    db: &mut Db,
    runs: bool,
) -> io::Result<(u64, Option<Ending>)> {
    let limits = db.limits();
    let mut db = scopeguard::guard(db, |db| (db.options.limits, db.index) = (limits, 0));
    (db.options.limits, db.index) = (for_replay(limits), 0);
    let (mut player, mut window) = (Player::new(&mut db, runs), Window::new(file, part)?);
    loop {
        match player.play_some(window.bytes()) {
            Ok(0) => {
                let has_more = match window.bytes() {
                    [] | [b'#', ..] => window.extend()?,
                    _ => window.command()?.is_ok_and(|it| it.is_some()),
                };
                if !has_more {
                    break;
                }
            }
            Ok(len) => window.pass(len),
            Err((at, cause)) => {
                let offset = window.offset() + at as u64;
                return Ok((player.played, Some(Ending::Refused { offset, cause })));
            }
        }
    }
    let cause = "a batch does not hold whole commands".into();
    let damage = Ending::Damaged { offset: window.offset(), cause };
    Ok((player.played, (!window.bytes().is_empty()).then_some(damage)))
}

/// The two settings that could change an outcome. The journal is written for these values.
fn for_replay(limits: Limits) -> Limits {
    let Limits { hyperloglog_sparse_max_bytes, .. } = Limits::default();
    Limits { string_max_bytes: usize::MAX, hyperloglog_sparse_max_bytes, ..limits }
}

struct Player<'p, 'db> {
    db: &'p mut Db<'db>,
    runs: bool,
    by_name: HashMap<&'static [u8], &'static Command, ahash::RandomState>,
    reply: Reply,
    played: u64,
}

struct Record {
    offset: usize,
    words: Range<usize>,
    command: Option<&'static Command>,
}

impl<'p, 'db> Player<'p, 'db> {
    fn new(db: &'p mut Db<'db>, runs: bool) -> Self {
        let commands = command::TABLES.iter().flat_map(|it| it.1);
        let by_name = commands.map(|it| (it.name.as_bytes(), it)).collect();
        Self { db, runs, by_name, reply: Reply::new(Protocol::Resp2), played: 0 }
    }

    /// Plays the first few whole records, and returns their length; or where one failed, and why.
    fn play_some(&mut self, bytes: &[u8]) -> Result<usize, (usize, String)> {
        let mut words = SmallVec::<[&[u8]; 5 * LOOKAHEAD]>::new();
        let (mut records, mut offset) = (SmallVec::<[Record; LOOKAHEAD]>::new(), 0);
        while records.len() < LOOKAHEAD {
            let (rest, first) = (&bytes[offset..], words.len());
            if rest.starts_with(b"#") {
                let Some(end) = memchr::memchr(b'\n', rest) else { break };
                offset += end + 1;
                continue;
            }
            match Parser::default().parse(rest, BOUNDS, |word| words.push(word)) {
                Ok(Parsed::Whole(len)) if words.len() > first => {
                    let command = match records.last() {
                        Some(Record { command: Some(last), words: at, .. })
                            if words[at.start] == words[first] && !last.name.contains('|') =>
                        {
                            Some(*last)
                        }
                        _ => self.find(&words[first..]),
                    };
                    records.push(Record { offset, words: first..words.len(), command });
                    offset += len;
                }
                Ok(Parsed::Incomplete) => break,
                _ => return Err((offset, "what is there is not a command".into())),
            }
        }
        self.prefetch(records.iter().filter_map(|it| words[it.words.clone()].get(1).copied()));
        for Record { offset, words: range, command } in records {
            let args = &words[range];
            if let Err(stop) = self.play(command, args) {
                // A command that fails has changed nothing.
                let translated = translate(args).ok_or(stop);
                let played = translated.and_then(|words| self.play(self.find(&words), &words));
                played.map_err(|stop| (offset, refusal(args, stop)))?;
            }
            self.played += 1;
        }
        Ok(offset)
    }

    fn find(&self, args: Args) -> Option<&'static Command> {
        let mut name = SmallVec::<[u8; 32]>::new();
        for word in args.iter().take(2) {
            name.extend(word.iter().take(MAX_SHOWN_BYTES).map(u8::to_ascii_lowercase));
            if let Some(command) = self.by_name.get(&name[..]) {
                return Some(command);
            }
            name.push(b'|');
        }
        None
    }

    /// Nearly every command has a key for its first word, and a wrong guess does no harm.
    fn prefetch<'k>(&mut self, keys: impl Iterator<Item = &'k [u8]>) {
        if self.db.is_worth_prefetching() {
            let hints = keys.map(|key| Hint::new(self.db.index, key));
            self.db.prefetch(&hints.collect::<SmallVec<[_; LOOKAHEAD]>>());
        }
    }

    #[inline]
    fn play(&mut self, command: Option<&Command>, args: Args) -> Outcome {
        let Some(command) = command else {
            return self.play_other(args);
        };
        command.check_arity(args)?;
        if !self.runs {
            return Ok(());
        }
        // Redis has always written what such a command did, since to run it again could not do.
        if command.flags.contains(Flags::BLOCKING) {
            return Err(Stop::error("it is a request that may wait, and not an effect"));
        }
        self.reply.clear(STEP_BYTES);
        (command.run)(self.db, args, &mut self.reply)
    }

    /// What is no command on data.
    fn play_other(&mut self, args: Args) -> Outcome {
        match (&*args[0].keyword(), &args[1..]) {
            (b"select", [index]) => self.db.index = database_at(index.integer()?)?,
            // The survey has seen that each transaction is whole.
            (b"multi" | b"exec", []) => {}
            // These are for replicas, and leave nothing behind that a restart keeps.
            (b"ping" | b"publish" | b"spublish" | b"script", _) => {}
            (b"function", [verb, ..]) if verb.is("flush") => {}
            (b"eval" | b"evalsha", _) => {
                return Err(Stop::error(
                    "a script may not do the same again; have Redis rewrite the file first",
                ));
            }
            _ => return Err(Stop::error("Levee has no such command")),
        }
        Ok(())
    }
}

/// Names the command and its first word, which is its key or its subcommand, but no value.
fn refusal(args: Args, stop: Stop) -> String {
    let shown = |word: &[u8]| word[..word.len().min(MAX_SHOWN_BYTES)].escape_ascii().to_string();
    let first = args.get(1).map_or(String::new(), |word| format!(" \"{}\"", shown(word)));
    let Stop::Error(cause) = stop else { unreachable!("no command that can wait is run") };
    let (name, cause) = (shown(args[0]).to_uppercase(), String::from_utf8_lossy(&cause));
    format!("{name}{first} cannot be replayed: {cause}")
}
