//! What the core asks of a link that can read and write a peer's memory by itself.

use crate::Rank;

/// What such a link can do, and when that pays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach {
    /// Shorter puts travel as frames.
    pub least_put: u64,
    /// So do shorter gets.
    pub least_get: u64,
    /// The most bytes in one operation, which is not zero.
    pub most: u64,
    /// The most pieces in one, from 1 to [`Reach::MOST_PIECES`].
    pub pieces: usize,
    /// Memory at this end has to be registered too.
    pub registers_local: bool,
}

impl Reach {
    /// The longest scatter list that a core makes.
    pub const MOST_PIECES: usize = 8;
}

/// Where a segment, or the rank's private memory, is for a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    /// The address of offset zero.
    pub start: u64,
    /// Its size in bytes.
    pub len: u64,
    /// Its addresses stay harmless to read and write for good, even once it is deleted. Any other
    /// memory is borrowed by an operation, and no peer is given a key to it.
    pub is_lasting: bool,
}

/// Memory that a link has registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registration {
    /// The link's own number for it.
    pub id: u32,
    /// What a peer reaches it with.
    pub key: u64,
    /// What a peer calls its first byte.
    pub base: u64,
}

/// A piece of a read or a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Its address here.
    pub local: u64,
    /// The registration that it is in, if [`Reach::registers_local`].
    pub registration: Option<u32>,
    /// What the peer calls its first byte.
    pub remote: u64,
    /// The peer's key.
    pub key: u64,
    /// Its size in bytes.
    pub len: u64,
}

/// A link's number for a read or a write that it has started.
pub type Errand = u16;

/// Reads and writes of a peer's memory. No call blocks, and whatever fails is done with frames.
pub trait Rma {
    /// Whether `peer` is at another end of the link.
    fn reaches(&self, peer: Rank) -> bool;

    /// Registers `len` bytes of a [`Home`], for this end and, if they are `public`, for peers.
    fn register(&mut self, start: u64, len: u64, public: bool) -> Option<Registration>;

    /// Ends the registration of this number.
    fn deregister(&mut self, id: u32);

    /// Starts a write or a read, unless there is no room now.
    fn start(&mut self, peer: Rank, is_write: bool, pieces: &[Piece]) -> Option<Errand>;

    /// Whether it has worked, once it is over: a write is then visible at the peer. This changes
    /// only in [`Link::receive`](crate::Link::receive).
    fn outcome(&self, errand: Errand) -> Option<bool>;

    /// Gives up the number: of one that is over, or whose peer is gone.
    fn end(&mut self, errand: Errand);
}
