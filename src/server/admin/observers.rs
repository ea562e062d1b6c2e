//! Those who look at commands once they have run: MONITOR, the slow log and LATENCY.
//!
//! One threshold on a command's time stands for all three, and is zero while there is a monitor.
//! None of them is shown a password.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, RwLock};

use super::latency::Spikes;
use super::slowlog::SlowLog;
use crate::command::{Argument, Command, Flags, Keys, Outcome, Stop, commands};
use crate::resp::Args;
use crate::server::Settings;
use crate::server::client::Client;
use crate::server::registry::{Known, Run};
use crate::server::session::Session;

pub const COMMANDS: &[Command<Run>] = commands! {
    "monitor", 1, ADMIN | NO_SCRIPT, Keys::None, Run::Session(monitor), "Streams every command that the server runs";
};

/// Redis's settings that are secrets. Levee refuses all but the first, yet a client may send them.
const SECRET_SETTINGS: [&str; 5] =
    ["requirepass", "masterauth", "primaryauth", "tls-key-file-pass", "tls-client-key-file-pass"];

type Monitors = BTreeMap<u64, Arc<Client>>;

pub struct Observers {
    /// It is written under the lock on `monitors`.
    threshold_nanos: CachePadded<AtomicU64>,
    monitors: RwLock<Monitors>,
    pub(super) slowlog: Mutex<SlowLog>,
    pub(super) spikes: Mutex<Spikes>,
}

impl Observers {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            threshold_nanos: AtomicU64::new(threshold_nanos(settings)).into(),
            monitors: RwLock::default(),
            slowlog: Mutex::default(),
            spikes: Mutex::default(),
        }
    }

    /// Whether a command that took this long is for [`Session::observe`].
    #[inline]
    pub fn mind(&self, nanos: u64) -> bool {
        nanos >= self.threshold_nanos.load(Relaxed)
    }

    /// Changes the monitors, if at all, and then sets the threshold by them and the settings.
    pub(super) fn retune(&self, settings: &ArcSwap<Settings>, change: impl FnOnce(&mut Monitors)) {
        let mut monitors = self.monitors.write();
        change(&mut monitors);
        let threshold = if monitors.is_empty() { threshold_nanos(&settings.load()) } else { 0 };
        self.threshold_nanos.store(threshold, Relaxed);
    }
}

fn threshold_nanos(settings: &Settings) -> u64 {
    let least = [settings.slow_time(), settings.spike_time()].into_iter().flatten().min();
    least.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(u64::MAX)
}

impl Settings {
    fn slow_time(&self) -> Option<Duration> {
        self.slow_micros.try_into().ok().map(Duration::from_micros)
    }

    fn spike_time(&self) -> Option<Duration> {
        Some(self.latency_threshold).filter(|it| !it.is_zero())
    }
}

impl Session<'_> {
    #[cold]
    pub fn observe(&self, known: &Known, args: Args, nanos: u64) {
        let (observers, time) = (&self.server.admin.observers, Duration::from_nanos(nanos));
        let words = redacted(known, args);
        // A transaction's commands are each logged already.
        if self.settings.slow_time().is_some_and(|it| time >= it) && known.name != "exec" {
            observers.slowlog.lock().add(&self.client, &words, time, self.settings.slowlog_max_len);
        }
        if self.settings.spike_time().is_some_and(|it| time >= it) {
            observers.spikes.lock().add(known, time);
        }
        // A script is shown before its commands, and so not again now.
        if !known.flags.contains(Flags::ADMIN) && !known.name.starts_with("eval") {
            self.show_to_monitors(&words);
        }
    }

    #[inline]
    pub fn show_script(&self, args: Args) {
        if self.server.admin.observers.mind(0) {
            self.show_to_monitors(args);
        }
    }

    pub fn stop_monitoring(&mut self) {
        if std::mem::take(&mut self.manner.is_monitor) {
            let leave = |monitors: &mut Monitors| _ = monitors.remove(&self.client.id);
            self.server.admin.observers.retune(&self.server.settings, leave);
        }
    }

    fn show_to_monitors(&self, words: Args) {
        let monitors = self.server.admin.observers.monitors.read();
        if monitors.is_empty() {
            return;
        }
        let (now, mut line) = (super::unix_time(), Vec::new());
        _ = write!(line, "{}.{:06} [{} ", now.as_secs(), now.subsec_micros(), self.database);
        _ = match self.is_in_script {
            true => write!(line, "lua]"),
            false => write!(line, "{}]", self.client.addresses.peer),
        };
        words.iter().for_each(|word| quote(word, &mut line));
        monitors.values().for_each(|monitor| monitor.send(|mail| mail.simple(&line)));
    }
}

/// By what goes before a word and not by its place, since the request may be malformed.
fn redacted<'a>(known: &Known, args: Args<'a>) -> Vec<&'a [u8]> {
    let is_secret = |before: Args| match known.name {
        "auth" => !before.is_empty(),
        "hello" => before.iter().rev().take(2).any(|word| word.is("auth")),
        "config|set" => {
            before.last().is_some_and(|it| SECRET_SETTINGS.iter().any(|name| it.is(name)))
        }
        _ => false,
    };
    (0..args.len())
        .map(|at| if is_secret(&args[..at]) { b"(redacted)" } else { args[at] })
        .collect()
}

/// As redis-cli would read it back.
fn quote(word: &[u8], line: &mut Vec<u8>) {
    line.extend(b" \"");
    for &byte in word {
        match byte {
            b'\'' => line.push(byte),
            0x07 => line.extend(b"\\a"),
            0x08 => line.extend(b"\\b"),
            _ => line.extend(byte.escape_ascii()),
        }
    }
    line.push(b'"');
}

fn monitor(session: &mut Session, _: Args) -> Outcome {
    if session.is_nested {
        return Err(Stop::error("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    // Redis does not answer a second MONITOR.
    if !std::mem::replace(&mut session.manner.is_monitor, true) {
        session.reply.ok();
        session.reformat_mail();
        let Session { server, client, .. } = session;
        let join = |monitors: &mut Monitors| _ = monitors.insert(client.id, Arc::clone(client));
        server.admin.observers.retune(&server.settings, join);
    }
    Ok(())
}
