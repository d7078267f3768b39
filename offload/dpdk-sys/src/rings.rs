//! A read-only view of a memif link's shared rings, which makes polling cheaper.
//!
//! The driver moves every frame, but it meets its cache misses one after another: index,
//! descriptor, data, and then the same again for the answer. Watching the index ourselves lets us
//! ask for all those lines at once. It also spares an empty poll the driver, whose client side
//! writes to a shared line each time.
//!
//! The layout is that of memif protocol 2, with one ring each way. Where it is not found, the
//! driver is simply polled.
//!
//! ```text
//! client-to-server ring | server-to-client ring | buffers
//! ring: cookie, flags, head (client writes) | tail (server writes) | descriptors
//! ```

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, Ordering::Relaxed};
use std::{fs, ptr};

use crate::Role;

const COOKIE: u32 = 0x3e3_1f20;
const LINE: usize = 64;
const HEAD: usize = 6;
const TAIL: usize = LINE;
const DESCRIPTORS: usize = 2 * LINE;
const DESCRIPTOR: usize = 16;
/// Where a descriptor says its buffer is.
const BUFFER_OFFSET: usize = 8;

/// A mapping that lasts as long as the process.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    start: usize,
    len: usize,
}

impl Region {
    /// The memif regions of this process. DPDK does not tell which port each belongs to.
    ///
    /// # Safety
    ///
    /// None of them may ever be unmapped.
    pub(crate) unsafe fn all() -> Vec<Self> {
        let parse = |line: &str| {
            let (start, end) = line.split_once(' ')?.0.split_once('-')?;
            let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
            let (start, len) = (start?, end? - start?);
            Some(Self { start, len })
        };
        let maps = fs::read("/proc/self/maps").unwrap_or_default();
        let maps = String::from_utf8_lossy(&maps);
        let regions = maps.lines().filter(|l| l.contains("/memfd:memif_region_0"));
        regions.filter_map(parse).collect()
    }

    /// `T` is an atomic integer.
    fn at<T>(self, offset: usize) -> Option<&'static T> {
        let fits = offset + size_of::<T>() <= self.len && offset.is_multiple_of(align_of::<T>());
        // SAFETY: it is aligned, inside a lasting mapping, and valid whatever others write to it.
        fits.then(|| unsafe { &*ptr::with_exposed_provenance(self.start + offset) })
    }
}

/// One direction. The addresses are only ever prefetched.
struct Ring {
    ours: &'static AtomicU16,
    theirs: &'static AtomicU16,
    descriptors: usize,
    buffers: usize,
    stride: usize,
    mask: usize,
}

impl Ring {
    fn new(region: Region, start: usize, slots: usize, role: Role) -> Option<Self> {
        let word = |at| Some(region.at::<AtomicU32>(start + at)?.load(Relaxed));
        let buffer = |slot| word(DESCRIPTORS + slot * DESCRIPTOR + BUFFER_OFFSET);
        if word(0)? != COOKIE {
            return None;
        }
        let (ours, theirs) = match role {
            Role::Client => (HEAD, TAIL),
            Role::Server => (TAIL, HEAD),
        };
        Some(Self {
            ours: region.at(start + ours)?,
            theirs: region.at(start + theirs)?,
            descriptors: region.start + start + DESCRIPTORS,
            buffers: region.start + buffer(0)? as usize,
            stride: buffer(1)?.checked_sub(buffer(0)?)? as usize,
            mask: slots - 1,
        })
    }

    /// The descriptor and the buffer of the slot that we use next.
    #[inline]
    fn next(&self) -> (usize, usize) {
        let slot = usize::from(self.ours.load(Relaxed)) & self.mask;
        (self.descriptors + slot * DESCRIPTOR, self.buffers + slot * self.stride)
    }
}

pub(crate) struct Rings {
    rx: Ring,
    tx: Ring,
    /// How far our index runs ahead of theirs when nothing is waiting. A client's index counts the
    /// slots that it has offered, so it leads by a whole ring.
    lead: u16,
}

impl Rings {
    /// The rings in `region`, if the only frame that we have sent on them is `greeting`.
    pub(crate) fn find(region: Region, role: Role, slots: usize, greeting: &[u8]) -> Option<Self> {
        let second = DESCRIPTORS + slots * DESCRIPTOR;
        let (rx, tx, lead) = match role {
            Role::Client => (second, 0, slots as u16),
            Role::Server => (0, second, 0),
        };
        let rx = Ring::new(region, rx, slots, role)?;
        let tx = Ring::new(region, tx, slots, role)?;
        let sent = |at| Some(region.at::<AtomicU8>(tx.buffers - region.start + at)?.load(Relaxed));
        let greeted = (0..).zip(greeting).all(|(at, &byte)| sent(at) == Some(byte));
        greeted.then_some(Self { rx, tx, lead })
    }

    /// Whether a frame is waiting. If so, starts fetching what receiving and answering it need.
    #[inline]
    pub(crate) fn poll(&self) -> bool {
        // The driver reads the index again, with the ordering that the frame needs.
        if self.rx.theirs.load(Relaxed).wrapping_add(self.lead) == self.rx.ours.load(Relaxed) {
            return false;
        }
        let (descriptor, buffer) = self.rx.next();
        fetch(descriptor);
        fetch(buffer);
        fetch(buffer + LINE);
        fetch_to_write(self.rx.ours.as_ptr().addr());
        fetch(self.tx.theirs.as_ptr().addr());
        fetch_to_write(self.tx.next().0);
        true
    }

    /// Takes the next outgoing buffer back from the peer's cache while nobody is waiting for it.
    #[inline]
    pub(crate) fn prepare_send(&self) {
        let (_, buffer) = self.tx.next();
        fetch_to_write(buffer);
        fetch_to_write(buffer + LINE);
    }
}

macro_rules! prefetch {
    ($name:ident, $instruction:literal) => {
        #[inline]
        fn $name(_address: usize) {
            // SAFETY: a prefetch never faults, and changes nothing that a program can see.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                std::arch::asm!($instruction, in(reg) _address, options(nostack, preserves_flags));
            }
        }
    };
}

prefetch!(fetch, "prefetcht0 [{}]");
prefetch!(fetch_to_write, "prefetchw [{}]");
