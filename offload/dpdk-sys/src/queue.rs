//! The data path of a [`Device`](crate::Device).

use std::{mem, ptr, slice};

use crate::BURST;
use crate::ffi::{Buffer, Packet, Pool, Shim};

/// One thread's share of a port: a queue each way, and their buffers. No call allocates.
pub struct Queue {
    shim: Shim,
    port: u16,
    number: u16,
    pool: Pool,
    room: usize,
    sums: bool,
    staged: usize,
    outgoing: [Buffer; BURST],
    bytes: [(*mut u8, usize); BURST],
    incoming: [Buffer; BURST],
    packets: [Packet; BURST],
}

// SAFETY: this is the only way to its queues and its pool, which has no per-thread cache. DPDK
// allows bursts on different queues at the same time.
unsafe impl Send for Queue {}

impl Queue {
    /// # Safety
    ///
    /// The queue must be started, and the pool's buffers must hold `room` bytes. Nothing else may
    /// use either from now on.
    pub(crate) unsafe fn new(
        shim: Shim,
        port: u16,
        number: u16,
        pool: Pool,
        room: usize,
        sums: bool,
    ) -> Self {
        Self {
            shim,
            port,
            number,
            pool,
            room,
            sums,
            staged: 0,
            outgoing: [ptr::null_mut(); BURST],
            bytes: [(ptr::null_mut(), 0); BURST],
            incoming: [ptr::null_mut(); BURST],
            packets: [Packet { data: ptr::null(), len: 0, verified: 0 }; BURST],
        }
    }

    /// How many packets wait for [`send`](Self::send).
    #[inline]
    pub fn staged(&self) -> usize {
        self.staged
    }

    /// A buffer for a packet, unless it is too long, a whole burst is staged or none is left.
    #[inline]
    pub fn stage(&mut self, len: usize) -> Option<&mut [u8]> {
        let buffer = self.outgoing.get_mut(self.staged).filter(|_| len <= self.room)?;
        // SAFETY: the pool is live, and its buffers hold `len` bytes.
        let data = unsafe { (self.shim.alloc)(self.pool, len as _, buffer) };
        if data.is_null() {
            return None;
        }
        self.bytes[self.staged] = (data, len);
        self.staged += 1;
        // SAFETY: the bytes lie in a mapped, so initialised, buffer that only `self` can reach.
        Some(unsafe { slice::from_raw_parts_mut(data, len) })
    }

    /// Sends the staged packets, and drops those that the port has no room for. If the port does
    /// not fill in checksums, each is first shown to `sum`. Every IPv4 packet must be plain UDP.
    #[inline]
    pub fn send(&mut self, mut sum: impl FnMut(&mut [u8])) {
        let count = mem::take(&mut self.staged);
        if count == 0 {
            return;
        }
        if !self.sums {
            for &(data, len) in &self.bytes[..count] {
                // SAFETY: as in `stage`, whose borrow has ended.
                sum(unsafe { slice::from_raw_parts_mut(data, len) });
            }
        }
        let (buffers, sums) = (self.outgoing.as_mut_ptr(), self.sums.into());
        // SAFETY: the first `count` buffers are ours, and are not used again.
        unsafe { (self.shim.queue_tx)(self.port, self.number, buffers, count as _, sums) };
    }

    /// Shows a burst of packets, each with whether the port found its UDP checksum good. Returns
    /// how many there were.
    #[inline]
    pub fn receive(&mut self, mut each: impl FnMut(&[u8], bool)) -> usize {
        let (buffers, packets) = (self.incoming.as_mut_ptr(), self.packets.as_mut_ptr());
        // SAFETY: the queue is started, and both arrays hold a burst.
        let count =
            unsafe { (self.shim.queue_rx)(self.port, self.number, buffers, packets, BURST as _) };
        if count != 0 {
            for packet in &self.packets[..count.into()] {
                // SAFETY: the shim gave the bounds of a buffer that is ours until it is freed.
                let bytes = unsafe { slice::from_raw_parts(packet.data, packet.len.into()) };
                each(bytes, packet.verified != 0);
            }
            // SAFETY: these buffers were received, and nothing in them is still borrowed.
            unsafe { (self.shim.free)(self.incoming.as_mut_ptr(), count) };
        }
        count.into()
    }
}
