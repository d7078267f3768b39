//! The program that each rank of a scene runs.

use std::process::ExitCode;

use hydrant::Job;

use super::{Result, Scene, halo, histogram, stopped};

/// The hidden subcommand that calls [`play`].
pub const RANK_COMMAND: &str = "demo-rank";
/// Starts the line with rank 0's result, to tell it from anything that DPDK prints.
pub const MEASURED: &str = "measured: ";

/// Plays one rank. A failed check fails the rank, and with it the job.
pub fn play(scene: Scene) -> ExitCode {
    crate::own_job::exit_with_the_caller();
    match join_and_play(scene) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn join_and_play(scene: Scene) -> Result<()> {
    let job = Job::join()?;
    if job.ranks() != scene.ranks() {
        return Err(format!("`{RANK_COMMAND}` is started by `hydrant demo`").into());
    }
    let measured = match scene {
        Scene::Histogram => histogram::run(&job),
        Scene::Halo => halo::run(&job),
        Scene::StoppedEngine => stopped::run(&job, stopped::through_engine),
        Scene::StoppedInline => stopped::run(&job, stopped::inline),
    }?;
    if job.counters()?.frames_received == 0 {
        return Err("check failed: no frame came over the link".into());
    }
    job.finish()?;
    if let Some(measured) = measured {
        println!("{MEASURED}{measured}");
    }
    Ok(())
}
