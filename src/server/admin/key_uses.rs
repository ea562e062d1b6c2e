//! What commands do to their keys, in the words of Redis's key specifications. Only COMMAND asks.

use crate::command::{Argument, Flags};
use crate::resp::Args;
use crate::server::registry::Known;

pub type Use = &'static [&'static str];

const READ: Use = &["RO", "access"];
const INSPECT: Use = &["RO"];
const UPDATE: Use = &["RW", "update"];
const EXCHANGE: Use = &["RW", "access", "update"];
const ADD: Use = &["RW", "insert"];
const TAKE: Use = &["RW", "access", "delete"];
const OVERWRITE: Use = &["OW", "update"];
const CREATE: Use = &["OW", "insert"];

/// The use of the first key, that of any others, and the commands.
#[rustfmt::skip]
const USES: &[(Use, Use, &str)] = &[
    (INSPECT,   INSPECT,   "exists hexists hlen hstrlen llen memory|usage object|encoding object|freq object|idletime object|refcount scard sismember strlen touch type watch xlen zcard"),
    (EXCHANGE,  EXCHANGE,  "bitfield decr decrby eval evalsha getex getset hincrby hincrbyfloat incr incrby incrbyfloat move set setbit zincrby"),
    (ADD,       ADD,       "append hsetnx linsert lpush lpushx pfadd rpush rpushx sadd xgroup|create xgroup|createconsumer"),
    (TAKE,      TAKE,      "blmpop blpop brpop bzmpop bzpopmax bzpopmin getdel lmpop lpop rpop spop zmpop zpopmax zpopmin"),
    (TAKE,      ADD,       "blmove brpoplpush lmove rpoplpush smove"),
    (TAKE,      OVERWRITE, "rename"),
    (TAKE,      CREATE,    "renamenx"),
    (CREATE,    CREATE,    "msetnx setnx"),
    (OVERWRITE, OVERWRITE, "mset psetex restore setex"),
    (OVERWRITE, READ,      "bitop geosearchstore sdiffstore sinterstore sunionstore zdiffstore zinterstore zrangestore zunionstore"),
    (READ,      OVERWRITE, "copy georadius georadiusbymember sort"),
    (READ,      READ,      "xreadgroup"),
    (&["RW", "access", "insert"], READ,              "pfmerge"),
    (&["RW", "access"],           &["RW", "access"], "pfcount"),
    (&["RM", "delete"],           &["RM", "delete"], "del unlink"),
    (&["RW", "delete"],           &["RW", "delete"], "hdel lrem ltrim srem xautoclaim xdel xgroup|delconsumer xgroup|destroy xtrim zrem zremrangebylex zremrangebyrank zremrangebyscore"),
];

/// Of a command's first key and of its others, whatever its options.
pub fn of_command(known: &Known) -> (Use, Use) {
    let usual = if known.flags.contains(Flags::WRITE) { UPDATE } else { READ };
    let listed = USES.iter().find(|it| it.2.split(' ').any(|name| name == known.name));
    listed.map_or((usual, usual), |it| (it.0, it.1))
}

pub fn of_request(known: &Known, args: Args) -> (Use, Use) {
    let has_any = |from: usize, names: &[&str]| {
        args[from..].iter().any(|word| names.iter().any(|name| word.is(name)))
    };
    match known.name {
        "set" if !has_any(3, &["get"]) => (OVERWRITE, OVERWRITE),
        "bitfield" if !has_any(2, &["set", "incrby"]) => (READ, READ),
        _ => of_command(known),
    }
}
