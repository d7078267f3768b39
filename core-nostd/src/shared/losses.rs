//! What a process knows of the ranks that have died or left. Any of its threads may add to it.

use super::Word;
use super::sync::{Acquire, Relaxed, Release};
use crate::{Fate, Rank};

const DEAD: u8 = 1;
const LEFT: u8 = 2;
const HOST_IS_GONE: u8 = 4;
const CORE_IS_GONE: u8 = 8;

/// A rank that is no longer in the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    /// Which rank.
    pub rank: Rank,
    /// Why.
    pub fate: Fate,
    /// Its program is known never to touch shared memory again.
    pub host_is_gone: bool,
    /// So is the process that ran its core.
    pub core_is_gone: bool,
}

/// The losses so far. Whoever learns of one here sees all that its recorder had seen.
pub struct Losses<M> {
    marks: M,
    edition: Word,
}

/// How much of some [`Losses`] one reader has been given.
pub struct LossReader<S> {
    edition: u32,
    seen: S,
}

#[inline(always)]
fn fate_of(marks: u8) -> Option<Fate> {
    (marks != 0).then_some(if marks & LEFT == 0 { Fate::Dead } else { Fate::Left })
}

impl<M: AsRef<[Word]>> Losses<M> {
    /// `marks` has a zero for each rank.
    pub fn new(marks: M) -> Self {
        Self { marks, edition: Word::new(0) }
    }

    /// How many ranks it has room for.
    pub fn ranks(&self) -> usize {
        self.marks.as_ref().len()
    }

    /// Adds to what is known of a rank. The caller then wakes whoever reads it.
    pub fn record(&self, Loss { rank, fate, host_is_gone, core_is_gone }: Loss) {
        let Some(marks) = self.marks.as_ref().get(rank as usize) else { return };
        let news = u32::from(
            if fate == Fate::Dead { DEAD } else { LEFT }
                | (u8::from(host_is_gone) * HOST_IS_GONE)
                | (u8::from(core_is_gone) * CORE_IS_GONE),
        );
        let known = marks.fetch_or(news, Release);
        if known | news != known {
            self.edition.fetch_add(1, Release);
        }
    }

    /// Records a loss that a core has heard of first.
    pub fn overhear(&self, rank: Rank, fate: Fate) {
        self.record(Loss { rank, fate, host_is_gone: false, core_is_gone: false });
    }

    /// Whether no rank is known to be lost.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.edition.load(Relaxed) == 0
    }

    /// What has become of `rank`, if anything.
    #[inline(always)]
    pub fn fate(&self, rank: Rank) -> Option<Fate> {
        fate_of(self.marks.as_ref().get(rank as usize)?.load(Acquire) as u8)
    }
}

impl<S: AsMut<[u8]>> LossReader<S> {
    /// `seen` has a zero for each rank.
    pub fn new(seen: S) -> Self {
        Self { edition: 0, seen }
    }

    /// Whether [`next_loss`](Self::next_loss) may have one.
    #[inline(always)]
    pub fn has_news<M>(&self, losses: &Losses<M>) -> bool {
        losses.edition.load(Relaxed) != self.edition
    }

    /// A rank of which more is known than was last given.
    pub fn next_loss(&mut self, losses: &Losses<impl AsRef<[Word]>>) -> Option<Loss> {
        let edition = losses.edition.load(Acquire);
        for ((marks, seen), rank) in losses.marks.as_ref().iter().zip(self.seen.as_mut()).zip(0..) {
            let marks = marks.load(Acquire) as u8;
            if core::mem::replace(seen, marks) != marks {
                let [host_is_gone, core_is_gone] =
                    [HOST_IS_GONE, CORE_IS_GONE].map(|mark| marks & mark != 0);
                return Some(Loss { rank, fate: fate_of(marks)?, host_is_gone, core_is_gone });
            }
        }
        self.edition = edition;
        None
    }
}
