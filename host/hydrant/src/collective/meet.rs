//! Making a team with no parent, which needs nothing from ranks outside it.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use hydrant_boot::Call;
use hydrant_core::collective::mix;

use super::split::{check_list, too_many_teams};
use crate::runtime::Runtime;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, Job, Rank, Result, Team};

/// What is kept for each list that a team has been made of.
#[derive(Clone, Copy, Default)]
pub(crate) struct Founding {
    /// How many times, which tells its teams apart.
    count: u64,
    /// While a call is to be repeated: the slot that it has reserved, if there was one.
    unfinished: Option<Option<u16>>,
}

pub(crate) type Foundings = HashMap<u64, Founding>;

impl Job {
    /// Makes a team of these ranks, in this order. *Collective* over them alone, with the same list.
    ///
    /// Other ranks need not call it, and may be dead. Different lists need no order among them. It
    /// goes through the launcher, so [`Team::split`] is quicker for making many teams.
    ///
    /// # Errors
    ///
    /// The list lacks this rank, repeats one or has an unknown one. All members fail if one of them
    /// has died or left, or is in [`MAX_TEAMS`](crate::MAX_TEAMS) already.
    pub fn team(&self, ranks: &[Rank]) -> Result<Team<'_>> {
        check_list("team", ranks, self.ranks())?;
        if !ranks.contains(&self.rank()) {
            return Err(Cause::Arguments("team: this rank is not in the list".into()).into());
        }
        let list = ranks.iter().fold(u64::MAX, |hash, &rank| mix(hash, rank.into()));
        let Founding { count, unfinished } = *self.foundings().entry(list).or_default();
        let id = mix(list, count);
        // The launcher would keep a meeting that can never be full.
        if unfinished.is_none() {
            ranks.iter().try_for_each(|&rank| self.directory.check_present(rank))?;
        }
        let slot = unfinished.map_or_else(|| self.come_to(id, ranks), Ok)?;
        self.foundings().insert(list, Founding { count, unfinished: Some(slot) });
        let outcome = match &self.line {
            Some(line) => {
                self.wait(Want::Meeting, Wake::Rung, || Ok(line.outcome_of(id, ranks)))?
            }
            None => Ok(true),
        };
        self.foundings().insert(list, Founding { count: count + 1, unfinished: None });
        if let (Ok(true), Some(slot)) = (&outcome, slot) {
            self.with(Runtime::shut_out_the_lost)?;
            return Ok(self.world().child(slot, id, ranks.into()));
        }
        self.with(|it| slot.into_iter().for_each(|slot| it.router.remote.forget_team(slot)))?;
        Err(outcome.err().unwrap_or_else(too_many_teams))
    }

    /// Nobody may send on a team before all its members' cores know it.
    fn come_to(&self, id: u64, ranks: &[Rank]) -> Result<Option<u16>> {
        let me = ranks.iter().take_while(|&&rank| rank != self.rank()).count() as Rank;
        let slot = self.with(|runtime| {
            let remote = &mut runtime.router.remote;
            let slot = remote.collectives.reserve_team()?;
            remote.open_team(slot, id, ranks, me, &self.policy.plan);
            remote.wait_for_orders();
            Some(slot)
        })?;
        let call = Call::Meet { id, size: ranks.len() as u32, is_able: slot.is_some() };
        self.line.iter().for_each(|line| line.call(&call));
        Ok(slot)
    }

    fn foundings(&self) -> MutexGuard<'_, Foundings> {
        self.foundings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
