//! COMMAND: the records, in the shapes that Redis 7 gives its own.

use super::key_uses::{self, Use};
use crate::command::{Argument, Command, Flags, Group, Keys, Outcome, Stop, commands};
use crate::glob;
use crate::number::parse_integer;
use crate::resp::{Args, Reply};
use crate::server::registry::{Known, REGISTRY, Run};
use crate::server::session::Session;

pub const COMMANDS: &[Command<Run>] = commands! {
    "command",                 -1, NONE, Keys::None, Run::Session(info),              "Describes every command";
    "command|info",            -2, NONE, Keys::None, Run::Session(info),              "Returns the arity, flags and key positions of commands";
    "command|docs",            -2, NONE, Keys::None, Run::Session(docs),              "Returns the summary and group of commands";
    "command|count",            2, NONE, Keys::None, Run::Session(count),             "Counts the commands";
    "command|list",            -2, NONE, Keys::None, Run::Session(list),              "Returns the names of commands";
    "command|getkeys",         -3, NONE, Keys::None, Run::Session(get_keys::<false>), "Returns the keys of a request";
    "command|getkeysandflags", -3, NONE, Keys::None, Run::Session(get_keys::<true>),  "Returns the keys of a request, and what it does to each";
};

/// In Redis's order.
const FLAG_NAMES: [(Flags, &str); 11] = [
    (Flags::WRITE, "write"),
    (Flags::READ, "readonly"),
    (Flags::GROWS, "denyoom"),
    (Flags::ADMIN, "admin"),
    (Flags::PUBSUB, "pubsub"),
    (Flags::NO_SCRIPT, "noscript"),
    (Flags::BLOCKING, "blocking"),
    (Flags::FAST, "fast"),
    (Flags::NO_AUTH, "no_auth"),
    (Flags::NO_MULTI, "no_multi"),
    (Flags::ALLOW_BUSY, "allow_busy"),
];

/// Where some of a request's keys are.
enum Specification {
    /// The first, the last (from the end, if it is negative) and the step.
    Range(i64, i64, i64),
    /// After the count that is here.
    Counted(i64),
    /// Only GETKEYS can tell.
    Unknown,
}

fn top_level() -> Vec<&'static Known> {
    REGISTRY.all.iter().filter(|known| !known.name.contains('|')).collect()
}

/// Also by a name such as "config|get".
fn named(name: &[u8]) -> Option<&'static Known> {
    let words: Vec<&[u8]> = name.splitn(2, |&byte| byte == b'|').collect();
    REGISTRY.find(&words).filter(|known| name.is(known.name))
}

/// The ACL categories that follow from its record.
fn categories(known: &Known) -> impl Iterator<Item = &'static str> {
    let has = |flag| known.flags.contains(flag);
    let of_group = match known.group {
        Group::Generic => Some("keyspace"),
        Group::Server => {
            matches!(known.name, "dbsize" | "flushall" | "flushdb" | "swapdb").then_some("keyspace")
        }
        Group::SortedSet => Some("sortedset"),
        Group::Transactions => Some("transaction"),
        group => Some(group.name()),
    };
    let is_dangerous = has(Flags::ADMIN)
        || matches!(
            known.name,
            "flushall"
                | "flushdb"
                | "info"
                | "keys"
                | "restore"
                | "role"
                | "sort"
                | "sort_ro"
                | "swapdb"
        );
    let all = [
        (has(Flags::READ) && known.group != Group::Scripting).then_some("read"),
        has(Flags::WRITE).then_some("write"),
        of_group,
        has(Flags::ADMIN).then_some("admin"),
        Some(if has(Flags::FAST) { "fast" } else { "slow" }),
        has(Flags::BLOCKING).then_some("blocking"),
        is_dangerous.then_some("dangerous"),
    ];
    all.into_iter().flatten()
}

fn specifications(known: &Known) -> Vec<(Use, Specification)> {
    use Specification::{Counted, Range, Unknown};
    let (first_use, other_use) = key_uses::of_command(known);
    let one = |at| (first_use, Range(at, at, 1));
    match known.keys {
        Keys::None => Vec::new(),
        Keys::Range(first, last, step) => match (first.into(), last.into(), step.into()) {
            (first, last, step) if first_use == other_use => {
                vec![(first_use, Range(first, last, step))]
            }
            (first, last, step) => vec![one(first), (other_use, Range(first + step, last, step))],
        },
        Keys::Counted(at) => vec![(first_use, Counted(at.into()))],
        Keys::FirstAndCounted => vec![one(1), (other_use, Counted(2))],
        Keys::FirstAnd(_) => vec![one(1), (other_use, Unknown)],
        Keys::Found(_) => vec![(first_use, Unknown)],
    }
}

fn write_words(words: impl IntoIterator<Item: AsRef<[u8]>>, reply: &mut Reply) {
    let words = Vec::from_iter(words);
    reply.set(words.len());
    words.iter().for_each(|word| reply.simple(word));
}

fn write_specification((key_use, specification): &(Use, Specification), reply: &mut Reply) {
    reply.map(3);
    reply.bulk("flags");
    write_words(*key_use, reply);
    let mut part = |name, kind, fields: &[(&str, i64)]| {
        reply.bulk(name);
        reply.map(2);
        ["type", kind, "spec"].iter().for_each(|word| reply.bulk(word));
        reply.map(fields.len());
        for &(name, value) in fields {
            reply.bulk(name);
            reply.integer(value);
        }
    };
    match *specification {
        Specification::Range(first, last, step) => {
            let last = if last < 0 { last } else { last - first };
            part("begin_search", "index", &[("index", first)]);
            part("find_keys", "range", &[("lastkey", last), ("keystep", step), ("limit", 0)]);
        }
        Specification::Counted(at) => {
            part("begin_search", "index", &[("index", at)]);
            part("find_keys", "keynum", &[("keynumidx", 0), ("firstkey", 1), ("keystep", 1)]);
        }
        Specification::Unknown => {
            part("begin_search", "unknown", &[]);
            part("find_keys", "unknown", &[]);
        }
    }
}

