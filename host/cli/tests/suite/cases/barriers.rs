//! Barriers hold ranks back, and order what comes before them.

use hydrant::{Job, Result};

use crate::data::{Checklist, next};

cases![puts_before_are_seen_after, nobody_leaves_before_the_last_arrives, many_in_a_row];

fn puts_before_are_seen_after(job: &Job) -> Result<()> {
    let (me, ranks) = (job.rank() as usize, job.ranks() as usize);
    // Two rows, since a rank may be a round ahead of one that is still checking.
    let rows = job.attach::<u64>(2 * ranks)?;
    for round in 1..=10 {
        let row = round as usize % 2 * ranks;
        job.scope(|scope| {
            (0..job.ranks()).try_for_each(|rank| scope.write(rows.at(rank, row + me), round))
        })?;
        job.barrier()?;
        assert_eq!(rows.to_vec()[row..][..ranks], vec![round; ranks]);
    }
    Ok(())
}

/// The last rank to arrive waits until the others have, and then sees that they are still there.
fn nobody_leaves_before_the_last_arrives(job: &Job) -> Result<()> {
    let (me, ranks) = (job.rank(), job.ranks());
    let (entered, left) = (job.attach::<u32>(1)?, job.attach::<u32>(1)?);
    for (round, last) in (1..).zip([0, ranks / 2, ranks - 1]) {
        for other in (0..ranks).filter(|&other| me == last && other != me) {
            job.wait_until(|| job.read(entered.at(other, 0)).unwrap() >= round)?;
            assert_eq!(job.read(left.at(other, 0))?, round - 1, "rank {other} has left");
        }
        entered.local()[0].set(round);
        job.barrier()?;
        left.local()[0].set(round);
        assert!(job.read(entered.at(last, 0))? >= round, "rank {last} has not arrived");
    }
    Ok(())
}

/// Steps of neighbouring barriers meet on the link, with messages among them.
fn many_in_a_row(job: &Job) -> Result<()> {
    const ROUNDS: u32 = 30;
    let (rounds, heard) = (job.attach::<u32>(1)?, Checklist::new(job, ROUNDS as usize));
    let (own, list) = (rounds.clone(), heard.clone());
    let passed = job.on_request(move |request| {
        let round = request.args()[0];
        assert!(own.local()[0].get() > round, "a rank passed barrier {round} without this one");
        list.tick(request.source(), round);
    })?;
    for round in 0..ROUNDS {
        rounds.local()[0].set(round + 1);
        job.barrier()?;
        job.request_short(next(job), passed, &[round])?;
    }
    job.wait_until(|| heard.count() == ROUNDS as usize)?;
    Ok(())
}
