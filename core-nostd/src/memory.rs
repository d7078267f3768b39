//! How the core reaches a rank's memory.

/// A place in a rank's memory. One from a peer is a claim until [`Memory`] has checked it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// The segment's number, or [`Address::PRIVATE`].
    pub segment: u8,
    /// Bytes from the segment's start.
    pub offset: u64,
}

impl Address {
    /// Stands for the rank's own buffers outside any segment. No peer can name it, and what its
    /// offsets mean is up to the [`Memory`].
    pub const PRIVATE: u8 = u8::MAX;

    /// A place in the rank's own buffers.
    pub const fn private(offset: u64) -> Self {
        Self { segment: Self::PRIVATE, offset }
    }

    /// The place `bytes` further on. An overflow gives an offset that no segment has.
    #[must_use]
    pub const fn plus(self, bytes: u64) -> Self {
        Self { segment: self.segment, offset: self.offset.saturating_add(bytes) }
    }

    /// Refuses what a peer may not name.
    #[inline]
    pub const fn public(self) -> Result<Self, Fault> {
        if self.segment == Self::PRIVATE { Err(Fault::NoSegment) } else { Ok(self) }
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
    #[error("there is no such segment")]
    NoSegment = 2,
    #[error("the address is outside its segment")]
    OutOfBounds = 3,
    #[error("the address of an atomic operation is not a multiple of 8")]
    Misaligned = 4,
    #[error("there is no such rank")]
    UnknownRank = 5,
    #[error("the payload is too large")]
    TooLarge = 6,
    #[error("the memory could not be mapped")]
    Unmappable = 7,
}

impl Fault {
    /// Reads a code from a peer or a host.
    pub const fn from_code(code: u8) -> Self {
        match code {
            2 => Self::NoSegment,
            3 => Self::OutOfBounds,
            4 => Self::Misaligned,
            5 => Self::UnknownRank,
            6 => Self::TooLarge,
            7 => Self::Unmappable,
            _ => Self::Malformed,
        }
    }
}

/// An atomic operation on a 64-bit word. Each gives back the word's earlier value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    /// Adds, wrapping on overflow.
    FetchAdd(u64),
    /// Stores `new` if the word is `expected`.
    CompareSwap {
        /// What the word must be.
        expected: u64,
        /// What it then becomes.
        new: u64,
    },
}

/// One rank's memory. Every call checks its whole range, and does nothing if that fails.
pub trait Memory {
    /// Says whether `len` bytes at `at` exist.
    fn check(&self, at: Address, len: u64) -> Result<(), Fault>;
    /// Copies from `at`.
    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault>;
    /// Copies to `at`.
    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault>;
    /// Carries out `op` on the aligned word at `at`.
    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault>;
}
