//! Unions, intersections and differences, of sorted sets and of plain ones, whose scores are all 1.
//!
//! A sum of doubles depends on its order, so scores are combined in Redis's: smallest input first.

use ahash::{AHashMap, AHashSet};

use super::{Listing, store};
use crate::command::{Argument, Outcome, Stop, Words};
use crate::engine::values::sorted_set::Element;
use crate::engine::values::{Item, Set, SortedSet, Value};
use crate::engine::{Db, Entry};
use crate::number::parse_double;
use crate::resp::{Args, Reply};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Reply,
    Store,
    Count,
}

pub fn zunion(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    answer(db, args, reply, "zunion", Operation::Union)
}

pub fn zinter(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    answer(db, args, reply, "zinter", Operation::Intersection)
}

pub fn zdiff(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    answer(db, args, reply, "zdiff", Operation::Difference)
}

pub fn zunionstore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    keep(db, args, reply, "zunionstore", Operation::Union)
}

pub fn zinterstore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    keep(db, args, reply, "zinterstore", Operation::Intersection)
}

pub fn zdiffstore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    keep(db, args, reply, "zdiffstore", Operation::Difference)
}

pub fn zintercard(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let query = Query::parse(db, &args[1..], "zintercard", Operation::Intersection, Output::Count)?;
    let limit = if query.limit == 0 { usize::MAX } else { query.limit };
    reply.count(query.intersection().take(limit).count());
    Ok(())
}

fn answer(db: &mut Db, args: Args, reply: &mut Reply, name: &str, operation: Operation) -> Outcome {
    let query = Query::parse(db, &args[1..], name, operation, Output::Reply)?;
    let (mut elements, listing) = (query.run(), Listing::usual(query.with_scores, reply));
    elements.sort_unstable_by(Element::order);
    listing.begin(elements.len(), reply);
    elements.into_iter().for_each(|element| listing.write(element, reply));
    Ok(())
}

fn keep(
    db: &mut Db,
    args: Args,
    reply: &mut Reply,
    name: &'static str,
    operation: Operation,
) -> Outcome {
    let packing = db.limits().sorted_set;
    let mut elements = Query::parse(db, &args[2..], name, operation, Output::Store)?.run();
    let set = SortedSet::of_elements(args[1], &mut elements, packing);
    store(db, args[1], set, name, reply);
    Ok(())
}

#[derive(Clone, Copy)]
enum Source<'d> {
    Missing,
    Plain(&'d Set),
    Sorted(&'d SortedSet),
}

impl<'d> Source<'d> {
    fn of(entry: Option<&'d Entry>) -> Outcome<Self> {
        let Some(entry) = entry else { return Ok(Self::Missing) };
        Ok(SortedSet::of(entry).map(Self::Sorted).or_else(|_| Set::of(entry).map(Self::Plain))?)
    }

    fn len(self) -> usize {
        match self {
            Self::Missing => 0,
            Self::Plain(set) => set.len(),
            Self::Sorted(set) => set.len(),
        }
    }

    /// Their members are canonical, so that those of different sources can be compared.
    fn elements(self) -> impl Iterator<Item = Element<'d>> {
        let (plain, sorted) = match self {
            Self::Missing => (None, None),
            Self::Plain(set) => (Some(set.iter()), None),
            Self::Sorted(set) => (None, Some(set.iter())),
        };
        let plain = plain.into_iter().flatten().map(|member| Element { member, score: 1.0 });
        let all = plain.chain(sorted.into_iter().flatten());
        all.map(|it| Element { member: it.member.canonical(), ..it })
    }

    fn score(self, member: Item) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Plain(set) => set.contains(member).then_some(1.0),
            Self::Sorted(set) => set.score(member.text(&mut itoa::Buffer::new())),
        }
    }
}

/// How the score so far and the next one make one.
type Aggregate = fn(f64, f64) -> f64;

const SUM: Aggregate = |total, next| zero_if_nan(total + next);
const MIN: Aggregate = |least, next| if next < least { next } else { least };
const MAX: Aggregate = |most, next| if next > most { next } else { most };

fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

struct Query<'d> {
    operation: Operation,
    /// At least one, each with its weight.
    sources: Vec<(Source<'d>, f64)>,
    aggregate: Aggregate,
    with_scores: bool,
    /// Zero is no limit.
    limit: usize,
}

