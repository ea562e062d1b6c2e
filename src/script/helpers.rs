//! What every library needs: arguments checked as Lua's own libraries check them, and short ways
//! to build results.

use super::fault::{Fault, Outcome};
use super::lua::{Native, Stack, Table, Value};

/// How deep tables may nest on their way in or out of Lua. It keeps recursion within the stack.
pub const MAX_DEPTH: usize = 1000;

/// Drops the fraction. What does not fit becomes the least integer, as in Redis on x86-64.
pub fn truncate(number: f64) -> i64 {
    if number.abs() < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}

impl Stack {
    pub fn wrong_type(&self, number: usize, expected: &str) -> Fault {
        let is_missing = number > self.argument_count();
        let found = if is_missing { "no value" } else { self.argument(number).type_name() };
        Fault::argument(number, format!("{expected} expected, got {found}"))
    }

    pub fn string(&self, number: usize) -> Outcome<&[u8]> {
        self.as_string(number).ok_or_else(|| self.wrong_type(number, "string"))
    }

    pub fn number(&self, number: usize) -> Outcome<f64> {
        self.as_number(number).ok_or_else(|| self.wrong_type(number, "number"))
    }

    pub fn integer(&self, number: usize) -> Outcome<i64> {
        self.number(number).map(truncate)
    }

    pub fn integer_or(&self, number: usize, default: i64) -> Outcome<i64> {
        match self.argument(number) {
            Value::Nil => Ok(default),
            _ => self.integer(number),
        }
    }

    pub fn table(&self, number: usize) -> Outcome<Table<'_>> {
        match self.argument(number) {
            Value::Table(table) => Ok(table),
            _ => Err(self.wrong_type(number, "table")),
        }
    }

    /// Pushes the arguments from this number on, and says how many they are.
    pub fn push_arguments(&self, first: usize) -> Outcome<usize> {
        (first..=self.argument_count()).try_for_each(|number| self.push_argument(number))?;
        Ok((self.argument_count() + 1).saturating_sub(first))
    }

    pub fn push_string(&self, bytes: impl AsRef<[u8]>) -> Outcome {
        self.push(Value::String(bytes.as_ref()))
    }

    pub fn push_number(&self, number: impl Into<f64>) -> Outcome {
        self.push(Value::Number(number.into()))
    }

    pub fn push_size(&self, size: usize) -> Outcome {
        self.push(Value::Number(size as f64))
    }

    pub fn push_native(&self, native: Native) -> Outcome {
        self.push(Value::Nil)?;
        self.push_closure(native)
    }

    /// Sets a field of the table on top to the value that `push` pushes.
    pub fn set_with(&self, name: &str, push: impl FnOnce() -> Outcome) -> Outcome {
        self.push_string(name)?;
        push()?;
        self.set_pair()
    }

    pub fn set(&self, name: &str, value: Value) -> Outcome {
        self.set_with(name, || self.push(value))
    }

    pub fn set_natives(&self, natives: &[(&str, Native)]) -> Outcome {
        natives
            .iter()
            .try_for_each(|&(name, native)| self.set_with(name, || self.push_native(native)))
    }

    /// Pushes a table with one field.
    pub fn push_wrapped(&self, name: &str, push: impl FnOnce() -> Outcome) -> Outcome {
        self.push_table(0)?;
        self.set_with(name, push)
    }

    /// Adds to a buffer that will become a string.
    #[inline]
    pub fn append(&self, buffer: &mut Vec<u8>, bytes: &[u8]) -> Outcome {
        self.afford(buffer.len() + bytes.len())?;
        buffer.extend_from_slice(bytes);
        Ok(())
    }
}
