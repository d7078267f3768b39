//! Things to send, from when they are queued until they are acknowledged.

use super::{Core, Declined, Queued};
use crate::collective::Ticket;
use crate::message::Message;
use crate::table::{Id, NONE};
use crate::wire::{Lane, PIECE, Part, REACH, RECORD, Record, SCATTER, VOID};
use crate::{Address, Fault, Rank, Strided};

/// A packet's bytes, outbound or inbound.
pub(super) struct Buffer<'a> {
    /// Empty while a host has taken them.
    pub bytes: &'a mut [u8],
    pub len: usize,
    /// Outbound: it holds writes, which finish when it is acknowledged; or a notification.
    pub has_writes: bool,
    pub ordered: bool,
    /// Outbound: it is not records but one reply, too long for a frame, to the call of this ticket.
    pub reply_to: Option<u32>,
    /// Inbound: who sent it, and how much of it has been handled.
    pub source: Rank,
    pub cursor: usize,
    /// Inbound: its first frame's number, and how many of its frames have yet to come.
    pub first: u32,
    pub missing: u16,
}

impl<'a> Buffer<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self {
            bytes,
            len: 0,
            has_writes: false,
            ordered: false,
            reply_to: None,
            source: 0,
            cursor: 0,
            first: 0,
            missing: 0,
        }
    }

    #[inline(always)]
    pub fn add_message(&mut self, message: &Message) {
        let at = self.len;
        self.len += message.encoded_len(at);
        message.encode(&mut self.bytes[at..self.len], at);
    }
}

/// A packet or a transfer, which goes out as frames numbered in a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    /// The packet, or `NONE` for a transfer.
    pub buffer: Id,
    /// Bytes that have been sent at least once.
    pub sent: u64,
    pub transfer: Transfer,
    /// A flush waits for it.
    pub is_marked: bool,
}

/// Bytes that are read from memory each time they are sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Transfer {
    /// That of its records: `PIECE`, `SCATTER`, `RESULT` or `PORTION`. It is zero in any other work.
    pub kind: u8,
    pub tag: u32,
    pub from: Address,
    pub to: Address,
    pub len: u64,
    pub shape: Option<Strided>,
    pub fault: Option<Fault>,
    /// That came from reading the source. So if it is a death, it is not the peer's.
    pub is_own_fault: bool,
    /// The collective that waits for its acknowledgement.
    pub owner: Option<Ticket>,
    /// The id of the team that a direct put is for.
    pub team: Option<u64>,
}

impl Transfer {
    #[inline]
    pub fn is_put(&self) -> bool {
        matches!(self.kind, PIECE | SCATTER)
    }

    /// What each of its frames spends in front of the bytes.
    #[inline]
    pub fn overhead(&self) -> usize {
        RECORD
            + match self.kind {
                PIECE => REACH,
                SCATTER => size_of::<Part>(),
                _ => 0,
            }
    }
}

/// An unacknowledged frame. Its place in its lane's list gives its number.
#[derive(Clone, Copy, Default)]
pub(super) struct Flight {
    pub work: Id,
    /// Where in the work its bytes start.
    pub offset: u64,
    pub sent_at: u32,
    pub order: u32,
    pub state: FlightState,
    /// Its acknowledgement finishes the work.
    pub last: bool,
    pub repeated: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum FlightState {
    #[default]
    Sent,
    Lost,
    /// It has arrived, behind a gap.
    Delivered,
}

impl<'a> Core<'a> {
    /// The packet that is being filled for `peer`, if there is one.
    #[inline(always)]
    pub(super) fn open_packet(&mut self, peer: Rank, lane: Lane) -> Option<&mut Buffer<'a>> {
        let open = self.peers.get(peer as usize)?.outbound[lane as usize].open;
        self.buffers.get_mut(open)
    }

    #[inline]
    pub(super) fn admits_packet(&self, peer: Rank, lane: Lane) -> bool {
        let held = |state: &super::Peer| state.outbound[lane as usize].held;
        self.peers
            .get(peer as usize)
            .is_some_and(|it| self.outbound[lane as usize].admits(held(it)))
    }

