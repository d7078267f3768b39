//! Gets and atomics: asking, answering, and taking the answer in.

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, IntoBytes};

use super::work::Transfer;
use super::{Core, Declined, Queued};
use crate::table::Id;
use crate::wire::{COMPARE_SWAP, FAILED, FETCH_ADD, GET, Lane, RESULT, Record};
use crate::{Address, Atomic, Fault, Memory, Rank};

/// A query that awaits its result. The peer sees only its ticket, never a local address.
#[derive(Clone, Copy, Default)]
pub(super) struct Fetch {
    /// `None` while the entry is free.
    peer: Option<Rank>,
    /// Tells this query's ticket from those of the entry's earlier ones.
    generation: u16,
    tag: u32,
    into: Address,
    len: u64,
    missing: u64,
}

impl Core<'_> {
    #[inline]
    pub(super) fn get(
        &mut self,
        peer: Rank,
        from: Address,
        into: Address,
        len: u64,
        tag: u32,
    ) -> Result<Queued, Declined> {
        let fetch = Fetch { peer: Some(peer), generation: 0, tag, into, len, missing: len };
        self.ask(peer, fetch, GET, from, &len.to_le_bytes())
    }

    #[inline]
    pub(super) fn atomic(
        &mut self,
        peer: Rank,
        at: Address,
        op: Atomic,
        into: Address,
        tag: u32,
    ) -> Result<Queued, Declined> {
        let fetch = Fetch { peer: Some(peer), generation: 0, tag, into, len: 8, missing: 8 };
        match op {
            Atomic::FetchAdd(addend) => self.ask(peer, fetch, FETCH_ADD, at, addend.as_bytes()),
            Atomic::CompareSwap { expected, new } => {
                self.ask(peer, fetch, COMPARE_SWAP, at, [expected, new].as_bytes())
            }
        }
    }

    #[inline(always)]
    fn ask(
        &mut self,
        peer: Rank,
        fetch: Fetch,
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
            self.fetches[id] = Fetch { generation, ..fetch };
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
        let len = data.len() as u64;
        let outcome = if record.kind == FAILED {
            Err(Fault::from_code(record.segment))
        } else if record.address().within(len, fetch.len).is_err() {
            Err(Fault::Malformed)
        } else {
            memory.write(fetch.into.plus(record.offset.get()), data)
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
        match self.carry_out(peer, query, operands, memory) {
            Err(Declined::Invalid(fault)) => {
                self.counters.refused += 1;
                self.append(peer, Lane::Data, failure(query.tag.get(), fault), &[]).map(drop)
            }
            other => other,
        }
    }

    #[inline]
    fn carry_out(
        &mut self,
        peer: Rank,
        query: &Record,
        operands: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Declined> {
        let (at, tag) = (query.address().public()?, query.tag.get());
        let op = match (query.kind, <[U64]>::ref_from_bytes(operands).unwrap_or_default()) {
            (GET, [len]) => return self.read_out(peer, at, len.get(), tag, memory),
            (FETCH_ADD, [addend]) => Atomic::FetchAdd(addend.get()),
            (COMPARE_SWAP, [old, new]) => {
                Atomic::CompareSwap { expected: old.get(), new: new.get() }
            }
            _ => return Err(Fault::Malformed.into()),
        };
        let earlier = memory.atomic(at, op)?.to_le_bytes();
        self.append(peer, Lane::Data, Record::new(RESULT, Address::default(), tag, 8), &earlier)
            .map(drop)
    }

    #[inline]
    fn read_out(
        &mut self,
        peer: Rank,
        from: Address,
        len: u64,
        tag: u32,
        memory: &impl Memory,
    ) -> Result<(), Declined> {
        memory.check(from, len)?;
        let to = Address::default();
        if len > self.copy_limit() as u64 {
            return self
                .new_transfer(peer, Transfer { kind: RESULT, tag, from, to, len, fault: None });
        }
        let (room, _) =
            self.append_head(peer, Lane::Data, Record::new(RESULT, to, tag, len as usize))?;
        Ok(memory.read(from, room)?)
    }
}

/// The record which says that the query with this ticket failed.
pub(super) fn failure(ticket: u32, fault: Fault) -> Record {
    Record::new(FAILED, Address { segment: fault as u8, offset: 0 }, ticket, 0)
}
