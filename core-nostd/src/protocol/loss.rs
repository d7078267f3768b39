//! Peers that have died or left. The core is told of them: silence alone never ends a conversation.
//!
//! Work for such a peer is still queued, and is thrown away in place of being sent. So no call has
//! a path of its own for one, and its errors come with the completion.

use super::Core;
use super::peer::{Haste, Outbound};
use crate::table::{Id, NONE};
use crate::wire::{Lane, Record};
use crate::{Fault, Memory, Rank};

/// Why a rank is no longer in its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Whatever depends on it fails.
    Dead,
    /// All that it sent has been delivered. Nobody can read its memory again, so writes to it count
    /// as done; what needs an answer fails.
    Left,
}

impl Fate {
    /// The error of an operation that needed the rank.
    pub const fn fault(self) -> Fault {
        match self {
            Self::Dead => Fault::Dead,
            Self::Left => Fault::Left,
        }
    }
}

impl Core<'_> {
    /// Shuts `peer` out for good, ends what waits for it, and takes back all that it holds.
    ///
    /// Its messages that have arrived whole are still delivered. Only the first call counts.
    #[cold]
    pub fn lose(&mut self, peer: Rank, fate: Fate, memory: &mut impl Memory) {
        let is_other = peer != self.config.rank;
        let state = self.peers.get_mut(peer as usize).filter(|it| is_other && it.fate.is_none());
        let Some(state) = state else { return };
        (state.fate, state.owed, state.starved, state.haste) = (Some(fate), 0, 0, Haste::Fresh);
        self.refusal.take_if(|refusal| refusal.peer == peer);
        if let Some(collectives) = &mut self.collectives {
            collectives.lose(peer, fate, memory);
        }
        Lane::BY_URGENCY.into_iter().for_each(|lane| self.forget_inbound(peer, lane));
        self.discard(peer, fate);
        self.native.iter_mut().for_each(|native| native.lose(peer));
        self.release_firehoses_of(peer, memory);
        // Others may have been waiting for the room that it held.
        self.deadline = self.now;
    }

    /// What [`lose`](Self::lose) has been told of `peer`.
    #[inline]
    pub fn fate(&self, peer: Rank) -> Option<Fate> {
        self.peers.get(peer as usize)?.fate
    }

    /// Frees the packets that can never be whole, or have their turn.
    fn forget_inbound(&mut self, peer: Rank, lane: Lane) {
        let inbound = &mut self.peers[peer as usize].inbound[lane as usize];
        while inbound.partial != NONE {
            let next = self.buffers.next(inbound.partial);
            self.buffers.give(core::mem::replace(&mut inbound.partial, next));
            self.inboxes[lane as usize].budget.left += 1;
            inbound.held -= u16::from(lane == Lane::Data);
        }
        if let Some(gap) = self.gaps.get_mut(inbound.gap) {
            *gap = super::Gap::EMPTY;
            self.gaps.give(core::mem::replace(&mut inbound.gap, NONE));
        }
    }

    /// Ends all that is queued for a peer that is gone, in flight to it, or awaited from it.
    #[cold]
    pub(super) fn discard(&mut self, peer: Rank, fate: Fate) {
        self.peers[peer as usize].pending = 0;
        for lane in Lane::BY_URGENCY {
            let outbound = &mut self.peers[peer as usize].outbound[lane as usize];
            let Outbound { mut flights, mut queue, next, held, flying, .. } = *outbound;
            *outbound = Outbound { held, flying, ..Outbound::new(next) };
            while let Some(id) = self.flights.pop(&mut flights) {
                self.spare_flights += u16::from(!flights.is_empty());
                if self.flights[id].last {
                    self.discard_work(peer, lane, self.flights[id].work, fate);
                }
                self.flights.give(id);
            }
            while let Some(id) = self.works.pop(&mut queue) {
                self.discard_work(peer, lane, id, fate);
            }
        }
        self.fail_fetches(peer, fate.fault());
        self.fail_move(peer, fate.fault());
    }

    fn discard_work(&mut self, peer: Rank, lane: Lane, id: Id, fate: Fate) {
        let (buffer, is_begun) = (self.works[id].buffer, self.works[id].sent > 0);
        if buffer != NONE && !is_begun {
            self.peers[peer as usize].outbound[lane as usize].flying += 1;
        }
        match self.buffers.get_mut(buffer) {
            _ if fate == Fate::Left => {}
            None => self.fail_transfer(id, Fault::Dead),
            Some(packet) if packet.has_writes => {
                let (bytes, len) = (core::mem::take(&mut packet.bytes), packet.len);
                let mut rest = &bytes[..len];
                while let Some((record, _, after)) = Record::split(rest) {
                    if record.is_write() {
                        self.note_fault(record.tag.get(), Fault::Dead, peer);
                    }
                    rest = after;
                }
                self.buffers[buffer].bytes = bytes;
            }
            Some(_) => {}
        }
        self.finish_work(peer, lane, id);
    }
}
