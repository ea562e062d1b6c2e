//! Every command's record, by name.

use std::sync::LazyLock;

use hashbrown::HashTable;

use super::session::Session;
use super::{admin, handshake, pubsub, scripting, tracking, transactions};
use crate::command::{self, Argument, Command, Flags, Group, Handler, Keys, Outcome, Stop};
use crate::engine::Db;
use crate::resp::{Args, until_zero};

const TABLES: &[(Group, &[Command<Run>])] = &[
    (Group::Connection, handshake::COMMANDS),
    (Group::Connection, tracking::COMMANDS),
    (Group::Transactions, transactions::COMMANDS),
    (Group::Scripting, scripting::COMMANDS),
    (Group::PubSub, pubsub::COMMANDS),
];

/// How much of a client's words an error quotes.
const QUOTED_BYTES: usize = 128;

pub static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);

/// What a command's handler needs.
#[derive(Clone, Copy)]
pub enum Run {
    Data(Handler),
    Session(fn(&mut Session, Args) -> Outcome),
    Both(fn(&mut Session, &mut Db, Args) -> Outcome),
}

pub struct Known {
    /// Its place in [`Registry::all`].
    pub id: usize,
    pub group: Group,
    pub record: Command<Run>,
    subcommands: Vec<usize>,
}

impl std::ops::Deref for Known {
    type Target = Command<Run>;

    fn deref(&self) -> &Command<Run> {
        &self.record
    }
}

impl Known {
    pub fn subcommands(&self) -> impl ExactSizeIterator<Item = &'static Known> {
        self.subcommands.iter().map(|&id| &REGISTRY.all[id])
    }

    /// A subcommand's own name, without its container's.
    pub fn last_name(&self) -> &'static str {
        self.name.rsplit_once('|').map_or(self.name, |it| it.1)
    }
}

#[derive(Default)]
pub struct Registry {
    /// Commands and subcommands.
    pub all: Vec<Known>,
    by_name: HashTable<(Spelling, usize)>,
}

impl Registry {
    fn new() -> Self {
        let mut registry = Self::default();
        for &(group, table) in command::TABLES {
            table.iter().for_each(|it| registry.add(group, with_run(it, Run::Data(it.run))));
        }
        for &(group, table) in TABLES.iter().chain(admin::TABLES) {
            table.iter().for_each(|it| registry.add(group, with_run(it, it.run)));
        }
        registry
    }

    /// A command that is not a subcommand.
    #[inline]
    pub fn named(&self, name: &[u8]) -> Option<&Known> {
        let spelling = Spelling::of(name);
        let is_it = |&(own, id): &(Spelling, usize)| {
            own == spelling && (own.is_whole() || name.is(self.all[id].name))
        };
        Some(&self.all[self.by_name.find(spelling.hash(), is_it)?.1])
    }

    /// The command or subcommand that a request asks for.
    #[inline]
    pub fn find(&self, args: Args) -> Option<&Known> {
        let known = self.named(args.first()?)?;
        match args.get(1) {
            Some(word) if !known.subcommands.is_empty() => {
                known.subcommands().find(|it| word.is(it.last_name()))
            }
            _ => Some(known),
        }
    }

    /// The error for a request that [`Registry::find`] finds nothing for.
    pub fn unknown(&self, args: Args) -> Stop {
        fn cut(word: &[u8], len: usize) -> &[u8] {
            until_zero(&word[..word.len().min(len)])
        }
        if let Some(refusal) = admin::unsupported::refusal(args) {
            return refusal;
        }
        if self.named(args[0]).is_some() {
            let (word, name) = (cut(args[1], QUOTED_BYTES), args[0].to_ascii_uppercase());
            return Stop::joined(&[
                b"ERR unknown subcommand '",
                word,
                b"'. Try ",
                &name,
                b" HELP.",
            ]);
        }
        let mut quoted = Vec::new();
        for word in &args[1..] {
            let Some(room @ 1..) = QUOTED_BYTES.checked_sub(quoted.len()) else { break };
            quoted.extend([b"'", cut(word, room), b"' "].concat());
        }
        let name = cut(args[0], QUOTED_BYTES);
        Stop::joined(&[b"ERR unknown command '", name, b"', with args beginning with: ", &quoted])
    }

    /// A subcommand's first row brings its container, unless that has a row, and its HELP.
    fn add(&mut self, group: Group, record: Command<Run>) {
        let Some((name, _)) = record.name.split_once('|') else {
            let spelling = Spelling::of(record.name.as_bytes());
            assert!(self.named(record.name.as_bytes()).is_none(), "{} has two rows", record.name);
            self.by_name
                .insert_unique(spelling.hash(), (spelling, self.all.len()), |it| it.0.hash());
            return self.all.push(Known {
                id: self.all.len(),
                group,
                record,
                subcommands: Vec::new(),
            });
        };
        let helper = |name, arity, summary| Command {
            name,
            arity,
            flags: Flags::NONE,
            keys: Keys::None,
            run: Run::Session(help),
            summary,
        };
        if self.named(name.as_bytes()).is_none() {
            self.add(group, helper(name, -2, "A family of subcommands"));
        }
        let container = self.named(name.as_bytes()).expect("it has just been added").id;
        let is_first = self.all[container].subcommands.is_empty();
        let help =
            is_first.then(|| helper(format!("{name}|help").leak(), 2, "Lists the subcommands"));
        for record in help.into_iter().chain([record]) {
            let id = self.all.len();
            self.all[container].subcommands.push(id);
            self.all.push(Known { id, group, record, subcommands: Vec::new() });
        }
    }
}

fn with_run<R>(record: &Command<R>, run: Run) -> Command<Run> {
    let Command { name, arity, flags, keys, summary, .. } = *record;
    Command { name, arity, flags, keys, run, summary }
}

/// A name's length and its last seven bytes, with the bit that tells upper from lower case set.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Spelling(u64);

impl Spelling {
    #[inline]
    fn of(name: &[u8]) -> Self {
        let tail = &name[name.len().saturating_sub(7)..];
        let bytes = tail.iter().fold(0, |bytes, byte| bytes << 8 | u64::from(byte | 0x20));
        Self(bytes << 8 | name.len().min(255) as u64)
    }

    /// Whether only one command's name is spelled so. The short ones are all letters.
    #[inline]
    fn is_whole(self) -> bool {
        self.0 as u8 <= 6
    }

    /// The table is fixed, so a client gains nothing by collisions.
    #[inline]
    fn hash(self) -> u64 {
        let mixed = self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ mixed >> 32
    }
}

fn help(session: &mut Session, args: Args) -> Outcome {
    let container = REGISTRY.named(args[0]).expect("its HELP was found");
    let reply = &mut session.reply;
    reply.array(1 + 2 * container.subcommands().len());
    reply.simple(format!(
        "{} <subcommand> [<argument> ...], with one of:",
        container.name.to_uppercase()
    ));
    for subcommand in container.subcommands() {
        reply.simple(subcommand.last_name().to_uppercase());
        reply.simple(format!("    {}.", subcommand.summary));
    }
    Ok(())
}
