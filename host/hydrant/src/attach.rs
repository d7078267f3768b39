//! Making a segment on every rank at once.

use hydrant_core::Address;
use hydrant_offload::{Arena, Capacity, Extent, FIRST_SEGMENT, Handle, Mapping, SEGMENT_ALIGN};
use serde::{Deserialize, Serialize};

use crate::cell::Mapped;
use crate::error::setup;
use crate::{Cause, Job, MAX_SEGMENTS, Plain, Result, Segment};

/// How this rank's arena has been used so far.
pub(crate) struct Ledger {
    arena: Arena,
    segments: usize,
    next_offset: u64,
    /// The bytes of all ranks' segments.
    total: u128,
}

/// One rank's part of a segment that is about to be made.
#[derive(Serialize, Deserialize)]
struct Offer {
    arena: Handle,
    offset: u64,
    len: u128,
    capacity: Capacity,
}

impl Ledger {
    /// The room that an arena needs for segments of any sizes that fit the machine.
    pub fn room() -> u64 {
        Capacity::of_machine().bytes + MAX_SEGMENTS as u64 * SEGMENT_ALIGN
    }

    pub fn new(arena: Arena) -> Self {
        Self { arena, segments: 0, next_offset: FIRST_SEGMENT, total: 0 }
    }
}

impl Job {
    /// Makes a segment whose part on this rank is `len` zeroed elements. *Collective.*
    ///
    /// Ranks may give different lengths, zero too. Memory is taken only as it is touched.
    ///
    /// # Errors
    ///
    /// All ranks fail alike if the job's segments together would not fit the machine's memory or
    /// a cgroup's, if they are over [`MAX_SEGMENTS`], or if ranks disagree on the element's size.
    pub fn attach<T: Plain>(&self, len: usize) -> Result<Segment<T>> {
        const {
            assert!(
                size_of::<T>() > 0 && align_of::<T>() <= 4096,
                "an element has a size, and fits a page's alignment"
            )
        };
        let label = format!("attach, with elements of {} bytes,", size_of::<T>());
        let (id, parts) = self.attach_bytes(&label, len as u128 * size_of::<T>() as u128)?;
        let own = parts[self.rank() as usize];
        Ok(Segment::new(id, Mapped { start: own.start, len: own.len as usize }, parts))
    }

    fn attach_bytes(&self, label: &str, len: u128) -> Result<(u8, &'static [Extent])> {
        let (segments, arena, offset, total) = self.with(|runtime| {
            let ledger = &runtime.ledger;
            (ledger.segments, ledger.arena.handle(), ledger.next_offset, ledger.total)
        });
        let offers = self.exchange(
            label,
            &Offer { arena, offset, len, capacity: Capacity::of_this_process() },
        )?;
        if segments == MAX_SEGMENTS {
            return Err(Cause::Limit { what: "segments", most: MAX_SEGMENTS }.into());
        }
        let total = check_memory(total, &offers)?;

        let at = Address { segment: segments as u8, offset };
        let mapped = self.map_neighbours(&offers);
        let parts = mapped
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|mappings| self.publish(at, &offers, mappings));
        // Nobody uses the segment before everybody has it.
        let trouble = parts.as_ref().err().map(|error| format!("rank {}: {error}", self.rank()));
        let verdict = self
            .exchange(label, &trouble)
            .and_then(|all| all.into_iter().flatten().next().map_or(Ok(()), |it| Err(setup(it))));
        if let Err(error) = verdict {
            self.directory.insert(at.segment, &[]);
            self.introduce(at, None)?;
            return Err(error);
        }
        std::mem::forget(mapped);
        self.with(|runtime| {
            let next_offset = (offset + len as u64).next_multiple_of(SEGMENT_ALIGN);
            (runtime.ledger.segments, runtime.ledger.next_offset, runtime.ledger.total) =
                (segments + 1, next_offset, total);
        });
        Ok((at.segment, parts?))
    }

    /// By rank, the mappings of those that share memory with this one.
    fn map_neighbours(&self, offers: &[Offer]) -> Result<Vec<Option<Mapping>>> {
        let neighbours = self.with(|runtime| runtime.boot.plan().neighbours(self.rank()));
        let map = |offer: &Offer| Arena::open(offer.arena)?.segment(offer.offset, offer.len as u64);
        let each = (0..)
            .zip(offers)
            .map(|(rank, offer)| neighbours.contains(&rank).then(|| map(offer)).transpose());
        each.collect::<Result<_, _>>().map_err(setup)
    }

    /// Makes the segment reachable, since a faster rank may use it while this one still waits.
    fn publish(
        &self,
        at: Address,
        offers: &[Offer],
        mappings: &[Option<Mapping>],
    ) -> Result<&'static [Extent]> {
        let part = |(offer, mapping): (&Offer, &Option<Mapping>)| {
            mapping.as_ref().map_or(
                Extent { start: std::ptr::null_mut(), len: offer.len as u64 },
                Mapping::extent,
            )
        };
        let parts: &'static [Extent] =
            offers.iter().zip(mappings).map(part).collect::<Vec<_>>().leak();
        self.introduce(at, Some(parts[self.rank() as usize]))?;
        self.directory.insert(at.segment, parts);
        Ok(parts)
    }
}

/// All ranks are on one machine, so their segments add up. Returns the new total.
fn check_memory(before: u128, offers: &[Offer]) -> Result<u128> {
    let wanted = offers.iter().fold(before, |sum, offer| sum.saturating_add(offer.len));
    match offers.iter().map(|offer| offer.capacity).min() {
        Some(Capacity { bytes, by_cgroup }) if wanted > bytes.into() => {
            let limiter = if by_cgroup { "the cgroup" } else { "the machine" };
            Err(Cause::OutOfMemory { wanted, limit: bytes, limiter }.into())
        }
        _ => Ok(wanted),
    }
}
