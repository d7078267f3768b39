//! Every rank's segments: how large they are, and where this process maps them.

use std::cell::Cell;

use hydrant_offload::Extent;

use crate::cell::Mapped;
use crate::pointer::Place;
use crate::{Cause, Error, Rank, Result};

/// It is read without borrowing the rest of the job, so a put on shared memory is a few loads.
pub(crate) struct Directory {
    pub rank: Rank,
    pub ranks: u32,
    /// By segment, then by rank. A part that is not mapped here has a null start.
    segments: [Cell<&'static [Extent]>; 256],
}

impl Directory {
    pub fn new(rank: Rank, ranks: u32) -> Self {
        Self { rank, ranks, segments: [const { Cell::new(&[] as &[Extent]) }; 256] }
    }

    /// The mappings in `parts` are never unmapped.
    pub fn insert(&self, segment: u8, parts: &'static [Extent]) {
        self.segments[usize::from(segment)].set(parts);
    }

    /// Checks `len` bytes at `place`, and finds them if this process maps them.
    #[inline(always)]
    pub fn find(&self, place: Place, len: usize) -> Result<Option<Mapped>> {
        match self.segments[usize::from(place.segment)].get().get(place.rank as usize) {
            Some(part) if place.address().within(len as u64, part.len).is_ok() => {
                let start = part.start.wrapping_add(place.offset as usize);
                Ok((!part.start.is_null()).then_some(Mapped { start, len }))
            }
            _ => Err(self.explain(place.rank, place.segment, place.offset, len)),
        }
    }

    #[cold]
    #[inline(never)]
    fn explain(&self, rank: Rank, segment: u8, offset: i64, len: usize) -> Error {
        match self.segments[usize::from(segment)].get().get(rank as usize) {
            Some(part) => {
                Cause::OutOfBounds { rank, segment, offset, len: len as u64, size: part.len }
            }
            None if rank >= self.ranks => Cause::UnknownRank { rank, ranks: self.ranks },
            None => Cause::UnknownSegment { segment },
        }
        .into()
    }

    #[inline(always)]
    pub fn check_rank(&self, rank: Rank) -> Result<()> {
        if rank < self.ranks {
            Ok(())
        } else {
            Err(Cause::UnknownRank { rank, ranks: self.ranks }.into())
        }
    }
}
