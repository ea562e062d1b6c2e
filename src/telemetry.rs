//! The process's metrics, which each module declares for itself, and their Prometheus text.
//!
//! Asking for a metric is a map lookup, so what counts often keeps the handle. Gauges are set just
//! before each scrape. A label's value is a resource's name or a fixed word, never a client's text.

use std::sync::LazyLock;
use std::time::Duration;

pub use metrics::{Counter, Histogram};
use metrics::{Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};

/// The upper bounds of every histogram's buckets, from a hit to a timeout.
pub const BUCKET_MICROS: [u64; 15] = [
    10, 25, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 100_000, 250_000, 1_000_000,
    2_500_000, 10_000_000,
];

const METADATA: Metadata = Metadata::new("levee", Level::INFO, None);

static RECORDER: LazyLock<PrometheusRecorder> = LazyLock::new(|| {
    let builder = PrometheusBuilder::new().set_buckets(&BUCKET_MICROS.map(seconds));
    builder.expect("there are buckets").build_recorder()
});

/// A metric's name, and its help text.
#[derive(Clone, Copy)]
pub struct Metric(pub &'static str, pub &'static str);

pub type Labels<'a> = &'a [(&'static str, &'a str)];

impl Metric {
    pub fn counter(self, labels: Labels) -> Counter {
        RECORDER.describe_counter(self.0.into(), None, self.1.into());
        RECORDER.register_counter(&self.key(labels), &METADATA)
    }

    pub fn histogram(self, labels: Labels) -> Histogram {
        RECORDER.describe_histogram(self.0.into(), None, self.1.into());
        RECORDER.register_histogram(&self.key(labels), &METADATA)
    }

    /// Sets a gauge.
    pub fn set(self, labels: Labels, value: impl Into<f64>) {
        RECORDER.describe_gauge(self.0.into(), None, self.1.into());
        RECORDER.register_gauge(&self.key(labels), &METADATA).set(value.into());
    }

    fn key(self, labels: Labels) -> Key {
        let label = |&(name, value): &(_, &str)| Label::new(name, value.to_owned());
        Key::from_parts(self.0, labels.iter().map(label).collect::<Vec<_>>())
    }
}

pub fn seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}

pub fn render() -> String {
    RECORDER.handle().render()
}

/// Folds samples into their buckets, for as long as it runs. Unscraped, they would pile up.
pub async fn fold_samples() {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        RECORDER.handle().run_upkeep();
    }
}
