//! Taking members from either end, with or without waiting for them.

use super::{Listing, event};
use crate::command::{Argument, MultiPop, Outcome, Stop, Wait};
use crate::engine::values::SortedSet;
use crate::engine::values::sorted_set::Direction::{self, Ascending, Descending};
use crate::engine::{Db, Kind};
use crate::resp::{Args, Reply};

pub fn zpopmin(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    zpop(db, args, reply, Ascending)
}

pub fn zpopmax(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    zpop(db, args, reply, Descending)
}

fn zpop(db: &mut Db, args: Args, reply: &mut Reply, direction: Direction) -> Outcome {
    let (count, listing) = match args[2..] {
        [] => (1, Listing::Flat),
        [count] => (count.count_from(0, Stop::NOT_POSITIVE)?, Listing::usual(true, reply)),
        _ => return Err(Stop::SYNTAX),
    };
    let begin = |_: &[u8], len, reply: &mut Reply| listing.begin(len, reply);
    if !(Pop { direction, count, listing }).run(db, &args[1..2], reply, begin)? {
        reply.array(0);
    }
    Ok(())
}

pub fn bzpopmin(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    bzpop(db, args, reply, Ascending)
}

pub fn bzpopmax(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    bzpop(db, args, reply, Descending)
}

fn bzpop(db: &mut Db, args: Args, reply: &mut Reply, direction: Direction) -> Outcome {
    let keys = 1..args.len() - 1;
    let timeout = args[keys.end].timeout(db.now)?;
    let pop = Pop { direction, count: 1, listing: Listing::Flat };
    let found = pop.run(db, &args[keys.clone()], reply, |key, _, reply| {
        reply.array(3);
        reply.bulk(key);
    })?;
    if found { Ok(()) } else { Err(Wait::new(keys, Kind::SortedSet, timeout).into()) }
}

pub fn zmpop(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    if !pop_many(db, args, reply, &MultiPop::parse(args, 1, parse_end)?)? {
        reply.null_array();
    }
    Ok(())
}

pub fn bzmpop(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let request = MultiPop::parse(args, 2, parse_end)?;
    let timeout = args[1].timeout(db.now)?;
    let found = pop_many(db, args, reply, &request)?;
    if found { Ok(()) } else { Err(Wait::new(request.keys, Kind::SortedSet, timeout).into()) }
}

fn parse_end(word: &[u8]) -> Outcome<Direction> {
    match &*word.keyword() {
        b"min" => Ok(Ascending),
        b"max" => Ok(Descending),
        _ => Err(Stop::SYNTAX),
    }
}

fn pop_many(
    db: &mut Db,
    args: Args,
    reply: &mut Reply,
    request: &MultiPop<Direction>,
) -> Outcome<bool> {
    let pop = Pop { direction: request.end, count: request.count, listing: Listing::Pairs };
    pop.run(db, &args[request.keys.clone()], reply, |key, len, reply| {
        reply.array(2);
        reply.bulk(key);
        reply.array(len);
    })
}

struct Pop {
    direction: Direction,
    count: usize,
    listing: Listing,
}

impl Pop {
    /// Pops from the first of the keys that is there, and tells whether any was. `begin` is given
    /// that key and the number of elements, to write what comes before them.
    fn run(
        self,
        db: &mut Db,
        keys: Args,
        reply: &mut Reply,
        begin: impl FnOnce(&[u8], usize, &mut Reply),
    ) -> Outcome<bool> {
        for key in keys {
            let Some(mut set) = db.edit::<SortedSet>(key)? else { continue };
            let name = if self.direction == Ascending { "zpopmin" } else { "zpopmax" };
            set.change(event(name), |set| {
                let ranks = self.direction.ranks(0..self.count.min(set.len()), set.len());
                begin(key, ranks.len(), reply);
                set.drain(ranks, self.direction, |element| self.listing.write(element, reply))
            });
            set.journal_as(|_, draft| {
                let (name, mut digits) = (name.as_bytes(), itoa::Buffer::new());
                draft.add(&[name, key, digits.format(self.count).as_bytes()]);
            });
            return Ok(true);
        }
        Ok(false)
    }
}
