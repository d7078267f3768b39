//! What acknowledgements and silence tell a sender: delivery, loss by time order (RACK), probes.

use super::Core;
use super::work::FlightState;
use crate::table::{Id, NONE};
use crate::wire::{Lane, Sack};
use crate::{Micros, Rank};

/// After this many probes in a row, the silence is a timeout.
const TAIL_PROBES: u8 = 2;

/// Whether transmission `a` left before `b`.
#[inline]
fn before(a: u32, b: u32) -> bool {
    (a.wrapping_sub(b) as i32) < 0
}

/// A number up to `most`, far from that of any seed nearby (Fibonacci hashing).
fn scatter(seed: u32, most: u32) -> u32 {
    ((u64::from(seed.wrapping_mul(0x9e37_79b9)) * u64::from(most)) >> 32) as u32
}

impl Core<'_> {
    #[inline]
    pub(super) fn on_ack(
        &mut self,
        peer: Rank,
        lane: Lane,
        next: u32,
        credit: u16,
        sack: Option<&Sack>,
    ) {
        let outbound = &mut self.peers[peer as usize].outbound[lane as usize];
        let acknowledged = next.wrapping_sub(outbound.base);
        if acknowledged > outbound.span() {
            // A later report overtook this one.
            return;
        }
        let reopened = outbound.credit == 0 && credit > 0;
        (outbound.base, outbound.credit) = (next, credit);

        let mut news = News::default();
        for _ in 0..acknowledged {
            let outbound = &mut self.peers[peer as usize].outbound[lane as usize];
            let Some(id) = self.flights.pop(&mut outbound.flights) else { break };
            self.spare_flights += u16::from(!outbound.flights.is_empty());
            self.mark_delivered(peer, lane, id, &mut news);
            if self.flights[id].last {
                self.finish_work(peer, lane, self.flights[id].work);
            }
            self.flights.give(id);
        }
        if let Some(sack) = sack {
            self.each_flight(peer, lane, |core, id, sequence| {
                if sack.has(sequence) {
                    core.mark_delivered(peer, lane, id, &mut news);
                }
            });
        }
        if news.frames > 0 {
            self.on_progress(peer, lane, &news);
        }
        if reopened {
            // What was sent while there was no room has been turned away, which is no congestion.
            self.each_flight(peer, lane, |core, id, _| core.mark_lost(peer, lane, id));
        }
        let state = &mut self.peers[peer as usize];
        if state.pending & lane.bit() != 0 {
            self.ready.insert(peer, &mut state.in_ready);
        }
    }

    #[inline]
    fn mark_delivered(&mut self, peer: Rank, lane: Lane, id: Id, news: &mut News) {
        let age = self.stamp().wrapping_sub(self.flights[id].sent_at);
        let (state, flight) = (&mut self.peers[peer as usize], &mut self.flights[id]);
        let outbound = &mut state.outbound[lane as usize];
        match core::mem::replace(&mut flight.state, FlightState::Delivered) {
            FlightState::Sent => outbound.pipe -= 1,
            FlightState::Lost => outbound.lost -= 1,
            FlightState::Delivered => return,
        }
        news.frames += 1;
        if !flight.repeated {
            news.rtt = Some(age);
        } else if age < state.congestion.least_rtt.into() && state.congestion.least_rtt != u16::MAX
        {
            // Too soon to be the answer to the repeat, so it says nothing of frames sent between.
            return;
        }
        if before(outbound.newest, flight.order) {
            outbound.newest = flight.order;
        }
    }

    #[inline]
    fn on_progress(&mut self, peer: Rank, lane: Lane, news: &News) {
        let stamp = self.stamp();
        let state = &mut self.peers[peer as usize];
        let outbound = &mut state.outbound[lane as usize];
        if let Some(rtt) = news.rtt {
            state.congestion.sample(rtt);
        }
        state.congestion.on_delivered(news.frames, &self.config.path);
        (outbound.since, outbound.backoff, outbound.overtaken) = (stamp, 0, false);
        if outbound.flights.is_empty() {
            return;
        }
        // With no repeats in flight, the oldest frame is also the one that was sent first.
        let oldest = &self.flights[outbound.flights.head];
        let suspect = oldest.repeated || before(oldest.order, outbound.newest);
        let probe = state.congestion.probe_after(0);
        let wait = if suspect { self.detect_losses(peer, lane) } else { None };
        self.arm(peer, wait.unwrap_or(probe));
    }

    /// Gives up on frames that were overtaken long enough ago. Returns when the next will be.
    fn detect_losses(&mut self, peer: Rank, lane: Lane) -> Option<u32> {
        let state = &self.peers[peer as usize];
        let (newest, patience) =
            (state.outbound[lane as usize].newest, state.congestion.patience());
        let (mut lost, mut wait) = (0, None::<u32>);
        self.each_flight(peer, lane, |core, id, _| {
            let flight = &core.flights[id];
            if flight.state == FlightState::Sent && before(flight.order, newest) {
                match patience.saturating_sub(core.stamp().wrapping_sub(flight.sent_at)) {
                    0 => {
                        lost += 1;
                        core.mark_lost(peer, lane, id);
                    }
                    left => wait = Some(wait.map_or(left, |wait| wait.min(left))),
                }
            }
        });
        let state = &mut self.peers[peer as usize];
        state.outbound[lane as usize].overtaken = wait.is_some();
        if lost > 0 {
            state.congestion.on_lost(lost);
        }
        wait
    }

    pub(super) fn mark_lost(&mut self, peer: Rank, lane: Lane, id: Id) {
        let (state, flight) = (&mut self.peers[peer as usize], &mut self.flights[id]);
        let outbound = &mut state.outbound[lane as usize];
        match flight.state {
            FlightState::Sent => outbound.pipe -= 1,
            // The peer had it and now waits for it, so it was held there and then refused.
            FlightState::Delivered if id == outbound.flights.head => {}
            FlightState::Delivered | FlightState::Lost => return,
        }
        flight.state = FlightState::Lost;
        outbound.lost += 1;
        state.pending |= lane.bit();
        self.ready.insert(peer, &mut state.in_ready);
    }

    /// Makes sure that `peer`'s timers are looked at within `wait` microseconds.
    #[inline]
    pub(super) fn arm(&mut self, peer: Rank, wait: u32) {
        self.timed.insert(peer, &mut self.peers[peer as usize].in_timed);
        self.deadline = self.deadline.min(self.now.saturating_add(wait.into()));
    }

    /// Runs the timers of the peers that have any, and finds the next deadline.
    pub(super) fn sweep(&mut self) {
        self.deadline = Micros::MAX;
        for index in (0..self.timed.len()).rev() {
            let peer = self.timed.at(index);
            let lanes = Lane::BY_URGENCY.map(|lane| self.sweep_lane(peer, lane));
            match lanes.into_iter().chain([self.sweep_acks(peer)]).flatten().min() {
                Some(wait) => self.arm(peer, wait),
                None if self.peers[peer as usize].starved != 0 => {}
                None => self.timed.remove(index, &mut self.peers[peer as usize].in_timed),
            }
        }
    }

    fn sweep_lane(&mut self, peer: Rank, lane: Lane) -> Option<u32> {
        let outbound = self.peers[peer as usize].outbound[lane as usize];
        if outbound.flights.is_empty() {
            return None;
        }
        let reorder = if outbound.overtaken { self.detect_losses(peer, lane) } else { None };
        let silence = self.stamp().wrapping_sub(outbound.since);
        let allowed = self.peers[peer as usize].congestion.probe_after(outbound.backoff);
        let wait = if silence < allowed { allowed - silence } else { self.probe(peer, lane) };
        Some(reorder.map_or(wait, |reorder| reorder.min(wait)))
    }

    /// Repeats one frame, whose acknowledgement will show what else is missing.
    ///
    /// Silence never ends a conversation: a stopped peer looks the same as a dead one.
    fn probe(&mut self, peer: Rank, lane: Lane) -> u32 {
        let stamp = self.stamp();
        let state = &mut self.peers[peer as usize];
        let outbound = &mut state.outbound[lane as usize];
        // The newest frame finds a lost tail at once. Only the oldest is sure to be let in.
        let tail = outbound.flights.tail;
        let use_tail = outbound.backoff == 0 && self.flights[tail].state == FlightState::Sent;
        let id = if use_tail { tail } else { outbound.flights.head };
        outbound.backoff = outbound.backoff.saturating_add(1);
        if outbound.backoff > TAIL_PROBES && outbound.credit > 0 {
            state.congestion.on_timeout();
        }
        let wait = state.congestion.probe_after(outbound.backoff);
        self.counters.probes += 1;
        // Probes that kept in step would overflow a short queue in the same way for ever.
        let salt = self.counters.probes as u32 ^ self.config.rank.rotate_left(16);
        let early = scatter(stamp.wrapping_add(salt), wait / 4);
        outbound.since = stamp.wrapping_sub(early);
        self.mark_lost(peer, lane, id);
        wait - early
    }

    pub(super) fn find_flight(&mut self, peer: Rank, lane: Lane, wanted: u32) -> Option<Id> {
        let mut found = None;
        self.each_flight(peer, lane, |_, id, sequence| {
            found = found.or((sequence == wanted).then_some(id))
        });
        found
    }

    /// Visits a lane's unacknowledged frames with their numbers, oldest first.
    #[inline]
    pub(super) fn each_flight(
        &mut self,
        peer: Rank,
        lane: Lane,
        mut each: impl FnMut(&mut Self, Id, u32),
    ) {
        let outbound = &self.peers[peer as usize].outbound[lane as usize];
        let (mut id, mut sequence) = (outbound.flights.head, outbound.base);
        while id != NONE {
            each(self, id, sequence);
            (id, sequence) = (self.flights.next(id), sequence.wrapping_add(1));
        }
    }
}

/// What one report newly showed to have arrived.
#[derive(Default)]
struct News {
    frames: u16,
    rtt: Option<u32>,
}
