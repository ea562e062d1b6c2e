//! Reads of many distinct keys through load/wrk/sweep.lua, at rates beyond k6.

use anyhow::{Result, bail};

use crate::servers::Server;
use crate::settings::load_directory;
use crate::{command, wrk};

pub struct Sweep {
    pub first_key: i64,
    pub keys: i64,
    /// What every answer should be.
    pub status: u16,
    /// Each connection's rest between requests.
    pub pause_milliseconds: u32,
    /// It ends after so many answers, or after `seconds`.
    pub requests: Option<i64>,
    pub seconds: u32,
}

pub struct Swept {
    pub answers: f64,
    pub errors: f64,
    pub seconds: f64,
}

impl Sweep {
    /// The keys from 1 to `keys`, which exist, as fast as they are answered.
    pub fn over(keys: i64, seconds: u32) -> Self {
        Self { first_key: 1, keys, status: 200, pause_milliseconds: 0, requests: None, seconds }
    }

    pub async fn run(&self, server: &Server, core: Option<usize>) -> Result<Swept> {
        let script = load_directory().join("wrk/sweep.lua");
        let mut wrk = wrk::command(server, &script, self.seconds.into(), core);
        wrk.args(["--timeout", "10"]).env_remove("RESOURCE").envs([
            ("FIRST_KEY", self.first_key.to_string()),
            ("KEYS", self.keys.to_string()),
            ("STATUS", self.status.to_string()),
            ("PAUSE_MS", self.pause_milliseconds.to_string()),
            ("REQUESTS", self.requests.unwrap_or(0).to_string()),
        ]);
        let output = wrk.output().await;
        let printed = command::checked(wrk.as_std(), output)?;
        let [answers, other_statuses, socket_errors, seconds] = wrk::summary(&printed)[..] else {
            bail!("wrk printed no summary:\n{printed}");
        };
        let errors = other_statuses + socket_errors;
        if errors > 0.0 {
            eprintln!(
                "wrk got {other_statuses} unexpected statuses and {socket_errors} socket errors"
            );
        }
        Ok(Swept { answers, errors, seconds })
    }
}
