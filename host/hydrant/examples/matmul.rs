//! C = A × B, fetching the next block of B while multiplying by this one.
//!
//! Each rank has a band of the rows of A and C, and B's rows are dealt out in blocks. The speed is
//! given as a share of that of the same multiply with all of B at hand.
//!
//! `hydrant run -n 2 -- target/release/examples/matmul [SIDE] [BLOCK_ROWS] [ROUNDS]`

mod common;

use std::ops::Range;
use std::process::ExitCode;
use std::time::Instant;

use common::{Result, Size, share};
use hydrant::{GlobalPtr, Job};

/// Columns that are done together, so that their part of a block stays in the cache.
const TILE: usize = 256;

/// Some of B's rows, and where they are kept.
struct Block {
    rows: Range<usize>,
    home: GlobalPtr<f64>,
}

fn main() -> ExitCode {
    let side = Size { name: "SIDE", default: 1024, allowed: 1..=16_384 };
    let block_rows = Size { name: "BLOCK_ROWS", default: 128, allowed: 1..=16_384 };
    let rounds = Size { name: "ROUNDS", default: 7, allowed: 1..=1000 };
    common::main([side, block_rows, rounds], run)
}

fn run([side, block_rows, rounds]: [usize; 3]) -> Result<()> {
    let job = Job::join()?;
    let band = share(side, job.rank(), job.ranks());
    let (a, b) = (matrix(1, band, side), matrix(2, 0..side, side));
    let blocks = deal_out(&job, &b, side, block_rows.min(side))?;

    let mut c = vec![0.0; a.len()];
    let mut buffers = [(); 2].map(|()| vec![0.0; block_rows.min(side) * side]);
    let mut shares = Vec::new();
    // The two take turns, so that whatever slows the machine for a while slows both.
    for _ in 0..rounds {
        let local = timed(&job, &mut c, |c| {
            for Block { rows, .. } in &blocks {
                multiply(c, &a, &b[rows.start * side..rows.end * side], rows.start, side);
            }
            Ok(())
        })?;
        check(&c, &a, &b, side)?;
        let fetching =
            timed(&job, &mut c, |c| multiply_fetching(&job, c, &a, &blocks, &mut buffers, side))?;
        check(&c, &a, &b, side)?;
        shares.push(100.0 * local / fetching);
    }

    // Only a rank whose products were right comes here.
    job.barrier()?;
    if job.rank() == 0 {
        shares.sort_by(f64::total_cmp);
        let median = (shares[(rounds - 1) / 2] + shares[rounds / 2]) / 2.0;
        let (least, most) = (shares[0], shares[rounds - 1]);
        println!(
            "{side} × {side}, checked: {median:.1}% of the speed with all data local \
             (median of {rounds}, from {least:.1}% to {most:.1}%)"
        );
    }
    Ok(job.finish()?)
}

/// Stores B's blocks round the ranks, and lists them in the order that this rank uses them.
fn deal_out(job: &Job, b: &[f64], side: usize, block_rows: usize) -> hydrant::Result<Vec<Block>> {
    let (count, ranks) = (side.div_ceil(block_rows), job.ranks() as usize);
    let store = job.attach::<f64>(count.div_ceil(ranks) * block_rows * side)?;
    let mut blocks = Vec::from_iter((0..count).map(|number| Block {
        rows: number * block_rows..side.min((number + 1) * block_rows),
        home: store.at((number % ranks) as u32, number / ranks * block_rows * side),
    }));
    for Block { rows, home } in blocks.iter().filter(|block| block.home.rank() == job.rank()) {
        job.put(*home, &b[rows.start * side..rows.end * side])?;
    }
    job.barrier()?;
    // Each starts with a block of its own, which also keeps them from all asking the same rank.
    blocks.rotate_left(job.rank() as usize % count);
    Ok(blocks)
}

fn multiply_fetching(
    job: &Job,
    c: &mut [f64],
    a: &[f64],
    blocks: &[Block],
    [current, next]: &mut [Vec<f64>; 2],
    side: usize,
) -> hydrant::Result<()> {
    let len = |block: &Block| block.rows.len() * side;
    job.get(blocks[0].home, &mut current[..len(&blocks[0])])?;
    for (number, block) in blocks.iter().enumerate() {
        // The scope ends with a wait for the get, which has had the whole multiply to finish in.
        job.scope(|group| {
            if let Some(coming) = blocks.get(number + 1) {
                group.get(coming.home, &mut next[..len(coming)])?;
                // A poll sends the request now, if it was batched.
                job.poll()?;
            }
            multiply(c, a, &current[..len(block)], block.rows.start, side);
            Ok(())
        })?;
        std::mem::swap(current, next);
    }
    Ok(())
}

/// Adds to `c` what `block`, which is B's rows from `first`, gives it.
// Not inlined, so that both timings are of the same machine code.
#[inline(never)]
fn multiply(c: &mut [f64], a: &[f64], block: &[f64], first: usize, side: usize) {
    for left in (0..side).step_by(TILE) {
        let columns = left..side.min(left + TILE);
        for (c_row, a_row) in c.chunks_mut(side).zip(a.chunks(side)) {
            for (factor, b_row) in a_row[first..].iter().zip(block.chunks(side)) {
                for (sum, term) in c_row[columns.clone()].iter_mut().zip(&b_row[columns.clone()]) {
                    *sum += factor * term;
                }
            }
        }
    }
}

/// Clears `c`, and gives the seconds until the slowest rank has done `work` on it.
fn timed(
    job: &Job,
    c: &mut [f64],
    work: impl FnOnce(&mut [f64]) -> hydrant::Result<()>,
) -> hydrant::Result<f64> {
    c.fill(0.0);
    job.barrier()?;
    let began = Instant::now();
    work(c)?;
    job.barrier()?;
    Ok(began.elapsed().as_secs_f64())
}

/// Freivalds' check, C·x = A·(B·x), which needs no second multiply and shares no code with it.
fn check(c: &[f64], a: &[f64], b: &[f64], side: usize) -> Result<()> {
    let apply = |rows: &[f64], x: &[f64]| -> Vec<f64> {
        rows.chunks(side).map(|row| row.iter().zip(x).map(|(m, x)| m * x).sum()).collect()
    };
    let x = matrix(3, 0..1, side);
    if apply(c, &x) == apply(a, &apply(b, &x)) { Ok(()) } else { Err("wrong product".into()) }
}

/// Rows of scrambled whole numbers from 1 to 64, whose sums are exact in any order.
fn matrix(seed: u64, rows: Range<usize>, side: usize) -> Vec<f64> {
    let entry = |index: usize| {
        let mixed = (index as u64 + (seed << 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 58) as f64 + 1.0
    };
    (rows.start * side..rows.end * side).map(entry).collect()
}
