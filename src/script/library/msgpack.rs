//! `cmsgpack`: MessagePack, as far as Redis's library goes, so with no binary or extension types.

use crate::script::fault::{Fault, Outcome};
use crate::script::helpers::{MAX_DEPTH, truncate};
use crate::script::lua::{Stack, Table, Value};

/// A table nested deeper than this is packed as nil, which also ends cycles.
const MAX_PACKED_DEPTH: usize = 16;

const NIL: u8 = 0xc0;

pub fn add(stack: &Stack, _: Option<Table>) -> Outcome {
    stack.set("_NAME", Value::String(b"cmsgpack"))?;
    stack.set("_VERSION", Value::String(b"lua-cmsgpack 0.4.0"))?;
    stack.set_natives(&[
        ("pack", pack),
        ("unpack", |stack| unpack(stack, 0, 0)),
        ("unpack_one", |stack| unpack(stack, 1, stack.integer_or(2, 0)?)),
        ("unpack_limit", |stack| unpack(stack, stack.integer(2)?, stack.integer_or(3, 0)?)),
    ])
}

fn pack(stack: &Stack) -> Outcome {
    if stack.argument_count() == 0 {
        return Err(Fault::argument(0, "MessagePack pack needs input."));
    }
    let mut packer = Packer { stack, packed: Vec::with_capacity(128) };
    (1..=stack.argument_count()).try_for_each(|number| packer.value(stack.argument(number), 0))?;
    stack.push_string(packer.packed)
}

struct Packer<'a> {
    stack: &'a Stack,
    packed: Vec<u8>,
}

impl Packer<'_> {
    fn value(&mut self, value: Value, depth: usize) -> Outcome {
        self.stack.spend(1)?;
        match value {
            Value::Boolean(boolean) => self.packed.push(0xc2 + u8::from(boolean)),
            Value::Number(number) => self.number(number),
            Value::String(bytes) => {
                match bytes.len() {
                    length @ ..32 => self.packed.push(0xa0 | length as u8),
                    length @ ..256 => self.tagged(0xd9, length as u64, 1),
                    length => self.long_header(0xda, length),
                }
                self.stack.append(&mut self.packed, bytes)?;
            }
            Value::Table(table) if depth < MAX_PACKED_DEPTH => self.table(table, depth + 1)?,
            _ => self.packed.push(NIL),
        }
        Ok(())
    }

    /// A tag, then the low `size` bytes of `bits`.
    fn tagged(&mut self, tag: u8, bits: u64, size: usize) {
        self.packed.push(tag);
        self.packed.extend_from_slice(&bits.to_be_bytes()[8 - size..]);
    }

    /// A length of two bytes has this tag, and one of four has the next.
    fn long_header(&mut self, tag: u8, length: usize) {
        match length {
            ..0x1_0000 => self.tagged(tag, length as u64, 2),
            _ => self.tagged(tag + 1, length as u64, 4),
        }
    }

    fn number(&mut self, number: f64) {
        let integer = truncate(number);
        if integer as f64 != number {
            return match number as f32 {
                single if f64::from(single) == number => {
                    self.tagged(0xca, single.to_bits().into(), 4)
                }
                _ => self.tagged(0xcb, number.to_bits(), 8),
            };
        }
        let (tag, size) = match integer {
            -32..0x80 => return self.packed.push(integer as u8),
            0x80..0x100 => (0xcc, 1),
            0x100..0x1_0000 => (0xcd, 2),
            0x1_0000..0x1_0000_0000 => (0xce, 4),
            0x1_0000_0000.. => (0xcf, 8),
            -0x80..-32 => (0xd0, 1),
            -0x8000..-0x80 => (0xd1, 2),
            -0x8000_0000..-0x8000 => (0xd2, 4),
            _ => (0xd3, 8),
        };
        self.tagged(tag, integer as u64, size);
    }

    /// An array if its keys are 1 to n, and otherwise a map.
    fn table(&mut self, table: Table, depth: usize) -> Outcome {
        self.stack.afford(self.packed.len())?;
        let (mut count, mut highest) = (0, 0.0f64);
        table.all(|key, _| {
            count += 1;
            highest = match key {
                Value::Number(key) if key >= 1.0 && key.fract() == 0.0 => highest.max(key),
                _ => f64::INFINITY,
            };
            Ok(true)
        })?;
        let is_array = highest == count as f64;
        match (count, is_array) {
            (..16, true) => self.packed.push(0x90 | count as u8),
            (..16, false) => self.packed.push(0x80 | count as u8),
            _ => self.long_header(if is_array { 0xdc } else { 0xde }, count),
        }
        if is_array {
            return (1..=count as i32)
                .try_for_each(|at| table.item(at, |item| self.value(item, depth)));
        }
        // A weak table can lose pairs between the two walks, which must not leave the count wrong.
        table.all(|key, value| {
            count -= 1;
            self.value(key, depth)?;
            self.value(value, depth).map(|()| true)
        })?;
        if count == 0 { Ok(()) } else { Err(Fault::new("table changed while it was packed")) }
    }
}

