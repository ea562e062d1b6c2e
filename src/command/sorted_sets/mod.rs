//! Sorted sets: the table, the commands on single members, and what the others share.

mod add;
mod algebra;
mod pop;
mod range;

use rand::{Rng, RngExt};

pub use self::add::{Conditions, add_members};
use self::add::{zadd, zincrby};
use self::algebra::{zdiff, zdiffstore, zinter, zintercard, zinterstore, zunion, zunionstore};
use self::pop::{bzmpop, bzpopmax, bzpopmin, zmpop, zpopmax, zpopmin};
use self::range::{
    zcount, zlexcount, zrange, zrangebylex, zrangebyscore, zrangestore, zremrangebylex,
    zremrangebyrank, zremrangebyscore, zrevrange, zrevrangebylex, zrevrangebyscore,
};
use super::pick::{Pool, pick};
use super::{Argument, Command, Keys, Outcome, ReplyExt, Stop, commands, scan_collection};
use crate::engine::values::sorted_set::{Direction, Element};
use crate::engine::values::{Item, SortedSet, Value};
use crate::engine::{Class, Db, Event};
use crate::number::{DoubleText, format_significant};
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "zadd",             -4, WRITE | GROWS | FAST,    Keys::FIRST,           zadd,              "Adds members, or changes their scores";
    "zincrby",           4, WRITE | GROWS | FAST,    Keys::FIRST,           zincrby,           "Adds to a member's score";
    "zrem",             -3, WRITE | FAST,            Keys::FIRST,           zrem,              "Removes members";
    "zcard",             2, READ | FAST,             Keys::FIRST,           zcard,             "Counts the members";
    "zscore",            3, READ | FAST,             Keys::FIRST,           zscore,            "Returns a member's score";
    "zmscore",          -3, READ | FAST,             Keys::FIRST,           zmscore,           "Returns the scores of several members";
    "zrank",            -3, READ | FAST,             Keys::FIRST,           zrank,             "Returns a member's rank from the lowest";
    "zrevrank",         -3, READ | FAST,             Keys::FIRST,           zrevrank,          "Returns a member's rank from the highest";
    "zrandmember",      -2, READ,                    Keys::FIRST,           pick::<SortedSet>, "Returns members at random";
    "zscan",            -3, READ,                    Keys::FIRST,           zscan,             "Walks the members and scores a page at a time";
    "zcount",            4, READ | FAST,             Keys::FIRST,           zcount,            "Counts the members between two scores";
    "zlexcount",         4, READ | FAST,             Keys::FIRST,           zlexcount,         "Counts the members between two names";
    "zrange",           -4, READ,                    Keys::FIRST,           zrange,            "Returns a range by rank, score or name";
    "zrangestore",      -5, WRITE | GROWS,           Keys::FIRST_TWO,       zrangestore,       "Stores a range by rank, score or name";
    "zrevrange",        -4, READ,                    Keys::FIRST,           zrevrange,         "Returns a range by rank, highest first";
    "zrangebyscore",    -4, READ,                    Keys::FIRST,           zrangebyscore,     "Returns a range by score";
    "zrevrangebyscore", -4, READ,                    Keys::FIRST,           zrevrangebyscore,  "Returns a range by score, highest first";
    "zrangebylex",      -4, READ,                    Keys::FIRST,           zrangebylex,       "Returns a range by name";
    "zrevrangebylex",   -4, READ,                    Keys::FIRST,           zrevrangebylex,    "Returns a range by name, highest first";
    "zremrangebyrank",   4, WRITE,                   Keys::FIRST,           zremrangebyrank,   "Removes a range by rank";
    "zremrangebyscore",  4, WRITE,                   Keys::FIRST,           zremrangebyscore,  "Removes a range by score";
    "zremrangebylex",    4, WRITE,                   Keys::FIRST,           zremrangebylex,    "Removes a range by name";
    "zpopmin",          -2, WRITE | FAST,            Keys::FIRST,           zpopmin,           "Takes the lowest members";
    "zpopmax",          -2, WRITE | FAST,            Keys::FIRST,           zpopmax,           "Takes the highest members";
    "zmpop",            -4, WRITE,                   Keys::Counted(1),      zmpop,             "Takes members from the first sorted set that has any";
    "bzpopmin",         -3, WRITE | BLOCKING | FAST, Keys::Range(1, -2, 1), bzpopmin,          "Takes the lowest member, or waits for one";
    "bzpopmax",         -3, WRITE | BLOCKING | FAST, Keys::Range(1, -2, 1), bzpopmax,          "Takes the highest member, or waits for one";
    "bzmpop",           -5, WRITE | BLOCKING,        Keys::Counted(2),      bzmpop,            "Takes members from the first sorted set that has any, or waits";
    "zunion",           -3, READ,                    Keys::Counted(1),      zunion,            "Returns the members that are in any of the sets";
    "zinter",           -3, READ,                    Keys::Counted(1),      zinter,            "Returns the members that are in all of the sets";
    "zdiff",            -3, READ,                    Keys::Counted(1),      zdiff,             "Returns the members that are in the first set only";
    "zintercard",       -3, READ,                    Keys::Counted(1),      zintercard,        "Counts the members that are in all of the sets";
    "zunionstore",      -4, WRITE | GROWS,           Keys::FirstAndCounted, zunionstore,       "Stores the members that are in any of the sets";
    "zinterstore",      -4, WRITE | GROWS,           Keys::FirstAndCounted, zinterstore,       "Stores the members that are in all of the sets";
    "zdiffstore",       -4, WRITE | GROWS,           Keys::FirstAndCounted, zdiffstore,        "Stores the members that are in the first set only";
};

