//! Commands about the node as a whole.

use super::info::{human_size, info};
use super::process;
use crate::command::{Argument, Command, Keys, Outcome, Words, commands};
use crate::engine::{Db, Policy};
use crate::resp::Args;
use crate::server::registry::Run;
use crate::server::session::Session;

pub const COMMANDS: &[Command<Run>] = commands! {
    "info",         -1, ALONE,            Keys::None, Run::Both(info),          "Returns the server's figures, by section";
    "time",          1, FAST,             Keys::None, Run::Session(time),       "Returns the server's time";
    "role",          1, FAST | NO_SCRIPT, Keys::None, Run::Session(role),       "Says that the node is a primary with no replicas";
    "wait",          3, NONE,             Keys::None, Run::Both(wait),          "Returns 0 at once, since there are no replicas";
    "lolwut",       -1, READ | FAST,      Keys::None, Run::Session(lolwut),     "Draws a levee, and gives the version";
    "acl|whoami",    2, NO_SCRIPT,        Keys::None, Run::Session(whoami),     "Returns `default`, the only user";
    "memory|stats",  2, ALONE,            Keys::None, Run::Both(memory_stats),  "Returns figures on the use of memory";
    "memory|doctor", 2, NONE,             Keys::None, Run::Both(memory_doctor), "Describes the use of memory in words";
    "memory|purge",  2, NONE,             Keys::None, Run::Session(purge),      "Gives free memory back to the system now";
};

fn time(session: &mut Session, _: Args) -> Outcome {
    let now = super::unix_time();
    session.reply.array(2);
    session.reply.bulk(now.as_secs().to_string());
    session.reply.bulk(now.subsec_micros().to_string());
    Ok(())
}

fn role(session: &mut Session, _: Args) -> Outcome {
    session.reply.array(3);
    session.reply.bulk("master");
    session.reply.count(0);
    session.reply.array(0);
    Ok(())
}

fn wait(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    args[1].integer()?;
    args[2].timeout_millis(db.now)?;
    session.reply.count(0);
    Ok(())
}

fn lolwut(session: &mut Session, args: Args) -> Outcome {
    const PICTURE: &str = concat!(
        "             ____\n",
        "~~~~~~~~~~~~/    \\      _\n",
        " ~  ~  ~  ~/      \\    / \\\n",
        "__________/        \\___|_|___\n",
        "Levee ver. ",
        env!("CARGO_PKG_VERSION"),
        "\n",
    );
    let mut words = Words(&args[1..]);
    if words.accept("version") {
        words.0.first().map(|version| version.integer()).transpose()?;
    }
    session.reply.verbatim(*b"txt", PICTURE.as_bytes());
    Ok(())
}

fn whoami(session: &mut Session, _: Args) -> Outcome {
    session.reply.bulk("default");
    Ok(())
}

fn memory_stats(session: &mut Session, db: &mut Db, _: Args) -> Outcome {
    let (figures, census) = (session.server.figures(db), session.server.census());
    let (used, keys) = (figures.contents.used_bytes as usize, figures.contents.keys());
    let fields = [
        ("peak.allocated", figures.peak_bytes as usize),
        ("total.allocated", used),
        ("clients.normal", census.input_bytes + census.output_bytes),
        ("lua.caches", session.server.scripting.usage().body_bytes),
        ("keys.count", keys),
        ("keys.bytes-per-key", used.checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", used),
    ];
    let reply = &mut session.reply;
    reply.map(fields.len());
    for (name, value) in fields {
        reply.bulk(name);
        reply.count(value);
    }
    Ok(())
}

fn memory_doctor(session: &mut Session, db: &mut Db, _: Args) -> Outcome {
    let limit = human_size(db.options.max_memory_bytes);
    let outlook = match (db.options.max_memory_bytes, db.options.policy) {
        (0, _) => "There is no maxmemory, so they can fill the machine".to_owned(),
        (_, Policy::NoEviction) => format!("Beyond {limit}, writes are refused"),
        _ => format!("Beyond {limit}, keys are evicted"),
    };
    let mut text = format!("Keys and values take {}. {outlook}.\n", human_size(db.used_bytes()));
    if let Some(resident) = process::resident_bytes() {
        text += &format!("The process, with its row cache, holds {}.\n", human_size(resident));
    }
    session.reply.verbatim(*b"txt", text.as_bytes());
    Ok(())
}

fn purge(session: &mut Session, _: Args) -> Outcome {
    mimalloc::collect(true);
    session.reply.ok();
    Ok(())
}
