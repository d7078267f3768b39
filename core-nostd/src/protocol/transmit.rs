//! Turns queued work into frames, as far as windows and credits allow.

use zerocopy::IntoBytes;

use super::Core;
use super::acknowledge::{Reports, emit};
use super::calls::reply_head;
use super::peer::Haste;
use super::query::failure;
use super::work::{Flight, FlightState, Transfer};
use crate::link::MIN_MTU;
use crate::table::{Id, NONE};
use crate::wire::{
    FRAGMENT, Fragment, Header, Lane, ORDERED, PIECE, PORTION, Part, RECORD, RESULT, Record,
    SCATTER, SEQUENCED, SPOILED, URGENT, VOID, WINDOW,
};
use crate::{Fault, Link, Memory, Micros, Rank};

/// A packet that follows another within this many microseconds may wait to be filled.
const LINGER: u32 = 20;
/// A stream asks for an acknowledgement with every so many frames.
const ACK_EVERY: u32 = 4;

impl Core<'_> {
    /// Runs timers, answers queries, and sends all that may be sent.
    #[inline(always)]
    pub fn transmit(&mut self, link: &mut impl Link, memory: &mut impl Memory, now: Micros) {
        self.advance_clock(now);
        if self.now >= self.deadline {
            self.sweep();
        }
        if self.inboxes[Lane::Query as usize].waiting > 0 {
            self.serve_queries(link, memory);
        }
        if self.firehose.as_ref().is_some_and(|it| it.has_work()) {
            self.run_firehose(memory);
        }
        if self.native.is_some() {
            self.run_native(link, memory);
        }
        if !self.ready.is_empty() {
            self.send_ready(link, memory);
        }
    }

    fn send_ready(&mut self, link: &mut impl Link, memory: &impl Memory) {
        while let Some(last) = self.ready.len().checked_sub(1) {
            let peer = self.ready.at(last);
            self.ready.remove(last, &mut self.peers[peer as usize].in_ready);
            self.send_lanes(peer, false, link, memory);
            let refusing = self.refusal.is_some_and(|refusal| refusal.peer == peer);
            if refusing || self.peers[peer as usize].haste == Haste::Now {
                self.send_reports(peer, link);
            }
        }
        link.flush();
    }

    /// Sends what is queued for `peer`, except a packet that is likely to be filled further.
    ///
    /// That is one which closely follows an unacknowledged frame, so a lone message never waits.
    /// It does not even wait for `clock`, which is asked for the time afterwards where possible.
    #[inline]
    pub fn push(
        &mut self,
        peer: Rank,
        link: &mut impl Link,
        memory: &impl Memory,
        clock: impl FnOnce() -> Micros,
    ) {
        if self.native.as_ref().is_some_and(|it| it.is_stirred()) {
            self.push_native(peer, link, memory);
        }
        let Some(state) = self.peers.get(peer as usize) else { return };
        let lanes = state.pending;
        let pending =
            move || Lane::BY_URGENCY.into_iter().filter(move |lane| lanes & lane.bit() != 0);
        let mut clock = Some(clock);
        if pending().any(|lane| !state.outbound[lane as usize].flights.is_empty()) {
            self.advance_clock(clock.take().map_or(0, |clock| clock()));
        }
        self.send_lanes(peer, true, link, memory);
        link.flush();
        self.leave_ready_if_done(peer);
        let Some(clock) = clock else { return };
        self.advance_clock(clock());
        let stamp = self.stamp();
        for lane in pending() {
            self.peers[peer as usize].outbound[lane as usize].since = stamp;
            self.each_flight(peer, lane, |core, id, _| core.flights[id].sent_at = stamp);
        }
    }

    /// Spares the next `transmit` a visit. A peer that has just been given work is usually last.
    #[inline]
    fn leave_ready_if_done(&mut self, peer: Rank) {
        let state = &mut self.peers[peer as usize];
        let last = self.ready.len().checked_sub(1).filter(|&last| self.ready.at(last) == peer);
        if let Some(last) = last
            && state.pending == 0
            && state.haste != Haste::Now
            && self.refusal.is_none()
        {
            self.ready.remove(last, &mut state.in_ready);
        }
    }

    /// Whether [`transmit`](Self::transmit) has anything to send before a frame or a timer comes.
    #[inline]
    pub fn has_queued(&self) -> bool {
        !self.ready.is_empty()
            || self.firehose.as_ref().is_some_and(|it| it.is_stirred())
            || self.native.as_ref().is_some_and(|it| it.is_stirred())
    }

    #[inline]
    fn send_lanes(&mut self, peer: Rank, linger: bool, link: &mut impl Link, memory: &impl Memory) {
        if let Some(fate) = self.peers[peer as usize].fate {
            return self.discard(peer, fate);
        }
        for lane in Lane::BY_URGENCY {
            if self.peers[peer as usize].pending & lane.bit() != 0 {
                self.send_lane(peer, lane, linger, link, memory);
            }
        }
    }

    fn send_lane(
        &mut self,
        peer: Rank,
        lane: Lane,
        linger: bool,
        link: &mut impl Link,
        memory: &impl Memory,
    ) {
        if self.peers[peer as usize].outbound[lane as usize].lost > 0 {
            self.resend(peer, lane, link, memory);
        }
        while self.may_send(peer, lane) && !(linger && self.lingers(peer, lane)) {
            let (id, sequence) = self.next_flight(peer, lane);
            let urgent = self.wants_ack(peer, lane, id, sequence);
            self.send_frame(peer, lane, (id, sequence), urgent, link, memory);
        }
        let state = &mut self.peers[peer as usize];
        let outbound = &state.outbound[lane as usize];
        if outbound.queue.is_empty() && outbound.lost == 0 {
            state.pending &= !lane.bit();
        }
    }

    /// Repeats lost frames. One always goes, so that a probe gets past a full window.
    #[cold]
    fn resend(&mut self, peer: Rank, lane: Lane, link: &mut impl Link, memory: &impl Memory) {
        let mut first = true;
        self.each_flight(peer, lane, |core, id, sequence| {
            let state = &mut core.peers[peer as usize];
            let outbound = &mut state.outbound[lane as usize];
            let flight = &mut core.flights[id];
            if flight.state == FlightState::Lost
                && (first || outbound.pipe < state.congestion.window)
            {
                (first, flight.repeated) = (false, true);
                outbound.lost -= 1;
                core.counters.retransmitted += 1;
                core.send_frame(peer, lane, (id, sequence), true, link, memory);
            }
        });
    }

    /// Whether the lane has a new frame, and leave to send it.
    #[inline]
    fn may_send(&self, peer: Rank, lane: Lane) -> bool {
        let outbound = &self.peers[peer as usize].outbound[lane as usize];
        if outbound.queue.is_empty() {
            return false;
        }
        // Even without credit one packet goes, to ask for more.
        outbound.flights.is_empty() || {
            let begun = self.works[outbound.queue.head].sent > 0;
            self.has_window(peer, lane) && (begun || outbound.flying < outbound.credit)
        }
    }

    #[inline]
    fn has_window(&self, peer: Rank, lane: Lane) -> bool {
        let state = &self.peers[peer as usize];
        let outbound = &state.outbound[lane as usize];
        outbound.pipe < state.congestion.window
            && outbound.span() < WINDOW
            && self.spare_flights > 0
    }

    #[inline]
    fn lingers(&self, peer: Rank, lane: Lane) -> bool {
        let outbound = &self.peers[peer as usize].outbound[lane as usize];
        !outbound.flights.is_empty()
            && outbound.queue.head == outbound.queue.tail
            && outbound.open != NONE
            && self.buffers[outbound.open].len <= self.fill / 2
            && self.stamp().wrapping_sub(self.flights[outbound.flights.tail].sent_at) < LINGER
    }

    /// How many of a work's bytes go in each frame, how many it has, and what goes in front of them.
    #[inline]
    fn shape(&self, work: Id) -> (usize, u64, usize) {
        let work = &self.works[work];
        if work.buffer == NONE {
            let (transfer, room) = (&work.transfer, self.body - work.transfer.overhead());
            let spare = match &transfer.shape {
                Some(shape) => room % shape.remote.piece as usize,
                // Portions are combined as they come, so none may split a number.
                None if transfer.kind == PORTION => room % size_of::<u64>(),
                None => 0,
            };
            return (room - spare, transfer.len, transfer.overhead());
        }
        let (len, reply_to) = (self.buffers[work.buffer].len, self.buffers[work.buffer].reply_to);
        let overhead = match reply_to {
            Some(_) => RECORD,
            None if len <= self.body => 0,
            None => size_of::<Fragment>(),
        };
        (self.body - overhead, len as u64, overhead)
    }

    /// Numbers the next frame of the first queued work.
    #[inline]
    fn next_flight(&mut self, peer: Rank, lane: Lane) -> (Id, u32) {
        let head = self.peers[peer as usize].outbound[lane as usize].queue.head;
        let ((step, len, _), stamp) = (self.shape(head), self.stamp());
        let (state, work) = (&mut self.peers[peer as usize], &mut self.works[head]);
        let outbound = &mut state.outbound[lane as usize];
        let offset = work.sent;
        work.sent = offset.saturating_add(step as u64);
        let last = work.sent >= len || (work.buffer == NONE && work.transfer.fault.is_some());
        if offset == 0 && work.buffer != NONE {
            outbound.flying += 1;
            if outbound.open == work.buffer {
                outbound.open = NONE;
            }
        }
        if last {
            self.works.pop(&mut outbound.queue);
        }
        let idle = outbound.flights.is_empty();
        let id = self.flights.take().expect("there is a flight for every work and spare");
        self.flights[id] = Flight { work: head, offset, last, ..Flight::default() };
        self.flights.push(&mut outbound.flights, id);
        let sequence = outbound.next;
        outbound.next = sequence.wrapping_add(1);
        if idle {
            (outbound.since, outbound.newest) = (stamp, self.order);
            let wait = state.congestion.probe_after(0);
            self.arm(peer, wait);
        } else {
            self.spare_flights -= 1;
        }
        (id, sequence)
    }

    /// Asks for a prompt acknowledgement only where one is waited for, as each costs a frame.
    #[inline]
    fn wants_ack(&self, peer: Rank, lane: Lane, flight: Id, sequence: u32) -> bool {
        let (state, flight) = (&self.peers[peer as usize], &self.flights[flight]);
        let (outbound, work) = (&state.outbound[lane as usize], &self.works[flight.work]);
        let finishes_writes = match work.buffer {
            NONE => flight.last && (work.transfer.is_put() || work.transfer.kind == PORTION),
            buffer => self.buffers[buffer].has_writes,
        };
        finishes_writes
            || (outbound.span() >= ACK_EVERY && sequence.is_multiple_of(ACK_EVERY))
            || outbound.pipe + 1 >= state.congestion.window
            || outbound.flying >= outbound.credit
            || !self.outbound[lane as usize].admits(outbound.held)
    }

    #[inline]
    fn send_frame(
        &mut self,
        peer: Rank,
        lane: Lane,
        (id, sequence): (Id, u32),
        urgent: bool,
        link: &mut impl Link,
        memory: &impl Memory,
    ) {
        self.order = self.order.wrapping_add(1);
        let (stamp, flight) = (self.stamp(), &mut self.flights[id]);
        (flight.sent_at, flight.order, flight.state) = (stamp, self.order, FlightState::Sent);
        self.peers[peer as usize].outbound[lane as usize].pipe += 1;

        let (work, offset) = (flight.work, flight.offset);
        let ((step, total, overhead), buffer) = (self.shape(work), self.works[work].buffer);
        let count = (total - offset).min(step as u64) as usize;
        let fragment = buffer != NONE && overhead > 0 && lane != Lane::Data;
        let ordered = buffer != NONE && self.buffers[buffer].ordered;
        let body = count + overhead;
        let reports = self.plan_reports(peer, self.config.path.mtu - size_of::<Header>() - body);
        let len = size_of::<Header>() + reports.len + body;
        let flags = SEQUENCED
            | (u8::from(urgent) * URGENT)
            | (u8::from(fragment) * FRAGMENT)
            | (u8::from(ordered) * ORDERED);
        let header = Header {
            flags,
            lane: lane as u8,
            sequence: sequence.into(),
            ..self.header(peer, reports, len)
        };

        if buffer == NONE {
            let Transfer { from, owner, .. } = self.works[work].transfer;
            // A collective's core copies, as a handler does, and needs no pin.
            if let (Err(fault), None) = (self.check_pinned(from.plus(offset), count as u64), owner)
            {
                self.fail_transfer(work, fault);
            }
            if link.gathers(len)
                && self.send_from_source((&header, reports), work, (offset, count), link, memory)
            {
                return;
            }
        }
        let frame = link.stage(peer, len);
        let mut room = self.emit_head(&header, reports, frame);
        if buffer == NONE {
            if let Err(fault) = emit_transfer(&self.works[work].transfer, offset, room, memory) {
                let transfer = &mut self.works[work].transfer;
                transfer.is_own_fault |= transfer.fault.is_none();
                self.fail_transfer(work, fault);
            }
        } else {
            let offset = offset as usize;
            if fragment {
                let (index, count) =
                    ((offset / step) as u16, (total as usize).div_ceil(step) as u16);
                let fragment = Fragment {
                    index: index.into(),
                    count: count.into(),
                    offset: (offset as u32).into(),
                };
                room = emit(room, fragment.as_bytes());
            } else if let Some(ticket) = self.buffers[buffer].reply_to {
                room = reply_head(ticket, false, total as usize, offset, count).emit(room);
            }
            room.copy_from_slice(&self.buffers[buffer].bytes[offset..offset + count]);
        }
        self.seal(frame);
    }

    /// Sends `count` bytes of a transfer without copying them into a frame, if that can be done.
    #[inline(never)]
    fn send_from_source(
        &mut self,
        (header, reports): (&Header, Reports),
        work: Id,
        (offset, count): (u64, usize),
        link: &mut impl Link,
        memory: &impl Memory,
    ) -> bool {
        let (transfer, len) = (self.works[work].transfer, usize::from(header.len.get()));
        let is_plain =
            self.config.path.verifies && transfer.fault.is_none() && transfer.shape.is_none();
        let source = is_plain.then(|| memory.locate(transfer.from.plus(offset), count)).flatten();
        let mut head = [0; MIN_MTU];
        let (Some(source), Some(head)) = (source, head.get_mut(..len - count)) else {
            return false;
        };
        let room = self.emit_head(header, reports, head);
        describe_part(&transfer, offset, count, room);
        link.send_gathered(header.target.get(), head, source);
        self.count_sent(len);
        true
    }
}

