//! What a host does, and how a seed chooses it.

use hydrant_core::message::{MAX_ARGS, MAX_PAYLOAD};
use hydrant_core::{Micros, Rank};

use crate::Setting;
use crate::random::{MOST_BYTES, Random};

/// An endpoint's rings are first in, first out, so more messages than the core can hold for an
/// absent host would hold up those behind them. So many always fit.
const RATION: u32 = 2;

/// One step of a host's program. Only the last three wait for anything but room.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Sends a request, whose handler replies if `answered`.
    Send { to: Rank, kind: Kind, args: usize, len: usize, answered: bool },
    /// Posts a one-sided operation. A copied put is cut to the most that the core takes.
    Post { to: Rank, access: Access, len: usize, flaw: Option<Flaw> },
    /// Enters a barrier, once the last one has finished.
    Barrier,
    /// Waits for all its operations and barriers.
    AwaitOperations,
    /// Waits for all its replies.
    AwaitReplies,
    /// Computes.
    Pause(Micros),
}

/// What comes with a message's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Short,
    Medium,
    Long,
    Landed,
}

impl Kind {
    pub(crate) const ALL: [Self; 4] = [Self::Short, Self::Medium, Self::Long, Self::Landed];
}

/// A one-sided operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    PutCopy,
    Put,
    Get,
    FetchAdd,
    CompareSwap,
}

/// What is wrong with an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    NoSegment,
    /// It names the peer's private memory.
    Private,
    /// It starts in its segment and ends outside.
    Straddles,
    /// Its end is past 2⁶⁴.
    Overflows,
    /// For atomics only.
    Misaligned,
    UnknownRank,
}

/// What the programs of one job have in common.
struct Mix {
    steps: u64,
    barriers: u64,
    /// Each kind of step is here as often as it is likely, and some not at all.
    kinds: Vec<u8>,
    most_bytes: u64,
    flawed: u64,
    /// The rank that most traffic goes to.
    hot: Option<Rank>,
}

/// A program for each rank.
pub(crate) fn draw(setting: &Setting) -> Vec<Vec<Step>> {
    let (random, ranks) = (&mut Random::new(setting.seed, "programs"), setting.ranks());
    let mut kinds = vec![random.below(6) as u8];
    for kind in 0..9 {
        kinds.extend((0..random.pick(&[0, 1, 1, if kind < 6 { 12 } else { 2 }])).map(|_| kind));
    }
    let mix = Mix {
        steps: 8 + random.pick(&[100, 400, 1600]) / u64::from(ranks),
        barriers: random.scale(0, 6),
        kinds,
        most_bytes: random.pick(&[64, 8192, 8192, 65_536, 65_536, MOST_BYTES as u64 / 2]),
        flawed: random.pick(&[0, 3, 20]),
        hot: random.percent(30).then(|| random.below(ranks.into()) as Rank),
    };
    (0..ranks).map(|rank| mix.program(random, setting, rank)).collect()
}

impl Mix {
    fn program(&self, random: &mut Random, setting: &Setting, rank: Rank) -> Vec<Step> {
        let mut steps: Vec<_> = (0..self.steps).map(|_| self.step(random, setting)).collect();
        if let Some(absent) = setting.absent {
            let mut sent = vec![0; setting.ranks() as usize];
            steps.retain(|step| match *step {
                Step::AwaitReplies => false,
                Step::Send { to, .. } if to == absent || rank == absent => {
                    let through_ring =
                        setting.is_served(rank) || (rank == absent && setting.is_served(to));
                    sent[to as usize] += 1;
                    !through_ring || sent[to as usize] <= RATION
                }
                _ => true,
            });
        }
        for _ in 0..self.barriers {
            steps.insert(random.index(steps.len() + 1), Step::Barrier);
        }
        steps
    }

    fn step(&self, random: &mut Random, setting: &Setting) -> Step {
        let anyone = random.below(setting.ranks().into()) as Rank;
        let to = self.hot.filter(|_| random.percent(80)).unwrap_or(anyone);
        let access = match random.pick(&self.kinds) {
            0 => {
                let (kind, args) = (random.pick(&Kind::ALL), random.index(MAX_ARGS + 1));
                let len = payload_len(random).min(self.most_bytes as usize);
                return Step::Send { to, kind, args, len, answered: random.percent(60) };
            }
            1 => Access::PutCopy,
            2 => Access::Put,
            3 => Access::Get,
            4 => Access::FetchAdd,
            5 => Access::CompareSwap,
            6 => return Step::AwaitOperations,
            7 => return Step::AwaitReplies,
            _ => return Step::Pause(random.scale(1, 2000)),
        };
        let mut flaws = vec![
            Flaw::NoSegment,
            Flaw::Private,
            Flaw::Straddles,
            Flaw::Overflows,
            Flaw::UnknownRank,
        ];
        if matches!(access, Access::FetchAdd | Access::CompareSwap) {
            flaws.push(Flaw::Misaligned);
        }
        let flaw = random.percent(self.flawed).then(|| random.pick(&flaws));
        Step::Post { to, access, len: random.scale(0, self.most_bytes) as usize, flaw }
    }
}

pub(crate) fn payload_len(random: &mut Random) -> usize {
    if random.percent(15) { MAX_PAYLOAD } else { random.scale(0, MAX_PAYLOAD as u64) as usize }
}
