//! The plan of a read: which rows, in which order, and what of each.

use std::hash::{Hash, Hasher};

use super::parameters::{RESERVED, decoded, pairs};
use super::{Error, Filter, Parameters, Projection, Test, Wishes};
use crate::schema::{Arguments, Key, KeyError, KeyType, Resource, ValueKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct List {
    pub filter: Filter,
    pub projection: Projection,
    /// Ties are broken by the key.
    pub order: Vec<Order>,
    pub window: Window,
    pub count: bool,
    /// Of a named query.
    pub arguments: Arguments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Order {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub offset: u64,
    pub limit: u64,
}

/// A list that is nothing but the rows of some keys.
#[derive(Debug, PartialEq, Eq)]
pub struct Lookup {
    /// Which of [`Resource::alternates`] has these for keys, if not the resource itself.
    pub alternate: Option<usize>,
    /// In the list's order.
    pub keys: Vec<Key>,
}

impl Lookup {
    /// What planning would find for a request that is plainly `?id=eq.7`, with nothing allocated:
    /// which alternate it is for, and the key.
    pub fn of_one(
        resource: &Resource,
        query: &str,
        wishes: &Wishes,
    ) -> Option<(Option<usize>, Key)> {
        let mut pairs = query.split('&').filter(|it| !matches!(*it, "select=*" | "select=%2A"));
        let (name, value) = pairs.next()?.split_once('=')?;
        let value = value.strip_prefix("eq.").filter(|_| pairs.next().is_none())?;
        let is_plain = !(wishes.count || wishes.strips_nulls || wishes.range.is_some())
            && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
            && !RESERVED.contains(&name);
        // A filter spells SQLite's booleans in words, and its keys do not.
        let has_it = |(_, keyed): &(_, &Resource)| matches!(&keyed.key[..], [it] if it.name == name && it.kind != ValueKind::Boolean);
        let (alternate, keyed) = keyings(resource).find(has_it)?;
        let key = keyed.parse_key([decoded(value)?.as_bytes()]).ok()?;
        (is_plain && keyed.has_canonical_keys()).then_some((alternate, key))
    }
}

/// The resource itself, and then each of its alternates.
fn keyings(resource: &Resource) -> impl Iterator<Item = (Option<usize>, &Resource)> {
    let alternates = resource.alternates.iter().enumerate().map(|(at, it)| (Some(at), &**it));
    std::iter::once((None, resource)).chain(alternates)
}

impl Window {
    pub const ALL: Self = Self { offset: 0, limit: u64::MAX };

    /// The rows that are both in `limit` and `offset`, and in the Range header.
    pub fn of(parameters: &Parameters, wishes: &Wishes, max_rows: u64) -> Result<Self, Error> {
        let asked = Self {
            offset: parameters.offset.unwrap_or(0),
            limit: parameters.limit.unwrap_or(u64::MAX),
        };
        let range = wishes.range.filter(|_| asked.limit > 0).unwrap_or(Self::ALL);
        let end = |it: Self| it.offset.saturating_add(it.limit);
        let offset = asked.offset.max(range.offset);
        match end(asked).min(end(range)).saturating_sub(offset) {
            0 if asked.limit > 0 => {
                Err(Error::Range("it has no row in common with `limit` and `offset`"))
            }
            limit => Ok(Self { offset, limit: limit.min(max_rows) }),
        }
    }
}

impl List {
    pub fn parse(
        resource: &Resource,
        query: &str,
        wishes: &Wishes,
        max_rows: u64,
    ) -> Result<Self, Error> {
        Self::parse_call(resource, query, None, wishes, max_rows)
    }

    /// The same, where a named query may have its arguments in a body instead.
    pub fn parse_call(
        resource: &Resource,
        query: &str,
        body: Option<&[u8]>,
        wishes: &Wishes,
        max_rows: u64,
    ) -> Result<Self, Error> {
        let (arguments, parameters) = match (&resource.query, body) {
            (None, _) => (Vec::new(), Parameters::parse(resource, query)?),
            (Some(named), Some(body)) => {
                (named.arguments_in_body(body)?, Parameters::parse(resource, query)?)
            }
            (Some(named), None) => {
                let mut pairs = pairs(query).collect::<Result<_, _>>()?;
                let arguments = named.take_arguments(&mut pairs);
                // A misspelt name is the cause of a missing one.
                let parameters = Parameters::of_pairs(resource, pairs.into_iter().map(Ok))?;
                (arguments?, parameters)
            }
        };
        parameters.allow_only(&["select", "order", "limit", "offset"])?;
        let window = Window::of(&parameters, wishes, max_rows)?;
        let mut projection = parameters.select.unwrap_or_default();
        projection.strips_nulls = wishes.strips_nulls;
        let order = parameters.order.unwrap_or_default();
        Ok(Self {
            filter: parameters.filter,
            projection,
            order,
            window,
            count: wishes.count,
            arguments,
        })
    }

    /// A call of a named query that asks for nothing more.
    pub fn of_call(arguments: Arguments, max_rows: u64) -> Self {
        Self {
            filter: Filter::default(),
            projection: Projection::default(),
            order: Vec::new(),
            window: Window { offset: 0, limit: max_rows },
            count: false,
            arguments,
        }
    }

    /// Bytes that are the same for two plans exactly when the plans are.
    pub fn identity(&self) -> Vec<u8> {
        /// What `Hash` feeds a hasher is free of ambiguity, so all of it is kept.
        struct Transcript(Vec<u8>);
        impl Hasher for Transcript {
            fn write(&mut self, bytes: &[u8]) {
                self.0.extend_from_slice(bytes);
            }

            /// Seven bits at a time, since most are small, and a short key is quicker to find.
            fn write_u64(&mut self, mut number: u64) {
                while number >= 0x80 {
                    self.0.push(number as u8 | 0x80);
                    number >>= 7;
                }
                self.0.push(number as u8);
            }

            fn write_usize(&mut self, number: usize) {
                self.write_u64(number as u64);
            }

            fn finish(&self) -> u64 {
                xxhash_rust::xxh3::xxh3_64(&self.0)
            }
        }
        let mut transcript = Transcript(Vec::with_capacity(128));
        self.hash(&mut transcript);
        transcript.0
    }

    /// The keys, if the filter only names rows by their key or by a unique column, and their order
    /// is known without the database. Such keys are validated as they are in a path.
    pub fn lookup(&self, resource: &Resource) -> Result<Option<Lookup>, KeyError> {
        for (alternate, keyed) in keyings(resource) {
            if let Some(keys) = self.keys(keyed)? {
                return Ok(Some(Lookup { alternate, keys }));
            }
        }
        Ok(None)
    }

    fn keys(&self, keyed: &Resource) -> Result<Option<Vec<Key>>, KeyError> {
        let terms = self.filter.terms();
        if terms.is_empty() || terms.len() != keyed.key.len() || self.filter.reads_clock(keyed) {
            return Ok(None);
        }
        let values_of = |name: &str| {
            terms.iter().find_map(|term| match term {
                Filter::Column(at, Test::OneOf(values)) if keyed.columns[*at].name == name => {
                    Some(&values[..])
                }
                _ => None,
            })
        };
        let parts: Option<Vec<_>> = keyed.key.iter().map(|it| values_of(&it.name)).collect();
        let Some(parts) = parts else {
            return Ok(None);
        };
        // Postgres may yet read a time or a number that Levee cannot, so the type is no verdict.
        let is_readable = keyed.key.iter().zip(&parts).all(|(column, values)| {
            matches!(column.key_type, KeyType::Text { .. } | KeyType::PaddedText { .. })
                || values.iter().all(|it| column.key_type.canonical(it).is_some())
        });
        Ok(match parts[..] {
            _ if !is_readable => None,
            _ if parts.iter().all(|values| values.len() == 1) => {
                Some(vec![keyed.parse_key(parts.iter().map(|values| &values[0]))?])
            }
            // Two spellings of one key would show its row twice.
            [values] if keyed.has_canonical_keys() => match self.in_order(keyed, values) {
                Some(values) => {
                    Some(values.iter().map(|it| keyed.parse_key([it])).collect::<Result<_, _>>()?)
                }
                None => None,
            },
            _ => None,
        })
    }

    /// Only the database knows how it sorts text, but with no `order` any fixed one will do.
    fn in_order<'a>(&self, keyed: &Resource, values: &'a [String]) -> Option<Vec<&'a String>> {
        let (column, mut values) = (&keyed.key[0], Vec::from_iter(values));
        let is_integer = matches!(column.key_type, KeyType::Integer { .. });
        if is_integer {
            values.sort_by_cached_key(|it| it.parse::<i64>().ok());
        }
        match self.order.first() {
            None => {}
            Some(order) if keyed.columns[order.column] != *column => return None,
            Some(_) if !is_integer && column.key_type != KeyType::Uuid => return None,
            Some(order) if order.descending => values.reverse(),
            Some(_) => {}
        }
        Some(values)
    }
}
