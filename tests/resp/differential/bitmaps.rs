//! Bits and bit fields in strings.

use super::rig::{self, Family};

pub const BITMAPS: Family = Family {
    name: "bitmap",
    small_encodings: &[],
    holes: &[
        ("bits", r"4: {0..40 bytes} | {100..300 bytes} | '\xff\xff\xff' | '\x00\x00' | {value}"),
        ("bit", "12: {0..1} | 2 | -1 | {bad_integer}"),
        ("offset", "12: {0..70} | 4: {0..2500} | -1 | {extreme} | {bad_integer}"),
        ("position", "3: {index} | {-400..400}"),
        ("unit", "6: BIT | 4: BYTE | WORD"),
        ("type", "12: i{1..64} | 12: u{1..63} | 4: i64 | 4: u63 | 4: i8 | 4: u8 | {bad_type}"),
        ("bad_type", "u64 | i65 | i0 | u-1 | 'I8' | 'U8' | i | 8 | i08 | ''"),
        // An index whose offset overflows is left out: Valkey wraps it round, and Levee refuses it.
        ("field", "{type} (20: {0..130} | 10: #{0..6} | 2: {offset} | #{field_index})"),
        ("field_index", "3: {-2..300} | 4294967296 | {bad_integer}"),
        ("amount", "6: {-300..300} | 4: {packed_integer} | 2: {extreme} | {integer}"),
        ("overflow", "OVERFLOW (6: WRAP | 8: SAT | 8: FAIL | SPILL)"),
        (
            "operation",
            "GET {field} | [{overflow}] SET {field} {amount}
            | [{overflow}] INCRBY {field} {amount}",
        ),
    ],
    templates: &[
        "2: DEL {key}",
        "DEL other:type; RPUSH other:type a",
        "4: SET {key} {bits} [PXAT {unix_milliseconds}]",
        "3: GET {key}",
        "8: SETBIT {key} {offset} {bit}",
        "4: GETBIT {key} {offset}",
        "8: BITCOUNT {key} ( | 5: {position} {position} [{unit}])",
        "10: BITPOS {key} {bit} ( | {position} | 4: {position} {position} [{unit}])",
        // Long runs of one bit, which are searched a word at a time.
        r"2: DEL {it}; SETBIT {it} {0..2500} {0..1}; BITPOS {it} 1 [{0..40}]; BITOP NOT {it} {it};
            BITPOS {it} 0 [{0..40} [-1]]; BITCOUNT {it}",
        "6: BITOP (6: AND | 6: OR | 6: XOR | NOT | NAND) {key} {key}...",
        "2: BITOP NOT {key} {key}",
        "16: BITFIELD {key} {operation}*0..4",
        "3: BITFIELD_RO {key} (8: GET {field} | {operation})*0..3",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn bitmap_commands_match_the_reference() {
    rig::compare(&[&BITMAPS]);
}
