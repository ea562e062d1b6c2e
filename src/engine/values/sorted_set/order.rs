//! The order of a sorted set: by score, and among equal scores by the bytes of the member.

use std::cmp::Ordering;
use std::ops::Range;

use crate::engine::values::Item;

/// A score is never NaN. A member that spells an integer may be either kind of item.
#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    pub member: Item<'a>,
    pub score: f64,
}

impl Element<'_> {
    pub fn member_len(&self) -> usize {
        self.member.text(&mut itoa::Buffer::new()).len()
    }

    pub fn order(&self, other: &Self) -> Ordering {
        let by_member = || compare(self.member, other.member.text(&mut itoa::Buffer::new()));
        self.score.partial_cmp(&other.score).filter(|it| it.is_ne()).unwrap_or_else(by_member)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    /// Turns positions that are counted this way through `len` elements into ranks, or back.
    pub fn ranks(self, positions: Range<usize>, len: usize) -> Range<usize> {
        match self {
            Self::Ascending => positions,
            Self::Descending => len - positions.end..len - positions.start,
        }
    }
}

/// A place between elements. One that is given by a member alone is well defined only in a set
/// whose members are in order, as they are when all scores are equal.
#[derive(Clone, Copy, Debug)]
pub enum Cut<'a> {
    BelowAll,
    AboveAll,
    BelowScore(f64),
    AboveScore(f64),
    BelowMember(&'a [u8]),
    AboveMember(&'a [u8]),
    BelowElement(f64, &'a [u8]),
}

impl Cut<'_> {
    /// Whether an element lies below the cut. Its member is fetched only if that matters.
    #[inline]
    pub(super) fn is_above<'m>(self, score: f64, member: impl FnOnce() -> Item<'m>) -> bool {
        match self {
            Self::BelowAll => false,
            Self::AboveAll => true,
            Self::BelowScore(own) => score < own,
            Self::AboveScore(own) => score <= own,
            Self::BelowElement(own, _) if score != own => score < own,
            Self::BelowMember(own) | Self::BelowElement(_, own) => compare(member(), own).is_lt(),
            Self::AboveMember(own) => compare(member(), own).is_le(),
        }
    }

    pub(super) fn is_by_member(self) -> bool {
        matches!(self, Self::BelowMember(_) | Self::AboveMember(_))
    }
}

#[inline]
fn compare(member: Item, other: &[u8]) -> Ordering {
    member.text(&mut itoa::Buffer::new()).cmp(other)
}
