//! `levee restore`: take a backup into the data directory of a node that is not running.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;

use super::ConfigFile;
use crate::engine::Keyspace;
use crate::persist::{self, Restored};

#[derive(Args)]
pub struct Arguments {
    /// A snapshot (dump.rdb), an append-only file's directory or manifest, or a node's directory
    #[arg(value_name = "FILE")]
    backup: PathBuf,
    #[command(flatten)]
    file: ConfigFile,
}

pub fn run(Arguments { backup, file }: Arguments) -> anyhow::Result<()> {
    let settings = file.load()?.server.settings;
    let (options, now) = (&settings.persistence, chrono::Utc::now().timestamp_millis());
    // Leaked, since freeing it key by key would only delay the exit.
    let scratch = Box::leak(Box::new(Keyspace::new(1, drop)));
    let mut scratch = scratch.alone(0, settings.keyspace, now.cast_unsigned());
    let Restored { keys, kept } = persist::restore(&backup, options, &mut scratch)
        .with_context(|| format!("cannot restore {}", backup.display()))?;
    let plural = if keys == 1 { "" } else { "s" };
    say!("Restored {keys} key{plural} to {}.", options.paths.snapshot().display());
    if let Some(kept) = kept {
        say!("The data that was there is kept in {}.", kept.display());
    }
    Ok(())
}
