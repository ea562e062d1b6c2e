//! Publish and subscribe, by channel, pattern and shard channel.
//!
//! A client hears of a channel only between the confirmations of its subscribing and unsubscribing:
//! the first is written before it next collects its mail, and the second after it has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::client::Client;
use super::registry::Run;
use super::session::Session;
use crate::command::{Command, Keys, Outcome, Stop, commands};
use crate::glob::{self, Pattern};
use crate::resp::Args;

pub const COMMANDS: &[Command<Run>] = commands! {
    "publish",       3, PUBSUB | FAST,                   Keys::None, Run::Session(|it, args| publish(it, Space::Channels, args)),     "Sends a message to a channel";
    "spublish",      3, PUBSUB | FAST,                   Keys::None, Run::Session(|it, args| publish(it, Space::Shards, args)),       "Sends a message to a shard channel";
    "subscribe",    -2, PUBSUB | NO_SCRIPT | SUBSCRIBED, Keys::None, Run::Session(|it, args| subscribe(it, Space::Channels, args)),   "Listens to channels";
    "psubscribe",   -2, PUBSUB | NO_SCRIPT | SUBSCRIBED, Keys::None, Run::Session(|it, args| subscribe(it, Space::Patterns, args)),   "Listens to the channels that match patterns";
    "ssubscribe",   -2, PUBSUB | NO_SCRIPT | SUBSCRIBED, Keys::None, Run::Session(|it, args| subscribe(it, Space::Shards, args)),     "Listens to shard channels";
    "unsubscribe",  -1, PUBSUB | NO_SCRIPT | SUBSCRIBED, Keys::None, Run::Session(|it, args| unsubscribe(it, Space::Channels, args)), "Stops listening to channels";
    "punsubscribe", -1, PUBSUB | NO_SCRIPT | SUBSCRIBED, Keys::None, Run::Session(|it, args| unsubscribe(it, Space::Patterns, args)), "Stops listening to patterns";
    "sunsubscribe", -1, PUBSUB | NO_SCRIPT | SUBSCRIBED, Keys::None, Run::Session(|it, args| unsubscribe(it, Space::Shards, args)),   "Stops listening to shard channels";
    "pubsub|channels",      -2, PUBSUB, Keys::None, Run::Session(|it, args| channels(it, Space::Channels, args)), "Lists the channels that have subscribers";
    "pubsub|shardchannels", -2, PUBSUB, Keys::None, Run::Session(|it, args| channels(it, Space::Shards, args)),   "Lists the shard channels that have subscribers";
    "pubsub|numsub",        -2, PUBSUB, Keys::None, Run::Session(|it, args| numsub(it, Space::Channels, args)),   "Counts the subscribers of channels";
    "pubsub|shardnumsub",   -2, PUBSUB, Keys::None, Run::Session(|it, args| numsub(it, Space::Shards, args)),     "Counts the subscribers of shard channels";
    "pubsub|numpat",         2, PUBSUB, Keys::None, Run::Session(numpat),                                         "Counts the patterns that have subscribers";
};

/// The kinds of name that can be subscribed to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Channels,
    Patterns,
    Shards,
}

impl Space {
    pub const ALL: [Self; 3] = [Self::Channels, Self::Patterns, Self::Shards];

    /// Such as "psubscribe", for the word "subscribe".
    fn name_of(self, word: &str) -> String {
        ["", "p", "s"][self as usize].to_owned() + word
    }
}

/// For each name, its subscribers by id.
type Subscribers = HashMap<Box<[u8]>, BTreeMap<u64, Arc<Client>>, ahash::RandomState>;

#[derive(Default)]
pub struct PubSub {
    spaces: RwLock<[Subscribers; 3]>,
    /// Held while a message is handed out, so that all subscribers hear messages in one order.
    floor: Mutex<()>,
}

impl PubSub {
    /// Returns how many copies were sent.
    pub fn publish(&self, space: Space, channel: &[u8], message: &[u8]) -> usize {
        let (spaces, mut floor) = (self.spaces.read(), None);
        let mut deliver = |clients: &BTreeMap<u64, Arc<Client>>, parts: &[&[u8]]| {
            floor.get_or_insert_with(|| self.floor.lock());
            for client in clients.values() {
                client.send(|mail| {
                    mail.push(parts.len());
                    parts.iter().for_each(|part| mail.bulk(part));
                });
            }
            clients.len()
        };
        let kind: &[u8] = if space == Space::Shards { b"smessage" } else { b"message" };
        let direct = spaces[space as usize].get(channel);
        let mut sent = direct.map_or(0, |clients| deliver(clients, &[kind, channel, message]));
        for (pattern, clients) in &spaces[Space::Patterns as usize] {
            if space == Space::Channels && glob::matches(pattern, channel, false) {
                sent += deliver(clients, &[b"pmessage", pattern, channel, message]);
            }
        }
        sent
    }

