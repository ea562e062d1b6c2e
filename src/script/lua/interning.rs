//! The hash of Lua's strings, which `interning.h` puts in the place of Lua's own.
//!
//! Lua 5.1 keeps one copy of each string in a table, and hashes at most 32 of its bytes. Long
//! strings that differ in only a few, as the jobs in a queue do, would take quadratic time to make.

use std::slice;

use xxhash_rust::xxh3::xxh3_64;

/// Lua's own hash covers all of a shorter string. It is kept for those, so that `pairs` and
/// `cjson.encode` visit a table's names in the order that they have in other copies of Lua 5.1.
const LONG: usize = 32;

fn hash(bytes: &[u8]) -> u32 {
    if bytes.len() >= LONG {
        return xxh3_64(bytes) as u32;
    }
    bytes.iter().rfold(bytes.len() as u32, |hash, &byte| {
        hash ^ (hash << 5).wrapping_add(hash >> 2).wrapping_add(byte.into())
    })
}

/// # Safety
/// `bytes` must point to `length` bytes, unless that is zero.
#[unsafe(no_mangle)]
unsafe extern "C" fn levee_hash_lua_string(bytes: *const u8, length: usize) -> u32 {
    // SAFETY: the caller's promise. Lua passes null for the empty contents of an unused buffer.
    hash(if length == 0 { &[] } else { unsafe { slice::from_raw_parts(bytes, length) } })
}
