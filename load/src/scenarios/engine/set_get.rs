//! SET and GET, at three depths of pipeline.

use anyhow::Result;

use super::MILLION;
use super::benchmark::Load;
use super::data::{self, Data};
use super::rates::{self, Case, Effect};
use crate::report::Target;
use crate::settings::Settings;

/// The depth, the requests in a round, and the least ratio to Valkey.
pub const PIPELINES: [(i64, i64, f64); 3] =
    [(64, MILLION, 2.0), (16, 600_000, 1.4), (1, 60_000, 1.1)];

pub async fn run(settings: &Settings) -> Result<()> {
    let mut cases = Vec::new();
    for (label, keys, bytes) in
        [("a million keys", settings.scaled(MILLION), 64), ("one key", 1, 3)]
    {
        // It writes what is there, so that both servers hold the same whichever keys it picks.
        let set = format!("SET key:? {}", data::value(bytes));
        for (pipeline, requests, ratio) in PIPELINES {
            for (name, template) in [("SET", set.as_str()), ("GET", "GET key:?")] {
                cases.push(Case {
                    name: format!("{name}, {}, {label}", describe(pipeline)),
                    data: Data::Strings { keys, bytes },
                    effect: Effect::Keeps,
                    load: Load::new(template, keys, pipeline, settings.scaled(requests)),
                    target: Target::AtLeast(ratio),
                });
            }
        }
    }
    let introduction = "The million keys are picked at random and hold 64 bytes each. The one key \
                        holds 3, as in the program's default test.";
    rates::run(settings, "SET and GET", introduction, cases).await
}

pub fn describe(pipeline: i64) -> String {
    match pipeline {
        1 => "no pipeline".to_owned(),
        _ => format!("pipeline of {pipeline}"),
    }
}
