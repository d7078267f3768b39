//! A dissemination barrier: in round `r`, tell the rank `2^r` ahead, and hear from the one behind.

use super::{Core, Declined, Queued};
use crate::wire::{BARRIER, Lane, Record};
use crate::{Address, Rank};

#[derive(Default)]
pub(super) struct Barrier {
    /// The tag of the barrier that is running.
    running: Option<u32>,
    round: u8,
    told: bool,
    /// Steps heard and not yet used. A round has one sender, so a count is right in any order.
    heard: [u8; Rank::BITS as usize],
}

impl Barrier {
    #[inline]
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn on_step(&mut self, round: u8) {
        if let Some(heard) = self.heard.get_mut(usize::from(round)) {
            *heard = heard.saturating_add(1);
        }
    }
}

impl Core<'_> {
    pub(super) fn enter_barrier(&mut self, tag: u32) -> Result<Queued, Declined> {
        if self.barrier.is_running() {
            return Err(Declined::Busy);
        }
        (self.barrier.running, self.barrier.round, self.barrier.told) = (Some(tag), 0, false);
        self.advance_barrier();
        Ok(Queued::Fresh)
    }

    pub(super) fn advance_barrier(&mut self) {
        let Some(tag) = self.barrier.running else { return };
        let ranks = u64::from(self.config.ranks);
        while 1 << self.barrier.round < ranks {
            let round = self.barrier.round;
            if !self.barrier.told {
                let ahead = ((u64::from(self.config.rank) + (1 << round)) % ranks) as Rank;
                let step = Record::new(
                    BARRIER,
                    Address { segment: round.into(), ..Address::default() },
                    0,
                    0,
                );
                self.barrier.told = self.append(ahead, Lane::Data, step, &[]).is_ok();
            }
            let heard = &mut self.barrier.heard[usize::from(round)];
            if !self.barrier.told || *heard == 0 {
                return;
            }
            *heard -= 1;
            (self.barrier.round, self.barrier.told) = (round + 1, false);
        }
        self.barrier.running = None;
        self.tallies.finish(tag, Ok(()));
    }
}
