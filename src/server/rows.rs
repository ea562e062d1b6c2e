//! Database 16: the row cache, by the same read path as HTTP, with keys such as `products:42`.
//!
//! A key of several columns is written `order_items:7:1`. In all parts but the last, ":" and "%" are
//! percent-encoded. Nothing here enters the keyspace, so no script holds it up.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use percent_encoding::{AsciiSet, percent_decode, utf8_percent_encode};

use super::ROWS;
use super::dispatch::Halt;
use super::registry::{Known, Run};
use super::session::{Pause, Session};
use crate::cache::{Cache, CachedResource, Consistency, Read, Status};
use crate::clock::Moment;
use crate::command::{
    Group, MAX_REPLY_BYTES, Outcome, REPLY_TOO_LARGE, Scan, Stop, check_flush_mode,
};
use crate::database;
use crate::engine::values::Item;
use crate::engine::{Kind, LOOKAHEAD};
use crate::resp::{Args, Protocol, Reply};
use crate::schema::{Key, Resource};

const ESCAPED: &AsciiSet = &AsciiSet::EMPTY.add(b':').add(b'%');
/// How many of an MGET's keys are waited for at once, and so can share a query.
const CONCURRENT_READS: usize = 500;
/// Whatever its COUNT, a SCAN looks at no more entries than this.
const MAX_SCAN_COUNT: usize = 10_000;

type Address = (Arc<CachedResource>, Key);

impl Session<'_> {
    /// Whether a command is for the row cache to answer or refuse.
    #[inline]
    pub fn is_for_rows(&self, known: &Known) -> bool {
        let is_general = || {
            matches!(known.group, Group::Connection | Group::Server)
                || known.name.ends_with("unsubscribe")
        };
        self.database == ROWS && (matches!(known.run, Run::Data(_)) || !is_general())
    }

    /// As [`Session::prefetch`], for the GETs of a pipeline.
    pub fn prefetch_rows<'a>(&self, requests: impl Iterator<Item = (&'static Known, Args<'a>)>) {
        let gets = requests.filter(|(known, _)| known.name == "get");
        prefetch(&self.server.cache, gets.filter_map(|(_, args)| args.get(1).copied()));
    }

    pub fn step_on_rows(&mut self, known: &'static Known, args: Args) -> Result<(), Halt> {
        let (cache, mut pause) = (&*self.server.cache, None);
        self.call(known, args, |session| {
            let reply = &mut session.reply;
            match known.name {
                "get" | "mget" if session.tracking.is_some() => {
                    return Err(Stop::error("ERR CLIENT TRACKING does not cover database 16, the row cache"));
                }
                "get" | "mget" => {
                    let (mark, is_many) = (reply.mark(), known.name == "mget");
                    if let Some(addresses) = read_cached(cache, &args[1..], is_many, reply)? {
                        reply.truncate(mark);
                        let reading = read(addresses, is_many, reply.protocol);
                        // Elsewhere, so that a slow command on this thread holds up no load.
                        let reading = cache.background().spawn(reading);
                        pause = Some(Pause::Until(Box::pin(async { reading.await.ok() })));
                    }
                }
                "del" | "unlink" => reply.count(forget(addresses(cache, &args[1..])?)),
                "flushdb" => {
                    check_flush_mode(&args[1..])?;
                    cache.forget_all();
                    reply.ok();
                }
                "scan" => scan(cache, Scan::of_keys(args)?, reply),
                "ttl" => reply.integer(time_to_live(cache, args[1], 1000)?),
                "pttl" => reply.integer(time_to_live(cache, args[1], 1)?),
                name => {
                    let allowed = "GET, MGET, DEL, UNLINK, FLUSHDB, SCAN, TTL and PTTL";
                    return Err(format!("ERR '{name}' is not allowed in database 16, the row cache, which takes {allowed}").into());
                }
            }
            Ok(())
        });
        pause.map_or(Ok(()), |pause| Err(Halt::After(pause)))
    }
}

/// Writes the reply, unless one of the rows must be waited for. Then it returns where they all are.
fn read_cached(
    cache: &Cache,
    names: Args,
    is_many: bool,
    reply: &mut Reply,
) -> Outcome<Option<Vec<Address>>> {
    if is_many {
        reply.array(names.len());
    }
    let arrival = Moment::now();
    for (at, name) in names.iter().enumerate() {
        if is_many && at % LOOKAHEAD == 0 {
            prefetch(cache, names[at..].iter().copied());
        }
        let missed = with_address(cache, name, |served, key| {
            let answered = served.read_cached(&key, arrival, |_, row| match row {
                Some(row) if row.short_json().is_none() => reply.bulk_shared(row.to_row().json),
                _ => reply.bulk_or_null(row.and_then(|row| row.short_json())),
            });
            answered.is_none().then(|| (Arc::clone(served), key))
        });
        if let Some(missed) = missed? {
            let mut all = addresses(cache, &names[..at])?;
            all.push(missed);
            all.extend(addresses(cache, &names[at + 1..])?);
            return Ok(Some(all));
        }
    }
    Ok(None)
}

