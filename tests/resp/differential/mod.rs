//! Seeded random commands get the same replies from Levee as from a real server, and leave the
//! same data behind.
//!
//! Each file here is a table of templates for one family of commands, in the notation of
//! `rig/grammar.rs`. `LEVEE_TEST_SEED` and `LEVEE_TEST_STEPS` choose other or longer runs.

mod bitmaps;
mod geo;
mod hashes;
mod hyperloglog;
mod keys;
mod lists;
mod mixed;
mod replay;
mod rig;
mod sets;
mod sorted_sets;
mod streams;
mod strings;
mod transactions;
