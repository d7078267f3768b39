//! Every atomic operation on every type of word, against plain arithmetic.

use std::fmt::Debug;

use hydrant::{Cause, Job, Number, Op, Result};

use super::kinds::{both, delete_all};
use crate::data::{assert_same, cause, next, store};

cases![every_op_matches_arithmetic, contended_words_lose_no_update, bad_atomics_write_nothing];

trait Word: Number + Debug + PartialEq {
    /// With the ends of the range, and values whose order depends on their sign.
    const VALUES: [Self; 5];
    fn of(small: u32) -> Self;
    /// `None` if the type has no such operation.
    fn after(self, op: Op<Self>) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Word for $type {
            const VALUES: [Self; 5] = [0, 6, !2, Self::MAX / 2 + 2, Self::MAX];

            fn of(small: u32) -> Self {
                small as Self
            }

            fn after(self, op: Op<Self>) -> Option<Self> {
                Some(match op {
                    Op::Add(it) => self.wrapping_add(it),
                    Op::Subtract(it) => self.wrapping_sub(it),
                    Op::Multiply(it) => self.wrapping_mul(it),
                    Op::Min(it) => self.min(it),
                    Op::Max(it) => self.max(it),
                    Op::And(it) => self & it,
                    Op::Or(it) => self | it,
                    Op::Xor(it) => self ^ it,
                    _ => moved(self, op)?,
                })
            }
        }
    )*};
}
integers!(i32, u32, i64, u64);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Word for $type {
            const VALUES: [Self; 5] = [0.0, 0.1, -2.5, Self::MAX, Self::NAN];

            fn of(small: u32) -> Self {
                small as Self
            }

            fn after(self, op: Op<Self>) -> Option<Self> {
                Some(match op {
                    Op::Add(it) => self + it,
                    Op::Subtract(it) => self - it,
                    Op::Multiply(it) => self * it,
                    Op::Min(it) => self.min(it),
                    Op::Max(it) => self.max(it),
                    _ => moved(self, op)?,
                })
            }
        }
    )*};
}
floats!(f32, f64);

/// The operations that do no arithmetic.
fn moved<T: Word>(word: T, op: Op<T>) -> Option<T> {
    match op {
        Op::Set(new) => Some(new),
        Op::CompareSwap { expected, new } if expected.as_bytes() == word.as_bytes() => Some(new),
        Op::CompareSwap { .. } | Op::Get => Some(word),
        _ => None,
    }
}

fn ops<T: Word>(it: T) -> [Op<T>; 11] {
    use Op::*;
    let swap = CompareSwap { expected: it, new: T::of(77) };
    let [a, b, c, d, e] = [Add(it), Subtract(it), Multiply(it), Min(it), Max(it)];
    [a, b, c, d, e, And(it), Or(it), Xor(it), Set(it), swap, Get]
}

/// Text tells all values apart, except NaNs, whose bits arithmetic does not fix.
#[track_caller]
fn assert_word<T: Word>(found: T, expected: T, what: impl Debug) {
    let same = found.as_bytes() == expected.as_bytes();
    let same = same || format!("{found:?}") == format!("{expected:?}");
    assert!(same, "{} {what:?}: {found:?}, not {expected:?}", std::any::type_name::<T>());
}

macro_rules! each_type {
    ($check:ident, $job:ident) => {
        [$check::<i32>, $check::<u32>, $check::<i64>, $check::<u64>, $check::<f32>, $check::<f64>]
            .iter()
            .try_for_each(|check| check($job))
    };
}

fn every_op_matches_arithmetic(job: &Job) -> Result<()> {
    each_type!(match_arithmetic, job)
}

