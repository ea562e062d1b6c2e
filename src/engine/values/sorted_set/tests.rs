use std::collections::{HashMap, HashSet};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::index::Fingerprint;
use super::*;
use crate::engine::values::Limits;

type Pair = (f64, Vec<u8>);

/// A set, and a sorted vector to which the same is done.
struct Twins {
    set: SortedSet,
    model: Vec<Pair>,
}

impl Twins {
    fn new() -> Self {
        Self { set: SortedSet::empty(b"key"), model: Vec::new() }
    }

    fn put(&mut self, member: Vec<u8>, score: f64) {
        let found = self.set.rank_and_score(&member);
        if let Some((rank, old)) = found {
            assert_eq!(self.model.remove(rank), (old, member.clone()));
        }
        self.set.update(&member, Limits::default().sorted_set, |old| {
            assert_eq!(old, found.map(|it| it.1));
            Some(score)
        });
        let pair = (score, member);
        self.model.insert(self.model.partition_point(|it| *it < pair), pair);
    }

    fn remove_at(&mut self, rank: usize) {
        let (_, member) = self.model.remove(rank);
        assert!(self.set.remove(&member));
        assert!(!self.set.remove(&member));
    }

    fn remove_ranks(&mut self, ranks: Range<usize>) {
        assert_eq!(self.set.remove_ranks(ranks.clone()), self.model.drain(ranks).count());
    }

    fn some_ranks(&self, rng: &mut SmallRng, most: usize) -> Range<usize> {
        let start = rng.random_range(0..=self.model.len());
        start..self.model.len().min(start + rng.random_range(0..most))
    }

    fn check_somewhere(&self, rng: &mut SmallRng) {
        assert_eq!(self.set.len(), self.model.len());
        let (ranks, mut seen) = (self.some_ranks(rng, 8), Vec::new());
        self.set.visit(ranks.clone(), Direction::Descending, |it| seen.insert(0, pair(it)));
        assert_eq!(seen, self.model[ranks]);

        if let Some(&(score, _)) = seen.first() {
            let cuts = (Cut::BelowScore(score), Cut::AboveScore(score));
            let start = self.model.partition_point(|it| it.0 < score);
            let end = self.model.partition_point(|it| it.0 <= score);
            assert_eq!(
                self.set.ranks(cuts.0, cuts.1, Direction::Ascending, usize::MAX),
                start..end
            );
            assert_eq!(pair(self.set.iter_from_score(score).next().unwrap()), self.model[start]);
        }
    }

    fn check_all(&self) {
        assert!(self.set.iter().map(pair).eq(self.model.iter().cloned()));
        for (rank, (score, member)) in self.model.iter().enumerate() {
            assert_eq!(self.set.rank_and_score(member), Some((rank, *score)));
        }
    }
}

fn pair(element: Element) -> Pair {
    (element.score, element.member.to_vec())
}

/// Grows a set by random changes, and then wears it down to nothing.
fn rise_and_fall(seed: u64, steps: usize, element: impl Fn(&mut SmallRng) -> Pair) {
    let (mut twins, rng) = (Twins::new(), &mut SmallRng::seed_from_u64(seed));
    let mut step = 0;
    while step < steps || !twins.model.is_empty() {
        match rng.random_range(if step < steps { 0..100 } else { 75..100 }) {
            0..85 => {
                let (score, member) = element(rng);
                twins.put(member, score);
            }
            85..99 if twins.model.is_empty() => {}
            85..99 => twins.remove_at(rng.random_range(0..twins.model.len())),
            _ => twins.remove_ranks(twins.some_ranks(rng, if step < steps { 20 } else { 300 })),
        }
        twins.check_somewhere(rng);
        step += 1;
        if step % (steps / 2) == 0 {
            twins.check_all();
        }
    }
    assert!(twins.set.0.footprint() < 2048, "an empty set has given its memory back");
}

