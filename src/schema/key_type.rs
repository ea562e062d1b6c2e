//! Which keys a column can hold, and the canonical spelling of each.
//!
//! Invariant: for every type but [`KeyType::Loose`], two texts get the same spelling exactly when
//! the database holds them equal, and the database accepts that spelling. Were it otherwise, a
//! change to a row could miss an entry cached under another spelling.

use std::borrow::Cow;

use super::temporal;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyType {
    Integer {
        bits: u32,
    },
    Decimal,
    Float {
        bits: u32,
    },
    Boolean,
    Uuid,
    Bytes,
    Date,
    Timestamp {
        zoned: bool,
    },
    Enum(Vec<String>),
    Text {
        max_chars: Option<usize>,
    },
    /// Text that is compared without its trailing spaces.
    PaddedText {
        max_chars: Option<usize>,
    },
    /// Text that is compared without regard to the case of ASCII letters.
    CaselessAscii,
    /// A SQLite column that stores text as a number if it looks like one.
    NumberOrText,
    /// Compared by rules that only the database knows, so one row may have many spellings.
    Loose,
}

impl KeyType {
    /// The canonical spelling of `text`, or `None` if no value of this type is spelled so.
    pub fn canonical<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        if text.contains('\0') {
            return None;
        }
        match self {
            Self::Integer { bits } => integer(text, *bits),
            Self::Decimal => decimal(text).map(Cow::Owned),
            Self::Float { bits } => float(text, *bits).map(Cow::Owned),
            Self::Boolean => match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "1" => Some("true".into()),
                "false" | "f" | "0" => Some("false".into()),
                _ => None,
            },
            Self::Uuid => uuid(text),
            Self::Bytes => parse_bytes(text).map(|_| text.to_ascii_lowercase().into()),
            Self::Date => temporal::date(text).map(Cow::Owned),
            Self::Timestamp { zoned } => temporal::timestamp(text, *zoned).map(Cow::Owned),
            Self::Enum(labels) => labels.iter().any(|it| it == text).then_some(text.into()),
            Self::Text { max_chars } => within(text, *max_chars),
            Self::PaddedText { max_chars } => within(text.trim_end_matches(' '), *max_chars),
            Self::CaselessAscii => Some(text.to_ascii_lowercase().into()),
            Self::NumberOrText => Some(sqlite_number(text).map_or(text.into(), Cow::Owned)),
            Self::Loose => Some(text.into()),
        }
    }

    /// What a key of this type looks like, to finish the sentence "it takes ...".
    pub fn expectation(&self) -> String {
        match self {
            Self::Integer { bits } => format!("a {bits}-bit integer"),
            Self::Decimal | Self::Float { .. } => "a number".into(),
            Self::Boolean => "true or false".into(),
            Self::Uuid => "a UUID".into(),
            Self::Bytes => "bytes in hexadecimal, such as \\x01ff".into(),
            Self::Date => "a date, such as 2024-01-31".into(),
            Self::Timestamp { zoned: false } => "a time, such as 2024-01-31T09:30:00".into(),
            Self::Timestamp { zoned: true } => "a time, such as 2024-01-31T09:30:00Z".into(),
            Self::Enum(_) => "one of its type's labels".into(),
            Self::Text { max_chars: Some(max) } | Self::PaddedText { max_chars: Some(max) } => {
                format!("text of at most {max} characters")
            }
            _ => "UTF-8 text without NUL characters".into(),
        }
    }
}

/// Reads bytes as both databases' rows show them: `\x`, then hexadecimal.
pub fn parse_bytes(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix("\\x")?).ok()
}

/// The one spelling of the number that SQLite reads in `text`, where 7 and 7.0 are the same key.
pub fn sqlite_number(text: &str) -> Option<String> {
    let text = text.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    if let Ok(integer) = text.parse::<i64>() {
        return Some(integer.to_string());
    }
    // Rust reads the words "inf" and "nan" as numbers; SQLite does not.
    let has_digits = text.contains(|it: char| it.is_ascii_digit());
    let real = text.parse::<f64>().ok().filter(|_| has_digits)?;
    Some(match real {
        f64::INFINITY => "9e999".to_owned(),
        f64::NEG_INFINITY => "-9e999".to_owned(),
        _ if real.fract() == 0.0 && real.abs() < i64::MAX as f64 => (real as i64).to_string(),
        // As a row shows it.
        _ => serde_json::json!(real).to_string(),
    })
}

/// The same spelling for a finite float. Its plain digits would end in zeros that it does not have.
pub fn spell_real(real: impl std::fmt::LowerExp) -> Option<String> {
    sqlite_number(&format!("{real:e}"))
}

fn integer(text: &str, bits: u32) -> Option<Cow<'_, str>> {
    let number: i64 = text.parse().ok()?;
    if !matches!(number >> (bits - 1), 0 | -1) {
        return None;
    }
    Some(match text.as_bytes() {
        [b'1'..=b'9', ..] => text.into(),
        _ => number.to_string().into(),
    })
}

fn uuid(text: &str) -> Option<Cow<'_, str>> {
    let mut buffer = uuid::Uuid::encode_buffer();
    let parsed = uuid::Uuid::try_parse(text).ok()?;
    let canonical = &*parsed.hyphenated().encode_lower(&mut buffer);
    Some(match canonical == text {
        true => text.into(),
        false => canonical.to_owned().into(),
    })
}

