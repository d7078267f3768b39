//! A histogram whose bins are spread over the ranks: Active Messages and remote atomics.

use std::time::Instant;

use hydrant::{Job, Rank, Segment};

use super::{Result, check};

const BINS_PER_RANK: u32 = 256;
const SAMPLES_PER_RANK: u32 = 100_000;

/// Rank 0 checks the answer and returns what it measured.
pub fn run(job: &Job) -> Result<Option<String>> {
    let bins = job.attach::<u64>(BINS_PER_RANK as usize)?;
    let start = Instant::now();
    count(job, &bins)?;
    let seconds = start.elapsed().as_secs_f64();
    if job.rank() != 0 {
        return Ok(None);
    }

    let mut histogram = vec![0; (job.ranks() * BINS_PER_RANK) as usize];
    for (owner, part) in (0..).zip(histogram.chunks_mut(BINS_PER_RANK as usize)) {
        job.get(bins.at(owner, 0), part)?;
    }
    verify(&histogram, job.ranks())?;
    let total: u64 = histogram.iter().sum();
    let rate = total as f64 / seconds / 1e6;
    Ok(Some(format!("{total} Active Messages in {:.0} ms, {rate:.2} M/s", seconds * 1e3)))
}

/// Sends each sample to the rank that owns its bin, and returns when all ranks have counted theirs.
fn count(job: &Job, bins: &Segment<u64>) -> hydrant::Result<()> {
    let due = job.attach::<u64>(1)?;
    let mine = bins.clone();
    // A rank's handlers run one at a time, so the increment need not be atomic.
    let increment = job.on_request(move |request| {
        let bin = &mine.local()[request.args()[0] as usize];
        bin.set(bin.get() + 1);
    })?;

    let mut sent = vec![0; job.ranks() as usize];
    for bin in samples(job.rank(), job.ranks()) {
        let owner = bin / BINS_PER_RANK;
        job.request_short(owner, increment, &[bin % BINS_PER_RANK])?;
        sent[owner as usize] += 1;
    }

    // A barrier does not wait for messages, so each owner is told how many to wait for.
    for (owner, count) in (0..).zip(sent) {
        job.fetch_add(due.at(owner, 0), count)?;
    }
    job.barrier()?;
    let counted = || bins.local().iter().map(|bin| bin.get()).sum::<u64>();
    job.wait_until(|| counted() >= due.local()[0].get())?;
    job.barrier()?;
    Ok(())
}

/// The bins of a rank's samples: pseudo-random, but repeatable for the check.
fn samples(rank: Rank, ranks: u32) -> impl Iterator<Item = u32> {
    let mut state = u64::from(rank);
    (0..SAMPLES_PER_RANK).map(move |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 32) as u32 % (ranks * BINS_PER_RANK)
    })
}

fn sequential(ranks: u32) -> Vec<u64> {
    let mut histogram = vec![0; (ranks * BINS_PER_RANK) as usize];
    for bin in (0..ranks).flat_map(|rank| samples(rank, ranks)) {
        histogram[bin as usize] += 1;
    }
    histogram
}

fn verify(histogram: &[u64], ranks: u32) -> Result<()> {
    check::same("the histogram", histogram, &sequential(ranks))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_or_misplaced_sample_is_rejected() {
        let mut histogram = sequential(4);
        verify(&histogram, 4).unwrap();
        histogram[700] -= 1;
        assert!(verify(&histogram, 4).is_err());
        histogram[701] += 1;
        assert!(verify(&histogram, 4).is_err());
    }
}
