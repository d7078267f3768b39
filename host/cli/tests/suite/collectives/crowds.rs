//! More collectives under way on one team than there is room for.

use hydrant::{Cause, Collective, InPlace, Job, MAX_COLLECTIVES, Operator, Result, immediate};

use super::everybody;
use crate::data::{assert_same, cause};

cases![one_too_many_waits_for_room, a_root_runs_far_ahead];

/// Rank 0 fills its table while the others hold back.
fn one_too_many_waits_for_room(job: &Job) -> Result<()> {
    let (team, go) = (everybody(job)?, job.attach::<u32>(1)?);
    let count = MAX_COLLECTIVES as u32 + 100;
    let mut sums = Vec::from_iter((0..count).map(|it| [it ^ job.rank()]));
    job.wait_until(|| job.rank() == 0 || go.local()[0].get() == 1)?;
    job.scope(|group| {
        for (index, sum) in sums.iter_mut().enumerate() {
            if index == job.max_collectives() && job.rank() == 0 && job.ranks() > 1 {
                let extra = immediate(|| group.collective(&team, Collective::barrier()));
                assert_eq!(cause(extra), Cause::Declined);
                (1..job.ranks()).try_for_each(|rank| job.write(go.at(rank, 0), 1))?;
            }
            group.collective(&team, Collective::all_reduce(InPlace, sum, Operator::Sum))?;
        }
        Ok(())
    })?;
    let expected = (0..count).map(|it| [(0..job.ranks()).map(|rank| it ^ rank).sum()]);
    assert_same(&sums, &Vec::from_iter(expected), "the sums");
    team.destroy()
}

/// What it sends early is more than its receivers keep, and another team has to get past that.
fn a_root_runs_far_ahead(job: &Job) -> Result<()> {
    let (team, is_root) = (everybody(job)?, job.rank() == 0);
    // The root needs room for the barrier too.
    let room = team.gather_all(job.max_collectives() as u64 - 1)?;
    let count = room.into_iter().fold(600, u64::min);
    let mut rows = Vec::from_iter((1..=count).map(|it| [it * u64::from(is_root); 100]));
    job.scope(|group| {
        if !is_root {
            job.world().barrier()?;
        }
        for row in &mut rows {
            group.collective(&team, Collective::broadcast(0, InPlace, row))?;
        }
        if is_root { job.world().barrier() } else { Ok(()) }
    })?;
    assert_same(&rows, &Vec::from_iter((1..=count).map(|it| [it; 100])), "the rows");
    team.destroy()
}
