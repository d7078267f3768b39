//! Making teams, and destroying them.

use hydrant_core::collective::{Kind, Setting, mix};

use super::Prepared;
use super::team::Members;
use crate::patience::Patience;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, Collective, Error, InPlace, MAX_TEAMS, Rank, Result, Team};

/// What a member of the parent asks for: one of these, its colour and its key.
type Wish = [u64; 3];
const NO_TEAM: u64 = 0;
const TEAM: u64 = 1;
const NO_ROOM: u64 = 2;

impl<'job> Team<'job> {
    /// Makes a team of the members that give the same colour, in the order of their keys and then
    /// of their ranks here. One that gives none gets none. *Collective* over this team.
    ///
    /// # Errors
    ///
    /// All members fail if one is in [`MAX_TEAMS`] already. A member whose time runs out breaks
    /// this team, since the others cannot be left half way.
    pub fn split(&self, colour: Option<u32>, key: i64) -> Result<Option<Team<'job>>> {
        self.found(colour.map(u64::from), key, None)
    }

    /// Makes a team of these ranks of this team, in this order. *Collective* over this team.
    ///
    /// A member that is not in its list gets no team. Members may give different lists, to make
    /// several teams at once, as long as all who are in a list give that one.
    ///
    /// # Errors
    ///
    /// As for [`split`](Self::split); or the list repeats a rank, has one that is not a member, or
    /// was not given by all who are in it.
    pub fn create(&self, ranks: &[Rank]) -> Result<Option<Team<'job>>> {
        check_list("create", ranks, self.ranks())?;
        let place = ranks.iter().position(|&rank| rank == self.rank());
        let colour = place.map(|_| ranks.iter().fold(0, |hash, &rank| mix(hash, rank.into())));
        self.found(colour, place.unwrap_or(0) as i64, Some(ranks))
    }

    fn found(&self, colour: Option<u64>, key: i64, list: Option<&[Rank]>) -> Result<Option<Self>> {
        let reserve = || self.job.with(|runtime| runtime.router.remote.collectives.reserve_team());
        let slot = colour.map(|_| reserve()).transpose()?.flatten();
        let state = colour.map_or(NO_TEAM, |_| if slot.is_some() { TEAM } else { NO_ROOM });
        let mut started = None;
        let outcome =
            self.agree([state, colour.unwrap_or(0), key as u64], slot, list, &mut started);
        if let Err(error) = &outcome {
            let gave_up = started.filter(|_| is_impatience(error));
            self.job.with(|runtime| {
                let remote = &mut runtime.router.remote;
                gave_up.into_iter().for_each(|sequence| remote.abandon_team(self.slot, sequence));
                let lost = slot.zip(error.lost_rank());
                lost.into_iter().for_each(|(slot, rank)| remote.inherit_loss(slot, rank));
                slot.into_iter().for_each(|slot| remote.desert_team(slot));
            })?;
        }
        outcome
    }

    fn agree(
        &self,
        wish: Wish,
        slot: Option<u16>,
        list: Option<&[Rank]>,
        started: &mut Option<u32>,
    ) -> Result<Option<Self>> {
        let mut wishes = vec![wish; self.ranks() as usize];
        let exchange = Collective::gather_all(InPlace, &mut wishes);
        self.run_prepared(&Prepared::new(self, &exchange)?, |number| *started = Some(number))?;
        drop(exchange);
        if wishes.iter().any(|it| it[0] == NO_ROOM) {
            return Err(too_many_teams());
        }
        let is_fellow = |rank: &Rank| wishes[*rank as usize][..2] == wish[..2];
        let mut fellows: Vec<Rank> = (0..self.ranks()).filter(is_fellow).collect();
        fellows.sort_by_key(|&rank| wishes[rank as usize][2] as i64);
        let absent = list.and_then(|list| list.iter().find(|rank| !is_fellow(rank)));
        let id = mix(mix(self.id, started.unwrap_or(0).into()), wish[1]);
        let team = match (slot, absent) {
            (None, _) => Ok(None),
            (Some(slot), None) => self.open(slot, id, &fellows).map(Some),
            (Some(_), Some(absent)) => {
                let (own, other) = (self.job.rank(), self.to_job(*absent).unwrap_or(*absent));
                let problem = format!("ranks {own} and {other} disagree on the list of a new team");
                Err(Cause::Collective(problem).into())
            }
        };
        // Nobody may send on a team before all its members' cores know it.
        Patience { immediate: false, ..Patience::current() }.during(|| self.barrier())?;
        team
    }

    /// `fellows` are ranks of this team.
    fn open(&self, slot: u16, id: u64, fellows: &[Rank]) -> Result<Self> {
        let ranks: Box<[Rank]> = fellows.iter().filter_map(|&rank| self.to_job(rank)).collect();
        let (team, plan) = (self.child(slot, id, ranks.clone()), &self.job.policy.plan);
        self.job
            .with(|runtime| runtime.router.remote.open_team(slot, id, &ranks, team.rank, plan))?;
        Ok(team)
    }

    /// The handle for a team of these ranks of the job.
    pub(super) fn child(&self, slot: u16, id: u64, ranks: Box<[Rank]>) -> Self {
        let job = self.job;
        let mut sorted: Box<[Rank]> = (0..ranks.len() as Rank).collect();
        sorted.sort_unstable_by_key(|&member| ranks[member as usize]);
        let rank = ranks.iter().take_while(|&&rank| rank != job.rank()).count() as Rank;
        let neighbours = job.neighbours(job.rank());
        let shared = ranks.iter().all(|rank| neighbours.contains(rank));
        let setting = Setting { ranks: ranks.len() as u32, shared, ..self.setting };
        Self { job, slot, id, setting, rank, members: Some(Members { ranks, sorted }) }
    }

    /// Frees its place once its collectives have ended here, and tells nobody. It is for a team that
    /// is broken, or on which no member will start anything more. On the world it does nothing.
    pub fn abandon(self) {
        if self.members.is_some() {
            // In a handler this fails, and it is then as if the team had been dropped.
            let _ = self.job.with(|runtime| runtime.router.remote.forget_team(self.slot));
        }
    }

    /// Waits for the team's collectives and for all its members, and frees its place.
    /// *Collective.* A team that is only dropped keeps its place until the job ends.
    ///
    /// # Errors
    ///
    /// It is the world. Or its members have disagreed on some collective; it is freed all the same.
    /// So it is after a timeout, which breaks the team if that still had collectives running here.
    pub fn destroy(self) -> Result<()> {
        if self.members.is_none() {
            return Err(Cause::Arguments("the world cannot be destroyed".into()).into());
        }
        let mut started = false;
        let outcome = self.conclude(&mut started);
        if !started {
            self.job.with(|runtime| runtime.router.remote.desert_team(self.slot))?;
        }
        outcome
    }

    fn conclude(&self, started: &mut bool) -> Result<()> {
        let history =
            || self.job.with(|runtime| runtime.router.remote.collectives.final_history(self.slot));
        self.job.flush()?;
        let history =
            history()?.map_or_else(|| self.job.wait(Want::Operations, Wake::Rung, history), Ok)?;
        let barrier = Collective::empty(Kind::Destroy);
        let mut prepared = Prepared::new(self, &barrier)?;
        prepared.descriptor.len = history;
        self.run_prepared(&prepared, |_| *started = true)
    }
}

pub(super) fn too_many_teams() -> Error {
    Cause::Limit { what: "teams that a rank is in", most: MAX_TEAMS }.into()
}

/// Refuses a list for `call` that is not of different ranks below `most`.
pub(super) fn check_list(call: &str, ranks: &[Rank], most: u32) -> Result<()> {
    let mut seen = vec![false; most as usize];
    for &rank in ranks {
        let problem = match seen.get_mut(rank as usize).map(|it| std::mem::replace(it, true)) {
            None => "is not one of the team's",
            Some(true) => "is in the list twice",
            Some(false) => continue,
        };
        return Err(Cause::Arguments(format!("{call}: rank {rank} {problem}")).into());
    }
    Ok(())
}

fn is_impatience(error: &Error) -> bool {
    *error == Error::TIMEOUT || *error == Error::DECLINED
}
