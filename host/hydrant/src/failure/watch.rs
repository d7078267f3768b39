//! Waits that end when a member of a team dies. The job's own cannot tell whom they depend on.

use std::ops::Range;

use crate::notices::check_slots;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, Notice, Result, Team};

impl Team<'_> {
    /// As [`Job::wait_notice`](crate::Job::wait_notice), for one that a member is to set.
    ///
    /// # Errors
    ///
    /// Also [`Cause::Dead`], if none is set and a member has died.
    pub fn wait_notice(&self, slots: Range<u32>) -> Result<Notice> {
        check_slots(&slots)?;
        self.wait_unless_dead(Want::Notice(slots.start, slots.end), Wake::Rung, || {
            self.job.first_notice(slots.clone())
        })
    }

    /// As [`Job::wait_until`](crate::Job::wait_until), with the error of [`wait_notice`](Self::wait_notice).
    pub fn wait_until(&self, mut condition: impl FnMut() -> bool) -> Result<()> {
        self.wait_unless_dead(Want::Condition, Wake::Unknown, || condition().then_some(()))
    }

    fn wait_unless_dead<R>(
        &self,
        want: Want,
        wake: Wake,
        mut ready: impl FnMut() -> Option<R>,
    ) -> Result<R> {
        let job = self.job;
        let dead = || job.dead().find(|&rank| self.from_job(rank).is_some());
        let mut look = || match ready() {
            None if !job.directory.obituary.is_empty() => {
                dead().map_or(Ok(None), |rank| Err(Cause::Dead { rank }.into()))
            }
            found => Ok(found),
        };
        job.flush()?;
        look()?.map_or_else(|| job.wait(want, wake, look), Ok)
    }
}
