//! The headers of the dialect: Accept, Prefer, Range and the profiles.

use super::{Error, Window};

const PROFILE: &str = "public";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wishes {
    /// Exactly one row, as an object.
    pub single: bool,
    pub strips_nulls: bool,
    /// The number of all rows that match.
    pub count: bool,
    pub returning: Option<Return>,
    pub resolution: Option<Resolution>,
    /// What a row leaves out gets the column's default, and not null.
    pub missing_is_default: bool,
    /// A write of more rows is rolled back.
    pub max_affected: Option<u64>,
    pub range: Option<Window>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Return {
    Minimal,
    HeadersOnly,
    Representation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resolution {
    Merge,
    Ignore,
}

impl Wishes {
    /// From all of a request's headers, as names and values.
    pub fn of<'a>(headers: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Self, Error> {
        let mut wishes = Self::default();
        for (name, value) in headers {
            let (is, text) =
                (|it| name.eq_ignore_ascii_case(it), || String::from_utf8_lossy(value));
            match () {
                () if is("accept") => wishes.accept(&text())?,
                () if is("prefer") => items(&text(), ',').try_for_each(|it| wishes.prefer(it))?,
                () if is("range") => wishes.range = range(&text())?,
                () if (is("accept-profile") || is("content-profile")) && text() != PROFILE => {
                    return Err(Error::Profile(text().into()));
                }
                () => {}
            }
        }
        Ok(wishes)
    }

    /// Takes the type of the highest quality that is JSON, and of those the most specific.
    fn accept(&mut self, header: &str) -> Result<(), Error> {
        let mut best = None;
        for item in items(header, ',') {
            let mut parts = items(item, ';');
            let media_type = parts.next().unwrap_or_default();
            let is = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(media_type));
            let single = is(&["application/vnd.pgrst.object+json", "application/vnd.pgrst.object"]);
            let array = is(&["application/vnd.pgrst.array+json", "application/vnd.pgrst.array"]);
            let is_named = single || array || is(&["application/json"]);
            let quality = parts.clone().find_map(|it| it.strip_prefix("q=")?.parse().ok());
            let rank = (quality.unwrap_or(1.0_f32), is_named);
            if (is_named || is(&["*/*", "application/*"])) && rank.0 > 0.0 && Some(rank) > best {
                best = Some(rank);
                self.single = single;
                self.strips_nulls = (single || array) && parts.any(|it| it == "nulls=stripped");
            }
        }
        let is_met = best.is_some() || header.trim().is_empty();
        is_met.then_some(()).ok_or_else(|| Error::MediaType(header.to_owned()))
    }

    /// To pass over one, as RFC 7240 allows, would commit a write that says `tx=rollback`.
    fn prefer(&mut self, preference: &str) -> Result<(), Error> {
        let (name, value) = preference.split_once('=').unwrap_or((preference, ""));
        match (name.trim_end(), value.trim_matches([' ', '"'])) {
            ("count", "exact") => self.count = true,
            ("return", "minimal") => self.returning = Some(Return::Minimal),
            ("return", "headers-only") => self.returning = Some(Return::HeadersOnly),
            ("return", "representation") => self.returning = Some(Return::Representation),
            ("resolution", "merge-duplicates") => self.resolution = Some(Resolution::Merge),
            ("resolution", "ignore-duplicates") => self.resolution = Some(Resolution::Ignore),
            ("missing", "default" | "null") => self.missing_is_default = value.contains("default"),
            ("max-affected", rows) if let Ok(rows) = rows.parse() => self.max_affected = Some(rows),
            // Browsers under parental control say `safe` to every site.
            ("handling", "strict" | "lenient") | ("tx", "commit") | ("safe", "") => {}
            _ => return Err(Error::Preference(preference.to_owned())),
        }
        Ok(())
    }
}

fn items(text: &str, separator: char) -> impl Iterator<Item = &str> + Clone {
    text.split(separator).map(str::trim).filter(|item| !item.is_empty())
}

/// `0-24` or `25-`. A range in another unit, such as bytes, is passed over as RFC 9110 requires.
fn range(header: &str) -> Result<Option<Window>, Error> {
    let bounds = match header.split_once('=') {
        None => header,
        Some(("items", bounds)) => bounds,
        Some(_) => return Ok(None),
    };
    let malformed = || Error::Range("write the header as 0-24, or as 25-");
    let number = |text: &str| text.parse::<i64>().ok().and_then(|it| u64::try_from(it).ok());
    let (first, last) = bounds.trim().split_once('-').ok_or_else(malformed)?;
    let offset = number(first).ok_or_else(malformed)?;
    let limit = match last {
        "" => Window::ALL.limit,
        _ => match number(last).ok_or_else(malformed)?.checked_sub(offset) {
            Some(others) => others + 1,
            None => return Err(Error::Range("its end is before its start")),
        },
    };
    Ok(Some(Window { offset, limit }))
}
