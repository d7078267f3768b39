//! Letting a process outside the job reach one segment.
//!
//! The owner keeps a *gate*: a small memory file, named after a random token, that says where the
//! segment is and whether it is still on offer. Only the owner writes it. Visitors leave no trace
//! in the owner, so they may stop or die at any moment.

mod invitation;
#[allow(unsafe_code)]
mod view;
mod visitor;

use std::ops::Range;

use hydrant_core::shared::{Backing, Listing};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use invitation::Invitation;
pub use visitor::{Denial, Visitor};

/// What finds a gate, and no other even if the process id and the descriptor are used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// The owner.
    pub process: u32,
    /// The gate, among the owner's files.
    pub descriptor: u32,
    /// The random part of the gate's name.
    pub token: u128,
}

/// What is offered, and what a visitor may do with it.
#[derive(Clone, Debug)]
pub struct Grant {
    /// The segment's id.
    pub segment: u8,
    /// The bytes in an element.
    pub element: u64,
    /// Whether it may be changed.
    pub writable: bool,
    /// The owner's notifications that may be set.
    pub notices: Range<u32>,
}

/// A gate's contents, of which only `state` ever changes. Descriptors are the owner's.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Gate {
    state: u32,
    segment: u8,
    writable: u8,
    generation: u16,
    file: u32,
    arena: u32,
    bell: u32,
    lifeline: u32,
    notices: [u32; 2],
    offset: u64,
    len: u64,
    element: u64,
    board_at: u64,
}

impl Gate {
    fn name(token: u128) -> String {
        format!("hydrant-offer-{token:032x}")
    }

    fn listing(&self) -> Listing {
        let backing = Backing::File { descriptor: self.file, offset: self.offset, len: self.len };
        Listing { generation: self.generation, backing }
    }
}
