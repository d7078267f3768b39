//! How the core reaches a rank's memory.

use crate::collective::Kernel;
use crate::rma::Home;
use crate::{Atomic, Grid};

/// What the default methods of [`Memory`] take through the stack at a time.
const BOUNCE: usize = 1024;

/// A place in a rank's memory. One from a peer is a claim until [`Memory`] has checked it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// The segment's number, or one of the constants here.
    pub segment: u16,
    /// Tells the segment from earlier ones of that number, so that a late frame misses it.
    pub generation: u16,
    /// Bytes from the segment's start.
    pub offset: u64,
}

impl Address {
    /// The segment that every rank has: its [`Board`](crate::shared::Board).
    pub const BOARD: u16 = 255;
    /// Stands for the rank's own buffers outside any segment. The wire cannot name it, and what
    /// its offsets mean is up to the [`Memory`].
    pub const PRIVATE: u16 = 256;
    /// The memory that a host and its core share for collectives. The wire cannot name it.
    pub const WORKSPACE: u16 = 257;
    /// The whole of the host's process, for a core that runs elsewhere. The wire cannot name it.
    pub const FOREIGN: u16 = 258;
    /// This bit of a generation marks a segment that is pinned on demand.
    pub const PAGED: u16 = 1 << 15;
    /// No segment is this large.
    pub const REACH: u64 = 1 << 48;

    /// A place in the rank's own buffers.
    pub const fn private(offset: u64) -> Self {
        Self { segment: Self::PRIVATE, generation: 0, offset }
    }

    /// A place in the rank's workspace.
    pub const fn workspace(offset: u64) -> Self {
        Self { segment: Self::WORKSPACE, generation: 0, offset }
    }

    /// A virtual address of the host's process.
    pub const fn foreign(offset: u64) -> Self {
        Self { segment: Self::FOREIGN, generation: 0, offset }
    }

    /// Any address, as a host gives it to its core.
    #[inline]
    pub const fn to_words(self) -> [u64; 2] {
        [self.segment as u64 | (self.generation as u64) << 16, self.offset]
    }

    #[inline]
    pub(crate) const fn from_words([name, offset]: [u64; 2]) -> Self {
        Self { segment: name as u16, generation: (name >> 16) as u16, offset }
    }

    /// A place on a rank's board.
    pub const fn board(offset: u64) -> Self {
        Self { segment: Self::BOARD, generation: 0, offset }
    }

    /// Whether it is in a segment that is pinned on demand.
    #[inline(always)]
    pub const fn is_paged(self) -> bool {
        self.generation & Self::PAGED != 0
    }

    /// The place `bytes` further on. An overflow gives an offset that no segment has.
    #[must_use]
    pub const fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }

    /// The place `bytes` on or back, with overflow as for [`plus`](Self::plus).
    #[must_use]
    pub fn shifted(self, bytes: i64) -> Self {
        Self { offset: self.offset.checked_add_signed(bytes).unwrap_or(u64::MAX), ..self }
    }

    /// Refuses what cannot be named to a peer.
    #[inline]
    pub const fn public(self) -> Result<Self, Fault> {
        if self.segment > Self::BOARD {
            Err(Fault::NoSegment)
        } else if self.offset >= Self::REACH {
            Err(Fault::OutOfBounds)
        } else {
            Ok(self)
        }
    }

    /// A public address as it travels: the segment, and the generation above the offset.
    #[inline(always)]
    pub(crate) fn pack(self) -> (u8, u64) {
        (self.segment as u8, u64::from(self.generation) << 48 | self.offset.min(Self::REACH - 1))
    }

    #[inline(always)]
    pub(crate) fn unpack(segment: u8, packed: u64) -> Self {
        Self {
            segment: segment.into(),
            generation: (packed >> 48) as u16,
            offset: packed % Self::REACH,
        }
    }

    /// Checks that `len` bytes from here lie in a segment of `size` bytes.
    #[inline]
    pub const fn within(self, len: u64, size: u64) -> Result<(), Fault> {
        match self.offset.checked_add(len) {
            Some(end) if end <= size => Ok(()),
            _ => Err(Fault::OutOfBounds),
        }
    }
}

/// Why an operation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[repr(u8)]
#[allow(missing_docs, reason = "each has its message")]
pub enum Fault {
    #[error("the request was malformed")]
    Malformed = 1,
    #[error("the segment does not exist, or has been deleted")]
    NoSegment = 2,
    #[error("the address is outside its segment")]
    OutOfBounds = 3,
    #[error("the address of an atomic operation is not a multiple of its size")]
    Misaligned = 4,
    #[error("there is no such rank")]
    UnknownRank = 5,
    #[error("the payload is too large")]
    TooLarge = 6,
    #[error("the engine cannot reach the memory")]
    Unmappable = 7,
    #[error("the memory is not pinned")]
    Unpinned = 8,
    #[error("the memory could not be pinned")]
    Unpinnable = 9,
    #[error("there is no such offloaded handler")]
    NoHandler = 10,
    #[error("a handler reached for something that it was not granted")]
    HandlerAccess = 11,
    #[error("a handler ran out of its budget")]
    HandlerBudget = 12,
    #[error("a handler's reply was one too many, or too large")]
    HandlerReply = 13,
    #[error("a handler refused the call")]
    HandlerRefused = 14,
    #[error("the rank has died")]
    Dead = 15,
    #[error("the rank has left the job")]
    Left = 16,
}

