//! Takes a collective's records to a peer: through shared memory if it can, or the data lane.

use super::UNCOUNTED;
use crate::collective::Ticket;
use crate::protocol::Core;
use crate::protocol::work::Transfer;
use crate::wire::{Lane, PIECE, PORTION, RECORD, Record, STEP_BYTES};
use crate::{Address, Fault, Memory, Neighbours, Rank};

/// The most data in a step, if a frame can hold it.
pub(super) const EAGER: usize = 8192;
/// A ring puts this many bytes in front of a record.
const RING_HEAD: usize = crate::shared::BODY_AT;

pub(super) struct Carrier<'c, 'a, N> {
    pub core: &'c mut Core<'a>,
    pub neighbours: &'c mut N,
    /// The bytes left of the slice of the collective that is advancing.
    pub fuel: u64,
}

/// A way to a peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Shortest,
    /// By the data lane, and after all that has gone that way.
    Ordered,
}

impl<N: Neighbours> Carrier<'_, '_, N> {
    /// Counts work against the slice, and says whether any of that is left.
    #[inline]
    pub fn burn(&mut self, bytes: u64) -> bool {
        self.fuel = self.fuel.saturating_sub(bytes);
        self.fuel > 0
    }

    /// Whether `len` bytes are too many for a step to or from `peer`.
    #[inline]
    pub fn is_large(&self, peer: Rank, len: u64) -> bool {
        let most = (self.core.fill - RECORD - STEP_BYTES).min(EAGER);
        len > most as u64 && (len > EAGER as u64 || !self.neighbours.has(peer))
    }

    /// Whether the peer has left frames unanswered for so long that more would only queue.
    pub fn is_silent(&self, peer: Rank) -> bool {
        let outbound = &self.core.peers[peer as usize].outbound[Lane::Data as usize];
        !outbound.flights.is_empty() && outbound.backoff > 0
    }

    /// Sends a record whose bytes `fill` writes. Returns false if there is no room.
    #[inline(always)]
    pub fn emit(
        &mut self,
        peer: Rank,
        route: Route,
        record: Record,
        fill: impl FnOnce(&mut [u8]) -> Result<(), Fault>,
    ) -> Result<bool, Fault> {
        let (len, mut outcome) = (usize::from(record.len.get()), Ok(()));
        // What could not be read must not pass for data, so it goes as a record that is skipped.
        let write = |out: &mut [u8]| {
            outcome = fill(&mut record.emit(out)[..len]);
            if outcome.is_err() {
                Record { kind: crate::wire::CREDIT, ..record }.emit(out);
            }
        };
        const { assert!(N::RECORD >= RECORD + STEP_BYTES + EAGER) };
        let sent = if self.core.fate(peer).is_some() {
            true
        } else if route == Route::Shortest && self.neighbours.has(peer) {
            // Whole cache lines, so that the reader of one record never holds up the next's writer.
            let padded = (RING_HEAD + RECORD + len).next_multiple_of(64) - RING_HEAD;
            self.neighbours.send(peer, padded.min(N::RECORD), write)
        } else if let Ok((buffer, at, _)) = self.core.append_head(peer, Lane::Data, record) {
            buffer.ordered |= route == Route::Ordered;
            write(&mut buffer.bytes[at - RECORD..at + len]);
            true
        } else {
            false
        };
        outcome.map(|()| sent)
    }

    /// Copies into a neighbour's segment. Returns false if that cannot be done.
    pub fn write(
        &mut self,
        peer: Rank,
        [from, to]: [Address; 2],
        len: u64,
        memory: &impl Memory,
    ) -> Result<bool, Fault> {
        let mut outcome = Ok(());
        let fill = |out: &mut [u8]| outcome = memory.read(from, out);
        let written =
            self.neighbours.has(peer) && self.neighbours.write(peer, to, len as usize, fill);
        outcome.map(|()| written)
    }

    /// Queues bytes that are read as they are sent: portions under a grant, or else a put.
    pub fn transfer(
        &mut self,
        peer: Rank,
        (ticket, team): (Ticket, u64),
        grant: Option<u32>,
        [from, to]: [Address; 2],
        len: u64,
    ) -> bool {
        let (kind, tag) = grant.map_or((PIECE, UNCOUNTED), |grant| (PORTION, grant));
        let (owner, team) = (Some(ticket), grant.is_none().then_some(team));
        let transfer = Transfer { kind, tag, from, to, len, owner, team, ..Transfer::default() };
        let queued = self.core.new_transfer(peer, transfer).is_ok();
        if queued {
            // The step that follows must not join a packet that goes earlier.
            self.core.close_packet(peer, Lane::Data);
        }
        queued
    }

    /// Keeps a failed collective's `count` transfers from reading its buffers again.
    #[cold]
    pub fn disown(&mut self, ticket: Ticket, count: u32) {
        for transfer in self.core.transfers_of(ticket).take(count as usize) {
            (transfer.owner, transfer.fault) = (None, Some(Fault::Malformed));
        }
    }
}

impl Core<'_> {
    pub(super) fn transfers_of(&mut self, ticket: Ticket) -> impl Iterator<Item = &mut Transfer> {
        let transfers = self.works.iter_mut().map(|work| &mut work.transfer);
        transfers.filter(move |transfer| transfer.owner == Some(ticket))
    }
}
