//! Teams and collectives: cases that one job runs in turn, in layouts of their own.
//!
//! To run some alone: `hydrant run -n 3 --link udp -- SUITE rank collectives any 1 teams::`, where
//! the number seeds what the cases leave to chance.

mod arguments;
mod barriers;
mod crowds;
mod dice;
mod disputes;
mod flags;
mod layouts;
pub mod part;
mod reductions;
pub mod reference;
mod sweeps;
mod teams;
mod timeouts;

use hydrant::{Job, Result, Team};

pub use self::disputes::assert_says;
pub use self::layouts::trials;
use crate::cases::{Case, run_topics};
use crate::launch::announce_end;

/// Bad input comes first, so that all the rest shows the job to be usable after it.
const TOPICS: &[&[Case]] = &[
    arguments::CASES,
    disputes::CASES,
    timeouts::CASES,
    barriers::CASES,
    flags::CASES,
    teams::CASES,
    crowds::CASES,
    reductions::CASES,
    sweeps::CASES,
];

/// Runs the cases whose names contain one of `filters`, or all if there are none.
pub fn run(traffic: &str, seed: &str, filters: &[&str]) -> Result<()> {
    dice::seed(seed.parse().expect("a seed"));
    let job = Job::join()?;
    assert!(run_topics(&job, TOPICS, filters)? > 0, "no case is called {filters:?}");
    if traffic == "damaged" {
        let repeats = job.world().gather_all(job.counters()?.retransmitted)?;
        assert!(repeats.iter().any(|&it| it > 0), "no fault was injected");
    }
    let rank = job.rank();
    job.finish()?;
    announce_end(rank);
    Ok(())
}

/// A new team of all ranks in their order. It can be broken, and is apart from the job's barrier.
pub fn everybody(job: &Job) -> Result<Team<'_>> {
    Ok(job.world().split(Some(0), 0)?.unwrap())
}
