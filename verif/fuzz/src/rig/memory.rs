//! A rank's memory, whose every access is counted, and held against bounds of the rig's own.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use hydrant_core::collective::Kernel;
use hydrant_core::shared::{Board, Listing, Region};
use hydrant_core::{Address, Atomic, Fault, Grid, Memory, Window};

use super::SECRET;
use super::storage::Mapped;

/// The size of every segment.
pub const SIZE: u64 = 4096;
pub const WORKSPACE: usize = 16 << 10;
pub const NOTICES: u32 = 4;

pub const OPEN: Address = segment(0, 0);
pub const PINNED_BY_CORE: Address = segment(1, Address::PAGED);
pub const PINNED_BY_HOST: Address = segment(2, Address::PAGED);
/// The rogue cannot name these two.
pub const SHELTER: Address = segment(3, SECRET);
pub const PAGED_SHELTER: Address = segment(4, SECRET | Address::PAGED);

const SEGMENTS: [Address; 5] = [OPEN, PINNED_BY_CORE, PINNED_BY_HOST, SHELTER, PAGED_SHELTER];
const FIXED: [(Address, u64); 3] = [
    (Address::board(0), Board::bytes(NOTICES as usize) as u64),
    (Address::workspace(0), WORKSPACE as u64),
    (Address::private(0), 2 * SIZE),
];
/// Around each of them.
const GUARD: usize = 64;

const fn segment(segment: u16, generation: u16) -> Address {
    Address { segment, generation, offset: 0 }
}

pub struct Watched<'a> {
    mapped: Mapped<'a>,
    /// The start and the size of all that exists.
    permitted: Vec<(Address, u64)>,
    guards: Vec<Region<'a>>,
    accesses: Cell<u64>,
}

impl<'a> Watched<'a> {
    pub fn bytes() -> usize {
        Self::areas().map(|(_, len)| len as usize + GUARD).sum::<usize>() + GUARD
    }

    fn areas() -> impl Iterator<Item = (Address, u64)> {
        SEGMENTS.map(|start| (start, SIZE)).into_iter().chain(FIXED)
    }

    pub fn new(mut region: Region<'a>) -> Self {
        let (mut guards, mut places) = (vec![region.cut(GUARD)], Vec::new());
        for (_, len) in Self::areas() {
            places.push(region.cut(len as usize));
            guards.push(region.cut(GUARD));
        }
        guards.iter().flat_map(Region::words).for_each(|word| word.store(0xc3c3_c3c3, Relaxed));
        let fixed = places.split_off(SEGMENTS.len());
        let mut mapped = Mapped::new([fixed[0], fixed[1], fixed[2]], places);
        SEGMENTS.iter().for_each(|it| mapped.set(it.segment as u8, Some((it.generation, SIZE))));
        Self { mapped, permitted: Self::areas().collect(), guards, accesses: Cell::new(0) }
    }

    /// How many there have been since this was last asked.
    pub fn take_accesses(&mut self) -> u64 {
        self.accesses.take()
    }

    pub fn assert_guards(&self) {
        let mut words = self.guards.iter().flat_map(Region::words);
        assert!(words.all(|word| word.load(Relaxed) == 0xc3c3_c3c3), "a write left its segment");
    }

    pub fn load(&self, at: Address, len: u64) -> Vec<u8> {
        let mut bytes = vec![0; len as usize];
        self.read(at, &mut bytes).expect("the rig's own address is sound");
        bytes
    }

    pub fn store(&mut self, at: Address, bytes: &[u8]) {
        self.write(at, bytes).expect("the rig's own address is sound");
    }

    fn audit<T>(&self, at: Address, len: usize, outcome: Result<T, Fault>) -> Result<T, Fault> {
        self.accesses.set(self.accesses.get() + 1);
        let holds = |&(start, size): &(Address, u64)| {
            start == Address { offset: 0, ..at }
                && u128::from(at.offset) + len as u128 <= size.into()
        };
        assert!(outcome.is_err() || self.permitted.iter().any(holds), "{len} bytes at {at:?}");
        outcome
    }

    fn audit_grid(&self, origin: Address, grid: &Grid, first: u64, len: usize) {
        for offset in grid.offsets(first).take(len / grid.piece as usize) {
            let _ = self.audit(origin.shifted(offset), grid.piece as usize, Ok(()));
        }
    }
}

impl Memory for Watched<'_> {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.audit(at, len as usize, self.mapped.extents.check(at, len))
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        self.audit(at, into.len(), self.mapped.extents.read(at, into))
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        let outcome = self.mapped.extents.write(at, from);
        self.audit(at, from.len(), outcome)
    }

    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        let outcome = self.mapped.extents.atomic(at, op);
        self.audit(at, op.width(), outcome)
    }

    fn copy(&mut self, from: Address, to: Address, len: u64) -> Result<(), Fault> {
        let outcome = self.mapped.extents.copy(from, to, len);
        self.audit(to, len as usize, self.audit(from, len as usize, outcome))
    }

    fn combine(
        &mut self,
        kernel: Kernel,
        into: Address,
        with: Address,
        data: &[u8],
    ) -> Result<(), Fault> {
        let outcome = self.mapped.extents.combine(kernel, into, with, data);
        self.audit(into, data.len(), self.audit(with, data.len(), outcome))
    }

    fn gather(&self, at: Address, grid: &Grid, first: u64, into: &mut [u8]) -> Result<(), Fault> {
        let outcome = self.mapped.extents.gather(at, grid, first, into);
        outcome.map(|()| self.audit_grid(at, grid, first, into.len()))
    }

    fn scatter(&mut self, at: Address, grid: &Grid, first: u64, from: &[u8]) -> Result<(), Fault> {
        let outcome = self.mapped.extents.scatter(at, grid, first, from);
        outcome.map(|()| self.audit_grid(at, grid, first, from.len()))
    }

    fn pin(&mut self, at: Address, len: u64) -> Result<(), Fault> {
        self.mapped.extents.pin(at, len)
    }

    fn is_pinned_by_host(&self, at: Address) -> bool {
        at.segment == PINNED_BY_HOST.segment
    }
}

impl Window for Watched<'_> {
    fn set_segment(&mut self, number: u8, listing: Option<Listing>) -> Result<(), Fault> {
        let listed = listing.map(|it| (it.generation, it.size()));
        if usize::from(number) >= SEGMENTS.len() || listed.is_some_and(|it| it.1 > SIZE) {
            return Err(Fault::Unmappable);
        }
        self.mapped.set(number, listed);
        self.permitted.retain(|it| it.0.segment != number.into());
        self.permitted.extend(listed.map(|it| (segment(number.into(), it.0), it.1)));
        Ok(())
    }
}
