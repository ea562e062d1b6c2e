//! `levee check-aof`: would a node start on this append-only file, and if not, what must go.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::bail;

use super::ConfigFile;
use crate::persist::records::{Ending, Replayed};
use crate::persist::repair::{Cut, Subject};

#[derive(clap::Args)]
pub struct Arguments {
    /// A manifest, its directory, or one file [default: the configuration's]
    path: Option<PathBuf>,
    /// Cut off a torn end, or all from the first damage on, and keep a copy of the original
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    config: ConfigFile,
}

pub fn run(Arguments { path, fix, config }: Arguments) -> anyhow::Result<()> {
    let path = path.map_or_else(|| configured_path(&config), Ok)?;
    let subject = Subject::find(&path, fix)?;
    let findings = subject.check(UNIX_EPOCH.elapsed()?.as_millis() as u64)?;
    for (index, (file, finding)) in subject.files.iter().zip(&findings).enumerate() {
        let Some(problem) = problem(file, finding)? else {
            let Replayed { sound_bytes, commands, .. } = finding;
            say!("{} is valid: {sound_bytes} bytes, {commands} commands", file.display());
            continue;
        };
        if !fix {
            let is_last = index + 1 == subject.files.len();
            bail!(
                "{problem}\n`levee check-aof --fix {}` keeps a copy, and cuts the file at offset {}{}",
                path.display(),
                finding.sound_bytes,
                if is_last { "" } else { "; the files after it are emptied" },
            );
        }
        say!("{problem}");
        subject.cut(index, finding.sound_bytes)?.iter().for_each(report);
    }
    Ok(())
}

fn configured_path(config: &ConfigFile) -> anyhow::Result<PathBuf> {
    let paths = config.load()?.server.settings.persistence.paths;
    let is_single = !paths.manifest().exists() && paths.single_log().exists();
    Ok(if is_single { paths.single_log() } else { paths.manifest() })
}

/// What a cut would mend, if anything is wrong. What it would not mend is an error.
fn problem(path: &Path, finding: &Replayed) -> anyhow::Result<Option<String>> {
    let name = path.display();
    let lacks_snapshot = finding.lacks_snapshot(path);
    let problem = match &finding.ending {
        Ending::Refused { offset, cause } => {
            bail!(
                "{name} cannot be loaded: at offset {offset}, {cause}\nThat is no damage, so --fix leaves it."
            )
        }
        Ending::Damaged { offset, cause } => {
            format!("{name} is damaged at offset {offset}: {cause}")
        }
        Ending::Torn => format!("{name} ends in a torn record at offset {}", finding.sound_bytes),
        Ending::Whole if lacks_snapshot => format!("{name} is empty"),
        Ending::Whole => return Ok(None),
    };
    if lacks_snapshot {
        bail!("{problem}\nNo cut can mend a snapshot. Take in a backup with `levee restore FILE`.");
    }
    Ok(Some(problem))
}

fn report(Cut { path, offset, bytes, commands, original }: &Cut) {
    say!("Cut {} at offset {offset}: {bytes} bytes, {commands} commands", path.display());
    say!("The original is kept as {}", original.display());
}
