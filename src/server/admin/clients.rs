//! The CLIENT commands that look at connections and act on them. Another connection is seen as of
//! its last pause, which comes before the replies to what it has run.

use std::net::SocketAddr;
use std::sync::Arc;

use crate::command::{Argument, Command, Keys, Outcome, Stop, Words, commands};
use crate::number::parse_integer;
use crate::resp::{Args, Reply};
use crate::server::client::{Client, Status};
use crate::server::registry::Run;
use crate::server::session::{Pause, Session};

pub const COMMANDS: &[Command<Run>] = commands! {
    "client|info",     2, NO_SCRIPT,         Keys::None, Run::Session(info),    "Describes this connection";
    "client|list",    -2, NO_SCRIPT | ADMIN, Keys::None, Run::Session(list),    "Describes the connections";
    "client|kill",    -3, NO_SCRIPT | ADMIN, Keys::None, Run::Session(kill),    "Closes connections";
    "client|unblock", -3, NO_SCRIPT | ADMIN, Keys::None, Run::Session(unblock), "Ends a blocked client's wait";
};

/// The clients that pass every test that is given.
#[derive(Default)]
struct Filter<'a> {
    /// In order.
    ids: Vec<u64>,
    class: Option<Class>,
    peer: Option<&'a [u8]>,
    local: Option<&'a [u8]>,
    skips_self: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Normal,
    Subscriber,
    /// A primary or a replica.
    Node,
}

impl<'a> Filter<'a> {
    fn parse(mut words: Words<'a>, skips_self: bool) -> Outcome<Self> {
        let mut filter = Self { skips_self, ..Self::default() };
        while let Some(option) = words.option() {
            let value = words.value()?;
            match &*option {
                b"id" => {
                    filter.ids.push(client_id(value)?);
                    while words.0.first().is_some_and(|word| parse_integer(word).is_some()) {
                        filter.ids.push(client_id(words.value()?)?);
                    }
                }
                b"type" => filter.class = Some(Class::named(value)?),
                b"addr" => filter.peer = Some(value),
                b"laddr" => filter.local = Some(value),
                b"user" if value == b"default" => {}
                b"user" => return Err(Stop::joined(&[b"ERR No such user '", value, b"'"])),
                b"skipme" if value.is("yes") || value.is("no") => {
                    filter.skips_self = value.is("yes")
                }
                _ => return Err(Stop::SYNTAX),
            }
        }
        filter.ids.sort_unstable();
        Ok(filter)
    }

    fn select(&self, session: &Session) -> Vec<Arc<Client>> {
        let is_at = |wanted: Option<&[u8]>, address: SocketAddr| {
            wanted.is_none_or(|it| it == address.to_string().as_bytes())
        };
        session.write_status(&Pause::Input, 0);
        let mut clients = session.server.clients.all();
        clients.retain(|client| {
            !(client.is_killed() || (self.skips_self && client.id == session.client.id))
                && (self.ids.is_empty() || self.ids.binary_search(&client.id).is_ok())
                && self.class.is_none_or(|class| class == Class::of(client))
                && is_at(self.peer, client.addresses.peer)
                && is_at(self.local, client.addresses.local)
        });
        clients
    }
}

impl Class {
    fn named(name: &[u8]) -> Outcome<Self> {
        match &*name.keyword() {
            b"normal" => Ok(Self::Normal),
            b"pubsub" => Ok(Self::Subscriber),
            b"master" | b"primary" | b"slave" | b"replica" => Ok(Self::Node),
            _ => Err(Stop::joined(&[b"ERR Unknown client type '", name, b"'"])),
        }
    }

    fn of(client: &Client) -> Self {
        if client.status.lock().is_subscribed { Self::Subscriber } else { Self::Normal }
    }
}

fn client_id(word: &[u8]) -> Outcome<u64> {
    match parse_integer(word).ok_or(Stop::SYNTAX)? {
        ..=0 => Err(Stop::error("ERR client-id should be greater than 0")),
        id => Ok(id.cast_unsigned()),
    }
}

