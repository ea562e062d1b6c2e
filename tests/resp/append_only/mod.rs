//! What is in the append-only file, and what comes back from it.

mod check;
mod effects;
pub mod files;
mod fixture;
mod writers;
