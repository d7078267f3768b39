//! Starting a collective, in a group or to wait for it.

use super::Prepared;
use crate::runtime::Tag;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{
    Collective, Group, InPlace, Job, Plain, Rank, Reduction, Result, Source, Target, Team,
};

impl Job {
    /// Hands a collective to the core, waiting for room if need be, and returns its number.
    ///
    /// # Safety
    ///
    /// Its buffers are left alone until the tag is done or released, or the job is poisoned.
    #[inline]
    pub(super) unsafe fn start_collective(&self, prepared: &Prepared, tag: Tag) -> Result<u32> {
        // SAFETY: the caller's promise.
        let attempt = || self.with(|runtime| unsafe { runtime.router.remote.start(prepared, tag) });
        attempt()?.map_or_else(
            || self.wait_for_room(Want::RoomForCollective, Wake::Rung, || Ok((attempt()?, false))),
            Ok,
        )
    }
}

impl<'buffers> Group<'_, 'buffers> {
    /// Starts a collective. Its core runs it from here on, and the group's waits include it.
    ///
    /// # Errors
    ///
    /// As for [`Team::run`]. What other members have done comes with the completion.
    #[inline]
    pub fn collective(&self, team: &Team, collective: Collective<'buffers, '_>) -> Result<()> {
        if !std::ptr::eq(team.job, self.job) {
            return Err(crate::error::setup("the team is another job's"));
        }
        let prepared = Prepared::new(team, &collective)?;
        self.charge()?;
        // SAFETY: the buffers are borrowed until the group's tag is done or released.
        self.refund(unsafe { self.job.start_collective(&prepared, self.tag) }.map(drop), false)
    }
}

impl Team<'_> {
    /// Runs a collective, and waits for this member's part of it.
    ///
    /// # Errors
    ///
    /// [`Arguments`](crate::Cause::Arguments) if the buffers or options do not fit, and then nothing
    /// was started: the others are still waiting, and will take this member's next collective for
    /// this one.
    /// [`Collective`](crate::Cause::Collective) if members disagree, now or before.
    #[inline]
    pub fn run(&self, collective: Collective) -> Result<()> {
        self.run_prepared(&Prepared::new(self, &collective)?, |_| ())
    }

    /// `started` is told the collective's number.
    #[inline]
    pub(super) fn run_prepared(
        &self,
        prepared: &Prepared,
        started: impl FnOnce(u32),
    ) -> Result<()> {
        // SAFETY: the buffers are borrowed for the call, which ends with the tag done or released.
        self.job.under_tag(|tag| unsafe { self.job.start_collective(prepared, tag) }.map(started))
    }

    /// Runs a [`Collective::barrier`].
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.run(Collective::barrier())
    }

    /// Runs a [`Collective::broadcast`] in place.
    #[inline]
    pub fn broadcast<'a, T: Plain>(
        &self,
        root: Rank,
        buffer: impl Into<Target<'a, T>>,
    ) -> Result<()> {
        self.run(Collective::broadcast(root, InPlace, buffer))
    }

    /// Runs a [`Collective::all_reduce`].
    #[inline]
    pub fn all_reduce<'a, T: Plain>(
        &self,
        source: impl Into<Source<'a, T>>,
        target: impl Into<Target<'a, T>>,
        reduction: impl Into<Reduction<T>>,
    ) -> Result<()> {
        self.run(Collective::all_reduce(source, target, reduction))
    }

    /// Runs a [`Collective::gather_all`] of one value from each member.
    pub fn gather_all<T: Plain>(&self, value: T) -> Result<Vec<T>> {
        let mut all = vec![value; self.ranks() as usize];
        self.run(Collective::gather_all(InPlace, &mut all)).map(|()| all)
    }
}
