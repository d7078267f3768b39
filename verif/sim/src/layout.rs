//! Where the pieces of a transfer lie on one side of it, worked out with plain loops.

use std::ops::Range;

use hydrant_core::{Grid, Strided};

use crate::random::Random;

/// With its gaps, a grid of so many bytes still fits a constant segment.
const MOST_GRID_BYTES: u64 = 1 << 15;
const MOST_PIECES: u64 = 1000;

pub struct Layout {
    /// The bytes from the lowest of the whole grid to its end.
    pub span: usize,
    /// How far into them the origin is.
    pub origin: u64,
    /// The pieces that are moved, in order.
    pieces: Vec<Range<usize>>,
}

impl Layout {
    pub fn contiguous(len: usize) -> Self {
        Self { span: len, origin: 0, pieces: std::iter::once(0..len).collect() }
    }

    pub fn remote(shape: &Strided) -> Self {
        Self::strided(shape, shape.remote.strides)
    }

    pub fn local(shape: &Strided) -> Self {
        let packed = || Self::contiguous((shape.count * shape.remote.piece) as usize);
        shape.local.map_or_else(packed, |strides| Self::strided(shape, strides))
    }

    fn strided(shape: &Strided, strides: [i64; 3]) -> Self {
        let (counts, piece) =
            (shape.remote.counts.map(|it| it as i64), shape.remote.piece as usize);
        let mut places = Vec::new();
        for third in 0..counts[2] {
            for second in 0..counts[1] {
                let row = second * strides[1] + third * strides[2];
                places.extend((0..counts[0]).map(|first| row + first * strides[0]));
            }
        }
        let low = places.iter().fold(0, |low, &place| place.min(low));
        let starts = places.iter().map(|place| (place - low) as usize);
        let moved = starts.clone().skip(shape.first as usize).take(shape.count as usize);
        Self {
            span: starts.fold(0, usize::max) + piece,
            origin: low.unsigned_abs(),
            pieces: moved.map(|start| start..start + piece).collect(),
        }
    }

    /// Its span, and how many of those bytes are moved.
    pub fn sizes(&self) -> (usize, usize) {
        (self.span, self.pieces.iter().map(Range::len).sum())
    }

    /// What a zeroed span of this layout becomes, given the bytes of the `source` side's span.
    pub fn filled(&self, source: &Self, bytes: &[u8]) -> Vec<u8> {
        let packed: Vec<_> = source.pieces.iter().map(|piece| &bytes[piece.clone()]).collect();
        let (packed, mut taken, mut span) = (packed.concat(), 0, vec![0; self.span]);
        for piece in &self.pieces {
            span[piece.clone()].copy_from_slice(&packed[taken..][..piece.len()]);
            taken += piece.len();
        }
        span
    }
}

/// A shape of about `len` bytes at most. Only the pieces of the side that is read may overlap.
pub fn draw(random: &mut Random, len: usize, is_put: bool) -> Strided {
    let (any, len) = (random.scale(1, Grid::MOST_PIECE), (len as u64).min(MOST_GRID_BYTES));
    let piece = random.pick(&[8, any, any, Grid::MOST_PIECE]);
    let (mut counts, mut left) = ([1; 3], (len / piece).clamp(1, MOST_PIECES));
    for (turn, dimension) in order(random).into_iter().enumerate() {
        counts[dimension] = if turn == 2 { left } else { random.scale(1, left) };
        left /= counts[dimension];
    }
    let remote = Grid { piece, counts, strides: strides(random, piece, counts, !is_put) };
    let local = random.percent(60).then(|| strides(random, piece, counts, is_put));
    let pieces: u64 = counts.iter().product();
    let first = if random.percent(50) { 0 } else { random.scale(0, pieces) };
    let count =
        pieces - first - if random.percent(50) { 0 } else { random.scale(0, pieces - first) };
    Strided { remote, local, first, count }
}

fn strides(random: &mut Random, piece: u64, counts: [u64; 3], may_overlap: bool) -> [i64; 3] {
    let (mut strides, mut extent, overlaps) = ([0; 3], piece, may_overlap && random.percent(30));
    for dimension in order(random) {
        let step =
            if overlaps { random.scale(0, extent) } else { extent + random.scale(0, extent) };
        strides[dimension] = step as i64 * random.pick(&[1, -1]);
        extent += step * (counts[dimension] - 1);
    }
    strides
}

fn order(random: &mut Random) -> [usize; 3] {
    random.pick(&[[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]])
}
