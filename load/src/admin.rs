//! What a node says of itself, and the jobs that it can be given.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::Client;
use crate::clock;
use crate::table::Table;

const POLL_SECONDS: f64 = 0.02;
const LONGEST_JOB_SECONDS: f64 = 120.0;

/// The value of the first series in /metrics that starts with `series`.
pub async fn metric(node: SocketAddr, series: &str) -> Result<f64> {
    let response = Client::connect(node).await?.get("/metrics").await?;
    let line = str::from_utf8(response.body())?.lines().find(|line| line.starts_with(series));
    let value = line.and_then(|line| line.rsplit(' ').next());
    Ok(value.with_context(|| format!("/metrics has no {series}"))?.parse()?)
}

/// When `series` was first seen at `value`. Not a number if that did not happen by `deadline`.
pub async fn moment_of(node: SocketAddr, series: &str, value: f64, deadline: f64) -> Result<f64> {
    while clock::now() < deadline {
        if metric(node, series).await? == value {
            return Ok(clock::now());
        }
        clock::sleep(5.0 * POLL_SECONDS).await;
    }
    Ok(f64::NAN)
}

pub const FILTER_READY: &str = "levee_bloom_ready";

pub async fn expect_filter(node: SocketAddr) -> Result<()> {
    ensure!(metric(node, FILTER_READY).await? == 1.0, "the Bloom filter is not built");
    Ok(())
}

/// Loads the first `table.rows` rows through a warm-up job, and fails unless every row was stored.
pub async fn warm(node: SocketAddr, table: Table) -> Result<()> {
    let mut client = Client::connect(node).await?;
    let deadline = clock::now() + LONGEST_JOB_SECONDS;
    let request = json!({ "resource": table.name, "limit": table.rows });
    let started = client.post("/admin/warm", &request.to_string()).await?;
    let mut job: Value = serde_json::from_slice(started.body())?;
    while job["state"] == "running" && clock::now() < deadline {
        clock::sleep(POLL_SECONDS).await;
        let shown = client.get(&format!("/admin/jobs/{}", job["id"])).await?;
        job = serde_json::from_slice(shown.body())?;
    }
    ensure!(
        job["state"] == "done" && job["loaded"] == table.rows,
        "the warm-up of {table} is {job}"
    );
    Ok(())
}