fn write_info(known: &Known, reply: &mut Reply) {
    let (positions, has_movable_keys) = match known.keys {
        Keys::None => ([0; 3], false),
        Keys::Range(first, last, step) => ([first.into(), last.into(), step.into()], false),
        Keys::FirstAndCounted | Keys::FirstAnd(_) => ([1; 3], true),
        Keys::Counted(_) | Keys::Found(_) => ([0; 3], true),
    };
    let flags = FLAG_NAMES.iter().filter(|it| known.flags.contains(it.0)).map(|it| it.1);
    reply.array(10);
    reply.bulk(known.name);
    reply.integer(known.arity.into());
    write_words(flags.chain(has_movable_keys.then_some("movablekeys")), reply);
    positions.into_iter().for_each(|position| reply.integer(position));
    write_words(categories(known).map(|name| format!("@{name}")), reply);
    // Tips, which are for the clients of a cluster.
    reply.set(0);
    let specifications = specifications(known);
    reply.set(specifications.len());
    specifications.iter().for_each(|it| write_specification(it, reply));
    match known.subcommands().len() {
        0 => reply.set(0),
        len => reply.array(len),
    }
    known.subcommands().for_each(|subcommand| write_info(subcommand, reply));
}

fn write_docs(commands: &[&Known], reply: &mut Reply) {
    reply.map(commands.len());
    for known in commands {
        let subcommands: Vec<&Known> = known.subcommands().collect();
        reply.bulk(known.name);
        reply.map(2 + usize::from(!subcommands.is_empty()));
        ["summary", known.summary, "group", known.group.name()]
            .iter()
            .for_each(|it| reply.bulk(it));
        if !subcommands.is_empty() {
            reply.bulk("subcommands");
            write_docs(&subcommands, reply);
        }
    }
}

/// The commands that a request names, or all if it names none.
fn asked_for(args: Args) -> Outcome<Vec<Option<&'static Known>>> {
    /// A short name can bring a few kilobytes, any number of times.
    const MAX_NAMES: usize = 100_000;
    match args.get(2..).unwrap_or_default() {
        [] => Ok(top_level().into_iter().map(Some).collect()),
        names if names.len() > MAX_NAMES => Err(Stop::REPLY_TOO_LARGE),
        names => Ok(names.iter().map(|name| named(name)).collect()),
    }
}

fn info(session: &mut Session, args: Args) -> Outcome {
    let commands = asked_for(args)?;
    session.reply.array(commands.len());
    for known in commands {
        match known {
            Some(known) => write_info(known, &mut session.reply),
            None => session.reply.null(),
        }
    }
    Ok(())
}

fn docs(session: &mut Session, args: Args) -> Outcome {
    write_docs(&Vec::from_iter(asked_for(args)?.into_iter().flatten()), &mut session.reply);
    Ok(())
}

fn count(session: &mut Session, _: Args) -> Outcome {
    session.reply.count(top_level().len());
    Ok(())
}

fn list(session: &mut Session, args: Args) -> Outcome {
    let (kind, value) = match args[2..] {
        [] => (&b"pattern"[..], &b"*"[..]),
        [option, kind, value] if option.is("filterby") => (kind, value),
        _ => return Err(Stop::SYNTAX),
    };
    let passes: fn(&Known, &[u8]) -> bool = match &*kind.keyword() {
        b"pattern" => |known, pattern| glob::matches(pattern, known.name.as_bytes(), true),
        b"aclcat" => |known, category| categories(known).any(|name| category.is(name)),
        b"module" => |_, _| false,
        _ => return Err(Stop::SYNTAX),
    };
    let commands: Vec<&Known> = REGISTRY.all.iter().filter(|known| passes(known, value)).collect();
    session.reply.array(commands.len());
    commands.iter().for_each(|known| session.reply.bulk(known.name));
    Ok(())
}

fn get_keys<const WITH_FLAGS: bool>(session: &mut Session, args: Args) -> Outcome {
    let (request, reply) = (&args[2..], &mut session.reply);
    let known = REGISTRY.find(request).ok_or(Stop::error("ERR Invalid command specified"))?;
    if let Keys::None = known.keys {
        return Err(Stop::error("ERR The command has no key arguments"));
    }
    let wrong_arity = Stop::error("ERR Invalid number of arguments specified for command");
    known.check_arity(request).or(Err(wrong_arity))?;

    let is_count_right = |at: usize| {
        parse_integer(request[at]).is_some_and(|it| (1..(request.len() - at) as i64).contains(&it))
    };
    let mut keys = Vec::new();
    match known.keys {
        Keys::Counted(at) if !is_count_right(at.into()) => {}
        Keys::FirstAndCounted if !is_count_right(2) => {}
        _ => known.keys.for_each(request, |key| keys.push(key)),
    }
    if keys.is_empty() && known.group != Group::Scripting {
        return Err(Stop::error("ERR Invalid arguments specified for command"));
    }
    let (first_use, other_use) = key_uses::of_request(known, request);
    reply.array(keys.len());
    for (at, key) in keys.into_iter().enumerate() {
        if WITH_FLAGS {
            reply.array(2);
            reply.bulk(key);
            write_words(if at == 0 { first_use } else { other_use }, reply);
        } else {
            reply.bulk(key);
        }
    }
    Ok(())
}
