//! A guest's access to a segment, which its owner may withdraw or delete at any moment.
//!
//! The owner never waits for a guest. The guest looks again afterwards, and disowns an access that
//! may have come too late.

use super::direct::before_put;
use super::sync::{Relaxed, SeqCst, fence};
use super::{Board, Listing, Word};

/// Why a guest's access does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lapse {
    /// The offer has ended.
    Withdrawn,
    /// Its segment has gone.
    Deleted,
}

/// The word that says whether a segment is on offer. It changes once, and only its owner writes it.
#[derive(Clone, Copy)]
pub struct Offer<'a>(pub &'a Word);

impl Offer<'_> {
    /// What the word holds before any guest hears of it.
    pub const OPEN: u32 = 1;

    /// Whether it has yet to be withdrawn.
    pub fn is_open(self) -> bool {
        self.0.load(Relaxed) == Self::OPEN
    }

    /// For the owner, which from then on sees every write that succeeds.
    pub fn withdraw(self) {
        self.0.store(0, Relaxed);
        fence(SeqCst);
    }

    /// Runs `access` after all that this thread has written. Succeeds only if the offer and its
    /// segment were there throughout.
    pub fn guard<R>(
        self,
        (board, segment, listing): (Board, u8, Listing),
        access: impl FnOnce() -> R,
    ) -> Result<R, Lapse> {
        let check = || match self.is_open() {
            false => Err(Lapse::Withdrawn),
            true if board.find(segment) != Some(listing) => Err(Lapse::Deleted),
            true => Ok(()),
        };
        check()?;
        before_put();
        let result = access();
        // Either the owner sees a write, or this sees the withdrawal. And a deletion meanwhile
        // would have made zeroes of what was read.
        fence(SeqCst);
        check().map(|()| result)
    }
}
