//! The layout of a job: its nodes, engines and stations.

mod check;
mod hosts;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use hydrant_core::{Limits, Pinning};
use serde::{Deserialize, Serialize};

pub use check::{
    MAX_DPDK_PORTS, MAX_DPDK_STATIONS, MAX_ENGINE_CORES, MAX_MEDIUM_RANGE, MAX_RANKS, PlanError,
};

pub use hosts::Hosts;

use crate::settings::{LinkKind, PinMode, Placement, Settings};

/// The link between stations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkKind {
    /// Shared memory, for what loads and stores cannot do, such as reach a bound segment.
    Shm,
    /// Kernel sockets.
    Udp,
    /// DPDK's memif ports, on one host.
    Dpdk,
    /// Any other DPDK port, which talks to kernel sockets too.
    Ethernet,
    /// libfabric.
    Ofi,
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
    hosts: Hosts,
    /// The first rank of each.
    nodes: Vec<u32>,
    engines: u32,
    /// By rank, the station that runs its protocol.
    servers: Vec<u32>,
    /// By station, its member, in ascending order.
    stations: Vec<u32>,
}

fn shares_memory(settings: &Settings) -> bool {
    matches!(settings.link[..], [LinkKind::Auto | LinkKind::Shm])
}

fn placement(settings: &Settings, rank: u32) -> Placement {
    settings.progress[rank as usize % settings.progress.len()]
}

impl Plan {
    /// Lays out `ranks` ranks on one host, or says why the settings do not allow it.
    pub fn new(ranks: u32, settings: Settings) -> Result<Self, PlanError> {
        check::ranks(ranks)?;
        Self::across(Hosts::one(ranks), settings)
    }

    /// The same on any number of hosts.
    pub fn across(hosts: Hosts, settings: Settings) -> Result<Self, PlanError> {
        let ranks = hosts.ranks();
        check::hosts(&hosts, &settings)?;
        let mut nodes = if hosts.count() > 1 {
            hosts.runs()
        } else {
            let count = settings.nodes.unwrap_or(if shares_memory(&settings) { 1 } else { ranks });
            check::nodes(ranks, count)?;
            (0..count).map(|node| (node * ranks).div_ceil(count)).collect()
        };
        check::layout(ranks, nodes.len() as u32, &settings)?;
        let is_card = |rank: u32| placement(&settings, rank) == Placement::Firmware;
        nodes.extend((1..ranks).filter(|&rank| is_card(rank - 1) || is_card(rank)));
        nodes.sort_unstable();
        nodes.dedup();
        check::engine_cores(&settings)?;
        check::max_medium(&settings)?;
        let (servers, stations) = (vec![0; ranks as usize], Vec::new());
        let mut plan = Self { settings, ranks, hosts, nodes, engines: 0, servers, stations };
        plan.place_stations();
        check::network(&plan)?;
        Ok(plan)
    }

    fn place_stations(&mut self) {
        for rank in 0..self.ranks {
            if !self.uses_engine(rank) {
                self.add_member(rank, &[rank], 1);
            }
        }
        let cores = self.settings.engine_cores.unwrap_or(1) as usize;
        for node in 0..self.nodes() {
            let served = Vec::from_iter(self.ranks_of_node(node).filter(|&r| self.uses_engine(r)));
            if !served.is_empty() {
                self.add_member(self.members(), &served, cores.min(served.len()));
                self.engines += 1;
            }
        }
    }

    /// Gives `member` the next `count` stations, and shares `served` out evenly among them.
    fn add_member(&mut self, member: u32, served: &[u32], count: usize) {
        let first = self.stations.len();
        for (index, &rank) in served.iter().enumerate() {
            self.servers[rank as usize] = (first + index * count / served.len()) as u32;
        }
        self.stations.resize(first + count, member);
    }

    fn ranks_of_node(&self, node: u32) -> Range<u32> {
        let first = |node: u32| self.nodes.get(node as usize).copied().unwrap_or(self.ranks);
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
        self.nodes.len() as u32
    }

    /// Where the ranks run.
    pub fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    /// The host of `member`.
    pub fn host_of(&self, member: u32) -> u32 {
        self.hosts.of_rank(self.first_rank_of(member))
    }

    /// A member in words, with its host unless the job is all on the launcher's.
    pub fn describe(&self, member: u32) -> String {
        let name = match self.is_agent(member) {
            true => format!("the card of rank {}", self.first_rank_of(member)),
            false => self.role(member).to_string(),
        };
        name + &self.whereabouts(member)
    }

    /// Its host as the end of a phrase, or nothing.
    pub fn whereabouts(&self, member: u32) -> String {
        match self.hosts.are_named() {
            false => String::new(),
            true => format!(" on {}", self.hosts.name(self.host_of(member))),
        }
    }

    /// The members on `host`, ranks first.
    pub fn members_on(&self, host: u32) -> Vec<u32> {
        (0..self.members()).filter(|&member| self.host_of(member) == host).collect()
    }

    /// A rank itself, or the first that an engine serves.
    pub fn first_rank_of(&self, member: u32) -> u32 {
        match self.role(member) {
            Role::Rank(rank) => rank,
            Role::Engine(_) => {
                let station = self.stations_of(member).start;
                self.servers.iter().take_while(|&&server| server != station).count() as u32
            }
        }
    }

