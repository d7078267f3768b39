//! Packets that have arrived and wait their turn: messages for the host, queries for the core.

use core::mem;

use zerocopy::FromBytes;

use super::Core;
use super::receive::Rejected;
use crate::Rank;
use crate::message::{Class, Message};
use crate::table::{Budget, Id, List, NONE};
use crate::wire::{Fragment, Lane};

#[derive(Clone, Copy)]
pub(super) struct Inbox {
    list: List,
    pub waiting: u16,
    pub budget: Budget,
    /// Some peer was told that there is no room, and is to hear when there is.
    pub starving: bool,
}

impl Inbox {
    pub fn new(buffers: u16) -> Self {
        Self { list: List::EMPTY, waiting: 0, budget: Budget { left: buffers }, starving: false }
    }
}

/// Messages from one rank, taken out of the core so that their handlers can call into it.
#[must_use = "a packet goes back through `Core::put_back`"]
pub struct Packet<'a> {
    bytes: &'a mut [u8],
    len: usize,
    cursor: usize,
    source: Rank,
    lane: Lane,
    id: Id,
    malformed: bool,
}

impl Packet<'_> {
    /// The rank that sent it.
    #[inline]
    pub fn source(&self) -> Rank {
        self.source
    }

    /// Shows each message in turn until `each` returns false, which leaves that one for later.
    #[inline(always)]
    pub fn drain(&mut self, mut each: impl FnMut(Message) -> bool) {
        while self.cursor < self.len {
            match Message::decode(self.rest(), self.cursor) {
                Some((message, len)) if each(message) => self.advance(len),
                Some(_) => return,
                None => self.abandon(),
            }
        }
    }

    #[inline(always)]
    pub(super) fn rest(&self) -> &[u8] {
        self.bytes.get(self.cursor..self.len).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, len: usize) {
        self.cursor += len;
    }

    /// Changes the kind of the record that is next.
    pub(super) fn mark(&mut self, kind: u8) {
        self.bytes[self.cursor] = kind;
    }

    #[cold]
    pub(super) fn abandon(&mut self) {
        (self.cursor, self.malformed) = (self.len, true);
    }
}

impl<'a> Core<'a> {
    /// How many packets of this class wait for the host.
    #[inline]
    pub fn waiting(&self, class: Class) -> usize {
        self.inboxes[Lane::from(class) as usize].waiting.into()
    }

