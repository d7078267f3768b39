//! What members find out from each other when the hub cannot see them all: which address each is to
//! use, whether processors are short, and whether they are fit to be in one job.

use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;

use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

use crate::hub::MOST_ADDRESSES;
use crate::{BootError, Interface, NetworkKind, Plan, Subnet, host};

/// A member's part.
#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    machine: String,
    cpus: BTreeSet<u16>,
    /// The CPUs that its cgroup's quota is worth, if that is fewer.
    quota: Option<usize>,
    /// Its host's addresses but loopback, in the kernel's order.
    subnets: Vec<Subnet>,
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
        let subnets =
            host::addresses().into_iter().map(|it| it.0).filter(|it| !it.address.is_loopback());
        Self {
            machine: host::machine(),
            cpus,
            quota,
            subnets: subnets.take(MOST_ADDRESSES).collect(),
            hub,
        }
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

/// The first of rank 0's subnets in which every host has an address of its own. A bridge for
/// containers has the same one everywhere.
fn common_subnet(plan: &Plan, answers: &[Answer]) -> Option<Subnet> {
    let by_host: HashMap<u32, &Answer> =
        (0..plan.members()).map(|member| plan.host_of(member)).zip(answers).collect();
    let is_common = |subnet: &&Subnet| {
        let within = |answer: &&Answer| {
            answer.subnets.iter().map(|it| it.address).find(|&it| subnet.contains(it))
        };
        by_host.values().filter_map(within).collect::<BTreeSet<_>>().len() == by_host.len()
    };
    answers.first().filter(|_| by_host.len() > 1)?.subnets.iter().find(is_common).copied()
}

/// The same as [`own_address`] for a job on one host. Sockets can be bound to loopback while it is
/// down, and would then wait for ever.
pub(crate) fn loopback(plan: &Plan) -> Result<(Ipv4Addr, String), BootError> {
    let needs_it = match plan.network(0) {
        NetworkKind::Ofi => plan.settings().ofi.provider.as_deref() != Some("shm"),
        network => network == NetworkKind::Udp,
    };
    if needs_it && host::is_loopback_down() {
        return Err(BootError::Unfit(
            "the loopback interface is down: run `ip link set lo up`".into(),
        ));
    }
    Ok((Ipv4Addr::LOCALHOST, "lo".to_owned()))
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
        Interface::Within(common_subnet(plan, answers).unwrap_or(Subnet { address, prefix: 32 }))
    };
    plan.settings().interface.clone().unwrap_or_else(by_route).find().map_err(BootError::Unfit)
}
