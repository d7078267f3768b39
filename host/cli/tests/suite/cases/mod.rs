//! The common suite.
//!
//! A case is a function that every rank calls, with any number of ranks. To add one, write it in
//! its topic's file and name it in that file's `CASES`; a new file also goes in `TOPICS`. A case
//! attaches its own segments and registers its own handlers, of which a job has about 250 each.

/// Lists functions of the calling module as cases.
macro_rules! cases {
    ($($case:ident),+ $(,)?) => {
        pub const CASES: &[super::Case] =
            &[$((concat!(module_path!(), "::", stringify!($case)), $case)),+];
    };
}

mod access;
mod atomics;
mod bad_addresses;
mod bad_calls;
mod barriers;
#[allow(unsafe_code)]
mod bound;
mod drafts;
mod finish;
mod floods;
mod forged;
mod groups;
mod kinds;
mod lifecycle;
mod listed;
mod messages;
mod notices;
mod numbers;
mod overlap;
mod passive;
mod segments;
mod strided;
mod threads;
mod timeouts;

use hydrant::{Counters, Job, Result};

use crate::launch::{announce, announce_end};

pub type Case = (&'static str, fn(&Job) -> Result<()>);

/// Bad input comes first, so that all the rest shows the job to be usable after it.
const TOPICS: &[&[Case]] = &[
    bad_addresses::CASES,
    bad_calls::CASES,
    segments::CASES,
    access::CASES,
    overlap::CASES,
    atomics::CASES,
    messages::CASES,
    floods::CASES,
    barriers::CASES,
    groups::CASES,
    drafts::CASES,
    timeouts::CASES,
    threads::CASES,
];

/// These follow the check of the counters: they have targets refuse things, or send frames on shm.
const LATE_TOPICS: &[&[Case]] = &[
    forged::CASES,
    numbers::CASES,
    notices::CASES,
    strided::CASES,
    listed::CASES,
    lifecycle::CASES,
    bound::CASES,
    passive::CASES,
];

/// Runs the cases whose names contain one of `filters`, or all if there are none.
pub fn run(traffic: &str, filters: &[&str]) -> Result<()> {
    let job = Job::join()?;
    let early = run_topics(&job, TOPICS, filters)?;
    announce(&job, "counters");
    check_traffic(traffic, job.counters()?);
    job.barrier()?;
    let late = run_topics(&job, LATE_TOPICS, filters)?;
    assert!(early + late > 0, "no case is called {filters:?}");
    announce(&job, "finish::handles_every_message");
    let rank = job.rank();
    finish::handles_every_message(job)?;
    announce_end(rank);
    Ok(())
}

/// Returns how many cases it ran.
pub fn run_topics(job: &Job, topics: &[&[Case]], filters: &[&str]) -> Result<usize> {
    let mut count = 0;
    for (path, case) in topics.iter().copied().flatten() {
        let name = path.splitn(3, "::").last().unwrap_or(path);
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            announce(job, name);
            case(job)?;
            job.barrier()?;
            count += 1;
        }
    }
    Ok(count)
}

/// Shows that the layout's link carried the cases, and that its faults happened.
fn check_traffic(traffic: &str, counters: Counters) {
    let Counters { frames_sent, frames_received, corrupt, malformed, foreign, .. } = counters;
    let as_expected = match traffic {
        "none" => counters == Counters::default(),
        "clean" => frames_sent > 0 && frames_received > 0 && corrupt + malformed + foreign == 0,
        "damaged" => corrupt > 0 && counters.duplicates > 0 && counters.retransmitted > 0,
        "lossy" => counters.retransmitted > 0,
        "any" => true,
        _ => panic!("traffic is none, clean, lossy, damaged or any, not {traffic}"),
    };
    assert!(as_expected, "the traffic should be {traffic}: {counters:?}");
    assert_eq!(counters.refused, 0, "a bad address got as far as its target");
}
