//! Gets and fetching atomics: asking, answering, and taking the answer in.

use zerocopy::{FromBytes, IntoBytes};

use super::work::Transfer;
use super::{Core, Declined, Queued};
use crate::table::Id;
use crate::wire::{FAILED, FETCH, GATHER, GET, Lane, Part, RESULT, Record};
use crate::{Address, Atomic, Fault, Memory, Rank, Strided};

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
    missing: u64,
    shape: Option<Strided>,
}

/// Where a result goes.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub tag: u32,
    pub into: Address,
    pub len: u64,
    pub shape: Option<&'a Strided>,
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
        let held = self.peers.get(peer as usize).ok_or(Fault::UnknownRank)?.fetches;
        if !self.fetch_budget.admits(held) {
            return Err(Declined::Busy);
        }
        let id = self.fetches.take().ok_or(Declined::Busy)?;
        let generation = self.fetches[id].generation.wrapping_add(1);
        let ticket = u32::from(generation) << 16 | u32::from(id);
        let queued =
            self.append(peer, Lane::Query, Record::new(kind, at, ticket, operands.len()), operands);
        if queued.is_ok() {
            let Wanted { tag, into, len, shape } = wanted;
            self.fetches[id] = Fetch {
                peer: Some(peer),
                generation,
                tag,
                into: Some(into),
                len,
                missing: len,
                shape: shape.copied(),
            };
            self.fetch_budget.take(&mut self.peers[peer as usize].fetches);
        } else {
            self.fetches.give(id);
        }
        queued
    }

    /// Takes in a `RESULT` or `FAILED` record.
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
        let Some(fetch) = self.fetches.get_mut(id).filter(awaited) else {
            self.counters.stale += 1;
            return;
        };
        let (part, len) = (record.address(), data.len() as u64);
        let outcome = match (fetch.into, &fetch.shape) {
            _ if record.kind == FAILED => Err(Fault::from_code(record.segment)),
            _ if part.within(len, fetch.len).is_err() => Err(Fault::Malformed),
            (Some(into), None) => memory.write(into.plus(part.offset), data),
            (Some(into), Some(shape)) => shape.write(into, part.offset, data, memory),
            (None, _) => Ok(()),
        };
        fetch.missing = fetch.missing.saturating_sub(len);
        if fetch.missing == 0 || outcome.is_err() {
            fetch.peer = None;
            self.tallies.finish(fetch.tag, outcome);
            self.fetches.give(id);
            self.fetch_budget.give(&mut self.peers[peer as usize].fetches);
        }
    }

    /// Answers waiting queries. A peer with no room for its results keeps no other waiting.
    pub(super) fn serve_queries(&mut self, memory: &mut impl Memory) {
        for _ in 0..self.inboxes[Lane::Query as usize].waiting {
            let Some(mut packet) = self.take_packet(Lane::Query) else { return };
            while !packet.rest().is_empty() {
                let Some((record, operands, rest)) = Record::split(packet.rest()) else {
                    packet.abandon();
                    break;
                };
                if self.answer(packet.source(), record, operands, memory) == Err(Declined::Busy) {
                    break;
                }
                packet.advance(packet.rest().len() - rest.len());
            }
            self.put_back(packet);
        }
    }

    #[inline]
    fn answer(
        &mut self,
        peer: Rank,
        query: &Record,
        operands: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Declined> {
        // An atomic cannot be taken back, so there must be room for whatever it comes to.
        if !self.admits_packet(peer, Lane::Data) {
            return Err(Declined::Busy);
        }
        let (at, tag) = (query.address(), query.tag.get());
        let outcome = match query.kind {
            GET => self.read_out(peer, at, operands, tag, memory),
            GATHER => self.gather_out(peer, at, operands, tag, memory),
            FETCH => self.fetch_out(peer, at, operands, tag, memory),
            _ => Err(Fault::Malformed.into()),
        };
        let Err(Declined::Invalid(fault)) = outcome else { return outcome };
        self.counters.refused += 1;
        self.append(peer, Lane::Data, failure(tag, fault), &[]).map(drop)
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
