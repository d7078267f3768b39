//! Sending and receiving frames.

use hydrant_core::rma::Rma;
use hydrant_core::{Link, Rank};
use hydrant_libfabric_sys::{Completion, Refusal};

use super::gate::Gate;
use super::slots::{Queue, RECEIVES, SENDS, SPARE};
use super::{DEPTH, OfiLink, gate};
use crate::link::LinkError;

/// The most buffers that one station holds. It also takes one only while it has fewer than are left.
const SHARE: u16 = 3 * DEPTH as u16;
/// An injected frame takes room in the provider that nothing counts. So after this many one is sent
/// with a completion, and none is injected until that has come.
const MOST_INJECTED: u8 = 32;

impl OfiLink {
    pub(super) fn start_receiving(&mut self) -> Result<(), LinkError> {
        if self.endpoint.traits().rules.local {
            let all = self.buffers.extent();
            // SAFETY: it is not public.
            let region = unsafe { self.endpoint.register(all.start, all.len as usize, false) };
            let action = "register the link's buffers (see `ulimit -l`)";
            self.region = Some(region.map_err(|code| self.endpoint.explain(code, action))?);
        }
        self.post_receives();
        Ok(())
    }

    /// Has the `shm` provider open every station's file now, which it would do at the first frame.
    pub(super) fn greet_all(&mut self) {
        for (_, station) in (0..).zip(&self.stations).filter(|it| it.0 != self.own) {
            // SAFETY: the address is the endpoint's own. No empty frame is shown, if this is sent.
            let _ = unsafe { self.endpoint.inject(station.address, &[]) };
        }
    }

    /// Drops the frames that wait for a rank which is gone, since they would wait for ever.
    pub fn forget(&mut self, rank: Rank) {
        let Some(&index) = self.station_of.get(rank as usize) else { return };
        let station = &mut self.stations[index as usize];
        let mut all = std::mem::replace(&mut station.backlog, Queue::EMPTY);
        while let Some((slot, frame)) = self.buffers.pop(&mut all) {
            if frame.to == rank {
                self.buffers.free.push(slot);
                station.held -= 1;
            } else {
                self.buffers.push(&mut station.backlog, slot, frame.to, frame.len);
            }
        }
    }

    #[inline]
    fn post_receives(&mut self) {
        while let Some(&slot) = self.unposted.last() {
            let Ok(_pass) = gate::enter(&self.gate) else { return };
            let buffer = (self.buffers.bytes(slot, self.path.mtu), self.region.as_ref());
            // SAFETY: the slot is left alone until its completion.
            if unsafe { self.endpoint.message(None, buffer, self.contexts.of(slot.into())) }
                .is_err()
            {
                return;
            }
            self.unposted.pop();
        }
    }

    /// Gives the provider as much of a station's backlog as it takes, and says whether any is left.
    #[inline]
    fn send_backlog(&mut self, index: u32) -> bool {
        let Self { endpoint, buffers, stations, .. } = self;
        let station = &mut stations[index as usize];
        while let Some(slot) = station.backlog.first() {
            let Ok(_pass) = gate::enter(&station.gate) else { return true };
            let bytes = buffers.bytes(slot, buffers.frames[usize::from(slot)].len.into());
            let injects = bytes.len() <= self.inject && station.injected < MOST_INJECTED;
            // SAFETY: the address is the endpoint's own, and a slot that is sent is left alone
            // until its completion.
            let outcome = unsafe {
                if injects {
                    endpoint.inject(station.address, &*bytes)
                } else {
                    let buffer = (bytes, self.region.as_ref());
                    endpoint.message(Some(station.address), buffer, self.contexts.of(slot.into()))
                }
            };
            if outcome == Err(Refusal::Busy) {
                return true;
            }
            buffers.pop(&mut station.backlog);
            station.injected += u8::from(injects);
            self.has_moved = true;
            if injects || outcome.is_err() {
                buffers.free.push(slot);
                station.held -= 1;
            }
        }
        station.is_waiting = false;
        false
    }

    /// Shows the frames that this station has sent to its own ranks.
    #[inline]
    fn receive_own(&mut self, each: &mut impl FnMut(&[u8])) -> usize {
        let (Some(station), mut count) = (self.stations.get_mut(self.own as usize), 0) else {
            return 0;
        };
        while let Some((slot, frame)) = self.buffers.pop(&mut station.backlog) {
            // SAFETY: the provider was never given it.
            each(unsafe { &*self.buffers.bytes(slot, frame.len.into()) });
            self.buffers.free.push(slot);
            (station.held, count) = (station.held - 1, count + 1);
        }
        count
    }
}

impl Link for OfiLink {
    #[inline]
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        debug_assert!(len <= self.path.mtu);
        let mut slot = SPARE;
        if let Some(&index) = self.station_of.get(to as usize) {
            let (station, left) =
                (&mut self.stations[index as usize], self.buffers.free.len() as u16);
            if station.held < left && (station.held < SHARE || index == self.own) {
                slot = self.buffers.free.pop().unwrap_or(SPARE);
                station.held += 1;
                self.buffers.push(&mut station.backlog, slot, to, len as u16);
                if index != self.own && !std::mem::replace(&mut station.is_waiting, true) {
                    self.waiting.push(index);
                }
            }
        }
        // SAFETY: the provider does not have this slot, and gets it only in a later call.
        unsafe { &mut *self.buffers.bytes(slot, len) }
    }

    #[inline]
    fn flush(&mut self) {
        for place in (0..self.waiting.len()).rev() {
            if !self.send_backlog(self.waiting[place]) {
                self.waiting.swap_remove(place);
            }
        }
    }

    /// The count includes every other completion, since frames may be waiting behind those.
    #[inline]
    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        const ERRANDS_FROM: usize = SENDS + RECEIVES;
        // Done here, so that it does not stand between a frame and its answer.
        self.post_receives();
        let mut count =
            self.receive_own(&mut each) + usize::from(std::mem::take(&mut self.errands.has_news));
        let Self { endpoint, buffers, contexts, stations, station_of, unposted, errands, .. } =
            self;
        let complete = |Completion { context, len }| match contexts.slot(context) {
            Some(slot @ ..SENDS) => {
                let station = &mut stations[station_of[buffers.frames[slot].to as usize] as usize];
                (station.held, station.injected) = (station.held - 1, 0);
                buffers.free.push(slot as u16);
            }
            Some(slot @ SENDS..ERRANDS_FROM) => {
                if let Some(len @ 1..) = len {
                    // SAFETY: the provider is done with it.
                    each(unsafe { &*buffers.bytes(slot as u16, len) });
                }
                unposted.push(slot as u16);
            }
            Some(slot) => errands.complete(slot - ERRANDS_FROM, len.is_some(), stations),
            None => {}
        };
        match gate::enter(&self.gate) {
            Ok(pass) => count += endpoint.poll(pass, complete),
            Err(_) => self.gate.iter().for_each(Gate::exit_if_abandoned),
        }
        self.flush();
        self.has_moved |= count > 0;
        count
    }

    #[inline]
    fn rma(&mut self) -> Option<&mut dyn Rma> {
        Some(self)
    }
}
