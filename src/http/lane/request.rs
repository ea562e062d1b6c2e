//! The requests that the lane takes, parsed in place.

use std::mem::MaybeUninit;

use httparse::Header;

use crate::access;
use crate::cache::Consistency;
use crate::http::address::Address;
use crate::http::reads;
use crate::schema::{Conditions, TagList};

pub const MAX_HEADERS: usize = 48;

/// Headers that change a request's framing, its connection, or its answer.
const BEYOND_THE_LANE: [&str; 6] =
    ["content-length", "transfer-encoding", "expect", "upgrade", "if-match", "origin"];

/// All that matters of a plain read.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub len: usize,
    pub query: &'a str,
    pub headers: &'a [Header<'a>],
    pub with_body: bool,
    pub consistency: Consistency,
    pub if_none_match: Option<TagList<'a>>,
}

impl<'a> Request<'a> {
    pub fn parse(
        input: &'a [u8],
        headers: &'a mut [MaybeUninit<Header<'a>>],
    ) -> Option<(Self, Address<'a>)> {
        let mut request = httparse::Request::new(&mut []);
        let parsed = request.parse_with_uninit_headers(input, headers).ok()?;
        let httparse::Status::Complete(len) = parsed else {
            return None;
        };
        let with_body = match (request.method?, request.version?) {
            ("GET", 1) => true,
            ("HEAD", 1) => false,
            _ => return None,
        };
        let (mut if_none_match, mut consistency) = (None, Consistency::Bounded);
        let headers = &*request.headers;
        for header in headers {
            let is = |name: &str| header.name.eq_ignore_ascii_case(name);
            let plain = match () {
                () if is("host") => access::is_local_host(header.value),
                () if is("connection") => header.value.eq_ignore_ascii_case(b"keep-alive"),
                () if is("if-none-match") => if_none_match.replace(TagList(header.value)).is_none(),
                () if is("cache-control") => {
                    consistency = consistency.max(reads::consistency(header.value));
                    true
                }
                () => !BEYOND_THE_LANE.into_iter().any(is),
            };
            if !plain {
                return None;
            }
        }
        let target = request.path?;
        let (path, query) = match memchr::memchr2(b'?', b'#', target.as_bytes()) {
            None => (target, ""),
            Some(at) if target[at..].contains('#') => return None,
            Some(at) => (&target[..at], &target[at + 1..]),
        };
        let request = Self { len, query, headers, with_body, consistency, if_none_match };
        Some((request, Address::parse(path)?))
    }

    pub fn conditions(&self) -> Conditions {
        Conditions { if_match: None, if_none_match: self.if_none_match.map(|it| it.0.into()) }
    }
}
