//! Non-blocking access with owned buffers.

use std::{fmt, mem};

use zerocopy::IntoBytes;

use crate::access::Rest;
use crate::runtime::Tag;
use crate::{GlobalPtr, Job, Plain, Result};

/// A put or a get that is under way. It owns its buffer, and [`wait`](Self::wait) gives it back.
///
/// Dropping it waits too. Forgetting it leaks the buffer, which is why that is safe.
///
/// ```
/// # let job = hydrant::Job::join()?;
/// let table = job.attach::<f64>(1024)?;
/// let put = job.start_put(table.at(0, 0), vec![0.5; 1024])?;
/// // Compute here.
/// let mut buffer = put.wait()?;
/// buffer.fill(0.0);
/// assert_eq!(job.start_get(table.at(0, 0), buffer)?.wait()?, [0.5; 1024]);
/// # Ok::<(), hydrant::Error>(())
/// ```
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<'job, T> {
    job: &'job Job,
    /// `None` once nothing is in flight.
    tag: Option<Tag>,
    buffer: Vec<T>,
}

impl Job {
    /// Starts a [`put`](Self::put) of all of `data`.
    pub fn start_put<T: Plain>(&self, to: GlobalPtr<T>, data: Vec<T>) -> Result<Transfer<'_, T>> {
        let mut transfer = Transfer { job: self, tag: None, buffer: data };
        self.start(&mut transfer.tag, self.begin_put(to.place, transfer.buffer.as_bytes())?)?;
        Ok(transfer)
    }

    /// Starts a [`get`](Self::get) of as many elements as `into` has.
    pub fn start_get<T: Plain>(&self, from: GlobalPtr<T>, into: Vec<T>) -> Result<Transfer<'_, T>> {
        let mut transfer = Transfer { job: self, tag: None, buffer: into };
        self.start(&mut transfer.tag, self.begin_get(from.place, transfer.buffer.as_mut_bytes())?)?;
        Ok(transfer)
    }

    #[inline]
    fn start(&self, tag: &mut Option<Tag>, rest: Option<Rest>) -> Result<()> {
        let Some(rest) = rest else { return Ok(()) };
        let tag = *tag.insert(self.with(|runtime| runtime.router.remote.open())?);
        // SAFETY: the buffer is on the heap, and its transfer neither shows nor frees it before
        // the tag has completed or the job is poisoned.
        unsafe { self.post(rest, tag) }
    }
}

impl<T> Transfer<'_, T> {
    /// Polls once, and says whether [`wait`](Self::wait) would now return at once.
    pub fn test(&self) -> bool {
        self.job.poll();
        self.tag.is_none_or(|tag| self.job.with(|runtime| runtime.router.remote.is_done(tag)))
    }

    /// Waits for it to finish, and returns the buffer.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.settle()?;
        Ok(mem::take(&mut self.buffer))
    }

    fn settle(&mut self) -> Result<()> {
        // If this panics, the tag stays, and `drop` knows that the buffer is still in use.
        let outcome = self.tag.map_or(Ok(()), |tag| self.job.complete(tag));
        self.tag = None;
        outcome
    }
}

impl<T> Drop for Transfer<'_, T> {
    fn drop(&mut self) {
        let buffer = mem::ManuallyDrop::new(mem::take(&mut self.buffer));
        // Waiting while unwinding could take for ever, so the buffer is leaked instead.
        if self.tag.is_none() || !std::thread::panicking() {
            // Whoever wanted the outcome would have called `wait`.
            let _ = self.settle();
            drop(mem::ManuallyDrop::into_inner(buffer));
        }
    }
}

impl<T> fmt::Debug for Transfer<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transfer").field("len", &self.buffer.len()).finish_non_exhaustive()
    }
}
