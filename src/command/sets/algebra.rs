//! Intersections, unions and differences. A missing key is an empty set.
//!
//! Members are taken in the order in which Redis takes them, since that decides the encoding of a
//! stored result, and the order of a small one.

use std::cmp::Reverse;

use super::write_set;
use crate::command::{Argument, Outcome, ReplyExt, Stop, Words};
use crate::engine::values::{Item, Limits, Set, Value};
use crate::engine::{Class, Db, Event};
use crate::resp::{Args, Reply};

type Operands<'d> = Vec<Option<&'d Set>>;

pub fn sinter(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    write_members(intersection(operands(db, &args[1..])?), reply);
    Ok(())
}

pub fn sintercard(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let count = args[1].count_from(1, Stop::error("ERR numkeys should be greater than 0"))?;
    let too_many = Stop::error("ERR Number of keys can't be greater than number of args");
    let (keys, options) = args[2..].split_at_checked(count).ok_or(too_many)?;
    let (mut words, mut limit) = (Words(options), 0);
    while words.accept("limit") {
        limit = words.value()?.count_from(0, Stop::error("ERR LIMIT can't be negative"))?;
    }
    words.end()?;
    let limit = if limit == 0 { usize::MAX } else { limit };
    reply.count(intersection(operands(db, keys)?).take(limit).count());
    Ok(())
}

pub fn sinterstore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    store(db, args, reply, "sinterstore", |sets, limits| {
        Set::of_distinct(args[1], &intersection(sets).collect::<Vec<_>>(), limits)
    })
}

pub fn sunion(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let limits = db.limits();
    let sets = operands(db, &args[1..])?;
    write_set(&union(scratch_for(&sets), &sets, &limits), reply);
    Ok(())
}

pub fn sunionstore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    store(db, args, reply, "sunionstore", |sets, limits| union(Set::empty(args[1]), &sets, limits))
}

pub fn sdiff(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let limits = db.limits();
    let sets = operands(db, &args[1..])?;
    if is_worth_copying(&sets) {
        write_set(&subtract(scratch_for(&sets), &sets, &limits), reply);
    } else {
        write_members(difference(&sets), reply);
    }
    Ok(())
}

pub fn sdiffstore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    store(db, args, reply, "sdiffstore", |sets, limits| {
        let mut result = Set::empty(args[1]);
        if is_worth_copying(&sets) {
            return subtract(result, &sets, limits);
        }
        difference(&sets).for_each(|member| _ = result.insert(member, limits));
        result
    })
}

fn operands<'d>(db: &'d mut Db, keys: Args) -> Outcome<Operands<'d>> {
    db.entries(keys).into_iter().map(|entry| Ok(entry.map(Set::of).transpose()?)).collect()
}

/// The whole of a request of the form `destination key...`.
fn store(
    db: &mut Db,
    args: Args,
    reply: &mut Reply,
    event: &'static str,
    combine: impl FnOnce(Operands, &Limits) -> Set,
) -> Outcome {
    let limits = db.limits();
    let result = combine(operands(db, &args[2..])?, &limits);
    reply.count(result.len());
    if result.is_empty() {
        db.remove(args[1]);
    } else {
        db.insert(args[1], result.into_entry(), Event(Class::SET, event));
    }
    Ok(())
}

fn write_members<'a>(members: impl Iterator<Item = Item<'a>>, reply: &mut Reply) {
    let mark = reply.mark();
    let len = members.map(|member| reply.item(member)).count();
    reply.insert_at(mark, |reply| reply.set(len));
}

/// A set in which to work out a reply. That of intsets comes out sorted.
fn scratch_for(sets: &Operands) -> Set {
    if sets.iter().flatten().all(|set| set.is_intset()) { Set::empty(&[]) } else { Set::table(&[]) }
}

/// Those of the sets that are there, each once, so that naming one again costs next to nothing.
fn distinct<'d>(sets: &[Option<&'d Set>]) -> Vec<&'d Set> {
    let mut seen = ahash::AHashSet::new();
    let is_first = |set: &&Set| sets.len() <= 2 || seen.insert(std::ptr::from_ref(*set));
    sets.iter().flatten().copied().filter(is_first).collect()
}

/// Goes through the smallest set, and asks the smaller of the others first, as the likelier to say no.
fn intersection(sets: Operands<'_>) -> impl Iterator<Item = Item<'_>> {
    let mut others = if sets.iter().all(Option::is_some) { distinct(&sets) } else { Vec::new() };
    others.sort_by_key(|set| set.len());
    let smallest = (!others.is_empty()).then(|| others.remove(0));
    let is_common = move |member: &Item| others.iter().all(|set| set.contains(*member));
    smallest.into_iter().flat_map(Set::iter).filter(is_common)
}

fn union(mut result: Set, sets: &[Option<&Set>], limits: &Limits) -> Set {
    distinct(sets).into_iter().flat_map(Set::iter).for_each(|it| _ = result.insert(it, limits));
    result
}

/// Goes through the first set, and asks the larger of the others first, as the likelier to say yes.
fn difference<'d>(sets: &Operands<'d>) -> impl Iterator<Item = Item<'d>> {
    let mut others = distinct(&sets[1..]);
    others.sort_by_key(|set| Reverse(set.len()));
    let first = sets[0].filter(|_| !is_first_repeated(sets));
    let is_own = move |member: &Item| !others.iter().any(|set| set.contains(*member));
    first.into_iter().flat_map(Set::iter).filter(is_own)
}

/// The difference, by copying the first set and removing the others' members from that.
fn subtract(result: Set, sets: &Operands, limits: &Limits) -> Set {
    let mut result = union(result, &sets[..1], limits);
    distinct(&sets[1..]).into_iter().flat_map(Set::iter).for_each(|it| _ = result.remove(it));
    result
}

/// Whether [`subtract`] is less work than [`difference`], as it is when the others are many and small.
fn is_worth_copying(sets: &Operands) -> bool {
    let lens = || sets.iter().flatten().map(|set| set.len());
    let questions = sets[0].map_or(0, Set::len).saturating_mul(lens().count());
    questions / 2 > lens().sum() && !is_first_repeated(sets)
}

fn is_first_repeated(sets: &Operands) -> bool {
    sets[0].is_some_and(|first| sets[1..].iter().flatten().any(|&set| std::ptr::eq(set, first)))
}
