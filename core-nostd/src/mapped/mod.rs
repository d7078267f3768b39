//! A rank's memory as loads and stores.

pub mod raw;

use core::{ptr, slice};

use crate::collective::Kernel;
use crate::rma::Home;
use crate::{Address, Atomic, Fault, Grid, Memory};

/// What differs between the machines that map a rank's memory. `()` can pin nothing.
pub trait Machine: Default {
    /// Pins all of a range, or none.
    fn pin(&mut self, _range: Extent) -> Result<(), Fault> {
        Err(Fault::Unpinnable)
    }

    /// Unpins a range that is pinned.
    fn unpin(&mut self, _range: Extent) {}

    /// Stores in `into` the numbers of `with`, or else its own, combined with `data`.
    #[inline(always)]
    fn combine(kernel: Kernel, into: &mut [u8], with: Option<&[u8]>, data: &[u8]) {
        match with {
            None => kernel.accumulate(into, data),
            Some(with) => kernel.merge(into, with, data),
        }
    }
}

impl Machine for () {}

/// Where some memory is in an address space.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The address of its first byte, whose provenance is exposed.
    pub start: usize,
    /// Its size in bytes.
    pub len: u64,
}

impl Extent {
    /// That in which an offset is a virtual address.
    pub const EVERYTHING: Self = Self { start: 0, len: u64::MAX };

    /// The extent of `len` bytes at `start`.
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self { start: start.expose_provenance(), len: len as u64 }
    }

    /// As much of `len` bytes at `offset` as it has, unless that is none.
    pub fn clip(self, offset: u64, len: u64) -> Result<Self, Fault> {
        let rest =
            self.len.checked_sub(offset).filter(|&rest| rest > 0).ok_or(Fault::OutOfBounds)?;
        Ok(Self { start: self.start + offset as usize, len: len.min(rest) })
    }

    /// The byte at `offset`.
    #[inline(always)]
    pub fn at(&self, offset: u64) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.start.wrapping_add(offset as usize))
    }
}

/// The segments of one rank with their generations, its board, its workspace, and what private
/// and foreign addresses mean.
pub struct Extents<M> {
    extents: [Option<(u16, Extent)>; Address::FOREIGN as usize + 1],
    /// By segment, whether its addresses outlast it.
    lasting: [bool; 256],
    /// What pins its paged segments.
    pub machine: M,
}

impl<M: Machine> Extents<M> {
    /// For a core in its rank's own process, where a private address is a virtual one.
    ///
    /// # Safety
    ///
    /// The board and the workspace stay mapped. Every private address given to the core is that of a buffer which
    /// stays valid, and otherwise untouched, for as long as the core may use it.
    pub unsafe fn of_this_process(board: Extent, workspace: Extent) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(board, workspace, Extent::EVERYTHING, None) }
    }

    /// For a core anywhere.
    ///
    /// # Safety
    ///
    /// The extents stay valid, but for `foreign`, which is never read or written through this.
    pub unsafe fn new(
        board: Extent,
        workspace: Extent,
        private: Extent,
        foreign: Option<Extent>,
    ) -> Self {
        let mut extents = [None; _];
        extents[usize::from(Address::BOARD)] = Some((0, board));
        extents[usize::from(Address::PRIVATE)] = Some((0, private));
        extents[usize::from(Address::WORKSPACE)] = Some((0, workspace));
        extents[usize::from(Address::FOREIGN)] = foreign.map(|extent| (0, extent));
        Self { extents, lasting: [false; _], machine: M::default() }
    }

    /// Sets a segment with its generation, or clears it.
    ///
    /// # Safety
    ///
    /// The extent stays valid until it is replaced, or this is dropped.
    pub unsafe fn set(&mut self, segment: u8, extent: Option<(u16, Extent)>) {
        self.extents[usize::from(segment)] = extent;
        self.lasting[usize::from(segment)] = false;
    }

    /// Lets a link reach a segment by itself, until that is next set.
    ///
    /// # Safety
    ///
    /// Its addresses can be read and written for good, and will never hold anything else.
    pub unsafe fn make_lasting(&mut self, segment: u8) {
        self.lasting[usize::from(segment)] = true;
    }

    /// Where `len` bytes at `at` are.
    #[inline(always)]
    pub fn find(&self, at: Address, len: u64) -> Result<*mut u8, Fault> {
        match self.extents.get(usize::from(at.segment)) {
            Some(Some((generation, extent))) if *generation == at.generation => {
                at.within(len, extent.len).map(|()| extent.at(at.offset))
            }
            _ => Err(Fault::NoSegment),
        }
    }

    fn clip(&self, at: Address, len: u64) -> Result<Extent, Fault> {
        let known = self.extents.get(usize::from(at.segment)).copied().flatten();
        known.filter(|it| it.0 == at.generation).ok_or(Fault::NoSegment)?.1.clip(at.offset, len)
    }

    /// Where a grid's origin is, and how many of its pieces `len` bytes are.
    pub fn find_grid(
        &self,
        origin: Address,
        grid: &Grid,
        first: u64,
        len: usize,
    ) -> Result<(*mut u8, u64), Fault> {
        grid.check_part(origin, first, len, self)?;
        Ok((self.find(origin, 0)?, len as u64 / grid.piece))
    }
}

