//! The options that every scenario obeys.

use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};

/// load/ in the checkout that this was built from.
pub fn load_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[derive(Args)]
pub struct Settings {
    /// How often each figure is measured; the median is reported
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    pub rounds: u32,
    /// How long one measurement lasts
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u64).range(1..=60))]
    pub seconds: u64,
    /// Divides every size by N, to see quickly that a scenario runs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(i64).range(1..=100))]
    pub shrink: i64,
    /// How many keys `persistence` has, before `--shrink`
    #[arg(long, value_name = "N", default_value_t = 5_000_000, value_parser = value_parser!(i64).range(1..=50_000_000))]
    pub keys: i64,
    /// Runs only the engine's tests whose names contain TEXT, in any case; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Draws the defences' charts in docs/charts instead of target/charts
    #[arg(long)]
    publish: bool,
    /// The Levee to measure [default: the release build]
    #[arg(long, value_name = "PATH", env = "LEVEE_BIN")]
    levee: Option<PathBuf>,
}

impl Settings {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    /// `size` after `--shrink`.
    pub fn scaled(&self, size: i64) -> i64 {
        (size / self.shrink).max(1)
    }

    /// Whether `--only` leaves the test of this name.
    pub fn selects(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.only.is_empty() || self.only.iter().any(|text| name.contains(&text.to_lowercase()))
    }

    pub fn chart_directory(&self) -> PathBuf {
        load_directory().with_file_name(if self.publish { "docs" } else { "target" }).join("charts")
    }

    /// Absolute, since servers run in directories of their own.
    pub fn levee_binary(&self) -> Result<PathBuf> {
        Ok(match &self.levee {
            Some(binary) => path::absolute(binary)?,
            None => std::env::current_exe()?.with_file_name("levee"),
        })
    }

    /// The indexes of `contenders` in the order of measurement. Every other round runs backwards,
    /// so that a machine whose speed drifts favours none of them.
    pub fn turns(&self, contenders: usize) -> impl Iterator<Item = usize> {
        (0..self.rounds).flat_map(move |round| {
            (0..contenders).map(move |turn| match round % 2 {
                0 => turn,
                _ => contenders - 1 - turn,
            })
        })
    }
}
