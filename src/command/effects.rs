//! Journaling what a command stored, where to run it again might store something else: ties, the
//! order of a table, and the last bits of trigonometry all differ from one server to the next.

use crate::engine::values::{End, List, SortedSet, Value};
use crate::engine::{Db, Listing};
use crate::number::DoubleText;

/// Journals the list that a command has left under a key, or that it has left none.
pub fn stored_list(db: &mut Db, key: &[u8]) {
    stored(db, b"RPUSH", key, |list: &List, command| {
        let items = list.items(0..list.len(), End::Left);
        items.for_each(|item| command.push(&[item.text(&mut itoa::Buffer::new())]));
    });
}

/// As [`stored_list`].
pub fn stored_sorted_set(db: &mut Db, key: &[u8]) {
    stored(db, b"ZADD", key, |set: &SortedSet, command| {
        let (mut score, mut digits) = (DoubleText::default(), itoa::Buffer::new());
        for element in set.iter() {
            command.push(&[score.format(element.score), element.member.text(&mut digits)]);
        }
    });
}

fn stored<V: Value>(db: &mut Db, name: &[u8], key: &[u8], fill: impl FnOnce(&V, &mut Listing)) {
    db.journal_as(|draft| draft.add(&[b"DEL", key]));
    if db.is_journaling()
        && let Ok(Some(mut value)) = db.edit::<V>(key)
    {
        value.journal_as(|value, draft| fill(value, &mut draft.list(&[name, key], &[])));
    }
}
