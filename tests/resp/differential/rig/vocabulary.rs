//! The holes that every family may use. Most give something sensible, and sometimes not.

pub const HOLES: &[(&str, &str)] = &[
    // `other:type` is given a wrong type by each family, and `no:such` is mostly absent.
    ("key", "30: {family}:{1..4} | other:type | no:such"),
    ("keys", "6: 1 {key} | 9: 2 {key}*2..2 | 5: 3 {key}*3..3 | {integer} {key}..."),
    ("junk", "2: {bad_integer} | {extreme} | {bad_float} | {-1..3} | 2: nonsense"),
    // Strings
    ("value", "8: {word} | 4: {-5..20} | {odd_string} | {packed_integer}"),
    ("word", "a | b | c | d | e | ab | abc | 'B' | hello"),
    ("odd_string", r"'' | ' ' | 'nul\x00byte' | '\xff\xfe' | 'a\x0d\x0ab' | é | {nearly_integer}"),
    ("nearly_integer", "007 | -0 | +1 | 1.0 | ' 1' | '1 ' | 9223372036854775808"),
    // Either side of each width that a packed collection has for integers.
    (
        "packed_integer",
        "{127..128} | {4095..4096} | {-4097..-4096} | {32767..32768} | {-32769..-32768}
        | {8388607..8388608} | {-8388609..-8388608} | 4: {extreme}",
    ),
    // Either side of the longest packed element, by default and with small encodings.
    ("long_value", "{63..66 x} | {11..14 y}"),
    ("element", "40: {value} | {long_value}"),
    (
        "pattern",
        r"3: '*' | 'a*' | '*b*' | ? | ?? | '[a-c]*' | '[^a]' | '[c-a]' | '*1' | '*:[12]' | '\a'
        | '[' | '[a' | '[]' | '[\]]' | 'a\' | '**?*' | 'h*l?o' | '' | {word} | {family}':*'",
    ),
    // Numbers
    ("integer", "20: {-5..12} | {extreme} | {bad_integer}"),
    ("count", "16: {0..6} | 2: {7..200} | -1 | {extreme} | {bad_integer}"),
    ("signed_count", "4: {count} | 2: {-6..-1} | {-200..-7}"),
    ("index", "16: {-6..6} | 4: {-140..140} | {extreme} | {bad_integer}"),
    ("index_range", "3: {index} {index} | 0 -1 | {0..3} {-3..-1}"),
    (
        "extreme",
        "{9223372036854775806..9223372036854775807} | {-9223372036854775808..-9223372036854775807}
        | {2147483647..2147483648} | {-2147483649..-2147483648} | {4294967295..4294967296}
        | {4611686018427387903..4611686018427387904}",
    ),
    ("bad_integer", "4: {nearly_integer} | '' | - | ten | 1.5 | 1e2 | 0x10 | -9223372036854775809"),
    ("float", "10: {-5..12} | 8: {-9..9}.{0..999} | 2: {odd_float} | {bad_float}"),
    (
        "odd_float",
        "inf | -inf | +inf | 'Infinity' | -0 | -0.0 | +1.5 | .5 | 5. | 0.1 | 1e3 | 2.5E-3 | 0x10
        | 0x1.8p1 | 1e{15..22} | 1e-{4..8} | 1.7976931348623157e308 | 5e-324 | 9007199254740993
        | 0.30000000000000004 | 123456789.123456789 | {extreme}",
    ),
    (
        "bad_float",
        r"nan | -nan | '' | ' 1' | '1 ' | 1e | . | 0x | 1,5 | one | 1e400 | 1e-400 | 1e5000
        | '1\x00'",
    ),
    // Times. `hazards` says why none is short, and `unspecified` how they are compared.
    ("seconds", "8: {1000..9000} | 10000000000 | {bad_time}"),
    ("milliseconds", "8: {1000000..9000000} | 10000000000000 | {bad_time}"),
    ("unix_seconds", "8: {4102444798..4102444802} | 1000 | {bad_time}"),
    ("unix_milliseconds", "6: {4102444799000..4102444801000} | 2: 4102444800000 | 1 | {bad_time}"),
    ("bad_time", "0 | -1 | {extreme} | {bad_integer} | 9223372036854775 | -9223372036854776"),
    ("timeout", "8: 0.001 | 1e-3 | -1 | soon | '' | nan | 1e30"),
    // Iteration
    ("cursor", "30: 0 | 00 | -1 | 18446744073709551615 | 18446744073709551616 | first"),
    ("scan_count", "COUNT (4: {5..200} | {count})"),
];
