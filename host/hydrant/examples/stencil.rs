//! Heat spreads over a torus, of which each rank has a band of rows.
//!
//! Notifications alone keep neighbours in step: there is no barrier in the loop.
//!
//! `hydrant run -n 4 -- target/release/examples/stencil [SIDE] [STEPS]`

mod common;
#[path = "common/heat.rs"]
mod heat;

use std::process::ExitCode;
use std::time::Instant;

use common::{Result, Size, share};
use heat::{Row, initial, relax, sequentially};
use hydrant::{Job, Notice, Segment};

/// A rank's inboxes, each with a row and the notification slot of the same number.
///
/// Even and odd steps have a pair each. That is enough, since a neighbour can be only one step
/// ahead: to get further, it needs a row that is sent after this step's have been read.
const INBOXES: usize = 4;

fn main() -> ExitCode {
    let side = Size { name: "SIDE", default: 1024, allowed: 1..=16_384 };
    let steps = Size { name: "STEPS", default: 500, allowed: 1..=1_000_000_000 };
    common::main([side, steps], run)
}

fn run([side, steps]: [usize; 2]) -> Result<()> {
    let job = Job::join()?;
    let inboxes = job.attach::<f64>(INBOXES * side)?;

    // With more ranks than rows, the last ones sit it out.
    let bands = job.ranks().min(side as u32);
    let mut seconds = 0.0;
    if job.rank() < bands {
        let rows = share(side, job.rank(), bands);
        let (band, began) = (initial(rows.clone(), side), Instant::now());
        let band = in_parallel(&job, &inboxes, bands, band, steps)?;
        seconds = began.elapsed().as_secs_f64();
        if band != sequentially(side, steps)[rows.clone()] {
            return Err(format!("rows {rows:?} differ from a sequential run's").into());
        }
    }

    // Only a rank whose rows were right comes here.
    job.barrier()?;
    if job.rank() == 0 {
        let micros = seconds * 1e6 / steps as f64;
        println!(
            "{steps} steps on {side} × {side}: {micros:.1} µs each, equal to a sequential run"
        );
    }
    Ok(job.finish()?)
}

fn in_parallel(
    job: &Job,
    inboxes: &Segment<f64>,
    bands: u32,
    mut band: Vec<Row>,
    steps: usize,
) -> hydrant::Result<Vec<Row>> {
    let (up, down) = ((job.rank() + bands - 1) % bands, (job.rank() + 1) % bands);
    let (side, last) = (band[0].len(), band.len() - 1);
    let (mut next, mut above, mut below) = (band.clone(), vec![0.0; side], vec![0.0; side]);
    for step in 0..steps {
        let (from_above, from_below) = (step as u32 % 2 * 2, step as u32 % 2 * 2 + 1);
        job.scope(|group| {
            for (rank, slot, row) in [(up, from_below, &band[0]), (down, from_above, &band[last])] {
                let inbox = inboxes.at(rank, slot as usize * side);
                group.put_notify(inbox, row, Notice { slot, value: 1 })?;
            }
            // A poll sends what is batched, so the edges travel while the inner rows are done.
            job.poll()?;
            for (rows, out) in band.windows(3).zip(&mut next[1..]) {
                relax([&rows[0], &rows[1], &rows[2]], out);
            }
            receive(job, inboxes, from_above, &mut above)?;
            receive(job, inboxes, from_below, &mut below)
        })?;
        for edge in [0, last] {
            let over = if edge == 0 { &above } else { &band[edge - 1] };
            let under = if edge == last { &below } else { &band[edge + 1] };
            relax([over, &band[edge], under], &mut next[edge]);
        }
        std::mem::swap(&mut band, &mut next);
    }
    Ok(band)
}

fn receive(job: &Job, inboxes: &Segment<f64>, slot: u32, row: &mut [f64]) -> hydrant::Result<()> {
    job.wait_notice(slot..slot + 1)?;
    job.reset_notice(slot)?;
    job.get(inboxes.start() + slot as usize * row.len(), row)
}
