//! A rank's memory as its engine sees it: mapped where that can be, and through the kernel if bound.

use std::io;

use hydrant_core::collective::Kernel;
use hydrant_core::mapped::Machine;
use hydrant_core::rma::Home;
use hydrant_core::shared::{Backing, Listing};
use hydrant_core::{Address, Atomic, Fault, Grid, Memory, Window};
use libc::{ESRCH, iovec};
use rustix::process::{PTracer, Pid, set_ptracer};

use crate::machine::Linux;
use crate::{Arena, BellHandle, Extent, Extents, Handle, Mapping, Network, SystemError};

/// The most ranges that the kernel takes in one call.
const RANGES: usize = 1024;
/// What is read and written back at a time, where the kernel cannot do a job in one call.
const BOUNCE: usize = 64 << 10;

/// Lets the engine that owns `bell` reach this process's bound memory, where Yama would not.
pub fn allow_engine(bell: &BellHandle) {
    // This fails where there is no Yama, and so no need. Any other refusal shows at `bind`.
    if let Some(engine) = Pid::from_raw(bell.process() as i32) {
        let _ = set_ptracer(PTracer::ProcessID(engine));
    }
}

pub(crate) struct ArenaWindow {
    /// A bound segment's extent is in the rank's process, and is never touched through this.
    extents: Extents,
    /// A link may reach its segments by itself, so their addresses must never be used again.
    pub is_lasting: bool,
    mappings: [Option<Mapping>; 256],
    bound: [bool; Address::FOREIGN as usize + 1],
    bounce: Vec<u8>,
    owner: Handle,
}

impl ArenaWindow {
    /// It pins memory as `network` needs.
    pub fn new(arena: &Arena, network: &Network) -> Result<Self, SystemError> {
        let (board, workspace, staging) =
            (arena.board()?.extent, arena.workspace()?, arena.staging()?);
        // SAFETY: they are never unmapped, and foreign memory counts as bound.
        let mut extents =
            unsafe { Extents::new(board, workspace, staging, Some(Extent::EVERYTHING)) };
        extents.machine.0 = network.pinner();
        let bound = std::array::from_fn(|segment| segment == Address::FOREIGN.into());
        Ok(Self {
            extents,
            is_lasting: false,
            mappings: [const { None }; 256],
            bound,
            bounce: vec![0; BOUNCE],
            owner: arena.handle(),
        })
    }

    /// Reads `len` bytes a part at a time, lets `change` see each with its offset, and writes it.
    fn relay(
        &mut self,
        [from, to]: [Address; 2],
        len: u64,
        change: impl Fn(&mut [u8], usize),
    ) -> Result<(), Fault> {
        self.check(from, len).and(self.check(to, len))?;
        let mut bounce = std::mem::take(&mut self.bounce);
        let outcome = (0..len).step_by(BOUNCE).try_for_each(|done| {
            let part = &mut bounce[..(len - done).min(BOUNCE as u64) as usize];
            self.read(from.plus(done), part)?;
            change(part, done as usize);
            self.write(to.plus(done), part)
        });
        self.bounce = bounce;
        outcome
    }

    #[inline(always)]
    fn is_bound(&self, at: Address) -> bool {
        self.bound.get(usize::from(at.segment)) == Some(&true)
    }

