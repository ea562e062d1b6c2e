//! A small sorted set: the score and then the member of each element, packed in order in the entry.
//!
//! A score is an integer item if it can be one. Otherwise it is three bytes for a short decimal
//! (a count of places, and the digits as an `i16`), or the eight bytes of the double.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Cut, Direction, Element};
use crate::engine::Entry;
use crate::engine::values::packed::{self, COUNT_BYTES, Item, Items};

/// Room on the stack for a set of the default size.
pub type Unpacked<'a> = SmallVec<[Element<'a>; 128]>;

const MAX_SCORE_BYTES: usize = 9;
const DECIMAL_SCALES: [f64; 3] = [10.0, 100.0, 1000.0];

#[derive(Clone)]
pub struct Elements<'a>(Items<'a>);

impl<'a> Elements<'a> {
    pub fn from_rank(entry: &'a Entry, rank: usize) -> Self {
        let mut items = packed::items(entry);
        items.pass(2 * rank);
        Self(items)
    }

    pub fn from_cut(entry: &'a Entry, cut: Cut) -> Self {
        let mut elements = Self::from_rank(entry, 0);
        elements.pass_below(cut, usize::MAX);
        elements
    }

    /// Passes over up to `most` elements below `cut`, and counts them.
    #[inline]
    fn pass_below(&mut self, cut: Cut, most: usize) -> usize {
        let (mut passed, mut ahead) = (0, self.0.clone());
        while passed < most
            && let Some(score) = ahead.next()
        {
            let member = || ahead.clone().next().expect("a member follows its score");
            if !cut.is_above(unpack_score(score), member) {
                break;
            }
            ahead.pass(1);
            self.0 = ahead.clone();
            passed += 1;
        }
        passed
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        Some(Element { score: unpack_score(self.0.next()?), member: self.0.next()? })
    }
}

pub struct Found {
    pub rank: usize,
    pub score: f64,
    bytes: Range<usize>,
}

pub fn len(entry: &Entry) -> usize {
    packed::count(entry) / 2
}

pub fn find(entry: &Entry, member: &[u8]) -> Option<Found> {
    let (wanted, mut items) = (Item::of(member), packed::items(entry));
    for rank in 0..len(entry) {
        let start = items.offset();
        items.pass(1);
        if items.next() == Some(wanted) {
            let score = unpack_score(Item::read(&entry.bytes()[start..]).0);
            return Some(Found { rank, score, bytes: start..items.offset() });
        }
    }
    None
}

pub fn ranks(
    entry: &Entry,
    min: Cut,
    max: Cut,
    direction: Direction,
    enough: usize,
) -> Range<usize> {
    let mut elements = Elements::from_rank(entry, 0);
    if min.is_by_member() || max.is_by_member() {
        return first_run(&elements.collect::<Unpacked>(), min, max, direction);
    }
    let start = elements.pass_below(min, usize::MAX);
    match (max, direction) {
        (Cut::AboveAll, _) => start..len(entry),
        (_, Direction::Ascending) => start..start + elements.pass_below(max, enough),
        (_, Direction::Descending) => start..start + elements.pass_below(max, usize::MAX),
    }
}

/// Returns where the bytes of those elements are.
#[inline]
pub fn visit<'a>(
    entry: &'a Entry,
    ranks: Range<usize>,
    direction: Direction,
    look: impl FnMut(Element<'a>),
) -> Range<usize> {
    let mut elements = Elements::from_rank(entry, ranks.start);
    let (start, wanted) = (elements.0.offset(), elements.by_ref().take(ranks.len()));
    match direction {
        Direction::Ascending => wanted.for_each(look),
        Direction::Descending => {
            let mut unpacked = Unpacked::new();
            unpacked.extend(wanted);
            unpacked.iter().rev().copied().for_each(look);
        }
    }
    start..elements.0.offset()
}

/// Members need not be in order. Redis then answers with the first run that it meets between the
/// cuts, and with nothing if the set's own ends suggest that there is none.
fn first_run(elements: &[Element], min: Cut, max: Cut, direction: Direction) -> Range<usize> {
    let too_low = |it: &&Element| min.is_above(it.score, || it.member);
    let too_high = |it: &&Element| !max.is_above(it.score, || it.member);
    if elements.last().is_none_or(|it| too_low(&it)) || too_high(&&elements[0]) {
        return 0..0;
    }
    match direction {
        Direction::Ascending => {
            let start = elements.iter().take_while(too_low).count();
            start..start + elements[start..].iter().take_while(|it| !too_high(it)).count()
        }
        Direction::Descending => {
            let end = elements.len() - elements.iter().rev().take_while(too_high).count();
            end - elements[..end].iter().rev().take_while(|it| !too_low(it)).count()..end
        }
    }
}

/// Adds a member that is absent.
pub fn insert(entry: &mut Entry, member: &[u8], score: f64) {
    let at = Elements::from_cut(entry, Cut::BelowElement(score, member)).0.offset();
    packed::splice(entry, at..at, 0, &[pack_score(score, &mut [0; 8]), Item::of(member)]);
}

/// The value of a set of elements that are in order, and few enough.
pub fn value_of(elements: &[Element]) -> SmallVec<[u8; 512]> {
    let most: usize = elements.iter().map(|it| MAX_SCORE_BYTES + it.member.packed_len()).sum();
    let mut value = smallvec::smallvec![0; COUNT_BYTES + most];
    let (count, mut room) = value.split_at_mut(COUNT_BYTES);
    count.copy_from_slice(&(2 * elements.len() as u16).to_le_bytes());
    for Element { member, score } in elements {
        room = member.canonical().write(pack_score(*score, &mut [0; 8]).write(room));
    }
    let spare = room.len();
    value.truncate(COUNT_BYTES + most - spare);
    value
}

pub fn remove(entry: &mut Entry, found: Found) {
    packed::splice(entry, found.bytes, 2, &[]);
}

pub fn drain(
    entry: &mut Entry,
    ranks: Range<usize>,
    direction: Direction,
    look: impl FnMut(Element),
) {
    let bytes = visit(entry, ranks.clone(), direction, look);
    packed::splice(entry, bytes, 2 * ranks.len(), &[]);
}

/// A negative zero loses its sign, as it does in Redis's small sets.
fn pack_score(score: f64, room: &mut [u8; 8]) -> Item<'_> {
    if score as i64 as f64 == score {
        return Item::Integer(score as i64);
    }
    let may_fit = |(_, scale): &(u8, f64)| (score * scale).abs() < 32_769.0;
    for (places, scale) in (0..).zip(DECIMAL_SCALES).take_while(may_fit) {
        let digits = (score * scale + 0.5_f64.copysign(score)) as i16;
        if f64::from(digits) / scale == score {
            room[0] = places;
            room[1..3].copy_from_slice(&digits.to_le_bytes());
            return Item::Bytes(&room[..3]);
        }
    }
    *room = score.to_le_bytes();
    Item::Bytes(room)
}

#[inline]
fn unpack_score(item: Item) -> f64 {
    match item {
        Item::Integer(integer) => integer as f64,
        Item::Bytes(&[places, low, high]) => {
            f64::from(i16::from_le_bytes([low, high])) / DECIMAL_SCALES[usize::from(places)]
        }
        Item::Bytes(bytes) => f64::from_le_bytes(bytes.try_into().expect("a double has 8 bytes")),
    }
}
