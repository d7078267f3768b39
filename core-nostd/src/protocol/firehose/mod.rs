//! Firehose: one-sided access to more memory than may be pinned.
//!
//! Each peer has a fixed number of firehoses to this rank, each of which keeps one bucket pinned.
//! An access whose buckets have one goes ahead. Any other first moves the firehoses that have lain
//! idle longest. A pair has one move under way at a time, so no pin overtakes a release.

mod access;
mod buckets;
mod cache;
mod chores;
mod failures;
mod hoses;
mod moves;
mod parts;

use self::access::{Access, Pipe};
pub(super) use self::access::{INTERNAL, concerns};
use self::buckets::{Buckets, Holder};
use self::cache::keys_of;
use self::hoses::Hoses;
use super::peer::RankSet;
use super::{Core, Declined};
use crate::shared::command::COPY_LIMIT;
use crate::table::{Budget, Id, NONE, Pool};
use crate::{Address, Block, Chore, Config, Fault, Memory, Micros, Pinning, Rank, Strategy};

/// What a core's Firehose tables hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Buckets that are pinned here.
    pub pinned: usize,
    /// References to them: by peers' firehoses, and by this rank's operations.
    pub remote: usize,
    /// See `remote`.
    pub local: usize,
    /// References of this rank's operations to its firehoses.
    pub users: usize,
}

pub(super) struct Firehose<'a> {
    pinning: Pinning,
    buckets: Buckets<'a>,
    /// The bucket that each firehose of each peer refers to.
    holders: &'a mut [Id],
    /// By segment, the generation that is being deleted.
    sealed: [u16; 256],
    /// How many more references this rank's own operations may take, and the most that one takes.
    local_left: u16,
    local_window: u16,
    hoses: Hoses<'a>,
    accesses: Pool<'a, Access>,
    /// By access, the bytes of a copied put.
    copies: &'a mut [[u8; COPY_LIMIT]],
    budget: Budget,
    pipes: &'a mut [Pipe],
    /// Peers with an access that has not been posted, or a firehose that is due.
    busy: RankSet<'a>,
    /// Something has happened that may let one of those go on.
    stirred: bool,
    /// When releases stop waiting for a move to join.
    release_at: Micros,
    /// Invalidations: each one's tag, and how many chores the host must have answered.
    fences: heapless::Deque<(u32, u64), 8>,
}

const fn accesses(config: &Config) -> usize {
    if config.limits.transfers < 512 { config.limits.transfers as usize } else { 512 }
}

impl<'a> Firehose<'a> {
    pub const fn cost(config: &Config) -> usize {
        if !config.pinning.moves(config.ranks) {
            return 0;
        }
        let (ranks, per_peer) =
            (config.ranks as usize, config.pinning.per_peer(config.ranks) as usize);
        Block::cost::<Option<Self>>(1)
            + Buckets::cost(config.pinning.buckets as usize)
            + Block::cost::<Id>(ranks * per_peer)
            + Hoses::cost(ranks, per_peer)
            + Pool::<Access>::cost(accesses(config))
            + Block::cost::<[u8; COPY_LIMIT]>(accesses(config))
            + Block::cost::<Pipe>(ranks)
            + RankSet::cost(ranks)
    }

    pub fn new(config: &Config, block: &mut Block<'a>) -> Option<&'a mut Self> {
        let (pinning, ranks) = (config.pinning, config.ranks as usize);
        let per_peer = pinning.per_peer(config.ranks);
        let local = pinning.buckets - per_peer * config.ranks as u16;
        let mut firehose = Some(Self {
            pinning,
            buckets: Buckets::new(block, pinning)?,
            holders: block.table(ranks * usize::from(per_peer), || NONE)?,
            sealed: [0; _],
            local_left: local,
            local_window: access::window(local),
            hoses: Hoses::new(block, ranks, per_peer, pinning.strategy == Strategy::Firehose)?,
            accesses: Pool::new(block, accesses(config), || Access::FREE)?,
            copies: block.bytes(accesses(config) * COPY_LIMIT)?.as_chunks_mut().0,
            budget: Budget { left: accesses(config) as u16 },
            pipes: block.table(ranks, || Pipe::EMPTY)?,
            busy: RankSet::new(block, ranks)?,
            stirred: false,
            release_at: Micros::MAX,
            fences: heapless::Deque::new(),
        });
        block.table(1, || firehose.take())?.first_mut()?.as_mut()
    }

    fn is_open(&self, at: Address) -> bool {
        at.is_paged()
            && self.sealed.get(usize::from(at.segment)).is_some_and(|it| *it != at.generation)
    }

    #[inline]
    pub fn is_stirred(&self) -> bool {
        self.stirred
    }

    #[inline]
    pub fn deadline(&self, now: Micros) -> Micros {
        if self.stirred { now } else { self.release_at }
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.stirred || !self.busy.is_empty() || self.release_at != Micros::MAX
    }

    pub fn entries_in_use(&self) -> usize {
        self.accesses.in_use() + self.fences.len() + self.busy.len()
    }

    /// Brings the pins into line with the counts.
    fn settle(&mut self, memory: &mut impl Memory) {
        if self.pinning.strategy == Strategy::Rendezvous {
            self.buckets.evict_all(memory);
        }
        self.buckets.settle(memory);
    }
}

impl Core<'_> {
    /// Lends the Firehose out of the core, whose calls then go straight to the link.
    #[inline]
    pub(super) fn with_firehose<R>(
        &mut self,
        work: impl FnOnce(&mut Firehose, &mut Self) -> R,
    ) -> Option<R> {
        let firehose = self.firehose.take()?;
        let result = work(firehose, self);
        (self.counters.pins, self.counters.unpins) =
            (firehose.buckets.pins, firehose.buckets.unpins);
        firehose.stirred |=
            core::mem::take(&mut firehose.buckets.changed) && !firehose.busy.is_empty();
        self.firehose = Some(firehose);
        Some(result)
    }

