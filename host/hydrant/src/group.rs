//! Operations that are waited for together.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::access::Posting;
use crate::cell::Mapped;
use crate::directory::Shortcut;
use crate::pointer::Place;
use crate::runtime::{Goal, Tag};
use crate::{Error, Event, Job, Result};

/// Starts operations, which overlap with each other and with whatever the caller does next.
///
/// | Made by | Its buffers live for | It ends |
/// |---|---|---|
/// | [`Job::scope`] | the call | with a wait for all that it started |
/// | [`Job::group`], [`Job::queue`] | ever, so use segments and the calls that copy | when dropped; what it started goes on |
/// | [`split`](Self::split) | as long as its parent's | when dropped; its parent waits for the rest |
///
/// A buffer stays borrowed for `'buffers`, so it can be neither freed nor reused while in flight:
///
/// ```compile_fail,E0506
/// # let job = hydrant::Job::join()?;
/// # let table = job.attach::<u8>(4)?;
/// let mut data = [1; 4];
/// job.scope(|group| {
///     group.put(table.at(0, 0), &data)?;
///     data[0] = 2;
///     Ok(())
/// })?;
/// # Ok::<(), hydrant::Error>(())
/// ```
///
/// Any number of operations may be started before a wait: a call that finds no room polls until
/// there is some. Threads can share a group.
pub struct Group<'job, 'buffers> {
    pub(crate) job: &'job Job,
    pub(crate) tag: Tag,
    /// What waits for the rest of it once it is dropped.
    heir: Tag,
    depth: Option<Depth>,
    shortcut: Shortcut<'job>,
    /// Invariant, or a borrow could be shortened to end before the group does.
    buffers: PhantomData<fn(&'buffers ()) -> &'buffers ()>,
}

struct Depth {
    most: u64,
    started: AtomicU64,
    waited: AtomicU64,
}

impl Job {
    /// Runs `work`, which starts any number of operations, and then waits for them all.
    ///
    /// ```
    /// # let job = hydrant::Job::join()?;
    /// let table = job.attach::<u64>(8)?;
    /// let (row, mut old) = ([1, 2, 3], [9; 2]);
    /// job.scope(|group| {
    ///     group.put(table.at(0, 0), &row)?;
    ///     group.write(table.at(0, 3), 4)?;
    ///     group.get(table.at(0, 6), &mut old)
    /// })?;
    /// assert_eq!(table.to_vec()[..4], [1, 2, 3, 4]);
    /// assert_eq!(old, [0, 0]);
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A timeout, or else the error of `work`, or else of an operation. Its buffers are free again either way.
    #[inline]
    pub fn scope<'buffers, R>(
        &self,
        work: impl FnOnce(&Group<'_, 'buffers>) -> Result<R>,
    ) -> Result<R> {
        self.under_tag(|tag| work(&std::mem::ManuallyDrop::new(Group::new(self, tag, tag))))
    }

    /// A group that can be kept, and waited for again and again.
    pub fn group(&self) -> Result<Group<'_, 'static>> {
        Ok(Group::new(
            self,
            self.with(|runtime| runtime.router.remote.tags.open(None))??,
            Tag::ABANDONED,
        ))
    }

    /// A [`group`](Self::group) that takes up to `depth` calls between waits.
    ///
    /// One more gives [`QueueFull`](crate::Cause::QueueFull) at once. A call counts as one, however
    /// many pieces or notifications it has.
    pub fn queue(&self, depth: usize) -> Result<Group<'_, 'static>> {
        let mut queue = self.group()?;
        queue.depth = Some(Depth { most: depth as u64, started: 0.into(), waited: 0.into() });
        // Each of its operations has to be counted.
        queue.shortcut = Shortcut::NONE;
        Ok(queue)
    }
}

impl<'job, 'buffers> Group<'job, 'buffers> {
    #[inline(always)]
    fn new(job: &'job Job, tag: Tag, heir: Tag) -> Self {
        Self {
            job,
            tag,
            heir,
            depth: None,
            shortcut: job.directory.shortcut(),
            buffers: PhantomData,
        }
    }

