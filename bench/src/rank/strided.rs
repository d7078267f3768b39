//! Scattered words from rank 0 to rank 1: as strided puts, and as a put for each.

use hydrant::{Dim, GlobalPtr, Group};

use super::Trial;
use super::context::Context;
use super::pattern::{TABLE, expect};
use crate::Result;
use crate::unit::Unit;

pub const STRIDED: Trial = Trial::paced("strided", Unit::PerSecond, strided);
pub const PER_PIECE: Trial = Trial::paced("per-piece", Unit::PerSecond, per_piece);
pub(super) const ALL: &[Trial] = &[STRIDED, PER_PIECE];

/// In words. They differ, so that a mix-up of the two sides fails the check.
const SOURCE_STRIDE: usize = 2;
const TARGET_STRIDE: usize = 3;
/// What the target holds wherever no piece has landed.
const BLANK: u64 = u64::MAX;

fn strided(context: &mut Context, count: u64) -> Result<f64> {
    scatter(context, count, |group, to, source, pieces| {
        let dim = Dim { count: pieces, from: SOURCE_STRIDE as isize, to: TARGET_STRIDE as isize };
        group.put_strided(to, source, 0, 1, &[dim])
    })
}

fn per_piece(context: &mut Context, count: u64) -> Result<f64> {
    scatter(context, count, |group, to, source, pieces| {
        for piece in 0..pieces {
            group.write(to + piece * TARGET_STRIDE, source[piece * SOURCE_STRIDE])?;
        }
        Ok(())
    })
}

/// Moves `count` pieces, up to a table of them with each `put`, and checks them and their gaps.
fn scatter(
    context: &mut Context,
    count: u64,
    put: impl for<'a> Fn(&Group<'_, 'a>, GlobalPtr<u64>, &'a [u64], usize) -> hydrant::Result<()>,
) -> Result<f64> {
    context.fill_source();
    let (to, source) = (context.segment.at(1, 0), context.source());
    let cells = &context.segment.local()[..TABLE as usize * TARGET_STRIDE];
    cells.iter().for_each(|cell| cell.set(BLANK));
    let seconds = context.time_leader(|| {
        Ok(context.job.scope(|group| {
            for first in (0..count).step_by(TABLE as usize) {
                put(group, to, source, TABLE.min(count - first) as usize)?;
            }
            Ok(())
        })?)
    })?;
    if !context.leads() {
        for (index, cell) in cells.iter().enumerate() {
            let piece = index / TARGET_STRIDE;
            let written = index % TARGET_STRIDE == 0 && (piece as u64) < count;
            expect(cell.get(), if written { source[piece * SOURCE_STRIDE] } else { BLANK })?;
        }
    }
    Ok(seconds)
}
