//! Jobs that do every kind of work over and over, and must not grow. `SOAK_SECONDS` says how long.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io, thread};

use hydrant::{Job, Result};
use libtest_mimic::Trial;

use crate::chaos::processes_of;
use crate::support::{self, Process};
use crate::work::{Kit, Step, every_kind};
use crate::{LIMIT, launch};

const LAYOUTS: [(u32, &str); 2] = [
    (4, "--link auto --nodes 2 --progress inline,engine,thread,engine --fault loss=0.01,dup=0.01"),
    (2, "--link dpdk --progress thread,engine"),
];
const SAMPLES: u32 = 10;
/// Pools and rings become resident as they are first used, which is over by then.
const WARM: Duration = Duration::from_secs(100);

/// A rank's whole life. Rank 0 ends it when it reads a line.
pub fn work_on() -> Result<()> {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let job = Job::join()?;
    if job.rank() == 0 {
        thread::spawn(|| IS_OVER.store(io::stdin().lines().next().is_some(), Relaxed));
    }
    let (kit, team, mut rounds) = (Kit::new(&job)?, job.world(), 0);
    let mut is_over = [0u8];
    while is_over == [0] {
        every_kind(Step { job: &job, kit: &kit, team: &team, generation: 0, number: 2 * rounds })?;
        rounds += 1;
        if (job.rank(), rounds) == (0, 1) {
            println!("working");
        }
        is_over[0] = IS_OVER.load(Relaxed).into();
        team.broadcast(0, &mut is_over)?;
    }
    if job.rank() == 0 {
        println!("{rounds} rounds");
    }
    drop(team);
    job.finish()
}

/// KiB in memory with page tables, open files, and mappings.
fn footprint(process: &Process) -> [usize; 3] {
    let folder = format!("/proc/{}", process.pid.as_raw_nonzero());
    let kib = |field| process.status(field).trim_end_matches(" kB").parse::<usize>().unwrap();
    [
        ["RssAnon", "RssShmem", "VmPTE"].map(kib).iter().sum(),
        fs::read_dir(format!("{folder}/fd")).unwrap().count(),
        fs::read_to_string(format!("{folder}/maps")).unwrap().lines().count(),
    ]
}

fn soak((ranks, options): (u32, &str), time: Duration) {
    let mut job = support::Job::start(&mut launch(ranks, options, &[], "soak"));
    job.read_until("working\n");
    let mut processes = processes_of(&job);
    assert!(processes.len() > ranks as usize);
    processes.push(Process::new(&job.launcher.pid.as_raw_nonzero().to_string()));
    let samples = Vec::from_iter((0..SAMPLES).map(|_| {
        thread::sleep(time / SAMPLES);
        Vec::from_iter(processes.iter().map(footprint))
    }));
    job.type_in("\n");
    let outcome = job.finish_within(LIMIT);
    assert_eq!((outcome.status, &outcome.stderr[..]), (Some(0), ""));
    let most_growth = [if time / 2 >= WARM { 256 } else { 16 << 10 }, 4, 16];
    println!("{options}: {}", outcome.lines().concat());
    for index in 0..processes.len() {
        let series = Vec::from_iter(samples.iter().map(|sample| sample[index]));
        println!("  KiB, files, mappings: {series:?}");
        // The heap's top comes and goes by more than may leak, so the least of some samples counts.
        let (early, late) = (&series[..series.len() / 2], &series[series.len() - 3..]);
        let middle = [0, 1, 2].map(|it| early.iter().map(|sample| sample[it]).max().unwrap());
        let last = [0, 1, 2].map(|it| late.iter().map(|sample| sample[it]).min().unwrap());
        let is_flat = (0..3).all(|it| last[it] <= middle[it] + most_growth[it]);
        assert!(is_flat, "a process has grown from {middle:?} to {last:?}");
    }
}

pub fn trials() -> [Trial; 2] {
    let seconds = std::env::var("SOAK_SECONDS").map_or(2, |seconds| seconds.parse().unwrap());
    LAYOUTS.map(|layout| {
        Trial::test(format!("soak::{}", layout.1.replace(' ', "_")), move || {
            soak(layout, Duration::from_secs(seconds));
            Ok(())
        })
    })
}
