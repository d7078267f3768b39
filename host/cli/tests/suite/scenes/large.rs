//! Transfers whose length does not fit 32 bits.

use std::sync::{Mutex, PoisonError};

use hydrant::{Job, Result, SegmentOptions};
use libtest_mimic::Trial;

use crate::launch::{Launch, announce};

programs![over_4_gib_are_moved];

/// In words.
const EDGE: usize = 1 << 29;
const LEN: usize = EDGE + 12_345;

pub fn trials() -> Vec<Trial> {
    /// Each job has 4 GiB resident.
    static ALONE: Mutex<()> = Mutex::new(());
    let layouts = ["--link shm", "--link udp --progress inline", "--link udp --progress engine"];
    let trial = |options| {
        Launch::new(2, options).trial("over_4_gib_are_moved", |launch| {
            let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
            launch.passes("over_4_gib_are_moved")
        })
    };
    layouts.map(trial).into()
}

/// They include the words that a length or an offset cut to 32 bits would mix up.
fn samples() -> impl Iterator<Item = usize> {
    let edges = [1, 12_344, EDGE / 2 - 1, EDGE / 2, EDGE - 1, EDGE, EDGE + 1, LEN - 1];
    (0..LEN).step_by(1_000_003).chain(edges)
}

/// Pages of a fresh allocation that are only read take no memory.
fn source() -> Vec<u64> {
    let mut words = vec![0; LEN];
    samples().for_each(|index| words[index] = !(index as u64));
    words
}

fn check(word: impl Fn(usize) -> u64) {
    samples().for_each(|index| assert_eq!(word(index), !(index as u64), "word {index}"));
}

fn over_4_gib_are_moved(job: &Job) -> Result<()> {
    let is_origin = job.rank() == 0;
    announce(job, "the put");
    let len = if is_origin { 0 } else { LEN + 1 };
    let target = job.share(&job.create::<u64>(len, &SegmentOptions::new().prefault())?)?;
    if is_origin {
        job.put(target.at(1, 0), &source())?;
    }
    job.barrier()?;
    if !is_origin {
        check(|index| target.local()[index].get());
        assert_eq!(target.local()[LEN].get(), 0);
    }
    job.delete(&target)?;

    // Reading shared memory makes it resident, so this source is bound.
    announce(job, "the get");
    let bound = job.share(&job.bind(if is_origin { vec![0] } else { source() }, None)?)?;
    if is_origin {
        let mut words = vec![0; LEN];
        job.get(bound.at(1, 0), &mut words)?;
        check(|index| words[index]);
    }
    job.barrier()
}
