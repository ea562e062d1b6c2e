//! The side of a session that other threads see: who it is, and a mailbox for what they send it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::Waker;

use parking_lot::{Mutex, RwLock};

use super::admin::Manner;
use crate::resp::{Protocol, Reply};

pub struct Client {
    pub id: u64,
    pub addresses: Addresses,
    /// By [`super::Server::nanos`].
    pub created_at: u64,
    pub status: Mutex<Status>,
    mailbox: Mutex<Mailbox>,
    has_mail: AtomicBool,
    is_killed: AtomicBool,
    is_draining: AtomicBool,
    /// Has the session's connection served.
    waker: Waker,
}

#[derive(Clone, Copy)]
pub struct Addresses {
    pub peer: SocketAddr,
    pub local: SocketAddr,
}

impl Addresses {
    pub fn of(socket: &tokio::net::TcpStream) -> std::io::Result<Self> {
        Ok(Self { peer: socket.peer_addr()?, local: socket.local_addr()? })
    }
}

/// As of the session's last pause.
#[derive(Clone, Default)]
pub struct Status {
    pub descriptor: i32,
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    pub protocol: Protocol,
    pub manner: Manner,
    pub database: usize,
    pub last_command: Option<&'static str>,
    pub active_at: u64,
    pub input_bytes: usize,
    pub output_bytes: usize,
    /// Its buffers are larger than it will keep.
    pub holds_room: bool,
    /// It waits for the server, so its silence is not idleness.
    pub is_waiting: bool,
    pub held_back: Option<Hold>,
    pub is_subscribed: bool,
    /// To channels, patterns and shard channels.
    pub subscriptions: [usize; 3],
    /// How many commands are queued, and their bytes.
    pub transaction: Option<(usize, usize)>,
    pub watched_keys: usize,
    pub tracking_redirect: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// CLIENT PAUSE.
    Pause,
    /// Levee's own. To clients that is only slowness, so what they have sent runs even if they hang up.
    Brake,
}

struct Mailbox {
    /// Written in the session's protocol.
    mail: Reply,
    /// The client is dropped once it has more mail than this.
    limit_bytes: usize,
    /// It has had more, and takes no further mail.
    is_overrun: bool,
    /// The number of the wait that it is blocked in. Whoever takes this owes it the reply.
    blocked: Option<u64>,
    /// The reply that ends this wait is not wanted.
    is_muted: bool,
}

impl Client {
    pub fn send(&self, write: impl FnOnce(&mut Reply)) {
        let mut mailbox = self.mailbox.lock();
        if !mailbox.is_overrun {
            write(&mut mailbox.mail);
            mailbox.is_overrun = mailbox.mail.len() > mailbox.limit_bytes;
        }
        drop(mailbox);
        self.ring();
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    /// Moves the mail to the end of `reply`. Tells whether it has killed the client for too much.
    pub fn collect(&self, reply: &mut Reply) -> bool {
        let mut mailbox = self.mailbox.lock();
        self.has_mail.store(false, Ordering::Release);
        if mailbox.is_overrun {
            return !self.is_killed.swap(true, Ordering::AcqRel);
        }
        reply.raw(mailbox.mail.flattened());
        mailbox.mail.clear(super::backlog::KEPT_BYTES);
        false
    }

    pub fn shrink_mailbox_to(&self, capacity: usize) {
        self.mailbox.lock().mail.shrink_to(capacity);
    }

    pub fn set_mail_protocol(&self, protocol: Protocol) {
        self.mailbox.lock().mail.protocol = protocol;
    }

    /// Zero is no limit.
    pub fn set_mail_limit(&self, bytes: usize) {
        self.mailbox.lock().limit_bytes = if bytes == 0 { usize::MAX } else { bytes };
    }

    pub fn block(&self, wait: u64) {
        self.mailbox.lock().blocked = Some(wait);
    }

    /// For one who is still alone in the keyspace, having blocked it.
    pub fn mute_wait(&self) {
        self.mailbox.lock().is_muted = true;
    }

    /// By a command of its own, or by a hold.
    pub fn is_blocked(&self) -> bool {
        self.blocked_in().is_some() || self.status.lock().held_back.is_some()
    }

    pub fn is_paused(&self) -> bool {
        self.status.lock().held_back == Some(Hold::Pause)
    }

    pub fn blocked_in(&self) -> Option<u64> {
        self.mailbox.lock().blocked
    }

    /// Ends a wait, if it has not ended, and if `answer` writes its reply and says so. A timeout, a
    /// hang-up and a push can race to do that; the lock is what keeps an element from being popped
    /// for a client that will never see it. Tells whether the wait is over, by whatever means.
    pub fn unblock(&self, wait: u64, answer: impl FnOnce(&mut Reply) -> bool) -> bool {
        let mut mailbox = self.mailbox.lock();
        let mark = mailbox.mail.mark();
        if mailbox.blocked == Some(wait) && answer(&mut mailbox.mail) {
            if std::mem::take(&mut mailbox.is_muted) {
                mailbox.mail.truncate(mark);
            }
            mailbox.blocked = None;
            self.ring();
        }
        mailbox.blocked != Some(wait)
    }

    /// Closes the connection at once, whatever it has yet to send.
    pub fn kill(&self) {
        self.is_killed.store(true, Ordering::Release);
        self.waker.wake_by_ref();
    }

    #[inline]
    pub fn is_killed(&self) -> bool {
        self.is_killed.load(Ordering::Acquire)
    }

    /// Closes the connection once the requests that it has read are answered.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::Release);
        self.waker.wake_by_ref();
    }

    #[inline]
    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Acquire)
    }

    /// Has the connection look at its limits and its buffers again.
    pub fn nudge(&self) {
        self.waker.wake_by_ref();
    }

    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    fn ring(&self) {
        if !self.has_mail.swap(true, Ordering::AcqRel) {
            self.waker.wake_by_ref();
        }
    }
}

/// Those that are connected, by id.
#[derive(Default)]
pub struct Clients {
    last_id: AtomicU64,
    connected: RwLock<BTreeMap<u64, Arc<Client>>>,
    is_draining: AtomicBool,
}

impl Clients {
    /// A client that is not yet among them.
    pub fn create(&self, addresses: Addresses, waker: Waker, now: u64) -> Arc<Client> {
        let mail = Reply::new(Protocol::default());
        Arc::new(Client {
            id: self.last_id.fetch_add(1, Ordering::Relaxed) + 1,
            addresses,
            created_at: now,
            status: Mutex::new(Status { active_at: now, ..Status::default() }),
            mailbox: Mutex::new(Mailbox {
                mail,
                limit_bytes: usize::MAX,
                is_overrun: false,
                blocked: None,
                is_muted: false,
            }),
            has_mail: AtomicBool::new(false),
            is_killed: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            waker,
        })
    }

    /// Unless there are `most` already.
    pub fn add(&self, client: &Arc<Client>, most: usize) -> bool {
        let mut connected = self.connected.write();
        if self.is_draining.load(Ordering::Acquire) {
            client.drain();
        }
        connected.len() < most && connected.insert(client.id, Arc::clone(client)).is_none()
    }

    pub fn remove(&self, client: &Client) {
        client.is_killed.store(true, Ordering::Release);
        self.connected.write().remove(&client.id);
    }

    pub fn get(&self, id: u64) -> Option<Arc<Client>> {
        self.connected.read().get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Client>> {
        self.connected.read().values().cloned().collect()
    }

    /// Drains them all, and any that come later.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::Release);
        self.all().iter().for_each(|client| client.drain());
    }
}
