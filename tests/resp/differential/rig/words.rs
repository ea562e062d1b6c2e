//! Reading a command that may be malformed in any way.

use crate::support::Command;

impl Command {
    pub(super) fn name(&self) -> String {
        self.keyword(0)
    }

    /// A word in upper case.
    pub(super) fn keyword(&self, index: usize) -> String {
        String::from_utf8_lossy(self.word(index)).to_ascii_uppercase()
    }

    /// Empty if the command is too short.
    pub(super) fn word(&self, index: usize) -> &[u8] {
        self.0.get(index).map_or(&[], Vec::as_slice)
    }

    pub(super) fn integer(&self, index: usize) -> Option<i64> {
        integer(self.word(index))
    }

    /// Every place where one of these keywords stands, even if only as a value.
    pub(super) fn positions(&self, keywords: &[&str]) -> impl Iterator<Item = usize> {
        let is_keyword =
            |word: &[u8]| keywords.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
        (1..self.0.len()).filter(move |&index| is_keyword(self.word(index)))
    }

    pub(super) fn has(&self, keywords: &[&str]) -> bool {
        self.positions(keywords).next().is_some()
    }

    /// Another command on this one's first argument: `on_key("OBJECT ENCODING", "")`.
    pub(super) fn on_key(&self, before: &str, after: &str) -> Self {
        Self::from(before).arg(self.word(1)).args(Self::from(after).0)
    }
}

/// Templates give a colon to keys alone.
pub fn is_key(word: &[u8]) -> bool {
    word.contains(&b':')
}

pub fn integer(word: &[u8]) -> Option<i64> {
    str::from_utf8(word).ok()?.parse().ok()
}