    /// A group for operations that are to be waited for apart: one, as an explicit event, or
    /// several, as an access region. This group's waits leave them out until it is dropped.
    pub fn split(&self) -> Result<Group<'_, 'buffers>> {
        let tag = self.job.with(|runtime| runtime.router.remote.tags.open(Some(self.tag)))??;
        Ok(Group::new(self.job, tag, self.tag))
    }

    /// Happens when all that it has started is finished: writes are visible at their targets, and
    /// results are here.
    pub fn event(&self) -> Event<'_> {
        Event { job: self.job, tag: Some(self.tag), goal: Goal::Finished }
    }

    /// Happens when this rank's sources of all its puts and copies may be changed.
    pub fn local_event(&self) -> Event<'_> {
        Event { goal: Goal::SourcesFree, ..self.event() }
    }

    /// Waits for its [`event`](Self::event), which is also a fence: nothing started later can
    /// overtake what was started before.
    ///
    /// # Errors
    ///
    /// That of an operation which failed, once. All have ended then too, and a queue is empty.
    pub fn wait(&self) -> Result<()> {
        let started = self.started();
        self.job.settle(self.tag, false).map(|outcome| self.retire(started, outcome))?
    }

    /// Polls once and, if [`wait`](Self::wait) would now return, does what it does.
    pub fn test(&self) -> Result<bool> {
        let started = self.started();
        self.job.poll()?;
        let outcome = self.job.with(|runtime| runtime.router.remote.tags.take_outcome(self.tag))?;
        outcome.map_or(Ok(false), |outcome| self.retire(started, outcome).map(|()| true))
    }

    /// How many calls a queue has taken since it was last waited for. Other groups do not count.
    pub fn queued(&self) -> usize {
        let waited = self.depth.as_ref().map_or(0, |depth| depth.waited.load(Relaxed));
        self.started().saturating_sub(waited) as usize
    }

    fn started(&self) -> u64 {
        self.depth.as_ref().map_or(0, |depth| depth.started.load(Relaxed))
    }

    fn retire(&self, started: u64, outcome: Result<()>) -> Result<()> {
        if let Some(depth) = &self.depth {
            depth.waited.fetch_max(started, Relaxed);
        }
        outcome
    }

    /// Counts one call against a queue's depth, unless it fails having started nothing.
    #[inline(always)]
    pub(crate) fn start(&self, call: impl FnOnce(&mut Posting) -> Result<()>) -> Result<()> {
        self.charge()?;
        let mut posting = Posting::new(self.job, self.tag);
        let outcome = call(&mut posting);
        self.refund(outcome, posting.begun)
    }

    /// A range that this process is known to map, if there is no depth to count against.
    #[inline(always)]
    pub(crate) fn at_hand(&self, place: Place, len: usize) -> Option<Mapped> {
        self.shortcut.find(place, len)?
    }

    #[inline(always)]
    pub(crate) fn charge(&self) -> Result<()> {
        self.depth.as_ref().map_or(Ok(()), Depth::take)
    }

    #[inline(always)]
    pub(crate) fn refund(&self, outcome: Result<()>, begun: bool) -> Result<()> {
        if let (Err(_), Some(depth), false) = (&outcome, &self.depth, begun) {
            depth.give_back();
        }
        outcome
    }
}

impl Depth {
    #[inline(never)]
    fn take(&self) -> Result<()> {
        let next = |started: u64| {
            (started.saturating_sub(self.waited.load(Relaxed)) < self.most).then_some(started + 1)
        };
        self.started.fetch_update(Relaxed, Relaxed, next).map(drop).map_err(|_| Error::QUEUE_FULL)
    }

    #[cold]
    fn give_back(&self) {
        self.started.fetch_sub(1, Relaxed);
    }
}

impl Drop for Group<'_, '_> {
    fn drop(&mut self) {
        // In a handler this fails, and it is then as if the group had been forgotten.
        let _ = self.job.with(|runtime| runtime.router.remote.tags.bequeath(self.tag, self.heir));
    }
}

impl fmt::Debug for Group<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("queued", &self.queued()).finish_non_exhaustive()
    }
}
