//! A rank's memory as its card sees it: through the window where that can be, and else by errand.

use hydrant_core::card::{Console, Errand, Map};
use hydrant_core::collective::Kernel;
use hydrant_core::mapped::{Extent, Extents};
use hydrant_core::shared::{Backing, Listing, Region};
use hydrant_core::{Address, Atomic, Fault, Grid, Memory, Window};

use crate::Board;
use crate::agent::Agent;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Whereabouts {
    Window,
    /// In another file, or past the window's end.
    Beyond,
    /// In the rank's own process.
    Bound,
}

pub struct CardWindow<'a, B> {
    /// Of memory outside the window, these give only the bounds and the alignment.
    extents: Extents<()>,
    whereabouts: [Whereabouts; Address::FOREIGN as usize + 1],
    window: Region<'static>,
    descriptor: u64,
    agent: &'a Agent<B>,
}

/// The part of `window` at an offset and of a length, if it is all there.
pub fn part(window: Region, [offset, len]: [u64; 2]) -> Option<Extent> {
    let is_there = offset.checked_add(len)? <= window.size() as u64;
    is_there.then(|| Extent::new(window.as_ptr().wrapping_add(offset as usize), len as usize))
}

impl<'a, B: Board> CardWindow<'a, B> {
    pub fn new(
        window: Region<'static>,
        map: &Map,
        staging: Region<'static>,
        agent: &'a Agent<B>,
    ) -> Option<Self> {
        let (board, workspace) = (part(window, map.board)?, part(window, map.workspace)?);
        let staging = Extent::new(staging.as_ptr(), staging.size());
        // SAFETY: the window is there for good, and foreign memory counts as bound.
        let extents = unsafe { Extents::new(board, workspace, staging, Some(Extent::EVERYTHING)) };
        let mut whereabouts = [Whereabouts::Window; _];
        whereabouts[usize::from(Address::FOREIGN)] = Whereabouts::Bound;
        Some(Self { extents, whereabouts, window, descriptor: map.descriptor, agent })
    }

    /// A segment that does not exist counts as near, so that its fault needs no errand.
    #[inline(always)]
    fn is_near(&self, at: Address) -> bool {
        self.whereabouts.get(usize::from(at.segment)).is_none_or(|&it| it == Whereabouts::Window)
    }

    /// Fills `into` by errands, each of whole `unit`s and made from the bytes done and its own.
    fn fetch(
        &self,
        into: &mut [u8],
        unit: usize,
        errand: &dyn Fn(u64, u64) -> Errand,
    ) -> Result<(), Fault> {
        let (most, hatch) = (Console::HATCH / unit * unit, self.agent.console.hatch.as_ptr());
        into.chunks_mut(most).zip((0..).step_by(most)).try_for_each(|(part, done)| {
            self.agent.run(errand(done, part.len() as u64))?;
            // SAFETY: the hatch is that large, and is the card's between errands.
            unsafe { hatch.copy_to(part.as_mut_ptr(), part.len()) };
            Ok(())
        })
    }

    /// The same the other way.
    fn deliver(
        &self,
        from: &[u8],
        unit: usize,
        errand: &dyn Fn(u64, u64) -> Errand,
    ) -> Result<(), Fault> {
        let (most, hatch) = (Console::HATCH / unit * unit, self.agent.console.hatch.as_ptr());
        from.chunks(most).zip((0..).step_by(most)).try_for_each(|(part, done)| {
            // SAFETY: as above.
            unsafe { hatch.copy_from(part.as_ptr(), part.len()) };
            self.agent.run(errand(done, part.len() as u64)).map(drop)
        })
    }

    fn locate(&self, backing: Backing) -> (Extent, Whereabouts) {
        match backing {
            Backing::Bound { address, len } => {
                (Extent { start: address as usize, len }, Whereabouts::Bound)
            }
            Backing::File { descriptor, offset, len } => part(self.window, [offset, len])
                .filter(|_| u64::from(descriptor) == self.descriptor)
                .map_or((Extent { start: 0, len }, Whereabouts::Beyond), |it| {
                    (it, Whereabouts::Window)
                }),
        }
    }
}

