//! The records that fill packets of the query and data lanes.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{Address, Fault, Grid};

/// Data: store the bytes at the address. `tag` is the sender's own.
pub(crate) const PUT: u8 = 1;
/// Data: a put that was refused, which is skipped.
pub(crate) const VOID: u8 = 2;
/// Data: the bytes at `offset` of the result of query `tag`.
pub(crate) const RESULT: u8 = 3;
/// Data: query `tag` failed with the fault in `segment`.
pub(crate) const FAILED: u8 = 4;
/// Query: the bytes hold the length to read.
pub(crate) const GET: u8 = 6;
/// Query: the bytes hold an atomic operation.
pub(crate) const FETCH: u8 = 7;
/// Query: the bytes hold a [`Part`], and how many pieces to read.
pub(crate) const GATHER: u8 = 8;
/// Data: a piece of a put. The bytes start with the distance from the address to the put's end,
/// so that no piece is stored of a put that runs out of its segment.
pub(crate) const PIECE: u8 = 9;
/// The size of that distance.
pub(crate) const REACH: usize = size_of::<u64>();
/// Data: the bytes hold a [`Part`], then its pieces.
pub(crate) const SCATTER: u8 = 10;
/// Data: the bytes hold an atomic operation.
pub(crate) const UPDATE: u8 = 11;
/// Data: the bytes hold a notification's slot and value. The address must exist.
pub(crate) const NOTIFY: u8 = 12;

/// Query: run handler `segment`. The place is the number of arguments, above 32 bits of room for
/// the reply. The bytes hold the arguments and the payload.
pub(crate) const CALL: u8 = 21;
/// Data: part of the reply to call `tag`, which was passed on if `segment` is 1. The place is the
/// whole reply's length, above 32 bits of offset.
pub(crate) const REPLY: u8 = 22;
/// Query: the bytes say where `tag` firehoses now point. Any that follow are a put to the address.
pub(crate) const MOVE: u8 = 23;
/// Data: zero or a fault for each firehose of the move, and in `segment` for its put.
pub(crate) const MOVED: u8 = 24;
/// What a call and a move become in their inbox, if they have been run and wait for the host.
pub(crate) const PASSING: u8 = 25;
pub(crate) const MOVING: u8 = 26;

/// Query: the bytes hold a length. The result is the [`Terms`] on which that range can be reached.
pub(crate) const LEASE: u8 = 28;
/// Query: the bytes hold a grant's number. It fails unless that is still the memory that it was.
pub(crate) const HOLDS: u8 = 29;
/// Query: the bytes hold the number of a grant that is given back. It has no result.
pub(crate) const RETURN: u8 = 30;

/// How a link reaches a range of a segment by itself. A refusal has no bytes.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Terms {
    pub grant: u64,
    pub key: u64,
    /// What the link calls the byte at `offset`.
    pub base: u64,
    pub offset: u64,
    pub len: u64,
}

/// The pieces of a grid from number `first` on. The record's address is the grid's origin.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Part {
    pub grid: Grid,
    pub first: u64,
}

/// A record's head. `len` bytes follow it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Record {
    pub kind: u8,
    pub segment: u8,
    pub len: U16,
    pub tag: U32,
    /// The generation, above 48 bits of offset.
    pub place: U64,
}

pub(crate) const RECORD: usize = size_of::<Record>();

impl Record {
    #[inline(always)]
    pub fn new(kind: u8, at: Address, tag: u32, len: usize) -> Self {
        let (segment, place) = at.pack();
        Self { kind, segment, len: (len as u16).into(), tag: tag.into(), place: place.into() }
    }

    /// One whose `segment` is zero or a fault, and which has no address.
    pub fn of_outcome(kind: u8, outcome: Result<(), Fault>, tag: u32, len: usize) -> Self {
        let segment = outcome.err().map_or(0, |fault| fault as u8);
        Self { segment, ..Self::new(kind, Address::default(), tag, len) }
    }

    #[inline(always)]
    pub fn address(&self) -> Address {
        Address::unpack(self.segment, self.place.get())
    }

    /// Whether, in a packet, it is an operation that its acknowledgement finishes.
    #[inline(always)]
    pub fn is_write(&self) -> bool {
        matches!(self.kind, PUT | UPDATE | NOTIFY)
    }

    /// Writes the head at the start of `out`, and returns the room behind it.
    #[inline(always)]
    pub fn emit<'b>(&self, out: &'b mut [u8]) -> &'b mut [u8] {
        let (head, rest) = out.split_at_mut(RECORD);
        head.copy_from_slice(self.as_bytes());
        rest
    }

    /// The first record of `bytes`, its own bytes, and what is left.
    #[inline(always)]
    pub fn split(bytes: &[u8]) -> Option<(&Self, &[u8], &[u8])> {
        let (record, rest) = Self::ref_from_prefix(bytes).ok()?;
        let (data, rest) = rest.split_at_checked(record.len.get().into())?;
        Some((record, data, rest))
    }
}
