//! Places in sorted sets: near each other, far apart, and at the edges of the map.

use super::rig::{self, Family};

pub const GEO: Family = Family {
    name: "geo",
    small_encodings: &[("zset-max-listpack-entries", "6"), ("zset-max-listpack-value", "12")],
    holes: &[
        // Never a key of another family: a score that is no geohash has no defined position.
        ("key", "30: geo:{1..3} | other:geo | no:geo"),
        ("target", "4: found:{1..2} | other:target"),
        ("place", "30: p{1..20} | {word} | {odd_string}"),
        // Random to many digits, since the order of places at the same distance is not defined.
        (
            "point",
            "8: 13.{0..999999} 38.{0..999999} | 3: 13.36{0..9999} 38.11{0..9999}
            | 4: {-179..179}.{0..999999} {-84..84}.{0..999999}
            | 179.{0..999999} {-1..1}.{0..999999} | -179.{0..999999} {-1..1}.{0..999999}
            | {-179..179}.{0..999999} 84.{0..999999} | {-179..179}.{0..999999} -84.{0..999999}",
        ),
        ("bad_point", "180.0001 0 | 0 85.06 | -181 -90 | inf 0 | {bad_float} 0 | 0 {bad_float}"),
        ("centre", "30: {point} | 0 0 | 180 85.05112878 | -180 -85.05112878 | 2: {bad_point}"),
        ("unit", "8: M | 30: KM | 10: MI | 6: FT | YD"),
        (
            "length",
            "30: {1..200} | 15: {200..25000} | 6: {0..9}.{0..99} | 0 | -1 | 1e9 | {bad_float}",
        ),
        ("from", "FROMMEMBER {place} | 2: FROMLONLAT {centre}"),
        ("by", "BYRADIUS {length} {unit} | BYBOX {length} {length} {unit}"),
        ("area", "20: {from} {by} | 8: {by} {from} | <{from} | {from} | {by} | {by}>"),
        ("order", "<(ASC | DESC) | COUNT (3: {1..8} | {count}) [ANY]>"),
        ("details", "<WITHCOORD | WITHDIST | WITHHASH>"),
        ("options", "20: {order} {details} | 10: {details} {order} | ANY"),
        ("store", "(STORE | STOREDIST) {target}"),
    ],
    templates: &[
        "(DEL {key} | MSET other:geo text other:target text)",
        "16: GEOADD {key} (80: {point} {place} | {bad_point} {place})*1..8",
        "5: GEOADD {key} <NX | XX | CH> ({point} {place})...",
        "GEOADD {key} (180 85.05112878 north-east | -180 -85.05112878 south-west | 0 0 origin);
            GEOPOS {key} north-east south-west origin; GEOHASH {key} north-east south-west origin",
        "(3: GEOADD {key} {point} {long_value} | GEOADD {key} ({point} p{1..200})*100..200)",
        "2: ZREM {key} {place}...",
        "4: GEOPOS {key} {place}*0..3",
        "4: GEOHASH {key} {place}*0..3",
        "6: GEODIST {key} {place} {place} [{unit}]",
        "16: GEOSEARCH {key} {area} {options}",
        "GEOSEARCH {key} {area} (STOREDIST | {store})",
        "5: GEOSEARCHSTORE {target} {key} {area} (6: {order} | {options}) [STOREDIST]",
        "6: (2: GEORADIUS | GEORADIUS_RO) {key} {centre} {length} {unit} {options}",
        "6: (2: GEORADIUSBYMEMBER | GEORADIUSBYMEMBER_RO) {key} {place} {length} {unit} {options}",
        "3: (8: GEORADIUS | GEORADIUS_RO) {key} {centre} {length} {unit} (6: {order} | {options})
            {store}",
        "3: (8: GEORADIUSBYMEMBER | GEORADIUSBYMEMBER_RO) {key} {place} {length} {unit} {store}
            {order}",
        "4: ZRANGE ({key} | {target}) 0 -1 WITHSCORES",
        "OBJECT ENCODING ({key} | {target})",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn geo_commands_match_the_reference() {
    rig::compare(&[&GEO]);
}
