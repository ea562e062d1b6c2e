//! Wall time in seconds since the epoch: the one clock that the runner and k6 share.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

pub type Period = Range<f64>;

pub const ALWAYS: Period = 0.0..f64::INFINITY;

pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub async fn sleep(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds.max(0.0))).await;
}

pub async fn sleep_until(moment: f64) {
    sleep(moment - now()).await;
}
