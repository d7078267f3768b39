//! The segment that every rank has from the start: its list of segments, and its notifications.
//!
//! Neighbours map it, and other ranks reach it with ordinary gets and notifications.

use core::ops::Range;

use super::sync::{Acquire, Relaxed, Release, fence};
use super::{Region, Word};
use crate::Address;

const ENTRY_WORDS: usize = 8;
/// The state of each entry once the owner has died.
const ORPHANED: u32 = 3 << 16;
/// A state's bits from here up count its entry's listings, so it outlasts the generations' wrap.
const LAP_AT: u32 = 18;
const ENTRIES: usize = if cfg!(loom) { 1 } else { 256 };
const LIST_BYTES: usize = ENTRIES * ENTRY_WORDS * 4;

/// Where a segment's bytes are, for a process other than its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Backing {
    /// In a file that the owner has open, which can be mapped.
    File { descriptor: u32, offset: u64, len: u64 },
    /// In the owner's own memory, which cannot.
    Bound { address: u64, len: u64 },
}

/// A segment that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Listing {
    pub generation: u16,
    pub backing: Backing,
}

impl Listing {
    /// The bytes of an entry in the list.
    pub const BYTES: usize = 4 * ENTRY_WORDS;

    /// The segment's size in bytes.
    pub fn size(&self) -> u64 {
        let (Backing::File { len, .. } | Backing::Bound { len, .. }) = self.backing;
        len
    }

    fn state(&self) -> u32 {
        let kind = if matches!(self.backing, Backing::File { .. }) { 1 } else { 2 };
        kind << 16 | u32::from(self.generation)
    }

    pub(crate) fn to_words(self) -> [u32; ENTRY_WORDS] {
        let (descriptor, start, len) = match self.backing {
            Backing::File { descriptor, offset, len } => (descriptor, offset, len),
            Backing::Bound { address, len } => (0, address, len),
        };
        [
            self.state(),
            descriptor,
            start as u32,
            (start >> 32) as u32,
            len as u32,
            (len >> 32) as u32,
            0,
            0,
        ]
    }

    /// Reads a copy of an entry.
    pub fn from_words(words: [u32; ENTRY_WORDS]) -> Option<Self> {
        let wide = |at: usize| u64::from(words[at + 1]) << 32 | u64::from(words[at]);
        let backing = match words[0] >> 16 & 3 {
            1 => Backing::File { descriptor: words[1], offset: wide(2), len: wide(4) },
            2 => Backing::Bound { address: wide(2), len: wide(4) },
            _ => return None,
        };
        Some(Self { generation: words[0] as u16, backing })
    }
}

/// A view of a rank's board.
#[derive(Clone, Copy)]
pub struct Board<'a> {
    entries: &'a [[Word; ENTRY_WORDS]; ENTRIES],
    notices: &'a [Word],
}

impl<'a> Board<'a> {
    /// The size of a board with so many notifications, a multiple of 4.
    pub const fn bytes(notices: usize) -> usize {
        LIST_BYTES + 4 * notices
    }

    /// Where a segment's entry is.
    pub const fn entry_address(segment: u8) -> Address {
        Address::board(segment as u64 * Listing::BYTES as u64)
    }

    /// Where a notification is.
    pub const fn notice_address(slot: u32) -> Address {
        Address::board(LIST_BYTES as u64 + 4 * slot as u64)
    }

    /// All of `region` after the list is notifications.
    pub fn new(mut region: Region<'a>) -> Self {
        let entries = region.cut(LIST_BYTES).words().as_chunks().0.first_chunk();
        Self { entries: entries.expect("the list was cut to that length"), notices: region.words() }
    }

    /// For the owner: lists a segment that is not listed.
    pub fn list(&self, segment: u8, listing: Listing) {
        let (entry, mut values) = (&self.entries[usize::from(segment)], listing.to_words());
        values[6] = entry[6].load(Relaxed).wrapping_add(1);
        values[0] |= values[6] << LAP_AT;
        // A reader that sees any of the new words must also see that the old segment has gone.
        fence(Release);
        entry.iter().zip(values).skip(1).for_each(|(word, value)| word.store(value, Relaxed));
        entry[0].store(values[0], Release);
    }

    /// For the owner: takes a segment off the list.
    pub fn unlist(&self, segment: u8) {
        self.state(segment).store(0, Relaxed);
    }

    /// For a neighbour that has heard of the owner's death: takes every segment off the list, in a
    /// way that tells the others why.
    pub fn orphan(&self) {
        self.entries.iter().for_each(|entry| entry[0].store(ORPHANED, Relaxed));
    }

    /// Whether that is why a segment is not listed.
    pub fn is_orphaned(&self, segment: u8) -> bool {
        self.state(segment).load(Relaxed) == ORPHANED
    }

    /// The word that stays the same for as long as a segment exists, and is zero while none does.
    #[inline(always)]
    pub fn state(&self, segment: u8) -> &'a Word {
        &self.entries[usize::from(segment)][0]
    }

    /// The segment of this number, if there was one all through the call.
    pub fn find(&self, segment: u8) -> Option<Listing> {
        let entry = &self.entries[usize::from(segment)];
        let state = entry[0].load(Acquire);
        let words =
            core::array::from_fn(
                |index| if index == 0 { state } else { entry[index].load(Relaxed) },
            );
        fence(Acquire);
        Listing::from_words(words).filter(|_| entry[0].load(Relaxed) == state)
    }

    /// Sets a notification, after all that this thread has written.
    #[inline]
    pub fn notify(&self, slot: u32, value: u32) {
        // A swap, since the owner resets it with one.
        self.notices[slot as usize].swap(value, Release);
    }

    /// The first of these notifications that is set, and its value.
    #[inline]
    pub fn first_set(&self, slots: Range<u32>) -> Option<(u32, u32)> {
        let words = &self.notices[slots.start as usize..slots.end as usize];
        slots
            .zip(words)
            .map(|(slot, word)| (slot, word.load(Acquire)))
            .find(|&(_, value)| value != 0)
    }

    /// Clears a notification and gives what it was. Of several callers, one gets each value.
    #[inline]
    pub fn reset(&self, slot: u32) -> u32 {
        self.notices[slot as usize].swap(0, Acquire)
    }
}
