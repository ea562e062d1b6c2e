//! SORT. The elements are copied out first, since each lookup of a pattern may change the keyspace
//! by expiring a key. Texts are compared by their bytes, as in the C locale. As in
//! Redis, a weight ends at a zero byte, other than a text that is sorted for a STORE.

mod request;

use std::cmp::Ordering;
use std::ops::Range;

use super::{Command, Keys, MAX_REPLY_BYTES, Outcome, ReplyExt, Stop, commands, effects};
use crate::engine::values::{End, Item, List, Set, SortedSet, Value};
use crate::engine::{Class, Db, Entry, Event};
use crate::number::parse_double;
use crate::resp::{Args, Reply, until_zero};
use request::{Pattern, Request, store_position};

pub const COMMANDS: &[Command] = commands! {
    "sort",    -2, WRITE | GROWS | ALONE, Keys::FirstAnd(store_position), sort,    "Sorts a list, set or sorted set";
    "sort_ro", -2, READ | ALONE,          Keys::FIRST,                    sort_ro, "Does SORT, without STORE";
};

/// About what a reply spends on a value besides its text.
const FRAME_BYTES: usize = 8;

const TOO_HEAVY: Stop = Stop::error("ERR the values to sort by are larger than 1 GB in all");

fn sort(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    run(db, args[1], Request::parse(&args[2..], true)?, reply)
}

fn sort_ro(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    run(db, args[1], Request::parse(&args[2..], false)?, reply)
}

fn run(db: &mut Db, key: &[u8], mut request: Request, reply: &mut Reply) -> Outcome {
    let (mut table, must_repeat) = (Table::default(), db.in_script || request.store.is_some());
    if let Some(entry) = db.entry(key) {
        // A set's own order would differ on a replica.
        if request.keeps_order && must_repeat && Set::of(entry).is_ok() {
            (request.keeps_order, request.alphabetic, request.by) = (false, true, None);
        }
        table.load(entry, &request)?;
    }
    match (request.keeps_order, request.alphabetic) {
        (true, _) => {}
        (false, true) => table.sort_by_text(db, &request)?,
        (false, false) => table.sort_by_number(db, &request)?,
    }
    let count = table.rows.len().saturating_mul(request.gets.len());
    if count > MAX_REPLY_BYTES / FRAME_BYTES {
        return Err(Stop::REPLY_TOO_LARGE);
    }
    let Some(target) = request.store else {
        reply.array(count);
        return table.emit(db, &request.gets, |value| reply.item_or_null(value));
    };
    let (mut list, limits, mut digits) = (List::large(target), db.limits(), itoa::Buffer::new());
    table.emit(db, &request.gets, |value| {
        list.push(End::Right, &[value.map_or(&[], |it| it.text(&mut digits))], &limits);
    })?;
    if list.is_empty() {
        db.remove(target);
    } else {
        list.pack_if_small(&limits);
        db.insert(target, list.into_entry(), Event(Class::LIST, "sortstore"));
    }
    effects::stored_list(db, target);
    reply.count(count);
    Ok(())
}

/// The elements, and their texts end to end.
#[derive(Default)]
struct Table {
    rows: Vec<Range<usize>>,
    texts: Vec<u8>,
}

type Weighed<Weight> = (Weight, Range<usize>);

impl Table {
    /// Takes all the elements, or only those that are wanted if they are in order already.
    fn load(&mut self, entry: &Entry, request: &Request) -> Outcome {
        let from = if request.keeps_order && request.descending { End::Right } else { End::Left };
        let wanted = |len| if request.keeps_order { request.window(len) } else { 0..len };
        let span = |len| {
            let Range { start, end } = wanted(len);
            from.pick(start..end, len - end..len - start)
        };
        if let Ok(list) = List::of(entry) {
            self.extend(list.items(span(list.len()), from));
        } else if let Ok(set) = SortedSet::of(entry) {
            let ranks = span(set.len());
            self.extend(set.iter_from_rank(ranks.start).members().take(ranks.len()));
            if from == End::Right {
                self.rows.reverse();
            }
        } else {
            let set = Set::of(entry)?;
            let Range { start, end } = wanted(set.len());
            self.extend(set.iter().take(end).skip(start));
        }
        Ok(())
    }

