//! One socket: its input, its output, and the waiting that its session must not do itself.
//!
//! Its event loop has it receive, run and send, in that order, whenever its socket is ready or it
//! is woken. It goes on reading while its output is stuck, since many clients send a whole pipeline before
//! they read any of the replies.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::Server;
use super::backlog::{Backlog, KEPT_BYTES};
use super::client::Addresses;
use super::session::{Pause, Session};
use super::socket::{self, Accepted, Readiness};
use super::transactions::Transaction;
use crate::persist::Fault;
use crate::resp::Reply;

/// The input buffer starts small, so that many connections' share a page, and grows when it is filled.
const READ_BYTES: usize = 1024;
/// How much is read during a short pause. A client under CLIENT PAUSE is read to its end, to notice its hanging up.
const READ_AHEAD_BYTES: usize = 16 * 1024;
/// How much room each buffer keeps for good, and how long it keeps more after it was needed.
const RESTING_BYTES: usize = 4 * 1024;
const KEEP_ROOM_NANOS: u64 = 500_000_000;
/// Without an output limit, a client with this much unread is not served until it has read some.
const MAX_UNSENT_BYTES: usize = 256 << 20;
const MAX_UNAUTHENTICATED_BYTES: usize = 1 << 20;

/// When a connection is next to be served.
pub enum Next {
    /// When its socket is ready or it is woken.
    Wait,
    /// After the others that are ready.
    Again,
    End,
}

pub struct Connection<'s> {
    session: Session<'s>,
    socket: Accepted,
    pause: Pause,
    input: Vec<u8>,
    /// How much of the input has been run.
    consumed: usize,
    /// When the input or the output was last larger than the room that is kept for good.
    needed_room_at: Option<u64>,
    /// There is input that the session has not yet looked at.
    has_news: bool,
    /// The last read took all the room that there was.
    was_filled: bool,
    has_hung_up: bool,
    backlog: Backlog,
    is_stuck: bool,
    over_soft_limit_since: Option<u64>,
}

impl Session<'_> {
    /// Adds it to the server's clients, or says why not.
    fn turn_away(&self) -> Option<&'static str> {
        // CONFIG SET can take the password away from a listener that was allowed only with one.
        if self.is_authenticated && !self.client.addresses.peer.ip().to_canonical().is_loopback() {
            return Some("DENIED there is no password, so only clients on this machine are served");
        }
        let most = self.settings.max_clients.min(socket::most_clients());
        let has_room = self.server.clients.add(&self.client, most);
        if !has_room && most < self.settings.max_clients {
            // Descriptors are short, so its socket must not linger.
            self.client.kill();
        }
        (!has_room).then_some("ERR max number of clients reached")
    }
}

impl<'s> Connection<'s> {
    pub fn new(
        server: &'s Server,
        thread: usize,
        socket: Accepted,
        waker: Waker,
    ) -> io::Result<Self> {
        let addresses =
            Addresses { peer: socket.stream.peer_addr()?, local: socket.stream.local_addr()? };
        let client = server.clients.create(addresses, waker, server.nanos());
        client.status.lock().descriptor = socket.stream.as_raw_fd();
        let mut session = Session::new(server, thread, client);
        socket.set_up(session.settings.keepalive)?;
        let pause = match session.turn_away() {
            Some(refusal) => {
                session.tally.rejected_connections.add(1);
                session.reply.error(refusal);
                Pause::Close
            }
            None => {
                session.tally.connections.add(1);
                Pause::Input
            }
        };
        Ok(Self {
            session,
            socket,
            pause,
            input: Vec::new(),
            consumed: 0,
            needed_room_at: None,
            has_news: false,
            was_filled: false,
            has_hung_up: false,
            backlog: Backlog::default(),
            is_stuck: false,
            over_soft_limit_since: None,
        })
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.stream.as_raw_fd()
    }

    /// Reads once, if it should. Returns how much input it has to run.
    #[inline]
    pub fn receive(&mut self, readiness: &mut Readiness) -> usize {
        if readiness.is_readable && self.wants_input() && self.read(readiness).is_err() {
            self.session.client.kill();
        }
        if self.has_news { self.unrun().len() } else { 0 }
    }

    #[inline]
    pub fn leave_hint(&self) {
        self.session.leave_hint(self.unrun());
    }

