//! One rank's protocol state, and a file for each thing that can happen to it.

mod acknowledge;
mod calls;
mod collective;
mod congestion;
mod data;
mod firehose;
mod flush;
mod inbox;
mod loss;
mod native;
mod peer;
mod post;
mod query;
mod receive;
mod recovery;
mod send;
mod transmit;
mod work;

pub use firehose::Census;
pub use inbox::Packet;
pub use loss::Fate;
pub use post::{Declined, Operation, Queued};

use self::acknowledge::{Gap, Refusal};
use self::calls::Handlers;
use self::collective::Collectives;
use self::firehose::{Firehose, INTERNAL};
use self::inbox::Inbox;
use self::native::{LEASE_TAGS, Native};
use self::peer::{Peer, RankSet};
use self::query::Fetch;
use self::work::{Buffer, Flight, Work};
use crate::message::max_encoded;
use crate::shared::Tallies;
use crate::table::{Budget, Pool};
use crate::wire::{LANES, OVERHEAD};
use crate::{Block, Config, ConfigError, Counters, Fault, Limits, Micros, Rank};

/// A packet is full when it fills a frame, or at this size. A larger message has one to itself.
const FULL_PACKET: usize = max_encoded(8192).next_multiple_of(64);

/// One rank's side of the protocol.
///
/// A poll is: [`receive`](Self::receive) each frame that has arrived; [`take`](Self::take) packets
/// of messages and run their handlers; [`run_collectives`](Self::run_collectives); then
/// [`transmit`](Self::transmit). It is due again when a frame arrives, and at the
/// [`deadline`](Self::deadline). [`send`](Self::send), [`post`](Self::post) and
/// [`order`](Self::order) queue work at any time. No call blocks, and each does bounded work.
pub struct Core<'a> {
    config: Config,
    /// The most bytes in a frame's body.
    body: usize,
    /// The bytes at which a packet takes no further records.
    fill: usize,
    buffer_bytes: usize,
    now: Micros,
    deadline: Micros,
    /// Counts transmissions, to tell which of two frames left first.
    order: u32,

    peers: &'a mut [Peer],
    /// Peers with something to transmit.
    ready: RankSet<'a>,
    /// Peers with a timer running.
    timed: RankSet<'a>,

    buffers: Pool<'a, Buffer<'a>>,
    works: Pool<'a, Work>,
    flights: Pool<'a, Flight>,
    fetches: Pool<'a, Fetch>,
    gaps: Pool<'a, Gap>,
    outbound: [Budget; LANES],
    /// The data lane's is only a budget, for ordered frames that come early.
    inboxes: [Inbox; LANES],
    transfers: Budget,
    fetch_budget: Budget,
    spare_flights: u16,
    /// How many works a flush still waits for.
    marked: usize,

    refusal: Option<Refusal>,
    /// Absent only while it is at work, when it needs the rest of the core.
    collectives: Option<&'a mut Collectives<'a>>,
    /// The same, and also if nothing is pinned on demand.
    firehose: Option<&'a mut Firehose<'a>>,
    /// The same, and also if the link has no reads and writes of its own.
    native: Option<&'a mut Native<'a>>,
    least_native: u64,
    expects_release: bool,
    handlers: Handlers<'a>,
    tallies: Tallies<'a>,
    counters: Counters,
}

/// Each table holds what all its possible holders can have at once, so that an entry which a
/// budget has admitted is always there.
struct Sizes {
    buffer_bytes: usize,
    /// Buffers for ordered frames that come early.
    early: u16,
    buffers: usize,
    works: usize,
    flights: usize,
}

impl Sizes {
    const fn of(limits: Limits) -> Self {
        let per_lane = limits.buffers as usize;
        let works = LANES * per_lane + limits.transfers as usize;
        let buffer_bytes = max_encoded(limits.payload as usize).next_multiple_of(64);
        let buffer_bytes = if buffer_bytes > FULL_PACKET { buffer_bytes } else { FULL_PACKET };
        // Eight lots of the most buffers would be one more than an `Id` can number.
        let early = limits.buffers - (limits.buffers == Limits::MOST) as u16;
        Self {
            buffer_bytes,
            early,
            buffers: (2 * LANES - 1) * per_lane + early as usize,
            works,
            flights: works + limits.flights as usize,
        }
    }
}