impl<'d> Query<'d> {
    /// Reads the words from `numkeys` on. The keys' types are checked before the options are.
    fn parse(
        db: &'d mut Db,
        words: Args,
        name: &str,
        operation: Operation,
        output: Output,
    ) -> Outcome<Self> {
        let count @ 1.. = words[0].integer()? else {
            return Err(format!("ERR at least 1 input key is needed for '{name}' command").into());
        };
        let (keys, options) = words[1..].split_at_checked(count as usize).ok_or(Stop::SYNTAX)?;
        let sources = db.entries(keys).into_iter().map(|entry| Ok((Source::of(entry)?, 1.0)));
        let sources = sources.collect::<Outcome<_>>()?;
        let mut query = Self { operation, sources, aggregate: SUM, with_scores: false, limit: 0 };
        query.read_options(Words(options), output)?;
        if operation != Operation::Difference {
            query.sources.sort_by_key(|(source, _)| source.len());
        }
        Ok(query)
    }

    fn read_options(&mut self, mut words: Words, output: Output) -> Outcome {
        let combines_scores = self.operation != Operation::Difference && output != Output::Count;
        while let Some(option) = words.option() {
            match &*option {
                b"weights" if combines_scores && words.0.len() >= self.sources.len() => {
                    for (_, weight) in &mut self.sources {
                        *weight = parse_double(words.value()?)
                            .ok_or(Stop::error("ERR weight value is not a float"))?;
                    }
                }
                b"aggregate" if combines_scores => {
                    self.aggregate = match &*words.value()?.keyword() {
                        b"sum" => SUM,
                        b"min" => MIN,
                        b"max" => MAX,
                        _ => return Err(Stop::SYNTAX),
                    };
                }
                b"withscores" if output == Output::Reply => self.with_scores = true,
                b"limit" if output == Output::Count => {
                    let negative = Stop::error("ERR LIMIT can't be negative");
                    self.limit = words.value()?.count_from(0, negative)?;
                }
                _ => return Err(Stop::SYNTAX),
            }
        }
        Ok(())
    }

    /// The result, in no particular order.
    fn run(&self) -> Vec<Element<'d>> {
        match self.operation {
            Operation::Union => self.union(),
            Operation::Intersection => self.intersection().collect(),
            Operation::Difference => self.difference(),
        }
    }

    fn union(&self) -> Vec<Element<'d>> {
        let largest = self.sources.last().map_or(0, |(source, _)| source.len());
        let mut scores = AHashMap::with_capacity(largest);
        for &(source, weight) in &self.sources {
            source.elements().for_each(|Element { member, score }| {
                let score = zero_if_nan(score * weight);
                let combine = |total: &mut f64| *total = (self.aggregate)(*total, score);
                scores.entry(member).and_modify(combine).or_insert(score);
            });
        }
        scores.into_iter().map(|(member, score)| Element { member, score }).collect()
    }

    fn intersection(&self) -> impl Iterator<Item = Element<'d>> {
        let ((smallest, weight), others) = (self.sources[0], &self.sources[1..]);
        smallest.elements().filter_map(move |Element { member, score }| {
            let combine = |total, &(other, weight): &(Source, f64)| {
                Some((self.aggregate)(total, other.score(member)? * weight))
            };
            let score = others.iter().try_fold(zero_if_nan(score * weight), combine)?;
            Some(Element { member, score })
        })
    }

    /// Reads through the sources that are smaller than the first, and looks into the others, so
    /// that the work is never more than the sum of their sizes.
    fn difference(&self) -> Vec<Element<'d>> {
        let (first, others) = (self.sources[0].0, self.sources[1..].iter().map(|it| it.0));
        let (smaller, larger): (Vec<_>, Vec<_>) = others.partition(|it| it.len() < first.len());
        let excluded = smaller.into_iter().flat_map(Source::elements).map(|it| it.member);
        let excluded: AHashSet<Item> = excluded.collect();
        let is_kept = |member| {
            !excluded.contains(&member) && larger.iter().all(|it| it.score(member).is_none())
        };
        first.elements().filter(|it| is_kept(it.member)).collect()
    }
}
