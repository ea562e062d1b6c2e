//! When a resource is refreshed.

use std::time::Duration;

use chrono::Local;
use croner::Cron;

/// A sleep does not notice that the clock was set, so a long one is taken in parts.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub enum Schedule {
    /// From the end of one refresh to the start of the next.
    Every(Duration),
    /// In the machine's time zone, as cron has it.
    Cron(Box<Cron>),
}

impl Schedule {
    /// A cron expression that will come round.
    pub fn cron(text: &str) -> Option<Self> {
        let cron: Cron = text.parse().ok()?;
        cron.find_next_occurrence(&Local::now(), false).ok()?;
        Some(Self::Cron(Box::new(cron)))
    }

    pub(super) async fn next(&self) {
        let cron = match self {
            Self::Every(interval) => return tokio::time::sleep(*interval).await,
            Self::Cron(cron) => cron,
        };
        let Ok(due) = cron.find_next_occurrence(&Local::now(), false) else {
            return std::future::pending().await;
        };
        while let Ok(left) = (due - Local::now()).to_std() {
            tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
        }
    }
}
