//! One-sided access: loads and stores where the target is mapped, and the core where it is not.

use std::sync::atomic::{Ordering, fence};

use hydrant_core::shared::command::{COPY_LIMIT, Command};
use hydrant_core::{Address, Atomic, Operation};
use hydrant_offload::Extent;
use zerocopy::IntoBytes;

use crate::error::refused;
use crate::pointer::Place;
use crate::runtime::{Tag, Wake};
use crate::{Cause, GlobalPtr, Job, Plain, Rank, Result};

impl Job {
    /// Copies `data` to `to`, and waits until it is visible there.
    ///
    /// # Errors
    ///
    /// Here and in the other one-sided calls: the rank is unknown, or the range leaves the segment.
    #[inline(always)]
    pub fn put<T: Plain>(&self, to: GlobalPtr<T>, data: &[T]) -> Result<()> {
        // SAFETY: `data` is borrowed until the tag completes.
        unsafe { self.blocking(self.begin_put(to.place, data.as_bytes())?) }
    }

    /// Fills `into` from `from`.
    #[inline(always)]
    pub fn get<T: Plain>(&self, from: GlobalPtr<T>, into: &mut [T]) -> Result<()> {
        // SAFETY: `into` is borrowed until the tag completes.
        unsafe { self.blocking(self.begin_get(from.place, into.as_mut_bytes())?) }
    }

    /// Puts one element.
    #[inline(always)]
    pub fn write<T: Plain>(&self, to: GlobalPtr<T>, value: T) -> Result<()> {
        self.put(to, &[value])
    }

    /// Gets one element.
    #[inline(always)]
    pub fn read<T: Plain>(&self, from: GlobalPtr<T>) -> Result<T> {
        let mut value = [T::new_zeroed()];
        self.get(from, &mut value)?;
        Ok(value[0])
    }

    /// Copies `count` elements between segments, with one end or both on this rank.
    ///
    /// An engine moves these itself. Other buffers it cannot see, so this rank copies them for it.
    #[inline]
    pub fn copy<T: Plain>(&self, from: GlobalPtr<T>, to: GlobalPtr<T>, count: usize) -> Result<()> {
        // SAFETY: it names no buffer.
        unsafe { self.blocking(self.begin_copy(from, to, count)?) }
    }

    /// Adds to the word at `at`, wrapping, and returns what it was. It is atomic among all ranks.
    #[inline]
    pub fn fetch_add(&self, at: GlobalPtr<u64>, addend: u64) -> Result<u64> {
        self.atomic(at, Atomic::FetchAdd(addend))
    }

    /// Stores `new` at `at` if the word is `expected`, and returns what it was, either way.
    #[inline]
    pub fn compare_swap(&self, at: GlobalPtr<u64>, expected: u64, new: u64) -> Result<u64> {
        self.atomic(at, Atomic::CompareSwap { expected, new })
    }

    #[inline(always)]
    fn atomic(&self, at: GlobalPtr<u64>, op: Atomic) -> Result<u64> {
        let mut earlier = 0;
        // SAFETY: `earlier` is left alone until the tag completes.
        unsafe { self.blocking(self.begin_atomic(at.place, op, &mut earlier)?)? };
        Ok(earlier)
    }

    /// # Safety
    ///
    /// The buffer that `rest` names stays valid during the call.
    #[inline(always)]
    unsafe fn blocking(&self, rest: Option<Rest>) -> Result<()> {
        // SAFETY: the call ends only when the tag has completed, or with the job poisoned.
        rest.map_or(Ok(()), |rest| self.run_remote(|tag| unsafe { self.post(rest, tag) }))
    }
}

/// What is left to do when a target is not mapped here. It has been checked.
pub(crate) struct Rest<'a> {
    peer: Rank,
    operation: Operation<'a>,
}

fn private(buffer: *const u8) -> Address {
    Address::private(buffer.expose_provenance() as u64)
}

