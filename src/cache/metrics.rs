//! The cache's metrics.

use std::sync::Once;

use super::{Cache, CachedResource};
use crate::clock::Moment;
use crate::telemetry::{Counter, Metric};

pub const SPARED: Metric =
    Metric("levee_queries_spared_total", "Queries that a defence kept from the database.");
const FLUSHES: Metric =
    Metric("levee_cache_flushes_total", "Times all of a resource's entries were ended.");
const RELOADED: Metric =
    Metric("levee_cache_reloaded_rows_total", "Rows loaded again after a flush or a restart.");
const LOST_PINS: Metric = Metric(
    "levee_cache_lost_pins_total",
    "Pins that ended because their rows outgrew the memory for pins.",
);
const EVICTIONS: Metric = Metric("levee_cache_evictions_total", "Rows evicted for lack of memory.");
const ANSWER_EVICTIONS: Metric =
    Metric("levee_cache_answer_evictions_total", "Answers evicted for lack of memory.");
const ENTRIES: Metric =
    Metric("levee_cache_entries", "Rows, answers and absent keys that are held.");
const MEMORY: Metric = Metric("levee_cache_memory_bytes", "Memory in use.");
const PINNED: Metric = Metric("levee_cache_pinned_bytes", "Of the rows' memory, what is pinned.");
const LIMIT: Metric = Metric("levee_cache_memory_limit_bytes", "The setting cache.memory.");
const TRUSTED: Metric =
    Metric("levee_change_log_trusted", "1 while the change log vouches for the resource.");
const DISTRUSTS: Metric =
    Metric("levee_change_log_distrusts_total", "Times the change log may have missed a change.");
const FILTER_READY: Metric =
    Metric("levee_bloom_ready", "1 while the resource has a whole Bloom filter.");
const FILTER_FILL: Metric =
    Metric("levee_bloom_fill_ratio", "The keys in the Bloom filter, as a share of its capacity.");

pub struct ResourceMetrics {
    pub spared_by_batching: Counter,
    pub reloaded_rows: Counter,
    pub flushes: Counter,
    pub distrusts: Counter,
    lost_pins: Counter,
    pin_warning: Once,
}

impl ResourceMetrics {
    pub fn new(name: &str) -> Self {
        let resource = ("resource", name);
        Self {
            spared_by_batching: SPARED.counter(&[resource, ("defence", "batching")]),
            reloaded_rows: RELOADED.counter(&[resource]),
            flushes: FLUSHES.counter(&[resource]),
            distrusts: DISTRUSTS.counter(&[resource]),
            lost_pins: LOST_PINS.counter(&[resource]),
            pin_warning: Once::new(),
        }
    }

    pub fn lose_pin(&self, resource: &str) {
        self.lost_pins.increment(1);
        self.pin_warning.call_once(|| {
            tracing::warn!(
                ?resource,
                "pinned rows have outgrown half of `cache.memory`, so some lose their pins"
            );
        });
    }
}

impl Cache {
    /// Sets the gauges, the database's too.
    pub fn report_metrics(&self) {
        let (engine, nulls) = (self.shared.rows.engine(), &self.shared.nulls);
        EVICTIONS.counter(&[]).absolute(engine.evictions() as u64);
        ENTRIES.set(&[("kind", "rows")], engine.entries() as f64);
        ENTRIES.set(&[("kind", "nulls")], nulls.entries() as f64);
        MEMORY.set(&[("kind", "rows")], engine.used_bytes() as f64);
        MEMORY.set(&[("kind", "nulls")], nulls.used_bytes() as f64);
        MEMORY.set(&[("kind", "filters")], self.shared.filter_memory.bytes() as f64);
        let answers = self.shared.answers.entries().engine();
        ANSWER_EVICTIONS.counter(&[]).absolute(answers.evictions() as u64);
        ENTRIES.set(&[("kind", "answers")], answers.entries() as f64);
        MEMORY.set(&[("kind", "answers")], answers.used_bytes() as f64);
        PINNED.set(&[], engine.pinned_bytes() as f64);
        LIMIT.set(&[], engine.memory_bytes() as f64);

        let is_trusted = |it: &CachedResource| {
            Moment::now() - it.freshness.vouched_at() < it.policy.max_staleness
        };
        for (number, slot) in self.slots.iter().enumerate() {
            let (labels, served) = ([("resource", slot.name.as_str())], self.numbered(number).ok());
            let fill = served.as_ref().and_then(|served| served.filter.fill_ratio());
            TRUSTED.set(&labels, served.as_deref().is_some_and(is_trusted));
            FILTER_READY.set(&labels, fill.is_some());
            FILTER_FILL.set(&labels, fill.unwrap_or(0.0));
        }
        for alternate in self.served().flat_map(|served| served.alternates.clone()) {
            let (labels, fill) =
                ([("resource", &*alternate.resource.name)], alternate.filter.fill_ratio());
            FILTER_READY.set(&labels, fill.is_some());
            FILTER_FILL.set(&labels, fill.unwrap_or(0.0));
        }
        self.jobs.report();
        self.shared.source.report_metrics();
    }
}
