//! A lock between processes whose waiter can tell one holder from the next, and so give up on one.

use super::Word;
use super::sync::{Acquire, Relaxed, Release};

/// A count of entries and exits, which is odd while somebody is inside.
#[derive(Clone, Copy)]
pub struct Turnstile<'a>(pub &'a Word);

/// Its holder is inside until it is dropped.
pub struct Pass<'a>(&'a Word);

impl<'a> Turnstile<'a> {
    /// Never waits. Its error is a number that stays the same for as long as one holder does.
    #[inline]
    pub fn try_enter(self) -> Result<Pass<'a>, u32> {
        let seen = self.0.load(Relaxed);
        if !seen.is_multiple_of(2) {
            return Err(seen);
        }
        self.0.compare_exchange(seen, seen + 1, Acquire, Relaxed).map(|_| Pass(self.0))
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_add(1, Release);
    }
}