fn within(text: &str, max_chars: Option<usize>) -> Option<Cow<'_, str>> {
    let fits = max_chars.is_none_or(|max| text.len() <= max || text.chars().count() <= max);
    fits.then_some(text.into())
}

fn non_finite(text: &str) -> Option<String> {
    let names = ["NaN", "Infinity", "-Infinity"];
    let name = names.iter().find(|name| name.eq_ignore_ascii_case(text))?;
    Some((*name).to_owned())
}

/// Plain digits, without the zeros that do not change the value.
fn decimal(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    if digits.peek().is_none() || !digits.all(|digit| digit.is_ascii_digit()) {
        return non_finite(text);
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    Some(match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        ("", "") => "0".to_owned(),
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole:0>1}.{fraction}"),
    })
}

fn float(text: &str, bits: u32) -> Option<String> {
    let finite = match bits {
        32 => spell_real(text.parse::<f32>().ok()?),
        _ => spell_real(text.parse::<f64>().ok()?),
    };
    finite.or_else(|| non_finite(text))
}

#[cfg(test)]
mod tests {
    use super::KeyType::{self, *};

    #[track_caller]
    fn spells(key_type: &KeyType, canonical: &str, others: &[&str]) {
        for text in others.iter().chain([&canonical]) {
            assert_eq!(key_type.canonical(text).as_deref(), Some(canonical), "{text}");
        }
    }

    #[track_caller]
    fn refuses(key_type: &KeyType, texts: &[&str]) {
        for text in texts {
            assert_eq!(key_type.canonical(text), None, "{text}");
        }
    }

    #[test]
    fn equal_numbers_have_one_spelling() {
        spells(&Integer { bits: 16 }, "7", &["007", "+7"]);
        spells(&Integer { bits: 16 }, "0", &["-0"]);
        spells(&Integer { bits: 16 }, "-32768", &[]);
        spells(&Integer { bits: 64 }, "9223372036854775807", &[]);
        refuses(&Integer { bits: 16 }, &["32768", "-32769", "1.0", " 1", "", "x"]);
        spells(&Decimal, "10.5", &["010.500", "+10.5"]);
        spells(&Decimal, "-0.5", &["-.5"]);
        spells(&Decimal, "0", &["-0.00", "0."]);
        spells(&Decimal, "NaN", &["nan"]);
        refuses(&Decimal, &["", ".", "-", "1.2.3", "--1", "1,5"]);
        spells(&Float { bits: 32 }, "0.1", &["1e-1", "0.100000001"]);
        spells(&Float { bits: 64 }, "0", &["-0"]);
        spells(&Float { bits: 64 }, "1234567890123456768", &["1.2345678901234568e18"]);
        spells(&Float { bits: 64 }, "-Infinity", &["-infinity"]);
        spells(&NumberOrText, "7", &["7.0", " 07 ", "0.7e1"]);
        spells(&NumberOrText, "nan", &[]);
        refuses(&Float { bits: 32 }, &["1e39", "x"]);
    }

    #[test]
    fn equal_texts_have_one_spelling() {
        let id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
        spells(&Uuid, id, &[&id.to_uppercase(), &id.replace('-', "")]);
        spells(&Bytes, "\\x0aff", &["\\x0AFF"]);
        refuses(&Bytes, &["0aff", "\\x0", "\\xzz"]);
        spells(&PaddedText { max_chars: Some(2) }, "né", &["né   "]);
        refuses(&Text { max_chars: Some(2) }, &["abc", "ab ", "\0"]);
        spells(&CaselessAscii, "Émile", &["ÉMILE"]);
        refuses(&Enum(vec!["new".into()]), &["NEW"]);
    }

    #[test]
    fn equal_times_have_one_spelling() {
        spells(&Date, "2024-02-29", &["2024-2-29"]);
        spells(&Date, "0044-03-15 BC", &[]);
        spells(&Date, "12024-01-01", &[]);
        spells(&Date, "-infinity", &[]);
        refuses(&Date, &["2023-02-29", "0000-01-01", "24-01-01", "today", ""]);
        let (plain, zoned) = (Timestamp { zoned: false }, Timestamp { zoned: true });
        spells(&plain, "2024-01-31T09:30:00.500", &["2024-01-31 09:30:00.5"]);
        spells(&plain, "2024-01-31T00:00:00", &["2024-01-31", "2024-01-31T00:00"]);
        refuses(&plain, &["2024-01-31T09:30:00Z", "2024-01-31T09:30:00.1234567"]);
        refuses(&plain, &["2024-01-31T23:59:60", "2024-01-31Té"]);
        let others = [
            "2024-01-01T00:30:00+01:00",
            "2023-12-31 18:30:00-05",
            "2023-12-31T23:49:32+00:19:32",
            "2024-01-01T05:00:00+0530",
            "2023-12-31T23:30:00Z",
            "2023-12-31T23:30:00",
        ];
        spells(&zoned, "2023-12-31T23:30:00+00:00", &others);
        spells(&zoned, "0001-12-31T23:00:00+00:00 BC", &["0001-01-01T00:00:00+01"]);
    }
}