    /// How many names have subscribers.
    pub fn count(&self, space: Space) -> usize {
        self.spaces.read()[space as usize].len()
    }

    fn remove(&self, space: Space, name: &[u8], client: &Client) {
        let subscribers = &mut self.spaces.write()[space as usize];
        if let Some(clients) = subscribers.get_mut(name) {
            clients.remove(&client.id);
            if clients.is_empty() {
                subscribers.remove(name);
            }
        }
    }
}

/// One client's.
#[derive(Default)]
pub struct Subscriptions([BTreeSet<Box<[u8]>>; 3]);

impl Subscriptions {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(BTreeSet::is_empty)
    }

    pub fn count(&self, space: Space) -> usize {
        self.0[space as usize].len()
    }
}

impl Session<'_> {
    /// Under RESP2 a message looks like a reply, so a subscriber can do little else.
    #[inline]
    pub fn is_only_subscriber(&self) -> bool {
        !self.subscriptions.is_empty() && !self.reply.is_resp3()
    }

    pub fn unsubscribe_from_all(&mut self) {
        for (space, names) in Space::ALL.into_iter().zip(std::mem::take(&mut self.subscriptions.0))
        {
            names.iter().for_each(|name| self.server.pubsub.remove(space, name, &self.client));
        }
    }

    fn confirm(&mut self, space: Space, word: &str, name: Option<&[u8]>) {
        let count = |space| self.subscriptions.count(space);
        let count = match space {
            Space::Shards => count(Space::Shards),
            _ => count(Space::Channels) + count(Space::Patterns),
        };
        self.reply.push(3);
        self.reply.bulk(space.name_of(word));
        self.reply.bulk_or_null(name);
        self.reply.count(count);
    }
}

fn publish(session: &mut Session, space: Space, args: Args) -> Outcome {
    session.reply.count(session.server.pubsub.publish(space, args[1], args[2]));
    Ok(())
}

fn subscribe(session: &mut Session, space: Space, args: Args) -> Outcome {
    if space == Space::Patterns {
        args[1..].iter().try_for_each(|pattern| Pattern::new(pattern).map(drop))?;
    }
    session.client.status.lock().is_subscribed = true;
    for &name in &args[1..] {
        session.subscriptions.0[space as usize].insert(name.into());
        let subscribers = &mut session.server.pubsub.spaces.write()[space as usize];
        subscribers
            .entry(name.into())
            .or_default()
            .insert(session.client.id, Arc::clone(&session.client));
        session.confirm(space, "subscribe", Some(name));
    }
    session.reformat_mail();
    Ok(())
}

fn unsubscribe(session: &mut Session, space: Space, args: Args) -> Outcome {
    let names: Vec<Box<[u8]>> = match &args[1..] {
        [] => session.subscriptions.0[space as usize].iter().cloned().collect(),
        names => names.iter().map(|&name| name.into()).collect(),
    };
    for name in &names {
        session.subscriptions.0[space as usize].remove(name);
        session.server.pubsub.remove(space, name, &session.client);
        session.collect_mail();
        session.confirm(space, "unsubscribe", Some(name));
    }
    if names.is_empty() {
        session.confirm(space, "unsubscribe", None);
    }
    session.reformat_mail();
    Ok(())
}

fn channels(session: &mut Session, space: Space, args: Args) -> Outcome {
    if args.len() > 3 {
        return Err(Stop::subcommand_syntax(args));
    }
    let spaces = session.server.pubsub.spaces.read();
    let pattern = args.get(2).map(|pattern| Pattern::new(pattern)).transpose()?;
    let is_wanted = |name: &&_| pattern.as_ref().is_none_or(|pattern| pattern.matches(name));
    let names: Vec<&[u8]> =
        spaces[space as usize].keys().map(|name| &**name).filter(is_wanted).collect();
    session.reply.array(names.len());
    names.iter().for_each(|name| session.reply.bulk(name));
    Ok(())
}

fn numsub(session: &mut Session, space: Space, args: Args) -> Outcome {
    let spaces = session.server.pubsub.spaces.read();
    session.reply.array(2 * args[2..].len());
    for &name in &args[2..] {
        session.reply.bulk(name);
        session.reply.count(spaces[space as usize].get(name).map_or(0, BTreeMap::len));
    }
    Ok(())
}

fn numpat(session: &mut Session, _: Args) -> Outcome {
    session.reply.count(session.server.pubsub.count(Space::Patterns));
    Ok(())
}
