//! What runs a differential test.
//!
//! | Module | Duty |
//! |---|---|
//! | `grammar`, `vocabulary` | The notation of templates, and the holes that all families share |
//! | `generator` | Fills templates in, and garbles some of the commands |
//! | `hazards` | What is never sent |
//! | `pair` | Sends to both servers, compares, and reports |
//! | `unspecified`, `dialogues` | Where two correct servers may differ, and what is checked there |
//! | `data_set` | Compares all that is stored |
//! | `history` | Runs the steps on one server, for a replay of its append-only file |
//! | `older` | What is left out when the reference is older than Valkey 9 |

mod data_set;
mod dialogues;
mod generator;
mod grammar;
mod hazards;
mod history;
mod older;
mod pair;
mod unspecified;
mod vocabulary;
mod words;

use generator::Generator;
pub use history::live;
use pair::Pair;

use crate::support::{Config, Protocol, Reference};

const DEFAULT_SEED: u64 = 1;
/// In each of a test's four rounds.
const DEFAULT_STEPS: u64 = 2000;
const STEPS_BETWEEN_DATA_CHECKS: u64 = 100;

/// The commands of one type, or of one topic.
pub struct Family {
    /// Its keys are `NAME:1` and so on. Any others must have a colon too.
    pub name: &'static str,
    /// Settings under which a few elements are enough to change the encoding.
    pub small_encodings: &'static [(&'static str, &'static str)],
    /// Its own holes, which hide those of the same name in `vocabulary`.
    pub holes: &'static [(&'static str, &'static str)],
    /// Each step fills in one of these.
    pub templates: &'static [&'static str],
}

/// Runs a round for each protocol with the default encodings, then again with small ones.
pub fn compare(families: &[&Family]) {
    let seed = from_environment("LEVEE_TEST_SEED").unwrap_or(DEFAULT_SEED);
    let steps = from_environment("LEVEE_TEST_STEPS").unwrap_or(DEFAULT_STEPS);
    // One thread takes no shards, and two would fault a command that leaves a key undeclared.
    let levee = Config::new().threads(1 + usize::from(families.len() == 1)).serve();
    let reference = Reference::start();
    let is_older = older::detect(&reference);
    let mut generator = Generator::new(families, seed);
    let small: Vec<_> = families.iter().flat_map(|family| family.small_encodings).collect();
    for settings in [&[], &small[..]] {
        for protocol in Protocol::BOTH {
            let clients = [levee.connect(), reference.connect()].map(|it| it.speaking(protocol));
            let round = format!("LEVEE_TEST_SEED={seed}, {protocol:?}, settings {settings:?}");
            let mut pair = Pair::new(clients, round, is_older);
            pair.submit("FLUSHALL".into());
            for (name, value) in settings {
                pair.take_step(vec![["CONFIG", "SET", name, value].into()]);
            }
            for step in 1..=steps {
                pair.take_step(generator.step());
                if step % STEPS_BETWEEN_DATA_CHECKS == 0 || step == steps {
                    data_set::compare(&mut pair);
                }
            }
        }
    }
}

fn from_environment(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
