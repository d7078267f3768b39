//! Shares out the memory that this rank and its core use for collectives.
//!
//! It holds a desk for each collective under way, a handler's program, and a roster for each team. Only what is
//! touched takes pages.

use hydrant_core::collective::Roster;
use hydrant_core::handler::bpf::{MAX_CONSTANTS, MAX_INSTRUCTIONS};
use hydrant_offload::{Extent, WORKSPACE, discard};

use crate::{MAX_COLLECTIVES, MAX_TEAMS};

/// The sizes of desks, and how many there are of each. A large one can stand in for a small one.
const CLASSES: [(u64, usize); 4] =
    [(2 << 10, MAX_COLLECTIVES), (128 << 10, 1024), (1 << 20, 1024), (6 << 20, 32)];
/// Of each size but the smallest, only so many keep their pages when they are free.
const WARM: u16 = 8;
/// Where a handler's program is, for the core to copy.
pub(super) const IMAGE_AT: u64 = class_at(CLASSES.len());
const ROSTERS_AT: u64 = IMAGE_AT + (8 * MAX_INSTRUCTIONS + MAX_CONSTANTS) as u64;

const _: () = {
    let table = 4 * Roster::table_words(hydrant_boot::MAX_RANKS as usize);
    assert!(ROSTERS_AT + (MAX_TEAMS * table) as u64 <= WORKSPACE);
};

const fn class_at(class: usize) -> u64 {
    match class.checked_sub(1) {
        None => 0,
        Some(before) => class_at(before) + CLASSES[before].0 * CLASSES[before].1 as u64,
    }
}

/// One desk.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    class: u8,
    index: u16,
}

impl Lease {
    #[inline]
    pub fn offset(self) -> u64 {
        const STARTS: [u64; 4] = [class_at(0), class_at(1), class_at(2), class_at(3)];
        let class = usize::from(self.class);
        STARTS[class] + CLASSES[class].0 * u64::from(self.index)
    }
}

pub(super) struct Workspace {
    extent: Extent,
    /// By class: the free desks that have kept their pages, and the others. The last go first.
    free: [[Vec<u16>; 2]; CLASSES.len()],
    table_words: usize,
}

impl Workspace {
    /// `extent` is mapped for good.
    pub fn new(extent: Extent, ranks: u32) -> Self {
        let free = std::array::from_fn(|class| {
            let count = CLASSES[class].1 as u16;
            let warm = if class == 0 { count } else { WARM };
            [(0..warm).rev().collect(), (warm..count).rev().collect()]
        });
        Self { extent, free, table_words: Roster::table_words(ranks as usize) }
    }

    #[inline]
    pub fn lease(&mut self, bytes: u64) -> Option<Lease> {
        (0..CLASSES.len()).filter(|&class| bytes <= CLASSES[class].0).find_map(|class| {
            let [warm, cold] = &mut self.free[class];
            Some(Lease { class: class as u8, index: warm.pop().or_else(|| cold.pop())? })
        })
    }

    #[inline]
    pub fn release(&mut self, lease: Lease) {
        let (class, cold) = (usize::from(lease.class), lease.class > 0 && lease.index >= WARM);
        if cold {
            // SAFETY: the desk is whole pages of the workspace, and its collective is over.
            unsafe { discard(self.extent.at(lease.offset()), CLASSES[class].0 as usize) };
        }
        self.free[class][usize::from(cold)].push(lease.index);
    }

    /// Where a team's roster is, and its words.
    ///
    /// # Safety
    ///
    /// As for `bytes`.
    pub unsafe fn roster(&mut self, slot: u16) -> (u64, &mut [u32]) {
        let at = ROSTERS_AT + (4 * self.table_words * usize::from(slot)) as u64;
        // SAFETY: every slot's table is in the workspace and aligned, and the caller's promise.
        (at, unsafe { std::slice::from_raw_parts_mut(self.extent.at(at).cast(), self.table_words) })
    }

    /// # Safety
    ///
    /// The core is not using the range, and no other slice of it lives.
    #[inline]
    pub unsafe fn bytes<'a>(&self, offset: u64, len: u64) -> &'a mut [u8] {
        assert!(offset.saturating_add(len) <= self.extent.len, "a range is in the workspace");
        // SAFETY: it is mapped for good, and the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.extent.at(offset), len as usize) }
    }
}
