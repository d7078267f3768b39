//! Tests that each need a job of their own. A file has both the ranks' programs and their trials.

/// Lists functions of the calling module as programs for ranks.
macro_rules! programs {
    ($($program:ident),+ $(,)?) => {
        pub const PROGRAMS: &[super::Program] = &[$((stringify!($program), $program)),+];
    };
}

mod absent;
mod allocation;
mod away;
mod discord;
mod endings;
mod firmware;
mod garbage;
mod generations;
mod impatient;
mod large;
mod limits;
mod memory;
mod offloaded;
mod ofi;
mod pinning;
mod reentry;
mod sleeping;
mod stopped;
mod teams;
mod waiters;

use hydrant::{Job, Result};
use libtest_mimic::Trial;

pub use self::discord::discord;
pub use self::endings::forgotten_finish;
pub use self::reentry::calls_from_handlers;
use crate::launch::{Launch, announce, announce_end};

/// It runs between `join` and `finish`.
type Program = (&'static str, fn(&Job) -> Result<()>);
type Scene = (&'static [Program], fn() -> Vec<Trial>);

const SCENES: &[Scene] = &[
    (absent::PROGRAMS, absent::trials),
    (allocation::PROGRAMS, allocation::trials),
    (away::PROGRAMS, away::trials),
    (discord::PROGRAMS, discord::trials),
    (endings::PROGRAMS, endings::trials),
    (firmware::failures::PROGRAMS, firmware::failures::trials),
    (firmware::service::PROGRAMS, firmware::service::trials),
    (garbage::PROGRAMS, garbage::trials),
    (generations::PROGRAMS, generations::trials),
    (impatient::PROGRAMS, impatient::trials),
    (large::PROGRAMS, large::trials),
    (limits::PROGRAMS, limits::trials),
    (memory::PROGRAMS, memory::trials),
    (offloaded::PROGRAMS, offloaded::trials),
    (ofi::native::PROGRAMS, ofi::native::trials),
    (ofi::setup::PROGRAMS, ofi::setup::trials),
    (pinning::PROGRAMS, pinning::trials),
    (&[], reentry::trials),
    (sleeping::PROGRAMS, sleeping::trials),
    (stopped::PROGRAMS, stopped::trials),
    (teams::PROGRAMS, teams::trials),
    (waiters::PROGRAMS, waiters::trials),
];

/// Every link with every placement, for two ranks.
const PAIRS: &[&str] = &[
    "--link shm --progress inline",
    "--link shm --progress thread",
    "--link shm --progress engine",
    "--link udp --progress thread",
    "--link dpdk --progress thread",
    "--link udp --progress inline",
    "--link udp --progress engine",
    "--link udp --progress inline,engine",
    "--link dpdk --progress inline",
    "--link dpdk --progress engine",
    "--link dpdk --progress inline,engine",
    "--link ofi --ofi-provider tcp;ofi_rxm --progress thread,engine",
    "--link udp --progress thread,firmware",
];

pub fn trials() -> Vec<Trial> {
    SCENES.iter().flat_map(|(_, trials)| trials()).collect()
}

pub fn run(name: &str) -> Result<()> {
    let mut programs = SCENES.iter().flat_map(|(programs, _)| *programs);
    let (_, program) = programs.find(|(known, _)| *known == name).expect("a known program");
    let job = Job::join()?;
    let rank = job.rank();
    announce(&job, name);
    program(&job)?;
    job.finish()?;
    announce_end(rank);
    Ok(())
}

/// For each layout, a trial in which `program` has to succeed.
fn passing(program: &'static str, ranks: u32, layouts: &[&str]) -> Vec<Trial> {
    let launches = layouts.iter().map(|options| Launch::new(ranks, *options));
    launches.map(|launch| launch.trial(program, |launch| launch.passes(program))).collect()
}
