//! How many bytes a node would take in Redis, which decides where the next one starts.
//!
//! Approximate trimming removes whole nodes, so clients can see their boundaries.

use super::Id;
use crate::engine::values::Item;

/// A listpack's header and end mark.
const FRAME: usize = 7;

/// Of a node without entries, and without its two counts.
pub fn of_header(names: &[Item]) -> usize {
    FRAME + of_count(names.len()) + of_items(names) + of_count(0)
}

/// `items` are an entry's values, with its names if it `has_own_names`.
pub fn of_entry(id: Id, base: Id, items: &[Item], has_own_names: bool) -> usize {
    let distance = |to: u64, from| of_item(Item::Integer(to.wrapping_sub(from).cast_signed()));
    let (flags, id) =
        (of_count(0), distance(id.millis, base.millis) + distance(id.sequence, base.sequence));
    let field_count = if has_own_names { of_count(items.len() / 2) } else { 0 };
    let piece_count = of_count(3 + usize::from(has_own_names) + items.len());
    flags + id + field_count + of_items(items) + piece_count
}

pub fn of_count(count: usize) -> usize {
    of_item(Item::Integer(count as i64))
}

fn of_items(items: &[Item]) -> usize {
    items.iter().copied().map(of_item).sum()
}

fn of_item(item: Item) -> usize {
    let len = match item {
        Item::Integer(0..128) => 1,
        Item::Integer(-0x1000..0x1000) => 2,
        Item::Integer(-0x8000..0x8000) => 3,
        Item::Integer(-0x80_0000..0x80_0000) => 4,
        Item::Integer(-0x8000_0000..0x8000_0000) => 5,
        Item::Integer(_) => 9,
        Item::Bytes(bytes) if bytes.len() < 64 => 1 + bytes.len(),
        Item::Bytes(bytes) if bytes.len() < 4096 => 2 + bytes.len(),
        Item::Bytes(bytes) => 5 + bytes.len(),
    };
    len + super::varint::len(len as u64)
}
