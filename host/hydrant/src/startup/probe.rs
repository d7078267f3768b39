//! Finds a network that passes no data, before a program waits on it for ever.

use hydrant_core::Address;
use hydrant_offload::POSTBOX;

use crate::error::setup;
use crate::pointer::Place;
use crate::{GlobalPtr, Job, Result, within};

/// Enough for a full jumbo frame.
const LARGE: usize = 20_000;

/// Each rank gets a little, and then a lot, from one rank of the next host. *Collective.*
pub(super) fn probe(job: &Job) -> Result<()> {
    let (plan, hosts) = (&job.policy.plan, job.policy.plan.hosts());
    let next = (hosts.of_rank(job.rank()) + 1) % hosts.count();
    let there = Vec::from_iter((0..job.ranks()).filter(|&rank| hosts.of_rank(rank) == next));
    let (peer, limit) = (there[job.rank() as usize % there.len()], plan.settings().node_timeout);
    let source = GlobalPtr::<u8>::new(Place::on_board(peer, Address::board(POSTBOX.start)));
    let fails = |len: usize| within(limit, || job.get(source, &mut vec![0; len])).is_err();
    let pair = format!("between {} and {}", plan.describe(job.rank()), plan.describe(peer));
    let problem = if fails(1) {
        Some(format!(
            "no data has passed {pair} in {limit:?}: look at their firewalls, or choose another --interface"
        ))
    } else {
        fails(LARGE).then(|| format!("only small packets pass {pair}: their MTU is more than the path's, so give a lower --mtu"))
    };
    let problems = job.launcher()?.exchange(job, "join", &problem)?;
    problems.into_iter().flatten().next().map_or(Ok(()), |problem| Err(setup(problem)))
}
