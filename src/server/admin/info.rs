//! INFO. A field of Redis's that has no meaning here is left out, not made up.

use std::env::consts::{ARCH, OS};
use std::fmt::{Display, Write};
use std::time::Duration;

use super::figures::Figures;
use super::process;
use crate::command::{Argument, Outcome};
use crate::engine::Db;
use crate::resp::Args;
use crate::server::pubsub::Space;
use crate::server::registry::REGISTRY;
use crate::server::session::Session;
use crate::server::settings::POLICY;
use crate::server::{REDIS_VERSION, Server, Settings};

/// Each one's title, whether it is shown by default, and what writes it.
type Section = (&'static str, bool, fn(&mut Page, &Sources));

const SECTIONS: &[Section] = &[
    ("Server", true, server),
    ("Clients", true, clients),
    ("Memory", true, memory),
    ("Persistence", true, persistence),
    ("Stats", true, stats),
    ("Replication", true, replication),
    ("CPU", true, processor),
    ("Modules", true, |_, _| ()),
    ("Commandstats", false, commands),
    ("Errorstats", true, errors),
    ("Cluster", true, |page, _| page.field("cluster_enabled", 0)),
    ("Keyspace", true, keyspace),
];

struct Sources<'a> {
    server: &'a Server,
    settings: &'a Settings,
    figures: Figures,
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn field(&mut self, name: impl Display, value: impl Display) {
        _ = write!(self.0, "{name}:{value}\r\n");
    }

    fn decimal(&mut self, name: &str, value: f64) {
        self.field(name, format_args!("{value:.2}"));
    }

    /// In bytes, and again for people.
    fn size(&mut self, name: &str, bytes: u64) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human_size(bytes));
    }
}

pub fn human_size(bytes: u64) -> String {
    match bytes.max(1).ilog(1024) as usize {
        power @ 1..=5 => {
            let scaled = bytes as f64 / (1_u64 << (10 * power)) as f64;
            format!("{scaled:.2}{}", ["K", "M", "G", "T", "P"][power - 1])
        }
        _ => format!("{bytes}B"),
    }
}

pub fn info(session: &mut Session, db: &mut Db, args: Args) -> Outcome {
    let is_asked = |name| args[1..].iter().any(|word| word.is(name));
    let wants_all = is_asked("all") || is_asked("everything");
    let wants_default = args.len() == 1 || is_asked("default");
    let (server, mut page) = (session.server, Page::default());
    let sources = Sources { server, settings: &session.settings, figures: server.figures(db) };
    for &(title, is_default, write) in SECTIONS {
        if wants_all || (is_default && wants_default) || is_asked(title) {
            let gap = if page.0.is_empty() { "" } else { "\r\n" };
            _ = write!(page.0, "{gap}# {title}\r\n");
            write(&mut page, &sources);
        }
    }
    session.reply.verbatim(*b"txt", page.0.as_bytes());
    Ok(())
}

fn server(page: &mut Page, Sources { server, settings, .. }: &Sources) {
    let uptime_seconds = server.clock.uptime().as_secs();
    page.field("redis_version", REDIS_VERSION);
    page.field("server_name", "levee");
    page.field("levee_version", env!("CARGO_PKG_VERSION"));
    page.field("redis_mode", "standalone");
    page.field("os", format_args!("{OS} {ARCH}"));
    page.field("arch_bits", usize::BITS);
    page.field("process_id", std::process::id());
    page.field("run_id", &server.admin.run_id);
    page.field("tcp_port", settings.address.port());
    page.field("server_time_usec", super::unix_time().as_micros());
    page.field("uptime_in_seconds", uptime_seconds);
    page.field("uptime_in_days", uptime_seconds / (24 * 60 * 60));
    page.field("hz", settings.ticks_per_second);
    page.field("configured_hz", settings.ticks_per_second);
    page.field("engine_threads", server.threads.len());
}

fn clients(page: &mut Page, Sources { server, settings, .. }: &Sources) {
    let census = server.census();
    page.field("connected_clients", census.connected);
    page.field("maxclients", settings.max_clients);
    page.field("blocked_clients", census.blocked);
    page.field("tracking_clients", census.tracked);
    page.field("pubsub_clients", census.subscribed);
}

fn memory(page: &mut Page, Sources { server, settings, figures, .. }: &Sources) {
    let used_bytes = figures.contents.used_bytes;
    page.size("used_memory", used_bytes);
    page.size("used_memory_peak", figures.peak_bytes);
    page.field("used_memory_dataset", used_bytes);
    if let (Some(resident), Some(machine)) = (process::resident_bytes(), process::machine_bytes()) {
        page.size("used_memory_rss", resident);
        page.size("total_system_memory", machine);
    }
    let scripts = server.scripting.usage();
    page.size("used_memory_lua", scripts.interpreter_bytes as u64);
    page.size("used_memory_scripts", scripts.body_bytes as u64);
    page.field("number_of_cached_scripts", scripts.scripts);
    page.size("maxmemory", settings.keyspace.max_memory_bytes);
    page.field("maxmemory_policy", POLICY.word(&settings.keyspace.policy));
    page.field("mem_allocator", "mimalloc");
}