impl Fault {
    /// Reads a code from a peer. An engine can find that its rank has died, but never that it left.
    pub(crate) const fn from_peer(code: u8) -> Self {
        match Self::from_code(code) {
            Self::Left => Self::Malformed,
            fault => fault,
        }
    }

    /// Reads any code.
    pub const fn from_code(code: u8) -> Self {
        match code {
            2 => Self::NoSegment,
            3 => Self::OutOfBounds,
            4 => Self::Misaligned,
            5 => Self::UnknownRank,
            6 => Self::TooLarge,
            7 => Self::Unmappable,
            8 => Self::Unpinned,
            9 => Self::Unpinnable,
            10 => Self::NoHandler,
            11 => Self::HandlerAccess,
            12 => Self::HandlerBudget,
            13 => Self::HandlerReply,
            14 => Self::HandlerRefused,
            15 => Self::Dead,
            16 => Self::Left,
            _ => Self::Malformed,
        }
    }
}

/// One rank's memory. Every call checks its whole range, and does nothing if that fails.
pub trait Memory {
    /// Says whether `len` bytes at `at` exist.
    fn check(&self, at: Address, len: u64) -> Result<(), Fault>;
    /// Copies from `at`.
    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault>;
    /// Copies to `at`.
    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault>;
    /// Carries out `op` on the aligned word at `at`, and gives the bits that it held.
    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault>;

    /// Says whether a word of `width` bytes at `at` exists and is aligned.
    fn check_word(&self, at: Address, width: usize) -> Result<(), Fault> {
        self.check(at, width as u64)?;
        if at.offset.is_multiple_of(width as u64) { Ok(()) } else { Err(Fault::Misaligned) }
    }

    /// Pins whole buckets of a paged segment, or none. The last may reach past the segment's end.
    fn pin(&mut self, _at: Address, _len: u64) -> Result<(), Fault> {
        Err(Fault::Unpinnable)
    }

    /// Unpins buckets that are pinned, by however many calls.
    fn unpin(&mut self, _at: Address, _len: u64) {}

    /// Whether only the host can pin the segment that `at` is in, as a [`Chore`](crate::Chore).
    fn is_pinned_by_host(&self, _at: Address) -> bool {
        false
    }

    /// Where the segment that `at` is in lies, if a link may reach it by itself.
    fn home(&self, _at: Address) -> Option<Home> {
        None
    }

    /// Where `len` bytes at `at` are in this address space, for a link to read at once.
    fn locate(&self, _at: Address, _len: usize) -> Option<*const [u8]> {
        None
    }

    /// Copies between two ranges that do not overlap.
    fn copy(&mut self, from: Address, to: Address, len: u64) -> Result<(), Fault> {
        self.check(from, len).and(self.check(to, len))?;
        let mut bounce = [0; BOUNCE];
        (0..len).step_by(BOUNCE).try_for_each(|done| {
            let part = &mut bounce[..(len - done).min(BOUNCE as u64) as usize];
            self.read(from.plus(done), part)?;
            self.write(to.plus(done), part)
        })
    }

    /// Stores at `into` the numbers at `with`, combined with `data`. The two may be the same place.
    fn combine(
        &mut self,
        kernel: Kernel,
        into: Address,
        with: Address,
        data: &[u8],
    ) -> Result<(), Fault> {
        self.check(into, data.len() as u64).and(self.check(with, data.len() as u64))?;
        let mut bounce = [0; BOUNCE];
        data.chunks(BOUNCE).zip((0..).step_by(BOUNCE)).try_for_each(|(data, done)| {
            let part = &mut bounce[..data.len()];
            self.read(with.plus(done), part)?;
            kernel.accumulate(part, data);
            self.write(into.plus(done), part)
        })
    }

    /// Packs the pieces of `grid` from number `first` on, until `into` is full.
    fn gather(
        &self,
        origin: Address,
        grid: &Grid,
        first: u64,
        into: &mut [u8],
    ) -> Result<(), Fault> {
        grid.check_part(origin, first, into.len(), self)?;
        let pieces = into.chunks_exact_mut(grid.piece as usize);
        grid.offsets(first)
            .zip(pieces)
            .try_for_each(|(at, piece)| self.read(origin.shifted(at), piece))
    }

    /// Unpacks `from` into the pieces of `grid` from number `first` on.
    fn scatter(
        &mut self,
        origin: Address,
        grid: &Grid,
        first: u64,
        from: &[u8],
    ) -> Result<(), Fault> {
        grid.check_part(origin, first, from.len(), self)?;
        let pieces = from.chunks_exact(grid.piece as usize);
        grid.offsets(first)
            .zip(pieces)
            .try_for_each(|(at, piece)| self.write(origin.shifted(at), piece))
    }
}
