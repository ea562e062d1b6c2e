//! Why writes are refused now. While none is, asking is one atomic load.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use parking_lot::Mutex;

/// The text of an error reply, with its code.
#[derive(Clone, Debug)]
pub struct Fault(Arc<str>);

pub enum Refusal {
    Fault(Fault),
    /// The disk is so far behind that a write must wait for it.
    Lag,
}

/// In the order in which they are reported.
#[derive(Clone, Copy)]
pub enum Cause {
    Stopping,
    Log,
    Snapshot,
}

const CAUSES: usize = 3;
const LAG: u8 = 1 << CAUSES;

#[derive(Default)]
pub struct Health {
    /// A bit for each cause that has a fault, and one for lag.
    bits: AtomicU8,
    faults: Mutex<[Option<Fault>; CAUSES]>,
}

impl Fault {
    pub fn stopping() -> Self {
        Self("MISCONF The server is shutting down, and takes no more writes.".into())
    }

    pub fn of_log(cause: impl Display) -> Self {
        let text = format!(
            "MISCONF Errors writing to the AOF file: {cause}. Writes are refused until the disk \
             takes them again."
        );
        Self(text.into())
    }

    pub fn of_snapshot(cause: impl Display) -> Self {
        let text = format!(
            "MISCONF Levee is configured to save RDB snapshots, but it's currently unable to \
             persist to disk: {cause}. Writes are refused until a save succeeds \
             (stop-writes-on-bgsave-error)."
        );
        Self(text.into())
    }
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Health {
    #[inline]
    pub fn refusal(&self) -> Option<Refusal> {
        if self.bits.load(Relaxed) == 0 { None } else { self.explain() }
    }

    #[cold]
    fn explain(&self) -> Option<Refusal> {
        let fault = self.faults.lock().iter().flatten().next().cloned();
        fault.map(Refusal::Fault).or((self.bits.load(Relaxed) & LAG != 0).then_some(Refusal::Lag))
    }

    pub fn fault(&self, cause: Cause) -> Option<Fault> {
        self.faults.lock()[cause as usize].clone()
    }

    /// Tells whether there was a fault of this cause before.
    pub fn set(&self, cause: Cause, fault: Option<Fault>) -> bool {
        let mut faults = self.faults.lock();
        let was_set = self.set_bit(1 << cause as u8, fault.is_some());
        faults[cause as usize] = fault;
        was_set
    }

    /// Tells whether there was lag before.
    pub fn set_lag(&self, is_lagging: bool) -> bool {
        self.set_bit(LAG, is_lagging)
    }

    fn set_bit(&self, bit: u8, is_set: bool) -> bool {
        let before = match is_set {
            // Every command reads these, so they are not written for nothing.
            _ if (self.bits.load(Relaxed) & bit != 0) == is_set => return is_set,
            true => self.bits.fetch_or(bit, Relaxed),
            false => self.bits.fetch_and(!bit, Relaxed),
        };
        before & bit != 0
    }
}