    /// The packet that has waited longest.
    #[inline]
    pub fn take(&mut self, class: Class) -> Option<Packet<'a>> {
        self.take_packet(class.into())
    }

    #[inline]
    pub(super) fn take_packet(&mut self, lane: Lane) -> Option<Packet<'a>> {
        let inbox = &mut self.inboxes[lane as usize];
        let id = self.buffers.pop(&mut inbox.list)?;
        inbox.waiting -= 1;
        let buffer = &mut self.buffers[id];
        let (len, cursor, source) = (buffer.len, buffer.cursor, buffer.source);
        Some(Packet {
            bytes: mem::take(&mut buffer.bytes),
            len,
            cursor,
            source,
            lane,
            id,
            malformed: false,
        })
    }

    /// Frees a packet or, if messages are left in it, queues it behind the others.
    #[inline]
    pub fn put_back(&mut self, packet: Packet<'a>) {
        let (inbox, buffer) =
            (&mut self.inboxes[packet.lane as usize], &mut self.buffers[packet.id]);
        (buffer.bytes, buffer.cursor) = (packet.bytes, packet.cursor);
        self.counters.malformed += u64::from(packet.malformed);
        if packet.cursor < packet.len {
            self.buffers.push(&mut inbox.list, packet.id);
            inbox.waiting += 1;
            return;
        }
        self.buffers.give(packet.id);
        inbox
            .budget
            .give(&mut self.peers[packet.source as usize].inbound[packet.lane as usize].held);
        if mem::take(&mut inbox.starving) {
            self.deadline = self.now;
        }
    }

    /// Keeps a frame that holds a whole packet.
    #[inline]
    pub(super) fn store_packet(
        &mut self,
        peer: Rank,
        lane: Lane,
        body: &[u8],
    ) -> Result<(), Rejected> {
        if body.len() > self.buffer_bytes {
            return Err(Rejected::Malformed);
        }
        let id = self.admit(peer, lane)?;
        let buffer = &mut self.buffers[id];
        buffer.bytes[..body.len()].copy_from_slice(body);
        buffer.len = body.len();
        self.deliver(peer, lane, id);
        Ok(())
    }

    /// Queues a request for the host as if `peer` had sent it. Returns false if there is no room.
    pub(super) fn hand_to_host(&mut self, peer: Rank, message: &Message) -> bool {
        let (lane, inbox) = (Lane::Request, &self.inboxes[Lane::Request as usize]);
        let last = if inbox.list.is_empty() { NONE } else { inbox.list.tail };
        let fits = |it: &&mut super::Buffer| {
            it.source == peer
                && it.len.is_multiple_of(4)
                && it.len + message.encoded_len(it.len) <= it.bytes.len()
        };
        if let Some(buffer) = self.buffers.get_mut(last).filter(fits) {
            buffer.add_message(message);
            return true;
        }
        let Ok(id) = self.admit(peer, lane) else { return false };
        self.buffers[id].len = 0;
        self.buffers[id].add_message(message);
        self.deliver(peer, lane, id);
        // Requests are taken before queries are served, so another poll is due.
        self.deadline = self.now;
        true
    }

    /// Copies a fragment to its place in its packet.
    pub(super) fn store_fragment(
        &mut self,
        peer: Rank,
        lane: Lane,
        sequence: u32,
        body: &[u8],
    ) -> Result<(), Rejected> {
        let (fragment, bytes) = Fragment::ref_from_prefix(body).map_err(|_| Rejected::Malformed)?;
        let start = fragment.offset.get() as usize;
        let end = start.saturating_add(bytes.len());
        if end > self.buffer_bytes || fragment.index.get() >= fragment.count.get() {
            return Err(Rejected::Malformed);
        }
        let first = sequence.wrapping_sub(fragment.index.get().into());
        let id = match self.find_partial(peer, lane, first) {
            (_, NONE) => self.begin_partial(peer, lane, first, fragment.count.get())?,
            (_, id) => id,
        };
        let buffer = &mut self.buffers[id];
        // A hole that no fragment fills must not show what another rank has left in the buffer.
        buffer.bytes[buffer.len.min(start)..start].fill(0);
        buffer.bytes[start..end].copy_from_slice(bytes);
        buffer.len = buffer.len.max(end);
        buffer.missing -= 1;
        if buffer.missing == 0 {
            self.unlink_partial(peer, lane, first);
            self.deliver(peer, lane, id);
        }
        Ok(())
    }

    /// The waiting packet whose first frame is `first`, after the one before it in the list.
    fn find_partial(&self, peer: Rank, lane: Lane, first: u32) -> (Id, Id) {
        let (mut before, mut id) = (NONE, self.peers[peer as usize].inbound[lane as usize].partial);
        while id != NONE && self.buffers[id].first != first {
            (before, id) = (id, self.buffers.next(id));
        }
        (before, id)
    }

    pub(super) fn unlink_partial(&mut self, peer: Rank, lane: Lane, first: u32) -> Option<Id> {
        let (before, id) = self.find_partial(peer, lane, first);
        let after = (id != NONE).then(|| self.buffers.next(id))?;
        match before {
            NONE => self.peers[peer as usize].inbound[lane as usize].partial = after,
            _ => self.buffers.link(before, after),
        }
        Some(id)
    }

    /// Whether a packet lacks fragments although it began before frame `next`.
    fn has_partial_before(&self, peer: Rank, lane: Lane, next: u32) -> bool {
        let mut id = self.peers[peer as usize].inbound[lane as usize].partial;
        while id != NONE && self.buffers[id].first.wrapping_sub(next) as i32 >= 0 {
            id = self.buffers.next(id);
        }
        id != NONE
    }

    fn begin_partial(
        &mut self,
        peer: Rank,
        lane: Lane,
        first: u32,
        count: u16,
    ) -> Result<Id, Rejected> {
        // Packets behind a gap may never take the buffers that the one in the gap needs.
        let in_turn = first == self.peers[peer as usize].inbound[lane as usize].next;
        let spare =
            self.inboxes[lane as usize].budget.left > self.config.limits.buffers.div_ceil(2);
        if !in_turn && !spare {
            return Err(Rejected::NoRoom);
        }
        // Every earlier frame has come, so that one will never be whole. Such could take every buffer.
        if in_turn && self.has_partial_before(peer, lane, first) {
            return Err(Rejected::Malformed);
        }
        let id = self.admit(peer, lane)?;
        let partial = &mut self.peers[peer as usize].inbound[lane as usize].partial;
        self.buffers.link(id, mem::replace(partial, id));
        let buffer = &mut self.buffers[id];
        (buffer.first, buffer.missing, buffer.len) = (first, count, 0);
        Ok(id)
    }

    #[inline]
    pub(super) fn admit(&mut self, peer: Rank, lane: Lane) -> Result<Id, Rejected> {
        let budget = &mut self.inboxes[lane as usize].budget;
        if !budget.admits(self.peers[peer as usize].inbound[lane as usize].held) {
            return Err(Rejected::NoRoom);
        }
        let id = self.buffers.take().ok_or(Rejected::NoRoom)?;
        budget.left -= 1;
        Ok(id)
    }

    /// Only now does the packet count against its sender, whose partial ones must be able to finish.
    #[inline]
    fn deliver(&mut self, peer: Rank, lane: Lane, id: Id) {
        let (inbox, buffer) = (&mut self.inboxes[lane as usize], &mut self.buffers[id]);
        (buffer.source, buffer.cursor) = (peer, 0);
        self.buffers.push(&mut inbox.list, id);
        inbox.waiting += 1;
        self.peers[peer as usize].inbound[lane as usize].held += 1;
    }
}
