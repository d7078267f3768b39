//! A rank's place in its job.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hydrant_boot::{Farewell, OnFailure};
use hydrant_core::card::Console;
use hydrant_offload::LockError;
use hydrant_offload::panel::Panel;

use crate::collective::{Foundings, Policy};
use crate::directory::Directory;
use crate::error::locked_out;
use crate::failure::Line;
use crate::helper::Helper;
use crate::household::Shared;
use crate::launcher::Launcher;
use crate::ledger::Ledger;
use crate::passive::Postbox;
use crate::runtime::Runtime;
use crate::wait::Wake;
use crate::witness::{Tracer, Want};
use crate::{Cause, Counters, Error, GlobalPtr, Rank, Result, startup};

/// This process's membership of a job, through which it does all its communication.
///
/// Any number of threads may share it, and one that makes many calls in a row gets a quicker way in. Calls
/// marked *collective* must be made by every rank, in the same order.
///
/// # Errors
///
/// Besides its own errors, any call that sends or waits gives [`InHandler`](crate::Cause::InHandler)
/// in a handler, [`Poisoned`](crate::Cause::Poisoned) once one has panicked, and the errors of
/// [`within`](crate::within) and [`immediate`](crate::immediate).
pub struct Job {
    /// Dropped first, so that no core runs once anything else has gone.
    pub(crate) _helper: Option<Helper>,
    pub(crate) directory: Directory,
    pub(crate) shared: Arc<Shared>,
    pub(crate) launcher: Mutex<Launcher>,
    /// `None` in a job of one rank, unless that is traced. The launcher's drop needs it.
    pub(crate) line: Option<Line>,
    pub(crate) panel: &'static Panel,
    pub(crate) tracer: Option<&'static Tracer>,
    pub(crate) farewell: Farewell,
    pub(crate) policy: Policy,
    pub(crate) ledger: Mutex<Ledger>,
    pub(crate) postbox: Postbox,
    pub(crate) foundings: Mutex<Foundings>,
    pub(crate) has_left: AtomicBool,
    pub(crate) max_medium: usize,
    pub(crate) memory: u64,
    pub(crate) console: Option<Console<'static>>,
}

impl Job {
    /// Joins the job that `hydrant run`, `mpirun` or `srun` started, or else makes a job of one
    /// rank. *Collective.* After `MPI_Init`, the ranks are those of `MPI_COMM_WORLD`.
    ///
    /// # Errors
    ///
    /// A `HYDRANT_*` variable is wrong, the link cannot be had, or the rank has joined before.
    pub fn join() -> Result<Self> {
        startup::join()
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

    /// The ranks that share memory with `rank`, itself among them. There are none if it does not exist.
    pub fn neighbours(&self, rank: Rank) -> Range<Rank> {
        if rank < self.ranks() { self.policy.plan.neighbours(rank) } else { 0..0 }
    }

    /// How many machines the job runs on. They are numbered in the order of their first ranks.
    pub fn hosts(&self) -> u32 {
        self.policy.plan.hosts().count()
    }

    /// The machine that `rank` runs on, if there is such a rank.
    pub fn host_of(&self, rank: Rank) -> Option<u32> {
        (rank < self.ranks()).then(|| self.policy.plan.hosts().of_rank(rank))
    }

    /// The ranks on a machine, in order, whether or not they share memory.
    pub fn ranks_on(&self, host: u32) -> impl Iterator<Item = Rank> {
        (0..self.ranks()).filter(move |&rank| self.host_of(rank) == Some(host))
    }

    /// Where `count` elements at `start` are in this process, if they are in a segment of a
    /// neighbour and not in bound memory. The addresses stay valid for good, on the terms of
    /// [`Segment::as_ptr`](crate::Segment::as_ptr).
    pub fn mapping<T>(&self, start: GlobalPtr<T>, count: usize) -> Result<Option<*mut T>> {
        let found = self.directory.find(start.place, count.saturating_mul(size_of::<T>()))?;
        Ok(found.map(|range| range.start.cast()))
    }

    /// Whether the job has more ranks and engine cores than processors, so that a wait should yield.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.policy.crowded
    }

