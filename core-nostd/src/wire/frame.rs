//! A frame's header, reports and fragment header.

use crc::{CRC_32_ISCSI, Crc, Table};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::Rank;

/// The version of the wire format.
pub const VERSION: u8 = 1;

/// The most frames that a lane has unacknowledged.
pub(crate) const WINDOW: u32 = 512;

/// The frame has a body, and `sequence` is its number.
pub(crate) const SEQUENCED: u8 = 1;
/// The sender is waiting for the acknowledgement.
pub(crate) const URGENT: u8 = 2;
/// The body starts with a [`Fragment`].
pub(crate) const FRAGMENT: u8 = 4;
/// The body is applied only after those of all earlier frames.
pub(crate) const ORDERED: u8 = 8;

/// The start of every frame.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Header {
    /// CRC32C of the rest of the frame, or zero where the link verifies frames.
    pub checksum: U32,
    /// [`VERSION`].
    pub version: u8,
    /// 1: sequenced, 2: acknowledge at once, 4: a fragment, 8: ordered.
    pub flags: u8,
    /// The frame's length, as a link may pad it.
    pub len: U16,
    /// The job's key.
    pub key: U64,
    /// The sending rank.
    pub source: U32,
    /// The receiving rank.
    pub target: U32,
    /// The sender's incarnation.
    pub incarnation: U16,
    /// How many reports follow.
    pub reports: u8,
    /// The body's lane.
    pub lane: u8,
    /// The body's number in its lane.
    pub sequence: U32,
}

/// The rank that a frame claims to be for, so that an engine can pick the core to check it.
#[inline]
pub fn target_of(frame: &[u8]) -> Option<Rank> {
    Header::ref_from_prefix(frame).ok().map(|(header, _)| header.target.get())
}

/// Every frame before `sequence` has arrived, and there is room for `value` more packets.
pub(crate) const ACK: u8 = 0;
/// The same, followed by a [`Sack`].
pub(crate) const ACK_WITH_GAPS: u8 = 1;
/// The record at byte `value` of data frame `sequence` is refused for the fault in `detail`.
pub(crate) const REFUSAL: u8 = 2;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Report {
    pub kind: u8,
    /// The lane, or a refusal's fault.
    pub detail: u8,
    pub value: U16,
    pub sequence: U32,
}

/// Which frames past a gap have arrived. A frame's bit is its number modulo the window.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Sack([u8; WINDOW as usize / 8]);

impl Sack {
    pub const EMPTY: Self = Self([0; WINDOW as usize / 8]);

    #[inline]
    pub fn has(&self, sequence: u32) -> bool {
        self.0[(sequence % WINDOW / 8) as usize] >> (sequence % 8) & 1 == 1
    }

    #[inline]
    pub fn flip(&mut self, sequence: u32) {
        self.0[(sequence % WINDOW / 8) as usize] ^= 1 << (sequence % 8);
    }
}

/// One of `count` frames, numbered in a row, that carry a packet too large for one.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Fragment {
    pub index: U16,
    pub count: U16,
    pub offset: U32,
}

/// What a frame spends on its header and the one report that always fits.
pub(crate) const OVERHEAD: usize = size_of::<Header>() + size_of::<Report>();

/// The checksum of a whole frame, which leaves out the field that holds it.
pub(crate) fn checksum(frame: &[u8]) -> u32 {
    static CRC32C: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);
    CRC32C.checksum(frame.get(size_of::<U32>()..).unwrap_or_default())
}

const _: () = assert!(size_of::<Header>() == 32 && size_of::<Report>() == 8);