#[test]
fn a_small_set_agrees_with_a_sorted_vector() {
    let scores = [f64::NEG_INFINITY, -3276.8, -1.0, 0.001, 0.1, 1.0 / 3.0, 1.5, 112.0, 9.3e18];
    rise_and_fall(1, 3000, |rng| {
        let member =
            format!("{}{}", ["", "-", "m"][rng.random_range(0..3)], rng.random_range(0..30));
        (scores[rng.random_range(0..scores.len())], member.into())
    });
}

#[test]
fn a_large_set_agrees_with_a_sorted_vector() {
    rise_and_fall(2, 12_000, |rng| {
        (rng.random_range(0..300).into(), rng.random_range(0..20_000).to_string().into())
    });
}

#[test]
fn a_deep_tree_of_long_members_agrees_with_a_sorted_vector() {
    rise_and_fall(3, 5000, |rng| {
        let number = rng.random_range(0..8000);
        let padding = vec![b'.'; [0, 100, 3000, 5000, 9000][number % 5]];
        (rng.random_range(0..50).into(), [number.to_string().into_bytes(), padding].concat())
    });
}

#[test]
fn a_set_that_grows_at_both_ends_is_searched_by_member() {
    let mut twins = Twins::new();
    for number in 0..2000 {
        twins.put(format!("{:05}", 50_000 + number).into(), 0.0);
        twins.put(format!("{:05}", 49_999 - number).into(), 0.0);
    }
    twins.check_all();
    for (rank, (_, member)) in twins.model.iter().enumerate() {
        let (min, max) = (Cut::BelowMember(member), Cut::AboveMember(member));
        assert_eq!(twins.set.ranks(min, max, Direction::Ascending, usize::MAX), rank..rank + 1);
    }
}

#[test]
fn members_with_one_fingerprint_are_told_apart() {
    let mut seen = HashMap::new();
    let mut members = (0_u32..).map(u32::to_le_bytes);
    let clash = members.find_map(|it| Some([seen.insert(Fingerprint::of(&it), it)?, it])).unwrap();

    for distance in [0.5, 500.0] {
        let mut twins = Twins::new();
        (0..600).for_each(|number| twins.put(format!("other {number}").into(), number.into()));
        twins.put(clash[0].into(), 1.0);
        assert_eq!(twins.set.score(&clash[1]), None);
        twins.put(clash[1].into(), 1.0 + distance);
        twins.check_all();
        twins.remove_at(twins.set.rank_and_score(&clash[0]).unwrap().0);
        twins.check_all();
    }
}

#[test]
fn a_scan_meets_every_member_while_scores_change_and_the_set_grows() {
    let (mut twins, rng) = (Twins::new(), &mut SmallRng::seed_from_u64(4));
    (0..1500).for_each(|number| twins.put(format!("old {number}").into(), number.into()));
    let (mut met, mut cursor) = (HashSet::new(), 0);
    for step in 0.. {
        cursor = twins.set.scan(cursor, 5, |it| _ = met.insert(it.member.to_vec()));
        twins.put(format!("old {}", rng.random_range(0..1500)).into(), -f64::from(step));
        twins.put(format!("new {step}").into(), step.into());
        if cursor == 0 {
            break;
        }
    }
    assert_eq!(met.iter().filter(|it| it.starts_with(b"old")).count(), 1500);
}

#[test]
fn an_element_costs_little_more_than_one_copy_of_its_member() {
    for (count, len, most) in
        [(129, 12, 65), (3600, 12, 60), (1000, 100, 160), (200, 10_000, 10_450)]
    {
        for stride in [1, 7919] {
            let mut twins = Twins::new();
            for number in (0..count).map(|it| it * stride % count) {
                twins.put(format!("{number:.<len$}").into(), number as f64);
            }
            let each = twins.set.0.footprint() / count;
            assert!((len..=most).contains(&each), "{each} bytes for each of {count} of {len}");
        }
    }
}