    fn extend<'a>(&mut self, items: impl Iterator<Item = Item<'a>>) {
        items.for_each(|item| self.rows.push(append(&mut self.texts, item)));
    }

    /// Leaves the wanted rows, in the order of their numbers and then of their texts.
    fn sort_by_number(&mut self, db: &mut Db, request: &Request) -> Outcome {
        let rows = self.weigh(db, request, score)?;
        let text = |row: &Range<usize>| &self.texts[row.clone()];
        self.rows = arrange(rows, request, |(one, a), (other, b)| {
            request.directed(one.total_cmp(other).then_with(|| text(a).cmp(text(b))))
        });
        Ok(())
    }

    /// Leaves the wanted rows, in order. Those of equal weight stay in the order that they had.
    fn sort_by_text(&mut self, db: &mut Db, request: &Request) -> Outcome {
        let mut weights = Vec::new();
        let rows = self.weigh(db, request, |weight| {
            let weight = weight.map(|weight| match weight {
                Item::Bytes(text) if request.store.is_none() => Item::Bytes(until_zero(text)),
                whole => whole,
            });
            let weight = weight.map(|weight| append(&mut weights, weight));
            (weights.len() <= MAX_REPLY_BYTES).then_some(weight).ok_or(TOO_HEAVY)
        })?;
        let text = |weight: &Option<Range<usize>>| weight.clone().map(|it| &weights[it]);
        self.rows = arrange(rows, request, |(one, a), (other, b)| {
            let as_they_were = (a.start, a.end).cmp(&(b.start, b.end));
            request.directed(text(one).cmp(&text(other))).then(as_they_were)
        });
        Ok(())
    }

    /// Takes the rows, each with what `read` makes of its weight.
    fn weigh<Weight>(
        &mut self,
        db: &mut Db,
        request: &Request,
        mut read: impl FnMut(Option<Item>) -> Outcome<Weight>,
    ) -> Outcome<Vec<Weighed<Weight>>> {
        let (by, mut key) = (request.by.unwrap_or(Pattern::Element), Vec::new());
        let rows = std::mem::take(&mut self.rows).into_iter();
        rows.map(|row| Ok((read(by.look_up(db, &self.texts[row.clone()], &mut key))?, row)))
            .collect()
    }

    /// Gives `take` what each pattern stands for with each row.
    fn emit(&self, db: &mut Db, gets: &[Pattern], mut take: impl FnMut(Option<Item>)) -> Outcome {
        let (mut key, mut spent) = (Vec::new(), 0);
        for row in &self.rows {
            for get in gets {
                let value = get.look_up(db, &self.texts[row.clone()], &mut key);
                spent += FRAME_BYTES + value.map_or(0, Item::packed_len);
                if spent > MAX_REPLY_BYTES {
                    return Err(Stop::REPLY_TOO_LARGE);
                }
                take(value);
            }
        }
        Ok(())
    }
}

fn append(texts: &mut Vec<u8>, item: Item) -> Range<usize> {
    let start = texts.len();
    texts.extend_from_slice(item.text(&mut itoa::Buffer::new()));
    start..texts.len()
}

/// A missing weight is zero.
fn score(weight: Option<Item>) -> Outcome<f64> {
    let score = match weight.unwrap_or(Item::Integer(0)) {
        Item::Integer(integer) => Some(integer as f64),
        Item::Bytes(text) => parse_double(until_zero(text)),
    };
    // The sum has no negative zero, which `total_cmp` would put first.
    let error = Stop::error("ERR One or more scores can't be converted into double");
    score.map(|score| score + 0.0).ok_or(error)
}

/// The rows that sorting would put within the request's LIMIT. The others are only set aside.
fn arrange<Weight>(
    mut rows: Vec<Weighed<Weight>>,
    request: &Request,
    order: impl Fn(&Weighed<Weight>, &Weighed<Weight>) -> Ordering,
) -> Vec<Range<usize>> {
    let window = request.window(rows.len());
    if window.end < rows.len() {
        rows.select_nth_unstable_by(window.end, &order);
        rows.truncate(window.end);
    }
    if (1..rows.len()).contains(&window.start) {
        rows.select_nth_unstable_by(window.start, &order);
    }
    rows[window.clone()].sort_unstable_by(&order);
    rows.drain(window).map(|(_, row)| row).collect()
}