impl<B: Board> Window for CardWindow<'_, B> {
    fn set_segment(&mut self, segment: u8, listing: Option<Listing>) -> Result<(), Fault> {
        self.agent.run(Errand::SetSegment(segment, listing))?;
        let found = listing.map(|listing| (listing.generation, self.locate(listing.backing)));
        self.whereabouts[usize::from(segment)] = found.map_or(Whereabouts::Window, |it| it.1.1);
        // SAFETY: an extent is in the window, or is never touched.
        unsafe { self.extents.set(segment, found.map(|(generation, it)| (generation, it.0))) };
        Ok(())
    }
}

impl<B: Board> Memory for CardWindow<'_, B> {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.extents.check(at, len)
    }

    fn check_word(&self, at: Address, width: usize) -> Result<(), Fault> {
        self.extents.check_word(at, width)
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        if self.is_near(at) {
            return self.extents.read(at, into);
        }
        self.check(at, into.len() as u64)?;
        self.fetch(into, 1, &|done, len| Errand::Read(at.plus(done), len))
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        if self.is_near(at) {
            return self.extents.write(at, from);
        }
        self.check(at, from.len() as u64)?;
        self.deliver(from, 1, &|done, len| Errand::Write(at.plus(done), len))
    }

    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        match B::HAS_ATOMICS && self.is_near(at) {
            true => self.extents.atomic(at, op),
            false => self.agent.run(Errand::Atomic(at, op)),
        }
    }

    fn pin(&mut self, at: Address, len: u64) -> Result<(), Fault> {
        self.agent.run(Errand::Pin(at, len)).map(drop)
    }

    fn unpin(&mut self, at: Address, len: u64) {
        let _ = self.agent.run(Errand::Unpin(at, len));
    }

    fn is_pinned_by_host(&self, at: Address) -> bool {
        self.whereabouts.get(usize::from(at.segment)) == Some(&Whereabouts::Bound)
    }

    fn copy(&mut self, from: Address, to: Address, len: u64) -> Result<(), Fault> {
        match self.is_near(from) && self.is_near(to) {
            true => self.extents.copy(from, to, len),
            false => self.agent.run(Errand::Copy(from, len, to)).map(drop),
        }
    }

    fn combine(
        &mut self,
        kernel: Kernel,
        into: Address,
        with: Address,
        data: &[u8],
    ) -> Result<(), Fault> {
        if self.is_near(into) && self.is_near(with) {
            return self.extents.combine(kernel, into, with, data);
        }
        self.check(into, data.len() as u64).and(self.check(with, data.len() as u64))?;
        let hatch = self.agent.console.hatch.as_ptr();
        data.chunks(Console::HATCH).zip((0..).step_by(Console::HATCH)).try_for_each(
            |(data, done)| {
                self.agent.run(Errand::Read(with.plus(done), data.len() as u64))?;
                // SAFETY: the hatch is that large, and is the card's between errands.
                kernel.accumulate(
                    unsafe { core::slice::from_raw_parts_mut(hatch, data.len()) },
                    data,
                );
                self.agent.run(Errand::Write(into.plus(done), data.len() as u64)).map(drop)
            },
        )
    }

    fn gather(
        &self,
        origin: Address,
        grid: &Grid,
        first: u64,
        into: &mut [u8],
    ) -> Result<(), Fault> {
        if self.is_near(origin) {
            return self.extents.gather(origin, grid, first, into);
        }
        self.extents.find_grid(origin, grid, first, into.len())?;
        let errand = |done, len| Errand::Gather(origin, len, *grid, first + done / grid.piece);
        self.fetch(into, grid.piece as usize, &errand)
    }

    fn scatter(
        &mut self,
        origin: Address,
        grid: &Grid,
        first: u64,
        from: &[u8],
    ) -> Result<(), Fault> {
        if self.is_near(origin) {
            return self.extents.scatter(origin, grid, first, from);
        }
        self.extents.find_grid(origin, grid, first, from.len())?;
        let errand = |done, len| Errand::Scatter(origin, len, *grid, first + done / grid.piece);
        self.deliver(from, grid.piece as usize, &errand)
    }
}
