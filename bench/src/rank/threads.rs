//! Several threads of rank 0, which share out a trial's operations.

use std::ops::Range;
use std::thread;

use super::context::Context;
use super::pattern::expect;
use super::{Trial, link};
use crate::Result;
use crate::unit::Unit;

pub const AM_RATE_8: Trial = Trial::paced("am-rate-8", Unit::PerSecond, am_rate::<8>);
pub const FETCH_ADD_1: Trial = Trial::paced("fetch-add-1", Unit::PerSecond, fetch_add::<1>);
pub const FETCH_ADD_8: Trial = Trial::paced("fetch-add-8", Unit::PerSecond, fetch_add::<8>);
pub(super) const ALL: &[Trial] = &[AM_RATE_8, FETCH_ADD_1, FETCH_ADD_8];

/// Words between two threads' counters, so that they contend for Hydrant and not for a cache line.
const SPACING: u64 = 16;

fn am_rate<const THREADS: u64>(context: &mut Context, count: u64) -> Result<f64> {
    link::time_messages(context, count, |job, handler| {
        share_out(THREADS, count, |_, numbers| link::send_numbers(job, handler, numbers))
    })
}

fn fetch_add<const THREADS: u64>(context: &mut Context, count: u64) -> Result<f64> {
    let (job, table, pattern) = (&context.job, context.segment.at(1, 0), context.pattern());
    link::fill_table(context);
    context.time_leader(|| {
        share_out(THREADS, count, |thread, numbers| {
            let index = thread * SPACING;
            for done in 0..numbers.end - numbers.start {
                expect(job.fetch_add(table + index as usize, 1)?, pattern.word(index + done))?;
            }
            Ok(())
        })
    })
}

/// Gives each thread its number and its part of `0..count`.
///
/// The caller is thread 0, so one thread alone starts no other.
fn share_out(
    threads: u64,
    count: u64,
    work: impl Fn(u64, Range<u64>) -> Result<()> + Sync,
) -> Result<()> {
    let run = |thread| {
        let numbers = count * thread / threads..count * (thread + 1) / threads;
        work(thread, numbers).map_err(|error| error.to_string())
    };
    thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|thread| scope.spawn(move || run(thread))));
        run(0)?;
        others.into_iter().try_for_each(|it| Ok(it.join().map_err(|_| "a thread panicked")??))
    })
}
