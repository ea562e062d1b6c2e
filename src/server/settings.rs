//! Redis's settings, as the configuration gives them and CONFIG SET changes them.

use std::time::Duration;

use super::notifications::Notify;
use crate::engine;

#[derive(Clone, Debug)]
pub struct Settings {
    pub(super) keyspace: engine::Options,
    pub password: Option<Password>,
    pub(super) max_clients: usize,
    /// Zero is for ever.
    pub(super) idle_timeout: Duration,
    pub(super) normal_output: OutputLimit,
    pub(super) pubsub_output: OutputLimit,
    pub(super) max_input_bytes: usize,
    pub(super) busy_threshold: Duration,
    pub(super) notify: Notify,
}

/// `client-output-buffer-limit`. Zero is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputLimit {
    pub hard_bytes: usize,
    pub soft_bytes: usize,
    pub soft_duration: Duration,
}

#[derive(Clone)]
pub struct Password(pub Vec<u8>);

impl Password {
    /// In a time that tells nothing of the password, not even its length.
    pub fn is(&self, guess: &[u8]) -> bool {
        use subtle::ConstantTimeEq;
        let digest = |text| sha1_smol::Sha1::from(text).digest().bytes();
        bool::from(digest(&self.0[..]).ct_eq(&digest(guess))) && self.0 == guess
    }
}

impl std::fmt::Debug for Password {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Password")
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            keyspace: engine::Options::default(),
            password: None,
            max_clients: 10_000,
            idle_timeout: Duration::ZERO,
            normal_output: OutputLimit::default(),
            pubsub_output: OutputLimit {
                hard_bytes: 32 << 20,
                soft_bytes: 8 << 20,
                soft_duration: Duration::from_secs(60),
            },
            max_input_bytes: 1 << 30,
            busy_threshold: Duration::from_secs(5),
            notify: Notify::default(),
        }
    }
}
