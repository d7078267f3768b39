//! Large puts and gets as the link's own writes and reads.
//!
//! The initiator takes a *lease* on the target's memory, which gives it the key, and keeps that
//! while it is in use. A registration stays until its leases are back, and a deleted segment's
//! addresses stay harmless, so a key is never stale. Instead each operation asks whether its lease
//! still holds. If not, or if anything else goes wrong, the operation is done again with frames,
//! which find the right error.

mod leases;
mod passages;
mod regions;

use self::leases::{Grant, Lease};
use self::passages::{Passage, Route, Verb};
use self::regions::Regions;
use super::peer::RankSet;
use super::{Core, Declined, Queued};
use crate::rma::{Reach, Rma};
use crate::table::{Id, Pool};
use crate::{Address, Block, Config, ConfigError, Link, Memory, Micros, Rank};

/// Queries go under these tags, plus the id of their lease or their passage.
pub(super) const LEASE_TAGS: u32 = 0xffff_4000;
const PASSAGE_TAGS: u32 = 0xffff_8000;
const LEASES: usize = 256;
const GRANTS: usize = 2048;

pub(super) struct Native<'a> {
    reach: Reach,
    passages: Pool<'a, Passage>,
    routes: &'a mut [Route],
    /// Peers with a passage.
    busy: RankSet<'a>,
    leases: &'a mut [Option<Lease>],
    grants: Pool<'a, Option<Grant>>,
    regions: Regions<'a>,
    /// Something has happened that no frame or completion will announce.
    is_stirred: bool,
    /// When leases are next looked at, and the passages of lost peers.
    lapse_at: Micros,
    tick_at: Micros,
    /// The Firehose's counts of moves and unpins, as last acted on.
    seen: [u64; 2],
}

impl Config {
    /// The size of the [`Block`] that [`Core::go_native`] needs.
    pub const fn native_bytes(&self) -> usize {
        Block::cost::<Native>(1)
            + Pool::<Passage>::cost(self.limits.transfers as usize)
            + Block::cost::<Route>(self.ranks as usize)
            + RankSet::cost(self.ranks as usize)
            + Block::cost::<Option<Lease>>(LEASES)
            + Pool::<Option<Grant>>::cost(GRANTS)
            + Regions::COST
    }
}

impl<'a> Native<'a> {
    fn new(config: &Config, reach: Reach, block: &mut Block<'a>) -> Option<&'a mut Self> {
        let native = Self {
            reach,
            passages: Pool::new(block, config.limits.transfers.into(), || Passage::FREE)?,
            routes: block.table(config.ranks as usize, || Route::EMPTY)?,
            busy: RankSet::new(block, config.ranks as usize)?,
            leases: block.table(LEASES, || None)?,
            grants: Pool::new(block, GRANTS, || None)?,
            regions: Regions::new(block)?,
            is_stirred: false,
            lapse_at: Micros::MAX,
            tick_at: Micros::MAX,
            seen: [0; 2],
        };
        block.place(native)
    }

    #[inline]
    pub fn is_stirred(&self) -> bool {
        self.is_stirred
    }

    #[inline]
    pub fn deadline(&self, now: Micros) -> Micros {
        if self.is_stirred { now } else { self.lapse_at.min(self.tick_at) }
    }

    pub fn entries_in_use(&self) -> usize {
        self.passages.in_use()
    }

    fn run(&mut self, core: &mut Core, rma: &mut dyn Rma, memory: &impl Memory) {
        self.is_stirred = false;
        let ticks = core.now >= self.tick_at;
        if ticks {
            self.tick_at = Micros::MAX;
        }
        for index in (0..self.busy.len()).rev() {
            let peer = self.busy.at(index);
            self.advance(core, peer, ticks, rma, memory);
            let route = &mut self.routes[peer as usize];
            if route.passages.is_empty() {
                self.busy.remove(index, &mut route.is_busy);
            }
        }
        let [moves, unpins] = core::mem::replace(&mut self.seen, firehose_counts(core));
        if core.now >= self.lapse_at || moves != self.seen[0] {
            self.return_leases(core, moves != self.seen[0]);
        }
        if self.regions.are_in_doubt || unpins != self.seen[1] {
            self.regions.review(core, rma, memory);
        }
    }
}

fn firehose_counts(core: &Core) -> [u64; 2] {
    [core.counters.firehose_moves, core.counters.unpins]
}

impl<'a> Core<'a> {
    /// Has large puts and gets use the [`Rma`] of the link, from now on.
    pub fn go_native(&mut self, reach: Reach, mut block: Block<'a>) -> Result<(), ConfigError> {
        if reach.most == 0 || !(1..=Reach::MOST_PIECES).contains(&reach.pieces) {
            return Err(ConfigError::Limit);
        }
        self.native = Some(Native::new(&self.config, reach, &mut block).ok_or(ConfigError::Block)?);
        self.least_native = reach.least_put.min(reach.least_get).max(1);
        Ok(())
    }

