//! Canonical spellings of dates and times: ISO 8601 in UTC, with Postgres's eras and infinities.
//!
//! Words such as `now`, and orders such as `01/02/2024`, are not keys: what they name varies.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta, Timelike};

/// As a date or a time, each of these is read from the clock.
const CLOCK_WORDS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];

/// What else a time may have in it, short of a zone's name.
const TIME_WORDS: [&str; 8] = ["am", "pm", "t", "z", "utc", "gmt", "allballs", "infinity"];

/// For a text that is known to be a time, or to hold some.
pub fn has_a_moving_time(text: &str) -> bool {
    words(text).any(|word| is_among(word, &CLOCK_WORDS))
}

/// For any text: true of 'now', 'today 9:00 pm' and '[yesterday,today)', and not of 'now hiring'.
pub fn names_a_moving_time(text: &str) -> bool {
    has_a_moving_time(text)
        && !text.contains('%')
        && words(text).all(|word| is_among(word, &CLOCK_WORDS) || is_among(word, &TIME_WORDS))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphabetic()).filter(|it| !it.is_empty())
}

fn is_among(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|it| it.eq_ignore_ascii_case(word))
}

pub fn date(text: &str) -> Option<String> {
    if is_infinite(text) {
        return Some(text.to_owned());
    }
    let (text, before_christ) = split_era(text);
    Some(spell(parse_date(text, before_christ)?, ""))
}

/// A zoned time without an offset is in UTC.
pub fn timestamp(text: &str, zoned: bool) -> Option<String> {
    if is_infinite(text) {
        return Some(text.to_owned());
    }
    let (text, before_christ) = split_era(text);
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "00:00"));
    let (time, offset) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    if !zoned && !offset.is_empty() {
        return None;
    }
    let local = parse_date(date, before_christ)?.and_time(parse_time(time)?);
    let utc = local.checked_sub_signed(parse_offset(offset)?)?;
    let zone = if zoned { "+00:00" } else { "" };
    Some(spell(utc.date(), &format!("T{}{zone}", utc.time())))
}

fn is_infinite(text: &str) -> bool {
    matches!(text, "infinity" | "-infinity")
}

fn split_era(text: &str) -> (&str, bool) {
    text.strip_suffix(" BC").map_or((text, false), |text| (text, true))
}

fn spell(date: NaiveDate, time: &str) -> String {
    let (common_era, year) = date.year_ce();
    let era = if common_era { "" } else { " BC" };
    format!("{year:04}-{:02}-{:02}{time}{era}", date.month(), date.day())
}

fn parse_date(text: &str, before_christ: bool) -> Option<NaiveDate> {
    let (year, rest) = text.split_once('-').filter(|(year, _)| year.len() >= 4)?;
    let (month, day) = rest.split_once('-')?;
    let year = year.parse::<i32>().ok().filter(|&year| year > 0)?;
    let year = if before_christ { 1 - year } else { year };
    NaiveDate::from_ymd_opt(year, month.parse().ok()?, day.parse().ok()?)
}

/// No stored time is a leap second, or finer than a microsecond.
fn parse_time(text: &str) -> Option<NaiveTime> {
    let time: NaiveTime = text.parse().ok()?;
    let nanos = time.nanosecond();
    (nanos < 1_000_000_000 && nanos.is_multiple_of(1000)).then_some(time)
}

/// Hours, then perhaps minutes, then perhaps the seconds that zones had before standard time.
fn parse_offset(text: &str) -> Option<TimeDelta> {
    if matches!(text, "" | "Z") {
        return Some(TimeDelta::zero());
    }
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    if !matches!(digits.len(), 2 | 4 | 6) {
        return None;
    }
    let time = NaiveTime::parse_from_str(&format!("{digits:0<6}"), "%H%M%S").ok()?;
    let offset = time - NaiveTime::MIN;
    Some(if text.starts_with('-') { -offset } else { offset })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_may_move_whatever_else_it_says_and_a_phrase_is_no_time() {
        assert!(["NOW", "today 9:00 pm", "[today,infinity)"].into_iter().all(names_a_moving_time));
        assert!(!["now hiring", "%now%", "9:00 pm", ""].into_iter().any(names_a_moving_time));
        assert!(has_a_moving_time("tomorrow Europe/Paris"));
    }
}
