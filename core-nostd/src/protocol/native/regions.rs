//! This rank's memory that is registered with the link, for peers' leases and its own operations.
//!
//! An ordinary segment is registered whole when it is first needed. Paged memory is registered a
//! range at a time, and each stays so for as long as the Firehose keeps all its buckets pinned.

use crate::protocol::Core;
use crate::rma::{Registration, Rma};
use crate::table::Id;
use crate::{Address, Block, Memory, Strategy};

const REGIONS: usize = 384;

#[derive(Clone, Copy)]
pub(super) struct Region {
    pub at: Address,
    pub len: u64,
    /// `None` if the link refused it, which can be too slow to try for every operation.
    pub registration: Option<Registration>,
    /// It takes no more users, and ends with its last.
    is_condemned: bool,
    users: u16,
    used: u64,
}

pub(super) struct Regions<'a> {
    table: &'a mut [Option<Region>],
    /// Entries from here on have never been used.
    top: usize,
    /// Counts uses, to tell which region has lain idle longest.
    uses: u64,
    pub are_in_doubt: bool,
}

/// Whether `len` bytes at `at` are among the `size` at `start`.
pub(super) fn covers((start, size): (Address, u64), at: Address, len: u64) -> bool {
    (start.segment, start.generation) == (at.segment, at.generation)
        && at
            .offset
            .checked_sub(start.offset)
            .is_some_and(|offset| Address { offset, ..at }.within(len, size).is_ok())
}

/// Whether a range exists, and is as pinned as it has to be.
fn is_reachable(core: &Core, at: Address, len: u64, memory: &impl Memory) -> bool {
    let is_pinned =
        || core.config.pinning.strategy == Strategy::PinEverything || core.is_pinned(at, len);
    memory.check(at, len).is_ok() && (!at.is_paged() || is_pinned())
}

impl<'a> Regions<'a> {
    pub const COST: usize = Block::cost::<Option<Region>>(REGIONS);

    pub fn new(block: &mut Block<'a>) -> Option<Self> {
        Some(Self { table: block.table(REGIONS, || None)?, top: 0, uses: 0, are_in_doubt: false })
    }

    pub fn get(&self, id: Id) -> Option<&Region> {
        self.table.get(usize::from(id))?.as_ref()
    }

    /// Whether a region is still the memory that its address names.
    pub fn holds(&self, id: Id, core: &Core, memory: &impl Memory) -> bool {
        self.get(id).is_some_and(|it| !it.is_condemned && is_reachable(core, it.at, it.len, memory))
    }

    /// Becomes a user of a region that has `len` bytes at `at`.
    pub fn enter(
        &mut self,
        core: &mut Core,
        (at, len): (Address, u64),
        rma: &mut dyn Rma,
        memory: &impl Memory,
    ) -> Option<Id> {
        let home = memory.home(at).filter(|_| is_reachable(core, at, len, memory))?;
        let serves = |it: &Region| !it.is_condemned && covers((it.at, it.len), at, len);
        let known = self.table[..self.top].iter().position(|it| it.as_ref().is_some_and(serves));
        let index = match known {
            Some(index) => index,
            None => {
                let index = self.make_room(rma)?;
                let is_whole = home.is_lasting && !(at.is_paged() && core.firehose.is_some());
                let (at, len) =
                    if is_whole { (Address { offset: 0, ..at }, home.len) } else { (at, len) };
                let registration = rma.register(
                    home.start + at.offset,
                    len,
                    at.public().is_ok() && home.is_lasting,
                );
                core.counters.registrations += u64::from(registration.is_some());
                // Other pages may be at a borrowed buffer's addresses next time.
                let is_condemned = !home.is_lasting;
                self.table[index] = (registration.is_some() || is_whole).then_some(Region {
                    at,
                    len,
                    registration,
                    is_condemned,
                    users: 0,
                    used: 0,
                });
                index
            }
        };
        let region = self.table[index].as_mut().filter(|it| it.registration.is_some())?;
        self.uses += 1;
        (region.users, region.used) = (region.users + 1, self.uses);
        Some(index as Id)
    }

    fn make_room(&mut self, rma: &mut dyn Rma) -> Option<usize> {
        let free = self.table.iter().position(Option::is_none);
        let index = free.or_else(|| {
            let idle = self.table.iter().flatten().enumerate().filter(|it| it.1.users == 0);
            idle.min_by_key(|it| it.1.used).map(|it| it.0)
        })?;
        self.close(index, rma);
        self.top = self.top.max(index + 1);
        Some(index)
    }

    fn close(&mut self, index: usize, rma: &mut dyn Rma) {
        if let Some(registration) = self.table[index].take().and_then(|it| it.registration) {
            rma.deregister(registration.id);
        }
    }

    /// Stops being a user of a region, if `id` is one's.
    pub fn leave(&mut self, id: Id, rma: Option<&mut dyn Rma>) {
        let Some(Some(region)) = self.table.get_mut(usize::from(id)) else { return };
        region.users -= 1;
        match rma {
            _ if region.users > 0 || !region.is_condemned => {}
            Some(rma) => self.close(id.into(), rma),
            None => self.are_in_doubt = true,
        }
    }

    pub fn condemn(&mut self, at: Address, len: u64) {
        for region in self.table[..self.top].iter_mut().flatten() {
            region.is_condemned |= region.at.segment == at.segment
                && region.at.offset < at.plus(len).offset
                && at.offset < region.at.plus(region.len).offset;
        }
    }

    /// Ends those whose memory has been deleted or unpinned, as soon as they have no users.
    pub fn review(&mut self, core: &Core, rma: &mut dyn Rma, memory: &impl Memory) {
        self.are_in_doubt = false;
        for index in 0..self.top {
            let holds = self.holds(index as Id, core, memory);
            let Some(region) = self.table[index].as_mut().filter(|_| !holds) else { continue };
            region.is_condemned = true;
            if region.users == 0 {
                self.close(index, rma);
            }
        }
    }
}
