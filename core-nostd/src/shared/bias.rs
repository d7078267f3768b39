//! Lets one thread into a critical section with plain stores, for as long as no other wants it.
//!
//! It stands in front of a mutex. The favoured thread says that it is inside and then looks at the
//! favour; another takes the mutex, withdraws the favour and then looks at whether that thread is
//! inside. As with a [bell](super::Waker), the rare side can pay for the fences of both.

use core::sync::atomic::compiler_fence;

use super::Word;
use super::sync::{Acquire, AtomicUsize, Relaxed, Release, SeqCst, fence};

/// A bias for each of up to `N` threads, of which one at most has the favour.
///
/// A thread keeps its own for good, since it may write to it long after it has lost the favour.
pub struct Seats<const N: usize> {
    latest: Word,
    seats: [Seat; N],
}

/// A thread's bias.
#[derive(Default)]
#[repr(align(32))]
pub struct Seat {
    thread: AtomicUsize,
    /// No other thread enters by it.
    pub bias: Bias,
}

impl Seat {
    /// Whether it is `thread`'s, a number that is not zero.
    #[inline(always)]
    pub fn is_of(&self, thread: usize) -> bool {
        self.thread.load(Relaxed) == thread
    }
}

impl<const N: usize> Default for Seats<N> {
    fn default() -> Self {
        Self { latest: Word::default(), seats: core::array::from_fn(|_| Seat::default()) }
    }
}

impl<const N: usize> Seats<N> {
    /// The only one that can have the favour, or be shut. A thread that is outside may get an earlier one.
    #[inline(always)]
    pub fn latest(&self) -> &Seat {
        &self.seats[self.latest.load(Relaxed) as usize % N]
    }

    /// For `thread`, while it holds the mutex and no other has the favour. It does nothing once the
    /// section is shut, or if other threads have all the seats.
    pub fn favour(&self, thread: usize) {
        let index = self.seats.iter().position(|seat| seat.is_of(thread) || seat.is_of(0));
        if let Some(index) = index.filter(|_| !self.latest().bias.is_shut()) {
            self.seats[index].thread.store(thread, Relaxed);
            self.seats[index].bias.grant();
            self.latest.store(index as u32, Relaxed);
        }
    }
}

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