    /// No shorter put or get is native.
    #[inline(always)]
    pub fn least_native(&self) -> u64 {
        self.least_native
    }

    /// Says whether the private buffers of what is posted from now on are likely to be
    /// [released](Self::release). A link cannot be told to let go of one, so those go as frames.
    #[inline]
    pub fn expect_release(&mut self, is_expected: bool) {
        self.expects_release = is_expected;
    }

    /// Whether the link still uses a buffer that was released. It stays valid until polls end that.
    pub fn holds_released(&mut self) -> bool {
        self.native.as_mut().is_some_and(|it| {
            !it.busy.is_empty() && it.passages.iter_mut().any(|it| it.holds_released())
        })
    }

    /// Call when a segment has been deleted, so that its registrations end.
    pub fn review_segments(&mut self) {
        if let Some(native) = &mut self.native {
            (native.regions.are_in_doubt, native.is_stirred) = (true, true);
        }
    }

    /// Lends the tables out of the core, whose own calls then make frames.
    #[inline]
    pub(super) fn with_native<R>(
        &mut self,
        work: impl FnOnce(&mut Native<'a>, &mut Self) -> R,
    ) -> Option<R> {
        let native = self.native.take()?;
        let result = work(native, self);
        self.native = Some(native);
        Some(result)
    }

    #[inline(never)]
    pub(super) fn run_native(&mut self, link: &mut impl Link, memory: &impl Memory) {
        if let Some(rma) = link.rma() {
            self.with_native(|native, core| native.run(core, rma, memory));
        }
    }

    /// Starts a lone operation at once. Those behind it wait for a poll, and share scatter lists.
    #[inline(never)]
    pub(super) fn push_native(&mut self, peer: Rank, link: &mut impl Link, memory: &impl Memory) {
        self.with_native(|native, core| {
            let is_lone =
                |it: &Route| !it.passages.is_empty() && it.passages.head == it.passages.tail;
            if native.routes.get(peer as usize).is_some_and(is_lone)
                && let Some(rma) = link.rma()
            {
                native.advance(core, peer, false, rma, memory);
            }
        });
    }

    /// Queues a put or a get whose local end has been checked, unless it is better as frames.
    #[inline(never)]
    pub(super) fn post_native(
        &mut self,
        peer: Rank,
        is_put: bool,
        (remote, local, len): (Address, Address, u64),
        tag: u32,
        memory: &impl Memory,
    ) -> Option<Result<Queued, Declined>> {
        let (reach, home) = (self.native.as_ref()?.reach, memory.home(local)?);
        let (verb, least) = match is_put {
            true => (Verb::Put, reach.least_put),
            false => (Verb::Get, reach.least_get),
        };
        if len < least || remote.public().is_err() || (!home.is_lasting && self.expects_release) {
            return None;
        }
        let passage = Passage::new(verb, tag, remote, Some(local), len);
        self.with_native(|native, core| native.queue(core, peer, passage))
    }

    /// Queues a notification, if there are native writes that it has to wait for.
    #[inline(never)]
    pub(super) fn notify_native(
        &mut self,
        peer: Rank,
        words: [u32; 2],
        guard: Address,
        tag: u32,
    ) -> Option<Result<Queued, Declined>> {
        self.native.as_ref()?.routes.get(peer as usize).filter(|route| route.writes > 0)?;
        let passage = Passage::new(Verb::Notify(words), tag, guard, None, 0);
        self.with_native(|native, core| native.queue(core, peer, passage))
    }

    /// A query under one of the tags here has failed, and is about to be counted.
    #[cold]
    pub(super) fn fail_native(&mut self, tag: u32) {
        let passage = tag.checked_sub(PASSAGE_TAGS).zip(self.native.as_mut());
        passage
            .and_then(|(id, it)| it.passages.get_mut(id as Id))
            .into_iter()
            .for_each(Passage::spoil);
    }

    #[inline(never)]
    pub(super) fn finish_native(&mut self, tag: u32) {
        let Some(native) = &mut self.native else { return };
        native.is_stirred = true;
        match tag.checked_sub(PASSAGE_TAGS) {
            Some(id) => native.passages.get_mut(id as Id).into_iter().for_each(Passage::on_answer),
            None => native.settle_lease((tag - LEASE_TAGS) as Id, self.now),
        }
    }

    /// Ends the registrations of pages that are about to be replaced.
    pub(super) fn invalidate_native(&mut self, at: Address, len: u64) {
        self.native.iter_mut().for_each(|native| native.regions.condemn(at, len));
        self.review_segments();
    }
}
