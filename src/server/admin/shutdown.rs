//! SHUTDOWN, and the last step of any stop: putting the data on the disk.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::saving::RETRY_INTERVAL;
use crate::command::{Argument, Command, Keys, Outcome, Stop, commands};
use crate::persist::Error;
use crate::resp::{Args, Reply};
use crate::server::Server;
use crate::server::dispatch::BUSY;
use crate::server::registry::Run;
use crate::server::session::Session;

pub const COMMANDS: &[Command<Run>] = commands! {
    "shutdown", -1, ADMIN | NO_SCRIPT | NO_MULTI | ALLOW_BUSY, Keys::None, Run::Session(shutdown), "Saves, and stops the node, its HTTP side too";
};

/// How long after the drain a script that has written is still waited for.
const SCRIPT_GRACE: Duration = Duration::from_secs(1);

/// What a SHUTDOWN has asked of the stop.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// Whether to save a snapshot, if that is not left to the settings.
    saves: Option<bool>,
    ignores_errors: bool,
}

/// As on SIGTERM, the node answers what it has read. This request gets no reply, unless the data
/// cannot be saved. That is tried first, so that the node can then go on as if it had not been asked.
fn shutdown(session: &mut Session, args: Args) -> Outcome {
    const OPTIONS: [&str; 5] = ["nosave", "save", "force", "now", "abort"];
    let [nosave, save, force, now, abort] =
        OPTIONS.map(|name| args[1..].iter().any(|it| it.is(name)));
    let are_known = args[1..].iter().all(|word| OPTIONS.iter().any(|name| word.is(name)));
    if !are_known || (nosave && save) || (abort && (nosave || save || force || now)) {
        return Err(Stop::SYNTAX);
    }
    let (server, is_busy) = (session.server, session.server.gate.is_closed());
    if abort {
        return Err(Stop::error("ERR No shutdown in progress."));
    } else if is_busy && !nosave {
        return Err(BUSY);
    }
    tracing::info!(client = %session.client.addresses.peer, "a client has asked for a shutdown");
    let terms = Terms { saves: (save || nosave).then_some(save), ignores_errors: force };
    let (chosen, stop) = (Arc::clone(&server.admin.stop_terms), server.shutdown.clone());
    let begin_stop = move || {
        chosen.store(terms);
        stop.cancel();
    };
    if is_busy {
        // The script may have written, and neither a client nor the disk is to see half of its work.
        server.persistence.end();
        server.clients.all().iter().for_each(|client| client.kill());
        server.scripting.abandon();
    }
    if nosave || force {
        begin_stop();
        session.is_closing = true;
        return Ok(());
    }
    let (persistence, client) = (Arc::clone(&server.persistence), Arc::clone(&session.client));
    let mut refusal = Reply::new(session.reply.protocol);
    // A task of its own, since a client need not stay to hear that there is no reply.
    let attempt = tokio::spawn(async move {
        persistence.secure(terms.saves, None).await.map(|()| {
            client.kill();
            begin_stop();
        })
    });
    session.sequel = Some(Box::pin(async move {
        attempt.await.ok()?.err()?;
        refusal.error("ERR Errors trying to SHUTDOWN. Check logs.");
        Some(refusal)
    }));
    Ok(())
}

impl Server {
    /// For after the drain. Fails if some data may not be on the disk that should be.
    pub async fn close(&self) -> Result<(), Arc<Error>> {
        let (Terms { saves, ignores_errors }, persistence) =
            (self.admin.stop_terms.load(), Arc::clone(&self.persistence));
        persistence.begin_stop();
        self.clients.all().iter().for_each(|client| client.kill());
        let secured = match self.changes_at_rest().await {
            Some(changes) => persistence.secure(saves, Some(changes)).await,
            None => persistence.do_without_keyspace(saves),
        };
        let closed = tokio::task::spawn_blocking(move || persistence.close()).await;
        let outcome = secured.and(closed.unwrap_or(Err(Error::Cancelled)).map_err(Arc::new));
        outcome.or_else(|error| if ignores_errors { Ok(()) } else { Err(error) })
    }

    /// The count of changes once no more can be made, or `None` if a script will not let go.
    async fn changes_at_rest(&self) -> Option<u64> {
        let gives_up_at = Instant::now() + SCRIPT_GRACE;
        while Instant::now() < gives_up_at {
            let (options, time) = (self.settings.load().keyspace, (&self.clock, self.nanos()));
            if let Ok(changes) =
                self.gate.visit(0, true, options, time, |db, _| db.totals().changes)
            {
                return Some(changes);
            }
            self.scripting.kill_if_harmless();
            sleep(RETRY_INTERVAL).await;
        }
        None
    }
}
