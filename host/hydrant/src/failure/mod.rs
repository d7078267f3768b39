//! Ranks that die or leave, and how the others go on.

mod listener;
mod roll;
mod watch;

use std::sync::atomic::Ordering::SeqCst;

use hydrant_boot::{Bootstrap, Call};
use hydrant_core::Fate;
use hydrant_core::shared::Household;

pub(crate) use self::listener::{Caller, Line, Listener};
pub(crate) use self::roll::Answer;
use crate::runtime::Runtime;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, Job, Rank, Result};

impl Job {
    /// The ranks that are known to have died, in order. The list grows by itself, with no poll.
    ///
    /// A death ends the job unless that [`survives_deaths`](Self::survives_deaths). Whatever depends
    /// on the rank then fails with [`Cause::Dead`], and every team that it was in is broken.
    pub fn dead(&self) -> impl Iterator<Item = Rank> {
        (0..self.ranks()).filter(|&rank| self.is_dead(rank))
    }

    /// Whether `rank` is among the [`dead`](Self::dead).
    #[inline]
    pub fn is_dead(&self, rank: Rank) -> bool {
        self.directory.obituary.fate(rank) == Some(Fate::Dead)
    }

    /// Has the launcher kill another rank, and waits until that is known to have died or left.
    ///
    /// # Errors
    ///
    /// The rank is unknown, or is this one.
    pub fn kill(&self, rank: Rank) -> Result<()> {
        self.directory.check_rank(rank)?;
        self.check_callable()?;
        let line = self.line.as_ref().filter(|_| rank != self.rank());
        line.ok_or_else(|| Cause::Arguments("a rank cannot kill itself".into()))?
            .call(&Call::Kill(rank));
        self.wait(Want::Death(rank), Wake::Rung, || {
            Ok(self.directory.obituary.fate(rank).map(drop))
        })
    }

    /// In place of [`finish`](Self::finish), for a rank that goes while others may not. It waits for
    /// no other rank's program, only for all that this one has sent to be delivered.
    ///
    /// That is no failure, and writes to it that are under way count as done. What needs an answer
    /// from it, or its memory, fails with [`Cause::Left`]; so do its own calls but
    /// [`delete`](Self::delete). It does not wait for its own gets or collectives, and a passive
    /// message that has not been received is lost. After a timeout it is still in the job.
    pub fn leave(&self) -> Result<()> {
        if self.has_left.load(SeqCst) {
            return Ok(());
        }
        self.flush()?;
        let begin = || self.with(|it| it.router.remote.begin_flush().then_some(()));
        self.wait(Want::Delivery, Wake::Unknown, begin)?;
        let close = |runtime: &mut Runtime| {
            runtime.router.remote.is_flushed().then(|| {
                runtime.router.remote.close();
                self.has_left.store(true, SeqCst);
                self.shared.runtime.poison();
            })
        };
        self.wait(Want::Delivery, Wake::Rung, || self.with(close))?;
        self.shared.wake_all();
        self.launcher_regardless().hang_up(Bootstrap::depart);
        Ok(())
    }
}