    /// The open packet if it `fits`, or else a new one, which the caller gives its first record.
    #[inline(always)]
    pub(super) fn packet_where(
        &mut self,
        peer: Rank,
        lane: Lane,
        fits: impl FnOnce(&Buffer) -> bool,
    ) -> Result<(&mut Buffer<'a>, Queued), Declined> {
        let outbound =
            &self.peers.get(peer as usize).ok_or(Fault::UnknownRank)?.outbound[lane as usize];
        let (open, held) = (outbound.open, outbound.held);
        if self.buffers.get_mut(open).is_some_and(
            #[inline(always)]
            |open| fits(open),
        ) {
            Ok((&mut self.buffers[open], Queued::Batched))
        } else {
            Ok((self.new_packet(peer, lane, held)?, Queued::Fresh))
        }
    }

    /// Queues an empty packet for `peer`, if more than `reserve` buffers are left.
    pub(super) fn new_packet(
        &mut self,
        peer: Rank,
        lane: Lane,
        reserve: u16,
    ) -> Result<&mut Buffer<'a>, Declined> {
        let state = self.peers.get_mut(peer as usize).ok_or(Fault::UnknownRank)?;
        let (outbound, budget) =
            (&mut state.outbound[lane as usize], &mut self.outbound[lane as usize]);
        if !budget.admits(reserve) {
            return Err(Declined::Busy);
        }
        let id = self.buffers.take().ok_or(Declined::Busy)?;
        budget.take(&mut outbound.held);
        outbound.open = id;
        self.enqueue(peer, lane, id);
        let buffer = &mut self.buffers[id];
        (buffer.len, buffer.has_writes, buffer.ordered, buffer.reply_to) = (0, false, false, None);
        Ok(buffer)
    }

    pub(super) fn new_transfer(&mut self, peer: Rank, transfer: Transfer) -> Result<(), Declined> {
        let state = self.peers.get_mut(peer as usize).ok_or(Fault::UnknownRank)?;
        if !self.transfers.admits(state.transfers) {
            return Err(Declined::Busy);
        }
        self.transfers.take(&mut state.transfers);
        self.enqueue(peer, Lane::Data, NONE).transfer = transfer;
        Ok(())
    }

    #[inline]
    pub(super) fn enqueue(&mut self, peer: Rank, lane: Lane, buffer: Id) -> &mut Work {
        let state = &mut self.peers[peer as usize];
        let id = self.works.take().expect("there is a work for every buffer and transfer");
        self.works.push(&mut state.outbound[lane as usize].queue, id);
        state.pending |= lane.bit();
        self.ready.insert(peer, &mut state.in_ready);
        let work = &mut self.works[id];
        (work.buffer, work.sent, work.is_marked) = (buffer, 0, false);
        work
    }

    /// Frees a work whose every frame has been acknowledged, and counts the writes in it.
    #[inline]
    pub(super) fn finish_work(&mut self, peer: Rank, lane: Lane, id: Id) {
        let (state, work) = (&mut self.peers[peer as usize], &mut self.works[id]);
        self.marked -= usize::from(work.is_marked);
        if work.buffer == NONE {
            self.transfers.give(&mut state.transfers);
            let culprit = if work.transfer.is_own_fault { self.config.rank } else { peer };
            if let Some((ticket, collectives)) =
                work.transfer.owner.take().zip(self.collectives.as_mut())
            {
                collectives.on_sent(ticket, culprit, work.transfer.fault);
            } else if work.transfer.is_put() {
                let Transfer { tag, fault, .. } = work.transfer;
                self.finish(tag, fault.map_or(Ok(()), Err), culprit);
            }
            self.works[id].transfer.kind = 0;
        } else {
            let (outbound, buffer) = (&mut state.outbound[lane as usize], work.buffer);
            outbound.flying -= 1;
            self.outbound[lane as usize].give(&mut outbound.held);
            if self.buffers[buffer].has_writes {
                self.count_writes(buffer);
            }
            self.buffers.give(buffer);
        }
        self.works.give(id);
    }

    /// Counts in runs of one tag, since the host may be reading the same cache line.
    fn count_writes(&mut self, buffer: Id) {
        let packet = core::mem::take(&mut self.buffers[buffer].bytes);
        let mut bytes = &packet[..self.buffers[buffer].len];
        let (mut tag, mut run) = (0, 0);
        while let Some((record, _, rest)) = Record::split(bytes) {
            bytes = rest;
            if record.is_write() || record.kind == VOID {
                if record.tag.get() != tag && run > 0 {
                    self.count_finished(tag, core::mem::take(&mut run));
                }
                (tag, run) = (record.tag.get(), run + 1);
            }
        }
        self.count_finished(tag, run);
        self.buffers[buffer].bytes = packet;
    }
}
