//! CONFIG. Settings are replaced whole, by one who is alone in the keyspace.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::command::{Argument, Command, Keys, Outcome, Stop, commands};
use crate::engine::Db;
use crate::glob;
use crate::resp::Args;
use crate::server::client::Status;
use crate::server::registry::Run;
use crate::server::session::Session;
use crate::server::settings::{Access, Setting, Settings, Written};

pub const COMMANDS: &[Command<Run>] = commands! {
    "config|get",      -3, ADMIN | NO_SCRIPT,         Keys::None, Run::Session(get),     "Returns the settings that match patterns";
    "config|set",      -4, ADMIN | NO_SCRIPT | ALONE, Keys::None, Run::Both(set),        "Changes settings until the next start: all of them, or none";
    "config|resetstat", 2, ADMIN | NO_SCRIPT | ALONE, Keys::None, Run::Both(resetstat),  "Starts the counts of INFO again from zero";
};

/// How long CONFIG SET evicts for. Upkeep evicts the rest.
const EVICTION_BUDGET: Duration = Duration::from_millis(5);

fn get(session: &mut Session, args: Args) -> Outcome {
    let Session { reply, settings, .. } = session;
    let (mark, mut len) = (reply.mark(), 0);
    for setting in Setting::all() {
        for name in setting.names.iter().map(|name| name.as_bytes()) {
            if let Some(pattern) = args[2..].iter().find(|it| glob::matches(it, name, true)) {
                // A plain name comes back as the client spelled it.
                reply.bulk(if pattern.eq_ignore_ascii_case(name) { pattern } else { name });
                reply.bulk((setting.show)(settings));
                len += 1;
            }
        }
    }
    reply.insert_at(mark, |reply| reply.map(len));
    Ok(())
}

fn set(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    let server = session.server;
    let settings = changed(Settings::clone(&server.settings.load()), &args[2..])?;
    if settings.output != server.settings.load().output {
        // A subscriber may never send the request at which its session would see the change.
        for client in server.clients.all() {
            let Status { manner, is_subscribed, .. } = *client.status.lock();
            client.set_mail_limit(settings.output.of(manner.is_monitor, is_subscribed).hard_bytes);
        }
    }
    server.settings.store(Arc::new(settings));
    server.admin.observers.retune(&server.settings, |_| ());
    session.refresh_settings();
    db.options = session.settings.keyspace;
    server.record_changes_if_wanted(db, &session.settings);

    // A transaction sees no key vanish between its commands.
    let may_evict = !session.is_nested && !server.admin.suspension.is_on();
    let began_at = Instant::now();
    while may_evict && db.is_over_memory() && began_at.elapsed() < EVICTION_BUDGET && db.evict() {}

    // Once `appendonly` has been answered for, a kill finds the data where it now says.
    let options = &session.settings.persistence;
    let is_on = options.append_only;
    match server.persistence.configure(options) {
        Some(job) if is_on && !session.is_nested => {
            session.answer_after(job.ended(), |reply, outcome| match outcome {
                Ok(()) => reply.ok(),
                Err(error) => reply
                    .error(format!("ERR appendonly is set, but its file is not written: {error}")),
            });
        }
        job => {
            session.reply.ok();
            session.hold_reply_for(job);
        }
    }
    Ok(())
}

/// As in Redis, all names are checked before any value.
fn changed(mut settings: Settings, words: Args) -> Outcome<Settings> {
    let (pairs, []) = words.as_chunks() else {
        return Err(Stop::SYNTAX);
    };
    let failed = |name: &[u8], problem: &str| {
        let start = b"ERR CONFIG SET failed (possibly related to argument '";
        Stop::joined(&[start, name, b"') - ", problem.as_bytes()])
    };
    let mut chosen = Vec::new();
    for (at, &[name, _]) in pairs.iter().enumerate() {
        let start = b"ERR Unknown option or number of arguments for CONFIG SET - '";
        let setting = Setting::named(name).ok_or_else(|| Stop::joined(&[start, name, b"'"]))?;
        if let Access::Closed(kind) | Access::AtStart(kind, _) = setting.access {
            return Err(failed(name, &format!("can't set {kind} config")));
        }
        if pairs[..at].iter().any(|[earlier, _]| earlier.eq_ignore_ascii_case(name)) {
            return Err(failed(name, "duplicate parameter"));
        }
        chosen.push(setting);
    }
    for (setting, &[name, text]) in chosen.into_iter().zip(pairs) {
        let proper_name = setting.names.iter().find(|it| name.is(it)).expect("it was found by it");
        let outcome = setting.set(&mut settings, Written { text, ..Written::default() });
        outcome.map_err(|problem| failed(proper_name.as_bytes(), &problem))?;
    }
    Ok(settings)
}

fn resetstat(session: &mut Session, db: &mut Db, _: Args) -> Outcome {
    session.server.reset_figures(db);
    session.reply.ok();
    Ok(())
}
