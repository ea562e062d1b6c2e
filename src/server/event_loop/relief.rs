//! Two threads take turns at each event loop. One works until a job of its own runs for long; then
//! the other takes over, so that SCRIPT KILL can be heard, and the first is its relief in turn.

use std::cell::RefCell;
use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use tokio::runtime::Handle;

use crate::script::STACK_BYTES;

thread_local! {
    /// How to call the other thread, until it has been called.
    static RELIEF: RefCell<Option<Sender<()>>> = const { RefCell::new(None) };
}

/// How a thread's work has ended.
pub enum Shift {
    Relieved,
    Last,
}

/// Calls `work` for each shift, until the last.
pub fn take_shifts(work: impl Fn() -> Shift + Sync) -> io::Result<()> {
    let ((call_first, first_called), (call_second, second_called)) = (channel(), channel());
    _ = call_first.send(());
    let runtime = Handle::current();
    let stand_by = |called: Receiver<()>, relief: Sender<()>| {
        let _entered = runtime.enter();
        // Which ends the other thread too, after a panic as well.
        scopeguard::defer!(RELIEF.set(None));
        while called.recv().is_ok() {
            RELIEF.set(Some(relief.clone()));
            if let Shift::Last = work() {
                break;
            }
        }
    };
    let name = thread::current().name().unwrap_or_default().to_owned();
    let second = thread::Builder::new().name(name).stack_size(STACK_BYTES);
    thread::scope(|scope| {
        second.spawn_scoped(scope, || stand_by(second_called, call_first))?;
        stand_by(first_called, call_second);
        Ok(())
    })
}

/// For a job that will run for long. The calling thread is off duty once the job has paused.
pub fn call_relief() {
    if let Some(relief) = RELIEF.take() {
        _ = relief.send(());
    }
}

#[inline]
pub fn has_come() -> bool {
    RELIEF.with_borrow(Option::is_none)
}
