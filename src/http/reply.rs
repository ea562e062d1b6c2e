//! The response that carries an answer, for the lane and the router alike.

use bytes::Bytes;
use http::{Response, StatusCode};
use smallvec::SmallVec;

use super::problem::Problem;
use super::{JSON, REVALIDATE, reads, wire};
use crate::cache::{Answer, Parts, Read, Status};
use crate::clock::Moment;
use crate::schema::{Conditions, ETag, TagList, WriteError};

pub const OBJECT: &str = "application/vnd.pgrst.object+json";
const VARY: &str = "Accept, Accept-Encoding, Prefer, Range";

/// An answer that no entry keeps would be compressed for each request, which pays only from here on.
pub const LEAST_COMPRESSED_AFRESH: usize = 16 * 1024;

/// How a request wants its answer.
#[derive(Clone, Copy)]
pub struct Form {
    /// Of the answer's first row, among all that match.
    pub offset: u64,
    pub single: bool,
    pub accepts_gzip: bool,
}

pub struct Reply<'a> {
    parts: Parts<'a>,
    offset: u64,
    status: StatusCode,
    body: Body<'a>,
    etag: ETag,
}

#[derive(Clone, Copy)]
enum Body<'a> {
    Object,
    Array,
    Gzip(&'a [u8]),
}

/// Whether an Accept-Encoding header allows gzip.
pub fn accepts_gzip(header: &[u8]) -> bool {
    let allows = |coding: &[u8]| {
        header.split(|&byte| byte == b',').find_map(|item| {
            let mut parts = item.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
            let is_zero = |quality: &[u8]| quality.iter().skip(2).all(|it| b"0.".contains(it));
            parts.next()?.eq_ignore_ascii_case(coding).then(|| !parts.any(is_zero))
        })
    };
    allows(b"gzip").or_else(|| allows(b"*")).unwrap_or(false)
}

/// The whole response to a read that has ended, in whichever way.
pub async fn respond(read: Read<Answer>, form: Form, conditions: &Conditions) -> Response<Bytes> {
    let response = match read.found {
        Ok(answer)
            if form.accepts_gzip
                && !form.single
                && answer.parts().items.len() >= LEAST_COMPRESSED_AFRESH =>
        {
            response(&answer.compressed().await, form, conditions)
        }
        Ok(answer) => response(&answer, form, conditions),
        Err(error) => Problem::of_filtered(error).response(),
    };
    reads::with_status(response, read.status)
}

fn response(answer: &Answer, form: Form, conditions: &Conditions) -> Response<Bytes> {
    let parts = answer.parts();
    let reply = match Reply::new(parts, form, conditions.if_none_match.as_deref().map(TagList)) {
        Some(reply) if conditions.if_match_holds(Some(reply.etag)) => reply,
        Some(_) => return Problem::from(WriteError::ConditionFailed).response(),
        None if form.single => return Problem::not_single(parts.rows).response(),
        None => return Problem::beyond_the_end(form.offset, parts.total.unwrap_or(0)),
    };
    let mut response = Some(Response::builder().status(reply.status));
    reply.headers(|name, value| response = response.take().map(|it| it.header(name, value)));
    let body = match reply.body {
        _ if reply.status == StatusCode::NOT_MODIFIED => Bytes::new(),
        Body::Object => answer.share(parts.items),
        Body::Array => answer.array(),
        Body::Gzip(gzip) => answer.share(gzip),
    };
    response.and_then(|it| it.body(body).ok()).expect("the headers are valid")
}

impl<'a> Reply<'a> {
    /// There is none if the answer is not the one row that was asked for, or starts past the end.
    pub fn new(parts: Parts<'a>, form: Form, if_none_match: Option<TagList>) -> Option<Self> {
        if (form.single && parts.rows != 1) || parts.total.is_some_and(|it| form.offset > it) {
            return None;
        }
        // Each form of an answer has a tag of its own.
        let (body, variant) = match parts.gzip {
            _ if form.single => (Body::Object, 0),
            Some(gzip) if form.accepts_gzip => (Body::Gzip(gzip), 2),
            _ => (Body::Array, 1),
        };
        let mut etag = parts.etag;
        etag.0[7] ^= variant;
        let status = match parts.total {
            _ if if_none_match.is_some_and(|it| it.matches_weakly(etag)) => {
                StatusCode::NOT_MODIFIED
            }
            Some(total) if parts.rows < total => StatusCode::PARTIAL_CONTENT,
            _ => StatusCode::OK,
        };
        Some(Self { parts, offset: form.offset, status, body, etag })
    }

    /// In pieces.
    pub fn body(&self) -> [&[u8]; 3] {
        match self.body {
            _ if self.status == StatusCode::NOT_MODIFIED => [&[]; 3],
            Body::Object => [&[], self.parts.items, &[]],
            Body::Array => [b"[", self.parts.items, b"]"],
            Body::Gzip(gzip) => [&[], gzip, &[]],
        }
    }

    pub fn body_len(&self) -> usize {
        self.body().iter().map(|piece| piece.len()).sum()
    }

    pub fn write_head(&self, output: &mut Vec<u8>, status: Status, now: Moment) {
        wire::start_head(output, self.status, self.body_len());
        self.headers(|name, value| wire::header(output, name, value));
        wire::header(output, "cache-status", reads::cache_status(status).as_bytes());
        wire::end_head(output, now);
    }

    fn headers(&self, mut header: impl FnMut(&'static str, &[u8])) {
        header("etag", &self.etag.quoted());
        header("cache-control", REVALIDATE.as_bytes());
        header("vary", VARY.as_bytes());
        if self.status == StatusCode::NOT_MODIFIED {
            return;
        }
        let is_object = matches!(self.body, Body::Object);
        header("content-type", if is_object { OBJECT } else { JSON }.as_bytes());
        header("content-range", &self.content_range());
        if matches!(self.body, Body::Gzip(_)) {
            header("content-encoding", b"gzip");
        }
        if self.parts.total.is_some() {
            header("preference-applied", b"count=exact");
        }
    }

    /// As `20-39/1000`, with a star for either half that there is nothing to say of.
    fn content_range(&self) -> SmallVec<[u8; 64]> {
        let mut range = SmallVec::new();
        let mut write = |before: &str, number: Option<u64>| {
            let mut digits = itoa::Buffer::new();
            range.extend_from_slice(before.as_bytes());
            range.extend_from_slice(number.map_or("*", |it| digits.format(it)).as_bytes());
        };
        let last = self.parts.rows.checked_sub(1).map(|others| self.offset + others);
        write("", last.and(Some(self.offset)));
        if last.is_some() {
            write("-", last);
        }
        write("/", self.parts.total);
        range
    }
}
