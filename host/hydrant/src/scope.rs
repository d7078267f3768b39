//! Non-blocking access with borrowed buffers.

use std::marker::PhantomData;

use hydrant_core::Atomic;
use hydrant_core::shared::command::COPY_LIMIT;
use zerocopy::IntoBytes;

use crate::access::Rest;
use crate::runtime::Tag;
use crate::{GlobalPtr, Job, Plain, Result};

/// Starts operations that all finish by the end of a [`Job::scope`].
///
/// Buffers stay borrowed until then, so they can be neither freed nor reused while in flight:
///
/// ```compile_fail,E0506
/// # let job = hydrant::Job::join()?;
/// # let table = job.attach::<u8>(4)?;
/// let mut data = [1; 4];
/// job.scope(|scope| {
///     scope.put(table.at(0, 0), &data)?;
///     data[0] = 2;
///     Ok(())
/// })?;
/// # Ok::<(), hydrant::Error>(())
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    job: &'scope Job,
    tag: Tag,
    /// Invariant, or a borrow could be shortened to end before the scope does.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// Waiting while unwinding could take for ever, so the job stops for good instead.
struct PoisonOnUnwind<'a>(&'a Job);

impl Drop for PoisonOnUnwind<'_> {
    fn drop(&mut self) {
        self.0.poison();
    }
}

impl Job {
    /// Runs `work`, which starts any number of operations, and then waits for them all.
    ///
    /// They overlap with each other and with whatever else `work` does, and small ones share frames.
    ///
    /// ```
    /// # let job = hydrant::Job::join()?;
    /// let table = job.attach::<u64>(8)?;
    /// let (row, mut old) = ([1, 2, 3], [9; 2]);
    /// job.scope(|scope| {
    ///     scope.put(table.at(0, 0), &row)?;
    ///     scope.write(table.at(0, 3), 4)?;
    ///     scope.get(table.at(0, 6), &mut old)
    /// })?;
    /// assert_eq!(table.to_vec()[..4], [1, 2, 3, 4]);
    /// assert_eq!(old, [0, 0]);
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The error of `work`, or else of an operation. All that were started have ended either way.
    #[inline]
    pub fn scope<'env, R>(
        &'env self,
        work: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>,
    ) -> Result<R> {
        let tag = self.with(|runtime| runtime.router.remote.open())?;
        let guard = PoisonOnUnwind(self);
        let result = work(&Scope { job: self, tag, lifetimes: PhantomData });
        let completed = self.complete(tag);
        std::mem::forget(guard);
        result.and_then(|value| completed.map(|()| value))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a [`Job::put`].
    #[inline(always)]
    pub fn put<T: Plain>(&self, to: GlobalPtr<T>, data: &'scope [T]) -> Result<()> {
        self.start(self.job.begin_put(to.place, data.as_bytes())?)
    }

    /// Starts a [`Job::get`].
    #[inline(always)]
    pub fn get<T: Plain>(&self, from: GlobalPtr<T>, into: &'scope mut [T]) -> Result<()> {
        self.start(self.job.begin_get(from.place, into.as_mut_bytes())?)
    }

    /// Starts a [`Job::write`]. An element of over 512 bytes is waited for here.
    #[inline(always)]
    pub fn write<T: Plain>(&self, to: GlobalPtr<T>, value: T) -> Result<()> {
        if size_of::<T>() > COPY_LIMIT {
            return self.job.write(to, value);
        }
        // One this small is copied before `start` returns.
        self.start(self.job.begin_put(to.place, value.as_bytes())?)
    }

    /// Starts a [`Job::copy`]. The source should stay as it is until the scope ends.
    #[inline]
    pub fn copy<T: Plain>(&self, from: GlobalPtr<T>, to: GlobalPtr<T>, count: usize) -> Result<()> {
        self.start(self.job.begin_copy(from, to, count)?)
    }

    /// Starts a [`Job::fetch_add`], whose result goes to `earlier`.
    #[inline]
    pub fn fetch_add(
        &self,
        at: GlobalPtr<u64>,
        addend: u64,
        earlier: &'scope mut u64,
    ) -> Result<()> {
        self.start(self.job.begin_atomic(at.place, Atomic::FetchAdd(addend), earlier)?)
    }

    /// Starts a [`Job::compare_swap`], whose result goes to `earlier`.
    #[inline]
    pub fn compare_swap(
        &self,
        at: GlobalPtr<u64>,
        expected: u64,
        new: u64,
        earlier: &'scope mut u64,
    ) -> Result<()> {
        self.start(self.job.begin_atomic(
            at.place,
            Atomic::CompareSwap { expected, new },
            earlier,
        )?)
    }

    #[inline(always)]
    fn start(&self, rest: Option<Rest>) -> Result<()> {
        // SAFETY: every buffer that outlasts this call is borrowed for `'scope`, which ends only
        // after the tag has completed or the job is poisoned.
        rest.map_or(Ok(()), |rest| unsafe { self.job.post(rest, self.tag) })
    }
}
