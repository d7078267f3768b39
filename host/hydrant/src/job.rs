//! A rank's place in its job: joining, waiting and finishing.

use std::cell::RefCell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::atomic::{Ordering, fence};

use hydrant_boot::Scope as Among;
use hydrant_core::Operation;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::directory::Directory;
use crate::error::{from_boot, setup};
use crate::runtime::{Runtime, Tag, Wake};
use crate::{Counters, Rank, Result, startup};

/// This process's membership of a job, through which it does all its communication.
///
/// It stays on the thread that joined. Calls marked *collective* must be made by every rank, in
/// the same order. After a panic in a handler or a [`scope`](Self::scope), further calls panic.
pub struct Job {
    pub(crate) directory: Directory,
    runtime: RefCell<Runtime>,
}

impl Job {
    /// Joins the job that `hydrant run` started, or else makes a job of one rank. *Collective.*
    ///
    /// # Errors
    ///
    /// A `HYDRANT_*` variable is wrong, the link cannot be had, or the rank has joined before.
    pub fn join() -> Result<Self> {
        let (directory, runtime) = startup::join()?;
        Ok(Self { directory, runtime: RefCell::new(runtime) })
    }

    /// This process's number, from zero.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.directory.rank
    }

    /// How many ranks the job has.
    #[inline]
    pub fn ranks(&self) -> u32 {
        self.directory.ranks
    }

    /// Runs the handlers of messages that have arrived, and sends what is batched. Never waits.
    #[inline]
    pub fn poll(&self) {
        self.with(|runtime| {
            runtime.router.remote.note_delay();
            runtime.poll(&self.directory)
        });
    }

    /// Polls until `condition` holds.
    ///
    /// A long wait sleeps. A message wakes it at once; a change made by another rank's put, or by
    /// anything else, is noticed within an eighth of the time waited, and 10 ms at most.
    #[inline]
    pub fn wait_until(&self, mut condition: impl FnMut() -> bool) {
        self.with(|runtime| runtime.router.remote.flush());
        if !condition() {
            self.wait(Wake::Looking, || condition().then_some(()));
        }
    }

    /// Waits until every rank has called it. *Collective.*
    ///
    /// What any rank had stored or finished putting before is visible to all after. It does not
    /// wait for messages to be handled, nor for transfers that are still under way.
    #[inline]
    pub fn barrier(&self) {
        if self.with(|runtime| runtime.router.arrive_locally()) {
            let open =
                || self.with(|runtime| runtime.router.neighbourhood.leave_if_open().then_some(()));
            open().unwrap_or_else(|| self.wait(Wake::Rung, open));
        } else {
            fence(Ordering::Release);
            let done = self.run_remote(|tag| self.post_plain(self.rank(), Operation::Barrier, tag));
            done.expect("a barrier names nothing that could be refused");
        }
    }

    /// What this rank's core has sent, repeated and dropped. Shared memory counts for nothing.
    pub fn counters(&self) -> Counters {
        self.with(|runtime| runtime.counters())
    }

    /// Waits until every rank has called it and every message has been handled. *Collective.*
    ///
    /// A rank that exits without it fails the job, since others may still need that rank.
    ///
    /// # Errors
    ///
    /// Another rank made a different collective call.
    pub fn finish(self) -> Result<()> {
        // No requests are sent from here on, so once all are handled the replies' count is final.
        loop {
            let all = self.exchange("finish", &self.with(|runtime| runtime.unhandled()))?;
            let balanced =
                |class: usize| all.iter().fold(0, |sum: u64, it| sum.wrapping_add(it[class])) == 0;
            if balanced(0) && balanced(1) {
                self.runtime.into_inner().boot.leave();
                return Ok(());
            }
        }
    }

    /// Gives every rank's `value` to every rank, through the launcher, and polls meanwhile.
    pub(crate) fn exchange<T: Serialize + DeserializeOwned>(
        &self,
        label: &str,
        value: &T,
    ) -> Result<Vec<T>> {
        let bytes = postcard::to_stdvec(value).map_err(setup)?;
        self.with(|runtime| runtime.boot.begin(Among::Ranks, label, &bytes)).map_err(from_boot)?;
        let all =
            self.wait(Wake::Launcher, || self.with(|runtime| runtime.boot.poll().transpose()));
        all.map_err(from_boot)?
            .iter()
            .map(|bytes| postcard::from_bytes(bytes).map_err(setup))
            .collect()
    }

    /// Borrows the runtime. A panic leaves it borrowed for good, so that no operation in flight
    /// ever touches a buffer that unwinding has freed.
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Runtime) -> R) -> R {
        let Ok(runtime) = self.runtime.try_borrow_mut() else { unusable() };
        let mut runtime = ManuallyDrop::new(runtime);
        let result = work(&mut runtime);
        drop(ManuallyDrop::into_inner(runtime));
        result
    }

    /// Makes sure that the runtime never runs again.
    pub(crate) fn poison(&self) {
        std::mem::forget(self.runtime.try_borrow_mut());
    }

    /// Polls, at least once, until `ready` gives something.
    #[inline(always)]
    pub(crate) fn wait<R>(&self, wake: Wake, mut ready: impl FnMut() -> Option<R>) -> R {
        self.with(|runtime| runtime.router.remote.note_delay());
        loop {
            let moved = self.with(
                #[inline(always)]
                |runtime| runtime.poll(&self.directory),
            );
            if let Some(result) = ready() {
                self.with(|runtime| runtime.idle.reset());
                return result;
            }
            self.with(|runtime| runtime.pause(moved, wake));
        }
    }

    /// Waits for everything under `tag`, and frees it.
    #[inline]
    pub(crate) fn complete(&self, tag: Tag) -> Result<()> {
        // It may be done already, as a barrier can be, while others wait for what it sent.
        self.with(|runtime| runtime.router.remote.flush());
        let outcome = || self.with(|runtime| runtime.router.remote.close_if_done(tag));
        outcome().unwrap_or_else(|| self.wait(Wake::Rung, outcome))
    }

    /// Posts under the tag that is kept for blocking calls, and waits.
    #[inline(always)]
    pub(crate) fn run_remote(&self, post: impl FnOnce(Tag) -> Result<()>) -> Result<()> {
        let posted = post(Tag::BLOCKING);
        self.complete(Tag::BLOCKING).and(posted)
    }
}

#[cold]
fn unusable() -> ! {
    panic!(
        "the job was called from one of its own handlers, or after a panic in a handler or a scope"
    )
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("rank", &self.rank()).field("ranks", &self.ranks()).finish()
    }
}
