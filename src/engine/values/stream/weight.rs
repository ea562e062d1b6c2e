//! How many bytes a node would take in Redis, which decides where the next one starts.
//!
//! Approximate trimming removes whole nodes, so clients can see their boundaries.

use super::Id;
use crate::engine::values::Item;
use crate::engine::values::packed::LISTPACK_FRAME;

/// Of a node without entries, and without its two counts.
pub fn of_header(names: &[Item]) -> usize {
    LISTPACK_FRAME + of_count(names.len()) + of_items(names) + of_count(0)
}

/// `items` are an entry's values, with its names if it `has_own_names`.
pub fn of_entry(id: Id, base: Id, items: &[Item], has_own_names: bool) -> usize {
    let distance =
        |to: u64, from| Item::Integer(to.wrapping_sub(from).cast_signed()).listpack_len();
    let flags = of_count(0);
    let id = distance(id.millis, base.millis) + distance(id.sequence, base.sequence);
    let field_count = if has_own_names { of_count(items.len() / 2) } else { 0 };
    let piece_count = of_count(3 + usize::from(has_own_names) + items.len());
    flags + id + field_count + of_items(items) + piece_count
}

pub fn of_count(count: usize) -> usize {
    Item::Integer(count as i64).listpack_len()
}

fn of_items(items: &[Item]) -> usize {
    items.iter().copied().map(Item::listpack_len).sum()
}