    #[inline(never)]
    pub(super) fn run_firehose(&mut self, memory: &mut impl Memory) {
        self.with_firehose(|firehose, core| {
            firehose.stirred = false;
            firehose.advance_all(core, memory);
            if firehose.buckets.has_wanted() || firehose.buckets.has_victims() {
                firehose.settle(memory);
            }
        });
    }

    /// Refuses paged memory that is not pinned: in strict mode, and after an invalidation.
    #[inline(always)]
    pub(super) fn check_pinned(&self, at: Address, len: u64) -> Result<(), Fault> {
        match &self.firehose {
            Some(it) if at.is_paged() && it.pinning.strict && !it.buckets.are_pinned(at, len) => {
                Err(Fault::Unpinned)
            }
            _ => Ok(()),
        }
    }

    /// Whether the Firehose has all of a range pinned.
    pub(super) fn is_pinned(&self, at: Address, len: u64) -> bool {
        self.firehose.as_ref().is_some_and(|it| it.buckets.are_pinned(at, len))
    }

    /// Unpins a range of this rank's paged memory, so that its pages may be replaced, and then
    /// counts that under `tag`. An access that still comes for it pins it afresh, unless the whole
    /// segment is being `deleted`.
    pub fn invalidate(
        &mut self,
        (at, len): (Address, u64),
        deleted: bool,
        tag: u32,
        memory: &mut impl Memory,
    ) -> Result<(), Declined> {
        at.public().and(at.within(len, Address::REACH))?;
        self.invalidate_native(at, len);
        let queued = self.with_firehose(|firehose, _| {
            if deleted {
                firehose.sealed[usize::from(at.segment)] = at.generation;
            } else {
                // Peers still have firehoses to it, and only a refusal tells them.
                firehose.pinning.strict = true;
            }
            let keys = if len == 0 { 0..0 } else { keys_of(at, len, firehose.pinning.bucket) };
            !firehose.fences.is_full()
                && firehose.buckets.invalidate(keys, memory)
                && firehose.fences.push_back((tag, firehose.buckets.chores.queued)).is_ok()
        });
        match queued {
            None => self.tallies.add(tag, 1),
            Some(true) => self.finish_chores(0, Ok(()), memory),
            Some(false) => return Err(Declined::Busy),
        }
        Ok(())
    }

    /// Whether [`take_chore`](Self::take_chore) has one.
    #[inline]
    pub fn has_chore(&self) -> bool {
        self.firehose.as_ref().is_some_and(|it| it.buckets.chores.has_news())
    }

    /// The next pinning that the host has to do.
    pub fn take_chore(&mut self) -> Option<Chore> {
        self.firehose.as_mut()?.buckets.chores.take(self.config.pinning.bucket)
    }

    /// The host has seen to the next so many buckets of its chores.
    pub fn finish_chores(
        &mut self,
        buckets: u16,
        outcome: Result<(), Fault>,
        memory: &mut impl Memory,
    ) {
        self.with_firehose(|firehose, core| {
            core.counters.malformed +=
                u64::from(firehose.buckets.on_answer(buckets, outcome).is_none());
            let answered = firehose.buckets.chores.answered;
            while let Some((tag, _)) = firehose.fences.pop_front_if(|fence| fence.1 <= answered) {
                core.tallies.add(tag, 1);
            }
            firehose.settle(memory);
        });
    }

    /// Drops every reference that a peer's firehoses have here, for one that has died or left.
    pub fn release_firehoses_of(&mut self, peer: Rank, memory: &mut impl Memory) {
        self.with_firehose(|firehose, core| {
            core.stop_results(peer, |_| true);
            let held =
                firehose.holders.chunks_mut(firehose.hoses.per_peer.into()).nth(peer as usize);
            for holder in held.into_iter().flatten().filter(|holder| **holder != NONE) {
                firehose.buckets.release(core::mem::replace(holder, NONE), Holder::Remote);
            }
            firehose.settle(memory);
        });
    }

    /// It walks every table, so it is for checks.
    pub fn census(&self) -> Census {
        let Some(firehose) = &self.firehose else { return Census::default() };
        let [remote, local, pinned] = firehose.buckets.census();
        Census { pinned, remote, local, users: firehose.hoses.users() }
    }
}
