//! Frames of the data lane, which go straight to memory, and what a sender does with a refusal.

use core::mem;

use zerocopy::FromBytes;

use super::Core;
use super::acknowledge::Refusal;
use super::receive::Rejected;
use crate::shared::Board;
use crate::table::{Id, NONE};
use crate::wire::{
    FAILED, Lane, MOVED, NOTIFY, PIECE, PUT, Part, REPLY, RESULT, Record, SCATTER, UPDATE, VOID,
    is_collective,
};
use crate::{Address, Atomic, Fault, Memory, Number, Rank, Verb};

/// A record that changes the receiver's memory, parsed.
enum Write<'b> {
    /// With how far the whole put reaches.
    Bytes(&'b [u8], u64),
    Pieces(Part, &'b [u8]),
    Update(Atomic),
    Notify(Address, u32),
}

impl<'b> Write<'b> {
    #[inline(always)]
    fn parse(kind: u8, data: &'b [u8]) -> Option<Self> {
        Some(match kind {
            PUT => Self::Bytes(data, data.len() as u64),
            PIECE => {
                let (reach, data) = u64::read_from_prefix(data).ok()?;
                Self::Bytes(data, reach.max(data.len() as u64))
            }
            SCATTER => {
                Part::read_from_prefix(data).map(|(part, data)| Self::Pieces(part, data)).ok()?
            }
            UPDATE => Self::Update(Atomic::decode(data)?),
            NOTIFY => {
                let [slot, value] = <[u32; 2]>::read_from_bytes(data).ok()?;
                Self::Notify(Board::notice_address(slot), value)
            }
            _ => return None,
        })
    }

    #[inline(always)]
    fn check(&self, at: Address, memory: &impl Memory) -> Result<(), Fault> {
        match self {
            Self::Bytes(_, reach) => memory.check(at, *reach),
            Self::Pieces(part, data) => part.grid.check_part(at, part.first, data.len(), memory),
            Self::Update(op) => memory.check_word(at, op.width()),
            Self::Notify(notice, _) => memory.check(at, 0).and(memory.check_word(*notice, 4)),
        }
    }

    /// The bytes from its address that have to be pinned. A grid's never are.
    #[inline(always)]
    fn extent(&self) -> u64 {
        match self {
            Self::Bytes(data, _) => data.len() as u64,
            Self::Pieces(..) => u64::MAX,
            Self::Update(op) => op.width() as u64,
            Self::Notify(..) => 0,
        }
    }

    #[inline(always)]
    fn apply(&self, at: Address, memory: &mut impl Memory) -> Result<(), Fault> {
        match self {
            Self::Bytes(data, _) => memory.write(at, data),
            Self::Pieces(part, data) => memory.scatter(at, &part.grid, part.first, data),
            Self::Update(op) => memory.atomic(at, *op).map(drop),
            Self::Notify(notice, value) => {
                // Another thread may have deleted the guard, and with it the writes before this.
                memory.check(at, 0)?;
                memory
                    .atomic(*notice, Atomic::new(Verb::Swap, Number::U32, (*value).into()))
                    .map(drop)
            }
        }
    }
}

impl Core<'_> {
    /// Applies all of a frame or none of it, so that nothing is applied twice.
    ///
    /// One that is `early` has to wait for those before it, and is held.
    #[inline]
    pub(super) fn take_data(
        &mut self,
        peer: Rank,
        sequence: u32,
        body: &[u8],
        early: bool,
        memory: &mut impl Memory,
    ) -> Result<(), Rejected> {
        self.check_data(peer, sequence, body, memory)?;
        if early {
            return self.hold(peer, sequence, body);
        }
        self.apply_data(peer, body, memory);
        Ok(())
    }

    #[inline(always)]
    fn check_data(
        &mut self,
        peer: Rank,
        sequence: u32,
        body: &[u8],
        memory: &impl Memory,
    ) -> Result<(), Rejected> {
        let mut bytes = body;
        while !bytes.is_empty() {
            let (record, data, rest) = Record::split(bytes).ok_or(Rejected::Malformed)?;
            let position = (body.len() - bytes.len()) as u16;
            bytes = rest;
            let checked = match record.kind {
                PUT => {
                    let (at, len) = (record.address(), data.len() as u64);
                    memory.check(at, len).and_then(|()| self.check_pinned(at, len))
                }
                VOID | RESULT | FAILED | REPLY | MOVED => continue,
                kind if is_collective(kind) => continue,
                kind => {
                    let (write, at) =
                        (Write::parse(kind, data).ok_or(Rejected::Malformed)?, record.address());
                    write.check(at, memory).and_then(|()| self.check_pinned(at, write.extent()))
                }
            };
            if let Err(fault) = checked {
                self.refusal = Some(Refusal { peer, sequence, position, fault });
                return Err(Rejected::Refused);
            }
        }
        Ok(())
    }

    #[inline]
    fn apply_data(&mut self, peer: Rank, mut bytes: &[u8], memory: &mut impl Memory) {
        while let Some((record, data, rest)) = Record::split(bytes) {
            bytes = rest;
            let mut applied = Ok(());
            match record.kind {
                PUT => applied = memory.write(record.address(), data),
                RESULT | FAILED | REPLY => self.on_result(peer, record, data, memory),
                MOVED => self.on_moved(peer, record, data),
                kind if is_collective(kind) => {
                    let collectives = self.collectives.as_mut();
                    let taken = collectives.and_then(|it| it.arrive(peer, *record, data, memory));
                    self.counters.malformed += u64::from(taken.is_none());
                }
                kind => {
                    applied = Write::parse(kind, data)
                        .map_or(Ok(()), |write| write.apply(record.address(), memory));
                    if kind == NOTIFY {
                        self.tallies.touch();
                    }
                }
            }
            // The memory has gone since the check, so this is as if it had gone just after the write.
            if applied.is_err() {
                self.counters.refused += 1;
            }
        }
    }

    /// The frame in the gap needs no buffer, so held ones can never keep it out.
    #[cold]
    fn hold(&mut self, peer: Rank, sequence: u32, body: &[u8]) -> Result<(), Rejected> {
        if body.len() > self.buffer_bytes {
            return Err(Rejected::Malformed);
        }
        let id = self.admit(peer, Lane::Data)?;
        let inbound = &mut self.peers[peer as usize].inbound[Lane::Data as usize];
        inbound.held += 1;
        self.buffers.link(id, mem::replace(&mut inbound.partial, id));
        let buffer = &mut self.buffers[id];
        buffer.bytes[..body.len()].copy_from_slice(body);
        (buffer.first, buffer.len) = (sequence, body.len());
        Ok(())
    }

    /// Applies frame `sequence` if it was held, now that all before it have arrived.
    ///
    /// A segment may have gone meanwhile. The frame is then refused, and has to come again.
    pub(super) fn release_held(
        &mut self,
        peer: Rank,
        sequence: u32,
        memory: &mut impl Memory,
    ) -> Result<(), Rejected> {
        let Some(id) = self.unlink_partial(peer, Lane::Data, sequence) else { return Ok(()) };
        let bytes = mem::take(&mut self.buffers[id].bytes);
        let outcome = self.take_data(peer, sequence, &bytes[..self.buffers[id].len], false, memory);
        self.buffers[id].bytes = bytes;
        self.buffers.give(id);
        let held = &mut self.peers[peer as usize].inbound[Lane::Data as usize].held;
        self.inboxes[Lane::Data as usize].budget.give(held);
        outcome
    }

    /// Fails the write that `peer` refused, and sends its frame again without it.
    ///
    /// The refuser thus keeps nothing: if its refusal is lost, the frame's repeat draws another.
    #[cold]
    pub(super) fn on_refusal(&mut self, refusal: Refusal) {
        let Refusal { peer, sequence, fault, .. } = refusal;
        let Some(flight) = self.find_flight(peer, Lane::Data, sequence) else { return };
        let work = self.flights[flight].work;
        let buffer = self.works[work].buffer;
        if buffer == NONE {
            self.fail_transfer(work, fault);
        } else if !self.void_write(buffer, refusal) {
            return;
        }
        self.mark_lost(peer, Lane::Data, flight);
    }

    pub(super) fn fail_transfer(&mut self, work: Id, fault: Fault) {
        self.works[work].transfer.fault.get_or_insert(fault);
    }

    /// If the segment has gone, so have the packet's other writes to it, which saves a round trip each.
    fn void_write(&mut self, buffer: Id, Refusal { peer, position, fault, .. }: Refusal) -> bool {
        let (len, mut at, mut refused) = (self.buffers[buffer].len, 0, None);
        let has_writes = self.buffers[buffer].has_writes;
        while has_writes
            && let Some((&record, _, rest)) = Record::split(&self.buffers[buffer].bytes[at..len])
        {
            let (next, segment) = (len - rest.len(), Address { offset: 0, ..record.address() });
            if record.is_write()
                && (at == position.into()
                    || (refused == Some(segment) && fault == Fault::NoSegment))
            {
                self.note_fault(record.tag.get(), fault, peer);
                Record { kind: VOID, ..record }.emit(&mut self.buffers[buffer].bytes[at..]);
                refused = Some(segment);
            }
            at = next;
        }
        refused.is_some()
    }
}
