//! What a server is filled with. Keys and elements are numbered as the benchmark program numbers
//! them, with twelve digits, so that its random picks find them.

use anyhow::{Context, Result};
use redis::Cmd;

use super::contender::Contender;

/// The first key of any data, and the only one of a large collection.
pub const FIRST_KEY: &str = "key:000000000000";
const COMMANDS_IN_FLIGHT: usize = 500;
const ELEMENTS_IN_BULK: i64 = 100;
/// Shares no factor with any size, so multiplying by it shuffles the numbers below that size.
const SHUFFLING_PRIME: i64 = 2_654_435_761;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    List,
    Set,
    Hash,
    SortedSet,
    Stream,
    Places,
    HyperLogLog,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Set => "set",
            Self::Hash => "hash",
            Self::SortedSet => "sorted set",
            Self::Stream => "stream",
            Self::Places => "geo",
            Self::HyperLogLog => "HyperLogLog",
        }
    }

    fn adding_command(self) -> &'static str {
        match self {
            Self::List => "RPUSH",
            Self::Set => "SADD",
            Self::Hash => "HSET",
            Self::SortedSet => "ZADD",
            Self::Stream => "XADD",
            Self::Places => "GEOADD",
            Self::HyperLogLog => "PFADD",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Elements {
    /// Of 20 bytes.
    Text,
    Integers,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Collections {
    pub kind: Kind,
    pub elements: Elements,
    pub keys: i64,
    pub size: i64,
}

impl Collections {
    fn commands(self, elements_at_once: i64) -> impl Iterator<Item = Cmd> {
        let step = if self.kind == Kind::Stream { 1 } else { elements_at_once };
        (0..self.keys).flat_map(move |number| {
            (0..self.size).step_by(step as usize).map(move |first| {
                let mut command = redis::cmd(self.kind.adding_command());
                command.arg(key(number));
                for index in first..self.size.min(first + step) {
                    self.add_element(&mut command, index);
                }
                command
            })
        })
    }

    fn add_element(self, command: &mut Cmd, index: i64) {
        let element = match self.elements {
            Elements::Text => format!("element:{index:012}"),
            Elements::Integers => index.to_string(),
        };
        match self.kind {
            Kind::List | Kind::Set | Kind::HyperLogLog => command,
            Kind::Hash => command.arg(&element),
            Kind::SortedSet => command.arg(index * SHUFFLING_PRIME % self.size),
            Kind::Stream => command.arg("*").arg("field"),
            Kind::Places => command.arg(&place(index)),
        }
        .arg(element);
    }
}

/// Degrees east and north, spread evenly from 0 to 10 by steps that are no fractions of it.
fn place(index: i64) -> [f64; 2] {
    [2.0_f64, 3.0].map(|it| (index as f64 * it.sqrt()).fract() * 10.0)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Data {
    Nothing,
    Strings { keys: i64, bytes: usize },
    Collections(Collections),
}

impl Data {
    /// By the quickest way, which is many elements to a command.
    pub async fn fill(self, contender: &Contender) -> Result<()> {
        match self {
            Self::Nothing => Ok(()),
            Self::Strings { keys, bytes } => set_strings(contender, keys, || value(bytes)).await,
            Self::Collections(it) => send(contender, it.commands(ELEMENTS_IN_BULK)).await,
        }
    }
}

pub async fn set_strings(
    contender: &Contender,
    keys: i64,
    value: impl Fn() -> String,
) -> Result<()> {
    let commands = (0..keys).step_by(ELEMENTS_IN_BULK as usize).map(|first| {
        let mut command = redis::cmd("MSET");
        for number in first..keys.min(first + ELEMENTS_IN_BULK) {
            command.arg(key(number)).arg(value());
        }
        command
    });
    send(contender, commands).await
}

/// As an application does, one element to a command.
pub async fn grow(contender: &Contender, collections: Collections) -> Result<()> {
    send(contender, collections.commands(1)).await
}

pub fn key(number: i64) -> String {
    format!("key:{number:012}")
}

/// All ones, so that a short one is also a counter.
pub fn value(bytes: usize) -> String {
    "1".repeat(bytes)
}

/// Pipelines `commands`, and fails if any of them does.
pub async fn send(contender: &Contender, mut commands: impl Iterator<Item = Cmd>) -> Result<()> {
    let mut connection = contender.connect().await?;
    loop {
        let mut pipeline = redis::pipe();
        for command in commands.by_ref().take(COMMANDS_IN_FLIGHT) {
            pipeline.add_command(command);
        }
        if pipeline.is_empty() {
            return Ok(());
        }
        let outcome = pipeline.exec_async(&mut connection).await;
        outcome.with_context(|| contender.server.failure("could not be filled"))?;
    }
}
