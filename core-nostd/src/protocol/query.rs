//! Queries, such as gets and fetching atomics: asking, answering, and taking the answer in.

use zerocopy::{FromBytes, IntoBytes};

use super::work::Transfer;
use super::{Core, Declined, Queued};
use crate::handler::REPLY_HEAD;
use crate::table::Id;
use crate::wire::{
    CALL, FAILED, FETCH, GATHER, GET, HOLDS, LEASE, Lane, MOVE, MOVING, PASSING, Part, REPLY,
    RESULT, RETURN, Record,
};
use crate::{Address, Atomic, Fault, Link, Memory, Rank, Strided};

/// A query that awaits its result. The peer sees only its ticket, never a local address.
#[derive(Clone, Copy, Default)]
pub(super) struct Fetch {
    /// `None` while the entry is free.
    peer: Option<Rank>,
    /// Tells this query's ticket from those of the entry's earlier ones.
    generation: u16,
    pub tag: u32,
    /// `None` once nobody wants the result.
    pub into: Option<Address>,
    len: u64,
    got: u64,
    /// That of its record. A call's result has any length up to `len`.
    kind: u8,
    shape: Option<Strided>,
}

/// Where a result goes.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub tag: u32,
    pub into: Option<Address>,
    pub len: u64,
    pub shape: Option<&'a Strided>,
}

/// Why a query has not been answered.
pub(super) enum Stalled {
    Declined(Declined),
    /// It has been begun, and is to be looked at again as a record of this kind.
    Parked(u8),
}

impl<T: Into<Declined>> From<T> for Stalled {
    fn from(declined: T) -> Self {
        Self::Declined(declined.into())
    }
}

