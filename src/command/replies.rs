//! Writing the engine's values as replies.

use crate::engine::values::{Item, Text};
use crate::resp::Reply;

/// The most memory that the reply to a read may take. A count or a list of keys can ask for the
/// same data any number of times.
pub const MAX_REPLY_BYTES: usize = 1 << 30;

pub trait ReplyExt {
    fn item(&mut self, item: Item);

    fn item_or_null(&mut self, item: Option<Item>);

    /// A large string is shared with the reply, not copied.
    fn text_or_null(&mut self, text: Option<&Text>);
}

impl ReplyExt for Reply {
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
