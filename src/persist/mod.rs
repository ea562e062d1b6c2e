//! The engine's data on disk: snapshots and the append-only file, in Redis's own formats.
//!
//! At start-up, `recovery` loads the `directory`. Then the `log` takes the journal's bytes to the
//! append-only file, while the `schedule` has `jobs` replace that file, or the snapshot, with what
//! `snapshot` writes. `node` ties these together, and its `health` says when writes are refused.

mod directory;
pub mod disk;
mod error;
mod health;
mod jobs;
pub mod load;
mod lock;
mod log;
mod manifest;
mod node;
mod options;
mod provenance;
pub mod records;
mod recovery;
pub mod repair;
mod restore;
mod schedule;
pub mod snapshot;

pub use error::Error;
pub use health::{Fault, Refusal};
pub use lock::Lock;
pub use manifest::{Manifest, Part};
pub use node::{JobStatus, Persistence, Status};
pub use options::{Fsync, Options, SaveRule};
pub use restore::{Restored, restore};
pub use schedule::{Job, Ticket};
pub use snapshot::Source;
