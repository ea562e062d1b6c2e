//! What a [`super::Db`] tells of its changes, under the names of Redis's keyspace notifications.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Class: u16 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const SORTED_SET = 1 << 5;
        const STREAM = 1 << 6;
        const EXPIRED = 1 << 7;
        const EVICTED = 1 << 8;
        const MISS = 1 << 9;
        const NEW = 1 << 10;
    }
}

/// An event's class and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event(pub Class, pub &'static str);

impl Event {
    pub const DEL: Self = Self(Class::GENERIC, "del");
    pub const EXPIRE: Self = Self(Class::GENERIC, "expire");
    pub const PERSIST: Self = Self(Class::GENERIC, "persist");
    pub const SET: Self = Self(Class::STRING, "set");
    pub(super) const EXPIRED: Self = Self(Class::EXPIRED, "expired");
    pub(super) const EVICTED: Self = Self(Class::EVICTED, "evicted");
    pub(super) const MISS: Self = Self(Class::MISS, "keymiss");
    pub(super) const NEW: Self = Self(Class::NEW, "new");
}

#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// An event is `visible` if it is of a change that a reader of the key could notice.
    Key {
        database: usize,
        key: Box<[u8]>,
        event: Event,
        visible: bool,
    },
    Flushed,
    Swapped,
}
