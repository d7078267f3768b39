//! The rules that settings must meet together.

use std::ops::RangeInclusive;

use super::{NetworkKind, Plan};
use crate::settings::{LinkKind, Placement, Settings, ValueError};

/// The most ranks that one launcher starts.
pub const MAX_RANKS: u32 = 1024;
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
    #[error("--link shm cannot join {0} nodes: use --link auto, udp or dpdk, or drop --nodes")]
    ShmAcrossNodes(u32),
    /// A list of placements of the wrong length.
    #[error("--progress lists {listed} placements: give one for all ranks, or one each ({ranks})")]
    Placements { listed: usize, ranks: u32 },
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

pub(super) fn layout(ranks: u32, nodes: u32, settings: &Settings) -> Result<(), PlanError> {
    if !(1..=MAX_RANKS).contains(&ranks) {
        return Err(PlanError::Ranks(ranks));
    }
    if !(1..=ranks).contains(&nodes) {
        return Err(PlanError::Nodes { nodes, ranks });
    }
    if settings.link == LinkKind::Shm && nodes > 1 {
        return Err(PlanError::ShmAcrossNodes(nodes));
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

pub(super) fn network(network: NetworkKind, settings: &Settings) -> Result<(), PlanError> {
    if let Some(fault) = settings.fault {
        if network == NetworkKind::Shm {
            return Err(PlanError::NoNetwork("--fault"));
        }
        fault.check().map_err(PlanError::Fault)?;
    }
    if let Some(mtu) = settings.mtu {
        let max = match network {
            NetworkKind::Shm => return Err(PlanError::NoNetwork("--mtu")),
            NetworkKind::Udp => MAX_UDP_MTU,
            NetworkKind::Dpdk => MAX_DPDK_MTU,
        };
        if !(MIN_MTU..=max).contains(&mtu) {
            return Err(PlanError::Mtu { mtu, max });
        }
    }
    Ok(())
}

/// Every station has a port for every other, those of its own process included.
pub(super) fn dpdk_mesh(plan: &Plan) -> Result<(), PlanError> {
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
