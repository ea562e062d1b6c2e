//! Telling the engine which keys are about to be used, so that it can fetch them together.
//!
//! A pipeline has many keys of its own. Clients that send one request at a time pool theirs: each
//! of a group leaves a hint, and the first to run fetches all.

use smallvec::SmallVec;

use super::registry::Known;
use super::session::Session;
use crate::command::{Flags, Group, Keys};
use crate::engine::{Db, Hint, LOOKAHEAD};
use crate::resp::{Args, Bounds, Parsed, Parser};

/// More input than this is a pipeline, or a request whose lookup is the least of its work.
const MAX_HINTED_BYTES: usize = 256;

impl Session<'_> {
    #[inline]
    pub fn leave_hint(&self, input: &[u8]) {
        if !self.is_prefetching || input.len() > MAX_HINTED_BYTES {
            return;
        }
        let (mut nth, mut key) = (0, None);
        let bounds = Bounds { max_bulk_bytes: MAX_HINTED_BYTES, authenticated: true };
        let parsed = Parser::default().parse(input, bounds, |word| {
            nth += 1;
            key = if nth == 2 { Some(word) } else { key };
        });
        let (Ok(Parsed::Whole(_)), Some(key)) = (parsed, key) else {
            return;
        };
        let mut hints = self.server.hints[self.thread].lock();
        let has_room = hints.len() < 2 * LOOKAHEAD;
        hints.extend(has_room.then(|| Hint::new(self.database, key)));
    }

    #[inline]
    pub fn prefetch<'a>(
        &mut self,
        db: &mut Db,
        requests: impl Iterator<Item = (&'static Known, Args<'a>)>,
    ) {
        self.is_prefetching = db.is_worth_prefetching();
        if !self.is_prefetching {
            return;
        }
        let mut elements = SmallVec::<[(Hint, &[u8]); LOOKAHEAD]>::new();
        let mut hints = self.server.hints[self.thread].lock();
        for (known, args) in requests {
            if let (Keys::Range(1, ..), [_, key, rest @ ..]) = (known.keys, args) {
                let hint = Hint::new(self.database, key);
                hints.push(hint);
                elements.extend(element_of(known, rest).map(|element| (hint, element)));
            }
        }
        if hints.len() > 1 {
            db.prefetch(&hints);
            elements.iter().for_each(|&(hint, element)| db.prefetch_element(hint, element));
        }
        hints.clear();
    }
}

/// A guess at the field or member that a request will look up. A wrong one costs a little time.
#[inline]
fn element_of<'a>(known: &Known, after_key: Args<'a>) -> Option<&'a [u8]> {
    match known.group {
        Group::Hash | Group::Set if known.flags.contains(Flags::FAST) => after_key.first().copied(),
        Group::SortedSet if known.flags.contains(Flags::FAST) => after_key.last().copied(),
        _ => None,
    }
}
