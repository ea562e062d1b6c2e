//! The compiled scripts, found by their digest or by their text, so that EVAL needs no SHA-1.
//!
//! A script that SCRIPT LOAD brought stays until a flush. Of those that only EVAL brought, the
//! most recently used stay.

use std::sync::Arc;

use ahash::AHashMap;

use super::lua::Handle;
use super::shebang::Shebang;

const MAX_EVICTABLE: usize = 500;

/// A SHA-1, in lower-case hexadecimal.
pub type Digest = [u8; 40];

pub fn digest(bytes: &[u8]) -> Digest {
    let mut digest = [0; 40];
    let sum = sha1_smol::Sha1::from(bytes).digest().bytes();
    hex::encode_to_slice(sum, &mut digest).expect("two digits for each byte");
    digest
}

/// It can be run until the cache next changes.
#[derive(Clone, Copy)]
pub struct Script {
    pub digest: Digest,
    pub shebang: Option<Shebang>,
    pub(super) function: Handle,
}

struct Slot {
    script: Script,
    body: Arc<[u8]>,
    last_use: u64,
}

#[derive(Default)]
pub struct Cache {
    slots: Vec<Slot>,
    by_digest: AHashMap<Digest, usize>,
    by_body: AHashMap<Arc<[u8]>, usize>,
    evictable: Vec<usize>,
    uses: u64,
    pub body_bytes: usize,
    pub evictions: u64,
}

impl Cache {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn contains(&self, digest: &[u8]) -> bool {
        Digest::try_from(digest).is_ok_and(|digest| self.by_digest.contains_key(&digest))
    }

    pub fn by_body(&mut self, body: &[u8]) -> Option<Script> {
        let index = *self.by_body.get(body)?;
        Some(self.touch(index))
    }

    /// The digest may be in either case.
    pub fn by_digest(&mut self, digest: &[u8]) -> Option<Script> {
        let mut digest = Digest::try_from(digest).ok()?;
        digest.make_ascii_lowercase();
        let index = *self.by_digest.get(&digest)?;
        Some(self.touch(index))
    }

    fn touch(&mut self, index: usize) -> Script {
        self.uses += 1;
        self.slots[index].last_use = self.uses;
        self.slots[index].script
    }

    /// Keeps a script that is here from being evicted.
    pub fn pin(&mut self, script: &Script) {
        let index = self.by_digest.get(&script.digest);
        self.evictable.retain(|evictable| Some(evictable) != index);
    }

    /// Adds a script that is not here, and returns the one whose place it took.
    pub fn insert(&mut self, script: Script, body: &[u8], is_pinned: bool) -> Option<Script> {
        self.uses += 1;
        let slot = Slot { script, body: body.into(), last_use: self.uses };
        let is_full = !is_pinned && self.evictable.len() == MAX_EVICTABLE;
        let oldest =
            || self.evictable.iter().copied().min_by_key(|&index| self.slots[index].last_use);
        let index = is_full.then(oldest).flatten().unwrap_or(self.slots.len());
        self.body_bytes += body.len();
        self.by_digest.insert(script.digest, index);
        self.by_body.insert(slot.body.clone(), index);
        if !is_full {
            self.slots.push(slot);
            self.evictable.extend((!is_pinned).then_some(index));
            return None;
        }
        let evicted = std::mem::replace(&mut self.slots[index], slot);
        self.by_digest.remove(&evicted.script.digest);
        self.by_body.remove(&evicted.body);
        self.body_bytes -= evicted.body.len();
        self.evictions += 1;
        Some(evicted.script)
    }
}