impl Config {
    /// The size of the [`Block`] that a core needs.
    pub const fn block_bytes(&self) -> usize {
        let (sizes, ranks) = (Sizes::of(self.limits), self.ranks as usize);
        let tables = Block::cost::<u8>(sizes.buffers.saturating_mul(sizes.buffer_bytes))
            + Pool::<Buffer>::cost(sizes.buffers)
            + Pool::<Work>::cost(sizes.works)
            + Pool::<Flight>::cost(sizes.flights)
            + Pool::<Fetch>::cost(self.limits.fetches as usize)
            + Pool::<Gap>::cost(self.limits.gaps as usize);
        tables
            .saturating_add(Collectives::cost(self))
            .saturating_add(Firehose::cost(self))
            .saturating_add(Handlers::cost(self.limits))
            .saturating_add(Block::cost::<Peer>(ranks))
            .saturating_add(RankSet::cost(ranks).saturating_mul(2))
    }
}

impl<'a> Core<'a> {
    /// Starts a core in `block`. It counts finished operations in `tallies`.
    pub fn new(
        config: Config,
        block: Block<'a>,
        tallies: Tallies<'a>,
    ) -> Result<Self, ConfigError> {
        config.validate()?;
        Self::carve(config, block, tallies).ok_or(ConfigError::Block)
    }

    fn carve(config: Config, mut block: Block<'a>, tallies: Tallies<'a>) -> Option<Self> {
        let (limits, ranks) = (config.limits, config.ranks as usize);
        let sizes = Sizes::of(limits);
        let block = &mut block;
        let mut bytes = block
            .bytes(sizes.buffers.checked_mul(sizes.buffer_bytes)?)?
            .chunks_exact_mut(sizes.buffer_bytes);
        let body = config.path.mtu - OVERHEAD;
        Some(Self {
            config,
            body,
            fill: body.min(FULL_PACKET),
            buffer_bytes: sizes.buffer_bytes,
            now: 0,
            deadline: Micros::MAX,
            order: 0,
            peers: block.table(ranks, || Peer::new(&config))?,
            ready: RankSet::new(block, ranks)?,
            timed: RankSet::new(block, ranks)?,
            buffers: Pool::new(block, sizes.buffers, || {
                Buffer::new(bytes.next().unwrap_or_default())
            })?,
            works: Pool::new(block, sizes.works, Work::default)?,
            flights: Pool::new(block, sizes.flights, Flight::default)?,
            fetches: Pool::new(block, limits.fetches.into(), Fetch::default)?,
            gaps: Pool::new(block, limits.gaps.into(), || Gap::EMPTY)?,
            outbound: [Budget { left: limits.buffers }; LANES],
            inboxes: [limits.buffers, limits.buffers, limits.buffers, sizes.early].map(Inbox::new),
            transfers: Budget { left: limits.transfers },
            fetch_budget: Budget { left: limits.fetches },
            spare_flights: limits.flights,
            marked: 0,
            refusal: None,
            collectives: Some(Collectives::new(&config, block)?),
            firehose: match config.pinning.moves(config.ranks) {
                true => Some(Firehose::new(&config, block)?),
                false => None,
            },
            native: None,
            least_native: u64::MAX,
            expects_release: true,
            handlers: Handlers::new(limits, block)?,
            tallies,
            counters: Counters::default(),
        })
    }

    /// What the core was started with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What it has done so far.
    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// A number that moves whenever transmitting has changed the counters.
    #[inline(always)]
    pub(crate) fn activity(&self) -> u64 {
        self.counters.frames_sent + self.counters.native_operations + self.counters.native_bytes
    }