fn persistence(page: &mut Page, Sources { server, figures, .. }: &Sources) {
    server.persistence.tick(figures.contents.totals.changes);
    let status = server.persistence.status();
    let (save, rewrite) = (&status.save, &status.rewrite);
    let (earlier_saves, earlier_rewrites) = server.admin.history.lock().jobs_at_reset;
    let seconds = |time: Option<Duration>| time.map_or(-1, |it| it.as_secs().cast_signed());
    let verdict = |has_failed| if has_failed { "err" } else { "ok" };
    page.field("loading", 0);
    page.field("async_loading", 0);
    page.field("rdb_changes_since_last_save", status.unsaved_changes);
    page.field("rdb_bgsave_in_progress", u8::from(save.elapsed.is_some()));
    page.field("rdb_last_save_time", status.saved_at_seconds);
    page.field("rdb_last_bgsave_status", verdict(save.history.failure.is_some()));
    page.field("rdb_last_bgsave_time_sec", seconds(save.history.last_duration));
    page.field("rdb_current_bgsave_time_sec", seconds(save.elapsed));
    page.field("rdb_saves", save.history.successes - earlier_saves);
    page.field("rdb_last_load_keys_expired", status.expired_keys);
    page.field("rdb_last_load_keys_loaded", status.loaded_keys);
    page.field("aof_enabled", u8::from(status.is_append_only));
    page.field("aof_rewrite_in_progress", u8::from(rewrite.elapsed.is_some()));
    page.field("aof_rewrite_scheduled", u8::from(rewrite.is_scheduled));
    page.field("aof_last_rewrite_time_sec", seconds(rewrite.history.last_duration));
    page.field("aof_current_rewrite_time_sec", seconds(rewrite.elapsed));
    page.field("aof_last_bgrewrite_status", verdict(rewrite.history.failure.is_some()));
    page.field("aof_rewrites", rewrite.history.successes - earlier_rewrites);
    page.field("aof_rewrites_consecutive_failures", rewrite.history.failures_in_a_row);
    page.field("aof_last_write_status", verdict(status.has_log_fault));
    if status.is_append_only {
        page.field("aof_current_size", status.log_bytes);
        page.field("aof_base_size", status.base_bytes);
        page.field("aof_pending_rewrite", u8::from(rewrite.is_scheduled));
        page.field("aof_buffer_length", status.unwritten_bytes);
        page.field("aof_delayed_fsync", status.delayed_syncs);
    }
}

fn stats(page: &mut Page, Sources { server, figures, .. }: &Sources) {
    let (tally, totals) = (&figures.tally, figures.contents.totals);
    page.field("total_connections_received", tally.connections.get());
    page.field("total_commands_processed", tally.calls());
    page.field("instantaneous_ops_per_sec", figures.commands_per_second as u64);
    page.field("total_net_input_bytes", tally.input_bytes.get());
    page.field("total_net_output_bytes", tally.output_bytes.get());
    page.decimal("instantaneous_input_kbps", figures.input_bytes_per_second / 1024.0);
    page.decimal("instantaneous_output_kbps", figures.output_bytes_per_second / 1024.0);
    page.field("rejected_connections", tally.rejected_connections.get());
    page.field("expired_keys", totals.expired);
    page.field("evicted_keys", totals.evicted);
    page.field("evicted_scripts", server.scripting.usage().evictions);
    page.field("keyspace_hits", totals.hits);
    page.field("keyspace_misses", totals.misses);
    page.field("pubsub_channels", server.pubsub.count(Space::Channels));
    page.field("pubsub_patterns", server.pubsub.count(Space::Patterns));
    page.field("pubsubshard_channels", server.pubsub.count(Space::Shards));
    page.field("total_error_replies", tally.errors.get());
    page.field("client_query_buffer_limit_disconnections", tally.input_limit_closures.get());
    page.field("client_output_buffer_limit_disconnections", tally.output_limit_closures.get());
}

fn replication(page: &mut Page, _: &Sources) {
    page.field("role", "master");
    page.field("connected_slaves", 0);
    page.field("master_repl_offset", 0);
}

fn processor(page: &mut Page, _: &Sources) {
    if let Some((user, system)) = process::processor_seconds() {
        page.field("used_cpu_sys", format_args!("{system:.6}"));
        page.field("used_cpu_user", format_args!("{user:.6}"));
    }
}

fn commands(page: &mut Page, Sources { figures, .. }: &Sources) {
    for (known, tally) in REGISTRY.all.iter().zip(&figures.tally.commands) {
        let (calls, rejected, failed) =
            (tally.calls.get(), tally.rejected.get(), tally.failed.get());
        let micros = tally.nanos.get() / 1000;
        let mean = tally.nanos.get() as f64 / 1000.0 / calls.max(1) as f64;
        if calls + rejected > 0 {
            page.field(
                format_args!("cmdstat_{}", known.name),
                format_args!(
                    "calls={calls},usec={micros},usec_per_call={mean:.2},\
                     rejected_calls={rejected},failed_calls={failed}"
                ),
            );
        }
    }
}

fn errors(page: &mut Page, Sources { figures, .. }: &Sources) {
    for (code, count) in &*figures.tally.errors_by_code.lock() {
        page.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn keyspace(page: &mut Page, Sources { figures, .. }: &Sources) {
    for (index, it) in figures.contents.databases.iter().enumerate().filter(|it| it.1.keys > 0) {
        page.field(
            format_args!("db{index}"),
            format_args!("keys={},expires={},avg_ttl={}", it.keys, it.volatile, it.mean_ttl),
        );
    }
}
