//! The rules that settings must meet together.

use super::NetworkKind;
use crate::settings::{LinkKind, Settings, ValueError};

/// The most ranks that one launcher starts.
pub const MAX_RANKS: u32 = 1024;
/// The most stations on `dpdk`, where each needs a port for every other.
pub const MAX_DPDK_STATIONS: u32 = 16;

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
        "--link dpdk joins at most {MAX_DPDK_STATIONS} inline ranks and engines, not {0}: \
         use --progress engine with --nodes {MAX_DPDK_STATIONS} or fewer"
    )]
    DpdkStations(u32),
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

pub(super) fn network(network: Option<NetworkKind>, settings: &Settings) -> Result<(), PlanError> {
    if let Some(fault) = settings.fault {
        network.ok_or(PlanError::NoNetwork("--fault"))?;
        fault.check().map_err(PlanError::Fault)?;
    }
    if let Some(mtu) = settings.mtu {
        let max = match network.ok_or(PlanError::NoNetwork("--mtu"))? {
            NetworkKind::Udp => MAX_UDP_MTU,
            NetworkKind::Dpdk => MAX_DPDK_MTU,
        };
        if !(MIN_MTU..=max).contains(&mtu) {
            return Err(PlanError::Mtu { mtu, max });
        }
    }
    Ok(())
}
