//! Reading, storing, counting and removing a range. However it is given, it comes down to ranks.

use std::ops::Range;

use super::{Listing, event, store};
use crate::command::{Argument, Outcome, Stop, Words, index_range};
use crate::engine::Db;
use crate::engine::values::SortedSet;
use crate::engine::values::sorted_set::Direction::{self, Ascending, Descending};
use crate::engine::values::sorted_set::{Cut, Element};
use crate::resp::{Args, Reply, until_zero};

#[derive(Clone, Copy, PartialEq, Eq)]
enum By {
    Rank,
    Score,
    Name,
}

#[derive(Clone, Copy)]
enum Bounds<'a> {
    /// Both included, and counted in the reader's direction.
    Indexes(i64, i64),
    Cuts(Cut<'a>, Cut<'a>),
}

impl<'a> Bounds<'a> {
    /// The two words are in the order in which a reader meets them.
    fn parse(by: By, first: &'a [u8], last: &'a [u8], direction: Direction) -> Outcome<Self> {
        let (min, max) = if direction == Ascending { (first, last) } else { (last, first) };
        Ok(match by {
            By::Rank => Self::Indexes(first.integer()?, last.integer()?),
            By::Score => Self::Cuts(score_cut(min, false)?, score_cut(max, true)?),
            By::Name => Self::Cuts(name_cut(min, false)?, name_cut(max, true)?),
        })
    }

    fn all_ranks(self, set: &SortedSet) -> Range<usize> {
        self.ranks(set, Ascending, usize::MAX)
    }

    /// As [`SortedSet::ranks`].
    fn ranks(self, set: &SortedSet, direction: Direction, enough: usize) -> Range<usize> {
        match self {
            Self::Indexes(start, stop) => {
                direction.ranks(index_range(start, stop, set.len()), set.len())
            }
            Self::Cuts(min, max) => set.ranks(min, max, direction, enough),
        }
    }
}

/// Unlike a score, a bound may overflow, and is zero if it is empty.
fn score_cut(word: &[u8], is_max: bool) -> Outcome<Cut<'_>> {
    let (is_excluded, number) = word.strip_prefix(b"(").map_or((false, word), |it| (true, it));
    let score = match until_zero(number) {
        [] => Some(0.0),
        number => str::from_utf8(number).ok().and_then(|it| it.parse::<f64>().ok()),
    };
    let score =
        score.filter(|it| !it.is_nan()).ok_or(Stop::error("ERR min or max is not a float"))?;
    Ok(match score {
        _ if is_excluded == is_max => Cut::BelowScore(score),
        f64::INFINITY => Cut::AboveAll,
        _ => Cut::AboveScore(score),
    })
}

fn name_cut(word: &[u8], is_max: bool) -> Outcome<Cut<'_>> {
    match (word, is_max) {
        // Redis reads these two as C strings.
        ([b'-'] | [b'-', 0, ..], _) => Ok(Cut::BelowAll),
        ([b'+'] | [b'+', 0, ..], _) => Ok(Cut::AboveAll),
        ([b'[', name @ ..], false) | ([b'(', name @ ..], true) => Ok(Cut::BelowMember(name)),
        ([b'[', name @ ..], true) | ([b'(', name @ ..], false) => Ok(Cut::AboveMember(name)),
        _ => Err(Stop::error("ERR min or max not valid string range item")),
    }
}

/// What the name of a command has settled. What it has not is open to options.
#[derive(Clone, Copy, Default)]
struct Form {
    by: Option<By>,
    direction: Option<Direction>,
    stores: bool,
}

impl Form {
    fn fixed(by: By, direction: Direction) -> Self {
        Self { by: Some(by), direction: Some(direction), stores: false }
    }
}

struct Query<'a> {
    bounds: Bounds<'a>,
    direction: Direction,
    with_scores: bool,
    /// A negative offset leaves nothing, and a negative count leaves all.
    offset: i64,
    count: i64,
}

