//! Redis's settings, as the configuration gives them and CONFIG SET changes them.

mod table;
mod units;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

pub use table::{Access, Setting};
pub use units::{POLICY, Written};

use super::notifications::Notify;
use crate::{engine, persist};

#[derive(Clone, Debug)]
pub struct Settings {
    pub keyspace: engine::Options,
    pub persistence: persist::Options,
    pub password: Option<Password>,
    pub(super) max_clients: usize,
    /// Zero is for ever.
    pub(super) idle_timeout: Duration,
    /// How long a connection is silent before TCP probes it. Zero is for ever.
    pub(super) keepalive: Duration,
    pub(super) output: OutputLimits,
    pub(super) max_input_bytes: usize,
    pub(super) busy_threshold: Duration,
    pub(super) notify: Notify,
    /// Zero is no limit.
    pub(super) max_tracked_keys: usize,
    /// A command that takes this long enters the slow log. None does if it is negative.
    pub(super) slow_micros: i64,
    pub(super) slowlog_max_len: usize,
    /// A command that takes this long is an event for LATENCY. None is if it is zero.
    pub(super) latency_threshold: Duration,
    pub(super) ticks_per_second: u32,
    pub(super) threads: usize,
    hints: Hints,
    /// It is only reported.
    pub address: SocketAddr,
}

/// They tune how Redis goes about work that Levee does in its own way, and change no reply in
/// either. They are kept for the tools that set them.
#[derive(Clone, Copy, Debug)]
struct Hints {
    dynamic_hz: bool,
    active_rehashing: bool,
    expire_effort: u8,
    eviction_tenacity: u8,
    list_compress_depth: u32,
    lazy_eviction: bool,
    lazy_expire: bool,
    lazy_server_del: bool,
    lazy_user_del: bool,
    lazy_user_flush: bool,
    incremental_save_sync: bool,
    incremental_rewrite_sync: bool,
    shutdown_timeout: Duration,
}

/// `client-output-buffer-limit`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

impl OutputLimits {
    pub fn of(&self, is_monitor: bool, is_subscribed: bool) -> OutputLimit {
        match is_subscribed {
            // It cannot be slowed down, and so must have a limit.
            _ if is_monitor => self.replica,
            true => self.pubsub,
            false => self.normal,
        }
    }
}

/// Zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
        let limit = |hard_bytes| OutputLimit {
            hard_bytes,
            soft_bytes: hard_bytes / 4,
            soft_duration: Duration::from_secs(60),
        };
        Self {
            keyspace: engine::Options::default(),
            persistence: persist::Options::default(),
            password: None,
            max_clients: 10_000,
            idle_timeout: Duration::ZERO,
            keepalive: Duration::from_secs(300),
            output: OutputLimits {
                normal: OutputLimit::default(),
                replica: limit(256 << 20),
                pubsub: limit(32 << 20),
            },
            max_input_bytes: 1 << 30,
            busy_threshold: Duration::from_secs(5),
            notify: Notify::default(),
            max_tracked_keys: 1_000_000,
            slow_micros: 10_000,
            slowlog_max_len: 128,
            latency_threshold: Duration::ZERO,
            ticks_per_second: 10,
            // The other half are for HTTP, for saving, and for the system's own work on the network.
            threads: std::thread::available_parallelism().map_or(1, |it| it.get().div_ceil(2)),
            hints: Hints {
                dynamic_hz: true,
                active_rehashing: true,
                expire_effort: 1,
                eviction_tenacity: 10,
                list_compress_depth: 0,
                lazy_eviction: true,
                lazy_expire: true,
                lazy_server_del: true,
                lazy_user_del: true,
                lazy_user_flush: true,
                incremental_save_sync: true,
                incremental_rewrite_sync: true,
                shutdown_timeout: Duration::from_secs(10),
            },
            address: (Ipv4Addr::LOCALHOST, 0).into(),
        }
    }
}
