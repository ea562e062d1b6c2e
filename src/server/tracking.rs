//! CLIENT TRACKING: telling a client when a key that it may have cached has changed.
//!
//! A key is remembered, and its change is told, under the key's lock. So no change falls between a
//! read and its being remembered, and the news comes after the reply that it outdates.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Settings;
use super::client::Client;
use super::registry::{Known, Run};
use super::session::Session;
use crate::command::{Argument, Command, Flags, Keys, Outcome, Stop, Words, commands};
use crate::engine::{Change, Db};
use crate::resp::Args;

pub const COMMANDS: &[Command<Run>] = commands! {
    "client|tracking",    -3, NO_SCRIPT | ALONE, Keys::None, Run::Both(tracking),        "Turns the news of changed keys on or off";
    "client|caching",      3, NO_SCRIPT,         Keys::None, Run::Session(caching),      "Says whether the next command's keys are tracked";
    "client|getredir",     2, NO_SCRIPT,         Keys::None, Run::Session(getredir),     "Returns the client that is sent this one's news";
    "client|trackinginfo", 2, NO_SCRIPT,         Keys::None, Run::Session(trackinginfo), "Describes how this client is tracked";
};

/// How many keys one tick forgets, once their limit has been lowered.
const FORGOTTEN_PER_TICK: usize = 1000;
/// Where a RESP2 client gets the news.
const CHANNEL: &str = "__redis__:invalidate";

/// How one client is tracked.
#[derive(Clone, Default)]
pub struct Mode {
    redirect: Option<Arc<Client>>,
    /// It hears of every key that has one of these, read or not.
    prefixes: Option<BTreeSet<Box<[u8]>>>,
    opts_in: bool,
    opts_out: bool,
    ignores_own: bool,
    /// CLIENT CACHING has reversed the default for the next command.
    is_exception: bool,
}

impl Mode {
    /// Zero if the news is for the client itself.
    pub fn redirect_id(&self) -> u64 {
        self.redirect.as_ref().map_or(0, |client| client.id)
    }
}

#[derive(Default)]
pub struct Tracking {
    /// It is set by one who is alone in the keyspace, so no change that follows can miss it.
    is_on: AtomicBool,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    clients: HashMap<u64, (Arc<Client>, Mode)>,
    broadcasts: BTreeSet<u64>,
    /// Who has read each key, in any database. Some of them may have gone.
    readers: BTreeMap<Box<[u8]>, BTreeSet<u64>>,
}

impl Tracking {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// `author` is the id of the client that made the change, or zero.
    pub fn tell_of(&self, change: &Change, author: u64) {
        let mut table = self.table.lock();
        match change {
            Change::Key { key, visible: true, .. } => {
                let has_prefix = |id: &&u64| {
                    table.clients[*id].1.prefixes.iter().flatten().any(|it| key.starts_with(it))
                };
                table
                    .broadcasts
                    .iter()
                    .filter(has_prefix)
                    .for_each(|&id| table.tell(id, Some(key), author));
                let readers = table.readers.remove(key).unwrap_or_default();
                readers.into_iter().for_each(|id| table.tell(id, Some(key), author));
            }
            Change::Key { .. } => {}
            Change::Flushed | Change::Swapped => {
                table.clients.keys().for_each(|&id| table.tell(id, None, 0));
                table.readers.clear();
            }
        }
    }

    pub fn remember(&self, key: &[u8], reader: u64, settings: &Settings) {
        let mut table = self.table.lock();
        if table.readers.len() >= most_keys(settings) && !table.readers.contains_key(key) {
            table.forget_one();
        }
        table.readers.entry(key.into()).or_default().insert(reader);
    }

    /// Forgets some of the keys that are over the limit.
    pub fn trim(&self, settings: &Settings) {
        let mut table = self.table.lock();
        let excess = table.readers.len().saturating_sub(most_keys(settings));
        (0..excess.min(FORGOTTEN_PER_TICK)).for_each(|_| table.forget_one());
    }