    /// Gives the session one turn, if it can go on.
    #[inline]
    pub fn run(&mut self) {
        if let Some(needed_at) = self.needed_room_at {
            self.give_back_room(needed_at);
        }
        self.poll_pause();
        if self.can_execute() && !self.session.client.is_killed() {
            self.execute();
            self.poll_pause();
        }
        self.session.collect_mail();
    }

    #[inline]
    pub fn send(&mut self, commit: &Result<(), Fault>, readiness: Readiness) -> Next {
        self.session.settle(commit);
        if self.session.reply.len() > RESTING_BYTES {
            self.hold_room();
        }
        let is_flushed = match self.flush() {
            Ok(()) => true,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => false,
            Err(_) => return Next::End,
        };
        if self.session.client.is_killed() || (!is_flushed && self.is_over_output_limit()) {
            return Next::End;
        }
        match self.pause {
            _ if self.can_execute() => Next::Again,
            Pause::Close if is_flushed => Next::End,
            Pause::Input if self.is_over() && (is_flushed || self.only_listens()) => Next::End,
            _ if readiness.is_readable && self.wants_input() => Next::Again,
            _ => Next::Wait,
        }
    }

    pub fn close(self, readiness: Readiness) {
        let Self { session, socket, pause, .. } = self;
        let leaves_input = session.client.is_draining() && readiness.is_readable;
        let lingers =
            (leaves_input || matches!(pause, Pause::Close)) && !session.client.is_killed();
        drop(session);
        if lingers {
            socket.linger();
        }
    }

    #[inline]
    fn unrun(&self) -> &[u8] {
        &self.input[self.consumed..]
    }

    /// It takes no more requests.
    #[inline]
    fn is_over(&self) -> bool {
        self.has_hung_up || self.session.client.is_draining()
    }

    /// What it has yet to read is messages, which are not worth holding up a stop for.
    fn only_listens(&self) -> bool {
        let Session { client, manner, .. } = &self.session;
        client.is_draining() && (self.session.is_only_subscriber() || manner.is_monitor)
    }

    #[inline]
    fn can_execute(&self) -> bool {
        let is_held = || {
            self.unsent_bytes() > MAX_UNSENT_BYTES && self.session.output_limit().hard_bytes == 0
        };
        self.has_news && matches!(self.pause, Pause::Input) && !is_held()
    }

    #[inline]
    fn wants_input(&self) -> bool {
        // Or a client that sends faster than it is served would fill the memory.
        let has_enough = match self.pause {
            Pause::Until(_) => {
                self.unrun().len() >= READ_AHEAD_BYTES && !self.session.client.is_paused()
            }
            _ => self.can_execute(),
        };
        !has_enough && !self.is_over()
    }

    fn execute(&mut self) {
        let mut rest = &self.input[self.consumed..];
        self.pause = self.session.execute(&mut rest);
        let unrun = rest.len();
        if self.input.len() > RESTING_BYTES {
            self.hold_room();
        }
        self.consumed = self.input.len() - unrun;
        self.has_news = !matches!(self.pause, Pause::Input);
        if self.consumed >= unrun {
            self.input.drain(..std::mem::take(&mut self.consumed));
        }
        if std::mem::take(&mut self.was_filled) && self.input.capacity() < KEPT_BYTES / 4 {
            self.input.reserve(2 * self.input.capacity());
        }
        self.session.report(&self.pause, unrun);
    }

    fn hold_room(&mut self) {
        if self.needed_room_at.replace(self.session.server.nanos()).is_none() {
            self.session.client.status.lock().holds_room = true;
        }
    }

    /// Not straight after a large request or reply, since another often follows.
    #[cold]
    fn give_back_room(&mut self, needed_at: u64) {
        if self.input.len() <= KEPT_BYTES
            && self.session.server.nanos() > needed_at + KEEP_ROOM_NANOS
        {
            self.input.shrink_to(RESTING_BYTES);
            self.session.reply.shrink_to(RESTING_BYTES);
            self.session.client.shrink_mailbox_to(RESTING_BYTES);
            self.needed_room_at = None;
            self.session.client.status.lock().holds_room = false;
        }
    }

