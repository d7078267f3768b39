//! Heat that spreads over a torus.

use std::ops::Range;

pub type Row = Vec<f64>;

pub fn sequentially(side: usize, steps: usize) -> Vec<Row> {
    let mut grid = initial(0..side, side);
    let mut next = grid.clone();
    for _ in 0..steps {
        for (y, out) in next.iter_mut().enumerate() {
            relax([&grid[(y + side - 1) % side], &grid[y], &grid[(y + 1) % side]], out);
        }
        std::mem::swap(&mut grid, &mut next);
    }
    grid
}

/// Uneven, so that a stale or misplaced row changes the answer.
pub fn initial(rows: Range<usize>, side: usize) -> Vec<Row> {
    rows.map(|y| (0..side).map(|x| ((x * x + 31 * y * (y + x + 1)) % 1009) as f64).collect())
        .collect()
}

/// Makes each point the mean of itself and its four neighbours.
pub fn relax([above, row, below]: [&[f64]; 3], out: &mut [f64]) {
    let last = row.len() - 1;
    for (x, point) in out.iter_mut().enumerate() {
        let left = row[if x == 0 { last } else { x - 1 }];
        let right = row[if x == last { 0 } else { x + 1 }];
        *point = 0.2 * (above[x] + left + row[x] + right + below[x]);
    }
}
