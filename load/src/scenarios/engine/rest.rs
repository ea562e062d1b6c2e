//! GET and SET through /engine, one command to a request.

use anyhow::Result;

use super::contender::Contender;
use super::data::{self, Data};
use crate::machine::Cores;
use crate::report::{self, whole};
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::wrk::{self, CONNECTIONS, Sequence};

const KEYS: i64 = 10_000;
const VALUE_BYTES: usize = 64;

pub async fn run(settings: &Settings) -> Result<()> {
    let value = "x".repeat(VALUE_BYTES);
    let mut tests = vec![("GET", vec![]), ("SET", vec![value.as_str()])];
    let name = |verb| format!("{verb} through /engine");
    tests.retain(|(verb, _)| settings.selects(&name(*verb)));
    if tests.is_empty() {
        return Ok(());
    }

    let cores = Cores::choose()?;
    let keys = settings.scaled(KEYS);
    let configuration = Levee::without_tables(settings)?.with(&[("http.engine", "true")]);
    let levee = Contender::levee(&configuration, Some(cores.server)).await?;
    Data::Strings { keys, bytes: VALUE_BYTES }.fill(&levee).await?;

    let mut results = Vec::new();
    for (verb, rest) in tests {
        let requests = (0..keys).map(|number| {
            let key = data::key(number);
            format!("/engine {}", serde_json::json!([&[verb, &key], &rest[..]].concat()))
        });
        let least_bytes = if rest.is_empty() { VALUE_BYTES } else { 0 };
        let sequence = Sequence::new(settings, requests, least_bytes, cores.load)?;
        let mut samples = Vec::new();
        for _ in 0..settings.rounds {
            samples.push(sequence.measure(&levee.server, None).await?);
        }
        results.push((name(verb), samples));
    }
    let introduction = format!(
        "{} keys of {VALUE_BYTES} bytes in turn, {CONNECTIONS} connections, Levee on one core and \
         wrk on another.",
        whole(keys as f64)
    );
    report::section("The engine over HTTP", &introduction);
    wrk::print_table(results.iter().map(|(name, samples)| (name.as_str(), &samples[..])));
    Ok(())
}
