//! The patterns of `like` and `ilike`.
//!
//! SQLite's LIKE ignores the case of ASCII letters and of no others, so it is neither of the two.
//! Its GLOB can say both.

use super::reader::Reader;
use super::{Error, MAX_PATTERN_CHARS};

/// The pattern for Postgres. A URL may have `*` for `%`.
pub fn checked(text: &str, source: &Reader) -> Result<String, Error> {
    if text.chars().count() > MAX_PATTERN_CHARS {
        return Err(Error::TooMany { limit: MAX_PATTERN_CHARS, what: "characters in a pattern" });
    }
    let last_backslashes = text.len() - text.trim_end_matches('\\').len();
    if last_backslashes % 2 == 1 {
        return Err(source.error("a pattern that does not end in a lone backslash"));
    }
    Ok(text.replace('*', "%"))
}

pub fn to_glob(pattern: &str, caseless: bool) -> String {
    let (mut glob, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '%' => glob.push('*'),
            '_' => glob.push('?'),
            '\\' => {
                characters.next().into_iter().for_each(|it| push_plain(&mut glob, it, caseless))
            }
            _ => push_plain(&mut glob, character, caseless),
        }
    }
    glob
}

fn push_plain(glob: &mut String, character: char, caseless: bool) {
    let mut alike = vec![character];
    if caseless {
        // Postgres compares lower cases. A few capitals are not the upper case of their own lower.
        let lower = |it: char| it.to_lowercase().next().unwrap_or(it);
        let capitals = lower(character).to_uppercase().chain("İẞ\u{2126}\u{212a}\u{212b}".chars());
        alike.extend(capitals.filter(|&it| lower(it) == lower(character)));
        alike.push(lower(character));
        alike.sort_unstable();
        alike.dedup();
    }
    match alike.len() > 1 || "*?[".contains(character) {
        true => glob.extend(['['].into_iter().chain(alike).chain([']'])),
        false => glob.push(character),
    }
}
