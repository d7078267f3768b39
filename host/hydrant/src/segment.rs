//! Memory that every rank can reach.

use std::fmt;

use hydrant_offload::Extent;

use crate::cell::Mapped;
use crate::{GlobalPtr, Plain, Rank, SharedCell};

/// An array of `T` on each rank, made by [`Job::attach`](crate::Job::attach).
///
/// It starts as zeroes and lasts until the process ends. A clone is another handle to the same
/// memory, which is how a handler gets one.
#[derive(Clone)]
pub struct Segment<T: Plain> {
    id: u8,
    local: &'static [SharedCell<T>],
    parts: &'static [Extent],
}

// SAFETY: of `parts` it reads only the lengths, which never change, and cells are `Sync`.
unsafe impl<T: Plain> Send for Segment<T> {}
// SAFETY: as above.
unsafe impl<T: Plain> Sync for Segment<T> {}

impl<T: Plain> Segment<T> {
    pub(crate) fn new(id: u8, own: Mapped, parts: &'static [Extent]) -> Self {
        let local =
            SharedCell::slice(own).expect("a segment is whole elements, from the start of a page");
        Self { id, local, parts }
    }

    /// Points at element `index` of `rank`'s part. The address is checked when it is used.
    #[inline(always)]
    pub fn at(&self, rank: Rank, index: usize) -> GlobalPtr<T> {
        GlobalPtr::new(rank, self.id, 0) + index
    }

    /// How many elements `rank`'s part has, or `None` if the job has no such rank.
    pub fn len_on(&self, rank: Rank) -> Option<usize> {
        self.parts.get(rank as usize).map(|part| part.len as usize / size_of::<T>())
    }

    /// This rank's part.
    #[inline(always)]
    pub fn local(&self) -> &[SharedCell<T>] {
        self.local
    }

    /// A copy of this rank's part.
    pub fn to_vec(&self) -> Vec<T> {
        self.local.iter().map(SharedCell::get).collect()
    }

    /// This rank's part as a plain slice, for code that cells would slow down.
    ///
    /// Borrowing any range of it is sound while no rank writes to that range, and mutably while
    /// no rank reads it either.
    pub fn as_ptr(&self) -> *mut [T] {
        std::ptr::from_ref(self.local).cast_mut() as *mut [T]
    }
}

impl<T: Plain> fmt::Debug for Segment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segment")
            .field("id", &self.id)
            .field("local_len", &self.local.len())
            .finish()
    }
}
