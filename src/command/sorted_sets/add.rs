//! ZADD and ZINCRBY, and the adding that GEOADD shares with them.

use smallvec::SmallVec;

use super::{event, write_score};
use crate::command::{Argument, Outcome, Stop};
use crate::engine::Db;
use crate::engine::values::SortedSet;
use crate::resp::{Args, Reply};

bitflags::bitflags! {
    /// The options of ZADD.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Conditions: u8 {
        const ONLY_NEW = 1;
        const ONLY_OLD = 1 << 1;
        const ONLY_GREATER = 1 << 2;
        const ONLY_LESS = 1 << 3;
        const COUNT_CHANGED = 1 << 4;
        const INCREMENT = 1 << 5;
    }
}

impl Conditions {
    /// Reads options for as long as they are among those `allowed`, and returns the other words.
    pub fn parse(mut words: Args, allowed: Self) -> (Self, Args) {
        let mut conditions = Self::empty();
        while let [word, rest @ ..] = words {
            let option = match &*word.keyword() {
                b"nx" => Self::ONLY_NEW,
                b"xx" => Self::ONLY_OLD,
                b"gt" => Self::ONLY_GREATER,
                b"lt" => Self::ONLY_LESS,
                b"ch" => Self::COUNT_CHANGED,
                b"incr" => Self::INCREMENT,
                _ => break,
            };
            if !allowed.contains(option) {
                break;
            }
            (conditions, words) = (conditions | option, rest);
        }
        (conditions, words)
    }

    /// The score that a member is to have, if the conditions allow it one. It may be NaN.
    #[inline]
    fn apply(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else {
            return Some(given).filter(|_| !self.contains(Self::ONLY_OLD));
        };
        let new = if self.contains(Self::INCREMENT) { old + given } else { given };
        let is_refused = self.contains(Self::ONLY_NEW)
            || self.contains(Self::ONLY_GREATER) && new <= old
            || self.contains(Self::ONLY_LESS) && new >= old;
        Some(new).filter(|_| !is_refused)
    }
}

pub fn zadd(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    add(db, args, reply, Conditions::empty())
}

pub fn zincrby(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    add(db, args, reply, Conditions::INCREMENT)
}

fn add(db: &mut Db, args: Args, reply: &mut Reply, implied: Conditions) -> Outcome {
    use Conditions as Is;
    let (given, words) = Conditions::parse(&args[2..], Conditions::all());
    let conditions = given | implied;
    let (pairs @ [_, ..], []) = words.as_chunks() else { return Err(Stop::SYNTAX) };
    if conditions.contains(Is::ONLY_NEW | Is::ONLY_OLD) {
        return Err(Stop::error("ERR XX and NX options at the same time are not compatible"));
    }
    if (conditions & (Is::ONLY_NEW | Is::ONLY_GREATER | Is::ONLY_LESS)).bits().count_ones() > 1 {
        let message = "ERR GT, LT, and/or NX options at the same time are not compatible";
        return Err(Stop::error(message));
    }
    if conditions.contains(Is::INCREMENT) && pairs.len() > 1 {
        return Err(Stop::error("ERR INCR option supports a single increment-element pair"));
    }
    let mut members = SmallVec::<[_; 8]>::with_capacity(pairs.len());
    for &[score, member] in pairs {
        members.push((score.double()?, member));
    }
    add_members(db, args[1], &members, conditions, reply)
}

/// With `INCREMENT` there is only one member, so an error still comes before any change.
pub fn add_members(
    db: &mut Db,
    key: &[u8],
    members: &[(f64, &[u8])],
    conditions: Conditions,
    reply: &mut Reply,
) -> Outcome {
    let (packing, increments) =
        (db.limits().sorted_set, conditions.contains(Conditions::INCREMENT));
    let (mut added, mut changed, mut last_score) = (0, 0, None);
    let mut set = db.edit_or_create::<SortedSet>(key)?;
    set.change(event(if increments { "zincr" } else { "zadd" }), |set| {
        set.prepare_for(members.iter().map(|it| it.1), packing);
        for &(given, member) in members {
            set.update(member, packing, |old| {
                last_score = conditions.apply(old, given);
                let new = last_score.filter(|&new| !new.is_nan() && Some(new) != old)?;
                added += usize::from(old.is_none());
                changed += 1;
                Some(new)
            });
        }
        changed
    });
    if last_score.is_some_and(f64::is_nan) {
        return Err(Stop::error("ERR resulting score is not a number (NaN)"));
    }
    match (increments, conditions.contains(Conditions::COUNT_CHANGED)) {
        (true, _) => write_score(last_score, reply),
        (false, true) => reply.count(changed),
        (false, false) => reply.count(added),
    }
    Ok(())
}
