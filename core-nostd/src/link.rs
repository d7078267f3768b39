//! What the core asks of a network.

use crate::Rank;
use crate::rma::Rma;

/// The smallest frame size that the protocol works with.
pub const MIN_MTU: usize = 576;
/// The largest frame that the wire format can describe.
pub const MAX_MTU: usize = 65_504;

/// What a link can do. Every rank of a job must see the same `mtu` and `verifies`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    /// The largest frame, from [`MIN_MTU`] to [`MAX_MTU`] bytes.
    pub mtu: usize,
    /// How many full frames a receiver can hold unread. It caps the congestion window.
    pub depth: usize,
    /// The link drops damaged frames itself, so the core computes no checksum.
    pub verifies: bool,
}

/// Moves bursts of frames. It may lose, repeat and reorder them, and it never blocks.
pub trait Link {
    /// Room for one frame of exactly `len` bytes, at most the MTU, which the caller fills at once.
    ///
    /// The frame leaves by the next [`flush`](Self::flush). A link with no room drops frames, so
    /// that a peer that has stopped reading cannot hold up the others.
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8];

    /// Whether a frame of `len` bytes is better sent by [`send_gathered`](Self::send_gathered).
    #[inline(always)]
    fn gathers(&self, _len: usize) -> bool {
        false
    }

    /// Sends, at once and after all that is staged, a frame that is `head` and then `tail`.
    fn send_gathered(&mut self, _to: Rank, _head: &[u8], _tail: *const [u8]) {}

    /// Sends what was staged. Costs next to nothing when nothing was.
    fn flush(&mut self);

    /// Shows a bounded burst of the frames that have arrived, and returns how many there were.
    ///
    /// Zero means that none was waiting. A frame may be unaligned, and padded at its end.
    fn receive(&mut self, each: impl FnMut(&[u8])) -> usize;

    /// Its own reads and writes of peers' memory, for a core that has
    /// [gone native](crate::Core::go_native).
    fn rma(&mut self) -> Option<&mut dyn Rma> {
        None
    }
}
