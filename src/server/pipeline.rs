//! Runs the requests in a connection's input, a window of them at a time.
//!
//! A window shares one passage through the gate and one moment of the wall clock, and its keys'
//! entries are fetched into the processor's cache together, ahead of their commands.

use std::ops::Range;

use smallvec::SmallVec;

use super::ROWS;
use super::admin::Replies;
use super::dispatch::Halt;
use super::registry::{Known, REGISTRY};
use super::session::{Pause, Session};
use crate::command::Flags;
use crate::engine::{Db, LOOKAHEAD};
use crate::resp::{Args, Bounds, Parsed, ProtocolError};

const WINDOW: usize = LOOKAHEAD;
/// After this long, or this much output, the thread's other connections have their turn.
const TURN_NANOS: u64 = 500_000;
const TURN_BYTES: usize = 128 * 1024;
/// A larger request may take long, whatever its command.
const QUICK_BYTES: usize = 256;

#[derive(Clone, Copy)]
struct Turn {
    ends_at: u64,
    most_bytes: usize,
}

struct Request {
    known: Option<&'static Known>,
    words: Range<usize>,
    /// How much of the input it takes.
    len: usize,
}

#[derive(Default)]
struct Window<'a> {
    words: SmallVec<[&'a [u8]; 4 * WINDOW]>,
    requests: SmallVec<[Request; WINDOW]>,
    /// How many of the requests have been run.
    done: usize,
    is_prefetched: bool,
}

impl<'a> Window<'a> {
    /// Makes a request of the words from `first` on.
    fn close_request(&mut self, first: usize, len: usize) {
        let known = REGISTRY.find(&self.words[first..]);
        self.requests.push(Request { known, words: first..self.words.len(), len });
    }

    fn ahead(&self) -> impl Iterator<Item = (&'static Known, Args<'_>)> {
        let requests = self.requests[self.done..].iter();
        requests.filter_map(|it| Some((it.known?, &self.words[it.words.clone()])))
    }
}

