//! How other programs are started.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

/// A command for `program`, confined to `core` if there is one.
pub fn new(program: impl AsRef<OsStr>, core: Option<usize>) -> Command {
    let mut command = match core {
        Some(core) => {
            let mut taskset = Command::new("taskset");
            taskset.args(["-c", &core.to_string()]).arg(program);
            taskset
        }
        None => Command::new(program),
    };
    // In a group of its own it misses the terminal's Ctrl-C, and is stopped in order instead.
    command.process_group(0).stdin(Stdio::null());
    // The caller's overrides would take Levee off its default settings.
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"LEVEE_") {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a short command to its end, and returns all that it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output();
    checked(command, output)
}

/// What `command` printed, or an error that shows it.
pub fn checked(command: &Command, output: std::io::Result<Output>) -> Result<String> {
    let program = command.get_program().display();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let printed = printed(&output);
    ensure!(
        output.status.success(),
        "{program} {:?} ended with {}:\n{printed}",
        command.get_args().collect::<Vec<_>>(),
        output.status
    );
    Ok(printed)
}

pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[output.stdout.as_slice(), &output.stderr].concat()).into_owned()
}
