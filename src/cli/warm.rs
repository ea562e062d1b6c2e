//! `levee warm`: start a warm-up on a running node, and follow it to its end.

use std::time::Duration;

use anyhow::bail;
use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde_json::value::to_raw_value;
use tokio::signal::unix::{SignalKind, signal};

use super::ConfigFile;
use crate::cache::{JobState, Progress};
use crate::http::{AdminClient, WarmRequest, split_key};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Arguments {
    /// The resource to load
    resource: String,
    /// Load only these keys, written as in a path: 42, or 7/1
    #[arg(long, value_name = "KEY", num_args = 1.., conflicts_with_all = ["filter", "order", "limit"])]
    key: Option<Vec<String>>,
    /// Load only the rows that pass a filter, written as in a URL: category_id=eq.3&stock=gt.0
    #[arg(long)]
    filter: Option<String>,
    /// Load the first rows in this order, such as sold.desc
    #[arg(long, requires = "limit")]
    order: Option<String>,
    /// Load at most so many rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Keep the rows from expiring and from being evicted
    #[arg(long)]
    pin: bool,
    /// End the rows' pins
    #[arg(long, conflicts_with = "pin")]
    unpin: bool,
    #[command(flatten)]
    file: ConfigFile,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { resource, key, filter, order, limit, pin, unpin, file } = arguments;
    let node = AdminClient(file.load()?.http.listen);
    let keys = key
        .map(|keys| keys.iter().map(|key| to_raw_value(&split_key(key))).collect())
        .transpose()?;
    let request =
        WarmRequest { resource, keys, filter, order, limit, pin: (pin || unpin).then_some(pin) };

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut job = node.warm(&request).await?;
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} rows, {elapsed}")?;
    let bar = ProgressBar::no_length().with_style(style);
    while job.state == JobState::Running {
        bar.set_position(job.loaded + job.skipped);
        bar.set_length(job.total.unwrap_or(bar.position()));
        job = tokio::select! {
            () = tokio::time::sleep(POLL_INTERVAL) => node.progress(job.id).await?,
            _ = interrupt.recv() => node.cancel(job.id).await?,
        };
    }
    bar.finish_and_clear();

    let Progress { resource, state, loaded, skipped, error, .. } = job;
    let counts = format!("{} rows loaded, {} skipped", HumanCount(loaded), HumanCount(skipped));
    match (state, error) {
        (JobState::Done, _) => say!("{resource}: {counts}"),
        (_, Some(error)) => bail!("the warm-up failed with {counts}: {error}"),
        _ => bail!("the warm-up was cancelled with {counts}"),
    }
    Ok(())
}
