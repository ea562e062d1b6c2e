//! Keyspace notifications. They are published under the key's lock, so each key's come in order.

use super::pubsub::Space;
use super::{Server, Settings};
use crate::engine::{Change, Class, Db};

/// What "A" stands for.
const USUAL: Class = Class::all().difference(Class::MISS.union(Class::NEW));
const LETTERS: [(char, Class); 11] = [
    ('g', Class::GENERIC),
    ('$', Class::STRING),
    ('l', Class::LIST),
    ('s', Class::SET),
    ('h', Class::HASH),
    ('z', Class::SORTED_SET),
    ('x', Class::EXPIRED),
    ('e', Class::EVICTED),
    ('t', Class::STREAM),
    ('n', Class::NEW),
    ('m', Class::MISS),
];

/// `notify-keyspace-events`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notify {
    classes: Class,
    by_key: bool,
    by_event: bool,
}

impl Notify {
    pub fn parse(letters: &str) -> Option<Self> {
        letters.chars().try_fold(Self::default(), |mut notify, letter| {
            match letter {
                'K' => notify.by_key = true,
                'E' => notify.by_event = true,
                'A' => notify.classes |= USUAL,
                // Modules' events, of which there are none.
                'd' => {}
                _ => notify.classes |= LETTERS.iter().find(|it| it.0 == letter)?.1,
            }
            Some(notify)
        })
    }

    /// In the order that Redis writes them.
    pub fn letters(self) -> String {
        let has_usual = self.classes.contains(USUAL);
        let rest = if has_usual { self.classes - USUAL } else { self.classes };
        let letters = LETTERS.map(|(letter, class)| (letter, rest.contains(class)));
        let (miss, others) = letters.split_last().expect("there are letters");
        let all = [&[('A', has_usual)], others, &[('K', self.by_key), ('E', self.by_event), *miss]];
        all.concat().into_iter().filter_map(|(letter, is_on)| is_on.then_some(letter)).collect()
    }

    fn is_on(self) -> bool {
        (self.by_key || self.by_event) && !self.classes.is_empty()
    }
}

impl Server {
    #[inline]
    pub(super) fn record_changes_if_wanted(&self, db: &mut Db, settings: &Settings) {
        if settings.notify.is_on() || self.tracking.is_on() {
            db.changes.get_or_insert_default();
        }
    }

    /// Passes on the changes that `db` has recorded, while it still holds their keys. `author` is
    /// the id of the client that made them, or zero.
    #[inline]
    pub(super) fn spread_changes(&self, db: &mut Db, settings: &Settings, author: u64) {
        if let Some(changes) = &mut db.changes {
            for change in changes.drain(..) {
                self.notify(&change, settings.notify);
                if self.tracking.is_on() {
                    self.tracking.tell_of(&change, author);
                }
            }
        }
    }

    fn notify(&self, change: &Change, notify: Notify) {
        let Change::Key { database, key, event, .. } = change else {
            return;
        };
        let (mut digits, name) = (itoa::Buffer::new(), event.1.as_bytes());
        let database = digits.format(*database).as_bytes();
        for (is_wanted, prefix, subject, message) in [
            (notify.by_key, &b"__keyspace@"[..], &key[..], name),
            (notify.by_event, b"__keyevent@", name, key),
        ] {
            if is_wanted && notify.classes.intersects(event.0) {
                self.pubsub.publish(
                    Space::Channels,
                    &[prefix, database, b"__:", subject].concat(),
                    message,
                );
            }
        }
    }
}
