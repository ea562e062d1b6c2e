//! Changing a group on behalf of a consumer.
//!
//! What it comes to depends on the time, so the journal gets the state that it leaves: the consumer,
//! each pending entry that it touched, and how far the group has read.

use super::event;
use super::ids::Ids;
use crate::engine::values::Stream;
use crate::engine::values::stream::{Group, Id, IdText, Log, Name};
use crate::engine::{Draft, Edit, Effect, Millis};

/// A consumer, while it changes its group.
pub struct Turn<'a> {
    pub group: &'a mut Group,
    pub log: &'a Log,
    pub name: Name,
    pub touched: &'a mut Touched,
}

/// The ids that have become the consumer's, or have ceased to be pending. Kept only for a journal.
pub struct Touched(Option<Ids>);

impl Touched {
    pub fn note(&mut self, id: Id) {
        self.0.iter_mut().for_each(|ids| ids.push(id));
    }
}

/// Creates the consumer if need be. Does nothing if there is no such group.
pub fn as_consumer<T: Effect>(
    stream: &mut Edit<Stream>,
    [group, consumer]: [&[u8]; 2],
    now: Millis,
    change: impl FnOnce(Turn) -> T,
) {
    let (mut touched, mut is_new, mut has_moved) =
        (Touched(stream.is_journaling().then(Ids::new)), false, false);
    stream.change_quietly(|stream| {
        stream.edit_group(group, |group, log| {
            let before = (group.last_id, group.entries_read);
            let (name, is_created) = group.meet(consumer, now);
            let effect = change(Turn { group, log, name, touched: &mut touched });
            (is_new, has_moved) = (is_created, before != (group.last_id, group.entries_read));
            is_new || effect.happened()
        }) == Some(true)
    });
    if is_new {
        stream.announce(event("xgroup-createconsumer"));
    }
    let key = stream.key();
    stream.journal_as(|stream, draft| {
        let Some(state) = stream.group(group) else { return };
        if is_new {
            draft.add(&[b"XGROUP", b"CREATECONSUMER", key, group, consumer]);
        }
        journal_pending(draft, state, [key, group, consumer], &touched.0.unwrap_or_default());
        if has_moved {
            let (mut id, mut read) = (IdText::default(), itoa::Buffer::new());
            // A count that has overflowed is as good as unknown, and would be refused.
            let read = read.format(state.entries_read.unwrap_or(-1).max(-1)).as_bytes();
            let id = id.format(state.last_id);
            draft.add(&[b"XGROUP", b"SETID", key, group, id, b"ENTRIESREAD", read]);
        }
    });
}

/// One command for each run of ids that are in the same state.
fn journal_pending(draft: &mut Draft, state: &Group, [key, group, owner]: [&[u8]; 3], ids: &[Id]) {
    let delivery = |id: &Id| state.pending(*id).map(|it| (it.delivered_at, it.deliveries));
    for run in ids.chunk_by(|one, other| delivery(one) == delivery(other)) {
        let mut add = |head: &[&[u8]], tail: &[&[u8]]| {
            let mut command = draft.list(head, tail);
            run.iter().for_each(|&id| command.push(&[IdText::default().format(id)]));
        };
        let Some((time, count)) = delivery(&run[0]) else {
            add(&[b"XACK", key, group], &[]);
            continue;
        };
        let mut digits = [itoa::Buffer::new(); 2];
        let [time_digits, count_digits] = &mut digits;
        let (time, count) = (time_digits.format(time), count_digits.format(count));
        add(
            &[b"XCLAIM", key, group, owner, b"0"],
            &[b"TIME", time.as_bytes(), b"RETRYCOUNT", count.as_bytes(), b"FORCE", b"JUSTID"],
        );
    }
}
