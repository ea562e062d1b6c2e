//! What each of the engine's threads does: wait for sockets, and serve those that are ready.
//!
//! It serves them a group at a time: all read, then all run their requests, then all send. So
//! clients that send one request each have their keys fetched together, and share one write to the
//! append-only file. tokio's scheduler would cost such a request as much as running it does.
//!
//! Futures can be polled here, but their timers and the tasks that they spawn need a tokio runtime,
//! which the thread must have entered.

mod inbox;
mod relief;

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Waker};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use parking_lot::{Mutex, MutexGuard};
use slab::Slab;

pub use inbox::Inbox;
pub use relief::call_relief;

use super::Server;
use super::connection::{Connection, Next};
use super::socket::{Accepted, Readiness};
use inbox::{Message, Task};
use relief::Shift;

const EVENTS_PER_WAIT: usize = 1024;
/// A group takes no more connections once it has read this much. So its input is still in the
/// processor's cache when it runs, and its clients can work on their replies during the next group.
/// A sync for each group would cost far more than that gains, so then there is no such limit.
const GROUP_BYTES: usize = 32 * 1024;

/// One thread's loop, before it has begun.
pub struct EventLoop {
    number: usize,
    poll: Poll,
    inbox: Arc<Inbox>,
}

enum Job<'s> {
    Connection(Box<Connection<'s>>),
    Task(Task, Waker),
    /// It keeps its slot until that is next answered.
    Over,
}

#[derive(Default)]
struct Slot<'s> {
    /// Absent while it runs.
    job: Option<Job<'s>>,
    readiness: Readiness,
    /// It is in the queue or in the group.
    is_due: bool,
}

/// It is let go of while a job runs, so that a relief can take it up at any point of a round.
struct State<'s> {
    server: &'s Server,
    own: EventLoop,
    events: Events,
    slots: Slab<Slot<'s>>,
    queue: VecDeque<usize>,
    group: Vec<usize>,
    /// Jobs that were running when their thread was relieved, each with its slot.
    returned: Receiver<(usize, Job<'s>)>,
    is_stopped: bool,
}

impl EventLoop {
    pub(super) fn new(number: usize) -> io::Result<(Self, Arc<Inbox>)> {
        let poll = Poll::new()?;
        let inbox = Arc::new(Inbox::new(poll.registry())?);
        Ok((Self { number, poll, inbox: Arc::clone(&inbox) }, inbox))
    }

    /// Serves until [`Server::stop`].
    pub fn run(self, server: &Server) -> io::Result<()> {
        let (give_back, returned) = channel();
        let state = Mutex::new(State {
            server,
            own: self,
            events: Events::with_capacity(EVENTS_PER_WAIT),
            slots: Slab::new(),
            queue: VecDeque::new(),
            group: Vec::new(),
            returned,
            is_stopped: false,
        });
        relief::take_shifts(|| work(state.lock(), &give_back))
    }
}

fn work<'s>(mut state: MutexGuard<State<'s>>, give_back: &Sender<(usize, Job<'s>)>) -> Shift {
    let (inbox, State { queue, group, .. }) = (Arc::clone(&state.own.inbox), &mut *state);
    queue.extend(group.drain(..));
    while !state.is_stopped {
        state.wait();
        let mut left = state.queue.len();
        while left > 0 {
            left -= state.gather(left);
            for nth in 0..state.group.len() {
                let slot = state.group[nth];
                let Some(job) = state.slots[slot].job.take() else { continue };
                let shared = MutexGuard::mutex(&state);
                drop(state);
                let job = job.run();
                if relief::has_come() {
                    _ = give_back.send((slot, job));
                    inbox.send(Message::Wake(slot));
                    return Shift::Relieved;
                }
                state = shared.lock();
                state.slots[slot].job = Some(job);
            }
            state.answer();
        }
    }
    Shift::Last
}

impl Job<'_> {
    /// A panic ends this job alone.
    #[inline]
    fn run(mut self) -> Self {
        let goes_on = catch_unwind(AssertUnwindSafe(|| match &mut self {
            Self::Connection(connection) => {
                connection.run();
                true
            }
            Self::Task(task, waker) => {
                task.as_mut().poll(&mut Context::from_waker(waker)).is_pending()
            }
            Self::Over => false,
        }));
        if matches!(goes_on, Ok(true)) { self } else { Self::Over }
    }
}

