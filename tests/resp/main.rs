//! Levee's engine as its users meet it: the real binary, and RESP between.
//!
//! The differential tests need a reference server, which `tests/run` provides. To run them alone:
//! `LEVEE_TEST_REFERENCE=valkey-server cargo test --test resp differential`.

#[path = "../common/mod.rs"]
pub mod common;
pub mod support;

mod admin;
mod clients;
mod differential;
mod scripts;
mod sessions;
mod types;
