//! Counts and times the requests under /v1.
//!
//! Each thread has counters of its own, which a scrape adds up. The recorder's are shared by all
//! cores, and its histograms keep each sample until the next upkeep, which a hit cannot afford.

use std::fmt::Write as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use http::StatusCode;
use parking_lot::Mutex;

use crate::cache::{Cache, SPARED, Status};
use crate::clock::Moment;
use crate::telemetry::{self, BUCKET_MICROS, Metric};

const REQUESTS: Metric = Metric("levee_requests_total", "Requests under /v1.");
const DURATION: Metric =
    Metric("levee_request_duration_seconds", "From a whole request to its response.");

#[derive(Clone, Copy)]
pub enum Outcome {
    Hit,
    Refreshing,
    Bloom,
    Null,
    Stale,
    Miss,
    Collapsed,
    Written,
    /// A key that cannot exist.
    Invalid,
    Limited,
    /// Any other 4xx.
    Refused,
    /// Any 5xx.
    Failed,
}

/// In the order of the variants: each one's label, and the defence by which it spares a query.
const OUTCOMES: [(&str, Option<&str>); 12] = [
    ("hit", Some("cache")),
    ("refreshing", Some("logical_expiry")),
    ("bloom", Some("bloom")),
    ("null", Some("null_cache")),
    ("stale", None),
    ("miss", None),
    ("collapsed", Some("single_flight")),
    ("written", None),
    ("invalid", Some("validation")),
    ("limited", Some("rate_limit")),
    ("refused", None),
    ("failed", None),
];

impl From<Status> for Outcome {
    fn from(status: Status) -> Self {
        match status {
            Status::Hit => Self::Hit,
            Status::Refreshing => Self::Refreshing,
            Status::Bloom => Self::Bloom,
            Status::Null => Self::Null,
            Status::Stale(_) => Self::Stale,
            Status::Miss => Self::Miss,
            Status::Collapsed => Self::Collapsed,
        }
    }
}

impl Outcome {
    /// A response carries its outcome as an extension, wherever its status does not tell.
    pub fn of<B>(response: &http::Response<B>) -> Self {
        match (response.status(), response.extensions().get()) {
            (status, _) if status.is_server_error() => Self::Failed,
            (_, Some(&outcome)) => outcome,
            (StatusCode::TOO_MANY_REQUESTS, _) => Self::Limited,
            (status, _) if status.is_success() => Self::Written,
            _ => Self::Refused,
        }
    }
}

/// One thread's counters.
pub struct Tally {
    /// Since the last scrape: by resource number, and last for paths that name no resource.
    requests: Box<[CachePadded<[AtomicU64; OUTCOMES.len()]>]>,
    durations: CachePadded<[Durations; OUTCOMES.len()]>,
}

#[derive(Default)]
struct Durations {
    sum_nanos: AtomicU64,
    /// The last has no upper bound.
    buckets: [AtomicU64; BUCKET_MICROS.len() + 1],
}

impl Tally {
    pub fn record(&self, resource: Option<usize>, outcome: Outcome, arrival: Moment) {
        let nanos = (Moment::now() - arrival).as_nanos() as u64;
        let bucket = BUCKET_MICROS.iter().take_while(|&&bound| nanos > bound * 1000).count();
        let durations = &self.durations[outcome as usize];
        durations.sum_nanos.fetch_add(nanos, Relaxed);
        durations.buckets[bucket].fetch_add(1, Relaxed);
        let requests = &self.requests[resource.unwrap_or(self.requests.len() - 1)];
        requests[outcome as usize].fetch_add(1, Relaxed);
    }
}

#[derive(Default)]
pub struct Tallies(Mutex<Vec<Arc<Tally>>>);

impl Tallies {
    pub fn add_thread(&self, resources: usize) -> Arc<Tally> {
        let requests = (0..=resources).map(|_| CachePadded::default()).collect();
        let tally = Arc::new(Tally { requests, durations: CachePadded::default() });
        self.0.lock().push(Arc::clone(&tally));
        tally
    }

    /// All of the node's metrics, in Prometheus's text format.
    pub fn scrape(&self, cache: &Cache) -> String {
        let tallies = self.0.lock();
        for (number, name) in cache.names().chain([""]).enumerate() {
            for (at, (outcome, defence)) in OUTCOMES.into_iter().enumerate() {
                let new = tallies.iter().map(|it| it.requests[number][at].swap(0, Relaxed)).sum();
                REQUESTS.counter(&[("resource", name), ("outcome", outcome)]).increment(new);
                if let Some(defence) = defence.filter(|_| !name.is_empty()) {
                    SPARED.counter(&[("resource", name), ("defence", defence)]).increment(new);
                }
            }
        }
        cache.report_metrics();
        telemetry::render() + &render_durations(&tallies)
    }
}

fn render_durations(tallies: &[Arc<Tally>]) -> String {
    let Metric(name, help) = DURATION;
    let mut text = format!("# HELP {name} {help}\n# TYPE {name} histogram\n");
    for (at, (outcome, _)) in OUTCOMES.into_iter().enumerate() {
        let total = |pick: &dyn Fn(&Durations) -> &AtomicU64| -> u64 {
            tallies.iter().map(|it| pick(&it.durations[at]).load(Relaxed)).sum()
        };
        let bounds = BUCKET_MICROS.iter().map(|&it| telemetry::seconds(it).to_string());
        let mut count = 0;
        for (bucket, bound) in bounds.chain(["+Inf".to_owned()]).enumerate() {
            count += total(&|it| &it.buckets[bucket]);
            _ = writeln!(text, "{name}_bucket{{outcome=\"{outcome}\",le=\"{bound}\"}} {count}");
        }
        let seconds = total(&|it| &it.sum_nanos) as f64 / 1e9;
        _ = writeln!(text, "{name}_sum{{outcome=\"{outcome}\"}} {seconds}");
        _ = writeln!(text, "{name}_count{{outcome=\"{outcome}\"}} {count}");
    }
    text
}
