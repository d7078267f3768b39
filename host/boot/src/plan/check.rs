//! The rules that settings must meet together.

use std::ops::RangeInclusive;

use hydrant_core::card;

use super::{Hosts, NetworkKind, Plan};
use crate::settings::{DpdkSettings, LinkKind, OfiSettings, Placement, Settings, ValueError};

/// The most ranks that one launcher starts.
pub const MAX_RANKS: u32 = 1024;
const _: () = assert!(MAX_RANKS as usize <= card::RANKS);
/// The most stations on `dpdk`, where each needs a port for every other.
pub const MAX_DPDK_STATIONS: u32 = 16;
/// The most ports that DPDK, as usually built, gives one process.
pub const MAX_DPDK_PORTS: u32 = 32;
/// The most poll-mode threads in one engine.
pub const MAX_ENGINE_CORES: u32 = 64;
/// What [`Settings::max_medium`] may be.
pub const MAX_MEDIUM_RANGE: RangeInclusive<usize> = 8192..=65536;

const MIN_MTU: usize = 640;
const MAX_UDP_MTU: usize = 65535;
const MAX_DPDK_MTU: usize = 9000;

/// Why there is no layout for some settings.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// No ranks, or too many.
    #[error("a job has 1 to {MAX_RANKS} ranks, not {0}")]
    Ranks(u32),
    /// No nodes, or more nodes than ranks.
    #[error("--nodes must be from 1 to the number of ranks ({ranks}), not {nodes}")]
    Nodes { nodes: u32, ranks: u32 },
    /// Several nodes, and nothing to join them.
    #[error("--link shm cannot join {0} nodes: use --link auto, udp, dpdk or ofi")]
    ShmAcrossNodes(u32),
    /// Pretend nodes on real ones.
    #[error("--nodes divides one host, and this job is on {0}")]
    NodesOnHosts(u32),
    /// A list of links that is of the wrong length, or whose links cannot talk to each other.
    #[error("--link takes one link for all ranks, or `udp` or `dpdk` for each of the {0}")]
    Links(u32),
    /// Ranks of one engine with different links.
    #[error("ranks {0} and {1} have one engine, so --link must give them the same link")]
    EngineLinks(u32, u32),
    /// memif where it cannot reach.
    #[error("dpdk needs a real port to reach other hosts or udp ranks: add --dpdk-port")]
    NoPort,
    /// An option of a link that the job does not use.
    #[error("{0} would have no effect without {1}")]
    Unused(&'static str, &'static str),
    /// A list of placements of the wrong length.
    #[error("--progress lists {listed} placements: give one for all ranks, or one each ({ranks})")]
    Placements { listed: usize, ranks: u32 },
    /// Firmware on a link that has no packets.
    #[error("a card has an Ethernet port: use --progress firmware with --link auto, udp or dpdk")]
    CardLink,
    /// No engine cores, or too many.
    #[error("--engine-cores must be from 1 to {MAX_ENGINE_CORES}, not {0}")]
    EngineCores(u32),
    /// Engine cores in a job with no engine.
    #[error("--engine-cores needs an engine: add --progress engine")]
    NoEngine,
    /// A limit on Medium messages that is out of range.
    #[error(
        "--max-medium must be from {min} to {max} bytes, not {0}",
        min = MAX_MEDIUM_RANGE.start(),
        max = MAX_MEDIUM_RANGE.end()
    )]
    MaxMedium(usize),
    /// An option that would have no effect.
    #[error("{0} needs a network link: add --link udp, --link dpdk, or --nodes 2 or more")]
    NoNetwork(&'static str),
    /// An MTU that the link cannot have.
    #[error("--mtu must be from {MIN_MTU} to {max} on this link, not {mtu}")]
    Mtu { mtu: usize, max: usize },
    /// Fault rates out of range.
    #[error("--fault: {0}")]
    Fault(ValueError),
    /// Too many stations for `dpdk`.
    #[error(
        "--link dpdk joins at most {MAX_DPDK_STATIONS} engine cores and ranks without an engine, \
         not {0}: use --progress engine, with --nodes times --engine-cores at most \
         {MAX_DPDK_STATIONS}"
    )]
    DpdkStations(u32),
    /// An engine whose cores need too many DPDK ports between them.
    #[error(
        "--link dpdk gives a process at most {MAX_DPDK_PORTS} ports, and an engine would need \
         {ports}: each of its {cores} cores has one for each of the job's {peers} other engine \
         cores and ranks without an engine; lower --engine-cores or --nodes",
        ports = .cores * .peers
    )]
    DpdkPorts { cores: u32, peers: u32 },
}

pub(super) fn ranks(ranks: u32) -> Result<(), PlanError> {
    (1..=MAX_RANKS).contains(&ranks).then_some(()).ok_or(PlanError::Ranks(ranks))
}

pub(super) fn hosts(hosts: &Hosts, settings: &Settings) -> Result<(), PlanError> {
    ranks(if hosts.is_valid() { hosts.ranks() } else { 0 })?;
    match (hosts.count(), settings.nodes) {
        (count @ 2.., Some(_)) => Err(PlanError::NodesOnHosts(count)),
        _ => Ok(()),
    }
}

