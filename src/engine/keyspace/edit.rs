//! A value that is open for changes. There is no way to change it but by naming the event, so no
//! command can forget the accounting, a WATCH, a notification, or to remove what it has emptied.

use std::marker::PhantomData;
use std::ops::Deref;

use super::db::Spot;
use super::{Db, Draft, Event, Garbage};
use crate::engine::values::{Value, WrongType};

/// What a change returns, from which can be told whether it changed anything.
pub trait Effect {
    fn happened(&self) -> bool;
}

impl Effect for () {
    fn happened(&self) -> bool {
        true
    }
}

impl Effect for bool {
    fn happened(&self) -> bool {
        *self
    }
}

/// A count of the things changed.
impl Effect for usize {
    fn happened(&self) -> bool {
        *self > 0
    }
}

impl<T> Effect for Option<T> {
    fn happened(&self) -> bool {
        self.is_some()
    }
}

/// An error must have left the value as it was.
impl<T: Effect, E> Effect for Result<T, E> {
    fn happened(&self) -> bool {
        self.as_ref().is_ok_and(T::happened)
    }
}

/// An effect, and anything else that the caller wants back.
impl<T: Effect, Other> Effect for (T, Other) {
    fn happened(&self) -> bool {
        self.0.happened()
    }
}

pub struct Edit<'e, 'db, V: Value> {
    db: &'e mut Db<'db>,
    key: &'e [u8],
    spot: Spot,
    /// The key was absent, and nothing has been put into its value yet.
    is_new: bool,
    value: PhantomData<V>,
}

impl<'e, 'db, V: Value> Edit<'e, 'db, V> {
    pub(super) fn existing(
        db: &'e mut Db<'db>,
        key: &'e [u8],
        spot: Spot,
    ) -> Result<Self, WrongType> {
        V::of(db.touch(spot))?;
        Ok(Self { db, key, spot, is_new: false, value: PhantomData })
    }

    pub(super) fn created(db: &'e mut Db<'db>, key: &'e [u8], spot: Spot) -> Self {
        Self { db, key, spot, is_new: true, value: PhantomData }
    }

    pub fn key(&self) -> &'e [u8] {
        self.key
    }

    pub fn is_new(&self) -> bool {
        self.is_new
    }

    pub fn change<T: Effect>(&mut self, event: Event, change: impl FnOnce(&mut V) -> T) -> T {
        let effect = self.apply(change);
        if effect.happened() {
            self.db.changed(self.key, event);
        }
        effect
    }

    /// A change that Redis keeps from WATCH and from notifications, as it does those to a stream's
    /// consumer groups.
    pub fn change_quietly<T: Effect>(&mut self, change: impl FnOnce(&mut V) -> T) -> T {
        let effect = self.apply(change);
        self.db.totals.changes += u64::from(effect.happened());
        effect
    }

    /// As [`Db::announce`].
    pub fn announce(&mut self, event: Event) {
        self.db.announce(self.key, event);
    }

    pub fn is_journaling(&self) -> bool {
        self.db.is_journaling()
    }

    /// As [`Db::journal_as`], with the value as it now is.
    #[inline]
    pub fn journal_as(&mut self, write: impl FnOnce(&V, &mut Draft)) {
        if self.db.has_changes_to_journal() {
            let mut draft = self.db.lend_draft();
            write(self, &mut draft);
            self.db.return_draft(draft);
        }
    }

    /// As [`Edit::change`], for a change that is sure to happen and writes its effect as it goes.
    #[inline]
    pub fn change_with_draft(
        &mut self,
        event: Event,
        change: impl FnOnce(&mut V, Option<&mut Draft>),
    ) {
        let mut draft = self.is_journaling().then(|| self.db.lend_draft());
        self.change(event, |value| change(value, draft.as_mut()));
        draft.into_iter().for_each(|draft| self.db.return_draft(draft));
    }

    /// Has another thread free what a change has cut from the value.
    pub fn free_later(&self, garbage: Option<Garbage>) {
        if let Some(garbage) = garbage {
            (self.db.ledger.dispose)(garbage);
        }
    }

    fn apply<T: Effect>(&mut self, change: impl FnOnce(&mut V) -> T) -> T {
        let Spot { shard, place } = self.spot;
        let effect =
            self.db.mutate(shard, |it| it.edit(place, |entry| change(V::ref_cast_mut(entry))));
        if self.is_new && effect.happened() {
            self.is_new = false;
            self.announce(Event::NEW);
        }
        effect
    }
}

impl<V: Value> Deref for Edit<'_, '_, V> {
    type Target = V;

    fn deref(&self) -> &V {
        V::ref_cast(self.db.at(self.spot))
    }
}

impl<V: Value> Drop for Edit<'_, '_, V> {
    fn drop(&mut self) {
        if self.is_new || self.is_spent() {
            let Spot { shard, place } = self.spot;
            let entry = self.db.mutate(shard, |table| table.remove(place));
            self.db.dispose(entry);
            if !self.is_new {
                self.announce(Event::DEL);
            }
        }
    }
}