impl<'s> State<'s> {
    /// Queues the jobs that have something to do, and sleeps first if there are none.
    fn wait(&mut self) {
        let may_sleep = self.queue.is_empty() && self.own.inbox.fall_asleep();
        // It fails only when a signal interrupts it.
        _ = self.own.poll.poll(&mut self.events, (!may_sleep).then_some(Duration::ZERO));
        for event in &self.events {
            if let Some(slot) = self.slots.get_mut(event.token().0) {
                slot.readiness.note(event);
                slot.queue(event.token().0, &mut self.queue);
            }
        }
        if let Some(messages) = self.own.inbox.wake_up() {
            self.take_in(messages);
        }
    }

    fn take_in(&mut self, messages: Vec<Message>) {
        while let Ok((slot, job)) = self.returned.try_recv() {
            self.slots[slot].job = Some(job);
            self.slots[slot].queue(slot, &mut self.queue);
        }
        for message in messages {
            let slot = match message {
                Message::Wake(slot) => slot,
                Message::Task(task) => self.add(|_, _, waker| Ok(Job::Task(task, waker))),
                Message::Connection(accepted) => {
                    self.add(|state, slot, waker| state.connect(accepted, slot, waker))
                }
                Message::Stop => return self.is_stopped = true,
            };
            // A waker can outlive its job, and then wakes nobody, or the slot's next job for nothing.
            if let Some(woken) = self.slots.get_mut(slot) {
                woken.queue(slot, &mut self.queue);
            }
        }
    }

    /// Returns its slot. An error is a client's going away, of which there is nobody to tell.
    fn add(&mut self, make: impl FnOnce(&Self, usize, Waker) -> io::Result<Job<'s>>) -> usize {
        let slot = self.slots.vacant_key();
        if let Ok(job) = make(self, slot, self.own.inbox.waker(slot)) {
            self.slots.insert(Slot { job: Some(job), ..Slot::default() });
        }
        slot
    }

    fn connect(&self, accepted: Accepted, slot: usize, waker: Waker) -> io::Result<Job<'s>> {
        let (descriptor, both) =
            (accepted.stream.as_raw_fd(), Interest::READABLE | Interest::WRITABLE);
        self.own.poll.registry().register(&mut SourceFd(&descriptor), Token(slot), both)?;
        let connection = Connection::new(self.server, self.own.number, accepted, waker)?;
        Ok(Job::Connection(Box::new(connection)))
    }

    /// Makes a group of at most `most` from the queue, each of which reads. Returns how many.
    fn gather(&mut self, most: usize) -> usize {
        let most_bytes =
            if self.server.persistence.syncs_each_commit() { usize::MAX } else { GROUP_BYTES };
        let mut bytes = 0;
        while self.group.len() < most
            && bytes < most_bytes
            && let Some(slot) = self.queue.pop_front()
        {
            self.group.push(slot);
            if let Slot { job: Some(Job::Connection(it)), readiness, .. } = &mut self.slots[slot] {
                bytes += it.receive(readiness);
            }
        }
        for &slot in self.group.iter().skip(1) {
            if let Some(Job::Connection(connection)) = &self.slots[slot].job {
                connection.leave_hint();
            }
        }
        self.group.len()
    }

    /// Commits the group's writes, sends its replies, and ends it.
    fn answer(&mut self) {
        let commit = self.server.persistence.commit();
        for number in self.group.drain(..) {
            let slot = &mut self.slots[number];
            slot.is_due = false;
            let next = match &mut slot.job {
                Some(Job::Connection(connection)) => connection.send(&commit, slot.readiness),
                Some(Job::Over) => Next::End,
                Some(Job::Task(..)) | None => Next::Wait,
            };
            match next {
                Next::Wait => {}
                Next::Again => slot.queue(number, &mut self.queue),
                Next::End => {
                    let Slot { job, readiness, .. } = self.slots.remove(number);
                    if let Some(Job::Connection(connection)) = job {
                        let descriptor = &mut SourceFd(&connection.descriptor());
                        _ = self.own.poll.registry().deregister(descriptor);
                        connection.close(readiness);
                    }
                }
            }
        }
    }
}

impl Slot<'_> {
    #[inline]
    fn queue(&mut self, number: usize, queue: &mut VecDeque<usize>) {
        if !std::mem::replace(&mut self.is_due, true) {
            queue.push_back(number);
        }
    }
}
