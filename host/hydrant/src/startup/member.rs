//! A process's meeting with the others of its job.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use hydrant_boot::{BootError, Bootstrap, FaultRates, Scope, WaitMode};
use hydrant_core::Rank;
use hydrant_core::injector::Rates;
use hydrant_offload::link::ofi::SharedName;
use hydrant_offload::{
    Arena, Bell, BellHandle, BellPull, Capacity, Handle, Layout, Listener, Manner, Network, Porch,
    Steps, SystemError,
};
use serde::{Deserialize, Serialize};

use super::layout;
use super::links::{Contact, Site, Unconnected};
use crate::error::{from_boot, setup};
use crate::{Error, Result};

/// A rank has one bell, and an engine one for each core. An agent has a second, for its card.
/// There is a contact for each station.
#[derive(Serialize, Deserialize)]
pub(super) struct Card {
    arena: Option<Handle>,
    pub memory: u64,
    pub bells: Vec<BellHandle>,
    contacts: Vec<Contact>,
}

/// A member that has met the others.
pub(super) struct Member<'a> {
    boot: &'a mut Bootstrap,
    layout: Layout,
    pub bells: Vec<Bell>,
    pub cards: Vec<Card>,
    /// By member and bell, so that each pipe is opened once.
    pulls: HashMap<(u32, usize), BellPull>,
    porches: HashMap<Rank, Porch>,
    /// Removed on parting, so that a process that is killed later leaves no file behind.
    _names: Vec<SharedName>,
}

impl<'a> Member<'a> {
    /// Also returns the networks of its stations.
    pub fn meet(
        boot: &'a mut Bootstrap,
        arena: Option<&Arena>,
    ) -> Result<(Self, Vec<Network>), Failure> {
        let stations = boot.plan().stations_of(boot.member()).len();
        let bells = (0..stations.max(1) + usize::from(boot.plan().is_agent(boot.member())))
            .map(|_| Bell::new())
            .collect::<Result<Vec<_>, _>>()
            .map_err(setup)?;
        let site = Site::survey(boot)?;
        let links = Unconnected::open(&site);
        // Every member reports a failure, since the launcher may end the job when the first exits.
        let card =
            links.as_ref().map_err(|error| format!("{}: {error}", site.plan.describe(site.member)));
        let card = card.map(|links| Card {
            arena: arena.map(Arena::handle),
            memory: Capacity::of_this_process().bytes,
            bells: bells.iter().map(Bell::handle).collect(),
            contacts: links.contacts(),
        });
        let cards = boot.gather(Scope::Members, "join", &card)?;
        let cards = cards.into_iter().collect::<Result<Vec<Card>, String>>().map_err(setup)?;
        let mut member = Self {
            layout: layout(boot),
            boot,
            bells,
            cards,
            pulls: HashMap::new(),
            porches: HashMap::new(),
            _names: links.iter().flat_map(Unconnected::shared_names).collect(),
        };

        let contacts = Vec::from_iter(member.cards.iter().flat_map(|card| card.contacts.clone()));
        site.check_mtus(&contacts)?;
        let ports = links?.connect(&site, &contacts, || member.reach_stations())?;
        let (boot, plan) = (&member.boot, member.boot.plan());
        let network = |(station, port)| {
            let faults = plan.settings().fault.map(|rates| faults(rates, station));
            Network::new(port, boot.key(), plan.ranks(), member.layout, plan.pinning(), faults)
        };
        let networks = plan.stations_of(boot.member()).zip(ports).map(network).collect();
        Ok((member, networks))
    }

    fn reach(
        &mut self,
        member: u32,
        bell: usize,
        listener: Listener,
    ) -> Result<BellPull, SystemError> {
        let pull = match self.pulls.entry((member, bell)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(self.bells[0].reach(self.cards[member as usize].bells[bell])?)
            }
        };
        Ok(pull.for_listener(listener))
    }

    pub fn reach_station(&mut self, station: u32) -> Result<BellPull, SystemError> {
        let member = self.boot.plan().member_of_station(station);
        self.reach(
            member,
            (station - self.boot.plan().stations_of(member).start) as usize,
            Listener::Core,
        )
    }

    /// The bell of the card that serves `rank`, which is still to be told of its console.
    pub fn reach_card(&mut self, rank: Rank) -> Result<BellPull, SystemError> {
        self.reach(self.boot.plan().member_serving(rank), 1, Listener::Core)
    }

    fn reach_stations(&mut self) -> Result<Vec<BellPull>> {
        (0..self.boot.plan().stations())
            .map(|station| self.reach_station(station).map_err(setup))
            .collect()
    }

    pub fn visit(&mut self, rank: Rank) -> Result<(Arena, BellPull), SystemError> {
        let arena = self.cards[rank as usize].arena.expect("every rank has an arena");
        Ok((Arena::open(arena, self.layout)?, self.reach(rank, 0, Listener::Host)?))
    }

    /// The way from `rank`'s core, which this member runs, to those of its neighbours.
    pub fn steps(&mut self, rank: Rank) -> Result<Steps, SystemError> {
        let (neighbours, mut ways) = (self.boot.plan().neighbours(rank), Vec::new());
        for neighbour in neighbours.clone() {
            let arena = self.cards[neighbour as usize].arena.expect("every rank has an arena");
            let porch = match self.porches.entry(neighbour) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(Arena::open(arena, self.layout)?.porch()?),
            };
            ways.push((porch, self.reach_station(self.boot.plan().station_of(neighbour))?));
        }
        Ok(Steps::new(rank, neighbours.start, ways))
    }

    pub fn manner(&self) -> Manner {
        match self.boot.plan().settings().wait {
            WaitMode::Spin => Manner::Spin,
            WaitMode::Sleep if self.boot.crowded() => Manner::Crowded,
            WaitMode::Sleep => Manner::Roomy,
        }
    }

    pub fn part(self) -> Result<(Vec<Bell>, Manner), Failure> {
        self.boot.exchange(Scope::Members, "join", &[])?;
        let manner = self.manner();
        Ok((self.bells, manner))
    }
}

/// Each station draws its own faults from the job's seed.
fn faults(rates: FaultRates, station: u32) -> (Rates, u64) {
    let parts = |chance: f64| (chance * (1u64 << 32) as f64).ceil() as u32;
    let FaultRates { loss, dup, reorder, corrupt, seed } = rates;
    let rates = Rates {
        loss: parts(loss),
        duplicate: parts(dup),
        reorder: parts(reorder),
        corrupt: parts(corrupt),
    };
    (rates, seed ^ u64::from(station) << 32)
}

/// Keeps the bootstrap's errors apart, since one of them is no failure for an engine.
pub(super) enum Failure {
    Boot(BootError),
    Other(Error),
}

impl Failure {
    pub fn into_error(self) -> Error {
        match self {
            Self::Boot(error) => from_boot(error),
            Self::Other(error) => error,
        }
    }
}

impl From<BootError> for Failure {
    fn from(error: BootError) -> Self {
        Self::Boot(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
