//! Small collectives in the simulator, in one-way delays of its network. The size is the ranks.

use hydrant_core::collective::Kind;
use hydrant_sim::{Call, MAX_RANKS, network_delays};

use super::{Probe, ranks};
use crate::Result;
use crate::unit::Unit;

pub const BARRIER: Probe = probe("barrier", |size| delays(Kind::Barrier, size));
pub const ALLREDUCE: Probe = probe("allreduce", |size| delays(Kind::AllReduce, size));
pub const BROADCAST: Probe = probe("broadcast", |size| delays(Kind::Broadcast, size));
pub const ALL: &[Probe] = &[BARRIER, ALLREDUCE, BROADCAST];

const fn probe(name: &'static str, run: fn(usize) -> Result<f64>) -> Probe {
    Probe { name, unit: Unit::Delays, run }
}

/// It is the job's first collective, which is the dearest, since few ranks have credit yet.
fn delays(kind: Kind, size: usize) -> Result<f64> {
    Ok(network_delays(ranks(size, MAX_RANKS)?, vec![Call::new(kind, 8)])[0])
}
