//! A rank's memory as loads and stores.

use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use hydrant_core::shared::Region;
use hydrant_core::{Address, Atomic, Fault, Memory, Window};

use crate::{Arena, Mapping};

/// Where some memory is in this process.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// Its first byte.
    pub start: *mut u8,
    /// Its size in bytes.
    pub len: u64,
}

impl Extent {
    /// Carries out `op` with the processor's own atomics, as every process that maps a word does.
    ///
    /// # Safety
    ///
    /// The 8 bytes at `word` are mapped.
    #[inline(always)]
    pub unsafe fn atomic(word: *mut u8, op: Atomic) -> Result<u64, Fault> {
        if !word.cast::<AtomicU64>().is_aligned() {
            return Err(Fault::Misaligned);
        }
        // SAFETY: it is mapped and aligned.
        let word = unsafe { AtomicU64::from_ptr(word.cast()) };
        Ok(match op {
            Atomic::FetchAdd(addend) => word.fetch_add(addend, AcqRel),
            Atomic::CompareSwap { expected, new } => {
                word.compare_exchange(expected, new, AcqRel, Acquire).unwrap_or_else(|found| found)
            }
        })
    }
}

/// The segments of one rank, and what its private addresses mean.
pub struct Extents([Option<Extent>; 256]);

impl Extents {
    /// For a core in its rank's own process, where a private address is a virtual one.
    ///
    /// # Safety
    ///
    /// Every private address given to the core is that of a buffer which stays valid, and
    /// otherwise untouched, until the operation finishes or the core is never run again.
    pub unsafe fn of_this_process() -> Self {
        Self::with_private(Extent { start: ptr::null_mut(), len: u64::MAX })
    }

    fn with_private(private: Extent) -> Self {
        let mut extents = [None; 256];
        extents[usize::from(Address::PRIVATE)] = Some(private);
        Self(extents)
    }

    /// Sets or clears a segment.
    ///
    /// # Safety
    ///
    /// The extent stays mapped until it is replaced, or this is dropped.
    pub unsafe fn set(&mut self, segment: u8, extent: Option<Extent>) {
        self.0[usize::from(segment)] = extent;
    }

    #[inline(always)]
    fn find(&self, at: Address, len: u64) -> Result<*mut u8, Fault> {
        let extent = self.0[usize::from(at.segment)].ok_or(Fault::NoSegment)?;
        at.within(len, extent.len)?;
        Ok(ptr::with_exposed_provenance_mut(extent.start.expose_provenance() + at.offset as usize))
    }
}

/// A word is the commonest size, and a call to `memcpy` would cost more than moving it.
///
/// # Safety
///
/// As for [`ptr::copy`].
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { if len == 8 { ptr::copy(from, to, 8) } else { ptr::copy(from, to, len) } }
}

impl Memory for Extents {
    #[inline(always)]
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.find(at, len).map(drop)
    }

    #[inline(always)]
    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        let from = self.find(at, into.len() as u64)?;
        // SAFETY: the range is inside an extent.
        unsafe { copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    #[inline(always)]
    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        let to = self.find(at, from.len() as u64)?;
        // SAFETY: the range is inside an extent.
        unsafe { copy(from.as_ptr(), to, from.len()) };
        Ok(())
    }

    #[inline(always)]
    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        // SAFETY: the word is inside an extent.
        unsafe { Extent::atomic(self.find(at, 8)?, op) }
    }
}

/// A rank's memory as its engine sees it: segments of its arena, and the staging space.
pub(crate) struct ArenaWindow {
    extents: Extents,
    mappings: [Option<Mapping>; 256],
    arena: Arena,
}

impl ArenaWindow {
    pub fn new(arena: Arena, staging: Region<'static>) -> Self {
        let staging = Extent { start: staging.as_ptr(), len: staging.size() as u64 };
        Self { extents: Extents::with_private(staging), mappings: [const { None }; 256], arena }
    }
}

impl Window for ArenaWindow {
    fn attach(&mut self, at: Address, len: u64) -> Result<(), Fault> {
        let mapping = self.arena.segment(at.offset, len).map_err(|_| Fault::Unmappable)?;
        // SAFETY: the mapping is kept beside its extent, and replaced with it.
        unsafe { self.extents.set(at.segment, Some(mapping.extent())) };
        self.mappings[usize::from(at.segment)] = Some(mapping);
        Ok(())
    }
}

impl Memory for ArenaWindow {
    #[inline(always)]
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.extents.check(at, len)
    }

    #[inline(always)]
    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        self.extents.read(at, into)
    }

    #[inline(always)]
    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        self.extents.write(at, from)
    }

    #[inline(always)]
    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        self.extents.atomic(at, op)
    }
}
