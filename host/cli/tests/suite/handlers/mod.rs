//! Offloaded handlers. Each is written twice, in `twins.rs` and `twins.c`, and passes the same cases.
//!
//! To run some alone: `hydrant run -n 2 -- SUITE rank handlers KIT traps::`, where the kit is
//! `native`, or clang's options with commas between them, such as `-O2,-g`.

mod calls;
mod engines;
mod grants;
pub mod kit;
mod objects;
mod passing;
mod sandbox;
mod stopped;
mod traps;
pub mod twins;

use hydrant::offload::{Call, Handler, MAX_BYTES, Trap};
use hydrant::{Job, Result};
use libtest_mimic::Trial;

pub use self::engines::engine;
use self::kit::Kit;
use crate::launch::{Launch, announce, announce_end, trial_image};
use crate::matrix::FAULTS;

type Case = (&'static str, fn(&Job, &Kit) -> Result<()>);

/// What a job runs if it names no cases. Traps come first, so the rest shows that they do no harm.
const COMMON: &[&[Case]] = &[traps::CASES, calls::CASES, grants::CASES, passing::CASES];
/// These need a particular job, and run only by name.
const SPECIAL: &[&[Case]] = &[sandbox::CASES, stopped::CASES, objects::CASES, engines::CASES];

/// Each runs natively, and compiled with these options.
const LAYOUTS: &[(u32, &str, &str)] = &[
    (1, "--link shm --progress inline", "-O2"),
    (1, "--link shm --progress engine", "-O0"),
    (3, "--link shm --progress inline", "-O1"),
    (3, "--link shm --progress thread", "-O2,-g"),
    (3, "--link shm --progress engine", "-O2"),
    (3, "--link udp --progress inline,engine,thread", "-O2,-mcpu=v3"),
    (3, "--link dpdk --progress inline,engine,thread", "-O2"),
    (3, "--link udp --progress inline,engine,thread FAULTS", "-O2"),
    (2, "--link dpdk --progress engine FAULTS", "-O0,-g,-mcpu=v3"),
    (4, "--link auto --nodes 2 --progress engine --engine-cores 2", "-O2,-ffunction-sections"),
    (2, "--link udp --mtu 1500 --max-medium 64K --progress thread,engine", "-Os,-fdata-sections"),
    (2, "--link udp --mtu 640 --progress inline,engine FAULTS", "-O2,-mcpu=v2"),
    (2, "--link ofi --ofi-provider shm --progress engine,thread", "-O2"),
    (2, "--link udp --progress thread,firmware", "-O2"),
];

/// A panic without its message.
fn unwind() -> Result<(), Trap> {
    std::panic::resume_unwind(Box::new(()))
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &(ranks, options, flags) in LAYOUTS {
        trials.extend(["native", flags].map(|kit| trial(ranks, options, kit, "")));
    }
    trials.extend(
        [sandbox::trials, stopped::trials, objects::trials, engines::trials]
            .iter()
            .flat_map(|it| it()),
    );
    trials
}

/// Native handlers get this program as their engine and the trial image, and eBPF ones the stock.
fn launch(ranks: u32, options: &str, kit: &str) -> Launch {
    let launch = Launch::new(ranks, options.replace("FAULTS", FAULTS));
    match kit {
        "native" => launch.with_engine(std::env::current_exe().unwrap()).with_image(trial_image()),
        _ => launch,
    }
}

/// A job that has to pass the cases whose names contain `filter`.
fn trial(ranks: u32, options: &str, kit: &str, filter: &str) -> Trial {
    let program = format!("handlers {kit} {filter}").trim_end().to_owned();
    launch(ranks, options, kit).trial(&program.replace(' ', "::"), move |it| it.passes(&program))
}

/// Runs the cases whose names contain one of `filters`, or the common ones.
pub fn run(kit: &str, filters: &[&str]) -> Result<()> {
    let job = Job::join()?;
    let (rank, kit, mut count) = (job.rank(), Kit::new(&job, kit)?, 0);
    let special = if filters.is_empty() { &[] } else { SPECIAL };
    for (path, case) in COMMON.iter().chain(special).copied().flatten() {
        let name = path.splitn(3, "::").last().unwrap_or(path);
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            announce(&job, name);
            case(&job, &kit)?;
            job.barrier()?;
            count += 1;
        }
    }
    assert!(count > 0, "no case is called {filters:?}");
    if filters.is_empty() {
        announce(&job, "passing::finish_waits_for_passed_calls");
        passing::finish_waits_for_passed_calls(job, &kit)?;
    } else {
        job.finish()?;
    }
    announce_end(rank);
    Ok(())
}
