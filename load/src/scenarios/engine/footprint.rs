//! What strings and collections cost in memory.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::MILLION;
use super::contender::{Contender, Side};
use super::data::Kind::{Hash, HyperLogLog, List, Places, Set, SortedSet, Stream};
use super::data::{self, Collections, Elements};
use crate::report::{self, Target, decimal};
use crate::servers::valkey;
use crate::settings::Settings;
use crate::usage::resident_bytes;

/// Of the key and of the value.
const STRING_BYTES: [(usize, usize); 2] = [(16, 16), (32, 64)];
const SMALL_SIZES: [i64; 2] = [10, 100];
/// For the upkeep that either server does on a timer, such as the end of a rehash.
const REST: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
enum Contents {
    Strings { key_bytes: usize, value_bytes: usize },
    Collections(Collections),
}

pub async fn run(settings: &Settings) -> Result<()> {
    let count = settings.scaled(MILLION);
    let mut rows = Vec::new();
    for (name, contents) in cases(count).into_iter().filter(|(name, _)| settings.selects(name)) {
        let [levee, valkey] = Side::BOTH.map(|side| growth(settings, side, contents, count));
        let (levee, valkey) = tokio::try_join!(levee, valkey)?;
        let target = match contents {
            Contents::Strings { .. } => Target::AtMost(0.75),
            Contents::Collections(_) => Target::AtMost(1.0),
        };
        let (each, ratio) = (|bytes| decimal(bytes / count as f64), levee / valkey);
        let row = [name, each(levee), each(valkey), decimal(ratio), target.judge(ratio)];
        eprintln!("{}", row.join(" | "));
        rows.push(row);
    }
    if !rows.is_empty() {
        report::section(
            "Memory of the engine",
            "Bytes for each string or element: the growth of resident memory in a new server that \
             is given a million, one to a command. One run of each.",
        );
        report::table(["Data", "Levee", valkey::installed().name, "Times", "Target"], rows);
    }
    Ok(())
}

fn cases(count: i64) -> Vec<(String, Contents)> {
    let mut cases = Vec::from(STRING_BYTES.map(|(key_bytes, value_bytes)| {
        let name =
            format!("strings with a TTL, keys of {key_bytes} bytes, values of {value_bytes}");
        (name, Contents::Strings { key_bytes, value_bytes })
    }));
    let of_text = [List, Set, Hash, SortedSet, Stream, Places, HyperLogLog];
    let of_integers = [List, Set, Hash, SortedSet, Stream];
    for (label, elements, kinds) in
        [("text", Elements::Text, &of_text[..]), ("integers", Elements::Integers, &of_integers)]
    {
        for &kind in kinds {
            // A large HyperLogLog takes 12 kB, which resident memory does not show.
            let large = (kind != HyperLogLog).then_some(count);
            for size in SMALL_SIZES.into_iter().chain(large) {
                let keys = count / size;
                let shape = if keys == 1 { "large".to_owned() } else { format!("small ({size})") };
                let collections = Collections { kind, elements, keys, size };
                let name = format!("{}, {shape}, {label}", kind.name());
                cases.push((name, Contents::Collections(collections)));
            }
        }
    }
    cases
}

async fn growth(settings: &Settings, side: Side, contents: Contents, count: i64) -> Result<f64> {
    let contender = Contender::start(settings, side, None).await?;
    // So that a connection's code and buffers are not charged to the data.
    data::send(&contender, (0..1000).map(|_| redis::cmd("PING"))).await?;
    let baseline = resting_bytes(&contender, side).await?;

    let keys = fill(&contender, contents, count).await?;
    contender.settle().await?;
    tokio::time::sleep(REST).await;
    let bytes = resting_bytes(&contender, side).await? - baseline;
    let held: i64 = contender.ask("DBSIZE").await?;
    ensure!(held == keys, contender.server.failure(&format!("holds {held} keys of {keys}")));
    Ok(bytes)
}

/// Returns how many keys it made.
async fn fill(contender: &Contender, contents: Contents, count: i64) -> Result<i64> {
    match contents {
        Contents::Strings { key_bytes, value_bytes } => {
            let commands = (0..count).map(|number| {
                let mut set = redis::cmd("SET");
                set.arg(format!("{number:k>key_bytes$}")).arg(format!("{number:v>value_bytes$}"));
                set.arg("EX").arg(3600);
                set
            });
            data::send(contender, commands).await.map(|()| count)
        }
        Contents::Collections(it) => data::grow(contender, it).await.map(|()| it.keys),
    }
}

async fn resting_bytes(contender: &Contender, side: Side) -> Result<f64> {
    if side == Side::Valkey {
        // Its allocator would otherwise take ten seconds to give back what is free.
        contender.ask::<()>("MEMORY PURGE").await?;
    }
    resident_bytes(&contender.server)
}
