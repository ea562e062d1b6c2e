//! Reads the collections whose elements are distinct: hashes, sets and sorted sets.
//!
//! The elements are gathered first, so the collection is built once, at a size that is known to be true.

use std::io::BufRead;

use smallvec::SmallVec;

use super::{Decoded, Decoder, Form, Header};
use crate::engine::values::packed::read_integer;
use crate::engine::values::{Hash, Item, Packing, Set, SortedSet, Value};
use crate::number::parse_double;
use crate::rdb::Problem;
use crate::rdb::error::{quoted, require};
use crate::rdb::format::NO_TIME;
use crate::rdb::input::Input;

const LONE_FIELD: &str = "a hash's last field has no value";

impl<R: BufRead> Decoder<R> {
    pub(super) fn hash_of_strings(&mut self, header: Header) -> Decoded {
        let count = self.input.number()?;
        self.gather_strings(count.saturating_mul(2))?;
        self.build_hash(self.limits.hash, header)
    }

    pub(super) fn packed_hash(&mut self, form: Form, header: Header) -> Decoded {
        self.gather_packed(form)?;
        let packing = self.limits.hash;
        self.build_hash(if matches!(form, Form::Zipmap) { packing } else { lax(packing) }, header)
    }

    /// A hash can keep this encoding, and the next two, after its last field has lost its TTL.
    pub(super) fn hash_with_ttls(&mut self, header: Header) -> Decoded {
        let _earliest = self.input.time()?;
        for _ in 0..self.input.number()? {
            let has_ttl = self.input.number()? != 0;
            self.gather_strings(2)?;
            self.refuse_last_field(has_ttl)?;
        }
        self.build_hash(self.limits.hash, header)
    }

    pub(super) fn valkey_hash_with_ttls(&mut self, header: Header) -> Decoded {
        for _ in 0..self.input.number()? {
            self.gather_strings(2)?;
            let has_ttl = self.input.time()? != NO_TIME;
            self.refuse_last_field(has_ttl)?;
        }
        self.build_hash(self.limits.hash, header)
    }

    pub(super) fn packed_hash_with_ttls(&mut self, header: Header) -> Decoded {
        let _earliest = self.input.time()?;
        let mut elements = Form::Listpack.open(self.input.blob()?, &mut self.converted)?;
        while let Some(field) = elements.next()? {
            let (value, deadline) =
                elements.next()?.zip(elements.next()?).ok_or(Problem::Damaged(LONE_FIELD))?;
            if deadline != Item::Integer(0) {
                return Err(field_with_ttl(field));
            }
            self.items.push(field);
            self.items.push(value);
        }
        self.build_hash(lax(self.limits.hash), header)
    }

    pub(super) fn set_of_strings(&mut self, header: Header) -> Decoded {
        let count = self.input.number()?;
        self.gather_strings(count)?;
        let are_integers = |it: Item| matches!(it, Item::Integer(_));
        if self.items.len() > self.limits.intset_max_entries {
            let max_entries = if self.items.iter().all(are_integers) { 0 } else { usize::MAX };
            let max_entries = max_entries.min(self.limits.set.max_entries);
            return self.build_set(Packing { max_entries, ..self.limits.set }, header);
        }
        if !self.items.iter().all(are_integers) {
            return self.build_set(self.limits.set, header);
        }
        let mut integers: Vec<_> = self.items.iter().filter_map(Item::integer).collect();
        integers.sort_unstable();
        self.build_intset(&integers, header)
    }

    pub(super) fn packed_set(&mut self, header: Header) -> Decoded {
        self.gather_packed(Form::Listpack)?;
        self.build_set(lax(self.limits.set), header)
    }

    /// `width (4 bytes) | count (4) | integers`
    pub(super) fn intset(&mut self, header: Header) -> Decoded {
        let integers: SmallVec<[i64; 64]> = match *self.input.blob()? {
            [width @ (2 | 4 | 8), 0, 0, 0, a, b, c, d, ref integers @ ..]
                if integers.len() == u32::from_le_bytes([a, b, c, d]) as usize * width as usize =>
            {
                integers.chunks_exact(width.into()).map(read_integer).collect()
            }
            _ => return Err(Problem::Damaged("an intset is malformed")),
        };
        self.build_intset(&integers, header)
    }

