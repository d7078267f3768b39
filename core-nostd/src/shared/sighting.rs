//! Where a process has mapped a neighbour's segment, which any of its threads reads with no lock.
//!
//! It is replaced only once that segment has left its owner's list. A reader looks at the list
//! last, so it finds out if it has read any word of the replacement.

use super::Word;
use super::sync::{Acquire, AtomicU64, Relaxed, Release};
use crate::mapped::Extent;

/// The latest segment of one id that has been used here.
pub struct Sighting {
    /// The state that it is listed with, above its key.
    tag: AtomicU64,
    start: AtomicU64,
    len: AtomicU64,
}

impl Default for Sighting {
    /// No list has the state that this has.
    fn default() -> Self {
        let [tag, start, len] = [u64::MAX, 0, 0].map(AtomicU64::new);
        Self { tag, start, len }
    }
}

impl Sighting {
    /// Its extent, if it has this key and `listed`, its word in the list, says that it exists.
    #[inline(always)]
    pub fn find(&self, key: u32, listed: &Word) -> Option<Extent> {
        let tag = self.tag.load(Acquire);
        let extent =
            Extent { start: self.start.load(Acquire) as usize, len: self.len.load(Acquire) };
        (tag as u32 == key && listed.load(Relaxed) == (tag >> 32) as u32).then_some(extent)
    }

    /// Whether it exists, whatever its key.
    pub fn is_listed(&self, listed: &Word) -> bool {
        listed.load(Relaxed) == (self.tag.load(Relaxed) >> 32) as u32
    }

    /// For one thread at a time, which has seen that the last is no longer listed.
    pub fn replace(&self, key: u32, state: u32, extent: Extent) {
        self.start.store(extent.start as u64, Release);
        self.len.store(extent.len, Release);
        self.tag.store(u64::from(state) << 32 | u64::from(key), Release);
    }
}
