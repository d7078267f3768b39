//! The excerpts of the other pages, with what each takes for granted and a check of what it does.
#![allow(unused_variables, reason = "an excerpt stops short of using its results")]

use hydrant::offload::Grants;
use hydrant::{Collective, InPlace, Job, Operator, Result, Team};

use crate::Main;

pub const ALL: &[(&str, Main)] = &[
    ("collectives", collectives),
    ("failures", failures),
    ("guests", guests),
    ("handlers", handlers),
];

macro_rules! excerpt {
    ($page:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $page, ".rs"))
    };
}

fn collectives() -> Result<()> {
    let job = Job::join()?;
    let (mut sums, mut panel, compute) = ([1], [job.rank() + 7], || ());
    excerpt!("collectives");
    assert_eq!((sums, panel), ([job.ranks()], [7]));
    job.finish()
}

fn failures() -> Result<()> {
    let (job, workers) = (Job::join()?, 1);
    let work_from_last_checkpoint = |team: &Team| team.gather_all(5).map(|it| assert_eq!(it, [5]));
    excerpt!("failures")
}

/// For one rank, since a second could visit an offer that is ending.
fn guests() -> Result<()> {
    let job = Job::join()?;
    let field = job.attach::<f64>(3)?;
    excerpt!("guests");
    job.finish()
}

/// The working directory has the page's C, compiled.
fn handlers() -> Result<()> {
    let (job, owner) = (Job::join()?, 0);
    let object = std::fs::read("ticket.o").expect("the test has compiled it");
    let counters = job.attach::<u64>(4)?;
    excerpt!("handlers");
    job.barrier()?;
    assert_eq!(job.read(counters.at(owner, 3))?, job.ranks().into());
    job.finish()
}
