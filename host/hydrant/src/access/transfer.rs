//! Non-blocking access with owned buffers.

use std::fmt;
use std::mem::{self, ManuallyDrop};

use zerocopy::IntoBytes;

use super::{Posting, Rest};
use crate::runtime::{Goal, Tag};
use crate::{Event, GlobalPtr, Job, Plain, Result};

/// A put or a get that is under way. It owns its buffer, and [`wait`](Self::wait) gives it back.
///
/// One that is dropped goes on, and its buffer is freed some time after it has finished.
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
#[must_use = "nothing says when a dropped transfer has finished"]
pub struct Transfer<'job, T: Plain> {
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
        let tag = *tag.insert(self.with(|runtime| runtime.router.remote.tags.open(None))??);
        // SAFETY: the buffer is on the heap, and is neither shown nor freed before the tag is done.
        unsafe { Posting::new(self, tag).post(Some(rest)) }
    }
}

/// A transfer that has been put aside, where it cannot borrow its job.
pub(crate) struct Shelved<T> {
    tag: Option<Tag>,
    buffer: Vec<T>,
}

impl<'job, T: Plain> Transfer<'job, T> {
    /// The job keeps the result, and so drops it only once its core can no longer run.
    pub(crate) fn shelve(mut self) -> Shelved<T> {
        Shelved { tag: self.tag.take(), buffer: mem::take(&mut self.buffer) }
    }

    pub(crate) fn resume(job: &'job Job, Shelved { tag, buffer }: Shelved<T>) -> Self {
        Self { job, tag, buffer }
    }

    /// Happens when it has finished. Unlike [`wait`](Self::wait), a wait for this can be repeated.
    pub fn event(&self) -> Event<'_> {
        Event { job: self.job, tag: self.tag, goal: Goal::Finished }
    }

    /// Polls once, and says whether it has finished.
    pub fn test(&self) -> Result<bool> {
        self.event().test()
    }

    /// Waits for it to finish, and returns the buffer.
    pub fn wait(mut self) -> Result<Vec<T>> {
        let outcome = self.tag.map_or(Ok(Ok(())), |tag| self.job.settle(tag, true))?;
        self.tag = None;
        outcome.map(|()| mem::take(&mut self.buffer))
    }
}

impl<T: Plain> Drop for Transfer<'_, T> {
    fn drop(&mut self) {
        let Some(tag) = self.tag else { return };
        // If the runtime cannot be told, as in a handler, the buffer has to be leaked.
        let buffer = ManuallyDrop::new(mem::take(&mut self.buffer));
        let _ = self.job.with(|runtime| {
            let (tags, buffer) =
                (&mut runtime.router.remote.tags, ManuallyDrop::into_inner(buffer));
            if !tags.is_done(tag) {
                tags.keep(tag, Box::new(buffer));
            }
            tags.bequeath(tag, Tag::ABANDONED);
        });
    }
}

impl<T: Plain> fmt::Debug for Transfer<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transfer").field("len", &self.buffer.len()).finish_non_exhaustive()
    }
}
