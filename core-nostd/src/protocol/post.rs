//! The calls that queue messages and one-sided operations.

use super::Core;
use super::work::Transfer;
use crate::message::{Class, Message};
use crate::wire::{Lane, PUT, RECORD, Record};
use crate::{Address, Atomic, Fault, Memory, Rank};

/// Above this, sending from the source beats copying.
const MOST_COPIED: usize = 4096;

/// Something that finishes later, and is then counted under its tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`from`, `to` and `into` say where bytes go")]
pub enum Operation<'a> {
    /// Copies up to [`Core::copy_limit`] bytes now. Finishes when they are visible at the peer.
    PutCopy { to: Address, data: &'a [u8] },
    /// Reads `from` until it finishes, which is when the bytes are visible at the peer.
    Put { to: Address, from: Address, len: u64 },
    /// Finishes when the peer's bytes are in local memory.
    Get { from: Address, into: Address, len: u64 },
    /// Finishes when the word's earlier value is in local memory.
    Atomic { at: Address, op: Atomic, into: Address },
    /// Finishes when every rank has posted as many. It names no peer, and one runs at a time.
    Barrier,
}

/// Why nothing was queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declined {
    /// There is no room now. Poll, and try again.
    Busy,
    /// It can never be done.
    Invalid(Fault),
}

impl From<Fault> for Declined {
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault)
    }
}

/// Where queued work went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queued {
    /// Into a packet that was already waiting.
    Batched,
    /// Into a new one. A driver that will not poll soon calls [`Core::push`].
    Fresh,
}

impl Core<'_> {
    /// The most bytes of an [`Operation::PutCopy`]. It is at least 512.
    #[inline]
    pub fn copy_limit(&self) -> usize {
        (self.fill - RECORD).min(MOST_COPIED)
    }

    /// Whether the next reply to `peer`, of any size, will be queued.
    #[inline]
    pub fn can_reply(&self, peer: Rank) -> bool {
        self.can_send(peer, Class::Reply)
    }

    /// Queues a copy of an Active Message.
    #[inline(always)]
    pub fn send(
        &mut self,
        peer: Rank,
        class: Class,
        message: &Message,
    ) -> Result<Queued, Declined> {
        message.check()?;
        let (lane, fill) = (Lane::from(class), self.fill);
        let (buffer, queued) = match self.open_packet(peer, lane) {
            Some(open) if open.len + message.encoded_len(open.len) <= fill => {
                (open, Queued::Batched)
            }
            _ => (self.new_packet(peer, lane)?, Queued::Fresh),
        };
        buffer.add_message(message);
        Ok(queued)
    }

    /// Whether the next message of `class` to `peer`, of any size, will be queued.
    #[inline]
    pub(crate) fn can_send(&self, peer: Rank, class: Class) -> bool {
        self.admits_packet(peer, class.into())
    }

    /// Queues a message that `send` found no room for, beyond the peer's share and tightly packed.
    pub(crate) fn overdraw(&mut self, peer: Rank, class: Class, message: &Message) -> bool {
        let (lane, reserve) = (Lane::from(class), self.config.limits.buffers.div_ceil(8));
        let buffer = match self.open_packet(peer, lane) {
            Some(open) if open.len + message.encoded_len(open.len) <= open.bytes.len() => Ok(open),
            _ => self.new_packet_keeping(peer, lane, reserve),
        };
        buffer.map(|buffer| buffer.add_message(message)).is_ok()
    }

    /// Queues an operation on `peer`'s memory.
    #[inline(always)]
    pub fn post(
        &mut self,
        peer: Rank,
        operation: Operation,
        tag: u32,
        memory: &impl Memory,
    ) -> Result<Queued, Declined> {
        match operation {
            Operation::PutCopy { data, .. } if data.len() > self.copy_limit() => {
                Err(Fault::TooLarge.into())
            }
            Operation::PutCopy { to, data } => {
                self.append(peer, Lane::Data, Record::new(PUT, to.public()?, tag, data.len()), data)
            }
            Operation::Put { to, from, len } => {
                memory.check(from, len)?;
                let to = to.public()?;
                self.new_transfer(peer, Transfer { kind: PUT, tag, from, to, len, fault: None })?;
                Ok(Queued::Fresh)
            }
            Operation::Get { from, into, len } => {
                memory.check(into, len)?;
                self.get(peer, from.public()?, into, len, tag)
            }
            Operation::Atomic { at, op, into } => {
                memory.check(into, 8)?;
                self.atomic(peer, at.public()?, op, into, tag)
            }
            Operation::Barrier => self.enter_barrier(tag),
        }
    }

    #[inline(always)]
    pub(super) fn append(
        &mut self,
        peer: Rank,
        lane: Lane,
        record: Record,
        data: &[u8],
    ) -> Result<Queued, Declined> {
        let (room, queued) = self.append_head(peer, lane, record)?;
        room.copy_from_slice(data);
        Ok(queued)
    }

    /// Queues a record that fits a frame, and returns the room for its bytes.
    #[inline(always)]
    pub(super) fn append_head(
        &mut self,
        peer: Rank,
        lane: Lane,
        record: Record,
    ) -> Result<(&mut [u8], Queued), Declined> {
        let (len, fill) = (RECORD + usize::from(record.len.get()), self.fill);
        let (buffer, queued) =
            if self.open_packet(peer, lane).is_some_and(|it| it.len + len <= fill) {
                (self.open_packet(peer, lane).ok_or(Declined::Busy)?, Queued::Batched)
            } else {
                (self.new_packet(peer, lane)?, Queued::Fresh)
            };
        let at = buffer.len;
        buffer.len += len;
        buffer.has_puts |= record.kind == PUT;
        Ok((record.emit(&mut buffer.bytes[at..at + len]), queued))
    }
}
