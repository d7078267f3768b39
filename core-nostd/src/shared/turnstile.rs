//! A lock between processes whose waiter can tell one holder from the next, and so give up on one.

use super::Word;
use super::sync::{Acquire, Relaxed, Release};

const COUNT_BITS: u32 = 10;

/// A count of entries and exits, which is odd while somebody is inside, and above it who entered last.
#[derive(Clone, Copy)]
pub struct Turnstile<'a>(pub &'a Word);

/// Its holder is inside until it is dropped.
pub struct Pass<'a>(&'a Word);

impl<'a> Turnstile<'a> {
    /// Never waits. Its error is a number that stays the same for as long as one holder does.
    ///
    /// `who` has up to 22 bits, as a process id does.
    #[inline]
    pub fn try_enter(self, who: u32) -> Result<Pass<'a>, u32> {
        let seen = self.0.load(Relaxed);
        if !seen.is_multiple_of(2) {
            return Err(seen);
        }
        let entered = (who << COUNT_BITS) | ((seen + 1) % (1 << COUNT_BITS));
        self.0.compare_exchange(seen, entered, Acquire, Relaxed).map(|_| Pass(self.0))
    }

    /// Who is inside, if anybody is.
    pub fn occupant(self) -> Option<u32> {
        Some(self.0.load(Relaxed)).filter(|it| !it.is_multiple_of(2)).map(|it| it >> COUNT_BITS)
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_add(1, Release);
    }
}
