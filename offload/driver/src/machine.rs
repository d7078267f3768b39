//! What Linux and its processors add to mapped memory.

use hydrant_core::Fault;
use hydrant_core::collective::Kernel;
use hydrant_core::mapped::{self, Machine};

use crate::{Extent, Mlock, Pinner};

/// A rank's memory as a process's loads and stores.
pub type Extents = mapped::Extents<Linux>;

/// The machine of a process, with what pins its memory.
pub struct Linux(pub Box<dyn Pinner>);

impl Default for Linux {
    fn default() -> Self {
        Self(Box::new(Mlock))
    }
}

impl Machine for Linux {
    fn pin(&mut self, range: Extent) -> Result<(), Fault> {
        self.0.pin(range).map_err(|_| Fault::Unpinnable)
    }

    fn unpin(&mut self, range: Extent) {
        self.0.unpin(range);
    }

    #[inline]
    fn combine(kernel: Kernel, into: &mut [u8], with: Option<&[u8]>, data: &[u8]) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn wide(kernel: Kernel, into: &mut [u8], with: Option<&[u8]>, data: &[u8]) {
                <()>::combine(kernel, into, with, data);
            }
            // SAFETY: the processor has those instructions.
            return unsafe { wide(kernel, into, with, data) };
        }
        <()>::combine(kernel, into, with, data);
    }
}

/// Gives back the pages of a range of shared memory, which then reads as zeroes.
///
/// # Safety
///
/// The range is mapped, starts on a page, and nobody needs what it holds.
pub unsafe fn discard(start: *mut u8, len: usize) {
    // If this fails, the pages merely stay.
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(start.cast(), len, libc::MADV_REMOVE) };
}
