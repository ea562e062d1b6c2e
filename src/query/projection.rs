//! `select`: which columns a row shows, and under which names.
//!
//! Aliases never reach SQL. The database renders rows under their columns' own names, as the row
//! cache has them, and [`Projection::write`] reshapes either.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::reader::Reader;
use super::{Error, MAX_ALIAS_BYTES, MAX_NAMES_PER_COLUMN};
use crate::schema::{Column, Resource};

/// The default is the whole row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Projection {
    /// Each name with the position of its column, or `None` for all columns as they are.
    fields: Option<Vec<(String, usize)>>,
    /// Members that are null are left out.
    pub strips_nulls: bool,
}

impl Projection {
    pub(super) fn parse(resource: &Resource, text: &str) -> Result<Self, Error> {
        if matches!(text, "" | "*") {
            return Ok(Self::default());
        }
        let all = || resource.columns.iter().map(|it| it.name.clone()).zip(0..);
        let (mut fields, mut named, mut has_all) = (Vec::new(), HashMap::new(), false);
        let mut names_of = vec![0; resource.columns.len()];
        Reader::new("select", text).list(|reader| {
            reader.skip_spaces();
            let start = *reader;
            let more = match reader.takes("*") {
                true if std::mem::replace(&mut has_all, true) => Vec::new(),
                true => all().collect(),
                false => vec![field(resource, reader)?],
            };
            for (name, at) in more {
                match named.insert(name.clone(), at) {
                    None => fields.push((name, at)),
                    Some(other) if other == at => continue,
                    Some(_) => return Err(start.error("a name that no other column has taken")),
                }
                names_of[at] += 1;
                if names_of[at] > MAX_NAMES_PER_COLUMN {
                    let what = "names for one column";
                    return Err(Error::TooMany { limit: MAX_NAMES_PER_COLUMN, what });
                }
            }
            Ok(())
        })?;
        let is_whole = fields.iter().cloned().eq(all());
        Ok(Self { fields: (!is_whole).then_some(fields), strips_nulls: false })
    }

    /// Whether it leaves a row as it is.
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it is just [`Self::columns`], under their own names.
    pub fn only_picks(&self, resource: &Resource) -> bool {
        let mut fields = self.fields.iter().flatten();
        !self.strips_nulls && fields.all(|(name, at)| resource.columns[*at].name == *name)
    }

    /// The columns that it needs of a row, each once.
    pub fn columns<'a>(&self, resource: &'a Resource) -> Vec<&'a Column> {
        let Some(fields) = &self.fields else {
            return resource.columns.iter().collect();
        };
        let mut seen = vec![false; resource.columns.len()];
        let distinct = fields.iter().filter(|(_, at)| !std::mem::replace(&mut seen[*at], true));
        distinct.map(|(_, at)| &resource.columns[*at]).collect()
    }

    /// Appends what it shows of a row, given as a JSON object with at least [`Self::columns`].
    pub fn write(&self, resource: &Resource, row: &[u8], output: &mut Vec<u8>) {
        if self.is_whole() {
            return output.extend_from_slice(row);
        }
        let members: HashMap<String, &RawValue> = serde_json::from_slice(row).unwrap_or_default();
        output.push(b'{');
        let start = output.len();
        let mut member = |name: &str, column: &Column| {
            let value = members.get(&column.name).map_or("null", |it| it.get());
            if !(self.strips_nulls && value == "null") {
                output.extend((output.len() > start).then_some(b','));
                serde_json::to_writer(&mut *output, name).expect("a string serializes");
                output.push(b':');
                output.extend_from_slice(value.as_bytes());
            }
        };
        match &self.fields {
            Some(fields) => {
                fields.iter().for_each(|(name, at)| member(name, &resource.columns[*at]))
            }
            None => resource.columns.iter().for_each(|column| member(&column.name, column)),
        }
        output.push(b'}');
    }
}

/// `column`, or `alias:column`.
fn field(resource: &Resource, reader: &mut Reader) -> Result<(String, usize), Error> {
    let is_spread = reader.takes("...");
    let first = reader.name()?;
    let has_alias = !reader.rest.starts_with("::") && reader.takes(":");
    let name = if has_alias { reader.name()? } else { first.clone() };
    match is_spread {
        true => Err(Error::embedding(&name)),
        false if has_alias && first.len() > MAX_ALIAS_BYTES => {
            Err(Error::TooMany { limit: MAX_ALIAS_BYTES, what: "bytes in an alias" })
        }
        false => Ok((first.into_owned(), reader.column(resource, &name)?)),
    }
}
