//! A grid's arithmetic against three plain loops, in numbers too wide to overflow.

use hydrant_core::{Address, Fault, Grid, Memory};
use proptest::array::uniform3;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::rig::{Ram, SIZE, at};

/// Where each piece is, from the origin.
fn places(grid: &Grid) -> Vec<i128> {
    let (counts, strides) = (grid.counts.map(i128::from), grid.strides.map(i128::from));
    let mut places = Vec::new();
    for third in 0..counts[2] {
        for second in 0..counts[1] {
            for first in 0..counts[0] {
                places.push(first * strides[0] + second * strides[1] + third * strides[2]);
            }
        }
    }
    places
}

/// The lowest byte, and the end of the highest piece.
fn ends(grid: &Grid) -> (i128, i128) {
    let places = places(grid);
    (*places.iter().min().unwrap(), places.iter().max().unwrap() + i128::from(grid.piece))
}

/// Few pieces, which may overlap.
fn grid(stride: impl Strategy<Value = i64>) -> impl Strategy<Value = Grid> {
    let piece = prop_oneof![4 => 1..20_u64, 1 => 1..=Grid::MOST_PIECE];
    (piece, uniform3(1..6_u64), uniform3(stride)).prop_map(|(piece, counts, strides)| Grid {
        piece,
        counts,
        strides,
    })
}

fn wild_stride() -> impl Strategy<Value = i64> {
    let edges = select(&[i64::MIN, i64::MIN / 4, i64::MAX / 4, i64::MAX / 2, i64::MAX][..]);
    prop_oneof![4 => -300..300_i64, 1 => edges, 1 => any::<i64>()]
}

/// Some of `pieces`, or none.
fn range(pieces: usize, [first, count]: [Index; 2]) -> std::ops::Range<usize> {
    let first = first.index(pieces + 1);
    first..first + count.index(pieces - first + 1)
}

fn noise(len: usize, salt: u32) -> Vec<u8> {
    (0..len as u32).map(|index| ((index ^ salt).wrapping_mul(0x9e37_79b9) >> 24) as u8).collect()
}

#[test]
fn malformed_grids_are_refused() {
    for (piece, counts) in [
        (0, [1, 1, 1]),
        (Grid::MOST_PIECE + 1, [1, 1, 1]),
        (1, [1, 0, 1]),
        (1, [u64::MAX, 1, 1]),
        // These products wrap to zero, and to one.
        (1, [1 << 32, 1 << 32, 1]),
        (1, [u64::MAX, u64::MAX, 1]),
        (256, [1 << 56, 1, 1]),
        (2, [1, 1, Address::REACH / 2]),
    ] {
        let (grid, mut ram) = (Grid { piece, counts, strides: [0; 3] }, Ram::new());
        assert_eq!((grid.pieces(), grid.bounds(at(0))), (None, Err(Fault::Malformed)));
        assert_eq!(ram.gather(at(0), &grid, 0, &mut []), Err(Fault::Malformed));
        assert_eq!(ram.scatter(at(0), &grid, 0, &[]), Err(Fault::Malformed));
    }
    assert_eq!(Grid::reach(1, [(0, 1)]), None);
    assert_eq!(Grid::reach(1, [(u64::MAX, 1)]), None);
    assert_eq!(Grid::reach(u64::MAX, []), None);
}

#[test]
fn a_range_outside_its_grid_or_with_part_of_a_piece_is_refused() {
    let grid = Grid { piece: 2, counts: [2, 2, 1], strides: [2, 4, 0] };
    for (first, len) in [(0, 10), (4, 2), (5, 0), (u64::MAX, 2), (0, 3)] {
        let mut ram = Ram::new();
        assert_eq!(ram.scatter(at(0), &grid, first, &vec![1; len]), Err(Fault::Malformed));
        assert_eq!(ram.gather(at(0), &grid, first, &mut vec![1; len]), Err(Fault::Malformed));
        assert!(ram == Ram::new());
    }
}

proptest! {
    #[test]
    fn reach_and_bounds_are_exact_or_refused(grid in grid(wild_stride()), origin in 0..2000_u64) {
        let (low, end) = ends(&grid);
        let wanted = i64::try_from(end - low).ok().map(|len| (low as i64, len as u64));
        let dimensions = grid.counts.into_iter().zip(grid.strides);
        prop_assert_eq!(Grid::reach(grid.piece, dimensions), wanted);
        // A grid that starts below its segment is given an offset that no segment has.
        let start = u64::try_from(i128::from(origin) + low).unwrap_or(u64::MAX);
        let wanted = wanted.map(|(_, len)| (at(start), len)).ok_or(Fault::OutOfBounds);
        prop_assert_eq!(grid.bounds(at(origin)), wanted);
    }

    #[test]
    fn rows_and_offsets_visit_each_piece_in_order(
        grid in grid(wild_stride()).prop_filter("overflows", |grid| grid.bounds(at(0)).is_ok()),
        choice: [Index; 2],
    ) {
        let places = places(&grid);
        prop_assert_eq!(grid.pieces(), Some(places.len() as u64));
        let range = range(places.len(), choice);
        let offsets = grid.offsets(range.start as u64).take(places.len() + 1);
        prop_assert_eq!(&Vec::from_iter(offsets.map(i128::from)), &places[range.start..]);
        let mut next = range.start;
        for (start, len) in grid.rows(range.start as u64, range.len() as u64) {
            let to_row_end = grid.counts[0] as usize - next % grid.counts[0] as usize;
            prop_assert!(next < range.end);
            prop_assert_eq!(i128::from(start), places[next]);
            prop_assert_eq!(len as usize, to_row_end.min(range.end - next));
            next += len as usize;
        }
        prop_assert_eq!(next, range.end);
    }

    #[test]
    fn gather_and_scatter_copy_as_a_loop_does_or_touch_nothing(
        grid in prop_oneof![3 => grid(-200..200_i64), 1 => grid(wild_stride())],
        origin in 0..SIZE,
        choice: [Index; 2],
    ) {
        let (places, piece, (low, end)) = (places(&grid), grid.piece as usize, ends(&grid));
        let range = range(places.len(), choice);
        let mut ram = Ram::new();
        ram.bytes = noise(ram.bytes.len(), 0);
        let from = noise(range.len() * piece, 0x5a5a);
        let (mut gathered, mut scattered) = (from.clone(), ram.clone());
        let fits = i128::from(origin) + low >= 0 && i128::from(origin) + end <= SIZE.into();
        for (index, place) in places[range.clone()].iter().enumerate().filter(|_| fits) {
            let (packed, spread) = (index * piece, (i128::from(origin) + place) as usize);
            gathered[packed..][..piece].copy_from_slice(&ram.bytes[spread..][..piece]);
            scattered.bytes[spread..][..piece].copy_from_slice(&from[packed..][..piece]);
        }
        let (outcome, mut into) = (fits.then_some(()).ok_or(Fault::OutOfBounds), from.clone());
        prop_assert_eq!(ram.gather(at(origin), &grid, range.start as u64, &mut into), outcome);
        prop_assert_eq!(ram.scatter(at(origin), &grid, range.start as u64, &from), outcome);
        prop_assert!(into == gathered && ram == scattered);
    }
}