/// Writes what goes in front of `count` bytes of a transfer. Returns its record, and the room behind.
#[inline(always)]
fn describe_part<'f>(
    transfer: &Transfer,
    offset: u64,
    count: usize,
    room: &'f mut [u8],
) -> (Record, &'f mut [u8]) {
    let Transfer { kind, tag, to, len, ref shape, .. } = *transfer;
    let at = if kind == SCATTER { to } else { to.plus(offset) };
    let record = Record::new(kind, at, tag, transfer.overhead() - RECORD + count);
    let rest = match (kind, shape, record.emit(room)) {
        (PIECE, _, rest) => emit(rest, (len - offset).as_bytes()),
        (SCATTER, Some(shape), rest) => emit(
            rest,
            Part { grid: shape.remote, first: shape.first + offset / shape.remote.piece }
                .as_bytes(),
        ),
        (.., rest) => rest,
    };
    (record, rest)
}

/// Fills `room` with the part of a transfer at `offset`, or with a record that stands for its failure.
#[inline]
fn emit_transfer(
    transfer: &Transfer,
    offset: u64,
    room: &mut [u8],
    memory: &impl Memory,
) -> Result<(), Fault> {
    let Transfer { kind, tag, from, ref shape, fault, .. } = *transfer;
    let (record, data) = describe_part(transfer, offset, room.len() - transfer.overhead(), room);
    let outcome = match (fault, shape) {
        (Some(fault), _) => Err(fault),
        (None, Some(shape)) => shape.read(from, offset, data, memory),
        (None, None) => memory.read(from.plus(offset), data),
    };
    if let Err(fault) = outcome {
        data.fill(0);
        let stand_in = if let Some(team) = transfer.team {
            Record { kind: SPOILED, segment: 0, place: team.into(), ..record }
        } else if kind != RESULT {
            Record { kind: VOID, ..record }
        } else {
            Record { len: record.len, ..failure(tag, fault) }
        };
        stand_in.emit(room);
    }
    outcome
}