const fn event(name: &'static str) -> Event {
    Event(Class::SORTED_SET, name)
}

fn zrem(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let remove = |set: &mut SortedSet| args[2..].iter().filter(|it| set.remove(it)).count();
    reply.count(
        db.edit::<SortedSet>(args[1])?.map_or(0, |mut set| set.change(event("zrem"), remove)),
    );
    Ok(())
}

fn zcard(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.get(args[1])?.map_or(0, SortedSet::len));
    Ok(())
}

fn zscore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    write_score(db.get::<SortedSet>(args[1])?.and_then(|set| set.score(args[2])), reply);
    Ok(())
}

fn zmscore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let set = db.get::<SortedSet>(args[1])?;
    reply.array(args.len() - 2);
    args[2..].iter().for_each(|member| write_score(set.and_then(|it| it.score(member)), reply));
    Ok(())
}

fn zrank(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    rank(db, args, reply, "zrank", Direction::Ascending)
}

fn zrevrank(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    rank(db, args, reply, "zrevrank", Direction::Descending)
}

fn rank(db: &mut Db, args: Args, reply: &mut Reply, name: &str, direction: Direction) -> Outcome {
    let with_score = match args[3..] {
        [] => false,
        [option] if option.is("withscore") => true,
        [_] => return Err(Stop::SYNTAX),
        _ => return Err(Stop::arity(name)),
    };
    let found = db.get::<SortedSet>(args[1])?.and_then(|set| {
        let (rank, score) = set.rank_and_score(args[2])?;
        Some((direction.ranks(rank..rank + 1, set.len()).start, score))
    });
    match (found, with_score) {
        (None, false) => reply.null(),
        (None, true) => reply.null_array(),
        (Some((rank, _)), false) => reply.count(rank),
        (Some((rank, score)), true) => {
            reply.array(2);
            reply.count(rank);
            reply.double(score);
        }
    }
    Ok(())
}

fn zscan(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    scan_collection(db, args, reply, |set: &SortedSet, page| {
        let mut text = Vec::new();
        set.scan(page.scan.cursor, page.scan.count, |Element { member, score }| {
            if !page.offer(member) {
                return;
            }
            // Here alone Redis writes the scores of a large set with all 17 digits.
            if set.is_packed() {
                page.add(Item::Bytes(DoubleText::default().format(score)));
            } else {
                text.clear();
                format_significant(score, 17, &mut text);
                page.add(Item::Bytes(&text));
            }
        })
    })
}

impl Pool for SortedSet {
    type Detail<'a> = f64;

    const WITH_DETAILS: Option<&'static str> = Some("withscores");

    fn size(&self) -> usize {
        self.len()
    }

    fn is_sequential(&self) -> bool {
        self.is_packed()
    }

    fn elements(&self) -> impl Iterator<Item = (Item<'_>, f64)> {
        self.iter().map(|it| (it.member, it.score))
    }

    fn draw(&self, rng: &mut impl Rng) -> Option<(Item<'_>, f64)> {
        let rank = rng.random_range(0..self.len().max(1));
        self.iter_from_rank(rank).next().map(|it| (it.member, it.score))
    }

    fn write_detail(score: f64, reply: &mut Reply) {
        reply.double(score);
    }
}

/// Ends a command that stores its result: an empty one removes the key.
pub fn store(db: &mut Db, key: &[u8], set: SortedSet, name: &'static str, reply: &mut Reply) {
    reply.count(set.len());
    if set.is_empty() {
        db.remove(key);
    } else {
        db.insert(key, set.into_entry(), event(name));
    }
}

fn write_score(score: Option<f64>, reply: &mut Reply) {
    match score {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

/// How a reply lists elements.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Listing {
    Members,
    /// Members and scores in turn.
    Flat,
    /// An array of two for each.
    Pairs,
}

impl Listing {
    fn usual(with_scores: bool, reply: &Reply) -> Self {
        match (with_scores, reply.is_resp3()) {
            (false, _) => Self::Members,
            (true, false) => Self::Flat,
            (true, true) => Self::Pairs,
        }
    }

    fn begin(self, len: usize, reply: &mut Reply) {
        reply.array(if self == Self::Flat { 2 * len } else { len });
    }

    #[inline]
    fn write(self, element: Element, reply: &mut Reply) {
        if self == Self::Pairs {
            reply.array(2);
        }
        reply.item(element.member);
        if self != Self::Members {
            reply.double(element.score);
        }
    }
}
