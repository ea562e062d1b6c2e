//! Going through a table in steps, between which it may change. Both ways follow the order of the
//! segments' ranges, which no split or join disturbs.

use super::{Backing, POSITION_BITS, SEGMENT_BUCKETS, Segment, Table, position_of};
use crate::engine::{Cursor, hash_of};

const BUCKET_BITS: u32 = SEGMENT_BUCKETS.next_power_of_two().ilog2();
const GENERATION_BITS: u32 = 16;

/// How far a walk has come. The default is its start.
#[derive(Clone, Copy, Default)]
pub struct Position(u32);

impl Position {
    pub fn has_passed(self, hash: u64) -> bool {
        position_of(hash) < self.0
    }
}

impl<B: Backing> Table<B> {
    /// Shows `look` about `count` slots, and at most one segment's, and returns where to go on.
    ///
    /// A whole scan meets every key that is there throughout. It meets one twice only if a step
    /// ended inside a segment whose slots then moved, so never with a `count` of `usize::MAX`.
    pub fn scan<'a>(
        &'a self,
        from: Cursor,
        count: usize,
        mut look: impl FnMut(&'a B, &'a B::Slot),
    ) -> Cursor {
        let mask = |bits: u32| (1 << bits) - 1;
        let position = from as u32 & mask(POSITION_BITS);
        let bucket = (from >> POSITION_BITS) as usize % (1 << BUCKET_BITS);
        let segment = &*self.segments[self.segment_of(position)];
        let Segment { slots, backing, .. } = segment;
        let generation = u64::from(segment.generation & mask(GENERATION_BITS));

        let moved = bucket > 0 && from >> (POSITION_BITS + BUCKET_BITS) != generation;
        if moved || position != segment.start || slots.buckets() > SEGMENT_BUCKETS {
            // In one step, or a segment that kept changing would never be finished.
            let is_ahead = |slot: &_| position_of(hash_of(backing.key(slot))) >= position;
            slots.iter().filter(|slot| is_ahead(slot)).for_each(|slot| look(backing, slot));
        } else {
            let rest = (bucket..slots.buckets()).filter_map(|at| Some((at, slots.get(at)?)));
            for (seen, (at, slot)) in rest.enumerate() {
                if seen >= count.max(1) {
                    return (generation << BUCKET_BITS | at as u64) << POSITION_BITS
                        | u64::from(position);
                }
                look(backing, slot);
            }
        }
        ((segment.start + segment.width()) & mask(POSITION_BITS)).into()
    }

    /// As [`Table::scan`], and also tells how many slots it showed.
    pub fn scan_counting<'a>(
        &'a self,
        from: Cursor,
        count: usize,
        mut look: impl FnMut(&'a B, &'a B::Slot),
    ) -> (Cursor, usize) {
        let mut seen = 0;
        let next = self.scan(from, count, |backing, slot| {
            seen += 1;
            look(backing, slot);
        });
        (next, seen)
    }

    /// The slots from a position to the end of its segment, which must keep their keys, and the
    /// position after them unless they are the last.
    pub fn stretch(&mut self, from: Position) -> (Vec<&mut B::Slot>, Option<Position>) {
        let index = self.segment_of(from.0);
        let segment = &mut *self.segments[index];
        let (is_whole, end) = (segment.start == from.0, segment.start + segment.width());
        let Segment { slots, backing, .. } = segment;
        let mut ahead = Vec::with_capacity(slots.len());
        let is_ahead = |slot: &&mut _| is_whole || !from.has_passed(hash_of(backing.key(slot)));
        ahead.extend(slots.iter_mut().filter(is_ahead));
        (ahead, (end < 1 << POSITION_BITS).then_some(Position(end)))
    }
}
