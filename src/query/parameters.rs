//! A query string, held against a resource.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::filter::Parser;
use super::reader::Reader;
use super::{Error, Filter, MAX_CONDITIONS, Order, Projection};
use crate::schema::Resource;

/// The names that are no column's, in a query string.
pub const RESERVED: [&str; 8] =
    ["select", "order", "limit", "offset", "columns", "on_conflict", "and", "or"];

/// Whoever takes these must refuse the ones that it has no use for.
#[derive(Debug, Default)]
pub struct Parameters {
    pub filter: Filter,
    pub select: Option<Projection>,
    pub order: Option<Vec<Order>>,
    pub limit: Option<u64>,
    pub offset: Option<u64>,
    /// The positions of the columns that it names.
    pub columns: Option<Vec<usize>>,
    pub on_conflict: Option<Vec<usize>>,
}

impl Filter {
    /// A query string that has nothing but filters.
    pub fn parse(resource: &Resource, query: &str) -> Result<Self, Error> {
        let parameters = Parameters::parse(resource, query)?;
        parameters.allow_only(&[]).map(|()| parameters.filter)
    }
}

impl Parameters {
    /// `query` is what follows the question mark, undecoded.
    pub fn parse(resource: &Resource, query: &str) -> Result<Self, Error> {
        Self::of_pairs(resource, pairs(query))
    }

    pub(super) fn of_pairs<'a>(
        resource: &Resource,
        pairs: impl Iterator<Item = Result<(Cow<'a, str>, Cow<'a, str>), Error>>,
    ) -> Result<Self, Error> {
        let (mut this, mut parser, mut filters) = (Self::default(), Parser::new(resource), vec![]);
        for pair in pairs {
            let (name, value) = pair?;
            let reader = Reader::new(&name, &value);
            let columns = || {
                reader.list(|reader| reader.name().and_then(|name| reader.column(resource, &name)))
            };
            match &*name {
                "select" => once(&mut this.select, &name, Projection::parse(resource, &value)?)?,
                "order" => once(&mut this.order, &name, order(resource, reader)?)?,
                "limit" => once(&mut this.limit, &name, count(reader)?)?,
                "offset" => once(&mut this.offset, &name, count(reader)?)?,
                "columns" => once(&mut this.columns, &name, columns()?)?,
                "on_conflict" => once(&mut this.on_conflict, &name, columns()?)?,
                _ => filters.push(parser.parameter(&name, &value)?),
            }
        }
        Ok(Self { filter: Filter::group(true, filters), ..this })
    }

    /// Refuses the first parameter that is given, and is not among these. Filters always pass.
    pub fn allow_only(&self, allowed: &[&str]) -> Result<(), Error> {
        let given = [
            ("select", self.select.is_some()),
            ("order", self.order.is_some()),
            ("limit", self.limit.is_some()),
            ("offset", self.offset.is_some()),
            ("columns", self.columns.is_some()),
            ("on_conflict", self.on_conflict.is_some()),
        ];
        let misplaced = given.into_iter().find(|(name, given)| *given && !allowed.contains(name));
        misplaced.map_or(Ok(()), |(name, _)| Err(Error::Misplaced(name)))
    }
}

/// The decoded names and values of a query string. Nothing is allocated for one without escapes.
pub fn pairs(query: &str) -> impl Iterator<Item = Result<(Cow<'_, str>, Cow<'_, str>), Error>> {
    query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        decoded(name).zip(decoded(value)).ok_or_else(|| Error::NotText(name.to_owned()))
    })
}

pub(super) fn decoded(text: &str) -> Option<Cow<'_, str>> {
    if !text.bytes().any(|byte| matches!(byte, b'%' | b'+' | 0)) {
        return Some(text.into());
    }
    let text = percent_decode_str(&text.replace('+', " ")).decode_utf8().ok()?.into_owned();
    (!text.contains('\0')).then_some(text.into())
}

fn once<T: PartialEq>(slot: &mut Option<T>, name: &str, value: T) -> Result<(), Error> {
    match slot.replace(value) {
        Some(earlier) if slot.as_ref() != Some(&earlier) => Err(Error::Repeated(name.to_owned())),
        _ => Ok(()),
    }
}

fn count(reader: Reader) -> Result<u64, Error> {
    let count: i64 = reader.rest.parse().map_err(|_| reader.error("a 64-bit integer"))?;
    count.try_into().or(Err(Error::Range("`limit` and `offset` cannot be negative")))
}

/// `price.desc.nullslast,id`. As on Postgres, a null is greater than any value unless told.
fn order(resource: &Resource, reader: Reader) -> Result<Vec<Order>, Error> {
    let terms = reader.list(|reader| {
        let name = reader.name()?;
        let column = reader.column(resource, &name)?;
        let descending = !reader.takes(".asc") && reader.takes(".desc");
        let nulls_first =
            reader.takes(".nullsfirst") || (!reader.takes(".nullslast") && descending);
        match reader.rest.starts_with('.') {
            true => Err(reader.error("asc, desc, nullsfirst or nullslast")),
            false => Ok(Order { column, descending, nulls_first }),
        }
    })?;
    let too_many = Error::TooMany { limit: MAX_CONDITIONS, what: "terms in its order" };
    (terms.len() <= MAX_CONDITIONS).then_some(terms).ok_or(too_many)
}
