//! The fast lane: a hit goes from the request's bytes to the response's, with no allocation.
//!
//! It takes only whole, bodiless HTTP/1.1 reads of a row that is cached. At any doubt it takes
//! nothing and leaves the request to hyper, so it never has to refuse or frame anything.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::time::{Duration, SystemTime};

use super::address::Address;
use super::{HIT, JSON, REVALIDATE};
use crate::cache::{Cache, StoredRow};
use crate::clock::Moment;
use crate::schema::TagList;

const MAX_HEADERS: usize = 48;

/// Headers that change a request's framing, its connection, or its answer.
const BEYOND_THE_LANE: [&str; 5] =
    ["content-length", "transfer-encoding", "expect", "upgrade", "if-match"];

/// Appends the response to the first request in `input`, and returns the length of that request.
pub fn answer(cache: &Cache, input: &[u8], output: &mut Vec<u8>) -> Option<usize> {
    let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut []);
    let parsed = request.parse_with_uninit_headers(input, &mut headers).ok()?;
    let httparse::Status::Complete(request_len) = parsed else {
        return None;
    };
    let with_body = match (request.method?, request.version?) {
        ("GET", 1) => true,
        ("HEAD", 1) => false,
        _ => return None,
    };
    let mut if_none_match = None;
    for header in &*request.headers {
        let is = |name: &str| header.name.eq_ignore_ascii_case(name);
        let plain = match () {
            () if is("connection") => header.value.eq_ignore_ascii_case(b"keep-alive"),
            () if is("if-none-match") => if_none_match.replace(TagList(header.value)).is_none(),
            () => !BEYOND_THE_LANE.into_iter().any(is),
        };
        if !plain {
            return None;
        }
    }
    let path = request.path.filter(|path| !path.bytes().any(|it| it == b'?' || it == b'#'))?;
    let address = Address::parse(path)?;

    let now = Moment::now();
    let respond = |row: StoredRow| {
        let modified = if_none_match.is_none_or(|tags| !tags.matches_weakly(row.etag()));
        let json = row.short_json()?;
        write_head(output, row, modified.then_some(json.len()), now);
        if modified && with_body {
            output.extend_from_slice(json);
        }
        Some(request_len)
    };
    cache.resource(&address.resource, |standing| {
        let served = standing.as_ref().ok()?;
        let key = served.resource().parse_key(address.key_parts()).ok()?;
        served.hit(&key, now, respond)?
    })?
}

/// A 200 for a body of that length, or else a 304.
fn write_head(output: &mut Vec<u8>, row: StoredRow, body_len: Option<usize>, now: Moment) {
    let mut write = |text: &[u8]| output.extend_from_slice(text);
    match body_len {
        Some(len) => {
            write(const_format::concatcp!("HTTP/1.1 200 OK\r\ncontent-type: ", JSON).as_bytes());
            write(b"\r\ncontent-length: ");
            write(itoa::Buffer::new().format(len).as_bytes());
        }
        None => write(b"HTTP/1.1 304 Not Modified"),
    }
    write(b"\r\netag: ");
    write(&row.etag().quoted());
    write(
        const_format::concatcp!("\r\ncache-control: ", REVALIDATE, "\r\ncache-status: ", HIT)
            .as_bytes(),
    );
    write(b"\r\ndate: ");
    with_date(now, |date| write(date.as_bytes()));
    write(b"\r\n\r\n");
}

/// Each thread renders the date once a second.
fn with_date(now: Moment, look: impl FnOnce(&str)) {
    thread_local! {
        static DATE: RefCell<(Moment, String)> =
            const { RefCell::new((Moment::LONG_AGO, String::new())) };
    }
    DATE.with_borrow_mut(|(valid_until, date)| {
        if now >= *valid_until {
            let wall = SystemTime::now();
            let since_epoch = wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let rest_of_second = 1_000_000_000 - u64::from(since_epoch.subsec_nanos());
            *valid_until = now + Duration::from_nanos(rest_of_second);
            *date = httpdate::fmt_http_date(wall);
        }
        look(date);
    });
}