/// Libraries look for each of Redis's fields, so those for buffers that Levee lacks are there as 0.
fn describe(client: &Client, now: u64) -> String {
    let (is_blocked, status) = (client.is_blocked(), client.status.lock().clone());
    let Status { descriptor, database, input_bytes, output_bytes, watched_keys, .. } = status;
    let (id, peer, local) = (client.id, client.addresses.peer, client.addresses.local);
    let [age, idle] =
        [client.created_at, status.active_at].map(|it| now.saturating_sub(it) / 1_000_000_000);
    let [name, library, version] = [&status.name, &status.library_name, &status.library_version]
        .map(|it| String::from_utf8_lossy(it));
    let [channels, patterns, shard_channels] = status.subscriptions;
    let (queued, queued_bytes) = status.transaction.map_or((-1, 0), |it| (it.0 as i64, it.1));
    let flags = flags(&status, is_blocked);
    let total_bytes = input_bytes + queued_bytes + output_bytes;
    let events = if output_bytes > 0 { "rw" } else { "r" };
    let command = status.last_command.unwrap_or("NULL");
    let redirect = status.tracking_redirect.map_or(-1, u64::cast_signed);
    let protocol = status.protocol as u8;
    format!(
        "id={id} addr={peer} laddr={local} fd={descriptor} name={name} age={age} idle={idle} \
         flags={flags} db={database} sub={channels} psub={patterns} ssub={shard_channels} \
         multi={queued} watch={watched_keys} qbuf={input_bytes} qbuf-free=0 argv-mem=0 \
         multi-mem={queued_bytes} rbs=0 rbp=0 obl=0 oll=0 omem={output_bytes} \
         tot-mem={total_bytes} events={events} cmd={command} user=default redir={redirect} \
         resp={protocol} lib-name={library} lib-ver={version}\n"
    )
}

fn flags(status: &Status, is_blocked: bool) -> String {
    let letters = [
        ('O', status.manner.is_monitor),
        ('P', status.is_subscribed),
        ('x', status.transaction.is_some()),
        ('b', is_blocked),
        ('t', status.tracking_redirect.is_some()),
        ('e', status.manner.no_evict),
        ('T', status.manner.no_touch),
    ];
    let flags: String = letters.iter().filter(|it| it.1).map(|it| it.0).collect();
    if flags.is_empty() { "N".to_owned() } else { flags }
}

fn info(session: &mut Session, _: Args) -> Outcome {
    session.write_status(&Pause::Input, 0);
    let line = describe(&session.client, session.server.nanos());
    session.reply.verbatim(*b"txt", line.as_bytes());
    Ok(())
}

fn list(session: &mut Session, args: Args) -> Outcome {
    let clients = Filter::parse(Words(&args[2..]), false)?.select(session);
    let now = session.server.nanos();
    let text: String = clients.iter().map(|client| describe(client, now)).collect();
    session.reply.verbatim(*b"txt", text.as_bytes());
    Ok(())
}

fn kill(session: &mut Session, args: Args) -> Outcome {
    let victims = match args[2..] {
        [peer] => Filter { peer: Some(peer), ..Filter::default() },
        _ => Filter::parse(Words(&args[2..]), true)?,
    }
    .select(session);
    for victim in &victims {
        if victim.id == session.client.id {
            session.is_closing = true;
            continue;
        }
        victim.kill();
        // Now and not when its thread gets to it, lest the next push be popped for nobody.
        victim.blocked_in().map(|wait| session.server.release(victim, wait, |_| ()));
    }
    match args.len() {
        3 if victims.is_empty() => return Err(Stop::error("ERR No such client")),
        3 => session.reply.ok(),
        _ => session.reply.count(victims.len()),
    }
    Ok(())
}

fn unblock(session: &mut Session, args: Args) -> Outcome {
    let answer: fn(&mut Reply) = match args[3..] {
        [] => Reply::null_array,
        [reason] if reason.is("timeout") => Reply::null_array,
        [reason] if reason.is("error") => {
            |reply| reply.error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
        }
        [_] => return Err(Stop::error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
        _ => return Err(Stop::subcommand_syntax(args)),
    };
    let client = session.server.clients.get(args[2].integer()?.cast_unsigned());
    let release = |it: Arc<Client>| Some(session.server.release(&it, it.blocked_in()?, answer));
    let was_blocked = client.and_then(release) == Some(true);
    session.reply.flag(was_blocked);
    Ok(())
}