impl<M: Machine> Memory for Extents<M> {
    #[inline(always)]
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.find(at, len).map(drop)
    }

    #[inline(always)]
    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        let from = self.find(at, into.len() as u64)?;
        // SAFETY: the range is inside an extent.
        unsafe { raw::copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    #[inline(always)]
    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        let to = self.find(at, from.len() as u64)?;
        // SAFETY: the range is inside an extent.
        unsafe { raw::copy(from.as_ptr(), to, from.len()) };
        Ok(())
    }

    #[inline(always)]
    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        // SAFETY: the word is inside an extent.
        unsafe { raw::atomic(self.find(at, op.width() as u64)?, op) }
    }

    #[inline]
    fn copy(&mut self, from: Address, to: Address, len: u64) -> Result<(), Fault> {
        let (from, to) = (self.find(from, len)?, self.find(to, len)?);
        // SAFETY: both ranges are inside extents.
        unsafe { raw::copy(from, to, len as usize) };
        Ok(())
    }

    #[inline]
    fn combine(
        &mut self,
        kernel: Kernel,
        into: Address,
        with: Address,
        data: &[u8],
    ) -> Result<(), Fault> {
        let len = data.len() as u64;
        let (into, with) = (self.find(into, len)?, self.find(with, len)?);
        if (1..data.len()).contains(&into.addr().abs_diff(with.addr())) {
            return Err(Fault::Malformed);
        }
        // SAFETY: both are inside extents and do not overlap in part, and `data` is in no extent.
        let (with, into) = unsafe {
            let with = (with != into).then(|| slice::from_raw_parts(with, data.len()));
            (with, slice::from_raw_parts_mut(into, data.len()))
        };
        M::combine(kernel, into, with, data);
        Ok(())
    }

    fn pin(&mut self, at: Address, len: u64) -> Result<(), Fault> {
        self.machine.pin(self.clip(at, len)?)
    }

    fn unpin(&mut self, at: Address, len: u64) {
        self.clip(at, len).into_iter().for_each(|range| self.machine.unpin(range));
    }

    fn home(&self, at: Address) -> Option<Home> {
        let known = self.extents.get(usize::from(at.segment)).copied().flatten();
        let Extent { start, len } = known.filter(|it| it.0 == at.generation)?.1;
        let is_lasting = match at.segment {
            // That is an engine's staging space, unless it is all of the process.
            Address::PRIVATE => start != Extent::EVERYTHING.start,
            segment => self.lasting.get(usize::from(segment)).copied().filter(|&it| it)?,
        };
        Some(Home { start: start as u64, len, is_lasting })
    }

    #[inline]
    fn locate(&self, at: Address, len: usize) -> Option<*const [u8]> {
        Some(ptr::slice_from_raw_parts(self.find(at, len as u64).ok()?, len))
    }

    /// Bound memory can start anywhere, so it is the final address that counts.
    #[inline]
    fn check_word(&self, at: Address, width: usize) -> Result<(), Fault> {
        if self.find(at, width as u64)?.addr().is_multiple_of(width) {
            Ok(())
        } else {
            Err(Fault::Misaligned)
        }
    }

    fn gather(
        &self,
        origin: Address,
        grid: &Grid,
        first: u64,
        into: &mut [u8],
    ) -> Result<(), Fault> {
        let (origin, count) = self.find_grid(origin, grid, first, into.len())?;
        // SAFETY: the grid is inside an extent, and `into` holds that many pieces.
        unsafe {
            raw::copy_pieces(
                grid,
                (first, count),
                (origin, Some(grid.strides)),
                (into.as_mut_ptr(), None),
            )
        };
        Ok(())
    }

    fn scatter(
        &mut self,
        origin: Address,
        grid: &Grid,
        first: u64,
        from: &[u8],
    ) -> Result<(), Fault> {
        let (origin, count) = self.find_grid(origin, grid, first, from.len())?;
        // SAFETY: the grid is inside an extent, and `from` holds that many pieces.
        unsafe {
            raw::copy_pieces(
                grid,
                (first, count),
                (from.as_ptr(), None),
                (origin, Some(grid.strides)),
            )
        };
        Ok(())
    }
}