impl Core<'_> {
    #[inline(always)]
    pub(super) fn ask(
        &mut self,
        peer: Rank,
        wanted: Wanted,
        kind: u8,
        at: Address,
        operands: &[u8],
    ) -> Result<Queued, Declined> {
        self.ask_with(
            peer,
            wanted,
            (kind, at, operands.len()),
            #[inline(always)]
            |out| out.copy_from_slice(operands),
        )
    }

    /// Queues a query with so many bytes of operands, which `fill` writes.
    #[inline(always)]
    pub(super) fn ask_with(
        &mut self,
        peer: Rank,
        wanted: Wanted,
        (kind, at, len): (u8, Address, usize),
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Queued, Declined> {
        let held = self.peers.get(peer as usize).ok_or(Fault::UnknownRank)?.fetches;
        if !self.fetch_budget.admits(held) {
            return Err(Declined::Busy);
        }
        let id = self.fetches.take().ok_or(Declined::Busy)?;
        let generation = self.fetches[id].generation.wrapping_add(1);
        let ticket = u32::from(generation) << 16 | u32::from(id);
        let queued = self.append_head(peer, Lane::Query, Record::new(kind, at, ticket, len)).map(
            #[inline(always)]
            |(buffer, at, queued)| {
                fill(&mut buffer.bytes[at..at + len]);
                queued
            },
        );
        if queued.is_ok() {
            let Wanted { tag, into, len, shape } = wanted;
            self.fetches[id] = Fetch {
                peer: Some(peer),
                generation,
                tag,
                into,
                len,
                got: 0,
                kind,
                shape: shape.copied(),
            };
            self.fetch_budget.take(&mut self.peers[peer as usize].fetches);
        } else {
            self.fetches.give(id);
        }
        queued
    }

    /// Takes in a `RESULT`, `REPLY` or `FAILED` record.
    #[inline]
    pub(super) fn on_result(
        &mut self,
        peer: Rank,
        record: &Record,
        data: &[u8],
        memory: &mut impl Memory,
    ) {
        let (id, generation) = (record.tag.get() as Id, (record.tag.get() >> 16) as u16);
        let awaited =
            |fetch: &&mut Fetch| fetch.peer == Some(peer) && fetch.generation == generation;
        if self.fetches.get_mut(id).filter(awaited).is_none() {
            self.counters.stale += 1;
            return;
        }
        let (fetch, place, len) = (&self.fetches[id], record.address().offset, data.len() as u64);
        let (total, offset) =
            if fetch.kind == CALL { (place >> 32, place % (1 << 32)) } else { (fetch.len, place) };
        let is_last = fetch.got + len >= total;
        let outcome = match (fetch.into, &fetch.shape) {
            _ if record.kind == FAILED => Err(Fault::from_peer(record.segment)),
            _ if offset + len > total || total > fetch.len => Err(Fault::Malformed),
            (Some(into), _) if fetch.kind == CALL => {
                let head = [total as u32, record.segment.into()];
                memory
                    .write(into, head.as_bytes())
                    .and(memory.write(into.plus(REPLY_HEAD as u64 + offset), data))
            }
            // An atomic cannot be repeated for want of a pin here.
            (Some(into), None) if fetch.kind == FETCH => memory.write(into.plus(offset), data),
            (Some(into), None) => {
                let at = into.plus(offset);
                self.check_pinned(at, len).and_then(|()| memory.write(at, data))
            }
            (Some(into), Some(shape)) => shape.write(into, offset, data, memory),
            (None, _) if fetch.kind == LEASE => {
                self.native.iter_mut().for_each(|native| native.on_terms(fetch.tag, data));
                Ok(())
            }
            (None, _) => Ok(()),
        };
        let fetch = &mut self.fetches[id];
        fetch.got += len;
        if is_last || outcome.is_err() {
            if (record.kind, record.segment) == (REPLY, 1) {
                self.tallies.count_passed();
            }
            self.end_fetch(peer, id, outcome);
        }
    }

    #[inline(always)]
    fn end_fetch(&mut self, peer: Rank, id: Id, outcome: Result<(), Fault>) {
        self.fetches[id].peer = None;
        self.fetches.give(id);
        self.fetch_budget.give(&mut self.peers[peer as usize].fetches);
        self.finish(self.fetches[id].tag, outcome, peer);
    }

    pub(super) fn fail_fetches(&mut self, peer: Rank, fault: Fault) {
        for id in 0..self.config.limits.fetches {
            if self.peers[peer as usize].fetches == 0 {
                return;
            } else if self.fetches[id].peer == Some(peer) {
                self.end_fetch(peer, id, Err(fault));
            }
        }
    }

    /// Answers waiting queries. A peer with no room for its results keeps no other waiting.
    pub(super) fn serve_queries(&mut self, link: &mut impl Link, memory: &mut impl Memory) {
        self.handlers.spent = 0;
        for _ in 0..self.inboxes[Lane::Query as usize].waiting {
            let Some(mut packet) = self.take_packet(Lane::Query) else { return };
            if self.fate(packet.source()).is_some() {
                packet.advance(packet.rest().len());
            }
            while !packet.rest().is_empty() && !self.handlers.have_had_their_turn() {
                let Some((record, operands, rest)) = Record::split(packet.rest()) else {
                    packet.abandon();
                    break;
                };
                match self.answer(packet.source(), record, operands, link, memory) {
                    Ok(()) => packet.advance(packet.rest().len() - rest.len()),
                    Err(Stalled::Declined(_)) => break,
                    Err(Stalled::Parked(kind)) => {
                        packet.mark(kind);
                        break;
                    }
                }
            }
            self.put_back(packet);
            if self.handlers.have_had_their_turn() {
                self.deadline = self.now;
                return;
            }
        }
    }

    #[inline]
    fn answer(
        &mut self,
        peer: Rank,
        query: &Record,
        operands: &[u8],
        link: &mut impl Link,
        memory: &mut impl Memory,
    ) -> Result<(), Stalled> {
        // An atomic cannot be taken back, so there must be room for whatever it comes to.
        if !self.admits_packet(peer, Lane::Data) {
            return Err(Declined::Busy.into());
        }
        let (at, tag) = (query.address(), query.tag.get());
        let outcome = match query.kind {
            GET => self.read_out(peer, at, operands, tag, memory).map_err(Stalled::from),
            GATHER => self.gather_out(peer, at, operands, tag, memory).map_err(Stalled::from),
            FETCH => self.fetch_out(peer, at, operands, tag, memory).map_err(Stalled::from),
            CALL | PASSING => self.serve_call(peer, query, operands, memory),
            MOVE | MOVING => self.serve_move(peer, query, operands, memory),
            LEASE | HOLDS | RETURN => {
                self.serve_lease(peer, (query, operands), link.rma(), memory).map_err(Stalled::from)
            }
            _ => Err(Fault::Malformed.into()),
        };
        let Err(Stalled::Declined(Declined::Invalid(fault))) = outcome else { return outcome };
        self.counters.refused += 1;
        Ok(self.append(peer, Lane::Data, failure(tag, fault), &[]).map(drop)?)
    }

    #[inline]
    fn fetch_out(
        &mut self,
        peer: Rank,
        at: Address,
        operands: &[u8],
        tag: u32,
        memory: &mut impl Memory,
    ) -> Result<(), Declined> {
        let op = Atomic::decode(operands).ok_or(Fault::Malformed)?;
        if at.is_paged() {
            memory
                .check_word(at, op.width())
                .and_then(|()| self.check_pinned(at, op.width() as u64))?;
        }
        let earlier = memory.atomic(at, op)?;
        let record = Record::new(RESULT, Address::default(), tag, op.width());
        self.append(peer, Lane::Data, record, &earlier.as_bytes()[..op.width()]).map(drop)
    }

    #[inline]
    fn read_out(
        &mut self,
        peer: Rank,
        from: Address,
        operands: &[u8],
        tag: u32,
        memory: &impl Memory,
    ) -> Result<(), Declined> {
        let len = u64::read_from_bytes(operands).map_err(|_| Fault::Malformed)?;
        memory.check(from, len)?;
        self.check_pinned(from, len)?;
        if len > self.copy_limit() as u64 {
            return self.new_transfer(
                peer,
                Transfer { kind: RESULT, tag, from, len, ..Transfer::default() },
            );
        }
        let record = Record::new(RESULT, Address::default(), tag, len as usize);
        let (buffer, at, _) = self.append_head(peer, Lane::Data, record)?;
        if let Err(fault) = memory.read(from, &mut buffer.bytes[at..buffer.len]) {
            let stand_in = Record { len: record.len, ..failure(tag, fault) };
            stand_in.emit(&mut buffer.bytes[at - size_of::<Record>()..buffer.len]).fill(0);
        }
        Ok(())
    }

    fn gather_out(
        &mut self,
        peer: Rank,
        from: Address,
        operands: &[u8],
        tag: u32,
        memory: &impl Memory,
    ) -> Result<(), Declined> {
        let (Part { grid, first }, count) =
            Part::read_from_prefix(operands).map_err(|_| Fault::Malformed)?;
        let count = u64::read_from_bytes(count).map_err(|_| Fault::Malformed)?;
        let shape = Strided { remote: grid, local: Some(grid.strides), first, count };
        let (low, span) = shape.local_bounds(from)?;
        memory.check(low, span)?;
        self.check_pinned(from, u64::MAX)?;
        self.new_transfer(
            peer,
            Transfer {
                kind: RESULT,
                tag,
                from,
                len: shape.bytes(),
                shape: Some(shape),
                ..Transfer::default()
            },
        )
    }
}

/// The record which says that the query with this ticket failed.
pub(super) fn failure(ticket: u32, fault: Fault) -> Record {
    Record::new(FAILED, Address { segment: fault as u16, ..Address::default() }, ticket, 0)
}