    /// When a poll is next due if no frame arrives. It may be past.
    pub fn deadline(&self) -> Option<Micros> {
        if self.ready.is_empty() {
            let collectives =
                self.collectives.as_ref().map_or(Micros::MAX, |it| it.deadline(self.now));
            let firehose = self.firehose.as_ref().map_or(Micros::MAX, |it| it.deadline(self.now));
            let native = self.native.as_ref().map_or(Micros::MAX, |it| it.deadline(self.now));
            Some(self.deadline.min(collectives).min(firehose).min(native))
                .filter(|&it| it != Micros::MAX)
        } else {
            Some(self.now)
        }
    }

    /// Whether nothing can happen until a frame arrives or work is queued.
    #[inline]
    pub fn is_dormant(&self) -> bool {
        self.deadline().is_none() && self.inboxes.iter().all(|inbox| inbox.waiting == 0)
    }

    /// How many table entries are taken, or charged to a budget. It is zero once all traffic has been handled and
    /// acknowledged, and walks every table, so it is for checks.
    pub fn entries_in_use(&self) -> usize {
        let frames = self.works.in_use() + self.flights.in_use() + self.gaps.in_use();
        let collectives = self.collectives.as_ref().map_or(0, |it| it.entries_in_use());
        let accesses = self.firehose.as_ref().map_or(0, |it| it.entries_in_use());
        let passages = self.native.as_ref().map_or(0, |it| it.entries_in_use());
        let pools = frames + self.buffers.in_use() + self.fetches.in_use();
        collectives + accesses + passages + pools + self.charges()
    }

    fn charges(&self) -> usize {
        let limits = self.config.limits;
        let lanes = [limits.buffers, limits.buffers, limits.buffers, Sizes::of(limits).early];
        let inbound = self.inboxes.iter().map(|inbox| inbox.budget.left).zip(lanes);
        let outbound = self.outbound.map(|budget| (budget.left, limits.buffers));
        let others = [
            (self.transfers.left, limits.transfers),
            (self.fetch_budget.left, limits.fetches),
            (self.spare_flights, limits.flights),
        ];
        let all = inbound.chain(outbound).chain(others);
        all.map(|(left, whole)| usize::from(left.abs_diff(whole))).sum()
    }

    /// Whether an operation has finished, or a notification come, since this was last asked.
    pub(crate) fn take_finished(&mut self) -> bool {
        self.tallies.take_touched()
    }

    pub(crate) fn tallies(&mut self) -> &mut Tallies<'a> {
        &mut self.tallies
    }

    /// Counts operations that have finished: for the host, or for the access that they are parts of.
    #[inline(always)]
    fn count_finished(&mut self, tag: u32, count: u32) {
        match tag {
            ..INTERNAL => self.tallies.add(tag, count),
            INTERNAL..LEASE_TAGS => self.finish_part(tag),
            _ => self.finish_native(tag),
        }
    }

    /// Notes the fault of one that is yet to be counted.
    #[cold]
    fn note_fault(&mut self, tag: u32, fault: Fault, culprit: Rank) {
        match tag {
            ..INTERNAL => self.tallies.fail(tag, fault, culprit),
            INTERNAL..LEASE_TAGS => self.fail_part(tag, fault),
            _ => self.fail_native(tag),
        }
    }

    #[inline(always)]
    fn finish(&mut self, tag: u32, outcome: Result<(), Fault>, culprit: Rank) {
        if let Err(fault) = outcome {
            self.note_fault(tag, fault, culprit);
        }
        self.count_finished(tag, 1);
    }

    pub(crate) fn count_malformed(&mut self) {
        self.counters.malformed += 1;
    }

    #[inline]
    fn advance_clock(&mut self, now: Micros) {
        self.now = self.now.max(now);
    }

    /// The time as peers' state keeps it. It wraps, so only differences mean anything.
    #[inline]
    fn stamp(&self) -> u32 {
        self.now as u32
    }
}
