//! A session without a connection, for a batch of commands that came over HTTP.
//!
//! It lasts for one request and answers each command once, so it refuses what would outlive it or
//! answer later: subscriptions, blocking, and changes to the connection's state.

use std::future::ready;
use std::sync::Arc;
use std::task::Waker;

use super::Server;
use super::client::Addresses;
use super::registry::{Known, REGISTRY};
use super::session::{Pause, Session};
use crate::command::{Flags, Group, MAX_REPLY_BYTES, Stop};
use crate::resp::{Args, OwnedArgs, Protocol, Reply};

pub struct Batch {
    pub commands: Vec<OwnedArgs>,
    /// Between a MULTI and an EXEC, whose replies are among the others.
    pub is_atomic: bool,
    pub addresses: Addresses,
}

impl Server {
    /// Whether a client that gives this password, or none, is served.
    pub fn accepts(&self, password: Option<&[u8]>) -> bool {
        let settings = self.settings.load();
        settings.password.as_ref().is_none_or(|it| password.is_some_and(|guess| it.is(guess)))
    }

    /// Runs commands for a client that [`Server::accepts`], and returns their RESP2 replies. They
    /// run on one of the server's threads, and to their end even if this is dropped.
    pub async fn run_batch(self: &Arc<Self>, batch: Batch) -> Option<Reply> {
        let (server, thread) =
            (Arc::clone(self), usize::from(batch.addresses.peer.port()) % self.threads.len());
        let (answer, answered) = tokio::sync::oneshot::channel();
        let run = async move { _ = answer.send(server.run_detached(thread, batch).await) };
        self.threads[thread].inbox.spawn(run);
        answered.await.ok()
    }

    async fn run_detached(&self, thread: usize, batch: Batch) -> Reply {
        let client = self.clients.create(batch.addresses, Waker::noop().clone(), self.nanos());
        let mut session = Session::new(self, thread, client);
        session.is_authenticated = true;
        if batch.is_atomic {
            session.run_one(&[b"multi"]).await;
        }
        for command in &batch.commands {
            let args = command.args();
            match REGISTRY.find(&args) {
                Some(known) if needs_connection(known) => {
                    let refusal = format!(
                        "ERR '{}' needs a connection, and is not served over HTTP",
                        known.name
                    );
                    // Not by its name, or a refused EXEC would end the batch's own transaction.
                    session.reject(None, refusal.into());
                }
                // A connection would be closed for some of these, with no reply.
                None => session.reject(None, REGISTRY.unknown(&args)),
                _ if session.reply.len() > MAX_REPLY_BYTES => {
                    session.reject(None, Stop::REPLY_TOO_LARGE)
                }
                _ => session.run_one(&args).await,
            }
        }
        if batch.is_atomic {
            session.run_one(&[b"exec"]).await;
        }
        if !session.uncommitted.is_empty() {
            // The thread's other batches run first, and share the commit.
            tokio::task::yield_now().await;
        }
        session.settle(&self.persistence.commit());
        std::mem::replace(&mut session.reply, Reply::new(Protocol::Resp2))
    }
}

impl Session<'_> {
    /// Bounds the whole reply, since JSON copies even the large strings that it only shares.
    async fn run_one(&mut self, args: Args<'_>) {
        let (mark, len) = (self.reply.mark(), self.reply.len());
        self.run_to_its_reply(args).await;
        if self.reply.len() - len > MAX_REPLY_BYTES {
            self.reply.truncate(mark);
            self.reply.error("ERR it has run, but its reply is larger than 1 GB");
            self.uncommitted.amend(len..self.reply.len());
        }
    }

    async fn run_to_its_reply(&mut self, args: Args<'_>) {
        loop {
            let (has_run, pause) = self.execute_parsed(args);
            let over = match pause {
                Pause::Until(over) => over,
                Pause::Blocked(wait, _) => {
                    let refusal = |reply: &mut Reply| {
                        reply
                            .error("ERR there is nothing yet, and a command cannot block over HTTP")
                    };
                    self.server.release(&self.client, wait, refusal);
                    Box::pin(ready(None))
                }
                Pause::Input | Pause::Close => return,
            };
            if let Some(owed) = over.await {
                self.take_owed(owed);
            }
            self.collect_mail();
            if has_run {
                return;
            }
        }
    }
}

fn needs_connection(known: &Known) -> bool {
    match known.group {
        Group::Transactions => true,
        Group::Connection => !matches!(known.name, "ping" | "echo" | "select"),
        Group::PubSub => known.flags.contains(Flags::SUBSCRIBED),
        _ => matches!(known.name, "monitor" | "shutdown"),
    }
}
