//! Every setting by its name in Redis, for CONFIG and for the configuration file alike.

use tracing::level_filters::LevelFilter;

use super::Settings;
use super::units::{
    ByClass, EventLetters, FSYNC, FileName, Hertz, INT, Integer, LONG, MILLISECOND, Memory, POLICY,
    Problem, SECOND, SWITCH, SaveRules, Secret, Time, Unit, Written,
};
use crate::command::Argument;
use crate::engine::DATABASES;

pub struct Setting {
    /// Its name, and then any older one.
    pub names: &'static [&'static str],
    pub show: fn(&Settings) -> Vec<u8>,
    pub(in crate::server) access: Access,
}

pub enum Access {
    Free(fn(&mut Settings, Written) -> Result<(), Problem>),
    /// Only the configuration can set it. The word is Redis's for why a client cannot.
    AtStart(&'static str, fn(&mut Settings, Written) -> Result<(), Problem>),
    /// It can be set only to what it is, for this reason.
    Pinned(&'static str),
    /// A client cannot set it at all. The word is Redis's for why not.
    Closed(&'static str),
}

/// A row for each setting: its names, its field of [`Settings`], and its [`Unit`].
macro_rules! free {
    ($($($name:literal)|+, $($field:ident).+, $unit:expr;)*) => {
        &[$(Setting {
            names: &[$($name),+],
            show: |settings| $unit.show(&settings.$($field).+),
            access: Access::Free(|settings, written| $unit.read(written, &mut settings.$($field).+)),
        }),*]
    };
}

const FREE: &[Setting] = free! {
    "maxmemory",                                               keyspace.max_memory_bytes,                    Memory(0, u64::MAX);
    "maxmemory-policy",                                        keyspace.policy,                              POLICY;
    "maxmemory-samples",                                       keyspace.eviction_samples,                    Integer(1, 64);
    "lfu-log-factor",                                          keyspace.frequency.log_factor,                Integer(0, INT);
    "lfu-decay-time",                                          keyspace.frequency.decay_minutes,             Integer(0, INT);
    "hash-max-listpack-entries" | "hash-max-ziplist-entries",  keyspace.limits.hash.max_entries,             Integer(0, LONG);
    "hash-max-listpack-value" | "hash-max-ziplist-value",      keyspace.limits.hash.max_value_bytes,         Memory(0, LONG);
    "set-max-intset-entries",                                  keyspace.limits.intset_max_entries,           Integer(0, LONG);
    "set-max-listpack-entries",                                keyspace.limits.set.max_entries,              Integer(0, LONG);
    "set-max-listpack-value",                                  keyspace.limits.set.max_value_bytes,          Integer(0, LONG);
    "zset-max-listpack-entries" | "zset-max-ziplist-entries",  keyspace.limits.sorted_set.max_entries,       Integer(0, LONG);
    "zset-max-listpack-value" | "zset-max-ziplist-value",      keyspace.limits.sorted_set.max_value_bytes,   Memory(0, LONG);
    "list-max-listpack-size" | "list-max-ziplist-size",        keyspace.limits.list_max_size,                Integer(i32::MIN as i64, INT);
    "hll-sparse-max-bytes",                                    keyspace.limits.hyperloglog_sparse_max_bytes, Memory(0, LONG);
    "stream-node-max-entries",                                 keyspace.limits.stream_node_max_entries,      Integer(0, LONG);
    "stream-node-max-bytes",                                   keyspace.limits.stream_node_max_bytes,        Memory(0, LONG);
    "proto-max-bulk-len",                                      keyspace.limits.string_max_bytes,             Memory(1 << 20, LONG);
    "appendonly",                                              persistence.append_only,                      SWITCH;
    "appendfsync",                                             persistence.fsync,                            FSYNC;
    "no-appendfsync-on-rewrite",                               persistence.spares_busy_disk,                 SWITCH;
    "aof-load-truncated",                                      persistence.cuts_torn_tail,                   SWITCH;
    "auto-aof-rewrite-percentage",                             persistence.rewrite_percentage,               Integer(0, INT);
    "auto-aof-rewrite-min-size",                               persistence.rewrite_min_bytes,                Memory(0, LONG);
    "save",                                                    persistence.save_rules,                       SaveRules;
    "stop-writes-on-bgsave-error",                             persistence.stops_writes_on_save_error,       SWITCH;
    "rdbcompression",                                          persistence.format.compression,               SWITCH;
    "rdbchecksum",                                             persistence.format.checksum,                  SWITCH;
    "requirepass",                                             password,                                     Secret;
    "maxclients",                                              max_clients,                                  Integer(1, u32::MAX as u64);
    "timeout",                                                 idle_timeout,                                 Time(SECOND, INT);
    "tcp-keepalive",                                           keepalive,                                    Time(SECOND, INT);
    "client-output-buffer-limit",                              output,                                       ByClass;
    "client-query-buffer-limit",                               max_input_bytes,                              Memory(1 << 20, LONG);
    "busy-reply-threshold" | "lua-time-limit",                 busy_threshold,                               Time(MILLISECOND, LONG);
    "notify-keyspace-events",                                  notify,                                       EventLetters;
    "tracking-table-max-keys",                                 max_tracked_keys,                             Integer(0, LONG);
    "slowlog-log-slower-than",                                 slow_micros,                                  Integer(-1, LONG);
    "slowlog-max-len",                                         slowlog_max_len,                              Integer(0, LONG);
    "latency-monitor-threshold",                               latency_threshold,                            Time(MILLISECOND, LONG);
    "hz",                                                      ticks_per_second,                             Hertz;
    "dynamic-hz",                                              hints.dynamic_hz,                             SWITCH;
    "activerehashing",                                         hints.active_rehashing,                       SWITCH;
    "active-expire-effort",                                    hints.expire_effort,                          Integer(1, 10);
    "maxmemory-eviction-tenacity",                             hints.eviction_tenacity,                      Integer(0, 100);
    "list-compress-depth",                                     hints.list_compress_depth,                    Integer(0, INT);
    "lazyfree-lazy-eviction",                                  hints.lazy_eviction,                          SWITCH;
    "lazyfree-lazy-expire",                                    hints.lazy_expire,                            SWITCH;
    "lazyfree-lazy-server-del",                                hints.lazy_server_del,                        SWITCH;
    "lazyfree-lazy-user-del",                                  hints.lazy_user_del,                          SWITCH;
    "lazyfree-lazy-user-flush",                                hints.lazy_user_flush,                        SWITCH;
    "rdb-save-incremental-fsync",                              hints.incremental_save_sync,                  SWITCH;
    "aof-rewrite-incremental-fsync",                           hints.incremental_rewrite_sync,               SWITCH;
    "shutdown-timeout",                                        hints.shutdown_timeout,                       Time(SECOND, INT);
};

/// A row for a file's name. No client may choose where the node writes.
macro_rules! file_name {
    ($name:literal, $field:ident, $kind:literal) => {
        Setting {
            names: &[$name],
            show: |it| FileName.show(&it.persistence.paths.$field),
            access: Access::AtStart($kind, |it, written| {
                FileName.read(written, &mut it.persistence.paths.$field)
            }),
        }
    };
}

const AS_SHUTDOWN: Access = Access::Pinned("a signal stops Levee as a plain SHUTDOWN does");
const IMMUTABLE: Access = Access::Closed("immutable");

#[rustfmt::skip]
const FIXED: &[Setting] = &[
    file_name!("dbfilename", snapshot_name, "protected"),
    file_name!("appendfilename", log_name, "immutable"),
    file_name!("appenddirname", log_directory_name, "immutable"),
    Setting { names: &["aof-use-rdb-preamble"],  show: |_| "yes".into(),     access: Access::Pinned("a base is always written as RDB") },
    Setting { names: &["aof-timestamp-enabled"], show: |_| "no".into(),      access: Access::Pinned("Levee writes no times to the append-only file") },
    Setting { names: &["sanitize-dump-payload"], show: |_| "yes".into(),     access: Access::Pinned("every payload is checked in full") },
    Setting { names: &["shutdown-on-sigterm"],   show: |_| "default".into(), access: AS_SHUTDOWN },
    Setting { names: &["shutdown-on-sigint"],    show: |_| "default".into(), access: AS_SHUTDOWN },
    Setting { names: &["activedefrag"],    show: |_| "no".into(),                       access: Access::Pinned("Levee does not defragment") },
    Setting { names: &["protected-mode"],  show: |_| "yes".into(),                      access: Access::Pinned("other machines always need a password") },
    Setting { names: &["io-threads"],      show: |it| it.threads.to_string().into(),    access: Access::AtStart("immutable", |it, written| Integer(1, 256).read(written, &mut it.threads)) },
    Setting { names: &["loglevel"],        show: |_| log_level().into(),                access: Access::Pinned("LEVEE_LOG sets the level of the whole node's log") },
    Setting { names: &["maxmemory-clients"], show: |_| "0".into(),                      access: Access::Pinned("Levee limits the buffers of each client, not their sum") },
    Setting { names: &["databases"],       show: |_| DATABASES.to_string().into(),      access: IMMUTABLE },
    Setting { names: &["cluster-enabled"], show: |_| "no".into(),                       access: IMMUTABLE },
    Setting { names: &["bind"],            show: |it| it.address.ip().to_string().into(),   access: IMMUTABLE },
    Setting { names: &["port"],            show: |it| it.address.port().to_string().into(), access: IMMUTABLE },
    Setting { names: &["dir"],             show: |it| it.persistence.paths.directory.display().to_string().into(), access: Access::Closed("protected") },
];

/// In Redis's words.
fn log_level() -> &'static str {
    match LevelFilter::current() {
        LevelFilter::OFF => "nothing",
        LevelFilter::ERROR | LevelFilter::WARN => "warning",
        LevelFilter::INFO => "notice",
        _ => "debug",
    }
}

impl Setting {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FREE.iter().chain(FIXED)
    }

    pub fn named(name: &[u8]) -> Option<&'static Self> {
        Self::all().find(|setting| setting.names.iter().any(|it| name.is(it)))
    }

    /// After a refusal, `settings` may be half changed.
    pub fn set(&self, settings: &mut Settings, written: Written) -> Result<(), Problem> {
        let reason = match self.access {
            Access::Free(set) | Access::AtStart(_, set) => return set(settings, written),
            Access::Pinned(reason) => reason,
            Access::Closed(_) => "this cannot be changed here",
        };
        let only = (self.show)(settings);
        let complaint = || format!("{reason}, so it must be \"{}\"", only.escape_ascii());
        written.text.eq_ignore_ascii_case(&only).then_some(()).ok_or_else(complaint)
    }
}
