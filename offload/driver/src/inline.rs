//! A core that runs in its rank's own process, inside library calls.

use hydrant_core::message::{Class, Message};
use hydrant_core::shared::{Tallies, TallyReader, Word};
use hydrant_core::{ConfigError, Core, Declined, Link, Micros, Operation, Queued, Rank};

use crate::clock::Clock;
use crate::{Extents, Network, Watch};

/// A core with its link, its memory and its clock.
pub struct Inline {
    /// The protocol.
    pub core: Core<'static>,
    /// The rank's memory.
    pub memory: Extents,
    network: Network,
    clock: Clock,
    /// The time of the poll that is under way.
    now: Micros,
}

impl Inline {
    /// Starts `rank`'s core, which counts finished operations in `tallies`.
    pub fn new(
        rank: Rank,
        network: Network,
        memory: Extents,
        tallies: &'static [Word],
    ) -> Result<(Self, TallyReader<'static>), ConfigError> {
        let (config, block) = network.equip(rank);
        let core = Core::new(config, block, Tallies::new(tallies))?;
        Ok((Self { core, memory, network, clock: Clock::new(), now: 0 }, TallyReader::new(tallies)))
    }

    /// Queues a request, and sends it unless it is better batched.
    #[inline(always)]
    pub fn request(&mut self, peer: Rank, message: &Message) -> Result<(), Declined> {
        let queued = self.core.send(peer, Class::Request, message)?;
        self.push(peer, queued);
        Ok(())
    }

    /// Queues an operation, and sends it unless it is better batched.
    #[inline(always)]
    pub fn post(&mut self, peer: Rank, operation: Operation, tag: u32) -> Result<(), Declined> {
        let queued = self.core.post(peer, operation, tag, &self.memory)?;
        self.push(peer, queued);
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, peer: Rank, queued: Queued) {
        if queued == Queued::Fresh {
            self.push_now(peer);
        }
    }

    #[inline(never)]
    fn push_now(&mut self, peer: Rank) {
        self.core.push(peer, &mut self.network, &self.memory, || self.clock.now());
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
        self.core.transmit(&mut self.network, &mut self.memory, self.now);
        self.network.take_sent()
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

    /// What must end a sleep for the core's sake.
    pub fn watch(&mut self) -> Watch<'_> {
        let timeout = self.core.deadline().map(|deadline| self.clock.until(deadline));
        Watch { fds: [self.network.fd(), None], timeout, unannounced: false }
    }
}
