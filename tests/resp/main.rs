//! Levee's engine as its users meet it: the real binary, and RESP between.
//!
//! Tests that need a reference server or a client program are ignored, except under `tests/run`.
//! To run some by hand:
//! `LEVEE_TEST_REFERENCE=valkey-server cargo test --test resp differential -- --ignored`.

#[path = "../common/mod.rs"]
pub mod common;
pub mod support;

mod admin;
mod append_only;
mod clients;
mod crashes;
mod differential;
#[cfg(target_os = "linux")]
mod persistence;
mod rdb;
mod scripts;
mod sessions;
mod types;
