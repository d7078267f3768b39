//! A rank or an engine that fails ends the job with a line that names it.
//!
//! Rank 0 is always in a wait that could never end by itself.

use std::env;

use hydrant::{Job, Result};
use libtest_mimic::Trial;
use rustix::process::Signal;

use crate::launch::{HYDRANT, Launch, outcome};
use crate::{processes, support};

programs![killed_rank, killed_engine, early_error, panic_in_a_handler];

/// The program, the job's status, the launcher's line, and what else stderr has to show.
const ENDINGS: &[(&str, i32, &str, &str)] = &[
    ("killed_rank", 137, "rank 1 was killed by SIGKILL", ""),
    ("killed_engine", 137, "engine 0 was killed by SIGKILL", ""),
    ("early_error", 1, "rank 1 exited with status 1", "there is no rank 9"),
    ("panic_in_a_handler", 101, "rank 1 exited with status 101", "the handler gave up"),
    ("forgotten_finish", 1, "rank 1 exited without calling Job::finish", ""),
];

const LAYOUTS: &[&str] = &[
    "--link shm --progress inline",
    "--link shm --progress thread",
    "--link udp --progress thread",
    "--link dpdk --progress thread",
    "--link udp --progress inline",
    "--link dpdk --progress inline",
    "--link udp --progress inline,engine",
    "--link dpdk --nodes 1 --progress engine",
];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![Trial::test("misspelt_variable_without_a_launcher", || {
        let mut command = support::command(env::current_exe()?);
        let ended = outcome(command.args(["rank", "common", "none"]).env("HYDRANT_LNIK", "udp"))?;
        assert_eq!((ended.status, &*ended.stdout), (Some(1), &[][..]), "{}", ended.stderr);
        let clear = ["HYDRANT_LNIK", "HYDRANT_LINK"].iter().all(|it| ended.stderr.contains(it));
        assert!(clear && ended.stderr.lines().count() == 1, "{}", ended.stderr);
        Ok(())
    })];
    for &(program, status, line, detail) in ENDINGS {
        let fits = |options: &&&str| program != "killed_engine" || options.contains("engine");
        trials.extend(LAYOUTS.iter().filter(fits).map(|options| {
            Launch::new(2, *options).trial(program, move |launch| {
                let ended = outcome(&mut launch.command(HYDRANT, program))?;
                ended.assert_failed(status, line);
                assert!(ended.stderr.contains(detail), "{}", ended.stderr);
                Ok(())
            })
        }));
    }
    trials
}

fn wait_for_ever(job: &Job) -> ! {
    job.wait_until(|| false).unwrap();
    unreachable!("the wait ended without its condition")
}

fn killed_rank(job: &Job) -> Result<()> {
    let ranks = processes::ranks(job)?;
    if job.rank() == 0 {
        ranks[1].signal(Signal::KILL);
    }
    wait_for_ever(job)
}

fn killed_engine(job: &Job) -> Result<()> {
    let words = job.attach::<u64>(1)?;
    if job.rank() == 0 {
        let [engine] = &processes::engines()[..] else { panic!("the job has one engine") };
        engine.signal(Signal::KILL);
        loop {
            job.fetch_add(words.at(1, 0), 1)?;
        }
    }
    wait_for_ever(job)
}

fn early_error(job: &Job) -> Result<()> {
    let words = job.attach::<u64>(1)?;
    if job.rank() == 1 {
        job.write(words.at(9, 0), 1)?;
    }
    job.barrier()?;
    unreachable!("the barrier ended without rank 1")
}

/// It unwinds through a scope and a transfer, which must not wait for their operations.
fn panic_in_a_handler(job: &Job) -> Result<()> {
    let words = job.attach::<u64>(2)?;
    let fail = job.on_request(|_| panic!("the handler gave up"))?;
    if job.rank() == 0 {
        job.wait_until(|| words.local()[0].get() == 1)?;
        job.request_short(1, fail, &[])?;
        wait_for_ever(job);
    }
    let _transfer = job.start_get(words.at(0, 1), vec![0])?;
    job.scope(|scope| {
        scope.write(words.at(0, 0), 1)?;
        wait_for_ever(job)
    })
}

/// It joins by itself, since the other programs have `finish` called for them.
pub fn forgotten_finish() -> Result<()> {
    let job = Job::join()?;
    if job.rank() == 1 {
        return Ok(());
    }
    job.barrier()?;
    unreachable!("the barrier ended without rank 1")
}
