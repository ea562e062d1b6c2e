//! BITFIELD: integers of up to 64 bits, at any offset, with the highest bit first.

use smallvec::SmallVec;

use super::{SETBIT, bit_offset};
use crate::command::{Argument, Outcome, Stop, Words};
use crate::engine::Db;
use crate::engine::values::Text;
use crate::number::parse_integer;
use crate::resp::{Args, Reply};

type Steps = SmallVec<[(Field, Option<Write>); 8]>;

pub fn bitfield(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let steps = read_steps(Words(&args[2..]), db)?;
    let written = steps.iter().filter(|(_, write)| write.is_some());
    let Some(len) = written.map(|(field, _)| field.end().div_ceil(8)).max() else {
        return get_all(db, args[1], &steps, reply);
    };
    db.edit_or_create::<Text>(args[1])?.change(SETBIT, |text| {
        let mut changed = len > text.bytes().len();
        let bytes = text.grown_to(len);
        reply.array(steps.len());
        for (field, write) in &steps {
            let old = field.get(bytes);
            match write.map_or(Some((old, old)), |write| write.outcome(field, old)) {
                None => reply.null(),
                Some((new, answer)) => {
                    if new != old {
                        field.set(bytes, new);
                        changed = true;
                    }
                    reply.integer(answer);
                }
            }
        }
        changed
    });
    Ok(())
}

pub fn bitfield_ro(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let steps = read_steps(Words(&args[2..]), db)?;
    if steps.iter().any(|(_, write)| write.is_some()) {
        return Err(Stop::error("ERR BITFIELD_RO only supports the GET subcommand"));
    }
    get_all(db, args[1], &steps, reply)
}

fn get_all(db: &mut Db, key: &[u8], steps: &Steps, reply: &mut Reply) -> Outcome {
    let bytes = db.get(key)?.map_or(&[][..], Text::bytes);
    reply.array(steps.len());
    steps.iter().for_each(|(field, _)| reply.integer(field.get(bytes)));
    Ok(())
}

fn read_steps(mut words: Words, db: &Db) -> Outcome<Steps> {
    let (mut steps, mut overflow) = (Steps::new(), Overflow::Wrap);
    while let Some(option) = words.option() {
        match &*option {
            b"get" => steps.push((Field::read(words.values()?, db)?, None)),
            name @ (b"set" | b"incrby") => {
                let [kind, offset, operand] = words.values()?;
                let field = Field::read([kind, offset], db)?;
                let write =
                    Write { adds: name == b"incrby", operand: operand.integer()?, overflow };
                steps.push((field, Some(write)));
            }
            b"overflow" => {
                overflow = match &*words.value()?.keyword() {
                    b"wrap" => Overflow::Wrap,
                    b"sat" => Overflow::Saturate,
                    b"fail" => Overflow::Fail,
                    _ => return Err(Stop::error("ERR Invalid OVERFLOW type specified")),
                }
            }
            _ => return Err(Stop::SYNTAX),
        }
    }
    Ok(steps)
}

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy)]
struct Write {
    adds: bool,
    operand: i64,
    overflow: Overflow,
}

impl Write {
    /// The field's new value and the answer to the client, unless the write fails.
    fn outcome(self, field: &Field, old: i64) -> Option<(i64, i64)> {
        let (least, most) = field.bounds();
        // Redis takes a negative value for a huge one if the field is unsigned, and also if its
        // distance from the top of a narrow signed field overflows.
        let looks_huge =
            !field.is_signed || field.width < 64 && most.checked_sub(self.operand).is_none();
        let exact = match self.adds {
            true => i128::from(old) + i128::from(self.operand),
            false if looks_huge => self.operand.cast_unsigned().into(),
            false => self.operand.into(),
        };
        let clamped = exact.clamp(least.into(), most.into());
        let new = match self.overflow {
            Overflow::Wrap => field.wrap(exact as u64),
            Overflow::Fail if clamped != exact => return None,
            Overflow::Fail | Overflow::Saturate => clamped as i64,
        };
        Some((new, if self.adds { new } else { old }))
    }
}

struct Field {
    offset: usize,
    /// Up to 64 bits if it is signed, and else 63, so that every value is an `i64`.
    width: usize,
    is_signed: bool,
}

impl Field {
    fn read([kind, offset]: [&[u8]; 2], db: &Db) -> Outcome<Self> {
        let (is_signed, width) = match kind.split_first().map(|it| (it.0, parse_integer(it.1))) {
            Some((b'i', Some(width @ 1..=64))) => (true, width as usize),
            Some((b'u', Some(width @ 1..=63))) => (false, width as usize),
            _ => {
                return Err(Stop::error(
                    "ERR Invalid bitfield type. Use something like i16 u8. \
                     Note that u64 is not supported but i64 is.",
                ));
            }
        };
        let offset = match offset {
            [b'#', index @ ..] => bit_offset(index, width, db)?,
            _ => bit_offset(offset, 1, db)?,
        };
        Ok(Self { offset, width, is_signed })
    }

    fn end(&self) -> usize {
        self.offset + self.width
    }

    fn bounds(&self) -> (i64, i64) {
        let most = i64::MAX >> (63 + usize::from(self.is_signed) - self.width);
        (if self.is_signed { !most } else { 0 }, most)
    }

    /// The value that the lowest of these bits have in the field.
    fn wrap(&self, bits: u64) -> i64 {
        let spare = 64 - self.width;
        match self.is_signed {
            true => (bits << spare).cast_signed() >> spare,
            false => (bits << spare >> spare).cast_signed(),
        }
    }

    fn get(&self, bytes: &[u8]) -> i64 {
        self.wrap((self.window(bytes) >> self.shift()) as u64)
    }

    fn set(&self, bytes: &mut [u8], value: i64) {
        let mask = ((1 << self.width) - 1) << self.shift();
        let window = self.window(bytes) & !mask | (value as u128) << self.shift() & mask;
        let covering = &mut bytes[self.offset / 8..self.end().div_ceil(8)];
        covering.copy_from_slice(&window.to_be_bytes()[..covering.len()]);
    }

    /// The sixteen bytes from the field's first on.
    fn window(&self, bytes: &[u8]) -> u128 {
        let (rest, mut window) = (bytes.get(self.offset / 8..).unwrap_or_default(), [0; 16]);
        let len = rest.len().min(window.len());
        window[..len].copy_from_slice(&rest[..len]);
        u128::from_be_bytes(window)
    }

    /// How many bits of its window come after the field.
    fn shift(&self) -> usize {
        128 - self.offset % 8 - self.width
    }
}
