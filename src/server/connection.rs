//! One socket: its input, its output, and the waiting that its session must not do itself.
//!
//! It goes on reading while its output is stuck, since many clients send a whole pipeline before
//! they read any of the replies.

use std::future::poll_fn;
use std::io;
use std::os::fd::AsRawFd;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Server;
use super::backlog::{Backlog, KEPT_BYTES};
use super::client::Addresses;
use super::session::{Pause, Session};
use super::transactions::Transaction;
use crate::resp::Reply;

/// The input buffer starts small, so that many connections' share a page, and grows when it is filled.
const READ_BYTES: usize = 1024;
/// How much is read during a short pause, which is enough to notice most clients' hanging up.
const READ_AHEAD_BYTES: usize = 16 * 1024;
const KEEP_ROOM_NANOS: u64 = 500_000_000;
/// Without an output limit, a client with this much unread is not served until it has read some.
const MAX_UNSENT_BYTES: usize = 256 << 20;
const MAX_UNAUTHENTICATED_BYTES: usize = 1 << 20;
/// Closing a socket with unread input resets it, and the client may lose its last replies.
const LINGER: Duration = Duration::from_secs(1);

struct Connection<'s> {
    session: Session<'s>,
    socket: TcpStream,
    input: Vec<u8>,
    /// How much of the input has been run.
    consumed: usize,
    /// When the input was last larger than the room that is kept for good.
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

impl Server {
    /// Serves a connection on the thread of this number, until either side ends it.
    pub async fn serve(&self, thread: usize, socket: TcpStream) {
        // An error here is the client's going away, of which there is nobody to tell.
        _ = self.converse(thread, socket).await;
    }

    async fn converse(&self, thread: usize, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let addresses = Addresses::of(&socket)?;
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let mut session =
            Session::new(self, thread, self.clients.create(addresses, waker, self.nanos()));
        session.client.status.lock().descriptor = socket.as_raw_fd();
        probe_when_silent(&socket, session.settings.keepalive);
        let mut pause = match session.turn_away() {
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
        let mut connection = Connection {
            session,
            socket,
            input: Vec::new(),
            consumed: 0,
            needed_room_at: None,
            has_news: false,
            was_filled: false,
            has_hung_up: false,
            backlog: Backlog::default(),
            is_stuck: false,
            over_soft_limit_since: None,
        };
        while poll_fn(|context| connection.poll_turn(context, &mut pause)).await? {
            if connection.session.leave_hint(&connection.input[connection.consumed..]) {
                after_those_ready().await;
            }
            pause = connection.execute();
        }
        let Connection { session, mut socket, .. } = connection;
        drop(session);
        if let Pause::Close = pause {
            socket.shutdown().await?;
            _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink()))
                .await;
        }
        Ok(())
    }
}

/// Without this, a subscriber whose machine has vanished would stay for ever.
fn probe_when_silent(socket: &TcpStream, silence: Duration) {
    if !silence.is_zero() {
        let interval = (silence / 3).max(Duration::from_secs(1));
        let probes = TcpKeepalive::new().with_time(silence).with_interval(interval).with_retries(3);
        // The system refuses a time of many hours, and its own then applies.
        _ = SockRef::from(socket).set_tcp_keepalive(&probes);
    }
}

impl Session<'_> {
    /// Adds it to the server's clients, or says why not.
    fn turn_away(&self) -> Option<&'static str> {
        // CONFIG SET can take the password away from a listener that was allowed only with one.
        if self.is_authenticated && !self.client.addresses.peer.ip().to_canonical().is_loopback() {
            return Some("DENIED there is no password, so only clients on this machine are served");
        }
        let has_room = self.server.clients.add(&self.client, self.settings.max_clients);
        (!has_room).then_some("ERR max number of clients reached")
    }
}

