//! Redis's patterns: `*`, `?`, `[a-z]`, `[^abc]` and `\`, over bytes. None is malformed.
//!
//! Between two stars a pattern has a fixed width, so the leftmost place where that piece fits is
//! as good as any, and nothing is tried twice. Time is linear, except that a piece with wildcards
//! that lies between two stars is tried at each place in turn; so a [`Pattern`] limits those.

const MAX_SEARCHED_PIECE_BYTES: usize = 1024;
/// Classes can make a piece much longer than the text that it stands for.
const MAX_BYTES_PER_PLACE: usize = 8;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "the pattern is too complex: a class, or a part with wildcards between two stars, is longer \
     than {MAX_SEARCHED_PIECE_BYTES} bytes"
)]
pub struct TooComplex;

/// A client's pattern, which takes time in proportion to each text, however long it is itself.
#[derive(Clone)]
pub struct Pattern {
    /// With no two stars in a row.
    pattern: smallvec::SmallVec<[u8; 64]>,
    /// The length of the shortest text that it could match.
    width: usize,
}

impl Pattern {
    pub fn new(mut rest: &[u8]) -> Result<Self, TooComplex> {
        let mut this = Self { pattern: Default::default(), width: 0 };
        loop {
            let ((piece, width), is_first) = (first_piece(rest), this.pattern.is_empty());
            let after_star = rest.get(piece.len() + 1..);
            let is_searched = !is_first && after_star.is_some() && !is_plain(piece);
            let allowance = if is_searched { 0 } else { width * MAX_BYTES_PER_PLACE };
            if piece.len() > MAX_SEARCHED_PIECE_BYTES + allowance {
                return Err(TooComplex);
            }
            this.pattern.extend_from_slice(piece);
            this.width += width;
            let Some(after_star) = after_star else { return Ok(this) };
            this.pattern.extend((is_first || width > 0).then_some(b'*'));
            rest = after_star;
        }
    }

    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        text.len() >= self.width && matches(&self.pattern, text, false)
    }
}

/// Redis's quirks are kept: an empty text matches only an empty pattern, a class that is not closed
/// runs to the end of the pattern, and a range compares signed bytes.
pub fn matches(pattern: &[u8], text: &[u8], ignore_case: bool) -> bool {
    if text.is_empty() {
        return pattern.is_empty();
    }
    let matcher = Matcher { ignore_case };
    let Some((mut pattern, mut text)) = matcher.strip(pattern, text) else {
        return false;
    };
    while let [b'*', after @ ..] = pattern {
        let (piece, width) = first_piece(after);
        let Some(slack) = text.len().checked_sub(width) else {
            return false;
        };
        pattern = &after[piece.len()..];
        let start = if pattern.is_empty() { slack } else { 0 };
        match matcher.find(piece, width, &text[start..]) {
            Some(at) => text = &text[start + at + width..],
            None => return false,
        }
    }
    text.is_empty()
}

/// What precedes the first star, and how many bytes of text that stands for.
fn first_piece(pattern: &[u8]) -> (&[u8], usize) {
    let (mut rest, mut width) = (pattern, 0);
    while let Some((_, after)) = (Matcher { ignore_case: false }).step(rest, 0) {
        (rest, width) = (after, width + 1);
    }
    (&pattern[..pattern.len() - rest.len()], width)
}

fn is_plain(piece: &[u8]) -> bool {
    memchr::memchr3(b'?', b'[', b'\\', piece).is_none()
}

#[derive(Clone, Copy)]
struct Matcher {
    ignore_case: bool,
}

impl Matcher {
    /// The first place in a text of at least `width` bytes where a piece without stars fits.
    fn find(self, piece: &[u8], width: usize, text: &[u8]) -> Option<usize> {
        if text.len() > width && !self.ignore_case && is_plain(piece) {
            return memchr::memmem::find(text, piece);
        }
        (0..=text.len() - width).find(|&at| self.strip(piece, &text[at..]).is_some())
    }

