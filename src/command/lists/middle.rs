//! Reading and changing a list by index or by value.

use crate::command::{Argument, Outcome, ReplyExt, Stop, Words, index_range};
use crate::engine::values::{End, Item, Limits, List};
use crate::engine::{Class, Db, Edit, Event};
use crate::resp::{Args, Reply};

pub fn llen(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.get(args[1])?.map_or(0, List::len));
    Ok(())
}

pub fn lindex(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    match db.get::<List>(args[1])? {
        Some(list) => reply.item_or_null(index_in(list, args[2])?.map(|index| list.get(index))),
        None => reply.null(),
    }
    Ok(())
}

pub fn lrange(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (start, stop) = (args[2].integer()?, args[3].integer()?);
    let Some(list) = db.get::<List>(args[1])? else {
        reply.array(0);
        return Ok(());
    };
    let range = index_range(start, stop, list.len());
    reply.array(range.len());
    list.items(range, End::Left).for_each(|item| reply.item(item));
    Ok(())
}

pub fn lset(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let limits = db.limits();
    let mut list = db.edit::<List>(args[1])?.ok_or(Stop::NO_SUCH_KEY)?;
    let Some(index) = index_in(&list, args[2])? else {
        decline(list, args[3], &limits);
        return Err(Stop::error("ERR index out of range"));
    };
    list.change(Event(Class::LIST, "lset"), |list| list.set(index, args[3], &limits));
    reply.ok();
    Ok(())
}

pub fn linsert(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (pivot, limits) = (Item::of(args[3]), db.limits());
    let side = match &*args[2].keyword() {
        b"before" => End::Left,
        b"after" => End::Right,
        _ => return Err(Stop::SYNTAX),
    };
    let Some(mut list) = db.edit::<List>(args[1])? else {
        reply.count(0);
        return Ok(());
    };
    let Some(index) = list.iter().position(|item| item == pivot) else {
        decline(list, args[4], &limits);
        reply.integer(-1);
        return Ok(());
    };
    list.change(Event(Class::LIST, "linsert"), |it| it.insert(index, side, args[4], &limits));
    reply.count(list.len());
    Ok(())
}

/// An element that finds no place changes nothing, other than the encoding as it does in Redis.
fn decline(mut list: Edit<List>, text: &[u8], limits: &Limits) {
    list.change_quietly(|list| (false, list.prepare_for(&[text], limits)));
}

pub fn lrem(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let ((from, limit), limits) = (directed(args[2])?, db.limits());
    let remove = |list: &mut List| list.remove_equal(args[3], from, zero_is_all(limit), &limits);
    let list = db.edit::<List>(args[1])?;
    reply.count(list.map_or(0, |mut list| list.change(Event(Class::LIST, "lrem"), remove)));
    Ok(())
}

pub fn ltrim(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    const TRIMMED: Event = Event(Class::LIST, "ltrim");
    let (start, stop, limits) = (args[2].integer()?, args[3].integer()?, db.limits());
    if let Some(mut list) = db.edit::<List>(args[1])? {
        let kept = index_range(start, stop, list.len());
        let cuts_any = kept.len() < list.len();
        let (_, garbage) = list.change(TRIMMED, |list| (cuts_any, list.trim(kept, &limits)));
        garbage.into_iter().for_each(|garbage| list.free_later(garbage));
        if !cuts_any {
            list.announce(TRIMMED);
        }
    }
    reply.ok();
    Ok(())
}

pub fn lpos(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let Search { from, rank, count, reach } = Search::parse(&args[3..])?;
    let (wanted, list) = (Item::of(args[2]), db.get::<List>(args[1])?);
    let len = list.map_or(0, List::len);
    let items = list.into_iter().flat_map(|list| list.items(from.span(reach, len), from));
    let matches = items.enumerate().filter(|(_, item)| *item == wanted).skip(rank - 1);
    let mut indexes = matches.map(|(distance, _)| from.pick(distance, len - 1 - distance));
    if let Some(count) = count {
        let mark = reply.mark();
        let found = indexes.take(count).map(|index| reply.count(index)).count();
        reply.insert_at(mark, |reply| reply.array(found));
    } else if let Some(index) = indexes.next() {
        reply.count(index);
    } else {
        reply.null();
    }
    Ok(())
}

/// LPOS's options.
struct Search {
    from: End,
    /// Which match is the first to be reported, counting from 1.
    rank: usize,
    count: Option<usize>,
    /// How many elements to compare.
    reach: usize,
}

impl Search {
    const ZERO_RANK: Stop = Stop::error(
        "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... \
         or use negative to start from the end of the list",
    );

    fn parse(options: Args) -> Outcome<Self> {
        let mut search = Self { from: End::Left, rank: 1, count: None, reach: usize::MAX };
        let mut words = Words(options);
        while let Some(option) = words.option() {
            let value = words.value()?;
            let limit = |error| value.count_from(0, Stop::error(error)).map(zero_is_all);
            match &*option {
                b"rank" => match directed(value)? {
                    (_, 0) => return Err(Self::ZERO_RANK),
                    rank => (search.from, search.rank) = rank,
                },
                b"count" => search.count = Some(limit("ERR COUNT can't be negative")?),
                b"maxlen" => search.reach = limit("ERR MAXLEN can't be negative")?,
                _ => return Err(Stop::SYNTAX),
            }
        }
        Ok(search)
    }
}

/// A count whose sign says from which end to count.
fn directed(word: &[u8]) -> Outcome<(End, usize)> {
    let count = word.integer_in(-i64::MAX..=i64::MAX)?;
    Ok((if count < 0 { End::Right } else { End::Left }, count.unsigned_abs() as usize))
}

fn zero_is_all(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

/// A negative index counts from the right.
fn index_in(list: &List, word: &[u8]) -> Outcome<Option<usize>> {
    let index = word.integer()?;
    Ok(index_range(index, index, list.len()).next())
}
