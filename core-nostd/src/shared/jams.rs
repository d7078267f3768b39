//! Which peers an engine's host is not to send to for now.
//!
//! All peers share an endpoint's rings. Without this, messages for one that is not taking any
//! would fill a ring, and hold up those for the others.

use super::Word;
use super::sync::{Acquire, Relaxed, Release};
use crate::Rank;
use crate::message::Class;

/// A count of clearances, then a bit for each class of each rank. Only the engine writes them.
/// In a job too large for that, ranks share bits.
#[derive(Clone, Copy)]
pub struct Jams<'a> {
    clearances: &'a Word,
    bits: &'a [Word],
}

impl<'a> Jams<'a> {
    /// `words` are two or more.
    pub(super) fn new(words: &'a [Word]) -> Self {
        let bits = &words[1..];
        Self { clearances: &words[0], bits: &bits[..1 << bits.len().ilog2()] }
    }

    #[inline(always)]
    fn place(&self, class: Class, peer: Rank) -> (&'a Word, u32) {
        let bit = peer.wrapping_mul(2) + class as u32;
        (&self.bits[(bit / 32) as usize & (self.bits.len() - 1)], 1 << (bit % 32))
    }

    /// Whether messages of `class` for `peer` should wait.
    #[inline(always)]
    pub fn is_jammed(&self, class: Class, peer: Rank) -> bool {
        let (word, bit) = self.place(class, peer);
        word.load(Relaxed) & bit != 0
    }

    /// Changes whenever a jam has cleared, which `is_jammed` then shows.
    #[inline]
    pub fn clearances(&self) -> u32 {
        self.clearances.load(Acquire)
    }

    /// For the engine.
    pub fn set(&self, class: Class, peer: Rank, jammed: bool) {
        let (word, bit) = self.place(class, peer);
        word.store(word.load(Relaxed) & !bit | if jammed { bit } else { 0 }, Relaxed);
        if !jammed {
            self.clearances.store(self.clearances.load(Relaxed).wrapping_add(1), Release);
        }
    }
}