    /// Makes the pause `Input` if it is over, or `Close` if it is not worth waiting out.
    #[inline]
    fn poll_pause(&mut self) {
        if self.pause.is_wait()
            && let Some(next) = self.after_pause()
        {
            self.pause = next;
        }
    }

    fn after_pause(&mut self) -> Option<Pause> {
        // An answer wakes nobody while older mail lies there.
        self.session.collect_mail();
        let is_over = self.is_over();
        let Session { server, client, .. } = &self.session;
        let context = &mut Context::from_waker(client.waker());
        match &mut self.pause {
            Pause::Blocked(wait, timer) => {
                if timer.as_mut().is_some_and(|it| it.as_mut().poll(context).is_ready()) {
                    server.release(client, *wait, Reply::null_array);
                } else if client.blocked_in().is_some() {
                    // It may be answered meanwhile, and then that answer is sent.
                    is_over.then(|| server.release(client, *wait, |_| ()))?;
                    return Some(Pause::Close);
                }
            }
            Pause::Until(over) => match over.as_mut().poll(context) {
                Poll::Ready(Some(owed)) => self.session.take_owed(owed),
                Poll::Ready(None) => {}
                // A client that has given up waiting does not expect its write to happen later.
                Poll::Pending => {
                    return (self.has_hung_up && client.is_paused()).then_some(Pause::Close);
                }
            },
            Pause::Input | Pause::Close => return None,
        }
        Some(Pause::Input)
    }

    #[inline]
    fn read(&mut self, readiness: &mut Readiness) -> io::Result<()> {
        if self.input.capacity() - self.input.len() < READ_BYTES / 4 {
            self.input.reserve(READ_BYTES);
        }
        let Some(len) = self.socket.read(&mut self.input, readiness)? else {
            return Ok(());
        };
        self.was_filled = self.input.len() == self.input.capacity();
        self.session.tally.input_bytes.add(len as u64);
        (self.has_hung_up, self.has_news) = (len == 0, self.has_news || len > 0);

        let queued = self.session.transaction.as_ref().map_or(0, Transaction::bytes);
        let limit = match self.session.must_authenticate() {
            true => MAX_UNAUTHENTICATED_BYTES,
            false => self.session.settings.max_input_bytes,
        };
        if self.unrun().len() + queued > limit {
            tracing::warn!(
                client = self.session.client.id,
                "closing a client that is over client-query-buffer-limit"
            );
            self.session.tally.input_limit_closures.add(1);
            self.session.client.kill();
        }
        Ok(())
    }

    #[inline]
    fn flush(&mut self) -> io::Result<()> {
        while self.unsent_bytes() > 0 {
            let written = self.backlog.send(&self.socket.stream, &mut self.session.reply)?;
            self.session.tally.output_bytes.add(written as u64);
            if self.is_stuck {
                // A client that is reading a long reply is not idle.
                let mut status = self.session.client.status.lock();
                (status.active_at, status.output_bytes) =
                    (self.session.server.nanos(), self.unsent_bytes());
            }
        }
        (self.is_stuck, self.over_soft_limit_since) = (false, None);
        Ok(())
    }

    fn unsent_bytes(&self) -> usize {
        self.backlog.bytes() + self.session.reply.len()
    }

    /// For when the socket has refused some of the output.
    #[cold]
    fn is_over_output_limit(&mut self) -> bool {
        self.is_stuck = true;
        self.session.refresh_settings();
        let (limit, unsent, now) =
            (self.session.output_limit(), self.unsent_bytes(), self.session.server.nanos());
        let mut status = self.session.client.status.lock();
        // Its pause may have ended with no turn to follow, which would have reported that.
        (status.output_bytes, status.is_waiting) = (unsent, self.pause.is_wait());
        drop(status);
        let is_over = |limit: usize| limit != 0 && unsent >= limit;
        self.over_soft_limit_since =
            is_over(limit.soft_bytes).then(|| self.over_soft_limit_since.unwrap_or(now));
        let is_too_long =
            |since| Duration::from_nanos(now.saturating_sub(since)) > limit.soft_duration;
        let must_close =
            is_over(limit.hard_bytes) || self.over_soft_limit_since.is_some_and(is_too_long);
        if must_close {
            self.session.note_output_overrun();
        }
        must_close
    }
}
