//! Lua values to JSON. A table whose keys are all positive integers is an array, with nulls in its
//! gaps; any other table, the empty one included, is an object.

use super::{Options, Switch};
use crate::number::format_significant;
use crate::script::fault::{Fault, Outcome};
use crate::script::helpers::MAX_DEPTH;
use crate::script::lua::{Stack, Table, Value};

pub(super) fn encode(stack: &Stack, options: Options) -> Outcome {
    let mut encoder = Encoder { stack, options, json: Vec::with_capacity(256), depth: 0 };
    encoder.value(stack.argument(1))?;
    stack.push_string(encoder.json)
}

struct Encoder<'a> {
    stack: &'a Stack,
    options: Options,
    json: Vec<u8>,
    depth: usize,
}

#[cold]
fn refuse(value: Value, reason: &str) -> Fault {
    Fault::new(format!("Cannot serialise {}: {reason}", value.type_name()))
}

impl Encoder<'_> {
    fn add(&mut self, text: &[u8]) -> Outcome {
        self.stack.append(&mut self.json, text)
    }

    fn value(&mut self, value: Value) -> Outcome {
        self.stack.spend(1)?;
        match value {
            Value::Nil | Value::Null => self.add(b"null"),
            Value::Boolean(true) => self.add(b"true"),
            Value::Boolean(false) => self.add(b"false"),
            Value::Number(number) => self.number(number),
            Value::String(bytes) => self.string(bytes),
            Value::Table(table) => self.table(table),
            Value::Function(_) | Value::Coroutine(_) => Err(refuse(value, "type not supported")),
        }
    }

    fn number(&mut self, number: f64) -> Outcome {
        match (number.is_finite(), self.options.encode_invalid) {
            (false, Switch::Off) => Err(refuse(Value::Number(number), "must not be NaN or Inf")),
            (false, Switch::Null) => self.add(b"null"),
            _ if number.is_nan() => self.add(b"nan"),
            _ => {
                format_significant(number, self.options.precision, &mut self.json);
                self.stack.afford(self.json.len())
            }
        }
    }

    fn string(&mut self, mut rest: &[u8]) -> Outcome {
        self.stack.spend(rest.len() / 16)?;
        self.json.push(b'"');
        while let Some(at) =
            rest.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'/' | b'\\' | 0x7f))
        {
            self.add(&rest[..at])?;
            match rest[at] {
                byte @ (b'"' | b'/' | b'\\') => self.json.extend([b'\\', byte]),
                0x08 => self.json.extend(br"\b"),
                0x0c => self.json.extend(br"\f"),
                b'\t' => self.json.extend(br"\t"),
                b'\n' => self.json.extend(br"\n"),
                b'\r' => self.json.extend(br"\r"),
                byte => {
                    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
                    self.json.extend([b'\\', b'u', b'0', b'0', digit(byte >> 4), digit(byte & 15)]);
                }
            }
            rest = &rest[at + 1..];
        }
        self.add(rest)?;
        self.json.push(b'"');
        Ok(())
    }

    fn table(&mut self, table: Table) -> Outcome {
        self.depth += 1;
        if self.depth > self.options.encode_depth.min(MAX_DEPTH) {
            return Err(Fault::new(format!(
                "Cannot serialise, excessive nesting ({})",
                self.depth
            )));
        }
        match self.array_length(table)? {
            Some(length) => self.array(table, length)?,
            None => self.object(table)?,
        }
        self.depth -= 1;
        Ok(())
    }

    fn array_length(&self, table: Table) -> Outcome<Option<i32>> {
        let (mut count, mut highest) = (0, 0);
        let has_only_positions = table.all(|key, _| match key {
            Value::Number(key) if key >= 1.0 && key.fract() == 0.0 => {
                (count, highest) = (count + 1, highest.max(key as usize));
                Ok(true)
            }
            _ => Ok(false),
        })?;
        if !has_only_positions || count == 0 {
            return Ok(None);
        }
        let Options { sparse_ratio: ratio, sparse_safe: safe, sparse_convert, .. } = self.options;
        match i32::try_from(highest) {
            Ok(length) if ratio == 0 || highest <= safe.max(ratio.saturating_mul(count)) => {
                Ok(Some(length))
            }
            // A key such as a timestamp makes an object in Redis, whose count overflows.
            Err(_) => Ok(None),
            _ if sparse_convert == Switch::On => Ok(None),
            _ => Err(refuse(Value::Table(table), "excessively sparse array")),
        }
    }

    fn array(&mut self, table: Table, length: i32) -> Outcome {
        for position in 1..=length {
            self.json.push(if position == 1 { b'[' } else { b',' });
            table.item(position, |item| self.value(item))?;
        }
        self.add(b"]")
    }

    fn object(&mut self, table: Table) -> Outcome {
        self.json.push(b'{');
        let start = self.json.len();
        table.all(|key, value| {
            if self.json.len() > start {
                self.json.push(b',');
            }
            self.key(key)?;
            self.value(value).map(|()| true)
        })?;
        self.add(b"}")
    }

    fn key(&mut self, key: Value) -> Outcome {
        match key {
            Value::String(name) => self.string(name)?,
            Value::Number(number) => {
                self.json.push(b'"');
                self.number(number)?;
                self.json.push(b'"');
            }
            _ => return Err(refuse(key, "table key must be a number or string")),
        }
        self.add(b":")
    }
}
