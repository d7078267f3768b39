//! The data path: bursts of frames in DPDK's buffers.

use std::{ptr, slice};

use crate::ffi::{Buffer, Bytes, Pool, Shim};
use crate::rings::Rings;

/// The most frames in one burst.
pub const BURST: usize = 32;

/// Aligned so that two threads' ports never share a cache line.
#[repr(align(64))]
struct Port {
    id: u16,
    rings: Option<Rings>,
    staged: usize,
    buffers: [Buffer; BURST],
}

/// A group of connected ports, from [`Setup::finish`](crate::Setup::finish).
///
/// No call blocks or allocates. Each panics if given a port that was never added.
pub struct Ports {
    shim: Shim,
    pool: Pool,
    max_frame: usize,
    ports: Box<[Port]>,
    /// Frames staged on all ports. The pool is sized for at most a burst of them.
    staged: usize,
    received: [Buffer; BURST],
    frames: [Bytes; BURST],
    /// Received buffers not yet freed. Freeing them at once would delay the answer.
    held: usize,
}

// SAFETY: this is the only way to its ports and its pool, which has no per-thread cache. DPDK
// allows bursts on different ports at the same time.
unsafe impl Send for Ports {}

impl Ports {
    /// # Safety
    ///
    /// The ports must be started, and the pool's buffers must hold `max_frame` bytes. Nothing else
    /// may use the ports or the pool from now on, DPDK's own threads included.
    pub(crate) unsafe fn new(
        shim: Shim,
        pool: Pool,
        max_frame: usize,
        ids: impl Iterator<Item = u16>,
    ) -> Self {
        let port = |id| Port { id, rings: None, staged: 0, buffers: [ptr::null_mut(); BURST] };
        let nothing = Bytes { data: ptr::null(), len: 0 };
        Self {
            shim,
            pool,
            max_frame,
            ports: ids.map(port).collect(),
            staged: 0,
            received: [ptr::null_mut(); BURST],
            frames: [nothing; BURST],
            held: 0,
        }
    }

    pub(crate) fn watch(&mut self, port: usize, rings: Option<Rings>) {
        self.ports[port].rings = rings;
    }

    /// A buffer for a frame of `len` bytes, which leaves by the port's next [`send`](Self::send).
    ///
    /// When a whole burst is already staged, that is sent first.
    ///
    /// # Panics
    ///
    /// If `len` is zero, or more than DPDK was started for.
    #[inline]
    pub fn stage(&mut self, port: usize, len: usize) -> &mut [u8] {
        assert!(len != 0 && len <= self.max_frame, "bad frame length");
        if self.staged == BURST {
            for port in 0..self.ports.len() {
                self.send(port);
            }
        }
        let port = &mut self.ports[port];
        // SAFETY: the pool is live, and its buffers hold `len` bytes.
        let data =
            unsafe { (self.shim.alloc)(self.pool, len as _, &mut port.buffers[port.staged]) };
        assert!(!data.is_null(), "DPDK's buffers have leaked");
        port.staged += 1;
        self.staged += 1;
        // SAFETY: the bytes lie in a mapped, so initialised, buffer that only `self` can reach.
        unsafe { slice::from_raw_parts_mut(data, len) }
    }

    /// Sends the port's staged frames, and returns how many its ring took. The rest are dropped.
    #[inline]
    pub fn send(&mut self, port: usize) -> usize {
        let port = &mut self.ports[port];
        let count = std::mem::take(&mut port.staged);
        if count == 0 {
            return 0;
        }
        self.staged -= count;
        // SAFETY: the first `count` buffers are ours, and are not used again.
        let sent = unsafe { (self.shim.tx)(port.id, port.buffers.as_mut_ptr(), count as _) };
        if let Some(rings) = &port.rings {
            rings.prepare_send();
        }
        sent.into()
    }

    /// Shows up to `most` frames, and no more than [`BURST`]. Returns how many there were.
    #[inline]
    pub fn receive(&mut self, port: usize, most: usize, mut each: impl FnMut(&[u8])) -> usize {
        self.release();
        if self.ports[port].rings.as_ref().is_some_and(|r| !r.poll()) {
            return 0;
        }
        let count = self.pull(port, most);
        self.held = count;
        for frame in &self.frames[..count] {
            // SAFETY: the shim gave the bounds of a buffer that is ours until it is released.
            each(unsafe { slice::from_raw_parts(frame.data, frame.len) });
        }
        count
    }

    /// Receives a burst and sends the same buffers back. Returns how many frames came.
    ///
    /// This is a bare DPDK program, with none of our prefetching, and so a floor for benchmarks.
    #[inline]
    pub fn reflect(&mut self, port: usize) -> usize {
        self.release();
        let count = self.pull(port, BURST);
        if count != 0 {
            // SAFETY: the first `count` buffers were just received, and are not used again.
            unsafe { (self.shim.tx)(self.ports[port].id, self.received.as_mut_ptr(), count as _) };
        }
        count
    }

    #[inline]
    fn release(&mut self) {
        if self.held != 0 {
            let count = std::mem::take(&mut self.held);
            // SAFETY: these buffers were received, and no frame in them is still borrowed.
            unsafe { (self.shim.free)(self.received.as_mut_ptr(), count as _) };
        }
    }

    #[inline]
    fn pull(&mut self, port: usize, most: usize) -> usize {
        let (buffers, frames) = (self.received.as_mut_ptr(), self.frames.as_mut_ptr());
        // SAFETY: the port is started, and both arrays hold a burst.
        unsafe { (self.shim.rx)(self.ports[port].id, buffers, frames, most.min(BURST) as _) }.into()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::{Memif, Role, Setup};

    /// DPDK starts once in a process, so this is the crate's only test that starts it.
    #[test]
    fn each_port_watches_its_own_rings_as_their_indices_wrap() {
        let mut setup = Setup::start(128).unwrap_or_else(|why| panic!("{why}"));
        let job = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        // One name is the start of the other.
        for socket in [format!("test-{job}-1"), format!("test-{job}-10")] {
            for role in [Role::Server, Role::Client] {
                let memif = Memif { socket: &socket, secret: job, role, slots: 4 };
                setup.add_memif(&memif).unwrap();
            }
        }
        let mut ports = setup.finish(Duration::from_secs(60)).unwrap();
        if cfg!(target_arch = "x86_64") {
            assert!(ports.ports.iter().all(|port| port.rings.is_some()));
        }
        for round in 0..100_000_u32 {
            let from = round as usize % 4;
            let frames = 1 + round / 4 % 6;
            for index in 0..frames {
                ports.stage(from, 4).copy_from_slice(&(round + index).to_ne_bytes());
            }
            assert_eq!(ports.send(from), frames.min(4) as usize);
            for index in 0..frames.min(4) {
                let check = |frame: &[u8]| assert_eq!(frame, (round + index).to_ne_bytes());
                assert_eq!(ports.receive(from ^ 1, 1, check), 1);
            }
            assert!((0..4).all(|port| ports.receive(port, 1, |_| {}) == 0));
        }
    }
}
