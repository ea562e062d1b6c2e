//! One client's state between its commands.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Sleep;

use super::admin::Manner;
use super::client::Client;
use super::pubsub::{Space, Subscriptions};
use super::settings::OutputLimit;
use super::tally::Tally;
use super::tracking::Mode;
use super::transactions::Transaction;
use super::uncommitted::Uncommitted;
use super::{Server, Settings};
use crate::engine::Watch;
use crate::resp::{Parser, Protocol, Reply};

/// A refusal is many times the size of its request, so a stranger must read them as they come.
const UNAUTHENTICATED_OUTPUT: OutputLimit =
    OutputLimit { hard_bytes: 64 * 1024, soft_bytes: 0, soft_duration: Duration::ZERO };

/// How far behind a busy client's time of last activity may be.
const REPORT_NANOS: u64 = 10_000_000;

pub struct Session<'s> {
    pub server: &'s Server,
    pub client: Arc<Client>,
    pub thread: usize,
    pub tally: &'s Tally,
    /// As they were when the current window of requests began.
    pub settings: Arc<Settings>,
    pub parser: Parser,
    pub reply: Reply,
    pub database: usize,
    pub is_authenticated: bool,
    pub transaction: Option<Transaction>,
    pub watch: Watch,
    pub subscriptions: Subscriptions,
    pub tracking: Option<Box<Mode>>,
    pub manner: Manner,
    /// A transaction or a script is running its commands.
    pub is_nested: bool,
    pub is_in_script: bool,
    /// Memory was full, with nothing to evict, when the current request began.
    pub is_out_of_memory: bool,
    /// It ends once the replies so far are sent.
    pub is_closing: bool,
    /// What the request that is running waits for, before it is answered.
    pub sequel: Option<Sequel>,
    pub uncommitted: Uncommitted,
    pub last_command: Option<&'static str>,
    /// By [`Server::nanos`], when the last command ended, which is when the next began.
    pub clock: u64,
    /// Until then its status stands, unless a request sets this to zero.
    pub report_due_at: u64,
    /// The current command's time is left to be counted with the next one's.
    pub shares_timing: bool,
    /// At its last visit, the keyspace was too large for the processor's cache.
    pub is_prefetching: bool,
}

/// Something to wait for, which may bring the reply that is owed.
pub type Sequel = Pin<Box<dyn Future<Output = Option<Reply>> + Send>>;

/// Why a session has stopped running requests.
pub enum Pause {
    /// It has run all that are whole.
    Input,
    /// It is blocked in the wait of this number, until it is answered or the time is up.
    Blocked(u64, Option<Pin<Box<Sleep>>>),
    Until(Sequel),
    Close,
}

impl Pause {
    pub fn until(over: impl Future + Send + 'static) -> Self {
        Self::Until(Box::pin(async move {
            over.await;
            None
        }))
    }

    /// Whether it is the server, and not the client, that has the next move.
    #[inline]
    pub fn is_wait(&self) -> bool {
        !matches!(self, Self::Input | Self::Close)
    }

    /// Lets the thread's other connections have their turn.
    pub fn for_others() -> Self {
        Self::until(tokio::task::yield_now())
    }
}

impl<'s> Session<'s> {
    pub fn new(server: &'s Server, thread: usize, client: Arc<Client>) -> Self {
        let settings = server.settings.load_full();
        Self {
            server,
            thread,
            tally: &server.tallies[thread],
            is_authenticated: settings.password.is_none(),
            settings,
            parser: Parser::default(),
            reply: Reply::new(Protocol::default()),
            database: 0,
            transaction: None,
            watch: Watch::default(),
            subscriptions: Subscriptions::default(),
            tracking: None,
            manner: Manner::default(),
            is_nested: false,
            is_in_script: false,
            is_out_of_memory: false,
            is_closing: false,
            sequel: None,
            uncommitted: Uncommitted::default(),
            last_command: None,
            report_due_at: 0,
            shares_timing: false,
            is_prefetching: false,
            clock: client.created_at,
            client,
        }
    }

    #[inline]
    pub fn refresh_settings(&mut self) {
        let current = self.server.settings.load();
        if !Arc::ptr_eq(&current, &self.settings) {
            self.settings = Arc::clone(&current);
            self.reformat_mail();
        }
    }

    pub fn must_authenticate(&self) -> bool {
        !self.is_authenticated && self.settings.password.is_some()
    }

    pub fn output_limit(&self) -> OutputLimit {
        if self.must_authenticate() { UNAUTHENTICATED_OUTPUT } else { self.class_limit() }
    }

    fn class_limit(&self) -> OutputLimit {
        self.settings.output.of(self.manner.is_monitor, !self.subscriptions.is_empty())
    }

    #[cold]
    pub fn note_output_overrun(&self) {
        tracing::warn!(
            client = self.client.id,
            "closing a client that is over client-output-buffer-limit"
        );
        self.tally.output_limit_closures.add(1);
    }

    /// Puts what other threads have sent after the replies so far. Never inside another reply.
    #[inline]
    pub fn collect_mail(&mut self) {
        if self.client.has_mail() && !self.is_nested && self.client.collect(&mut self.reply) {
            self.note_output_overrun();
        }
    }

    /// Call it when the protocol or the output limit has changed.
    pub fn reformat_mail(&mut self) {
        self.client.set_mail_protocol(self.reply.protocol);
        self.client.set_mail_limit(self.class_limit().hard_bytes);
        self.collect_mail();
    }

    /// Gives up its watch, without waiting for the keyspace.
    pub fn abandon_watch(&mut self) {
        if self.watch.key_count() > 0 {
            self.server.leftovers.lock().watches.push(std::mem::take(&mut self.watch));
        }
    }

    /// Shows other threads how it stands, unless it has only repeated a command on data.
    #[inline]
    pub fn report(&mut self, pause: &Pause, input_bytes: usize) {
        let is_at_rest = matches!(pause, Pause::Input) && input_bytes == 0;
        if self.clock >= self.report_due_at || !is_at_rest {
            self.report_due_at = if is_at_rest { self.clock + REPORT_NANOS } else { 0 };
            self.write_status(pause, input_bytes);
        }
    }

    pub fn write_status(&self, pause: &Pause, input_bytes: usize) {
        let mut status = self.client.status.lock();
        status.database = self.database;
        status.last_command = self.last_command;
        status.active_at = self.clock;
        status.input_bytes = input_bytes;
        status.is_waiting = pause.is_wait();
        status.is_subscribed = !self.subscriptions.is_empty();
        status.subscriptions = Space::ALL.map(|space| self.subscriptions.count(space));
        status.transaction = self.transaction.as_ref().map(|it| (it.commands().len(), it.bytes()));
        status.watched_keys = self.watch.key_count();
        status.tracking_redirect = self.tracking.as_deref().map(Mode::redirect_id);
        (status.protocol, status.manner) = (self.reply.protocol, self.manner);
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(wait) = self.client.blocked_in() {
            self.server.release(&self.client, wait, |_| ());
        }
        self.abandon_watch();
        self.unsubscribe_from_all();
        self.stop_tracking();
        self.stop_monitoring();
        self.server.clients.remove(&self.client);
    }
}
