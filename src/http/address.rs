//! The paths under /v1: `/v1/{resource}`, then one percent-encoded segment for each key column.
//! Supabase's clients find the same under /rest/v1.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::schema::{QUERY_PREFIX, Resource};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct Address<'a> {
    pub resource: Cow<'a, [u8]>,
    /// What follows the resource and its slash, undecoded. An empty text is a key like any other.
    pub key: Option<&'a str>,
}

impl<'a> Address<'a> {
    pub fn parse(path: &'a str) -> Option<Self> {
        let rest = path.strip_prefix("/rest").unwrap_or(path).strip_prefix("/v1/")?;
        // A named query's name has the prefix in it, and no key follows.
        let split = rest.split_once('/').filter(|_| !rest.starts_with(QUERY_PREFIX));
        let (resource, key) = split.map_or((rest, None), |(it, key)| (it, Some(key)));
        let resource = percent_decode_str(resource).into();
        Some(Self { resource, key })
    }

    /// Split before decoding, so that %2F is a slash within a part.
    pub fn key_parts(&self) -> impl Iterator<Item = Cow<'a, [u8]>> + use<'a> {
        let segments = self.key.into_iter().flat_map(|key| key.split('/'));
        segments.map(|segment| percent_decode_str(segment).into())
    }
}

/// The parts of a key that is written as in a path.
pub fn split_key(key: &str) -> Vec<String> {
    let address = Address { resource: Cow::default(), key: Some(key) };
    address.key_parts().map(|part| String::from_utf8_lossy(&part).into()).collect()
}

pub fn row_path<'a>(resource: &'a str, key: impl IntoIterator<Item = &'a str>) -> String {
    let (base, name) =
        resource.strip_prefix(QUERY_PREFIX).map_or(("/v1", resource), |it| ("/v1/rpc", it));
    std::iter::once(name)
        .chain(key)
        .fold(base.to_owned(), |path, it| format!("{path}/{}", utf8_percent_encode(it, ESCAPED)))
}

/// A row's path for people to read, such as `/v1/order_items/{order_id}/{line}`.
pub fn path_pattern(resource: &Resource) -> String {
    let key = resource.key.iter().map(|column| format!("/{{{}}}", column.name));
    row_path(&resource.name, []) + &key.collect::<String>()
}