impl<'a> Query<'a> {
    /// Reads the words after the source's key.
    fn parse(words: Args<'a>, Form { mut by, mut direction, stores }: Form) -> Outcome<Self> {
        let (mut with_scores, mut offset, mut count) = (false, 0, -1);
        let mut words = Words(words);
        let [first, last] = words.values()?;
        while let Some(option) = words.option() {
            match &*option {
                b"withscores" if !stores => with_scores = true,
                b"limit" => {
                    let limit = words.values::<2>()?;
                    (offset, count) = (limit[0].integer()?, limit[1].integer()?);
                }
                b"rev" if direction.is_none() => direction = Some(Descending),
                b"byscore" if by.is_none() => by = Some(By::Score),
                b"bylex" if by.is_none() => by = Some(By::Name),
                _ => return Err(Stop::SYNTAX),
            }
        }
        let (by, direction) = (by.unwrap_or(By::Rank), direction.unwrap_or(Ascending));
        match by {
            By::Rank if count != -1 => Err(Stop::error(
                "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
            )),
            By::Name if with_scores => Err(Stop::error(
                "ERR syntax error, WITHSCORES not supported in combination with BYLEX",
            )),
            _ => {
                let bounds = Bounds::parse(by, first, last, direction)?;
                let offset = if by == By::Rank { 0 } else { offset };
                Ok(Self { bounds, direction, with_scores, offset, count })
            }
        }
    }

    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let [offset, count] =
            [self.offset, self.count].map(|it| it.try_into().unwrap_or(usize::MAX));
        let all = self.bounds.ranks(set, self.direction, offset.saturating_add(count));
        let skipped = offset.min(all.len());
        let taken = count.min(all.len() - skipped);
        let within = self.direction.ranks(skipped..skipped + taken, all.len());
        all.start + within.start..all.start + within.end
    }
}

pub fn zrange(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    read(db, args, reply, Form::default())
}

pub fn zrevrange(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    read(db, args, reply, Form::fixed(By::Rank, Descending))
}

pub fn zrangebyscore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    read(db, args, reply, Form::fixed(By::Score, Ascending))
}

pub fn zrevrangebyscore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    read(db, args, reply, Form::fixed(By::Score, Descending))
}

pub fn zrangebylex(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    read(db, args, reply, Form::fixed(By::Name, Ascending))
}

pub fn zrevrangebylex(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    read(db, args, reply, Form::fixed(By::Name, Descending))
}

fn read(db: &mut Db, args: Args, reply: &mut Reply, form: Form) -> Outcome {
    let query = Query::parse(&args[2..], form)?;
    let Some(set) = db.get::<SortedSet>(args[1])? else {
        reply.array(0);
        return Ok(());
    };
    let (ranks, listing) = (query.ranks(set), Listing::usual(query.with_scores, reply));
    listing.begin(ranks.len(), reply);
    set.visit(ranks, query.direction, |element| listing.write(element, reply));
    Ok(())
}

pub fn zrangestore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let query = Query::parse(&args[3..], Form { stores: true, ..Form::default() })?;
    let (packing, mut elements) = (db.limits().sorted_set, Vec::new());
    if let Some(source) = db.get::<SortedSet>(args[2])? {
        let ranks = query.ranks(source);
        elements.reserve_exact(ranks.len());
        source.visit(ranks, query.direction, |element| elements.push(element));
    }
    if let Bounds::Cuts(..) = query.bounds {
        // Redis packs such a range for as long as it can, which takes the sign off a negative zero.
        let is_short = |it: &&mut Element| it.member_len() <= packing.max_value_bytes;
        let packed = elements.iter_mut().take(packing.max_entries).take_while(is_short);
        packed.for_each(|element| element.score += 0.0);
    }
    let set = SortedSet::of_elements(args[1], &mut elements, packing);
    store(db, args[1], set, "zrangestore", reply);
    Ok(())
}

pub fn zcount(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    count(db, args, reply, By::Score)
}

pub fn zlexcount(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    count(db, args, reply, By::Name)
}

fn count(db: &mut Db, args: Args, reply: &mut Reply, by: By) -> Outcome {
    let bounds = Bounds::parse(by, args[2], args[3], Ascending)?;
    reply.count(db.get(args[1])?.map_or(0, |set| bounds.all_ranks(set).len()));
    Ok(())
}

pub fn zremrangebyrank(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    remove(db, args, reply, By::Rank, "zremrangebyrank")
}

pub fn zremrangebyscore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    remove(db, args, reply, By::Score, "zremrangebyscore")
}

pub fn zremrangebylex(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    remove(db, args, reply, By::Name, "zremrangebylex")
}

fn remove(db: &mut Db, args: Args, reply: &mut Reply, by: By, name: &'static str) -> Outcome {
    let bounds = Bounds::parse(by, args[2], args[3], Ascending)?;
    let remove = |set: &mut SortedSet| set.remove_ranks(bounds.all_ranks(set));
    reply
        .count(db.edit::<SortedSet>(args[1])?.map_or(0, |mut set| set.change(event(name), remove)));
    Ok(())
}
