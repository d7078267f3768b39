//! A rank that works on while others die.

use hydrant::{Cause, Job, Result};

use crate::work::{ALL, Kit, Step, every_kind};

/// A rank's whole life: it does `work` until so many `deaths` have come, and then every kind.
pub fn survive(work: &str, deaths: u32) -> Result<()> {
    let job = Job::join()?;
    outlast(&job, work, deaths)?;
    let report = format!("{} mourns {:?}", job.rank(), Vec::from_iter(job.dead()));
    job.finish()?;
    println!("{report}");
    Ok(())
}

fn outlast(job: &Job, work: &str, deaths: u32) -> Result<()> {
    let (kit, chosen) = (&Kit::new(job)?, ALL.iter().find(|it| it.0 == work).unwrap().1);
    job.barrier()?;
    println!("{} {}", job.rank(), std::process::id());
    let (mut team, mut generation) = (job.world(), 0);
    while team.ranks() + deaths > job.ranks() {
        for number in 0.. {
            let outcome = chosen(&Step { job, kit, team: &team, generation, number });
            let has_loss = job.dead().any(|rank| team.from_job(rank).is_some());
            if let Err(error) = &outcome {
                let is_named = matches!(*error.cause(), Cause::Dead { rank } if job.is_dead(rank));
                assert!(is_named && has_loss, "{work} has failed: {error}");
            }
            if has_loss || work == "survivors" {
                break;
            }
        }
        std::mem::replace(&mut team, job.survivors()?).abandon();
        generation += 1;
    }
    every_kind(Step { job, kit, team: &team, generation, number: 0 })
}
