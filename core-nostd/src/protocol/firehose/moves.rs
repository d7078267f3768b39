//! The message that moves firehoses, and its answer.
//!
//! A move says where each of some firehoses points from now on, which also releases where it
//! pointed before. A peer thus cannot hold more than its share, nor release what it does not hold.

use core::ops::Range;

use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::Firehose;
use super::buckets::{Holder, State};
use super::cache::{Key, NO_KEY, address_of, keys_of};
use crate::protocol::Core;
use crate::protocol::query::Stalled;
use crate::table::{Id, NONE};
use crate::wire::{Lane, MOVE, MOVED, MOVING, RESULT, Record};
use crate::{Address, Fault, Memory, Rank, Strategy};

/// The most firehoses in one move.
const MOST: usize = 256;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Aim {
    hose: U16,
    bucket: U64,
}

impl Firehose<'_> {
    /// Does nothing if there is no room.
    pub(super) fn send_move(&mut self, core: &mut Core, peer: Rank) {
        if !core.admits_packet(peer, Lane::Query) {
            return;
        }
        let count = self.hoses.due(peer).take(MOST + 1).count();
        // A put can ride only if all its buckets are in this move or pinned already.
        let may_ride = count <= MOST && self.pinning.strategy == Strategy::Firehose;
        let (count, rider) = (count.min(MOST), may_ride.then(|| self.take_rider(peer)).flatten());
        let (to, data) = rider.map_or((Address::default(), &[][..]), |id| {
            (
                self.accesses[id].remote,
                &self.copies[usize::from(id)][..self.accesses[id].part as usize],
            )
        });
        let record = Record::new(MOVE, to, count as u32, count * size_of::<Aim>() + data.len());
        if let Ok((buffer, at, _)) = core.append_head(peer, Lane::Query, record) {
            let (aims, rest) = buffer.bytes[at..buffer.len].split_at_mut(count * size_of::<Aim>());
            for (out, (hose, key)) in aims.chunks_mut(size_of::<Aim>()).zip(self.hoses.due(peer)) {
                out.copy_from_slice(Aim { hose: hose.into(), bucket: key.into() }.as_bytes());
            }
            rest.copy_from_slice(data);
        }
        // It may have to wait for the peer's host, and no query is to wait behind it.
        core.close_packet(peer, Lane::Query);
        core.counters.firehose_moves += 1;
        self.hoses.start_move(peer, count);
        self.pipes[peer as usize].rider = rider.unwrap_or(NONE);
    }

    fn holder(&mut self, peer: Rank, aim: &Aim) -> &mut Id {
        &mut self.holders
            [peer as usize * usize::from(self.hoses.per_peer) + usize::from(aim.hose.get())]
    }

    /// Whether an aim takes its firehose away from one of these buckets.
    fn leaves(&mut self, peer: Rank, aim: &Aim, keys: &Range<Key>) -> bool {
        let id = *self.holder(peer, aim);
        let before = (id != NONE).then(|| self.buckets.key(id));
        before.is_some_and(|key| key != aim.bucket.get() && keys.contains(&key))
    }

    fn aim(&mut self, peer: Rank, aims: &[Aim], memory: &mut impl Memory) {
        for aim in aims {
            let before = core::mem::replace(self.holder(peer, aim), NONE);
            if before != NONE {
                self.buckets.release(before, Holder::Remote);
            }
        }
        for may_evict in [false, true] {
            for aim in aims {
                let key = aim.bucket.get();
                let is_open = key != NO_KEY && self.is_open(address_of(key, self.pinning.bucket));
                if is_open && *self.holder(peer, aim) == NONE {
                    let id = match may_evict {
                        false => self.buckets.revive(key, Holder::Remote),
                        true => self.buckets.refer(key, Holder::Remote, memory),
                    };
                    *self.holder(peer, aim) = id.unwrap_or(NONE);
                }
            }
        }
        self.settle(memory);
    }

    /// Carries out a move, or if it is `MOVING` looks at it again. There is room for the answer.
    fn serve(
        &mut self,
        core: &mut Core,
        peer: Rank,
        record: &Record,
        bytes: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Stalled> {
        let count = record.tag.get() as usize;
        let is_sound = |(aims, _): &(&[Aim], _)| {
            count <= MOST && aims.iter().all(|aim| aim.hose.get() < self.hoses.per_peer)
        };
        let parsed = <[Aim]>::ref_from_prefix_with_elems(bytes, count).ok().filter(is_sound);
        let Some((aims, data)) = parsed else { return core.refuse_move(peer) };
        if record.kind == MOVE {
            core.stop_results(peer, |keys| aims.iter().any(|aim| self.leaves(peer, aim, &keys)));
            self.aim(peer, aims, memory);
        }
        let mut codes = [0; MOST];
        for (code, aim) in codes.iter_mut().zip(aims) {
            let (id, at) =
                (*self.holder(peer, aim), address_of(aim.bucket.get(), self.pinning.bucket));
            *code = match (id != NONE).then(|| self.buckets.state(id)) {
                Some(State::Wanted | State::Asked) => return Err(Stalled::Parked(MOVING)),
                Some(State::Pinned) => 0,
                Some(State::Unpinned(fault)) => fault as u8,
                None if self.is_open(at) => Fault::Unpinnable as u8,
                None => Fault::NoSegment as u8,
            };
        }
        let (to, len) = (record.address(), data.len() as u64);
        let written = match self.buckets.are_pinned(to, len) {
            _ if data.is_empty() => Ok(()),
            true => memory.write(to, data),
            false => Err(Fault::Unpinned),
        };
        let record = Record::of_outcome(MOVED, written, 0, count);
        Ok(core.append(peer, Lane::Data, record, &codes[..count]).map(drop)?)
    }
}

