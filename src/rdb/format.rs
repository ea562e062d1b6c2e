//! The numbers that the format is made of.

use std::fmt;

use crc_fast::{CrcAlgorithm, Digest};

/// What a record starts with, unless that is the type of a key's value.
pub mod opcode {
    /// No type is as high as this.
    pub const FIRST: u8 = 240;
    /// Valkey's. In Redis's files it is a module's metadata on a key.
    pub const SLOT_IMPORT: u8 = 243;
    pub const SLOT_INFO: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const EARLY_FUNCTION: u8 = 246;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const RESIZE: u8 = 251;
    pub const DEADLINE: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// A value's type and encoding. From 22 on, the dialects give them different meanings.
pub mod tag {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const SORTED_SET_TEXT: u8 = 3;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const EARLY_MODULE: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const SORTED_SET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_ZIPLISTS: u8 = 14;
    pub const STREAM_1: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const SORTED_SET_LISTPACK: u8 = 17;
    pub const LIST_NODES: u8 = 18;
    pub const STREAM_2: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_3: u8 = 21;
    pub const VALKEY_HASH_WITH_TTLS: u8 = 22;
    pub const HASH_WITH_TTLS: u8 = 24;
    pub const HASH_LISTPACK_WITH_TTLS: u8 = 25;
    pub const STREAM_4: u8 = 26;
    pub const STREAM_5: u8 = 27;
    pub const ARRAY: u8 = 28;
}

/// The first byte of a length, or of a string that is not written as its length and its bytes.
/// A length below 64 is that byte alone.
pub mod prefix {
    /// Its low six bits are the length's high ones.
    pub const LENGTH_14: u8 = 0x40;
    pub const LENGTH_32: u8 = 0x80;
    pub const LENGTH_64: u8 = 0x81;
    pub const INTEGER_8: u8 = 0xc0;
    pub const INTEGER_16: u8 = 0xc1;
    pub const INTEGER_32: u8 = 0xc2;
    pub const LZF: u8 = 0xc3;
}

/// What a list's node is.
pub mod node {
    pub const PLAIN: u64 = 1;
    pub const LISTPACK: u64 = 2;
}

/// The bits of the flags of a stream's entry.
pub mod flag {
    pub const DELETED: i64 = 1;
    pub const SAME_NAMES: i64 = 2;
}

/// The aux field that has the active times of a stream's consumers, for which version 10 has no
/// place: eight bytes for each, in the order of the groups and their consumers. It comes before the
/// key in a file and after the value in a payload. Other servers pass over it in both.
pub const ACTIVE_TIMES: &str = "levee-active-times";

/// A time that stands for "never".
pub const NO_TIME: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Redis,
    Valkey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

impl Version {
    pub const WRITTEN: Self = Self(10);

    /// None for a version that is too far off. A near one is read although it may be new, since a
    /// version only adds types and opcodes, and those are refused when they are met.
    pub fn dialect(self) -> Option<Dialect> {
        match self.0 {
            1..20 => Some(Dialect::Redis),
            80..90 => Some(Dialect::Valkey),
            _ => None,
        }
    }

    pub(super) fn has_checksum(self) -> bool {
        self.0 >= 5
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "RDB version {}", self.0)
    }
}

pub fn checksum() -> Digest {
    Digest::new(CrcAlgorithm::Crc64Redis)
}
