//! What the host keeps for each team that it is in.

use std::collections::VecDeque;

use hydrant_boot::Plan;
use hydrant_core::Rank;
use hydrant_core::collective::{Dispute, Members, Order, Roster, Verdict, mix};

use super::Remote;
use super::collectives::Collectives;
use crate::{Cause, MAX_TEAMS, Result};

pub(super) const WORLD: u16 = 0;

/// What a rank says of a team at the end: its id, its history, and why it is broken if it is.
type Record = (u64, u64, Option<String>);

#[derive(Clone, Copy, Default)]
pub(super) struct TeamState {
    /// `None` while the slot is free or only reserved.
    roster: Option<Roster>,
    /// How many collectives have been started, and a hash of those that went through the core.
    pub sequence: u32,
    pub history: u64,
    pub running: u32,
    pub verdict: Option<Verdict>,
    /// The program knows that it is broken, other than by an error under a tag.
    pub told: bool,
    /// Its slot is freed once nothing is running.
    pub is_closing: bool,
}

pub(super) struct Teams {
    pub slots: Vec<TeamState>,
    /// The slot freed first is used first, so a broken team can answer late members for longest.
    free: VecDeque<u16>,
}

impl Teams {
    pub fn new() -> Self {
        let mut slots = Vec::with_capacity(MAX_TEAMS);
        slots.push(TeamState::default());
        Self { slots, free: VecDeque::with_capacity(MAX_TEAMS) }
    }

    fn open(&self) -> impl Iterator<Item = (Roster, &TeamState)> {
        self.slots.iter().filter_map(|team| Some((team.roster?, team)))
    }
}

impl Collectives {
    pub fn reserve_team(&mut self) -> Option<u16> {
        let Teams { slots, free } = &mut self.teams;
        if slots.len() == MAX_TEAMS {
            return free.pop_front();
        }
        slots.push(TeamState::default());
        Some(slots.len() as u16 - 1)
    }

    /// The hash of all that a team has run, once none of that is running here.
    pub fn final_history(&self, slot: u16) -> Option<u64> {
        let team = &self.teams.slots[usize::from(slot)];
        (team.running == 0).then_some(team.history)
    }

    /// Over all ranks, this adds up to zero if each team's members have run the same collectives,
    /// and none has failed.
    pub fn balance(&self) -> u64 {
        self.teams.open().fold(0, |sum: u64, (roster, team)| {
            let weight = if roster.me == 0 { 1u64.wrapping_sub(roster.ranks.into()) } else { 1 };
            let share = mix(roster.id, team.history).wrapping_mul(weight);
            sum.wrapping_add(share).wrapping_add(team.verdict.is_some().into())
        })
    }

    pub fn records(&self) -> Vec<Record> {
        let record = |(roster, team): (Roster, &TeamState)| {
            (roster.id, team.history, team.verdict.map(|it| it.to_string()))
        };
        self.teams.open().map(record).collect()
    }
}

impl Remote {
    /// Reports a disagreement that no call on `own` has reported, given every rank's records.
    pub fn audit(&self, own: Rank, records: &[Vec<Record>]) -> Result<()> {
        let is_told =
            |team: &TeamState| team.told || team.verdict.is_some_and(|it| self.tags.has_told(it));
        for (roster, team) in self.collectives.teams.open().filter(|(_, team)| !is_told(team)) {
            let members = || {
                let all = records
                    .iter()
                    .zip(0..)
                    .flat_map(|(its, rank)| its.iter().map(move |it| (it, rank)));
                all.filter(|(record, _)| record.0 == roster.id)
            };
            let differing = || {
                let (_, other) = members().find(|(record, _)| record.1 != team.history)?;
                Some(Verdict::new(Dispute::History, 0, [own, other]).to_string())
            };
            if let Some(why) = members().find_map(|(record, _)| record.2.clone()).or_else(differing)
            {
                return Err(Cause::Collective(why).into());
            }
        }
        Ok(())
    }

    /// This rank is finishing, so the members of its teams are not to wait for it.
    pub fn retire(&mut self) {
        self.order(&Order::Retire);
    }

    #[inline]
    pub(super) fn close_if_due(&mut self, slot: u16) {
        let team = &self.collectives.teams.slots[usize::from(slot)];
        if team.is_closing && team.running == 0 {
            self.close_team(slot);
        }
    }

    /// Tells the core of a team, whose member `me` this rank is, in a reserved slot or the world's.
    pub fn open_team(&mut self, slot: u16, id: u64, ranks: &[Rank], me: Rank, plan: &Plan) {
        let node_of = |rank: Rank| plan.node_of(rank);
        let members = Roster::strided(ranks, node_of).unwrap_or_else(|| {
            // SAFETY: the core has no collective running in this slot.
            let (at, table) = unsafe { self.collectives.workspace.roster(slot) };
            Members::Listed { at, nodes: Roster::tabulate(ranks, node_of, table) }
        });
        let roster = Roster { id, ranks: ranks.len() as u32, me, members };
        self.collectives.teams.slots[usize::from(slot)].roster = Some(roster);
        self.order(&Order::Open { slot, roster });
    }

    /// Frees a slot that is reserved, or whose team has nothing running.
    fn close_team(&mut self, slot: u16) {
        let teams = &mut self.collectives.teams;
        teams.free.push_back(slot);
        if std::mem::take(&mut teams.slots[usize::from(slot)]).roster.is_some() {
            self.order(&Order::Close { slot });
        }
    }

    /// Frees the slot of a team that this rank has failed to join or to destroy. Other members have
    /// it all the same, and would wait for ever if it were not broken first.
    pub fn desert_team(&mut self, slot: u16) {
        let team = self.collectives.teams.slots[usize::from(slot)];
        if let TeamState { roster: Some(_), sequence, .. } = team {
            self.abandon_team(slot, sequence);
        }
        self.forget_team(slot);
    }

    /// Has the members of a new team hear of the loss that broke its parent, which may not be one
    /// of them.
    pub fn inherit_loss(&mut self, slot: u16, rank: Rank) {
        let is_open = self.collectives.teams.slots[usize::from(slot)].roster.is_some();
        if let Some(fate) = self.fate(rank).filter(|_| is_open) {
            self.order(&Order::Break { slot, rank, fate });
        }
    }

    /// Frees a slot once nothing is running there.
    pub fn forget_team(&mut self, slot: u16) {
        self.collectives.teams.slots[usize::from(slot)].is_closing = true;
        self.close_if_due(slot);
    }

    pub fn abandon_team(&mut self, slot: u16, sequence: u32) {
        self.collectives.teams.slots[usize::from(slot)].told = true;
        self.order(&Order::Abandon { slot, sequence });
    }
}
