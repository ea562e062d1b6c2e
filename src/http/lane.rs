//! The fast lane: a read by key goes from the request's bytes to the response's without hyper,
//! and a hit does so with no allocation.
//!
//! It takes only whole, bodiless HTTP/1.1 reads of a valid key. At any doubt it takes nothing and
//! leaves the request to hyper, so it never has to refuse or frame anything.

use std::mem::MaybeUninit;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http::Response;

use super::address::Address;
use super::problem::Problem;
use super::tally::Outcome;
use super::{Server, reads, wire};
use crate::access;
use crate::cache::{CachedResource, Consistency, Status, StoredRow};
use crate::clock::Moment;
use crate::schema::{Conditions, Key, TagList};

const MAX_HEADERS: usize = 48;

/// Headers that change a request's framing, its connection, or its answer.
const BEYOND_THE_LANE: [&str; 6] =
    ["content-length", "transfer-encoding", "expect", "upgrade", "if-match", "origin"];

static DENIED: LazyLock<Response<Bytes>> = LazyLock::new(|| reads::absent(Status::Bloom));
static KNOWN_ABSENT: LazyLock<Response<Bytes>> = LazyLock::new(|| reads::absent(Status::Null));

/// A request that the lane has taken.
pub struct Taken {
    pub request_len: usize,
    /// With none, the response has been appended to the output.
    pub pending: Option<Box<Pending>>,
}

/// A read that has to wait, or whose row is too long to copy.
pub struct Pending {
    served: Arc<CachedResource>,
    key: Key,
    arrival: Moment,
    consistency: Consistency,
    conditions: Conditions,
    with_body: bool,
}

/// All that matters of a plain read.
struct Request<'a> {
    len: usize,
    address: Address<'a>,
    with_body: bool,
    consistency: Consistency,
    if_none_match: Option<TagList<'a>>,
}

impl<'a> Request<'a> {
    fn parse(input: &'a [u8]) -> Option<Self> {
        let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut []);
        let parsed = request.parse_with_uninit_headers(input, &mut headers).ok()?;
        let httparse::Status::Complete(len) = parsed else {
            return None;
        };
        let with_body = match (request.method?, request.version?) {
            ("GET", 1) => true,
            ("HEAD", 1) => false,
            _ => return None,
        };
        let (mut if_none_match, mut consistency) = (None, Consistency::Bounded);
        for header in &*request.headers {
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
        let path = request.path.filter(|path| !path.bytes().any(|it| it == b'?' || it == b'#'))?;
        Some(Self { len, address: Address::parse(path)?, with_body, consistency, if_none_match })
    }

    /// Appends the response, unless the row is too long.
    fn answer(
        &self,
        status: Status,
        row: Option<StoredRow>,
        now: Moment,
        output: &mut Vec<u8>,
    ) -> Option<()> {
        let body = match row {
            Some(row) => {
                let modified =
                    self.if_none_match.is_none_or(|tags| !tags.matches_weakly(row.etag()));
                let json = if modified { Some(row.short_json()?) } else { None };
                wire::row_head(
                    output,
                    row.etag(),
                    json.map(<[u8]>::len),
                    reads::cache_status(status),
                    now,
                );
                json.unwrap_or_default()
            }
            None => {
                let response = if status == Status::Bloom { &*DENIED } else { &*KNOWN_ABSENT };
                wire::head(output, response, now);
                response.body()
            }
        };
        if self.with_body {
            output.extend_from_slice(body);
        }
        Some(())
    }
}

impl Server {
    /// Takes the first request in `input`, if it is one for the lane.
    pub(super) fn take(&self, client: IpAddr, input: &[u8], output: &mut Vec<u8>) -> Option<Taken> {
        let (request, arrival) = (Request::parse(input)?, Moment::now());
        let pending = self.service.cache.resource(&request.address.resource, |standing| {
            let served = standing.as_ref().ok()?;
            let key = served.resource().parse_key(request.address.key_parts()).ok()?;
            let number = Some(served.number());

            let outcome = if let Err(wait) = self.service.limiter.admit(client, number, arrival) {
                let mut response = Problem::rate_limited(wait).response();
                reads::mark_refused(&mut response);
                wire::head(output, &response, arrival);
                output.extend(response.body().iter().filter(|_| request.with_body));
                Some(Outcome::Limited)
            } else if request.consistency == Consistency::Bounded {
                let answer = |status, row: Option<StoredRow>| {
                    request.answer(status, row, arrival, output).map(|()| Outcome::from(status))
                };
                served.read_cached(&key, arrival, answer).flatten()
            } else {
                None
            };
            if let Some(outcome) = outcome {
                self.tally.record(number, outcome, arrival);
                return Some(None);
            }
            let Request { consistency, with_body, if_none_match, .. } = request;
            let conditions =
                Conditions { if_match: None, if_none_match: if_none_match.map(|it| it.0.into()) };
            let served = Arc::clone(served);
            Some(Some(Box::new(Pending {
                served,
                key,
                arrival,
                consistency,
                conditions,
                with_body,
            })))
        });
        Some(Taken { request_len: request.len, pending: pending?? })
    }

    /// Appends the head of the response, and returns what is to follow it.
    pub(super) async fn finish(&self, pending: Pending, output: &mut Vec<u8>) -> Bytes {
        let Pending { served, key, arrival, consistency, conditions, with_body } = pending;
        let response = reads::respond(&served, key, consistency, &conditions).await;
        self.tally.record(Some(served.number()), Outcome::of(&response), arrival);
        wire::head(output, &response, Moment::now());
        if with_body { response.into_body() } else { Bytes::new() }
    }
}
