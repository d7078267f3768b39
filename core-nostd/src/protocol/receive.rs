//! Checks an arriving frame, and lets each body through once.

use zerocopy::FromBytes;

use super::Core;
use super::acknowledge::Refusal;
use crate::table::NONE;
use crate::wire::{
    self, ACK, ACK_WITH_GAPS, FRAGMENT, Header, Lane, ORDERED, REFUSAL, Report, SEQUENCED, Sack,
    URGENT, VERSION, WINDOW,
};
use crate::{Fault, Memory, Micros, Rank};

/// Why a frame, or its body, was dropped.
#[derive(Clone, Copy)]
pub(super) enum Rejected {
    Malformed,
    Corrupt,
    Foreign,
    Stale,
    Duplicate,
    NoRoom,
    Refused,
}

impl Core<'_> {
    /// Takes in a frame, which may be any bytes at all. Answers leave with the next `transmit`.
    #[inline]
    pub fn receive(&mut self, frame: &[u8], memory: &mut impl Memory, now: Micros) {
        self.advance_clock(now);
        if let Err(cause) = self.accept(frame, memory) {
            self.count(cause);
        }
    }

    #[cold]
    fn count(&mut self, cause: Rejected) {
        let counters = &mut self.counters;
        *match cause {
            Rejected::Malformed => &mut counters.malformed,
            Rejected::Corrupt => &mut counters.corrupt,
            Rejected::Foreign => &mut counters.foreign,
            Rejected::Stale => &mut counters.stale,
            Rejected::Duplicate => &mut counters.duplicates,
            Rejected::NoRoom => &mut counters.no_room,
            Rejected::Refused => &mut counters.refused,
        } += 1;
    }

    #[inline]
    fn accept(&mut self, frame: &[u8], memory: &mut impl Memory) -> Result<(), Rejected> {
        let (header, mut rest) = self.authenticate(frame)?;
        let peer = header.source.get();
        self.counters.frames_received += 1;
        for _ in 0..header.reports {
            rest = self.read_report(peer, rest).ok_or(Rejected::Malformed)?;
        }
        if header.flags & SEQUENCED == 0 {
            return Ok(());
        }
        let lane = Lane::from_bits(header.lane);
        let outcome = self.take_body(peer, lane, &header, rest, memory);
        // A sender needs to hear of a gap, a repeat or a lack of room without delay.
        let untidy =
            outcome.is_err() || self.peers[peer as usize].inbound[lane as usize].gap != NONE;
        self.owe(peer, lane, untidy || header.flags & URGENT != 0);
        outcome
    }

    /// Copies the header out, so that what is checked is what is used.
    #[inline]
    fn authenticate<'f>(&self, frame: &'f [u8]) -> Result<(Header, &'f [u8]), Rejected> {
        let (header, _) = Header::read_from_prefix(frame).map_err(|_| Rejected::Malformed)?;
        if header.key.get() != self.config.key || header.version != VERSION {
            return Err(Rejected::Foreign);
        }
        let frame = frame.get(..header.len.get().into()).ok_or(Rejected::Malformed)?;
        let rest = frame.get(size_of::<Header>()..).ok_or(Rejected::Malformed)?;
        if !self.config.path.verifies && wire::checksum(frame) != header.checksum.get() {
            Err(Rejected::Corrupt)
        } else if header.target.get() != self.config.rank
            || header.source.get() >= self.config.ranks
        {
            Err(Rejected::Foreign)
        } else if header.incarnation.get() != self.config.incarnation
            || self.fate(header.source.get()).is_some()
        {
            Err(Rejected::Stale)
        } else {
            Ok((header, rest))
        }
    }

    #[inline]
    fn read_report<'f>(&mut self, peer: Rank, bytes: &'f [u8]) -> Option<&'f [u8]> {
        let (report, rest) = Report::read_from_prefix(bytes).ok()?;
        let (sequence, value) = (report.sequence.get(), report.value.get());
        let (sack, rest) = match report.kind {
            ACK => (None, rest),
            ACK_WITH_GAPS => {
                Sack::ref_from_prefix(rest).map(|(sack, rest)| (Some(sack), rest)).ok()?
            }
            REFUSAL => {
                let fault = Fault::from_peer(report.detail);
                self.on_refusal(Refusal { peer, sequence, position: value, fault });
                return Some(rest);
            }
            _ => return None,
        };
        self.on_ack(peer, Lane::from_bits(report.detail), sequence, value, sack);
        Some(rest)
    }

    #[inline]
    fn take_body(
        &mut self,
        peer: Rank,
        lane: Lane,
        header: &Header,
        body: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Rejected> {
        let sequence = header.sequence.get();
        let inbound = &self.peers[peer as usize].inbound[lane as usize];
        let in_turn = sequence == inbound.next;
        let tidy = in_turn && inbound.gap == NONE;
        if !tidy {
            self.check_order(peer, lane, sequence)?;
        }
        match (lane, header.flags & FRAGMENT) {
            (Lane::Data, 0) => self.take_data(
                peer,
                sequence,
                body,
                !in_turn && header.flags & ORDERED != 0,
                memory,
            ),
            (Lane::Data, _) => Err(Rejected::Malformed),
            (_, 0) => self.store_packet(peer, lane, body),
            (_, _) => self.store_fragment(peer, lane, sequence, body),
        }?;
        if tidy {
            self.peers[peer as usize].inbound[lane as usize].next = sequence.wrapping_add(1);
        } else {
            self.note_out_of_order(peer, lane, sequence, memory);
        }
        Ok(())
    }

    /// Lets through a frame that is new, and whose arrival there is room to remember.
    fn check_order(&mut self, peer: Rank, lane: Lane, sequence: u32) -> Result<(), Rejected> {
        let inbound = &self.peers[peer as usize].inbound[lane as usize];
        let ahead = sequence.wrapping_sub(inbound.next);
        if ahead >= WINDOW {
            return Err(if ahead.wrapping_neg() <= WINDOW {
                Rejected::Duplicate
            } else {
                Rejected::Stale
            });
        }
        match self.gaps.get_mut(inbound.gap).map(|gap| gap.arrived.has(sequence)) {
            Some(true) => Err(Rejected::Duplicate),
            None if self.gaps.is_exhausted() => Err(Rejected::NoRoom),
            _ => Ok(()),
        }
    }

    fn note_out_of_order(
        &mut self,
        peer: Rank,
        lane: Lane,
        sequence: u32,
        memory: &mut impl Memory,
    ) {
        let inbound = &mut self.peers[peer as usize].inbound[lane as usize];
        if inbound.gap == NONE {
            inbound.gap = self.gaps.take().expect("the order check saw a free entry");
        }
        let (id, mut next) = (inbound.gap, inbound.next);
        let holding = lane == Lane::Data && inbound.partial != NONE;
        self.gaps[id].arrived.flip(sequence);
        self.gaps[id].count += 1;
        while self.gaps[id].arrived.has(next) {
            self.gaps[id].arrived.flip(next);
            self.gaps[id].count -= 1;
            if holding && let Err(cause) = self.release_held(peer, next, memory) {
                self.count(cause);
                break;
            }
            next = next.wrapping_add(1);
        }
        let inbound = &mut self.peers[peer as usize].inbound[lane as usize];
        inbound.next = next;
        if self.gaps[id].count == 0 {
            inbound.gap = NONE;
            self.gaps.give(id);
            self.owe(peer, lane, true);
        }
    }
}
