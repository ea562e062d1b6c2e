//! The packed forms that came before the listpack. Each is read by making a listpack of it.

use super::Problem;
use super::listpack::Builder;
use crate::engine::values::Item;
use crate::engine::values::packed::read_integer;

const END: u8 = 0xff;
/// A length of four bytes follows.
const LONG: u8 = 0xfe;

/// ```text
/// length (4 bytes) | offset of the last element (4) | count (2) | element... | 0xff
/// element:  length of the one before (1 or 5) | head | body
/// ```
pub fn convert_ziplist<'a>(ziplist: &[u8], room: &'a mut Builder) -> Result<&'a [u8], Problem> {
    room.start();
    read_ziplist(ziplist, room).ok_or(Problem::Damaged("a ziplist is malformed"))?;
    Ok(room.finish())
}

/// ```text
/// count (1 byte) | pair... | 0xff
/// pair:  length (1 or 5) | field | length (1 or 5) | spare (1) | value | that many spare bytes
/// ```
pub fn convert_zipmap<'a>(zipmap: &[u8], room: &'a mut Builder) -> Result<&'a [u8], Problem> {
    room.start();
    read_zipmap(zipmap, room).ok_or(Problem::Damaged("a zipmap is malformed"))?;
    Ok(room.finish())
}

fn read_ziplist(ziplist: &[u8], listpack: &mut Builder) -> Option<()> {
    let mut rest = Rest(ziplist.strip_suffix(&[END])?);
    let (len, last_offset) = (rest.word()?, rest.word()?);
    let declared = u16::from_le_bytes(rest.array()?);
    let offset = |rest: &Rest| ziplist.len() - 1 - rest.0.len();
    let (mut count, mut last) = (0, offset(&rest));
    while !rest.0.is_empty() {
        let start = offset(&rest);
        rest.length().filter(|&previous| previous == start - last)?;
        listpack.push(ziplist_element(&mut rest)?);
        (count, last) = (count + 1, start);
    }
    let is_counted = declared == u16::MAX || count == usize::from(declared);
    (is_counted && len == ziplist.len() && last_offset == last).then_some(())
}

fn ziplist_element<'a>(rest: &mut Rest<'a>) -> Option<Item<'a>> {
    let head = rest.byte()?;
    let mut integer = |width| rest.take(width).map(read_integer).map(Item::Integer);
    let len = match head {
        ..0x40 => head.into(),
        0x40..0x80 => u16::from_be_bytes([head - 0x40, rest.byte()?]).into(),
        0x80..0xc0 => u32::from_be_bytes(rest.array()?) as usize,
        0xc0 => return integer(2),
        0xd0 => return integer(4),
        0xe0 => return integer(8),
        0xf0 => return integer(3),
        0xf1..=0xfd => return Some(Item::Integer((head - 0xf1).into())),
        0xfe => return integer(1),
        _ => return None,
    };
    rest.take(len).map(Item::Bytes)
}

fn read_zipmap(zipmap: &[u8], listpack: &mut Builder) -> Option<()> {
    let mut rest = Rest(zipmap.strip_suffix(&[END])?);
    let (declared, mut count) = (rest.byte()?, 0);
    while !rest.0.is_empty() {
        let len = rest.length()?;
        listpack.push(Item::Bytes(rest.take(len)?));
        let (len, spare) = (rest.length()?, rest.byte()?);
        listpack.push(Item::Bytes(rest.take(len)?));
        rest.take(spare.into())?;
        count += 1;
    }
    (declared >= LONG || count == usize::from(declared)).then_some(())
}

struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn word(&mut self) -> Option<usize> {
        self.array().map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    fn length(&mut self) -> Option<usize> {
        match self.byte()? {
            LONG => self.word(),
            END => None,
            len => Some(len.into()),
        }
    }
}
