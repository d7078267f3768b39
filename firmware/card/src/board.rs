//! All that the firmware asks of a card.

use hydrant_core::Micros;
use hydrant_core::shared::Region;

/// The bytes of the largest packet, from its Ethernet header on.
pub const PACKET: usize = 14 + hydrant_core::card::MTU;

/// How much of a stack has been needed.
#[derive(Clone, Copy, Debug)]
pub struct Stack {
    /// The most bytes so far.
    pub used: usize,
    /// The bytes that it has.
    pub size: usize,
}

/// A card. A value is its Ethernet port, which also fills in and verifies UDP checksums if
/// its cable can damage a packet.
///
/// Its boot code calls `hydrant_main`, on one core, with a stack and zeroed statics. Its trap
/// handler calls [`fail`](crate::fail).
pub trait Board {
    /// Whether read-modify-write through the window is atomic with the host's own. If it is not,
    /// the agent carries out every atomic operation and notification.
    const HAS_ATOMICS: bool;

    /// The host's memory. It is called again after a failure, and gives the same.
    fn window() -> Option<Region<'static>>;

    /// The time.
    fn now() -> Micros;

    /// How many instructions the core has retired, or always zero.
    fn instructions() -> u64;

    /// Measures the stack.
    fn stack() -> Stack;

    /// Wakes the agent.
    fn ring();

    /// Waits until the time given, or until a ring or a packet has come since the last call. It
    /// may return early.
    fn sleep(until: Option<Micros>);

    /// Starts the port. It is called once.
    fn open() -> Self;

    /// Room for a packet of `len` bytes, at most [`PACKET`], which leaves by the next flush.
    fn stage(&mut self, len: usize) -> &mut [u8];

    /// Sends what was staged.
    fn flush(&mut self);

    /// Shows a bounded burst of the packets that have come, and counts them.
    fn receive(&mut self, each: impl FnMut(&[u8])) -> usize;
}