    pub(super) fn sorted_set(
        &mut self,
        score: impl Fn(&mut Input<R>) -> Result<f64, Problem>,
        header: Header,
    ) -> Decoded {
        for _ in 0..self.input.number()? {
            self.items.push(self.input.item()?);
            self.scores.push(score(&mut self.input)?);
        }
        self.build_sorted_set(self.limits.sorted_set, header)
    }

    pub(super) fn packed_sorted_set(&mut self, form: Form, header: Header) -> Decoded {
        let mut elements = form.open(self.input.blob()?, &mut self.converted)?;
        while let Some(member) = elements.next()? {
            self.items.push(member);
            self.scores.push(match elements.next()? {
                Some(Item::Integer(score)) => score as f64,
                Some(Item::Bytes(text)) => parse_score(text),
                None => return Err(Problem::Damaged("a sorted set's last member has no score")),
            });
        }
        self.build_sorted_set(lax(self.limits.sorted_set), header)
    }

    fn gather_strings(&mut self, count: u64) -> Result<(), Problem> {
        (0..count).try_for_each(|_| self.input.item().map(|item| self.items.push(item)))
    }

    fn gather_packed(&mut self, form: Form) -> Result<(), Problem> {
        let mut elements = form.open(self.input.blob()?, &mut self.converted)?;
        while let Some(item) = elements.next()? {
            self.items.push(item);
        }
        Ok(())
    }

    fn refuse_last_field(&self, has_ttl: bool) -> Result<(), Problem> {
        let field = has_ttl.then(|| self.items.iter().nth(self.items.len() - 2)).flatten();
        field.map_or(Ok(()), |field| Err(field_with_ttl(field)))
    }

    fn build_hash(&self, packing: Packing, Header { key, deadline }: Header) -> Decoded {
        require(self.items.len().is_multiple_of(2), LONE_FIELD)?;
        finish(Hash::of_packed(key, &self.items, packing, deadline), "a hash has a field twice")
    }

    fn build_set(&self, packing: Packing, Header { key, deadline }: Header) -> Decoded {
        finish(Set::of_packed(key, &self.items, packing, deadline), "a set has a member twice")
    }

    fn build_intset(&self, integers: &[i64], Header { key, deadline }: Header) -> Decoded {
        let set = Set::of_integers(key, integers, &self.limits, deadline);
        finish(set, "a set has an integer twice, or out of order")
    }

    fn build_sorted_set(&self, packing: Packing, Header { key, deadline }: Header) -> Decoded {
        require(!self.scores.iter().any(|score| score.is_nan()), "a score is not a number")?;
        let set = SortedSet::of_packed(key, &self.items, &self.scores, packing, deadline);
        finish(set, "a sorted set has a member twice")
    }
}

pub fn binary_score(input: &mut Input<impl BufRead>) -> Result<f64, Problem> {
    input.array().map(f64::from_le_bytes)
}

pub fn text_score(input: &mut Input<impl BufRead>) -> Result<f64, Problem> {
    Ok(match input.byte()? {
        253 => f64::NAN,
        254 => f64::INFINITY,
        255 => f64::NEG_INFINITY,
        len => parse_score(input.take(len.into())?),
    })
}

fn parse_score(text: &[u8]) -> f64 {
    parse_double(text).unwrap_or(f64::NAN)
}

/// What comes packed stays so, however long its elements are.
fn lax(packing: Packing) -> Packing {
    Packing { max_value_bytes: usize::MAX, ..packing }
}

#[inline]
fn finish(value: Option<impl Value>, damage: &'static str) -> Decoded {
    let Some(value) = value else { return Err(Problem::Damaged(damage)) };
    Ok((!value.is_spent()).then(|| value.into_entry()))
}

fn field_with_ttl(field: Item) -> Problem {
    Problem::unsupported(format!("a hash field with a TTL: {}", quoted(&field.to_vec())))
}