    /// Whether the job goes on when a rank dies, as it does with `--on-failure continue`.
    pub fn survives_deaths(&self) -> bool {
        self.policy.plan.settings().on_failure == OnFailure::Continue
    }

    /// The bytes of memory that a host's segments have to fit: the machine's, or its cgroup's. It is
    /// the least of any rank's when they joined, so all get the same.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// The most bytes in a Medium or a Long reply: [`MAX_MEDIUM`](crate::MAX_MEDIUM), or up to
    /// 64 KiB with `--max-medium`.
    pub fn max_medium(&self) -> usize {
        self.max_medium
    }

    /// The most collectives that this rank has under way: [`MAX_COLLECTIVES`](crate::MAX_COLLECTIVES),
    /// or 256 on firmware.
    pub fn max_collectives(&self) -> usize {
        self.policy.plan.limits(self.rank()).collectives.into()
    }

    /// Runs the handlers of messages that have arrived, and sends what is batched. Never waits.
    #[inline]
    pub fn poll(&self) -> Result<()> {
        self.turn(true).map(drop)
    }

    /// Polls until `condition` holds.
    ///
    /// A long wait sleeps. A message wakes it at once; a change made by another rank's put, or by
    /// anything else, is noticed within an eighth of the time waited, and 10 ms at most.
    #[inline]
    pub fn wait_until(&self, mut condition: impl FnMut() -> bool) -> Result<()> {
        self.flush()?;
        if condition() {
            Ok(())
        } else {
            self.wait(
                Want::Condition,
                Wake::Unknown,
                #[inline(always)]
                || Ok(condition().then_some(())),
            )
        }
    }

    /// Waits until every rank has called it. *Collective.*
    ///
    /// What any rank had stored or finished putting before is visible to all after. It does not
    /// wait for messages to be handled, nor for operations that are still under way. Threads that
    /// call it at the same time, like a call after a timeout, join the barrier that is running.
    ///
    /// # Errors
    ///
    /// Another rank has started a collective on the [`world`](Self::world) instead, or that is broken.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        hydrant_core::shared::direct::before_put();
        let number = self.with(
            #[inline(always)]
            |runtime| runtime.enter_barrier(),
        )??;
        let passed = || {
            self.with(
                #[inline(always)]
                |runtime| runtime.has_passed(number).map(|passed| passed.then_some(())),
            )?
        };
        passed()?.map_or_else(|| self.wait(Want::Barrier, Wake::Rung, passed), Ok)
    }

    /// What this rank's core has sent, repeated and dropped. Loads and stores count for nothing.
    pub fn counters(&self) -> Result<Counters> {
        self.with(|runtime| runtime.counters())
    }

    /// Takes a turn with the runtime.
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Runtime) -> R) -> Result<R> {
        self.shared.runtime.with(work).map_err(|error| self.locked_out(error))
    }

    /// Leaving shuts the runtime as a panic does.
    #[cold]
    pub(crate) fn locked_out(&self, error: LockError) -> Error {
        match self.has_left.load(Ordering::SeqCst) {
            true => Cause::Left { rank: self.rank() }.into(),
            false => locked_out(error),
        }
    }

    /// Fails in a handler, and once the job is poisoned.
    #[inline(always)]
    pub(crate) fn check_callable(&self) -> Result<()> {
        self.with(|_| ())
    }

    /// Sends what is batched.
    #[inline(always)]
    pub(crate) fn flush(&self) -> Result<()> {
        self.with(
            #[inline(always)]
            |runtime| runtime.router.remote.flush(),
        )
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("rank", &self.rank()).field("ranks", &self.ranks()).finish()
    }
}
