//! The end of a job, for all the ranks that are left.

use hydrant_boot::Bootstrap;

use crate::failure::Answer;
use crate::launcher::Launcher;
use crate::runtime::Tag;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, Job, Result};

/// Without all ranks the counts of messages cannot add up. It then takes a round to deliver the
/// requests, one to handle them, and one to handle their replies.
const ROUNDS_AFTER_LOSSES: u32 = 3;

impl Job {
    /// Waits until every rank has called it, every operation has finished and every message has
    /// been handled. *Collective* over the ranks that have not died or left.
    ///
    /// A rank that exits without it, or [`leave`](Self::leave), counts as having died.
    ///
    /// # Errors
    ///
    /// Another rank made a different collective call, or the time ran out; either ends this rank's
    /// part in the job. Or, with the job finished: [`LongsDropped`](Cause::LongsDropped), or the
    /// members of a team disagreed on a collective and no call on this rank has said so.
    pub fn finish(self) -> Result<()> {
        self.with(|runtime| {
            runtime.router.remote.tags.adopt_forgotten(None);
            runtime.router.remote.retire();
        })?;
        self.flush()?;
        self.wait(Want::Operations, Wake::Rung, || {
            self.with(|it| it.router.remote.tags.is_done(Tag::ABANDONED).then_some(()))
        })?;
        let mut launcher = self.launcher()?;
        let mut records = Vec::new();
        if self.settle_messages(&mut launcher)?.is_some_and(|balance| balance != 0) {
            let own = self.with(|runtime| runtime.router.remote.collectives.records())?;
            records = launcher.exchange(&self, "finish", &own)?;
        }
        launcher.hang_up(Bootstrap::leave);
        self.with(|runtime| runtime.router.remote.audit(self.rank(), &records))??;
        match self.with(|runtime| runtime.handlers.longs_dropped)? {
            0 => Ok(()),
            count => Err(Cause::LongsDropped { count }.into()),
        }
    }

    /// Waits until every message is handled. If all ranks are there, it gives their teams' balance.
    fn settle_messages(&self, launcher: &mut Launcher) -> Result<Option<u64>> {
        let mut rounds = 0;
        // No requests are sent from here on, so once all are handled the replies' count is final.
        loop {
            let counts = self.with(|runtime| {
                let [requests, replies] = runtime.unhandled();
                [requests, replies, runtime.router.remote.collectives.balance()]
            })?;
            let answers = launcher.roll_call(self, "finish", Answer::Finishing(counts))?;
            let counts_of =
                |answer| if let Answer::Finishing(it) = answer { Some(it) } else { None };
            let all: Option<Vec<_>> = answers.into_iter().flatten().map(counts_of).collect();
            let Some(all) = all else { continue };
            let sum = |index: usize| all.iter().fold(0, |sum: u64, it| sum.wrapping_add(it[index]));
            if all.len() < self.ranks() as usize {
                if rounds == ROUNDS_AFTER_LOSSES {
                    return Ok(None);
                }
                self.handle_all()?;
                rounds += 1;
            // Calls that were passed on are counted in 32 bits.
            } else if sum(0) as u32 == 0 && sum(1) == 0 {
                return Ok(Some(sum(2)));
            }
        }
    }

    /// Handles what this rank's core has received, and waits until what it has sent is delivered.
    fn handle_all(&self) -> Result<()> {
        loop {
            let before = self.with(|runtime| {
                runtime.router.remote.forget_drain();
                runtime.handlers.handled
            })?;
            self.flush()?;
            self.wait(Want::Delivery, Wake::Rung, || {
                self.with(|it| it.router.remote.is_drained().then_some(()))
            })?;
            let turn = self.turn(true)?;
            if !turn.backed_up && self.with(|runtime| runtime.handlers.handled)? == before {
                return Ok(());
            }
        }
    }
}
