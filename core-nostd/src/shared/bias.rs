//! Lets one thread into a critical section with plain stores, for as long as no other wants it.
//!
//! It stands in front of a mutex. The favoured thread says that it is inside and then looks at the
//! favour; another takes the mutex, withdraws the favour and then looks at whether that thread is
//! inside. As with a [bell](super::Waker), the rare side can pay for the fences of both.

use core::sync::atomic::compiler_fence;

use super::Word;
use super::sync::{Acquire, Relaxed, Release, SeqCst, fence};

/// The favour starts withdrawn.
#[derive(Default)]
pub struct Bias {
    favoured: Word,
    inside: Word,
    shut: Word,
}

impl Bias {
    /// For the favoured thread, which is not inside. If this fails, it takes the mutex instead.
    ///
    /// `fenced_by_others` promises that whoever withdraws the favour makes this thread run a fence.
    #[inline(always)]
    pub fn try_enter(&self, fenced_by_others: bool) -> bool {
        self.inside.store(1, Relaxed);
        if fenced_by_others {
            compiler_fence(SeqCst);
        } else {
            fence(SeqCst);
        }
        let entered = self.favoured.load(Relaxed) == 1;
        if !entered {
            self.leave();
        }
        entered
    }

    /// Ends what `try_enter` began.
    #[inline(always)]
    pub fn leave(&self) {
        self.inside.store(0, Release);
    }

    /// Whether the favoured thread is inside, or about to find that it may not be.
    #[inline(always)]
    pub fn is_occupied(&self) -> bool {
        self.inside.load(Acquire) == 1
    }

    /// For the favoured thread, while it holds the mutex. It does nothing once the section is shut.
    pub fn grant(&self) {
        self.favoured.store(u32::from(!self.is_shut()), Relaxed);
    }

    /// For the thread that is inside, by favour or by the mutex: nobody is to enter again.
    pub fn shut(&self) {
        self.shut.store(1, Relaxed);
        // It may not hold the mutex, and whoever finds the favour gone waits for nothing.
        self.favoured.store(0, Release);
    }

    /// For a thread that has the mutex and has found the section empty, or that is inside.
    #[inline]
    pub fn is_shut(&self) -> bool {
        self.shut.load(Relaxed) == 1
    }

    /// For any other, while it holds the mutex. If this returns true, the caller fences the
    /// favoured thread if it has promised to, and waits until the section is not occupied.
    pub fn withdraw(&self) -> bool {
        let was_favoured = self.favoured.load(Acquire) == 1;
        if was_favoured {
            self.favoured.store(0, Relaxed);
            fence(SeqCst);
        }
        was_favoured
    }
}
