//! Going to sleep without missing work that arrives meanwhile.
//!
//! The sleeper announces itself and then looks for work once more; whoever makes work looks for a
//! sleeper afterwards. With a fence in between on both sides, one of them sees the other. The word
//! is odd during a sleep and different for each, and only the sleeper writes it.

use core::sync::atomic::compiler_fence;

use super::Word;
use super::sync::{Relaxed, SeqCst, fence};

/// The side that sleeps.
pub struct Sleeper<'a> {
    word: &'a Word,
    state: u32,
}

impl<'a> Sleeper<'a> {
    /// `word` starts at zero.
    pub fn new(word: &'a Word) -> Self {
        Self { word, state: 0 }
    }

    /// Asks to be woken. The caller then looks for work, and sleeps only if there is none.
    pub fn announce(&mut self) {
        self.state = self.state.wrapping_add(1) | 1;
        self.word.store(self.state, Relaxed);
        fence(SeqCst);
    }

    /// Says that it is awake.
    pub fn retract(&mut self) {
        self.state = (self.state | 1).wrapping_add(1);
        self.word.store(self.state, Relaxed);
    }
}

/// A side that makes work for a sleeper.
pub struct Waker<'a> {
    word: &'a Word,
    rung: u32,
    fenced_by_sleeper: bool,
}

impl<'a> Waker<'a> {
    /// `fenced_by_sleeper` promises that, after announcing itself, the sleeper makes this thread
    /// run a fence, as Linux's `membarrier` does. Sending then costs no fence at all.
    pub fn new(word: &'a Word, fenced_by_sleeper: bool) -> Self {
        Self { word, rung: 0, fenced_by_sleeper }
    }

    /// Call after making work visible. True, once for each sleep, if the sleeper must be woken.
    #[inline(always)]
    pub fn must_ring(&mut self) -> bool {
        if self.fenced_by_sleeper {
            compiler_fence(SeqCst);
        } else {
            fence(SeqCst);
        }
        let state = self.word.load(Relaxed);
        state & 1 == 1 && core::mem::replace(&mut self.rung, state) != state
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn each_sleep_is_rung_once() {
        let word = Word::new(0);
        let mut sleeper = Sleeper { state: u32::MAX - 3, ..Sleeper::new(&word) };
        let mut waker = Waker::new(&word, true);
        for _ in 0..4 {
            assert!(!waker.must_ring());
            // Announcing again without a retraction starts another sleep too.
            for _ in 0..2 {
                sleeper.announce();
                assert!(waker.must_ring() && !waker.must_ring());
            }
            sleeper.announce();
            sleeper.retract();
        }
    }
}
