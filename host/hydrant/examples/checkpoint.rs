//! A stencil that loses a rank to SIGKILL, takes in a spare, and still ends with the right answer.
//!
//! Now and then each worker keeps a copy of its band of rows, and puts another with the next worker.
//! After a death all go back to the last copy, which the spare gets from that neighbour.
//! The last rank is the spare, and rank 1 dies at step KILL_AT unless that is 0.
//!
//! `hydrant run -n 5 --on-failure continue -- target/release/examples/checkpoint [SIDE] [STEPS] [KILL_AT]`

mod common;
#[path = "common/heat.rs"]
mod heat;

use std::process::ExitCode;

use common::{Result, Size, share};
use heat::{Row, initial, relax, sequentially};
use hydrant::{GlobalPtr, InPlace, Job, Notice, Operator, Rank, Segment, Team};
use rustix::process::{Signal, getpid, kill_process};

/// Steps from one checkpoint to the next.
const INTERVAL: usize = 16;

struct Worker<'job> {
    job: &'job Job,
    side: usize,
    /// The most points in a band.
    room: usize,
    /// Two pairs of edge rows, for even and odd steps.
    inboxes: Segment<f64>,
    /// This worker's band and the previous one's, for the last two checkpoints: the newer may be
    /// unfinished when somebody dies.
    copies: Segment<f64>,
    /// The step of the last checkpoint that this rank knows every worker to have finished.
    saved: Option<usize>,
}

fn main() -> ExitCode {
    let side = Size { name: "SIDE", default: 512, allowed: 1..=16_384 };
    let steps = Size { name: "STEPS", default: 200, allowed: 1..=1_000_000_000 };
    let kill_at = Size { name: "KILL_AT", default: 90, allowed: 0..=1_000_000_000 };
    common::main([side, steps, kill_at], run)
}

fn run([side, steps, kill_at]: [usize; 3]) -> Result<()> {
    let job = Job::join()?;
    let places = job.ranks() - 1;
    if !(2..=side).contains(&(places as usize)) || !job.survives_deaths() {
        return Err("this needs `--on-failure continue`, and from 3 to SIDE + 1 ranks".into());
    }
    let room = side * side.div_ceil(places as usize);
    let (inboxes, copies) = (job.attach(4 * side)?, job.attach(4 * room)?);
    let mut worker = Worker { job: &job, side, room, inboxes, copies, saved: None };

    let mut place = Some(job.rank()).filter(|&rank| rank < places);
    while let Some(team) = job.regroup(place, places)? {
        place = Some(team.rank());
        match worker.compute(&team, steps, kill_at) {
            Ok(band) => {
                if band != sequentially(side, steps)[share(side, team.rank(), places)] {
                    return Err(
                        format!("band {} differs from a sequential run's", team.rank()).into()
                    );
                }
                println!("band {} on rank {}: equal to a sequential run", team.rank(), job.rank());
                break;
            }
            Err(error) if error.lost_rank().is_some() => team.abandon(),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(job.finish()?)
}

/// The member so many places on, as a rank of the job.
fn ahead(team: &Team, places: u32) -> Rank {
    team.to_job((team.rank() + places) % team.ranks()).expect("it is a member")
}

impl Worker<'_> {
    fn compute(&mut self, team: &Team, steps: usize, kill_at: usize) -> hydrant::Result<Vec<Row>> {
        let (first, mut band) = self.restore(team)?;
        for step in first..steps {
            if step.is_multiple_of(INTERVAL) {
                self.save(team, step, &band)?;
            }
            if self.job.rank() == 1 && step + 1 == kill_at {
                kill_process(getpid(), Signal::KILL).expect("a process can kill itself");
            }
            band = self.advance(team, step, band)?;
        }
        // Or a worker could finish, and be missing when the others have to go back.
        team.barrier()?;
        Ok(band)
    }

    fn copy_on(&self, rank: Rank, step: usize, is_neighbours: bool) -> GlobalPtr<f64> {
        self.copies.at(rank, (step / INTERVAL % 2 * 2 + usize::from(is_neighbours)) * self.room)
    }

    fn save(&mut self, team: &Team, step: usize, band: &[Row]) -> hydrant::Result<()> {
        let points = band.concat();
        self.job.put(self.copy_on(self.job.rank(), step, false), &points)?;
        self.job.put(self.copy_on(ahead(team, 1), step, true), &points)?;
        team.barrier()?;
        self.saved = Some(step);
        Ok(())
    }

    /// Gives the step to go on from, and the band as it was then.
    fn restore(&mut self, team: &Team) -> hydrant::Result<(usize, Vec<Row>)> {
        // The old team's puts have all ended, and the new one's start after the reduction.
        (0..4).try_for_each(|slot| self.job.reset_notice(slot).map(drop))?;
        // If anybody got through a checkpoint's barrier, all had written their copies.
        let mut newest = [self.saved.map_or(-1, |step| step as i64)];
        team.all_reduce(InPlace, &mut newest, Operator::Max)?;
        let rows = share(self.side, team.rank(), team.ranks());
        let Ok(step @ 1..) = usize::try_from(newest[0]) else {
            return Ok((0, initial(rows, self.side)));
        };
        let (is_spare, mut points) = (self.saved.is_none(), vec![0.0; rows.len() * self.side]);
        let holder = if is_spare { ahead(team, 1) } else { self.job.rank() };
        self.job.get(self.copy_on(holder, step, is_spare), &mut points)?;
        if is_spare {
            println!("rank {} takes over band {} from step {step}", self.job.rank(), team.rank());
        }
        Ok((step, points.chunks(self.side).map(Vec::from).collect()))
    }

    fn advance(&self, team: &Team, step: usize, mut band: Vec<Row>) -> hydrant::Result<Vec<Row>> {
        let (job, side) = (self.job, self.side);
        let [from_above, from_below] = [0, 1].map(|edge| step as u32 % 2 * 2 + edge);
        job.scope(|group| {
            let edges = [(team.ranks() - 1, from_below, 0), (1, from_above, band.len() - 1)];
            edges.into_iter().try_for_each(|(places, slot, row)| {
                let inbox = self.inboxes.at(ahead(team, places), slot as usize * side);
                group.put_notify(inbox, &band[row], Notice { slot, value: 1 })
            })
        })?;
        for (slot, index) in [(from_below, band.len()), (from_above, 0)] {
            // Unlike the job's own, this wait ends if a member dies.
            team.wait_notice(slot..slot + 1)?;
            job.reset_notice(slot)?;
            band.insert(index, vec![0.0; side]);
            job.get(self.inboxes.start() + slot as usize * side, &mut band[index])?;
        }
        let relaxed = |rows: &[Row]| {
            let mut out = vec![0.0; side];
            relax([&rows[0], &rows[1], &rows[2]], &mut out);
            out
        };
        Ok(band.windows(3).map(relaxed).collect())
    }
}
