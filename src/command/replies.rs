//! Writing the engine's values as replies.

use super::{Flags, Outcome, Stop};
use crate::engine::values::{Item, Text};
use crate::resp::Reply;

/// The most memory that the reply to a read may take. A count or a list of keys can ask for the
/// same data any number of times.
pub const MAX_REPLY_BYTES: usize = 1 << 30;
pub const REPLY_TOO_LARGE: &str = "ERR the reply would be larger than 1 GB; ask for less at a time";

pub trait ReplyExt {
    /// Bounds the reply of a command that only reads. What a write has taken out must be sent.
    fn bound_for(&mut self, flags: Flags);

    /// Lifts the bound, and makes an error of a reply that went beyond it.
    fn unbound(&mut self, outcome: Outcome) -> Outcome;

    fn item(&mut self, item: Item);

    fn item_or_null(&mut self, item: Option<Item>);

    /// A large string is shared with the reply, not copied.
    fn text_or_null(&mut self, text: Option<&Text>);
}

impl ReplyExt for Reply {
    #[inline]
    fn bound_for(&mut self, flags: Flags) {
        if flags.contains(Flags::READ) {
            self.allow(MAX_REPLY_BYTES);
        }
    }

    #[inline]
    fn unbound(&mut self, outcome: Outcome) -> Outcome {
        let has_overflowed = self.is_overflowing();
        self.allow(usize::MAX);
        if has_overflowed { Err(Stop::REPLY_TOO_LARGE) } else { outcome }
    }

    #[inline]
    fn item(&mut self, item: Item) {
        self.bulk(item.text(&mut itoa::Buffer::new()));
    }

    #[inline]
    fn item_or_null(&mut self, item: Option<Item>) {
        match item {
            Some(item) => self.item(item),
            None => self.null(),
        }
    }

    #[inline]
    fn text_or_null(&mut self, text: Option<&Text>) {
        match text.and_then(|text| text.entry().shared_bytes()) {
            Some(shared) => self.bulk_shared(shared),
            None => self.bulk_or_null(text.map(Text::bytes)),
        }
    }
}
