//! Builds a resource's Bloom filter from a scan of its keys, and again whenever it is wanted.

use std::time::Duration;

use super::CachedResource;
use super::filter::Bits;
use crate::clock::Moment;
use crate::database::{Error, Scan};
use crate::telemetry::Metric;

/// However often a table is rewritten, scanning it takes a third of one connection at most.
const REST_FACTOR: u32 = 2;
const SHORTEST_REST: Duration = Duration::from_millis(250);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(1);
const REST_WHEN_TOO_LARGE: Duration = Duration::from_secs(60);

const BUILDS: Metric = Metric("levee_bloom_builds_total", "Bloom filters that were built.");

#[derive(PartialEq)]
enum Build {
    Done {
        keys: u64,
    },
    /// There are so many keys, which is more than it was made for.
    Outgrown {
        keys: u64,
    },
    Discarded,
    TooLarge,
    Failed(Error),
}

impl CachedResource {
    /// Runs until the resource is retired.
    pub(super) async fn keep_filter(&self, false_positives: f64) {
        let resource = &self.resource.name;
        let builds = BUILDS.counter(&[("resource", resource)]);
        let (mut known_keys, mut last) = (0, None);
        loop {
            let started = Moment::now();
            let build =
                self.build_filter(known_keys, false_positives).await.unwrap_or_else(Build::Failed);
            self.filter.begin(None);
            // A change to the table's shape cuts a build short, which is no failure.
            if self.retired.is_cancelled() {
                _ = self.filter_tried.set(());
                return;
            }
            let took = Moment::now() - started;
            let is_news =
                last.as_ref().map(std::mem::discriminant) != Some(std::mem::discriminant(&build));
            let rest = match &build {
                &Build::Outgrown { keys } => {
                    known_keys = keys;
                    continue;
                }
                &Build::Done { keys } => {
                    known_keys = keys;
                    builds.increment(1);
                    if is_news {
                        tracing::info!(?resource, keys, ?took, "built the Bloom filter");
                    }
                    SHORTEST_REST
                }
                Build::Discarded => SHORTEST_REST,
                Build::TooLarge => {
                    known_keys = 0;
                    if is_news {
                        tracing::warn!(
                            ?resource,
                            "too large for a Bloom filter, so it goes without: all filters \
                             together get a quarter of `cache.memory`"
                        );
                    }
                    REST_WHEN_TOO_LARGE
                }
                Build::Failed(error) => {
                    if is_news {
                        let cause = error.to_string();
                        tracing::warn!(?resource, ?cause, "cannot build the Bloom filter yet");
                    }
                    REST_AFTER_FAILURE
                }
            };
            last = Some(build).filter(|it| *it != Build::Discarded).or(last);
            _ = self.filter_tried.set(());
            let next = async {
                tokio::time::sleep(rest.max(took * REST_FACTOR)).await;
                self.filter.until_wanted().await;
            };
            if self.retired.run_until_cancelled(next).await.is_none() {
                return;
            }
        }
    }

    async fn build_filter(&self, known_keys: u64, false_positives: f64) -> Result<Build, Error> {
        let (shared, resource) = (&self.shared, &self.resource);
        let estimate =
            shared.source.estimate_rows(self.background_permit().await?, resource).await?;
        let expected = known_keys.max(estimate.unwrap_or(0));
        let bits = Bits::new(shared, expected, false_positives).or_else(|| {
            // The old filter gives way only if there is no room for both.
            self.filter.discard(Moment::now());
            Bits::new(shared, expected, false_positives)
        });
        let Some(capacity) = bits.as_ref().map(Bits::capacity) else {
            return Ok(Build::TooLarge);
        };
        self.filter.begin(bits);

        let (mut scan, mut keys) = (Scan::of_all(), 0);
        while !scan.is_done() {
            let page = self.next_page(&mut scan).await?;
            keys += page.len() as u64;
            // Past its capacity, the scan goes on only to count.
            if keys > capacity && !Bits::could_fit(shared, keys, false_positives) {
                return Ok(Build::TooLarge);
            } else if keys <= capacity && !self.filter.fill(&page) {
                return Ok(Build::Discarded);
            }
        }
        Ok(match keys > capacity {
            true => Build::Outgrown { keys },
            false if self.filter.finish() => Build::Done { keys },
            false => Build::Discarded,
        })
    }
}
