//! The engine's data on disk: snapshots and the append-only file, in Redis's own formats.

pub mod disk;
mod error;
pub mod load;
mod lock;
mod manifest;
pub mod records;
pub mod repair;
pub mod snapshot;

pub use error::Error;
pub use lock::Lock;
pub use manifest::{Manifest, Part};
pub use snapshot::Source;
