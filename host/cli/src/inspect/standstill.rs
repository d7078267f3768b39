//! Works out who in a job is waiting for whom.

use std::collections::{BTreeMap, BTreeSet};

use hydrant::Rank;
use hydrant_offload::panel::{Sample, Wait, Whom};
use serde::Serialize;

use super::census::{Heading, Member};
use super::rates::{Queues, State};

type Ranks = BTreeMap<Rank, Member>;

#[derive(Serialize)]
pub struct Standstill {
    #[serde(flatten)]
    pub heading: Heading,
    pub ranks: Vec<Stance>,
    /// Ranks that others wait for, and that wait for no known rank themselves.
    pub holding_up: Vec<Rank>,
    /// Ranks whose waits lead back to themselves.
    pub cycle: Vec<Rank>,
}

#[derive(Serialize)]
pub struct Stance {
    pub rank: Rank,
    pub process: u32,
    pub state: State,
    pub waits: Vec<Waiting>,
    pub queues: Queues,
}

#[derive(Serialize)]
pub struct Waiting {
    pub thread: u32,
    pub seconds: f64,
    pub what: String,
    pub on: BTreeSet<Rank>,
    /// It may also be on ranks that this machine cannot name.
    pub on_others: bool,
}

impl Standstill {
    pub fn of(job: u64, earlier: &Ranks, now: &Ranks) -> Self {
        let stance = |(&rank, member): (&Rank, &Member)| Stance {
            rank,
            process: member.sample.label.process,
            state: State::between(earlier.get(&rank).unwrap_or(member), member),
            waits: member
                .sample
                .waits
                .iter()
                .map(|it| Waiting::of(it, &member.sample, now))
                .collect(),
            queues: Queues::of(&member.sample),
        };
        let ranks = Vec::from_iter(now.iter().map(stance));
        // One that is stopped in a wait would not go on if that ended.
        let stuck = ranks.iter().filter(|it| it.state == State::Waiting);
        let needs: BTreeMap<Rank, BTreeSet<Rank>> = stuck
            .map(|it| (it.rank, it.waits.iter().flat_map(|it| &it.on).copied().collect()))
            .collect();
        let needed = BTreeSet::from_iter(needs.values().flatten().copied());
        let is_last = |rank: &Rank| needs.get(rank).is_none_or(BTreeSet::is_empty);
        Self {
            heading: Heading::of(job, now),
            ranks,
            holding_up: needed.into_iter().filter(is_last).collect(),
            cycle: needs.keys().copied().filter(|&rank| leads_back(rank, &needs)).collect(),
        }
    }
}

fn leads_back(start: Rank, needs: &BTreeMap<Rank, BTreeSet<Rank>>) -> bool {
    let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(rank) = next.pop() {
        next.extend(needs.get(&rank).into_iter().flatten().filter(|&&it| reached.insert(it)));
    }
    reached.contains(&start)
}

impl Waiting {
    fn of(wait: &Wait, own: &Sample, ranks: &Ranks) -> Self {
        let (seconds, what) = (wait.lasted.as_secs_f64(), wait.what.clone());
        let mut waiting =
            Self { thread: wait.thread, seconds, what, on: BTreeSet::new(), on_others: false };
        match wait.whom {
            Whom::Anyone => {}
            Whom::Rank(rank) => waiting.on = [rank].into(),
            Whom::Laggards => waiting.add_laggards(own, ranks),
            Whom::Debtors => {
                if let Some(running) = own.outlook.running() {
                    let (kind, members) =
                        (running.kind().map_or("?", |it| it.name()), running.members);
                    waiting.what += &format!(
                        " ({kind}, collective {} of a team of {members})",
                        running.sequence
                    );
                }
                waiting.add_debtors(own);
            }
        }
        waiting
    }

    fn add_laggards(&mut self, own: &Sample, ranks: &Ranks) {
        let behind = ranks.iter().filter(|it| it.1.sample.world_calls < own.world_calls);
        self.on.extend(behind.map(|it| it.0));
        if own.label.ranks_here == own.label.ranks {
            // Those that have not joined, or have ended.
            self.on.extend(
                (0..own.label.ranks.min(hydrant_boot::MAX_RANKS))
                    .filter(|it| !ranks.contains_key(it)),
            );
        } else {
            self.on_others = true;
        }
        // All have come, so one of them is not passing things on.
        if self.on.is_empty() {
            self.add_debtors(own);
        }
    }

    fn add_debtors(&mut self, own: &Sample) {
        // A collective also sends probes, which hold nothing up.
        if let Some(rank) = own.outlook.running().and_then(|it| it.needs()) {
            self.on.insert(rank);
        } else {
            let (named, more) = own.outlook.debtors();
            self.on.extend(named);
            self.on_others |= more > 0;
        }
    }
}