    fn set(&self, client: &Arc<Client>, mode: Option<&Mode>) {
        let mut table = self.table.lock();
        table.clients.remove(&client.id);
        table.broadcasts.remove(&client.id);
        if let Some(mode) = mode {
            table.clients.insert(client.id, (Arc::clone(client), mode.clone()));
            table.broadcasts.extend(mode.prefixes.is_some().then_some(client.id));
        }
        self.is_on.store(!table.clients.is_empty(), Relaxed);
        if table.clients.is_empty() {
            table.readers.clear();
        }
    }
}

fn most_keys(settings: &Settings) -> usize {
    if settings.max_tracked_keys == 0 { usize::MAX } else { settings.max_tracked_keys }
}

impl Table {
    /// Reports a key as changed, so that it need not be remembered.
    fn forget_one(&mut self) {
        if let Some((key, readers)) = self.readers.pop_first() {
            readers.into_iter().for_each(|id| self.tell(id, Some(&key), 0));
        }
    }

    /// No key means every key.
    fn tell(&self, id: u64, key: Option<&[u8]>, author: u64) {
        let Some((client, mode)) =
            self.clients.get(&id).filter(|it| !(it.1.ignores_own && id == author))
        else {
            return;
        };
        let target = mode.redirect.as_ref().unwrap_or(client);
        if target.is_killed() {
            return client.send(|mail| {
                if mail.is_resp3() {
                    mail.push(2);
                    mail.bulk("tracking-redir-broken");
                    mail.count(target.id as usize);
                }
            });
        }
        let is_subscribed = mode.redirect.is_some() && target.status.lock().is_subscribed;
        target.send(|mail| {
            let head: &[&str] = match mail.is_resp3() {
                true => &["invalidate"],
                false if is_subscribed => &["message", CHANNEL],
                false => return,
            };
            mail.push(head.len() + 1);
            head.iter().for_each(|word| mail.bulk(word));
            key.inspect(|_| mail.array(1));
            mail.bulk_or_null(key);
        });
    }
}

impl Session<'_> {
    /// For a client that is tracked, after each command, while its keys are held.
    pub fn track(&mut self, known: &Known, args: Args) {
        let Some(mode) = &mut self.tracking else { return };
        if known.flags.contains(Flags::READ)
            && mode.prefixes.is_none()
            && mode.opts_in == mode.is_exception
        {
            let remember = |key| self.server.tracking.remember(key, self.client.id, &self.settings);
            known.keys.for_each(args, remember);
        }
        if !self.is_nested && self.transaction.is_none() && !known.name.starts_with("client|") {
            mode.is_exception = false;
        }
    }

    /// Whether keys that it reads may have to be remembered.
    pub fn is_tracked_by_key(&self) -> bool {
        self.tracking.as_ref().is_some_and(|mode| mode.prefixes.is_none())
    }

    pub fn stop_tracking(&mut self) {
        if self.tracking.take().is_some() {
            self.server.tracking.set(&self.client, None);
        }
    }
}

fn tracking(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    let (mut mode, mut prefixes, mut words) = (Mode::default(), Vec::new(), Words(&args[3..]));
    while let Some(option) = words.option() {
        match &*option {
            b"redirect" if mode.redirect.is_some() => {
                return Err(Stop::error("ERR A client can only redirect to a single other client"));
            }
            b"redirect" => {
                let id = words.value()?.integer()?;
                let target =
                    session.server.clients.all().into_iter().find(|it| it.id.cast_signed() == id);
                mode.redirect =
                    Some(target.ok_or(Stop::error(
                        "ERR The client ID you want redirect to does not exist",
                    ))?);
            }
            b"bcast" => mode.prefixes = Some(BTreeSet::new()),
            b"prefix" => prefixes.push(words.value()?),
            b"optin" => mode.opts_in = true,
            b"optout" => mode.opts_out = true,
            b"noloop" => mode.ignores_own = true,
            _ => return Err(Stop::SYNTAX),
        }
    }
    match &*args[2].keyword() {
        b"off" => session.stop_tracking(),
        b"on" => {
            check_change(session.tracking.as_deref(), &mode, !prefixes.is_empty())?;
            if let Some(all) = &mut mode.prefixes {
                all.extend(session.tracking.iter().flat_map(|it| it.prefixes.clone()).flatten());
                add_prefixes(all, &prefixes)?;
            }
            session.server.tracking.set(&session.client, Some(&mode));
            session.tracking = Some(Box::new(mode));
            db.changes.get_or_insert_default();
        }
        _ => return Err(Stop::SYNTAX),
    }
    session.reply.ok();
    Ok(())
}

