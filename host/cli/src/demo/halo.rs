//! Heat spreading over a grid that is cut into strips of rows: one-sided puts and barriers.
//!
//! The top and the bottom are joined, so every strip has a neighbour above and below.

use std::time::Instant;

use hydrant::Job;

use super::{Result, check};

const WIDTH: usize = 256;
const STRIP: usize = 64 * WIDTH;
const STEPS: usize = 100;

/// Rank 0 checks the answer and returns what it measured.
pub fn run(job: &Job) -> Result<Option<String>> {
    let cells = job.ranks() as usize * STRIP;
    let grid = job.attach::<f64>(if job.rank() == 0 { cells } else { 0 })?;
    let first = job.rank() as usize * STRIP;

    let start = Instant::now();
    let strip = diffuse(job, (first..first + STRIP).map(initial).collect())?;
    let micros = start.elapsed().as_micros() / STEPS as u128;

    job.put(grid.at(0, first), &strip)?;
    job.barrier()?;
    if job.rank() != 0 {
        return Ok(None);
    }
    verify(&grid.to_vec())?;
    Ok(Some(format!("{STEPS} steps on {} x {WIDTH} cells, {micros} us each", cells / WIDTH)))
}

fn diffuse(job: &Job, mut strip: Vec<f64>) -> hydrant::Result<Vec<f64>> {
    let up = (job.rank() + job.ranks() - 1) % job.ranks();
    let down = (job.rank() + 1) % job.ranks();
    // A halo is the row above the strip, then the row below. A neighbour may be a step ahead, so
    // two take turns, which saves a second barrier.
    let halos = [job.attach::<f64>(2 * WIDTH)?, job.attach::<f64>(2 * WIDTH)?];

    for halo in halos.iter().cycle().take(STEPS) {
        // The puts overlap, and both have landed when the scope ends.
        job.scope(|scope| {
            scope.put(halo.at(down, 0), &strip[STRIP - WIDTH..])?;
            scope.put(halo.at(up, WIDTH), &strip[..WIDTH])
        })?;
        job.barrier()?;
        let rows = halo.to_vec();
        strip = step(&rows[..WIDTH], &strip, &rows[WIDTH..]);
    }
    Ok(strip)
}

/// Averages each cell with its four neighbours. The left and right edges stay as they are.
fn step(above: &[f64], rows: &[f64], below: &[f64]) -> Vec<f64> {
    let old = [above, rows, below].concat();
    let cell = |at: usize| match at % WIDTH {
        column if column == 0 || column == WIDTH - 1 => old[at],
        _ => (old[at] + old[at - 1] + old[at + 1] + old[at - WIDTH] + old[at + WIDTH]) / 5.0,
    };
    (WIDTH..WIDTH + rows.len()).map(cell).collect()
}

/// Uneven everywhere, so that a stale or misplaced row changes the answer.
fn initial(cell: usize) -> f64 {
    (cell * cell % 1009) as f64
}

fn sequential(cells: usize, steps: usize) -> Vec<f64> {
    let grid: Vec<_> = (0..cells).map(initial).collect();
    (0..steps).fold(grid, |grid, _| step(&grid[cells - WIDTH..], &grid, &grid[..WIDTH]))
}

/// The sums are made in the same order, so the answers agree to the last bit.
fn verify(grid: &[f64]) -> Result<()> {
    check::same("the grid", grid, &sequential(grid.len(), STEPS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_cell_is_rejected() {
        let mut grid = sequential(2 * STRIP, STEPS);
        verify(&grid).unwrap();
        for wrong in [grid[STRIP + 9].next_up(), f64::NAN] {
            grid[STRIP + 9] = wrong;
            assert!(verify(&grid).is_err());
        }
    }

    #[test]
    fn a_stale_halo_is_rejected() {
        let [stale, grid] = [2, 1].map(|behind| sequential(2 * STRIP, STEPS - behind));
        assert!(verify(&step(&stale[2 * STRIP - WIDTH..], &grid, &grid[..WIDTH])).is_err());
    }
}
