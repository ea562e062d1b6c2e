//! The response to a read by key, for the lane and the router alike.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{AGE, CACHE_CONTROL, CONTENT_TYPE, ETAG};
use http::{HeaderName, HeaderValue, Response, StatusCode};

use super::problem::Problem;
use super::tally::Outcome;
use super::{JSON, REVALIDATE};
use crate::cache::{CachedResource, Consistency, Status};
use crate::schema::{Conditions, Key, Row, WriteError};

pub const CACHE_STATUS: HeaderName = HeaderName::from_static("cache-status");

pub async fn respond(
    served: &Arc<CachedResource>,
    key: Key,
    consistency: Consistency,
    conditions: &Conditions,
) -> Response<Bytes> {
    let read = served.read(key, consistency).await;
    let response = match read.found {
        Ok(Some(row)) if !conditions.if_match_holds(Some(row.etag)) => {
            Problem::from(WriteError::ConditionFailed).response()
        }
        Ok(Some(row)) if !conditions.if_none_match_holds(Some(row.etag)) => {
            row_response(StatusCode::NOT_MODIFIED, row)
        }
        Ok(Some(row)) => row_response(StatusCode::OK, row),
        Ok(None) => return absent(read.status),
        Err(error) => Problem::from(error).response(),
    };
    with_status(response, read.status)
}

pub fn absent(status: Status) -> Response<Bytes> {
    with_status(Problem::from(WriteError::NoRow).response(), status)
}

/// Marks a read that was refused before any lookup, and so is neither a hit nor forwarded.
pub fn mark_refused<B>(response: &mut Response<B>) {
    let status = response.headers_mut().entry(CACHE_STATUS);
    status.or_insert(HeaderValue::from_static("levee; detail=refused"));
}

pub fn row_response(status: StatusCode, row: Row) -> Response<Bytes> {
    let response = Response::builder().status(status);
    let response = response.header(ETAG, &row.etag.quoted()[..]);
    let response = response.header(CACHE_CONTROL, HeaderValue::from_static(REVALIDATE));
    let response = match status {
        StatusCode::NOT_MODIFIED => response.body(Bytes::new()),
        _ => response.header(CONTENT_TYPE, HeaderValue::from_static(JSON)).body(row.json),
    };
    response.expect("digits in quotes are a valid value")
}

/// What a request's Cache-Control asks for. A browser's reload says `max-age=0`.
pub fn consistency(cache_control: &[u8]) -> Consistency {
    let mut directives = cache_control.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    let is_strong =
        |it: &[u8]| it.eq_ignore_ascii_case(b"no-cache") || it.eq_ignore_ascii_case(b"max-age=0");
    if directives.any(is_strong) { Consistency::Strong } else { Consistency::Bounded }
}

/// As RFC 9211 has it.
pub fn cache_status(status: Status) -> &'static str {
    match status {
        Status::Hit => "levee; hit",
        Status::Refreshing => "levee; hit; detail=refreshing",
        Status::Bloom => "levee; hit; detail=bloom",
        Status::Null => "levee; hit; detail=null",
        Status::Stale(_) => "levee; hit; detail=stale",
        Status::Miss => "levee; fwd=miss",
        Status::Collapsed => "levee; fwd=miss; collapsed",
    }
}

pub fn with_status(mut response: Response<Bytes>, status: Status) -> Response<Bytes> {
    response.extensions_mut().insert(Outcome::from(status));
    let headers = response.headers_mut();
    headers.insert(CACHE_STATUS, HeaderValue::from_static(cache_status(status)));
    if let Status::Stale(age) = status {
        headers.insert(AGE, age.as_secs().into());
    }
    response
}