    /// Moves `len` bytes between `here` and the ranges of `piece` bytes at `there` in the rank.
    ///
    /// # Safety
    ///
    /// `here` is valid for `len` bytes, and writable unless `outward`.
    unsafe fn exchange(
        &self,
        outward: bool,
        (mut here, mut len): (*mut u8, usize),
        piece: usize,
        mut there: impl Iterator<Item = *mut u8>,
    ) -> Result<(), Fault> {
        let call = if outward { libc::process_vm_writev } else { libc::process_vm_readv };
        let mut ranges = [const { std::mem::MaybeUninit::<iovec>::uninit() }; RANGES];
        while len > 0 {
            let count = ranges
                .iter_mut()
                .take(len / piece)
                .zip(&mut there)
                .map(|(range, start)| range.write(iovec { iov_base: start.cast(), iov_len: piece }))
                .count();
            let local = iovec { iov_base: here.cast(), iov_len: count * piece };
            // SAFETY: `count` ranges are filled in, and in this process it touches only `local`.
            let moved = unsafe {
                call(self.owner.process() as i32, &local, 1, ranges.as_ptr().cast(), count as _, 0)
            };
            if count == 0 || moved != local.iov_len as isize {
                // This can be the first that anybody knows of the rank's death.
                let is_gone = moved < 0 && io::Error::last_os_error().raw_os_error() == Some(ESRCH);
                return Err(if is_gone { Fault::Dead } else { Fault::Unmappable });
            }
            (here, len) = (here.wrapping_add(local.iov_len), len - local.iov_len);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `exchange`.
    #[inline(never)]
    unsafe fn exchange_range(
        &self,
        outward: bool,
        at: Address,
        here: (*mut u8, usize),
    ) -> Result<(), Fault> {
        let there = self.extents.find(at, here.1 as u64)?;
        // SAFETY: the caller's promise.
        unsafe { self.exchange(outward, here, here.1, [there].into_iter()) }
    }

    /// # Safety
    ///
    /// As for `exchange`.
    unsafe fn exchange_grid(
        &self,
        outward: bool,
        origin: Address,
        grid: &Grid,
        first: u64,
        here: (*mut u8, usize),
    ) -> Result<(), Fault> {
        let (origin, _) = self.extents.find_grid(origin, grid, first, here.1)?;
        let there = grid.offsets(first).map(|offset| origin.wrapping_offset(offset as isize));
        // SAFETY: the caller's promise.
        unsafe { self.exchange(outward, here, grid.piece as usize, there) }
    }

    /// This is atomic because every operation on bound memory comes here, its owner's too.
    #[inline(never)]
    fn read_modify_write(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        self.check_word(at, op.width())?;
        let mut bytes = [0; 8];
        self.read(at, &mut bytes[..op.width()])?;
        let earlier = u64::from_le_bytes(bytes);
        if op.apply(earlier) != earlier {
            self.write(at, &op.apply(earlier).to_le_bytes()[..op.width()])?;
        }
        Ok(earlier)
    }

    fn open(&self, backing: Backing) -> Result<(Extent, Option<Mapping>), Fault> {
        match backing {
            Backing::File { descriptor, offset, len } => {
                let mapping = self
                    .owner
                    .sibling(descriptor)
                    .map(offset, len)
                    .map_err(|_| Fault::Unmappable)?;
                Ok((mapping.extent(), Some(mapping)))
            }
            Backing::Bound { address, len } => {
                let (extent, mut byte) = (Extent { start: address as usize, len }, 0);
                // A system that refuses these calls must say so now, not by losing puts.
                // A whole address space starts at zero, where there is nothing to try.
                // SAFETY: `byte` is writable.
                unsafe {
                    self.exchange(
                        false,
                        (&raw mut byte, len.min(address).min(1) as usize),
                        1,
                        [extent.at(0)].into_iter(),
                    )
                }?;
                Ok((extent, None))
            }
        }
    }
}

impl Window for ArenaWindow {
    fn set_segment(&mut self, segment: u8, listing: Option<Listing>) -> Result<(), Fault> {
        let opened = listing.map(|listing| self.open(listing.backing)).transpose()?;
        let extent = listing
            .zip(opened.as_ref())
            .map(|(listing, (extent, _))| (listing.generation, *extent));
        // SAFETY: a mapping is kept beside its extent, and a bound extent is never touched.
        unsafe { self.extents.set(segment, extent) };
        self.bound[usize::from(segment)] = matches!(opened, Some((_, None)));
        let (place, mapping) =
            (&mut self.mappings[usize::from(segment)], opened.and_then(|it| it.1));
        if self.is_lasting && mapping.is_some() {
            // SAFETY: it will be retired, not unmapped.
            unsafe { self.extents.make_lasting(segment) };
        }
        std::mem::replace(place, mapping)
            .filter(|_| self.is_lasting)
            .into_iter()
            .for_each(Mapping::retire);
        Ok(())
    }
}

impl Drop for ArenaWindow {
    fn drop(&mut self) {
        if self.is_lasting {
            self.mappings.iter_mut().filter_map(Option::take).for_each(Mapping::retire);
        }
    }
}

impl Memory for ArenaWindow {
    #[inline(always)]
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.extents.check(at, len)
    }

    #[inline(always)]
    fn check_word(&self, at: Address, width: usize) -> Result<(), Fault> {
        self.extents.check_word(at, width)
    }

    #[inline(always)]
    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        if !self.is_bound(at) {
            return self.extents.read(at, into);
        }
        // SAFETY: `into` is writable.
        unsafe { self.exchange_range(false, at, (into.as_mut_ptr(), into.len())) }
    }

