//! Completion as counters: for each tag, how many operations have finished and the last fault.
//!
//! Unlike a queue of completions, these cannot fill up while a host is stopped, and a thousand
//! small puts under one tag cost one store.

use super::Word;
use super::sync::{Acquire, Relaxed, Release};
use crate::{Fault, Rank};

/// The core's side: two words for each tag. It ignores tags that it has no words for.
pub struct Tallies<'a> {
    words: &'a [[Word; 2]],
    touched: bool,
}

impl<'a> Tallies<'a> {
    /// Counts in `words`, which nobody else writes.
    pub fn new(words: &'a [Word]) -> Self {
        Self { words: words.as_chunks().0, touched: false }
    }

    /// Counts one operation, after all that it wrote to memory. A loss is put down to `culprit`.
    #[inline]
    pub fn finish(&mut self, tag: u32, outcome: Result<(), Fault>, culprit: Rank) {
        if let Err(fault) = outcome {
            self.fail(tag, fault, culprit);
        }
        self.add(tag, 1);
    }

    #[inline]
    pub(crate) fn add(&mut self, tag: u32, count: u32) {
        if let Some([finished, _]) = self.words.get(tag as usize) {
            finished.store(finished.load(Relaxed).wrapping_add(count), Release);
            self.touched = true;
        }
    }

    /// The fault's code goes in the low byte, and the rest counts faults, so each changes the word.
    /// For a loss, the upper half is the rank instead. A host that has seen one refuses to start
    /// more for that rank, so the same word does not come round.
    #[cold]
    pub(crate) fn fail(&mut self, tag: u32, fault: Fault, culprit: Rank) {
        if let Some([_, faults]) = self.words.get(tag as usize) {
            let word = (faults.load(Relaxed) | 0xff).wrapping_add(1) | fault as u32;
            let named = word & 0xffff | culprit << 16;
            let is_loss = matches!(fault, Fault::Dead | Fault::Left);
            faults.store(if is_loss { named } else { word }, Relaxed);
        }
    }

    /// Counts a call that its handler has passed on to a host, in the last tag's words.
    pub(crate) fn count_passed(&mut self) {
        self.add((self.words.len() as u32).wrapping_sub(1), 1);
    }

    /// Says that there is other news for the host.
    pub(crate) fn touch(&mut self) {
        self.touched = true;
    }

    pub(crate) fn take_touched(&mut self) -> bool {
        core::mem::take(&mut self.touched)
    }
}

/// The host's side of the same words.
#[derive(Clone, Copy)]
pub struct TallyReader<'a> {
    words: &'a [[Word; 2]],
}

impl<'a> TallyReader<'a> {
    /// Reads what a [`Tallies`] over the same words counts.
    pub fn new(words: &'a [Word]) -> Self {
        Self { words: words.as_chunks().0 }
    }

    /// How many operations have ever finished under `tag`, wrapping.
    #[inline]
    pub fn finished(&self, tag: u32) -> u32 {
        self.words[tag as usize][0].load(Acquire)
    }

    /// How many of this rank's finished calls were passed on to a host, wrapping. They are counted
    /// under the last tag, which is therefore not for operations.
    pub fn passed(&self) -> u32 {
        self.finished(self.words.len() as u32 - 1)
    }

    /// The last fault of the operations that `finished` has shown, if it is newer than `seen`.
    ///
    /// `seen` is the caller's memory of this tag, and starts at zero.
    #[inline]
    pub fn new_fault(&self, tag: u32, seen: &mut u32) -> Option<Fault> {
        let faults = self.words[tag as usize][1].load(Relaxed);
        (core::mem::replace(seen, faults) != faults).then(|| Fault::from_code(faults as u8))
    }

    /// The rank of a [`Fault::Dead`] or a [`Fault::Left`] that `new_fault` has given with `seen`,
    /// in a job of up to 65,536.
    pub fn lost_rank(seen: u32) -> Rank {
        seen >> 16
    }
}
