//! Partitions and deaths, and how a seed chooses them. Their times count from the job's start.

use std::ops::Range;

use hydrant_core::{Micros, Rank};

use crate::random::{Random, mix};

const LONGEST_PARTITION: Micros = 30_000_000;
/// How late a rank may hear of a death.
const SLOWEST_NEWS: Micros = 100_000;

/// For a time, no frame passes from some ranks to others. The way back stays open.
#[derive(Clone, Debug)]
pub struct Partition {
    pub during: Range<Micros>,
    pub senders: Range<Rank>,
    pub receivers: Range<Rank>,
}

/// A rank stops for good. What it has sent may still arrive.
#[derive(Clone, Copy, Debug)]
pub struct Death {
    pub rank: Rank,
    pub at: Micros,
    /// From then on its core, like an engine whose host has gone first, cannot read the host's heap.
    pub fades_at: Micros,
}

impl Partition {
    pub(crate) fn draw(seed: u64, ranks: u32) -> Vec<Self> {
        let (random, mut all) = (&mut Random::new(seed, "partitions"), Vec::new());
        for _ in 0..if ranks > 1 { random.pick(&[0, 0, 0, 0, 1, 3]) } else { 0 } {
            let (from, border) = (random.scale(0, 50_000), 1 + random.below((ranks - 1).into()));
            let longest = LONGEST_PARTITION / u64::from(ranks.div_ceil(8));
            let during = from..from + random.scale(1, longest).max(random.scale(1, longest));
            let sides = [0..border as Rank, border as Rank..ranks];
            for &way in random.pick(&[&[0][..], &[1], &[0, 1]]) {
                let (senders, receivers) = (sides[way].clone(), sides[1 - way].clone());
                all.push(Self { during: during.clone(), senders, receivers });
            }
        }
        all
    }

    pub(crate) fn cuts(&self, time: Micros, from: Rank, to: Rank) -> bool {
        self.during.contains(&time) && self.senders.contains(&from) && self.receivers.contains(&to)
    }
}

impl Death {
    /// Somebody always survives.
    pub(crate) fn draw(seed: u64, ranks: u32) -> Vec<Self> {
        let (random, mut all) = (&mut Random::new(seed, "deaths"), Vec::<Self>::new());
        for _ in 0..random.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 3]).min(ranks - 1) {
            let rank = random.below(ranks.into()) as Rank;
            let at = random.scale(0, 300_000).max(random.scale(0, 300_000));
            if all.iter().all(|death| death.rank != rank) {
                all.push(Self { rank, at, fades_at: at - random.pick(&[0, at / 16, at / 2]) });
            }
        }
        all
    }

    /// Each rank hears of it in its own time.
    pub(crate) fn heard_at(self, seed: u64, hearer: Rank) -> Micros {
        let seed = mix(mix(seed, self.rank.into()), hearer.into());
        self.at + Random::new(seed, "news").scale(0, SLOWEST_NEWS)
    }
}
