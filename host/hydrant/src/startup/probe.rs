//! Finds a network that passes no data, before a program waits on it for ever.

use hydrant_core::Address;
use hydrant_offload::POSTBOX;

use crate::error::setup;
use crate::pointer::Place;
use crate::{GlobalPtr, Job, Rank, Result, within};

/// Enough for a full jumbo frame.
const LARGE: usize = 20_000;
/// How many hosts a rank tries, so that a large job does not start by connecting all to all.
const MOST_HOSTS: usize = 8;

/// *Collective.* A host's ranks share out the other hosts, the next first.
pub(super) fn probe(job: &Job) -> Result<()> {
    let (own, hosts) = (job.policy.plan.hosts().of_rank(job.rank()), job.hosts());
    let place = job.ranks_on(own).take_while(|&rank| rank != job.rank()).count();
    let others = (1..hosts).map(|distance| (own + distance) % hosts);
    let share = others.skip(place % (hosts as usize - 1)).step_by(job.ranks_on(own).count());
    let problem = share.take(MOST_HOSTS).find_map(|host| {
        let there = Vec::from_iter(job.ranks_on(host));
        problem_with(job, there[place % there.len()])
    });
    let problems = job.launcher()?.exchange(job, "join", &problem)?;
    problems.into_iter().flatten().next().map_or(Ok(()), |problem| Err(setup(problem)))
}

/// Gets a little from `peer`, and then a lot.
fn problem_with(job: &Job, peer: Rank) -> Option<String> {
    let (plan, limit) = (&job.policy.plan, job.policy.plan.settings().node_timeout);
    let source = GlobalPtr::<u8>::new(Place::on_board(peer, Address::board(POSTBOX.start)));
    let fails = |len: usize| within(limit, || job.get(source, &mut vec![0; len])).is_err();
    let pair = format!("between {} and {}", plan.describe(job.rank()), plan.describe(peer));
    if fails(1) {
        Some(format!(
            "no data has passed {pair} in {limit:?}: look at their firewalls, or choose another --interface"
        ))
    } else {
        fails(LARGE).then(|| format!("only small packets pass {pair}: their MTU is more than the path's, so give a lower --mtu"))
    }
}
