//! The notifications that a rank is to get. Each has a slot of its own.

use hydrant_core::shared::Board;
use hydrant_core::{Address, Atomic, Number, Rank, Verb};

/// Who posts a write, and when.
#[derive(Clone, Copy)]
pub struct Writer {
    pub rank: Rank,
    pub serial: u64,
}

impl Writer {
    pub fn precedes(self, later: Self) -> bool {
        self.rank == later.rank && self.serial < later.serial
    }
}

#[derive(Default)]
pub struct Notices {
    slots: Vec<Notice>,
    /// How many have been set.
    pub arrived: u64,
}

struct Notice {
    writer: Writer,
    guard: Address,
    value: u32,
    is_set: bool,
}

impl Notices {
    pub const SLOTS: u32 = 1 << 20;

    /// Gives its slot.
    pub fn expect(&mut self, writer: Writer, guard: Address, value: u32) -> u32 {
        self.slots.push(Notice { writer, guard, value, is_set: false });
        self.slots.len() as u32 - 1
    }

    /// Checks what the core does to the board, and gives the notification's writer and guard.
    pub fn set(&mut self, at: Address, op: Atomic) -> (Writer, Address) {
        let slot = at.offset.wrapping_sub(Board::notice_address(0).offset) / 4;
        let notice = self.slots.get_mut(slot as usize).expect("a notification that nobody posted");
        assert_eq!(op, Atomic::new(Verb::Swap, Number::U32, notice.value.into()), "slot {slot}");
        assert!(!std::mem::replace(&mut notice.is_set, true), "notification {slot} came twice");
        self.arrived += 1;
        (notice.writer, notice.guard)
    }

    pub fn is_set(&self, slot: u32) -> bool {
        self.slots[slot as usize].is_set
    }

    /// The guards of those that precede `later` and have not been set.
    pub fn due_before(&self, later: Writer) -> impl Iterator<Item = Address> {
        let due = self.slots.iter().filter(move |it| !it.is_set && it.writer.precedes(later));
        due.map(|notice| notice.guard)
    }
}