/// With a limit or an offset, the values follow the offset of the rest, or -1 if there is none.
fn unpack(stack: &Stack, limit: i64, offset: i64) -> Outcome {
    let packed = stack.string(1)?;
    let length = packed.len();
    if limit < 0 || offset < 0 {
        return Err(Fault::new(format!(
            "Invalid request to unpack with offset of {offset} and limit of {length}."
        )));
    }
    let Some(rest) = packed.get(offset as usize..) else {
        return Err(Fault::new(format!(
            "Start offset {offset} greater than input length {length}."
        )));
    };
    let is_whole = limit == 0 && offset == 0;
    let (mut unpacker, mut count) = (Unpacker { stack, rest }, 0);
    while !unpacker.rest.is_empty() && (is_whole || count < limit as usize) {
        unpacker.value(0)?;
        count += 1;
    }
    if !is_whole {
        let left = unpacker.rest.len();
        stack.push_number(if left == 0 { -1.0 } else { (length - left) as f64 })?;
        stack.sink(count);
    }
    Ok(())
}

struct Unpacker<'a> {
    stack: &'a Stack,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    fn bytes(&mut self, length: u64) -> Outcome<&'a [u8]> {
        self.rest.split_off(..length as usize).ok_or_else(|| Fault::new("Missing bytes in input."))
    }

    fn unsigned(&mut self, size: u64) -> Outcome<u64> {
        Ok(self.bytes(size)?.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// The length that a tag holds, or that follows it.
    fn length(&mut self, tag: u8) -> Outcome<u64> {
        match tag {
            0x80..=0x9f => Ok((tag & 0x0f).into()),
            0xa0..=0xbf => Ok((tag & 0x1f).into()),
            0xd9 => self.unsigned(1),
            0xda | 0xdc | 0xde => self.unsigned(2),
            _ => self.unsigned(4),
        }
    }

    fn value(&mut self, depth: usize) -> Outcome {
        self.stack.spend(1)?;
        if depth > MAX_DEPTH {
            return Err(Fault::new("Too many nested data structures in input."));
        }
        match self.unsigned(1)? as u8 {
            tag @ (0x90..=0x9f | 0xdc | 0xdd) => {
                self.stack.push_table(0)?;
                for position in 1..=self.length(tag)? {
                    self.value(depth + 1)?;
                    self.stack.set_item(position as usize)?;
                }
            }
            tag @ (0x80..=0x8f | 0xde | 0xdf) => {
                self.stack.push_table(0)?;
                for _ in 0..self.length(tag)? {
                    self.value(depth + 1)?;
                    self.value(depth + 1)?;
                    self.stack.set_pair()?;
                }
            }
            tag => self.stack.push(self.scalar(tag)?)?,
        }
        Ok(())
    }

    fn scalar(&mut self, tag: u8) -> Outcome<Value<'a>> {
        Ok(match tag {
            0x00..=0x7f | 0xe0..=0xff => Value::Number((tag as i8).into()),
            NIL => Value::Nil,
            0xc2 | 0xc3 => Value::Boolean(tag == 0xc3),
            0xca => Value::Number(f32::from_bits(self.unsigned(4)? as u32).into()),
            0xcb => Value::Number(f64::from_bits(self.unsigned(8)?)),
            0xcc..=0xcf => Value::Number(self.unsigned(1 << (tag - 0xcc))? as f64),
            0xd0..=0xd3 => {
                let size = 1 << (tag - 0xd0);
                let unused = 64 - 8 * size;
                Value::Number(((self.unsigned(size)? << unused) as i64 >> unused) as f64)
            }
            0xa0..=0xbf | 0xd9..=0xdb => {
                let length = self.length(tag)?;
                Value::String(self.bytes(length)?)
            }
            _ => return Err(Fault::new("Bad data format in input.")),
        })
    }
}
