//! An endpoint's data path. No call allocates, or waits for anything but the provider's locks.

use std::mem::MaybeUninit;
use std::ptr::{self, null_mut};

use libc::iovec;

use crate::abi::*;
use crate::{Endpoint, Region};

/// The most pieces in one read or write.
pub const MOST_SPANS: usize = 8;
/// The most completions that one poll takes.
const BURST: usize = 32;

/// A `struct fi_context2`: the provider's to use while its operation is under way.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Context([usize; 8]);

/// Why an operation was not started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// There is no room, or no connection yet. Poll, and try again.
    Busy,
    /// Trying again is of no use.
    Failed,
}

/// An operation that has ended.
#[derive(Clone, Copy)]
pub struct Completion {
    /// The one that it was started with. A provider's own errors have any other, or none.
    pub context: *mut Context,
    /// The bytes received, or `None` if it failed.
    pub len: Option<usize>,
}

/// A piece of a read or a write.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    /// Its address here, and the region that it is in, if that is needed.
    pub local: (usize, Option<&'a Region>),
    /// What the peer calls its first byte, and the key.
    pub remote: (u64, u64),
    /// Its size in bytes.
    pub len: usize,
}

#[inline(always)]
fn started(code: isize) -> Result<(), Refusal> {
    match -code {
        0 => Ok(()),
        FI_EAGAIN => Err(Refusal::Busy),
        _ => Err(Refusal::Failed),
    }
}

impl Endpoint {
    /// Providers with no hardware ignore descriptors, so it takes this to find a wrong one.
    #[inline(always)]
    fn descriptor(&self, start: usize, len: usize, region: Option<&Region>) -> Opaque {
        if self.traits.rules.strict {
            let covers = |it: &Region| it.range.start <= start && start + len <= it.range.end;
            assert!(region.is_some_and(covers), "a buffer for libfabric is not registered");
        }
        region.map_or(null_mut(), |region| region.descriptor)
    }

    /// Sends a copy of up to [`Traits::inject`](crate::Traits::inject) bytes, with no completion.
    ///
    /// # Safety
    ///
    /// `peer` is from this endpoint's [`meet`](Self::meet).
    #[inline]
    pub unsafe fn inject(&mut self, peer: u64, bytes: &[u8]) -> Result<(), Refusal> {
        // SAFETY: the caller's promise, and the bytes are read before it returns.
        started(unsafe { ((*(*self.ep).msg).inject)(self.ep, bytes.as_ptr(), bytes.len(), peer) })
    }

    /// Sends `bytes` to a peer, or with none, receives into them from any.
    ///
    /// # Safety
    ///
    /// As for `inject`. The bytes, their region and `context` are left alone until it completes.
    #[inline]
    pub unsafe fn message(
        &mut self,
        peer: Option<u64>,
        (bytes, region): (*mut [u8], Option<&Region>),
        context: *mut Context,
    ) -> Result<(), Refusal> {
        let descriptor = self.descriptor(bytes.addr(), bytes.len(), region);
        // SAFETY: the caller's promise.
        started(unsafe {
            let ops = &*(*self.ep).msg;
            let (call, peer) = peer.map_or((ops.recv, FI_ADDR_UNSPEC), |peer| (ops.send, peer));
            call(self.ep, bytes.cast(), bytes.len(), descriptor, peer, context.cast())
        })
    }

    /// Writes or reads up to [`Traits::spans`](crate::Traits::spans) pieces in one operation.
    /// A write completes when it is visible at the peer.
    ///
    /// # Safety
    ///
    /// As for `message`, for each piece.
    pub unsafe fn access<'a>(
        &mut self,
        peer: u64,
        is_write: bool,
        spans: impl Iterator<Item = Span<'a>>,
        context: *mut Context,
    ) -> Result<(), Refusal> {
        let mut here = [iovec { iov_base: null_mut(), iov_len: 0 }; MOST_SPANS];
        let mut there = [fi_rma_iov { addr: 0, len: 0, key: 0 }; MOST_SPANS];
        let (mut descriptors, mut count) = ([null_mut(); MOST_SPANS], 0);
        for Span { local: (start, region), remote: (addr, key), len } in spans {
            here[count] = iovec { iov_base: ptr::with_exposed_provenance_mut(start), iov_len: len };
            there[count] = fi_rma_iov { addr, len, key };
            descriptors[count] = self.descriptor(start, len, region);
            count += 1;
        }
        let message = fi_msg_rma {
            msg_iov: here.as_ptr(),
            desc: descriptors.as_mut_ptr(),
            iov_count: count,
            addr: peer,
            rma_iov: there.as_ptr(),
            rma_iov_count: count,
            context: context.cast(),
            data: 0,
        };
        // SAFETY: the caller's promise. The lists are read in the call, as `FI_ASYNC_IOV` is not offered.
        started(unsafe {
            let ops = &*(*self.ep).rma;
            match is_write {
                true => (ops.writemsg)(self.ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE),
                false => (ops.readmsg)(self.ep, &message, FI_COMPLETION),
            }
        })
    }

    /// Lets the provider work, shows a burst of what has ended, and says how much that was.
    /// `guard` is dropped in between.
    #[inline]
    pub fn poll(&mut self, guard: impl Sized, mut each: impl FnMut(Completion)) -> usize {
        let mut entries = [MaybeUninit::<fi_cq_msg_entry>::uninit(); BURST];
        // SAFETY: the queue is open, and its entries have this format.
        let count =
            unsafe { ((*(*self.cq).ops).read)(self.cq, entries.as_mut_ptr().cast(), BURST) };
        drop(guard);
        if count == -FI_EAVAIL {
            return self.take_failure().map(each).map_or(0, |()| 1);
        }
        for entry in entries.iter().take(count.max(0) as usize) {
            // SAFETY: the call filled in that many.
            let fi_cq_msg_entry { op_context, len, .. } = unsafe { entry.assume_init() };
            each(Completion { context: op_context.cast(), len: Some(len) });
        }
        count.max(0) as usize
    }

    #[cold]
    fn take_failure(&mut self) -> Option<Completion> {
        // A `struct fi_cq_err_entry` starts with its context, and has grown to 11 words so far.
        let mut entry: [Opaque; 32] = [null_mut(); _];
        // SAFETY: the queue is open, and the zeroes offer no room for the provider's own data.
        let count = unsafe { ((*(*self.cq).ops).readerr)(self.cq, entry.as_mut_ptr().cast(), 0) };
        (count > 0).then_some(Completion { context: entry[0].cast(), len: None })
    }
}