fn check_change(old: Option<&Mode>, new: &Mode, has_prefixes: bool) -> Outcome {
    let broadcasts = new.prefixes.is_some();
    Err(Stop::error(if has_prefixes && !broadcasts {
        "ERR PREFIX option requires BCAST mode to be enabled"
    } else if old.is_some_and(|old| old.prefixes.is_some() != broadcasts) {
        "ERR You can't switch BCAST mode on/off before disabling tracking for this client, and then \
         re-enabling it with a different mode."
    } else if broadcasts && (new.opts_in || new.opts_out) {
        "ERR OPTIN and OPTOUT are not compatible with BCAST"
    } else if new.opts_in && new.opts_out {
        "ERR You can't use both OPTIN and OPTOUT"
    } else if old.is_some_and(|old| (old.opts_in && new.opts_out) || (old.opts_out && new.opts_in))
    {
        "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then \
         re-enabling it with a different mode."
    } else {
        return Ok(());
    }))
}

fn add_prefixes(all: &mut BTreeSet<Box<[u8]>>, more: &[&[u8]]) -> Outcome {
    let overlap = |one: &[u8], other: &[u8]| one.starts_with(other) || other.starts_with(one);
    for (at, prefix) in more.iter().enumerate() {
        let existing = all.iter().map(|it| ("an existing", &**it));
        let mut others = existing.chain(more[at + 1..].iter().map(|it| ("another provided", *it)));
        if let Some((which, other)) = others.find(|it| overlap(it.1, prefix)) {
            let rule = b"'. Prefixes for a single client must not overlap.";
            return Err(Stop::joined(&[
                b"ERR Prefix '",
                prefix,
                b"' overlaps with ",
                which.as_bytes(),
                b" prefix '",
                other,
                rule,
            ]));
        }
    }
    all.extend(more.iter().map(|&it| it.into()));
    all.extend(more.is_empty().then(Box::default));
    Ok(())
}

fn caching(session: &mut Session, args: Args) -> Outcome {
    let mode = session.tracking.as_mut().ok_or(Stop::error(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled",
    ))?;
    match &*args[2].keyword() {
        b"yes" if !mode.opts_in => Err(Stop::error(
            "ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.",
        )),
        b"no" if !mode.opts_out => Err(Stop::error(
            "ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.",
        )),
        b"yes" | b"no" => Ok(()),
        _ => Err(Stop::SYNTAX),
    }?;
    mode.is_exception = true;
    session.reply.ok();
    Ok(())
}

fn getredir(session: &mut Session, _: Args) -> Outcome {
    let id = |mode: &Mode| mode.redirect.as_ref().map_or(0, |it| it.id.cast_signed());
    session.reply.integer(session.tracking.as_deref().map_or(-1, id));
    Ok(())
}

fn trackinginfo(session: &mut Session, args: Args) -> Outcome {
    let (is_on, mode) = (session.tracking.is_some(), session.tracking.clone().unwrap_or_default());
    let flags = [
        (if is_on { "on" } else { "off" }, true),
        ("bcast", mode.prefixes.is_some()),
        ("optin", mode.opts_in),
        ("caching-yes", mode.opts_in && mode.is_exception),
        ("optout", mode.opts_out),
        ("caching-no", mode.opts_out && mode.is_exception),
        ("noloop", mode.ignores_own),
        ("broken_redirect", mode.redirect.is_some_and(|it| it.is_killed())),
    ];
    session.reply.map(3);
    session.reply.bulk("flags");
    session.reply.set(flags.iter().filter(|it| it.1).count());
    flags.iter().filter(|it| it.1).for_each(|it| session.reply.bulk(it.0));
    session.reply.bulk("redirect");
    getredir(session, args)?;
    let prefixes = mode.prefixes.unwrap_or_default();
    session.reply.bulk("prefixes");
    session.reply.array(prefixes.len());
    prefixes.iter().for_each(|prefix| session.reply.bulk(prefix));
    Ok(())
}
