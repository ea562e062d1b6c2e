//! The heads of the lane's responses, as HTTP/1.1 bytes.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use const_format::concatcp;
use http::{Response, StatusCode};

use super::{JSON, REVALIDATE};
use crate::clock::Moment;
use crate::schema::ETag;

pub fn head(output: &mut Vec<u8>, response: &Response<Bytes>, now: Moment) {
    start_head(output, response.status(), response.body().len());
    for (name, value) in response.headers() {
        header(output, name.as_str(), value.as_bytes());
    }
    end_head(output, now);
}

pub fn start_head(output: &mut Vec<u8>, status: StatusCode, body_len: usize) {
    for text in ["HTTP/1.1 ", status.as_str(), " ", status.canonical_reason().unwrap_or_default()] {
        output.extend_from_slice(text.as_bytes());
    }
    if status != StatusCode::NOT_MODIFIED {
        header(output, "content-length", itoa::Buffer::new().format(body_len).as_bytes());
    }
}

#[inline]
pub fn header(output: &mut Vec<u8>, name: &str, value: &[u8]) {
    for bytes in [b"\r\n", name.as_bytes(), b": ", value] {
        output.extend_from_slice(bytes);
    }
}

/// What [`head`] would write for a cached row: a 200 for a body of that length, or else a 304.
pub fn row_head(
    output: &mut Vec<u8>,
    etag: ETag,
    body_len: Option<usize>,
    cache_status: &str,
    now: Moment,
) {
    let mut write = |text: &[u8]| output.extend_from_slice(text);
    match body_len {
        Some(len) => {
            write(
                concatcp!("HTTP/1.1 200 OK\r\ncontent-type: ", JSON, "\r\ncontent-length: ")
                    .as_bytes(),
            );
            write(itoa::Buffer::new().format(len).as_bytes());
        }
        None => write(b"HTTP/1.1 304 Not Modified"),
    }
    write(b"\r\netag: ");
    write(&etag.quoted());
    write(concatcp!("\r\ncache-control: ", REVALIDATE, "\r\ncache-status: ").as_bytes());
    write(cache_status.as_bytes());
    end_head(output, now);
}

/// Each thread renders the date once a second.
pub fn end_head(output: &mut Vec<u8>, now: Moment) {
    thread_local! {
        static END: RefCell<(Moment, String)> =
            const { RefCell::new((Moment::LONG_AGO, String::new())) };
    }
    END.with_borrow_mut(|(valid_until, end)| {
        if now >= *valid_until {
            let wall = SystemTime::now();
            let since_epoch = wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let rest_of_second = 1_000_000_000 - u64::from(since_epoch.subsec_nanos());
            *valid_until = now + Duration::from_nanos(rest_of_second);
            *end = format!("\r\ndate: {}\r\n\r\n", httpdate::fmt_http_date(wall));
        }
        output.extend_from_slice(end.as_bytes());
    });
}
