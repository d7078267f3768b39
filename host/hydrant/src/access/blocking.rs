//! One-sided calls that wait.

use hydrant_core::shared::command::Command;
use hydrant_offload::{Kick, LockError};
use zerocopy::IntoBytes;

use super::{Posting, Rest};
use crate::runtime::{Runtime, Tag, is_memory_exposed};
use crate::wait::Wake;
use crate::witness::Want;
use crate::{GlobalPtr, Job, Number, Op, Plain, Result};

impl Job {
    /// Copies `data` to `to`, and waits until it is visible there.
    ///
    /// # Errors
    ///
    /// Here and in the other one-sided calls: the rank or the segment is unknown, or the range
    /// leaves the segment.
    #[inline(always)]
    pub fn put<T: Plain>(&self, to: GlobalPtr<T>, data: &[T]) -> Result<()> {
        // SAFETY: `data` is borrowed for the call.
        unsafe { self.conclude(self.begin_put(to.place, data.as_bytes())?) }
    }

    /// Fills `into` from `from`.
    #[inline(always)]
    pub fn get<T: Plain>(&self, from: GlobalPtr<T>, into: &mut [T]) -> Result<()> {
        // SAFETY: `into` is borrowed for the call.
        unsafe { self.conclude(self.begin_get(from.place, into.as_mut_bytes())?) }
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
    /// The two ranges may overlap unless they are in bound memory.
    #[inline]
    pub fn copy<T: Plain>(&self, from: GlobalPtr<T>, to: GlobalPtr<T>, count: usize) -> Result<()> {
        // SAFETY: it names no buffer.
        unsafe {
            self.conclude(self.begin_copy(
                from.place,
                to.place,
                count.saturating_mul(size_of::<T>()),
            )?)
        }
    }

    /// Does `op` to the word at `at`, and returns what it was.
    ///
    /// # Errors
    ///
    /// Also, the word is not aligned to its size, or `op` is bitwise and the word a float.
    #[inline(always)]
    pub fn fetch<T: Number>(&self, at: GlobalPtr<T>, op: Op<T>) -> Result<T> {
        let mut earlier = T::new_zeroed();
        // SAFETY: `earlier` outlives the call.
        unsafe {
            self.conclude(self.begin_atomic(
                at.place,
                op.lower()?,
                Some(earlier.as_mut_bytes()),
            )?)?
        };
        Ok(earlier)
    }

    /// Does `op` to the word at `at`, and waits until that is visible.
    #[inline(always)]
    pub fn update<T: Number>(&self, at: GlobalPtr<T>, op: Op<T>) -> Result<()> {
        // SAFETY: it names no buffer.
        unsafe { self.conclude(self.begin_atomic(at.place, op.lower()?, None)?) }
    }

    /// [`fetch`](Self::fetch) with [`Op::Add`].
    #[inline]
    pub fn fetch_add<T: Number>(&self, at: GlobalPtr<T>, addend: T) -> Result<T> {
        self.fetch(at, Op::Add(addend))
    }

    /// [`fetch`](Self::fetch) with [`Op::CompareSwap`].
    #[inline]
    pub fn compare_swap<T: Number>(&self, at: GlobalPtr<T>, expected: T, new: T) -> Result<T> {
        self.fetch(at, Op::CompareSwap { expected, new })
    }

    /// # Safety
    ///
    /// The buffer that `rest` names stays valid during the call.
    #[inline(always)]
    pub(super) unsafe fn conclude(&self, rest: Option<Rest>) -> Result<()> {
        // SAFETY: the caller's promise.
        rest.map_or(Ok(()), |rest| unsafe { self.conclude_remote(rest) })
    }

    /// # Safety
    ///
    /// As for `conclude`.
    #[inline(never)]
    unsafe fn conclude_remote(&self, rest: Rest) -> Result<()> {
        // SAFETY: `blocking` ends only with the tag done or released, or the job poisoned.
        self.blocking(|posting| unsafe { posting.post(Some(rest)) })
    }

    /// Has this rank's core carry out a command that is no operation, and waits for that.
    pub(crate) fn tell_core(&self, command: Command) -> Result<()> {
        debug_assert!(!matches!(command, Command::Post(_)));
        // SAFETY: only an operation names a buffer.
        self.blocking(|posting| unsafe { posting.command(self.rank(), command) })
    }

    /// Posts under a tag of its own, and waits for that.
    #[inline(always)]
    pub(crate) fn blocking(&self, post: impl FnOnce(&mut Posting) -> Result<()>) -> Result<()> {
        self.under_tag(|tag| post(&mut Posting::new(self, tag)))
    }

    /// Runs `work` with a new tag. However this ends, nothing under the tag uses a buffer afterwards.
    #[inline(always)]
    pub(crate) fn under_tag<R>(&self, work: impl FnOnce(Tag) -> Result<R>) -> Result<R> {
        let tag = self.with(|runtime| runtime.router.remote.tags.open(None))??;
        let unfinished = Release { job: self, tag };
        let result = work(tag);
        let outcome = self.settle(tag, true)?;
        std::mem::forget(unfinished);
        result.and_then(|value| outcome.map(|()| value))
    }

    /// Waits for everything under `tag`, and gives its outcome. If it is to `close`, so is
    /// whatever was split from it and forgotten.
    #[inline(never)]
    pub(crate) fn settle(&self, tag: Tag, close: bool) -> Result<Result<()>> {
        let outcome = |flush: bool| {
            self.with(|runtime| {
                let remote = &mut runtime.router.remote;
                if flush {
                    remote.flush();
                }
                if close { remote.tags.close_if_done(tag) } else { remote.tags.take_outcome(tag) }
            })
        };
        outcome(true)?
            .map_or_else(|| self.wait(Want::Operations, Wake::Rung, || outcome(false)), Ok)
    }
}

/// Takes a tag's buffers away from its operations, after a timeout or in a panic.
struct Release<'a> {
    job: &'a Job,
    tag: Tag,
}

impl Drop for Release<'_> {
    #[cold]
    fn drop(&mut self) {
        // SAFETY: the buffers are still valid, since the call that borrowed them has not ended.
        let release = |runtime: &mut Runtime| unsafe { runtime.router.remote.release(self.tag) };
        let outcome = self.job.shared.runtime.with(release);
        if outcome.is_err() && is_memory_exposed() {
            eprintln!("hydrant: the job is poisoned while its engine uses borrowed buffers");
            std::process::abort();
        }
        // With a draft still open on this thread, the one way left is that nothing runs again.
        if outcome == Err(LockError::Reentered) {
            self.job.shared.runtime.poison();
            self.job.shared.kicker.kick();
        }
    }
}