impl Session<'_> {
    /// Runs requests from the start of `input`, and takes them off it.
    pub fn execute(&mut self, input: &mut &[u8]) -> Pause {
        let turn = self.begin_turn();
        if self.last_command.is_none() && is_http(input) {
            return Pause::Close;
        }
        while !input.is_empty() {
            self.refresh_settings();
            let (quoted, is_last);
            let mut window = Window::default();
            match self.parse(input, &mut window) {
                Ok(Parsed::Quoted(len, args)) => {
                    (quoted, is_last) = (args, false);
                    window.words.extend(quoted.args());
                    window.close_request(0, len);
                }
                Ok(parsed) => is_last = matches!(parsed, Parsed::Incomplete),
                Err(error) => {
                    self.reply.error(format!("ERR Protocol error: {error}"));
                    return Pause::Close;
                }
            }
            let ran = self.run_window(&mut window, turn);
            *input = &input[window.requests[..window.done].iter().map(|it| it.len).sum()..];
            match ran {
                Err(pause) => {
                    self.parser.forget();
                    return pause;
                }
                Ok(()) if is_last => break,
                Ok(()) => {}
            }
        }
        Pause::Input
    }

    /// As [`Session::execute`], for one request. Also tells whether it has run.
    pub fn execute_parsed(&mut self, args: Args) -> (bool, Pause) {
        let (turn, mut window) = (self.begin_turn(), Window::default());
        self.refresh_settings();
        window.words.extend_from_slice(args);
        window.close_request(0, 0);
        let pause = self.run_window(&mut window, turn).err().unwrap_or(Pause::Input);
        (window.done > 0, pause)
    }

    fn begin_turn(&mut self) -> Turn {
        self.clock = self.server.nanos();
        Turn { ends_at: self.clock + TURN_NANOS, most_bytes: self.reply.len() + TURN_BYTES }
    }

    /// Fills a window. What is out of the ordinary is returned only if it comes first, since the
    /// requests before it must run, and may change what is allowed.
    fn parse<'a>(
        &mut self,
        mut input: &'a [u8],
        window: &mut Window<'a>,
    ) -> Result<Parsed, ProtocolError> {
        let bounds = Bounds {
            max_bulk_bytes: self.settings.keyspace.limits.longest_string(),
            authenticated: !self.must_authenticate(),
        };
        while window.requests.len() < WINDOW {
            let first = window.words.len();
            let parsed = self.parser.parse(input, bounds, |word| window.words.push(word));
            match parsed {
                Ok(Parsed::Whole(len)) => {
                    window.close_request(first, len);
                    input = &input[len..];
                }
                Ok(Parsed::Incomplete) => return parsed,
                _ if window.requests.is_empty() => return parsed,
                _ => break,
            }
        }
        Ok(Parsed::Whole(0))
    }

    fn run_window(&mut self, window: &mut Window, turn: Turn) -> Result<(), Pause> {
        let (server, mut wants_alone) = (self.server, false);
        while window.done < window.requests.len() {
            let known = window.requests[window.done].known;
            let ran = if known.is_some_and(|it| self.is_for_rows(it)) {
                self.run_on_rows(window, turn)
            } else {
                let alone = wants_alone || known.is_some_and(|it| it.flags.contains(Flags::ALONE));
                let options = self.settings.keyspace;
                let visit = server.gate.visit(
                    self.thread,
                    alone,
                    options,
                    (&server.clock, self.clock),
                    |db, nanos| {
                        // A wait at the gate is not the first command's time.
                        self.clock = nanos;
                        self.visit(db, window, turn)
                    },
                );
                visit.unwrap_or_else(|closed| {
                    self.run_next(window, turn, |session, known, args| {
                        session.step_outside(closed, known, args)
                    })
                })
            };
            wants_alone = match ran {
                Ok(()) => false,
                Err(Halt::Alone) => true,
                Err(Halt::Before(pause) | Halt::After(pause)) => return Err(pause),
            };
        }
        Ok(())
    }

    /// Runs one request, without passing the gate.
    fn run_on_rows(&mut self, window: &mut Window, turn: Turn) -> Result<(), Halt> {
        let (next, after) = (&window.requests[window.done], window.requests.get(window.done + 1));
        self.shares_timing = self.can_share_timing(next, after);
        if after.is_some() && !std::mem::replace(&mut window.is_prefetched, true) {
            self.prefetch_rows(window.ahead());
        }
        let ran = self.run_next(window, turn, Self::step_on_rows);
        self.shares_timing = false;
        ran
    }

    /// Runs as many of the window's requests as it can in one passage through the gate.
    fn visit(&mut self, db: &mut Db, window: &mut Window, turn: Turn) -> Result<(), Halt> {
        self.server.record_changes_if_wanted(db, &self.settings);
        db.index = self.database % ROWS;
        if !std::mem::replace(&mut window.is_prefetched, true) {
            self.prefetch(db, window.ahead());
        }
        while let Some(next) = window.requests.get(window.done) {
            if next.known.is_some_and(|it| self.is_for_rows(it)) {
                break;
            }
            self.shares_timing = self.can_share_timing(next, window.requests.get(window.done + 1));
            let ran =
                self.run_next(window, turn, |session, known, args| session.step(db, known, args));
            self.shares_timing = false;
            ran?;
        }
        Ok(())
    }

    /// Reading the clock is a tenth of a quick command's work. So a run of one such command is timed
    /// as a whole, which gives the same totals, unless SLOWLOG or MONITOR would notice.
    #[inline]
    fn can_share_timing(&self, request: &Request, next: Option<&Request>) -> bool {
        let (Some(known), Some(next)) = (request.known, next.and_then(|it| it.known)) else {
            return false;
        };
        let is_quick = known.flags.contains(Flags::FAST) || known.name == "set";
        known.id == next.id
            && is_quick
            && request.len < QUICK_BYTES
            && !self.server.admin.observers.mind(TURN_NANOS)
    }

    #[inline]
    fn run_next(
        &mut self,
        window: &mut Window,
        turn: Turn,
        step: impl FnOnce(&mut Self, &'static Known, Args) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let request = &window.requests[window.done];
        let args = &window.words[request.words.clone()];
        self.collect_mail();
        let (mark, start) = (self.reply.mark(), self.reply.len());
        let mut stepped = self.admit(request.known, args).map_or(Ok(()), |known| {
            self.heed_pause(known)?;
            step(self, known, args)
        });
        if self.manner.replies != Replies::On {
            self.mute(request.known, mark, &mut stepped);
        }
        let is_owed = self.manner.replies == Replies::On
            && matches!(stepped, Err(Halt::After(Pause::Until(_))));
        if !is_owed {
            self.uncommitted.note(start..self.reply.len());
        }
        window.done += usize::from(matches!(stepped, Ok(()) | Err(Halt::After(_))));
        stepped?;
        if self.is_closing {
            return Err(Halt::After(Pause::Close));
        }
        match self.clock > turn.ends_at || self.reply.len() > turn.most_bytes {
            true => Err(Halt::After(Pause::for_others())),
            false => Ok(()),
        }
    }
}

/// Whether the first line is that of an HTTP request, such as any web page can have a browser send.
fn is_http(input: &[u8]) -> bool {
    let line = &input[..memchr::memchr(b'\n', input).unwrap_or(0)];
    let last_word = line.trim_ascii_end().rsplit(|&it| it == b' ').next();
    matches!(last_word, Some([b'H', b'T', b'T', b'P', b'/', b'0'..=b'9', b'.', b'0'..=b'9']))
}
