//! Native reads and writes, and the registrations that they need.

use hydrant_core::Rank;
use hydrant_core::rma::{Errand, Piece, Registration, Rma};
use hydrant_libfabric_sys::{Refusal, Region, Span};

use super::slots::{RECEIVES, SENDS};
use super::{OfiLink, Station, gate};

pub(super) const ERRANDS: usize = 256;
/// For all of a station's ranks together.
const REGIONS: usize = 4096;

#[derive(Clone, Copy)]
enum State {
    /// The provider has it, for this station. If nobody waits for it, it is freed when it ends.
    Flying {
        station: u32,
        is_awaited: bool,
    },
    Over(bool),
}

pub(super) struct Errands {
    states: [State; ERRANDS],
    free: Vec<Errand>,
    regions: Vec<Option<Region>>,
    /// One has failed with no completion, so a poll is due.
    pub has_news: bool,
}

impl Errands {
    pub fn new() -> Self {
        Self {
            states: [State::Over(false); _],
            free: (0..ERRANDS as Errand).rev().collect(),
            regions: Vec::with_capacity(REGIONS),
            has_news: false,
        }
    }

    pub fn complete(&mut self, errand: usize, has_worked: bool, stations: &mut [Station]) {
        let State::Flying { station, is_awaited } = self.states[errand] else { return };
        self.states[errand] = State::Over(has_worked);
        stations[station as usize].errands -= 1;
        if !is_awaited {
            self.free.push(errand as Errand);
        }
    }
}

impl Rma for OfiLink {
    fn reaches(&self, peer: Rank) -> bool {
        self.station_of.get(peer as usize).is_some_and(|&station| station != self.own)
    }

    fn register(&mut self, start: u64, len: u64, public: bool) -> Option<Registration> {
        let regions = &mut self.errands.regions;
        let id = regions.iter().position(Option::is_none).unwrap_or(regions.len());
        if id == REGIONS {
            return None;
        }
        // SAFETY: a core makes only lasting memory public.
        let region =
            unsafe { self.endpoint.register(start as usize, len as usize, public) }.ok()?;
        let registration = Registration { id: id as u32, key: region.key, base: region.base };
        regions.resize_with(regions.len().max(id + 1), || None);
        regions[id] = Some(region);
        Some(registration)
    }

    fn deregister(&mut self, id: u32) {
        if let Some(region) = self.errands.regions.get_mut(id as usize).and_then(Option::take) {
            // SAFETY: it came from this endpoint.
            unsafe { self.endpoint.deregister(region) };
        }
    }

    fn start(&mut self, peer: Rank, is_write: bool, pieces: &[Piece]) -> Option<Errand> {
        let (index, errands) = (*self.station_of.get(peer as usize)?, &mut self.errands);
        let station = &mut self.stations[index as usize];
        // A peer that has stopped ties up half at most.
        let errand =
            *errands.free.last().filter(|_| usize::from(station.errands) < errands.free.len())?;
        let spans = pieces.iter().map(|piece| {
            let region =
                piece.registration.and_then(|id| errands.regions.get(id as usize)?.as_ref());
            Span {
                local: (piece.local as usize, region),
                remote: (piece.remote, piece.key),
                len: piece.len as usize,
            }
        });
        let context = self.contexts.of(SENDS + RECEIVES + usize::from(errand));
        let outcome = gate::enter(&station.gate).and_then(|_pass| {
            // SAFETY: the address is the endpoint's own. The pieces are in a `Home` of the core's
            // memory, which it keeps until the errand is over, or until long after its peer has gone.
            unsafe { self.endpoint.access(station.address, is_write, spans, context) }
        });
        errands.states[usize::from(errand)] = match outcome {
            Ok(()) => State::Flying { station: index, is_awaited: true },
            Err(Refusal::Failed) => State::Over(false),
            Err(Refusal::Busy) => {
                self.has_stalled = true;
                return None;
            }
        };
        station.errands += u16::from(outcome.is_ok());
        (errands.has_news, self.has_moved) = (errands.has_news || outcome.is_err(), true);
        errands.free.pop()
    }

    fn outcome(&self, errand: Errand) -> Option<bool> {
        match self.errands.states[usize::from(errand)] {
            State::Flying { .. } => None,
            State::Over(has_worked) => Some(has_worked),
        }
    }

    fn end(&mut self, errand: Errand) {
        match &mut self.errands.states[usize::from(errand)] {
            State::Flying { is_awaited, .. } => *is_awaited = false,
            State::Over(_) => self.errands.free.push(errand),
        }
    }
}
