use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

fn union_of(sketch: &HyperLogLog) -> Result<Union, Invalid> {
    let mut union = Union::default();
    union.include(sketch).map(|()| union)
}

#[test]
fn registers_keep_their_greatest_rank_in_both_layouts() {
    let mut rng = StdRng::seed_from_u64(1);
    // The narrow spreads crowd the registers, so that runs are joined and split again.
    for (spread, max_rank, layout) in [
        (40, 3, Layout::Sparse),
        (2_000, 2, Layout::Sparse),
        (REGISTERS, 32, Layout::Dense),
        (100, 51, Layout::Dense),
    ] {
        let (mut sketch, mut model) = (HyperLogLog::empty(b"key"), [0; REGISTERS]);
        for _ in 0..2_500 {
            let index = REGISTERS - 1 - rng.random_range(0..spread);
            let rank = rng.random_range(1..=max_rank);
            assert_eq!(sketch.raise(index, rank, 3_000), Ok(rank > model[index]));
            model[index] = rank.max(model[index]);
        }
        assert_eq!(sketch.layout(), Ok(layout));
        assert_eq!(union_of(&sketch).unwrap().registers, model);
        assert_eq!(sketch.count(), Ok(Histogram::of(&model).estimate()));
    }
}

#[test]
fn estimates_are_within_three_standard_errors() {
    let mut sketch = HyperLogLog::empty(b"key");
    assert_eq!(sketch.count(), Ok(0));
    for added in 1..=100_000_i64 {
        sketch.add(&[&added.to_le_bytes()], 3_000).unwrap();
        if added == 10_i64.pow(added.ilog10()) {
            let error = (sketch.count().unwrap() - added).abs() as f64 / added as f64;
            assert!(error < 3.0 * 0.0081, "{error} at {added}");
        }
    }
}

#[test]
fn damaged_runs_are_refused_without_a_panic() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut refusals = 0;
    for _ in 0..1_000 {
        let elements: [[u8; 8]; 20] = rng.random();
        let elements = elements.each_ref().map(|it| &it[..]);
        let mut sketch = HyperLogLog::empty(b"key");
        sketch.add(&elements[..10], 3_000).unwrap();
        let len = sketch.0.bytes().len();
        let start = rng.random_range(HEADER_LEN..=len);
        let end = rng.random_range(start..=len);
        rng.fill(sketch.0.splice(start..end, start % 4));

        assert_eq!(sketch.count().err(), union_of(&sketch).err());
        if sketch.add(&elements[10..], rng.random_range(0..200)).is_err() {
            assert_eq!(sketch.count(), Err(Invalid::Registers));
            refusals += 1;
        }
    }
    assert!((100..1_000).contains(&refusals), "{refusals}");
}
