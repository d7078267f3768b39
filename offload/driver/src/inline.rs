//! A core that runs in its rank's own process.

use std::time::Duration;

use hydrant_core::collective::Order;
use hydrant_core::shared::{Readings, Tallies, TallyReader, Word};
use hydrant_core::{ConfigError, Core, Link, Micros, Rank};

use crate::clock::Clock;
use crate::{Backoff, Extents, Loss, Manner, Network, Steps};

/// How often a core that is polled brings its readings up to date.
const SHOW_EVERY: Micros = 10_000;

/// A core with its link, its memory and its clock.
pub struct Inline {
    /// The protocol. After it has queued something fresh, call [`push`](Self::push).
    pub core: Core<'static>,
    /// The rank's memory.
    pub memory: Extents,
    network: Network,
    steps: Steps,
    clock: Clock,
    /// The time of the poll that is under way.
    now: Micros,
    /// The last poll left the core with nothing to do, and nothing has been queued since.
    dormant: bool,
    readings: Readings<'static>,
    next_show: Micros,
}

impl Inline {
    /// Starts `rank`'s core, which counts finished operations in `tallies`.
    pub fn new(
        rank: Rank,
        network: Network,
        steps: Steps,
        mut memory: Extents,
        tallies: &'static [Word],
        readings: Readings<'static>,
    ) -> Result<(Self, TallyReader<'static>), ConfigError> {
        memory.machine.0 = network.pinner();
        let (config, block) = network.equip(rank);
        let mut core = Core::new(config, block, Tallies::new(tallies))?;
        if let Some((reach, block)) = network.equip_native(&config) {
            core.go_native(reach, block)?;
        }
        Ok((
            Self {
                core,
                memory,
                network,
                steps,
                clock: Clock::new(),
                now: 0,
                dormant: true,
                readings,
                next_show: 0,
            },
            TallyReader::new(tallies),
        ))
    }

    /// Sends what is queued for `peer`, unless it is better batched.
    #[inline(never)]
    pub fn push(&mut self, peer: Rank) {
        self.dormant = false;
        self.core.push(peer, &mut self.network, &self.memory, || self.clock.now());
    }

    /// Gives the core an order, and lets its collectives get as far as they can.
    #[inline]
    pub fn order(&mut self, order: &Order) {
        self.dormant = false;
        self.core.order(order, &mut self.memory);
        if !matches!(order, Order::Start { descriptor, .. } if descriptor.more) {
            self.core.advance_collectives(&mut self.steps, &mut self.memory);
            self.flush();
        }
    }

    /// Takes in the news of a rank that has died or left.
    pub fn lose(&mut self, loss: Loss) {
        self.dormant = false;
        self.network.reclaim(loss);
        self.steps.reclaim(loss);
        self.core.lose(loss.rank, loss.fate, &mut self.memory);
    }

    /// Call after a [`Core::release`]. It returns when the link no longer uses those buffers.
    pub fn await_released(&mut self) {
        let mut backoff = Backoff::default();
        while self.core.holds_released() {
            self.note_delay();
            if !(self.receive() | self.transmit()) && backoff.pause(Manner::Crowded) {
                std::thread::sleep(backoff.nap());
            }
        }
    }

    /// Whether a poll is sure to find nothing. On shared memory, where a core seldom has work,
    /// this is far cheaper than the poll.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.dormant && self.network.is_known_empty() && self.steps.is_empty()
    }

    /// Starts a poll: takes in a burst of frames, and says whether there were any.
    #[inline]
    pub fn receive(&mut self) -> bool {
        // Read first, so that no clock stands between a frame and its answer.
        self.now = self.clock.recent();
        let Self { core, memory, network, now, .. } = self;
        network.receive(|frame| core.receive(frame, memory, *now)) > 0
    }

    /// Ends a poll: sends what is due, and says whether anything was sent since the last.
    #[inline]
    pub fn transmit(&mut self) -> bool {
        let moved = self.core.run_collectives(&mut self.steps, &mut self.memory, self.now);
        self.core.transmit(&mut self.network, &mut self.memory, self.now);
        self.dormant =
            self.network.is_known_empty() && self.core.is_dormant() && !self.core.has_report();
        if self.now >= self.next_show {
            self.show();
        }
        self.network.take_sent() | moved
    }

    /// Brings its readings up to date.
    #[cold]
    pub fn show(&mut self) {
        self.readings.counters.store(&self.core.counters());
        self.readings.outlook.store(&self.core.outlook());
        self.next_show = self.now + SHOW_EVERY;
    }

    /// Call before a poll, unless it comes straight after an empty one.
    #[inline(always)]
    pub fn note_delay(&mut self) {
        self.clock.expire();
    }

    /// Sends what is queued, without waiting for a poll to get that far.
    #[inline]
    pub fn flush(&mut self) {
        if self.core.has_queued() {
            self.core.transmit(&mut self.network, &mut self.memory, self.clock.now());
        }
    }

    /// Call before sleeping. It says how long that may last, for the core's timers and the link.
    pub fn timeout(&mut self) -> Option<Duration> {
        self.show();
        let timer = self.core.deadline().map(|deadline| self.clock.until(deadline));
        timer.into_iter().chain(self.network.longest_sleep()).min()
    }
}
