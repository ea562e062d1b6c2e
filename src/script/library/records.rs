//! `struct`: values to and from binary records, as a format string lays them out.

use std::ffi::c_long;

use crate::resp::until_zero;
use crate::script::fault::{Fault, Outcome};
use crate::script::helpers::truncate;
use crate::script::lua::{Stack, Table, Value};

const MAX_INTEGER_BYTES: usize = 32;
const MAX_ALIGNMENT: usize = 8;

pub fn add(stack: &Stack, _: Option<Table>) -> Outcome {
    stack.set_natives(&[("pack", pack), ("unpack", unpack), ("size", size)])
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// With a size of zero, as long as the string, or as the number before it says.
    Bytes,
    ZeroEnded,
}

struct Format<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(stack: &'a Stack) -> Outcome<Self> {
        let rest = until_zero(stack.string(1)?);
        Ok(Self { rest, is_big_endian: cfg!(target_endian = "big"), alignment: 1 })
    }

    /// The kind and size of the next field.
    fn next(&mut self) -> Outcome<Option<(Kind, usize)>> {
        while let Some(&option) = self.rest.split_off_first() {
            let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            return Ok(Some(match option {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' => (integer, size_of::<c_long>()),
                b'T' => (integer, size_of::<usize>()),
                b'i' | b'I' => (integer, self.integer_size()?),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Bytes, self.count(1)?),
                b's' => (Kind::ZeroEnded, 0),
                _ => {
                    self.control(option)?;
                    continue;
                }
            }));
        }
        Ok(None)
    }

    fn control(&mut self, option: u8) -> Outcome {
        match option {
            b' ' => {}
            b'<' | b'>' => self.is_big_endian = option == b'>',
            b'!' => match self.count(MAX_ALIGNMENT)? {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                other => return Err(Fault::new(format!("alignment {other} is not a power of 2"))),
            },
            _ => {
                return Err(Fault::argument(
                    1,
                    format!("invalid format option '{}'", char::from(option)),
                ));
            }
        }
        Ok(())
    }

    fn count(&mut self, default: usize) -> Outcome<usize> {
        let length = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        if digits.is_empty() {
            return Ok(default);
        }
        let count = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i32>().ok());
        count.map(|count| count as usize).ok_or_else(|| Fault::new("integral size overflow"))
    }

    fn integer_size(&mut self) -> Outcome<usize> {
        match self.count(4)? {
            size @ ..=MAX_INTEGER_BYTES => Ok(size),
            size => Err(Fault::new(format!(
                "integral size {size} is larger than limit of {MAX_INTEGER_BYTES}"
            ))),
        }
    }

    /// Where a field starts that follows `offset` bytes.
    fn align(&self, offset: usize, kind: Kind, size: usize) -> usize {
        if size == 0 || kind == Kind::Bytes {
            return offset;
        }
        let size = size.min(self.alignment);
        offset + ((size - (offset & (size - 1))) & (size - 1))
    }

    fn write(&self, bits: u64, size: usize, record: &mut Vec<u8>) {
        let start = record.len();
        record.extend(bits.to_le_bytes());
        record.resize(start + size, 0);
        if self.is_big_endian {
            record[start..].reverse();
        }
    }

    fn read(&self, field: &[u8]) -> u64 {
        let shift_in = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.is_big_endian {
            field.iter().fold(0, shift_in)
        } else {
            field.iter().rfold(0, shift_in)
        }
    }
}

fn pack(stack: &Stack) -> Outcome {
    let mut format = Format::new(stack)?;
    let (mut record, mut number) = (Vec::new(), 1);
    while let Some((kind, size)) = format.next()? {
        record.resize(format.align(record.len(), kind, size), 0);
        number += usize::from(kind != Kind::Padding);
        match kind {
            Kind::Padding => stack.append(&mut record, &[0])?,
            Kind::Signed | Kind::Unsigned => {
                let value = stack.number(number)?;
                format.write(
                    if value < 0.0 { truncate(value) as u64 } else { value as u64 },
                    size,
                    &mut record,
                );
            }
            Kind::Float => {
                let value = stack.number(number)?;
                let bits =
                    if size == 4 { (value as f32).to_bits().into() } else { value.to_bits() };
                format.write(bits, size, &mut record);
            }
            Kind::Bytes | Kind::ZeroEnded => {
                let text = stack.string(number)?;
                let text = if size == 0 { Some(text) } else { text.get(..size) };
                stack.append(
                    &mut record,
                    text.ok_or_else(|| Fault::argument(number + 1, "string too short"))?,
                )?;
                record.extend((kind == Kind::ZeroEnded).then_some(0));
            }
        }
    }
    stack.push_string(record)
}

/// Returns the fields, then the position of the first byte that was not read.
fn unpack(stack: &Stack) -> Outcome {
    let (mut format, record) = (Format::new(stack)?, stack.string(2)?);
    let mut offset = match stack.integer_or(3, 1)? {
        start @ 1.. => start as usize - 1,
        _ => return Err(Fault::argument(3, "offset must be 1 or greater")),
    };
    let mut last_number = None;
    while let Some((kind, size)) = format.next()? {
        offset = format.align(offset, kind, size);
        let field = |size| {
            let field = record.get(offset..).and_then(|rest| rest.get(..size));
            field.ok_or_else(|| Fault::argument(2, "data string too short"))
        };
        let bytes = field(size)?;
        let (value, size) = match kind {
            Kind::Padding => {
                offset += size;
                continue;
            }
            Kind::Unsigned => (Value::Number(format.read(bytes) as f64), size),
            Kind::Signed => {
                let unused = 64 - 8 * size.clamp(1, 8);
                (Value::Number(((format.read(bytes) << unused) as i64 >> unused) as f64), size)
            }
            Kind::Float if size == 4 => {
                (Value::Number(f32::from_bits(format.read(bytes) as u32).into()), size)
            }
            Kind::Float => (Value::Number(f64::from_bits(format.read(bytes))), size),
            Kind::Bytes if size > 0 => (Value::String(bytes), size),
            Kind::Bytes => {
                let size =
                    last_number.ok_or_else(|| Fault::new("format 'c0' needs a previous size"))?;
                stack.take(|_| ());
                let text = field(truncate(size) as usize)?;
                (Value::String(text), text.len())
            }
            Kind::ZeroEnded => match until_zero(&record[offset..]) {
                text if offset + text.len() < record.len() => (Value::String(text), text.len() + 1),
                _ => return Err(Fault::new("unfinished string in data")),
            },
        };
        last_number = if let Value::Number(number) = value { Some(number) } else { None };
        stack.push(value)?;
        offset += size;
    }
    stack.push_size(offset + 1)
}

fn size(stack: &Stack) -> Outcome {
    let (mut format, mut total) = (Format::new(stack)?, 0);
    while let Some((kind, size)) = format.next()? {
        total = match (kind, size) {
            (Kind::ZeroEnded, _) => return Err(Fault::argument(1, "option 's' has no fixed size")),
            (Kind::Bytes, 0) => return Err(Fault::argument(1, "option 'c0' has no fixed size")),
            _ => format.align(total, kind, size) + size,
        };
    }
    stack.push_size(total)
}
