//! Telling a peer what has arrived, and how much more there is room for.

use zerocopy::IntoBytes;

use super::Core;
use super::congestion::ACK_DELAY;
use super::peer::Haste;
use crate::table::NONE;
use crate::wire::{ACK, ACK_WITH_GAPS, Header, Lane, REFUSAL, Report, Sack, VERSION};
use crate::{Fault, Link, Rank};

/// The frames of a lane that arrived behind a missing one.
pub(super) struct Gap {
    pub arrived: Sack,
    pub count: u16,
}

impl Gap {
    pub const EMPTY: Self = Self { arrived: Sack::EMPTY, count: 0 };
}

/// A put that names memory which its target does not have.
#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub peer: Rank,
    pub sequence: u32,
    pub position: u16,
    pub fault: Fault,
}

/// The owed reports that fit a frame.
#[derive(Clone, Copy)]
pub(super) struct Reports {
    lanes: u8,
    pub len: usize,
}

impl Core<'_> {
    /// An acknowledgement that is not urgent waits a little for a frame to ride on.
    #[inline]
    pub(super) fn owe(&mut self, peer: Rank, lane: Lane, urgent: bool) {
        let state = &mut self.peers[peer as usize];
        state.owed |= lane.bit();
        if urgent {
            state.haste = Haste::Now;
            self.ready.insert(peer, &mut state.in_ready);
        } else {
            self.arm(peer, ACK_DELAY / 2);
        }
    }

    /// Hastens what `peer` is owed. Returns how soon to look again, if there is a reason to.
    pub(super) fn sweep_acks(&mut self, peer: Rank) -> Option<u32> {
        for lane in Lane::BY_URGENCY {
            let state = &self.peers[peer as usize];
            if state.starved & lane.bit() != 0 && self.credit(peer, lane) > 0 {
                self.owe(peer, lane, true);
            }
        }
        let state = &mut self.peers[peer as usize];
        if state.owed == 0 {
            None
        } else if state.haste == Haste::Fresh {
            state.haste = Haste::Aged;
            Some(ACK_DELAY / 2)
        } else {
            state.haste = Haste::Now;
            self.ready.insert(peer, &mut state.in_ready);
            None
        }
    }

    /// Also asks to be told when there is room again, if there is none.
    #[inline]
    fn credit(&mut self, peer: Rank, lane: Lane) -> u16 {
        if lane == Lane::Data {
            return u16::MAX;
        }
        let inbox = &mut self.inboxes[lane as usize];
        let credit = inbox.budget.credit(self.peers[peer as usize].inbound[lane as usize].held);
        inbox.starving |= credit == 0;
        credit
    }

    #[inline]
    pub(super) fn plan_reports(&self, peer: Rank, room: usize) -> Reports {
        let state = &self.peers[peer as usize];
        let (mut owed, mut reports) = (state.owed, Reports { lanes: 0, len: 0 });
        while owed != 0 {
            let lane = Lane::from_bits(owed.trailing_zeros() as u8);
            owed &= owed - 1;
            let gaps = state.inbound[lane as usize].gap != NONE;
            let len = reports.len + size_of::<Report>() + usize::from(gaps) * size_of::<Sack>();
            if len <= room {
                reports = Reports { lanes: reports.lanes | lane.bit(), len };
            }
        }
        reports
    }

    /// A header for a frame of `len` bytes, as yet without a body or a checksum.
    #[inline]
    pub(super) fn header(&self, peer: Rank, reports: Reports, len: usize) -> Header {
        Header {
            checksum: 0.into(),
            version: VERSION,
            flags: 0,
            len: (len as u16).into(),
            key: self.config.key.into(),
            source: self.config.rank.into(),
            target: peer.into(),
            incarnation: self.config.incarnation.into(),
            reports: reports.lanes.count_ones() as u8,
            lane: 0,
            sequence: 0.into(),
        }
    }

    /// Writes the header and the reports, and returns the room behind them.
    #[inline]
    pub(super) fn emit_head<'f>(
        &mut self,
        header: &Header,
        reports: Reports,
        frame: &'f mut [u8],
    ) -> &'f mut [u8] {
        let peer = header.target.get();
        let mut room = emit(frame, header.as_bytes());
        let mut lanes = reports.lanes;
        while lanes != 0 {
            let lane = Lane::from_bits(lanes.trailing_zeros() as u8);
            lanes &= lanes - 1;
            let credit = self.credit(peer, lane);
            let state = &mut self.peers[peer as usize];
            state.starved &= !lane.bit();
            if credit == 0 {
                state.starved |= lane.bit();
                self.timed.insert(peer, &mut state.in_timed);
            }
            let inbound = &state.inbound[lane as usize];
            let gap = self.gaps.get_mut(inbound.gap);
            let kind = if gap.is_some() { ACK_WITH_GAPS } else { ACK };
            let report = Report {
                kind,
                detail: lane as u8,
                value: credit.into(),
                sequence: inbound.next.into(),
            };
            room = emit(room, report.as_bytes());
            if let Some(gap) = gap {
                room = emit(room, gap.arrived.as_bytes());
            }
        }
        let state = &mut self.peers[peer as usize];
        state.owed &= !reports.lanes;
        if state.owed == 0 {
            state.haste = Haste::Fresh;
        }
        room
    }

    /// Sends a frame of reports alone. All of them fit the smallest frame.
    pub(super) fn send_reports(&mut self, peer: Rank, link: &mut impl Link) {
        let reports = self.plan_reports(peer, usize::MAX);
        let refusal = self.refusal.take_if(|refusal| refusal.peer == peer);
        let len = size_of::<Header>() + reports.len + refusal.map_or(0, |_| size_of::<Report>());
        let mut header = self.header(peer, reports, len);
        header.reports += u8::from(refusal.is_some());
        let frame = link.stage(peer, len);
        let room = self.emit_head(&header, reports, frame);
        if let Some(Refusal { sequence, position, fault, .. }) = refusal {
            let (value, sequence) = (position.into(), sequence.into());
            emit(room, Report { kind: REFUSAL, detail: fault as u8, value, sequence }.as_bytes());
        }
        self.seal(frame);
    }

    #[inline]
    pub(super) fn count_sent(&mut self, len: usize) {
        self.counters.frames_sent += 1;
        self.counters.bytes_sent += len as u64;
    }

    #[inline]
    pub(super) fn seal(&mut self, frame: &mut [u8]) {
        self.count_sent(frame.len());
        if !self.config.path.verifies {
            let checksum = crate::wire::checksum(frame);
            emit(frame, &checksum.to_le_bytes());
        }
    }
}

/// Writes `bytes` at the start of `room`, and returns the rest.
#[inline(always)]
pub(super) fn emit<'f>(room: &'f mut [u8], bytes: &[u8]) -> &'f mut [u8] {
    let (head, rest) = room.split_at_mut(bytes.len());
    head.copy_from_slice(bytes);
    rest
}
