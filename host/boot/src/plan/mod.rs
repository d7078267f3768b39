//! The layout of a job: its nodes, engines and stations.

mod check;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use check::{MAX_DPDK_STATIONS, MAX_RANKS, PlanError};

use crate::settings::{LinkKind, Placement, Settings};

/// The link between stations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkKind {
    /// Kernel sockets.
    Udp,
    /// A DPDK port.
    Dpdk,
}

/// What a member is. Displays as `rank 2` or `engine 0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The rank with this number.
    Rank(u32),
    /// The engine with this number.
    Engine(u32),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rank(rank) => write!(f, "rank {rank}"),
            Self::Engine(engine) => write!(f, "engine {engine}"),
        }
    }
}

/// A checked layout. Like a slice, it panics when asked about a rank or station it does not have.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    settings: Settings,
    ranks: u32,
    nodes: u32,
    network: Option<NetworkKind>,
    engines: u32,
    /// By rank, the member that runs its protocol.
    servers: Vec<u32>,
    /// By station, its member, in ascending order.
    stations: Vec<u32>,
}

impl Plan {
    /// Lays out `ranks` ranks, or says why the settings do not allow it.
    pub fn new(ranks: u32, settings: Settings) -> Result<Self, PlanError> {
        let (nodes, network) = match (settings.link, settings.nodes) {
            (LinkKind::Udp, nodes) => (nodes.unwrap_or(ranks), Some(NetworkKind::Udp)),
            (LinkKind::Dpdk, nodes) => (nodes.unwrap_or(ranks), Some(NetworkKind::Dpdk)),
            (LinkKind::Auto, Some(nodes @ 2..)) => (nodes, Some(NetworkKind::Udp)),
            (LinkKind::Auto | LinkKind::Shm, nodes) => (nodes.unwrap_or(1), None),
        };
        check::layout(ranks, nodes, &settings)?;
        check::network(network, &settings)?;
        let mut plan = Self {
            settings,
            ranks,
            nodes,
            network,
            engines: 0,
            servers: (0..ranks).collect(),
            stations: Vec::new(),
        };
        if network.is_some() {
            plan.place_stations();
        }
        if network == Some(NetworkKind::Dpdk) && plan.stations() > MAX_DPDK_STATIONS {
            return Err(PlanError::DpdkStations(plan.stations()));
        }
        Ok(plan)
    }

    fn place_stations(&mut self) {
        for node in 0..self.nodes {
            let engine = self.members();
            for rank in self.ranks_of_node(node) {
                let list = &self.settings.progress;
                if list[rank as usize % list.len()] == Placement::Engine {
                    self.servers[rank as usize] = engine;
                    self.engines = engine - self.ranks + 1;
                }
            }
        }
        self.stations = self.servers.clone();
        self.stations.sort_unstable();
        self.stations.dedup();
    }

    fn ranks_of_node(&self, node: u32) -> Range<u32> {
        let first = |node: u32| (node * self.ranks).div_ceil(self.nodes);
        first(node)..first(node + 1)
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.ranks
    }

    /// The settings that the plan was made from.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of nodes.
    pub fn nodes(&self) -> u32 {
        self.nodes
    }

    /// The node of `rank`. Nodes are blocks of consecutive ranks, as even as possible.
    pub fn node_of(&self, rank: u32) -> u32 {
        assert!(rank < self.ranks, "there is no rank {rank}");
        rank * self.nodes / self.ranks
    }

    /// The ranks that `rank` reaches through shared memory, itself included. A network link that
    /// was asked for by name carries all traffic, so then there are no others.
    pub fn neighbours(&self, rank: u32) -> Range<u32> {
        let node = self.node_of(rank);
        match self.settings.link {
            LinkKind::Auto | LinkKind::Shm => self.ranks_of_node(node),
            LinkKind::Udp | LinkKind::Dpdk => rank..rank + 1,
        }
    }

    /// The network link, if the job has one.
    pub fn network(&self) -> Option<NetworkKind> {
        self.network
    }

    /// Whether an engine serves `rank`. Without a network none does, whatever the placement:
    /// everything is then loads and stores.
    pub fn uses_engine(&self, rank: u32) -> bool {
        self.member_serving(rank) != rank
    }

    /// The number of engines: one for each node that has a rank that uses one.
    pub fn engines(&self) -> u32 {
        self.engines
    }

    /// The ranks that `engine` serves, in ascending order.
    pub fn ranks_of_engine(&self, engine: u32) -> Vec<u32> {
        assert!(engine < self.engines, "there is no engine {engine}");
        (0..self.ranks).filter(|&rank| self.member_serving(rank) == self.ranks + engine).collect()
    }

    /// The number of processes: ranks, then engines.
    pub fn members(&self) -> u32 {
        self.ranks + self.engines
    }

    /// Which rank or engine `member` is.
    pub fn role(&self, member: u32) -> Role {
        assert!(member < self.members(), "there is no member {member}");
        match member.checked_sub(self.ranks) {
            None => Role::Rank(member),
            Some(engine) => Role::Engine(engine),
        }
    }

    /// The member that runs the protocol for `rank`: itself, or its engine.
    pub fn member_serving(&self, rank: u32) -> u32 {
        self.servers[rank as usize]
    }

    /// The number of members that own a network link; 0 without a network.
    pub fn stations(&self) -> u32 {
        self.stations.len() as u32
    }

    /// The station through which `rank` is reached. Stations are in the order of their members.
    ///
    /// # Panics
    /// If the job has no network.
    pub fn station_of(&self, rank: u32) -> u32 {
        let station = self.stations.binary_search(&self.member_serving(rank));
        station.expect("a job without a network has no stations") as u32
    }

    /// The member that is `station`.
    pub fn member_of_station(&self, station: u32) -> u32 {
        self.stations[station as usize]
    }
}
