//! Every family at once, on some keys that they share.

use super::bitmaps::BITMAPS;
use super::geo::GEO;
use super::hashes::HASHES;
use super::hyperloglog::HYPERLOGLOG;
use super::keys::KEYS;
use super::lists::LISTS;
use super::rig::{self, Family};
use super::sets::SETS;
use super::sorted_sets::SORTED_SETS;
use super::streams::STREAMS;
use super::strings::STRINGS;
use super::transactions::TRANSACTIONS;

pub const ALL: &[&Family] = &[
    &STRINGS,
    &BITMAPS,
    &HYPERLOGLOG,
    &LISTS,
    &SETS,
    &HASHES,
    &SORTED_SETS,
    &GEO,
    &STREAMS,
    &KEYS,
    &TRANSACTIONS,
];

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn all_commands_together_match_the_reference() {
    rig::compare(ALL);
}
