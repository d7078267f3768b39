//! Collectives whose teams have lost a member.
//!
//! A death breaks every team that the rank was in, at once. One that has left had finished its part
//! of some collectives, and those go on; the first that turns out to wait for it breaks the team.

use super::Collectives;
use super::run::State;
use crate::collective::{Ticket, Verdict};
use crate::protocol::{Core, Fate};
use crate::{Memory, Rank};

impl Collectives<'_> {
    pub fn lose(&mut self, peer: Rank, fate: Fate, memory: &impl Memory) {
        (self.has_losses, self.has_heard_all) = (true, false);
        if fate == Fate::Dead {
            for slot in 0..self.teams.len() {
                self.break_if_dead(slot, |rank| rank == peer, memory);
            }
            self.credits.close(peer);
        }
    }

    pub(super) fn break_if_dead(
        &mut self,
        slot: u16,
        is_dead: impl Fn(Rank) -> bool,
        memory: &impl Memory,
    ) {
        let Some(team) = self.teams.get_open(slot).filter(|it| it.verdict.is_none()) else {
            return;
        };
        let (roster, sequence) = (team.roster, team.next);
        let mut ranks = (0..roster.ranks).map(|member| roster.rank_of(member, memory));
        if let Some(dead) = ranks.find(|&rank| is_dead(rank)) {
            self.condemn(slot, Verdict::of_loss(dead, Fate::Dead, sequence));
            // Every member hears of a death by itself.
            self.teams.end_alarm(slot);
        }
    }

    /// For a collective that has stalled.
    pub(super) fn break_if_deserted(&mut self, ticket: Ticket, core: &Core) {
        let run = &self.runs[ticket];
        let awaited = [
            run.taking.is_awaiting().then_some(run.taking.peer),
            run.sending.awaits.filter(|_| run.sending.grant.is_none()).map(|it| it.0),
        ];
        let left = awaited.into_iter().flatten().find(|&peer| core.fate(peer) == Some(Fate::Left));
        if let Some(left) = left.filter(|_| self.has_heard_all && run.state == State::Running) {
            let key = run.key();
            self.condemn(key.slot, Verdict::of_loss(left, Fate::Left, key.sequence));
        }
    }
}
