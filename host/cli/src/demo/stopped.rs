//! The test of offload: rank 0 uses the memory of rank 1, which has had SIGSTOP.

use std::time::{Duration, Instant};

use hydrant::{GlobalPtr, Job, Rank};

use super::pause::Paused;
use super::{Result, check};

const TARGET: Rank = 1;
const BLOCK: u64 = 128;
const OPERATIONS_PER_ROUND: u64 = 4;
/// How long the target stays stopped.
const WINDOW: Duration = Duration::from_secs(1);

/// What rank 0 works on at the target.
pub struct Memory {
    block: GlobalPtr<u64>,
    counter: GlobalPtr<u64>,
}

/// How many rounds were done in all, and what was measured.
type Outcome = (u64, String);

/// Stops the target and makes `attempt`, which continues it. Rank 0 returns what it measured.
pub fn run(
    job: &Job,
    attempt: fn(&Job, &Memory, Paused) -> Result<Outcome>,
) -> Result<Option<String>> {
    let block = job.attach::<u64>(BLOCK as usize)?;
    let counter = job.attach::<u64>(1)?;
    // Each rank leaves a word for the other: the target its process id, rank 0 its rounds.
    let note = job.attach::<u64>(1)?;

    if job.rank() == TARGET {
        note.local()[0].set(std::process::id().into());
        job.barrier()?;
        // It is stopped and continued somewhere about here, and knows nothing of it.
        job.barrier()?;
        verify(job.read(note.at(0, 0))?, &block.to_vec(), counter.local()[0].get())?;
        return Ok(None);
    }

    job.barrier()?;
    let target = Paused::stop(job.read(note.at(TARGET, 0))?)?;
    let memory = Memory { block: block.at(TARGET, 0), counter: counter.at(TARGET, 0) };
    let (rounds, measured) = attempt(job, &memory, target)?;
    note.local()[0].set(rounds);
    job.barrier()?;
    Ok(Some(measured))
}

/// The target's engine answers for it, so round after round completes.
pub fn through_engine(job: &Job, memory: &Memory, target: Paused) -> Result<Outcome> {
    let (start, mut rounds) = (Instant::now(), 0);
    while rounds == 0 || start.elapsed() < WINDOW {
        rounds += 1;
        job.put(memory.block, &pattern(rounds))?;
        finish_round(job, memory, rounds)?;
    }
    let (done, seconds) = (rounds * OPERATIONS_PER_ROUND, start.elapsed().as_secs_f64());
    target.resume()?;
    Ok((rounds, format!("{done} puts, gets and atomics in {seconds:.1} s")))
}

/// Nobody answers for the target, so the first put waits. A blocking one would never return.
pub fn inline(job: &Job, memory: &Memory, target: Paused) -> Result<Outcome> {
    let start = Instant::now();
    let put = job.start_put(memory.block, pattern(1))?;
    job.wait_until(|| put.test() != Ok(false) || start.elapsed() >= WINDOW)?;
    let (finished, seconds) = (put.test()?, start.elapsed().as_secs_f64());

    let resumed = Instant::now();
    target.resume()?;
    put.wait()?;
    let millis = resumed.elapsed().as_secs_f64() * 1e3;
    if finished {
        return Err("check failed: a put finished with nobody to serve it".into());
    }
    finish_round(job, memory, 1)?;
    Ok((1, format!("none in {seconds:.1} s; a put {millis:.1} ms after SIGCONT")))
}

/// Gets back what the round has put, and advances the counter once with each kind of atomic.
fn finish_round(job: &Job, memory: &Memory, round: u64) -> Result<()> {
    let mut block = [0; BLOCK as usize];
    job.get(memory.block, &mut block)?;
    let added = job.fetch_add(memory.counter, 1)?;
    let swapped = job.compare_swap(memory.counter, added + 1, added + 2)?;
    verify_round(round, &block, [added, swapped])
}

/// Differs in every word from one round to the next.
fn pattern(round: u64) -> Vec<u64> {
    (round * BLOCK..(round + 1) * BLOCK).collect()
}

fn verify_round(round: u64, block: &[u64], fetched: [u64; 2]) -> Result<()> {
    check::same("the block that was got", block, &pattern(round))?;
    check::same("the atomics' result", &fetched, &[2 * round - 2, 2 * round - 1])
}

/// The target's own look at its memory, once it runs again.
fn verify(rounds: u64, block: &[u64], counter: u64) -> Result<()> {
    check::same("the target's block", block, &pattern(rounds))?;
    check::same("the target's counter", &[counter], &[2 * rounds])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_get_or_a_wrong_atomic_is_rejected() {
        verify_round(3, &pattern(3), [4, 5]).unwrap();
        assert!(verify_round(3, &pattern(2), [4, 5]).is_err());
        assert!(verify_round(3, &pattern(3), [3, 5]).is_err());
        assert!(verify_round(3, &pattern(3), [4, 6]).is_err());
    }

    #[test]
    fn the_target_rejects_memory_that_missed_an_update() {
        verify(3, &pattern(3), 6).unwrap();
        assert!(verify(3, &pattern(2), 6).is_err());
        assert!(verify(3, &pattern(3), 5).is_err());
    }
}
