//! Writing ids and entries as replies.

use crate::command::ReplyExt;
use crate::engine::values::stream::{Id, IdText, Record};
use crate::resp::Reply;

pub trait StreamReply {
    fn id(&mut self, id: Id);

    fn record(&mut self, record: Record);

    /// An array of whatever `write` makes of each element. Returns its length.
    fn list<T>(
        &mut self,
        elements: impl Iterator<Item = T>,
        write: impl FnMut(&mut Self, T),
    ) -> usize;
}

impl StreamReply for Reply {
    #[inline]
    fn id(&mut self, id: Id) {
        self.bulk(IdText::default().format(id));
    }

    fn record(&mut self, record: Record) {
        self.array(2);
        self.id(record.id);
        self.array(record.field_count * 2);
        for (name, value) in record.fields() {
            self.item(name);
            self.item(value);
        }
    }

    fn list<T>(
        &mut self,
        elements: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> usize {
        let (mark, mut len) = (self.mark(), 0);
        for element in elements {
            write(self, element);
            len += 1;
            if self.is_overflowing() {
                break;
            }
        }
        self.insert_at(mark, |reply| reply.array(len));
        len
    }
}