impl Connection<'_> {
    fn execute(&mut self) -> Pause {
        let was_full = std::mem::take(&mut self.was_filled);
        let mut rest = &self.input[self.consumed..];
        let pause = match self.session.execute(&mut rest) {
            // The next read would be ready at once, and so would the one after it.
            Pause::Input if was_full => Pause::for_others(),
            pause => pause,
        };
        let unrun = rest.len();
        if self.input.len() > KEPT_BYTES {
            self.needed_room_at = Some(self.session.clock);
            self.session.client.status.lock().holds_room = true;
        }
        self.consumed = self.input.len() - unrun;
        self.has_news = !matches!(pause, Pause::Input);
        if self.consumed >= unrun {
            self.input.drain(..std::mem::take(&mut self.consumed));
        }
        if was_full && self.input.capacity() < KEPT_BYTES / 4 {
            self.input.reserve(2 * self.input.capacity());
        }
        self.session.report(&pause, unrun);
        pause
    }

    /// Sends and receives until the session can go on, or with `false` until the connection is over.
    fn poll_turn(&mut self, context: &mut Context, pause: &mut Pause) -> Poll<io::Result<bool>> {
        if let Some(needed_at) = self.needed_room_at {
            self.give_back_room(needed_at);
        }
        loop {
            self.poll_pause(context, pause);
            self.session.collect_mail();
            let is_flushed = self.poll_flush(context)?.is_ready();
            if self.session.client.is_killed() || (!is_flushed && self.is_over_output_limit()) {
                return Poll::Ready(Ok(false));
            }
            let is_held = self.unsent_bytes() > MAX_UNSENT_BYTES
                && self.session.output_limit().hard_bytes == 0;
            let is_over = self.has_hung_up || self.session.client.is_draining();
            match pause {
                Pause::Input if self.has_news && !is_held => return Poll::Ready(Ok(true)),
                Pause::Blocked(wait, _) if is_over => {
                    // It may have been answered meanwhile, and then that answer is sent.
                    self.session.server.release(&self.session.client, *wait, |_| ());
                    *pause = Pause::Close;
                }
                // A client that has given up waiting does not expect its write to happen later.
                Pause::Until(_) if self.has_hung_up && self.session.client.is_blocked() => {
                    *pause = Pause::Close;
                }
                Pause::Close if is_flushed => return Poll::Ready(Ok(false)),
                Pause::Input if is_over && is_flushed => return Poll::Ready(Ok(false)),
                _ if is_over => return Poll::Pending,
                // Or a client that sends faster than it is served would fill the memory.
                Pause::Until(_) if self.input.len() - self.consumed >= READ_AHEAD_BYTES => {
                    return Poll::Pending;
                }
                _ => ready!(self.poll_read(context))?,
            }
        }
    }

    /// Not straight after a large request, since another often follows.
    #[cold]
    fn give_back_room(&mut self, needed_at: u64) {
        if self.input.len() <= KEPT_BYTES
            && self.session.server.nanos() > needed_at + KEEP_ROOM_NANOS
        {
            self.input.shrink_to(KEPT_BYTES);
            self.needed_room_at = None;
            self.session.client.status.lock().holds_room = false;
        }
    }

    /// Makes it `Pause::Input` if it is over.
    fn poll_pause(&mut self, context: &mut Context, pause: &mut Pause) {
        let Session { server, client, reply, .. } = &mut self.session;
        match pause {
            Pause::Input | Pause::Close => return,
            Pause::Blocked(wait, timer) => {
                if timer.as_mut().is_some_and(|it| it.as_mut().poll(context).is_ready()) {
                    server.release(client, *wait, Reply::null_array);
                } else if client.blocked_in().is_some() {
                    return;
                }
            }
            Pause::Until(over) => match over.as_mut().poll(context) {
                Poll::Ready(Some(mut owed)) => reply.raw(owed.flattened()),
                Poll::Ready(None) => {}
                Poll::Pending => return,
            },
        }
        *pause = Pause::Input;
    }

    fn poll_read(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.input.capacity() - self.input.len() < READ_BYTES / 4 {
            self.input.reserve(READ_BYTES);
        }
        let len = ready!(pin!(self.socket.read_buf(&mut self.input)).poll(context))?;
        self.was_filled = self.input.len() == self.input.capacity();
        self.session.tally.input_bytes.add(len as u64);
        (self.has_hung_up, self.has_news) = (len == 0, self.has_news || len > 0);

        let queued = self.session.transaction.as_ref().map_or(0, Transaction::bytes);
        let limit = match self.session.must_authenticate() {
            true => MAX_UNAUTHENTICATED_BYTES,
            false => self.session.settings.max_input_bytes,
        };
        if self.input.len() - self.consumed + queued > limit {
            tracing::warn!(
                client = self.session.client.id,
                "closing a client that is over client-query-buffer-limit"
            );
            self.session.tally.input_limit_closures.add(1);
            self.session.client.kill();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while self.unsent_bytes() > 0 {
            let (socket, reply) = (Pin::new(&mut self.socket), &mut self.session.reply);
            let written = ready!(self.backlog.poll_send(context, socket, reply))?;
            self.session.tally.output_bytes.add(written as u64);
            if self.is_stuck {
                // A client that is reading a long reply is not idle.
                let mut status = self.session.client.status.lock();
                (status.active_at, status.output_bytes) =
                    (self.session.server.nanos(), self.unsent_bytes());
            }
        }
        (self.is_stuck, self.over_soft_limit_since) = (false, None);
        Poll::Ready(Ok(()))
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
        self.session.client.status.lock().output_bytes = unsent;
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

/// Goes to the back of the thread's queue. tokio's `yield_now` would also poll the sockets.
async fn after_those_ready() {
    let mut has_waited = false;
    poll_fn(|context| match std::mem::replace(&mut has_waited, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await;
}
