//! How other threads reach an event loop. Only a loop that is asleep costs them a system call.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::task::{Wake, Waker};

use mio::{Registry, Token};
use parking_lot::Mutex;

use crate::server::socket::Accepted;

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const RUNG: u8 = 2;

pub(super) type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(super) enum Message {
    /// The job in this slot.
    Wake(usize),
    Task(Task),
    Connection(Accepted),
    Stop,
}

pub struct Inbox {
    messages: Mutex<Vec<Message>>,
    state: AtomicU8,
    bell: mio::Waker,
}

impl Inbox {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        let bell = mio::Waker::new(registry, Token(usize::MAX))?;
        Ok(Self { messages: Mutex::default(), state: AtomicU8::new(AWAKE), bell })
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.send(Message::Task(Box::pin(task)));
    }

    pub fn adopt(&self, accepted: Accepted) {
        self.send(Message::Connection(accepted));
    }

    pub fn stop(&self) {
        self.send(Message::Stop);
    }

    pub(super) fn send(&self, message: Message) {
        self.messages.lock().push(message);
        if self.state.swap(RUNG, SeqCst) == ASLEEP {
            // It fails only once the loop has ended.
            _ = self.bell.wake();
        }
    }

    pub(super) fn waker(self: &Arc<Self>, slot: usize) -> Waker {
        Arc::new(Address(Arc::clone(self), slot)).into()
    }

    /// Tells whether the loop may sleep, which it may not if there are messages.
    pub(super) fn fall_asleep(&self) -> bool {
        self.state.compare_exchange(AWAKE, ASLEEP, SeqCst, SeqCst).is_ok()
    }

    pub(super) fn wake_up(&self) -> Option<Vec<Message>> {
        (self.state.swap(AWAKE, SeqCst) == RUNG).then(|| std::mem::take(&mut *self.messages.lock()))
    }
}

struct Address(Arc<Inbox>, usize);

impl Wake for Address {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.send(Message::Wake(self.1));
    }
}
