//! Reads lists. One that comes in nodes keeps them, since they decide what its encoding is called.

use std::io::BufRead;

use smallvec::SmallVec;

use super::{Decoded, Decoder, Form, Header};
use crate::engine::Entry;
use crate::engine::values::{End, Item, Limits, List, Value};
use crate::rdb::Problem;
use crate::rdb::format::node;
use crate::rdb::listpack::Elements;

/// The most that Redis puts in a node. A larger one is cut, to bound the memory for its items.
const MAX_NODE_ITEMS: usize = 1 << 15;

type Items<'a> = SmallVec<[Item<'a>; 128]>;

impl<R: BufRead> Decoder<R> {
    pub(super) fn list_of_strings(&mut self, header: Header) -> Decoded {
        let mut list = List::large(header.key);
        for _ in 0..self.input.number()? {
            self.input.text(|text| list.push(End::Right, &[text], &self.limits))?;
        }
        Ok(finish(list, header, &self.limits))
    }

    pub(super) fn list_in_ziplist(&mut self, header: Header) -> Decoded {
        let mut list = List::large(header.key);
        let mut elements = Form::Ziplist.open(self.input.blob()?, &mut self.converted)?;
        while let Some(item) = elements.next()? {
            list.push(End::Right, &[item.text(&mut itoa::Buffer::new())], &self.limits);
        }
        Ok(finish(list, header, &self.limits))
    }

    pub(super) fn list_of_nodes(&mut self, form: Form, header: Header) -> Decoded {
        let (Header { key, deadline }, count) = (header, self.input.number()?);
        let mut list = None;
        let mut push =
            |items: &[Item]| list.get_or_insert_with(|| List::large(key)).push_node(items);
        for _ in 0..count {
            if matches!(form, Form::Listpack) && self.is_plain_node()? {
                push(&[self.input.item()?.canonical()]);
                continue;
            }
            let mut elements = form.open(self.input.blob()?, &mut self.converted)?;
            let (mut items, mut is_all) = (Items::new(), count == 1);
            while gather(&mut elements, &mut items)? {
                is_all &= items.len() < MAX_NODE_ITEMS;
                if is_all && let Some(list) = List::small(key, &items, &self.limits, deadline) {
                    return Ok(Some(list.into_entry()));
                }
                push(&items);
            }
        }
        Ok(list.and_then(|list| finish(list, header, &self.limits)))
    }

    fn is_plain_node(&mut self) -> Result<bool, Problem> {
        match self.input.number()? {
            node::PLAIN => Ok(true),
            node::LISTPACK => Ok(false),
            _ => Err(Problem::Damaged("a list has a node of an unknown kind")),
        }
    }
}

/// Tells whether there were any more.
fn gather<'a>(elements: &mut Elements<'a>, items: &mut Items<'a>) -> Result<bool, Problem> {
    items.clear();
    while items.len() < MAX_NODE_ITEMS
        && let Some(item) = elements.next()?
    {
        items.push(item.canonical());
    }
    Ok(!items.is_empty())
}

fn finish(mut list: List, header: Header, limits: &Limits) -> Option<Entry> {
    (!list.is_empty()).then(|| {
        list.pack_if_small(limits);
        list.into_entry().until(header.deadline)
    })
}