/// Each of these checks an access, and does it at once if the target is mapped.
impl Job {
    #[inline(always)]
    pub(crate) fn begin_put<'a>(&self, to: Place, data: &'a [u8]) -> Result<Option<Rest<'a>>> {
        let Some(target) = self.directory.find(to, data.len())? else {
            let operation = if data.len() <= COPY_LIMIT {
                Operation::PutCopy { to: to.address(), data }
            } else {
                Operation::Put {
                    to: to.address(),
                    from: private(data.as_ptr()),
                    len: data.len() as u64,
                }
            };
            return Ok(Some(Rest { peer: to.rank, operation }));
        };
        // A flag that is put after some data must not overtake it.
        fence(Ordering::Release);
        target.store(data);
        Ok(None)
    }

    #[inline(always)]
    pub(crate) fn begin_get(&self, from: Place, into: &mut [u8]) -> Result<Option<Rest<'static>>> {
        let Some(source) = self.directory.find(from, into.len())? else {
            let (len, into) = (into.len() as u64, private(into.as_mut_ptr()));
            return Ok(Some(Rest {
                peer: from.rank,
                operation: Operation::Get { from: from.address(), into, len },
            }));
        };
        // SAFETY: both ranges are valid for this length.
        unsafe { std::ptr::copy(source.start, into.as_mut_ptr(), into.len()) };
        fence(Ordering::Acquire);
        Ok(None)
    }

    #[inline]
    pub(crate) fn begin_copy<T>(
        &self,
        from: GlobalPtr<T>,
        to: GlobalPtr<T>,
        count: usize,
    ) -> Result<Option<Rest<'static>>> {
        let (from, to, len) = (from.place, to.place, count.saturating_mul(size_of::<T>()));
        let ends = (self.directory.find(from, len)?, self.directory.find(to, len)?);
        if from.rank != self.rank() && to.rank != self.rank() {
            return Err(Cause::ThirdParty { from: from.rank, to: to.rank }.into());
        }
        let (source, target, len) = (from.address(), to.address(), len as u64);
        Ok(Some(match ends {
            (Some(source), Some(target)) => {
                fence(Ordering::Release);
                // SAFETY: both ranges are valid for this length.
                unsafe { std::ptr::copy(source.start, target.start, source.len) };
                fence(Ordering::Acquire);
                return Ok(None);
            }
            (Some(_), None) => {
                Rest { peer: to.rank, operation: Operation::Put { to: target, from: source, len } }
            }
            (None, _) => Rest {
                peer: from.rank,
                operation: Operation::Get { from: source, into: target, len },
            },
        }))
    }

    #[inline(always)]
    pub(crate) fn begin_atomic(
        &self,
        at: Place,
        op: Atomic,
        earlier: &mut u64,
    ) -> Result<Option<Rest<'static>>> {
        let word = self.directory.find(at, 8)?;
        if at.offset % 8 != 0 {
            return Err(Cause::Misaligned { offset: at.offset }.into());
        }
        let Some(word) = word else {
            let into = private(std::ptr::from_mut(earlier).cast());
            return Ok(Some(Rest {
                peer: at.rank,
                operation: Operation::Atomic { at: at.address(), op, into },
            }));
        };
        // SAFETY: the word is mapped.
        *earlier = unsafe { Extent::atomic(word.start, op) }.map_err(refused)?;
        Ok(None)
    }

    /// Hands `rest` to the core, waiting for room if need be.
    ///
    /// # Safety
    ///
    /// The buffer that it names is left alone until `tag` completes, or the job is poisoned.
    #[inline(always)]
    pub(crate) unsafe fn post(&self, rest: Rest, tag: Tag) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.command(rest.peer, Command::Post(rest.operation), tag) }
    }

    /// Posts an operation that names no buffer.
    pub(crate) fn post_plain(&self, peer: Rank, operation: Operation, tag: Tag) -> Result<()> {
        assert!(matches!(operation, Operation::Barrier));
        // SAFETY: a barrier names no buffer.
        unsafe { self.command(peer, Command::Post(operation), tag) }
    }

    /// Tells the core of a segment of this rank, which stays mapped until it is told of another.
    pub(crate) fn introduce(&self, at: Address, extent: Option<Extent>) -> Result<()> {
        // SAFETY: `attach` keeps the mapping for good, or withdraws it first.
        let offloaded =
            self.with(|runtime| unsafe { runtime.router.remote.set_segment(at.segment, extent) });
        let Some(Extent { len, .. }) = extent.filter(|_| offloaded) else { return Ok(()) };
        // SAFETY: it names no buffer.
        self.run_remote(|tag| unsafe {
            self.command(self.rank(), Command::Attach { at, len }, tag)
        })
    }

    /// # Safety
    ///
    /// As for `post`.
    #[inline(always)]
    unsafe fn command(&self, peer: Rank, mut command: Command, tag: Tag) -> Result<()> {
        // SAFETY: the caller's promise.
        match self.with(|runtime| unsafe { runtime.router.remote.post(peer, &mut command, tag) }) {
            Some(outcome) => outcome,
            // SAFETY: the caller's promise.
            None => unsafe { self.command_when_room(peer, command, tag) },
        }
    }

    /// # Safety
    ///
    /// As for `post`.
    #[inline(never)]
    unsafe fn command_when_room(&self, peer: Rank, mut command: Command, tag: Tag) -> Result<()> {
        self.wait(Wake::Rung, || {
            // SAFETY: the caller's promise.
            self.with(|it| unsafe { it.router.remote.post(peer, &mut command, tag) })
        })
    }
}