    #[inline(always)]
    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        if !self.is_bound(at) {
            return self.extents.write(at, from);
        }
        // SAFETY: `from` is only read.
        unsafe { self.exchange_range(true, at, (from.as_ptr().cast_mut(), from.len())) }
    }

    #[inline(always)]
    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        if self.is_bound(at) { self.read_modify_write(at, op) } else { self.extents.atomic(at, op) }
    }

    fn pin(&mut self, at: Address, len: u64) -> Result<(), Fault> {
        self.extents.pin(at, len)
    }

    fn unpin(&mut self, at: Address, len: u64) {
        self.extents.unpin(at, len);
    }

    fn home(&self, at: Address) -> Option<Home> {
        self.extents.home(at)
    }

    fn locate(&self, at: Address, len: usize) -> Option<*const [u8]> {
        self.extents.locate(at, len).filter(|_| !self.is_bound(at))
    }

    fn is_pinned_by_host(&self, at: Address) -> bool {
        self.is_bound(at)
    }

    fn copy(&mut self, from: Address, to: Address, len: u64) -> Result<(), Fault> {
        let (outward, there, here) = match (self.is_bound(from), self.is_bound(to)) {
            (false, false) => return self.extents.copy(from, to, len),
            (true, true) => return self.relay([from, to], len, |_, _| ()),
            (false, true) => (true, to, from),
            (true, false) => (false, from, to),
        };
        // SAFETY: the range here is inside an extent that is mapped.
        unsafe {
            self.exchange_range(outward, there, (self.extents.find(here, len)?, len as usize))
        }
    }

    #[inline]
    fn combine(
        &mut self,
        kernel: Kernel,
        into: Address,
        with: Address,
        data: &[u8],
    ) -> Result<(), Fault> {
        if !self.is_bound(into) && !self.is_bound(with) {
            return self.extents.combine(kernel, into, with, data);
        }
        self.relay([with, into], data.len() as u64, |part, done| {
            Linux::combine(kernel, part, None, &data[done..][..part.len()]);
        })
    }

    fn gather(
        &self,
        origin: Address,
        grid: &Grid,
        first: u64,
        into: &mut [u8],
    ) -> Result<(), Fault> {
        if !self.is_bound(origin) {
            return self.extents.gather(origin, grid, first, into);
        }
        // SAFETY: `into` is writable.
        unsafe { self.exchange_grid(false, origin, grid, first, (into.as_mut_ptr(), into.len())) }
    }

    fn scatter(
        &mut self,
        origin: Address,
        grid: &Grid,
        first: u64,
        from: &[u8],
    ) -> Result<(), Fault> {
        if !self.is_bound(origin) {
            return self.extents.scatter(origin, grid, first, from);
        }
        // SAFETY: `from` is only read.
        unsafe {
            self.exchange_grid(true, origin, grid, first, (from.as_ptr().cast_mut(), from.len()))
        }
    }
}
