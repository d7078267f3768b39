//! What members find out from each other when the hub cannot see them all: which address each is to
//! use, whether processors are short, and whether they are fit to be in one job.

use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;

use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

use crate::{BootError, Interface, Plan, Subnet, host};

/// A member's part.
#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    machine: String,
    cpus: BTreeSet<u16>,
    /// The CPUs that its cgroup's quota is worth, if that is fewer.
    quota: Option<usize>,
    /// The hub's address as it called that, unless it is on the hub's host.
    hub: Option<Ipv4Addr>,
}

/// The addresses of the two ends of a line to the hub.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub own: Ipv4Addr,
    pub hub: Ipv4Addr,
}

impl Answer {
    pub fn new(route: Option<Route>) -> Self {
        let mask = sched_getaffinity(None).unwrap_or_default();
        let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).map(|cpu| cpu as u16);
        let (cpus, usable) = (BTreeSet::from_iter(cpus), std::thread::available_parallelism());
        let quota = usable.ok().map(usize::from).filter(|&usable| usable < cpus.len());
        let hub = route.filter(|it| is_far(*it)).map(|it| it.hub);
        Self { machine: host::machine(), cpus, quota, hub }
    }
}

fn is_far(route: Route) -> bool {
    route.own != route.hub && !route.hub.is_loopback()
}

/// Whether any machine has too few CPUs for its members. Collectives depend on it, so all must agree.
pub(crate) fn is_crowded(plan: &Plan, answers: &[Answer]) -> bool {
    let mut machines: HashMap<&str, (u32, BTreeSet<u16>, usize)> = HashMap::new();
    for (member, answer) in (0..).zip(answers) {
        let fresh = (0, BTreeSet::new(), usize::MAX);
        let (needed, cpus, quota) = machines.entry(&answer.machine).or_insert(fresh);
        *needed += plan.cores([member]);
        cpus.extend(&answer.cpus);
        *quota = answer.quota.unwrap_or(*quota);
    }
    machines.values().any(|(needed, cpus, quota)| *needed as usize > cpus.len().min(*quota))
}

/// The address that this member's link is to use, and the name of its interface.
pub(crate) fn own_address(
    plan: &Plan,
    route: Option<Route>,
    answers: &[Answer],
) -> Result<(Ipv4Addr, String), BootError> {
    let by_route = || {
        let own = route.filter(|it| is_far(*it)).map(|it| it.own);
        let address = own.or_else(|| answers.iter().find_map(|it| it.hub));
        let address = address.filter(|_| plan.hosts().count() > 1).unwrap_or(Ipv4Addr::LOCALHOST);
        Interface::Within(Subnet { address, prefix: 32 })
    };
    plan.settings().interface.clone().unwrap_or_else(by_route).find().map_err(BootError::Unfit)
}
