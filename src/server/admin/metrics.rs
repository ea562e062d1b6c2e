//! The engine's metrics.

use std::collections::BTreeMap;

use super::figures::Contents;
use crate::server::Server;
use crate::server::registry::REGISTRY;
use crate::telemetry::Metric;

const COMMANDS: Metric = Metric("levee_engine_commands_total", "Commands that have run.");
const COMMAND_TIME: Metric =
    Metric("levee_engine_command_microseconds_total", "The time that commands have taken.");
const ERRORS: Metric = Metric("levee_engine_errors_total", "Replies that were errors.");
const CONNECTIONS: Metric =
    Metric("levee_engine_connections_total", "Connections to the RESP port.");
const CLIENTS: Metric = Metric("levee_engine_clients", "Open connections.");
const BLOCKED: Metric =
    Metric("levee_engine_blocked_clients", "Clients that are blocked or paused.");
const SUBSCRIBED: Metric = Metric("levee_engine_subscribed_clients", "Clients with subscriptions.");
const DROPPED: Metric =
    Metric("levee_engine_dropped_clients_total", "Clients closed for being over a buffer's limit.");
const TRAFFIC: Metric = Metric("levee_engine_network_bytes_total", "Bytes through the RESP port.");
const KEYS: Metric = Metric("levee_engine_keys", "Keys in a database.");
const VOLATILE: Metric = Metric("levee_engine_expiring_keys", "Keys that have a deadline.");
const MEMORY: Metric = Metric("levee_engine_memory_bytes", "The memory of keys and values.");
const LIMIT: Metric = Metric("levee_engine_memory_limit_bytes", "The setting maxmemory.");
const LOOKUPS: Metric = Metric("levee_engine_lookups_total", "Keys that reads have looked up.");
const EXPIRED: Metric = Metric("levee_engine_expired_keys_total", "Keys that have expired.");
const EVICTED: Metric =
    Metric("levee_engine_evicted_keys_total", "Keys evicted for lack of memory.");

impl Server {
    /// It may wait for a command, though never for a long script: the keyspace's figures are then
    /// those of the last scrape.
    pub fn report_metrics(&self) {
        let options = self.settings.load().keyspace;
        let fresh = self
            .gate
            .visit(0, true, options, (&self.clock, self.nanos()), |db, _| Contents::of(db))
            .ok();
        let mut history = self.admin.history.lock();
        let contents = fresh.unwrap_or(history.last_scraped);
        history.last_scraped = contents;
        drop(history);

        report_contents(&contents);
        LIMIT.set(&[], options.max_memory_bytes as f64);
        let census = self.census();
        CLIENTS.set(&[], census.connected as f64);
        BLOCKED.set(&[], census.blocked as f64);
        SUBSCRIBED.set(&[], census.subscribed as f64);
        self.report_tally();
        self.persistence.report_metrics();
    }

    fn report_tally(&self) {
        let (tally, mut groups) = (self.tally_since(None), BTreeMap::<_, (u64, u64)>::new());
        for (known, command) in REGISTRY.all.iter().zip(&tally.commands) {
            let (calls, nanos) = groups.entry(known.group.name()).or_default();
            (*calls, *nanos) = (*calls + command.calls.get(), *nanos + command.nanos.get());
        }
        for (group, (calls, nanos)) in groups {
            COMMANDS.counter(&[("group", group)]).absolute(calls);
            COMMAND_TIME.counter(&[("group", group)]).absolute(nanos / 1000);
        }
        ERRORS.counter(&[]).absolute(tally.errors.get());
        for (metric, label, count) in [
            (CONNECTIONS, ("result", "accepted"), &tally.connections),
            (CONNECTIONS, ("result", "rejected"), &tally.rejected_connections),
            (DROPPED, ("buffer", "input"), &tally.input_limit_closures),
            (DROPPED, ("buffer", "output"), &tally.output_limit_closures),
            (TRAFFIC, ("direction", "in"), &tally.input_bytes),
            (TRAFFIC, ("direction", "out"), &tally.output_bytes),
        ] {
            metric.counter(&[label]).absolute(count.get());
        }
    }
}

fn report_contents(Contents { used_bytes, totals, databases }: &Contents) {
    for (index, size) in databases.iter().enumerate() {
        let database = index.to_string();
        KEYS.set(&[("database", &database)], size.keys as f64);
        VOLATILE.set(&[("database", &database)], size.volatile as f64);
    }
    MEMORY.set(&[], *used_bytes as f64);
    LOOKUPS.counter(&[("result", "hit")]).absolute(totals.hits);
    LOOKUPS.counter(&[("result", "miss")]).absolute(totals.misses);
    EXPIRED.counter(&[]).absolute(totals.expired);
    EVICTED.counter(&[]).absolute(totals.evicted);
}