pub(super) fn nodes(ranks: u32, nodes: u32) -> Result<(), PlanError> {
    (1..=ranks).contains(&nodes).then_some(()).ok_or(PlanError::Nodes { nodes, ranks })
}

pub(super) fn layout(ranks: u32, nodes: u32, settings: &Settings) -> Result<(), PlanError> {
    if settings.link == [LinkKind::Shm] && nodes > 1 {
        return Err(PlanError::ShmAcrossNodes(nodes));
    }
    let can_mix = settings.link.iter().all(|link| matches!(link, LinkKind::Udp | LinkKind::Dpdk));
    if settings.link.len() != 1 && (settings.link.len() != ranks as usize || !can_mix) {
        return Err(PlanError::Links(ranks));
    }
    let listed = settings.progress.len();
    if listed != 1 && listed != ranks as usize {
        return Err(PlanError::Placements { listed, ranks });
    }
    Ok(())
}

pub(super) fn engine_cores(settings: &Settings) -> Result<(), PlanError> {
    match settings.engine_cores {
        None => Ok(()),
        Some(1..=MAX_ENGINE_CORES) if settings.progress.contains(&Placement::Engine) => Ok(()),
        Some(1..=MAX_ENGINE_CORES) => Err(PlanError::NoEngine),
        Some(cores) => Err(PlanError::EngineCores(cores)),
    }
}

pub(super) fn max_medium(settings: &Settings) -> Result<(), PlanError> {
    match MAX_MEDIUM_RANGE.contains(&settings.max_medium) {
        true => Ok(()),
        false => Err(PlanError::MaxMedium(settings.max_medium)),
    }
}

pub(super) fn network(plan: &Plan) -> Result<(), PlanError> {
    let (settings, kinds) = (plan.settings(), (0..plan.ranks()).map(|rank| plan.network(rank)));
    let uses = |kind: NetworkKind| kinds.clone().any(|it| it == kind);
    if plan.has_cards() {
        if uses(NetworkKind::Shm) || uses(NetworkKind::Ofi) {
            return Err(PlanError::CardLink);
        } else if let Some(mtu) = settings.mtu.filter(|&mtu| mtu > card::MTU) {
            return Err(PlanError::Mtu { mtu, max: card::MTU });
        }
    }
    for rank in 0..plan.ranks() {
        let first = plan.first_rank_of(plan.member_serving(rank));
        if plan.network(rank) != plan.network(first) {
            return Err(PlanError::EngineLinks(first, rank));
        }
    }
    if uses(NetworkKind::Dpdk) {
        if plan.hosts().count() > 1 || uses(NetworkKind::Udp) {
            return Err(PlanError::NoPort);
        }
        dpdk_mesh(plan)?;
    }
    options(settings)?;
    kinds.into_iter().try_for_each(|kind| carries(kind, settings))
}

/// A site may set these for all jobs, so they are not refused in one that has a single node.
fn options(settings: &Settings) -> Result<(), PlanError> {
    let names = |link: LinkKind| settings.link.contains(&link) || settings.network == Some(link);
    let DpdkSettings { ports, address, gateway, .. } = &settings.dpdk;
    let unused = [
        (settings.network.is_some() && !names(LinkKind::Auto), "--network", "--link auto"),
        (settings.ofi != OfiSettings::default() && !names(LinkKind::Ofi), "--ofi-*", "--link ofi"),
        (
            settings.dpdk != DpdkSettings::default() && !names(LinkKind::Dpdk),
            "--dpdk-*",
            "--link dpdk",
        ),
        (address.is_some() && ports.is_empty(), "--dpdk-address", "--dpdk-port"),
        (gateway.is_some() && ports.is_empty(), "--dpdk-gateway", "--dpdk-port"),
    ];
    unused.iter().find(|it| it.0).map_or(Ok(()), |it| Err(PlanError::Unused(it.1, it.2)))
}

fn carries(network: NetworkKind, settings: &Settings) -> Result<(), PlanError> {
    if let Some(fault) = settings.fault {
        if network == NetworkKind::Shm {
            return Err(PlanError::NoNetwork("--fault"));
        }
        fault.check().map_err(PlanError::Fault)?;
    }
    if let Some(mtu) = settings.mtu {
        let max = match network {
            NetworkKind::Shm => return Err(PlanError::NoNetwork("--mtu")),
            NetworkKind::Udp | NetworkKind::Ofi => MAX_UDP_MTU,
            NetworkKind::Dpdk | NetworkKind::Ethernet => MAX_DPDK_MTU,
        };
        if !(MIN_MTU..=max).contains(&mtu) {
            return Err(PlanError::Mtu { mtu, max });
        }
    }
    Ok(())
}

/// Every station has a port for every other, those of its own process included.
fn dpdk_mesh(plan: &Plan) -> Result<(), PlanError> {
    if plan.stations() > MAX_DPDK_STATIONS {
        return Err(PlanError::DpdkStations(plan.stations()));
    }
    let sizes = (0..plan.members()).map(|member| plan.stations_of(member).len() as u32);
    let (cores, peers) = (sizes.max().unwrap_or(0), plan.stations() - 1);
    if cores * peers > MAX_DPDK_PORTS {
        return Err(PlanError::DpdkPorts { cores, peers });
    }
    Ok(())
}