impl Core<'_> {
    /// Stops reading buckets that `peer` lets go of. It has had its results from them, but a frame
    /// whose acknowledgement was lost would be filled again.
    pub(super) fn stop_results(&mut self, peer: Rank, mut leaves: impl FnMut(Range<Key>) -> bool) {
        let Some(state) = self.peers.get(peer as usize).filter(|it| it.transfers > 0) else {
            return;
        };
        let (mut queued, mut last) = (state.outbound[Lane::Data as usize].queue.head, NONE);
        let mut visit = |core: &mut Self, work: Id| {
            let transfer = &mut core.works[work].transfer;
            if core::mem::replace(&mut last, work) != work
                && transfer.kind == RESULT
                && transfer.from.is_paged()
                && transfer.len > 0
                && leaves(keys_of(transfer.from, transfer.len, core.config.pinning.bucket))
            {
                transfer.fault.get_or_insert(Fault::Unpinned);
            }
        };
        self.each_flight(peer, Lane::Data, |core, id, _| visit(core, core.flights[id].work));
        while queued != NONE {
            visit(self, queued);
            queued = self.works.next(queued);
        }
    }

    /// An answer with no codes fails every firehose of the move.
    fn refuse_move(&mut self, peer: Rank) -> Result<(), Stalled> {
        self.counters.malformed += 1;
        let record = Record::of_outcome(MOVED, Err(Fault::Malformed), 0, 0);
        Ok(self.append(peer, Lane::Data, record, &[]).map(drop)?)
    }

    #[inline(never)]
    pub(in crate::protocol) fn serve_move(
        &mut self,
        peer: Rank,
        record: &Record,
        bytes: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Stalled> {
        self.with_firehose(|firehose, core| firehose.serve(core, peer, record, bytes, memory))
            .unwrap_or_else(|| self.refuse_move(peer))
    }

    /// Ends the move that is under way to `peer`, if any is.
    pub(in crate::protocol) fn fail_move(&mut self, peer: Rank, fault: Fault) {
        if self.firehose.as_ref().is_some_and(|it| it.hoses.is_moving(peer)) {
            let record = Record::of_outcome(MOVED, Err(fault), 0, 0);
            self.on_moved(peer, &record, &[fault as u8; MOST]);
        }
    }

    #[inline(never)]
    pub(in crate::protocol) fn on_moved(&mut self, peer: Rank, record: &Record, codes: &[u8]) {
        self.with_firehose(|firehose, core| {
            firehose.hoses.end_move(peer, codes);
            let id = core::mem::replace(&mut firehose.pipes[peer as usize].rider, NONE);
            match (record.segment, Fault::from_code(record.segment)) {
                _ if id == NONE => {}
                (0, _) => firehose.end_part(core, id, Ok(())),
                // Its firehoses say why, and it goes on as any access would.
                (_, Fault::Unpinned) => {
                    firehose.accesses.push(&mut firehose.pipes[peer as usize].holding, id);
                }
                (_, fault) => firehose.end_part(core, id, Err(fault)),
            }
            firehose.stir(peer);
        });
    }
}