/// Each trial has a word of its own, between guards. Waits are slow, so only a few trials block.
fn match_arithmetic<T: Word>(job: &Job) -> Result<()> {
    let mut trials = Vec::new();
    for (word, operand) in T::VALUES.iter().flat_map(|&word| T::VALUES.map(|it| (word, it))) {
        let possible = ops(operand).into_iter().filter(|&op| word.after(op).is_some());
        trials.extend(possible.flat_map(|op| [(word, op, true), (word, op, false)]));
    }
    let guard = T::of(0x55_5555);
    let start: Vec<_> = trials.iter().flat_map(|trial| [guard, trial.0, guard]).collect();
    let segments = both::<T>(job, start.len())?;
    segments.iter().for_each(|segment| store(segment.local(), &start));
    job.barrier()?;
    // The ranks share out the blocking forms of one row, in which both numbers are awkward.
    let row = trials.len() / 25;
    let blocks = |index: usize| index / row == 11 && index as u32 / 2 % job.ranks() == job.rank();
    let mut results = [vec![guard; trials.len()], vec![guard; trials.len()]];
    job.scope(|group| {
        for (segment, results) in segments.iter().zip(&mut results) {
            for (index, (&(_, op, fetches), result)) in trials.iter().zip(results).enumerate() {
                let at = segment.at(next(job), 3 * index + 1);
                match (blocks(index), fetches) {
                    (true, true) => *result = job.fetch(at, op)?,
                    (true, false) => job.update(at, op)?,
                    (false, true) => group.fetch(at, op, result)?,
                    (false, false) => group.update(at, op)?,
                }
            }
        }
        Ok(())
    })?;
    job.barrier()?;
    for (segment, results) in segments.iter().zip(results) {
        let now = segment.to_vec();
        for ((&(word, op, fetches), result), now) in trials.iter().zip(results).zip(now.chunks(3)) {
            assert_word(result, if fetches { word } else { guard }, ("fetched", word, op));
            assert_word(now[1], word.after(op).unwrap(), ("left", word, op));
            assert_eq!([now[0], now[2]], [guard; 2], "the neighbours of {op:?}");
        }
    }
    delete_all(job, &segments)
}

fn contended_words_lose_no_update(job: &Job) -> Result<()> {
    each_type!(contend, job)
}

/// All ranks, the owner too, work on adjacent words. Tickets are gathered behind them.
fn contend<T: Word>(job: &Job) -> Result<()> {
    const EACH: u32 = 100;
    let (me, total, owner) = (job.rank(), EACH * job.ranks(), job.ranks() - 1);
    let segments = both::<T>(job, 3 + total as usize)?;
    for segment in &segments {
        let mut tickets = [T::of(0); EACH as usize];
        job.scope(|group| {
            for (round, ticket) in (0..).zip(&mut tickets) {
                group.fetch(segment.at(owner, 0), Op::Add(T::of(1)), ticket)?;
                group.update(segment.at(owner, 1), Op::Add(T::of(3)))?;
                group.update(segment.at(owner, 2), Op::Max(T::of(round * job.ranks() + me)))?;
                group.update(segment.at(owner, 1), Op::Subtract(T::of(1)))?;
            }
            Ok(())
        })?;
        job.put(segment.at(owner, 3 + (me * EACH) as usize), &tickets)?;
    }
    job.barrier()?;
    for all in segments.iter().filter(|_| me == owner).map(|segment| segment.to_vec()) {
        assert_eq!(all[..3], [total, 2 * total, total - 1].map(T::of));
        let missing = (0..total).find(|&ticket| !all[3..].contains(&T::of(ticket)));
        assert_eq!(missing, None, "a ticket was never given");
    }
    delete_all(job, &segments)
}

fn bad_atomics_write_nothing(job: &Job) -> Result<()> {
    let segments = both::<u8>(job, 32)?;
    for segment in &segments {
        for rank in [job.rank(), next(job)] {
            let at = |byte| segment.at(rank, byte);
            for byte in [1, 2, 3, 4, 7] {
                refuse(job, at(byte).cast(), Op::Set(!0u64), Cause::Misaligned);
                refuse(job, at(byte).cast(), Op::Add(1f64), Cause::Misaligned);
            }
            for byte in [1, 2, 3] {
                refuse(job, at(byte).cast(), Op::Set(-1i32), Cause::Misaligned);
            }
            for op in [Op::And, Op::Or, Op::Xor] {
                refuse(job, at(4).cast(), op(1f32), Cause::BitwiseFloat);
            }
            for op in [Op::And, Op::Or, Op::Xor] {
                refuse(job, at(8).cast(), op(1f64), Cause::BitwiseFloat);
            }
            let outside = cause(job.update(at(32).cast(), Op::Set(1u32)));
            assert!(matches!(outside, Cause::OutOfBounds { .. }), "{outside}");
        }
    }
    job.barrier()?;
    segments.iter().for_each(|segment| assert_same(&segment.to_vec(), &[0; 32], "the words"));
    delete_all(job, &segments)
}

#[track_caller]
fn refuse<T: Word>(job: &Job, at: hydrant::GlobalPtr<T>, op: Op<T>, expected: Cause) {
    let mut result = T::of(9);
    assert_eq!(cause(job.fetch(at, op)), expected);
    assert_eq!(cause(job.update(at, op)), expected);
    assert_eq!(cause(job.scope(|group| group.update(at, op))), expected);
    assert_eq!(cause(job.scope(|group| group.fetch(at, op, &mut result))), expected);
    assert_eq!(result, T::of(9));
}
