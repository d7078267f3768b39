//! Copies and atomics on memory that is mapped here.

use core::ptr;
use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::shared::AtomicWord;
use crate::{Atomic, Fault, Grid};

/// As [`ptr::copy`]. A word is the commonest size, and a call would cost more than moving it.
///
/// # Safety
///
/// As for [`ptr::copy`].
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { if len == 8 { ptr::copy(from, to, 8) } else { ptr::copy(from, to, len) } }
}

/// Copies `count` pieces of `grid` from number `first` on.
///
/// Each side is an origin with its strides or, with `None`, the start of just those pieces, packed.
///
/// # Safety
///
/// The grid is well formed, and every one of those pieces is valid on both sides.
pub unsafe fn copy_pieces(
    grid: &Grid,
    (first, count): (u64, u64),
    from: (*const u8, Option<[i64; Grid::DIMENSIONS]>),
    to: (*mut u8, Option<[i64; Grid::DIMENSIONS]>),
) {
    let piece = grid.piece as i64;
    let rows = |strides: Option<_>| {
        Grid { strides: strides.unwrap_or_default(), ..*grid }.rows(first, count)
    };
    let steps = [from.1, to.1].map(|strides| strides.map_or(piece, |strides| strides[0]) as isize);
    let mut packed = 0;
    for ((source, len), (target, _)) in rows(from.1).zip(rows(to.1)) {
        let source = from.0.wrapping_offset(from.1.map_or(packed, |_| source) as isize);
        let target = to.0.wrapping_offset(to.1.map_or(packed, |_| target) as isize);
        // SAFETY: the caller's promise.
        unsafe {
            match piece {
                1 => copy_row(source, target, steps, len, 1),
                2 => copy_row(source, target, steps, len, 2),
                4 => copy_row(source, target, steps, len, 4),
                8 => copy_row(source, target, steps, len, 8),
                16 => copy_row(source, target, steps, len, 16),
                _ => copy_row(source, target, steps, len, piece as usize),
            }
        }
        packed += len as i64 * piece;
    }
}

/// # Safety
///
/// As for `copy_pieces`.
#[inline(always)]
unsafe fn copy_row(
    mut from: *const u8,
    mut to: *mut u8,
    steps: [isize; 2],
    len: u64,
    piece: usize,
) {
    for _ in 0..len {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy(from, to, piece) };
        (from, to) = (from.wrapping_offset(steps[0]), to.wrapping_offset(steps[1]));
    }
}

/// Carries out `op` with the processor's own atomics, as every process that maps a word does.
///
/// # Safety
///
/// The word is mapped.
#[inline(always)]
pub unsafe fn atomic(word: *mut u8, op: Atomic) -> Result<u64, Fault> {
    if !word.addr().is_multiple_of(op.width()) {
        return Err(Fault::Misaligned);
    }
    // SAFETY: it is mapped and aligned.
    Ok(unsafe {
        if op.width() == 4 {
            AtomicU32::from_ptr(word.cast()).carry_out(op)
        } else {
            AtomicU64::from_ptr(word.cast()).carry_out(op)
        }
    })
}
