//! The fast lane: a read goes from the request's bytes to the response's without hyper, and a hit
//! does so with no allocation.
//!
//! It takes only whole, bodiless HTTP/1.1 reads of a valid key or list. At any doubt it takes nothing
//! and leaves the request to hyper, so it never has to refuse or frame anything.

mod lists;
mod request;

use std::mem::MaybeUninit;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http::Response;

pub use lists::Questions;

use super::lists::{Asked, Plan};
use super::problem::Problem;
use super::tally::Outcome;
use super::{Server, reads, wire};
use crate::cache::{CachedResource, Consistency, Status, StoredRow};
use crate::clock::Moment;
use crate::schema::{Conditions, Key};
use request::{MAX_HEADERS, Request};

static DENIED: LazyLock<Response<Bytes>> = LazyLock::new(|| reads::absent(Status::Bloom));
static KNOWN_ABSENT: LazyLock<Response<Bytes>> = LazyLock::new(|| reads::absent(Status::Null));

/// A request that the lane has taken.
pub struct Taken {
    pub request_len: usize,
    /// With none, the response has been appended to the output.
    pub pending: Option<Box<Pending>>,
}

/// A read that has to wait, or whose body is too long to copy.
pub struct Pending {
    wanted: Wanted,
    resource: usize,
    arrival: Moment,
    with_body: bool,
}

enum Wanted {
    Row(Arc<CachedResource>, Key, Consistency, Conditions),
    List(Box<Plan>, Asked),
}

/// One request on its way through the lane.
struct Visit<'a> {
    server: &'a Server,
    request: Request<'a>,
    served: &'a Arc<CachedResource>,
    client: IpAddr,
    arrival: Moment,
    output: &'a mut Vec<u8>,
}

/// How far a request got at once.
enum Progress {
    Answered(Outcome),
    Waits(Box<Pending>),
}

impl Server {
    /// Takes the first request in `input`, if it is one for the lane.
    pub(super) fn take(&self, client: IpAddr, input: &[u8], output: &mut Vec<u8>) -> Option<Taken> {
        let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let ((request, address), arrival) = (Request::parse(input, &mut headers)?, Moment::now());
        self.service.cache.resource(&address.resource, |standing| {
            let served = standing.as_ref().ok()?;
            let mut visit = Visit { server: self, request, served, client, arrival, output };
            let progress = match address.key {
                None => visit.list()?,
                Some(_) if !request.query.is_empty() => return None,
                Some(_) => visit.row(served.resource().parse_key(address.key_parts()).ok()?),
            };
            let pending = match progress {
                Progress::Waits(pending) => Some(pending),
                Progress::Answered(outcome) => {
                    self.tally.record(Some(served.number()), outcome, arrival);
                    None
                }
            };
            Some(Taken { request_len: request.len, pending })
        })?
    }

    /// Appends the head of the response, and returns what is to follow it.
    pub(super) async fn finish(&self, pending: Pending, output: &mut Vec<u8>) -> Bytes {
        let Pending { wanted, resource, arrival, with_body } = pending;
        let response = match wanted {
            Wanted::Row(served, key, consistency, conditions) => {
                reads::respond(&served, key, consistency, &conditions).await
            }
            Wanted::List(plan, asked) => Box::pin(self.service.read_list(*plan, &asked)).await,
        };
        self.tally.record(Some(resource), Outcome::of(&response), arrival);
        wire::head(output, &response, Moment::now());
        if with_body { response.into_body() } else { Bytes::new() }
    }
}

impl Visit<'_> {
    fn row(&mut self, key: Key) -> Progress {
        let (served, arrival) = (self.served, self.arrival);
        let at_once = self.at_once(|visit| {
            served.read_cached(&key, arrival, |status, row| visit.write_row(status, row))?
        });
        at_once.unwrap_or_else(|| {
            let (consistency, conditions) = (self.request.consistency, self.request.conditions());
            self.waits(Wanted::Row(Arc::clone(served), key, consistency, conditions))
        })
    }

    /// Counts a request that is known to be valid against the rate limit, and lets `hit` answer it.
    fn at_once(&mut self, hit: impl FnOnce(&mut Self) -> Option<Status>) -> Option<Progress> {
        let limiter = &self.server.service.limiter;
        if let Err(wait) = limiter.admit(self.client, Some(self.served.number()), self.arrival) {
            let mut response = Problem::rate_limited(wait).response();
            reads::mark_refused(&mut response);
            wire::head(self.output, &response, self.arrival);
            self.write_body(response.body());
            return Some(Progress::Answered(Outcome::Limited));
        }
        let is_bounded = self.request.consistency == Consistency::Bounded;
        is_bounded.then(|| hit(self))?.map(|status| Progress::Answered(status.into()))
    }

    fn waits(&self, wanted: Wanted) -> Progress {
        let (resource, with_body) = (self.served.number(), self.request.with_body);
        Progress::Waits(Box::new(Pending { wanted, resource, arrival: self.arrival, with_body }))
    }

    /// Appends the response, unless the row is too long.
    fn write_row(&mut self, status: Status, row: Option<StoredRow>) -> Option<Status> {
        let body = match row {
            Some(row) => {
                let (etag, tags) = (row.etag(), self.request.if_none_match);
                let modified = tags.is_none_or(|tags| !tags.matches_weakly(etag));
                let json = if modified { Some(row.short_json()?) } else { None };
                let (len, cache_status) = (json.map(<[u8]>::len), reads::cache_status(status));
                wire::row_head(self.output, etag, len, cache_status, self.arrival);
                json.unwrap_or_default()
            }
            None => {
                let response = if status == Status::Bloom { &*DENIED } else { &*KNOWN_ABSENT };
                wire::head(self.output, response, self.arrival);
                response.body()
            }
        };
        self.write_body(body);
        Some(status)
    }

    fn write_body(&mut self, piece: &[u8]) {
        if self.request.with_body {
            self.output.extend_from_slice(piece);
        }
    }
}
