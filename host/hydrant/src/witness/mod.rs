//! What a rank shows of itself: its waits on its panel, and its timeline under `--trace`.

mod tracer;
mod want;

use hydrant_boot::{Bootstrap, NetworkKind};
use hydrant_core::Rank;
use hydrant_offload::panel::Label;

pub(crate) use self::tracer::{Span, Tracer};
pub(crate) use self::want::Want;

pub(crate) fn label(boot: &Bootstrap, rank: Rank) -> Label {
    let (plan, mut label) = (boot.plan(), Label::default());
    let is_here = |&other: &Rank| plan.host_of(other) == plan.host_of(rank);
    (label.job, label.process) = (boot.name(), std::process::id());
    (label.rank, label.ranks) = (rank, plan.ranks());
    label.ranks_here = (0..plan.ranks()).filter(is_here).count() as u32;
    label.placement = Label::word(&plan.placement(rank).to_string());
    label.link = Label::word(match plan.network(rank) {
        NetworkKind::Shm => "shm",
        NetworkKind::Udp => "udp",
        NetworkKind::Dpdk | NetworkKind::Ethernet => "dpdk",
        NetworkKind::Ofi => "ofi",
    });
    label
}
