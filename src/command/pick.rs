//! Picking at random, for SRANDMEMBER, HRANDFIELD and ZRANDMEMBER.
//!
//! A positive count asks for distinct elements, and every subset of that size is as likely as
//! another. A negative one asks for that many independent draws.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::{Argument, MAX_REPLY_BYTES, Outcome, ReplyExt, Stop, Words};
use crate::engine::Db;
use crate::engine::values::{Item, Value};
use crate::resp::{Args, Reply};

/// A draw costs about as much as passing this many elements.
const DRAW_COST: usize = 6;
/// The reply that an empty string makes.
const MIN_ELEMENT_BYTES: usize = b"$0\r\n\r\n".len();

/// A collection to pick from. Each element is a distinct name and a detail.
pub trait Pool: Value {
    /// A value or a score.
    type Detail<'a>: Copy
    where
        Self: 'a;

    /// The option that asks for details, if there are any.
    const WITH_DETAILS: Option<&'static str>;

    fn size(&self) -> usize;

    /// Whether reaching an element means passing those before it.
    fn is_sequential(&self) -> bool;

    fn elements(&self) -> impl Iterator<Item = (Item<'_>, Self::Detail<'_>)>;

    /// Any element, each as likely as another.
    fn draw(&self, rng: &mut impl Rng) -> Option<(Item<'_>, Self::Detail<'_>)>;

    fn write_detail(detail: Self::Detail<'_>, reply: &mut Reply);
}

/// The whole of a command of the form `key [count [option]]`.
pub fn pick<P: Pool>(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let rng = &mut rand::rng();
    if args.len() == 2 {
        let element = db.get::<P>(args[1])?.and_then(|pool| pool.draw(rng));
        reply.item_or_null(element.map(|(name, _)| name));
        return Ok(());
    }
    let (count, with_details) = parse(&args[2..], P::WITH_DETAILS)?;
    let Some(pool) = db.get::<P>(args[1])? else {
        reply.array(0);
        return Ok(());
    };
    let len = match count.unsigned_abs() as usize {
        len if count >= 0 => len.min(pool.size()),
        len if len > MAX_REPLY_BYTES / MIN_ELEMENT_BYTES => return Err(Stop::REPLY_TOO_LARGE),
        len => len,
    };

    let in_pairs = with_details && reply.is_resp3();
    reply.array(if with_details && !in_pairs { len * 2 } else { len });
    let write = |(name, detail)| {
        if in_pairs {
            reply.array(2);
        }
        reply.item(name);
        if with_details {
            P::write_detail(detail, reply);
        }
        !reply.is_overflowing()
    };
    // Each of these goes on for as long as `write` has room.
    match count {
        ..-1 if pool.is_sequential() => {
            let all: Vec<_> = pool.elements().collect();
            (0..len).filter_map(|_| all.choose(rng).copied()).all(write)
        }
        ..=1 => (0..len).filter_map(|_| pool.draw(rng)).all(write),
        _ if pool.is_sequential() || len * DRAW_COST > pool.size() => {
            let mut is_chosen = chooser(len, pool.size(), rng);
            pool.elements().filter(|_| is_chosen()).take(len).all(write)
        }
        _ => {
            let mut seen = ahash::AHashSet::with_capacity(len);
            let draws = std::iter::from_fn(|| pool.draw(rng));
            draws.filter(|(name, _)| seen.insert(*name)).take(len).all(write)
        }
    };
    Ok(())
}

/// Asked once for each of `size` things, says yes to `count` of them (selection sampling).
pub fn chooser(mut count: usize, mut size: usize, rng: &mut impl Rng) -> impl FnMut() -> bool {
    move || {
        let is_chosen = count >= size || rng.random_range(0..size) < count;
        count -= usize::from(is_chosen);
        size -= 1;
        is_chosen
    }
}

/// The count, and whether the option follows it.
fn parse(words: Args, option: Option<&str>) -> Outcome<(i64, bool)> {
    if option.is_none() && words.len() > 1 {
        return Err(Stop::SYNTAX);
    }
    let mut words = Words(words);
    let count = words.value()?.integer_in(-i64::MAX..=i64::MAX)?;
    let with_details = option.is_some_and(|option| words.accept(option));
    words.end()?;
    if with_details && count.abs() > i64::MAX / 2 {
        return Err(Stop::error("ERR value is out of range"));
    }
    Ok((count, with_details))
}