    /// What is left of both, once the pattern up to its first star has matched the text's start.
    fn strip<'a>(self, mut pattern: &'a [u8], mut text: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        while !matches!(pattern, [] | [b'*', ..]) {
            let byte = *text.split_off_first()?;
            (_, pattern) = self.step(pattern, byte).filter(|(fits, _)| *fits)?;
        }
        Some((pattern, text))
    }

    /// Whether the pattern's first element accepts `byte`, and what follows it. A star is none.
    #[inline]
    fn step(self, pattern: &[u8], byte: u8) -> Option<(bool, &[u8])> {
        match pattern {
            [] | [b'*', ..] => None,
            [b'?', rest @ ..] => Some((true, rest)),
            [b'[', b'^', class @ ..] => Some(self.class(class, byte)).map(|it| (!it.0, it.1)),
            [b'[', class @ ..] => Some(self.class(class, byte)),
            [b'\\', own, rest @ ..] | [own, rest @ ..] => {
                Some((self.fold(*own) == self.fold(byte), rest))
            }
        }
    }

    fn class(self, mut class: &[u8], byte: u8) -> (bool, &[u8]) {
        let mut found = false;
        loop {
            let (fits, rest) = match class {
                [] => return (found, class),
                [b']', rest @ ..] => return (found, rest),
                [b'\\', own, rest @ ..] => (*own == byte, rest),
                [one, b'-', other, rest @ ..] => {
                    let (one, other) = (one.cast_signed(), other.cast_signed());
                    let [low, high] = [one.min(other), one.max(other)].map(i8::cast_unsigned);
                    ((self.fold(low)..=self.fold(high)).contains(&self.fold(byte)), rest)
                }
                [own, rest @ ..] => (self.fold(*own) == self.fold(byte), rest),
            };
            (found, class) = (found || fits, rest);
        }
    }

    fn fold(self, byte: u8) -> i8 {
        if self.ignore_case { byte.to_ascii_lowercase() } else { byte }.cast_signed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(pattern: &str, text: &str) -> bool {
        Pattern::new(pattern.as_bytes()).unwrap().matches(text.as_bytes())
    }

    #[test]
    fn patterns_match_as_in_redis() {
        for (pattern, accepted, refused) in [
            ("h?llo", "hallo", "hllo"),
            ("h*llo", "hllo", "hllo!"),
            ("*a*b?*c", "aababbc", "aabc"),
            ("a*ab", "aab", "ab"),
            ("h[ae]llo", "hello", "hillo"),
            ("h[^e]llo", "hallo", "hello"),
            ("[z-a]", "m", "M"),
            ("*[*]*", "a*b", "ab"),
            (r"\*", "*", "a"),
            (r"a\", r"a\", "a"),
            (r"[\]]", "]", r"\"),
            ("[a-]", "^", "-"),
            ("a[bc", "ac", "a[bc"),
            ("[^", "x", "xx"),
            ("a**", "a", ""),
            ("*", "a", ""),
            ("", "", "a"),
        ] {
            assert!(check(pattern, accepted), "{pattern} refuses {accepted}");
            assert!(!check(pattern, refused), "{pattern} accepts {refused}");
        }
        assert!(matches(b"MAX*[M-N]emory*", b"maxmemory", true));
    }

    #[test]
    fn patterns_that_invite_backtracking_end() {
        let text = "a".repeat(200_000);

        assert!(!check(&("a*".repeat(100_000) + "b"), &text));
        assert!(!check(&format!("*{}b", "?".repeat(100_000)), &text));
        assert!(!check(&format!("*{}b*", "a".repeat(100_000)), &text));
        assert!(check(&"*?".repeat(100_000), &text));
        assert_eq!(&Pattern::new(b"***a**\\***").unwrap().pattern[..], b"*a*\\**");
        for endless in [format!("*{}b*", "?".repeat(100_000)), format!("[{}]", "b".repeat(100_000))]
        {
            assert!(Pattern::new(endless.as_bytes()).is_err());
        }
    }
}