    /// The node of `rank`. A node is consecutive ranks on one host. Pretend ones are as even as possible.
    pub fn node_of(&self, rank: u32) -> u32 {
        assert!(rank < self.ranks, "there is no rank {rank}");
        self.nodes.partition_point(|&first| first <= rank) as u32 - 1
    }

    /// The ranks that `rank` reaches through shared memory, itself included. A network link that
    /// was asked for by name carries all traffic, so then there are no others.
    pub fn neighbours(&self, rank: u32) -> Range<u32> {
        let node = self.node_of(rank);
        if shares_memory(&self.settings) { self.ranks_of_node(node) } else { rank..rank + 1 }
    }

    /// The link that carries the frames of `member`'s stations.
    pub fn network(&self, member: u32) -> NetworkKind {
        let links = &self.settings.link;
        let link = match links[self.first_rank_of(member) as usize % links.len()] {
            LinkKind::Auto if self.nodes() > 1 || self.has_cards() => {
                self.settings.network.unwrap_or(LinkKind::Udp)
            }
            link => link,
        };
        match link {
            LinkKind::Auto | LinkKind::Shm => NetworkKind::Shm,
            LinkKind::Udp => NetworkKind::Udp,
            LinkKind::Dpdk if self.settings.dpdk.ports.is_empty() => NetworkKind::Dpdk,
            LinkKind::Dpdk => NetworkKind::Ethernet,
            LinkKind::Ofi => NetworkKind::Ofi,
        }
    }

    /// How paged memory is reached.
    ///
    /// By default the ranks of an engine share the usual `ulimit -l`, since that is per process.
    pub fn pinning(&self) -> Pinning {
        const USUAL_LIMIT: usize = 8 << 20;
        let PinMode { strategy, strict } = self.settings.pinning;
        let sharers = match self.engines {
            0 => 1,
            _ => (0..self.nodes()).map(|it| self.ranks_of_node(it).len()).max().unwrap_or(1),
        };
        let budget = self.settings.pin_budget.unwrap_or(USUAL_LIMIT / sharers);
        let size = budget
            .div_ceil(Limits::MOST.into())
            .max(rustix::param::page_size())
            .next_power_of_two();
        Pinning {
            strategy: strategy.into(),
            strict,
            bucket: size.ilog2() as u8,
            buckets: (budget / size) as u16,
        }
    }

    /// Who runs the protocol for `rank`.
    pub fn placement(&self, rank: u32) -> Placement {
        assert!(rank < self.ranks, "there is no rank {rank}");
        placement(&self.settings, rank)
    }

    /// Whether an engine serves `rank`. A card counts as one.
    pub fn uses_engine(&self, rank: u32) -> bool {
        matches!(self.placement(rank), Placement::Engine | Placement::Firmware)
    }

    /// Whether any rank is on firmware.
    pub fn has_cards(&self) -> bool {
        self.settings.progress.contains(&Placement::Firmware)
    }

    /// Whether `member` is an engine that has a card run its one core.
    pub fn is_agent(&self, member: u32) -> bool {
        member >= self.ranks
            && self.has_cards()
            && self.placement(self.first_rank_of(member)) == Placement::Firmware
    }

    /// The sizes of the tables of `rank`'s core, but for its buffers.
    pub fn limits(&self, rank: u32) -> Limits {
        if self.placement(rank) == Placement::Firmware { Limits::CARD } else { Limits::HOST }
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

    /// The CPUs that these members need if none is to be shared: one for each rank, engine core,
    /// card and agent.
    pub fn cores(&self, members: impl IntoIterator<Item = u32>) -> u32 {
        let cores =
            |it: u32| self.stations_of(it).len().max(1) as u32 + u32::from(self.is_agent(it));
        members.into_iter().map(cores).sum()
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
        self.member_of_station(self.station_of(rank))
    }

    /// The number of stations: the ranks without an engine, and then every core of every engine.
    pub fn stations(&self) -> u32 {
        self.stations.len() as u32
    }

    /// The station through which `rank` is reached.
    pub fn station_of(&self, rank: u32) -> u32 {
        self.servers[rank as usize]
    }

    /// The member that runs `station`. Stations are in the order of their members.
    pub fn member_of_station(&self, station: u32) -> u32 {
        self.stations[station as usize]
    }

    /// The stations that `member` runs: none for a rank that uses an engine, one for any other
    /// rank, and one for each core of an engine, which never has more cores than ranks.
    pub fn stations_of(&self, member: u32) -> Range<u32> {
        assert!(member < self.members(), "there is no member {member}");
        let first = |member| self.stations.partition_point(|&other| other < member) as u32;
        first(member)..first(member + 1)
    }

    /// The ranks that `station` serves, in ascending order. There is at least one.
    pub fn ranks_of_station(&self, station: u32) -> Vec<u32> {
        assert!(station < self.stations(), "there is no station {station}");
        (0..self.ranks).filter(|&rank| self.station_of(rank) == station).collect()
    }
}