fn prefetch<'a>(cache: &Cache, names: impl Iterator<Item = &'a [u8]>) {
    let locate =
        |name| resource_of(cache, name).map(|(number, colon)| (number, &name[colon + 1..]));
    cache.prefetch(names.filter_map(locate));
}

async fn read(addresses: Vec<Address>, is_many: bool, protocol: Protocol) -> Reply {
    let mut reply = Reply::new(protocol);
    let start = reply.mark();
    if is_many {
        reply.array(addresses.len());
    }
    reply.allow(MAX_REPLY_BYTES);
    let read = |(served, key): Address| async move { served.read(key, Consistency::Bounded).await };
    let mut reads = stream::iter(addresses).map(read).buffered(CONCURRENT_READS);
    while let Some(Read { status, found: row }) = reads.next().await {
        let refusal = match (status, row) {
            // RESP has no way to mark a row as stale.
            (Status::Stale(_), _) => {
                "TRYAGAIN the database did not answer, and the cached row may be outdated".into()
            }
            (_, Err(error)) => refusal(error),
            _ if reply.is_overflowing() => REPLY_TOO_LARGE.into(),
            (_, Ok(row)) => {
                reply.bulk_or_null(row.map(|row| row.json));
                continue;
            }
        };
        reply.truncate(start);
        reply.error(refusal);
        break;
    }
    reply
}

/// The causes that name the database's address, or its hidden parts, are for the server's log.
fn refusal(error: database::Error) -> String {
    use database::Error::*;
    match error {
        Unreachable(_) | Replaced | BreakerOpen => "TRYAGAIN the database cannot be reached".into(),
        NoSlot(_) | Overloaded => format!("TRYAGAIN {Overloaded}"),
        TimedOut => format!("TRYAGAIN {error}"),
        Refused { sqlstate, message } if !error_is_for_clients(&sqlstate) => {
            tracing::error!(sqlstate, error = ?message, "the database failed a statement");
            format!("ERR the database failed the statement, with SQLSTATE {sqlstate}")
        }
        _ => format!("ERR {error}"),
    }
}

/// A bad value, which on a read can only be the key.
fn error_is_for_clients(sqlstate: &str) -> bool {
    sqlstate.starts_with("22")
}

/// Returns how many of the rows were cached.
fn forget(addresses: Vec<Address>) -> usize {
    let forget = |(served, key): Address| {
        let was_cached = served.time_to_live(&key).is_some();
        served.forget(Some(vec![key]));
        usize::from(was_cached)
    };
    addresses.into_iter().map(forget).sum()
}

fn scan(cache: &Cache, scan: Scan, reply: &mut Reply) {
    scan.answer(reply, |page| {
        cache.scan(scan.cursor, scan.count.min(MAX_SCAN_COUNT), |resource, key| {
            if scan.kind.is_none_or(|kind| kind == Kind::String) {
                page.offer(Item::Bytes(name_of(resource, &key).as_bytes()));
            }
        })
    });
}

fn time_to_live(cache: &Cache, name: &[u8], unit_millis: i64) -> Outcome<i64> {
    Ok(match with_address(cache, name, |served, key| served.time_to_live(&key))? {
        None => -2,
        Some(None) => -1,
        Some(Some(left)) => (left.as_millis() as i64 + unit_millis / 2) / unit_millis,
    })
}

fn addresses(cache: &Cache, names: Args) -> Outcome<Vec<Address>> {
    names
        .iter()
        .map(|name| with_address(cache, name, |served, key| (Arc::clone(served), key)))
        .collect()
}

fn with_address<T>(
    cache: &Cache,
    name: &[u8],
    look: impl FnOnce(&Arc<CachedResource>, Key) -> T,
) -> Outcome<T> {
    let found = resource_of(cache, name).and_then(|(_, colon)| {
        cache.resource(&name[..colon], |standing| {
            let served = standing
                .as_ref()
                .map_err(|_| Stop::error("ERR the resource no longer fits its table"))?;
            let columns = served.resource().key.len();
            let parts = name[colon + 1..].splitn(columns, |&it| it == b':').zip(1..);
            let parts = parts.map(|(part, nth)| {
                if nth < columns { percent_decode(part).into() } else { Cow::Borrowed(part) }
            });
            let key = served.resource().parse_key(parts).map_err(|error| format!("ERR {error}"))?;
            Ok(look(served, key))
        })
    });
    found.unwrap_or(Err(Stop::error(
        "ERR no resource has that name; a key in database 16 is a resource, a colon and a row's key, such as products:42",
    )))
}

/// The resource's number, and where its name ends, which may have colons of its own.
fn resource_of(cache: &Cache, name: &[u8]) -> Option<(usize, usize)> {
    memchr::memchr_iter(b':', name).find_map(|at| Some((cache.number_of(&name[..at])?, at)))
}

fn name_of(resource: &Resource, key: &Key) -> String {
    let mut name = resource.name.clone();
    for (part, nth) in key.parts().zip(1..) {
        name.push(':');
        match nth < resource.key.len() {
            true => name.extend(utf8_percent_encode(part, ESCAPED)),
            false => name.push_str(part),
        }
    }
    name
}
