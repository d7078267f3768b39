//! Fetch-add and compare-and-swap, on words that all ranks contend for.

use std::sync::atomic::Ordering::AcqRel;

use hydrant::{Job, Op, Result};

use crate::data::{assert_same, next};

cases![
    results_and_wrapping,
    fetch_adds_give_each_value_once,
    compare_swaps_have_one_winner,
    a_compare_swap_loop_loses_no_update,
];

fn results_and_wrapping(job: &Job) -> Result<()> {
    let words = job.attach::<u64>(3)?;
    let at = words.at(next(job), 1);
    assert_eq!(job.fetch_add(at, u64::MAX - 1)?, 0);
    assert_eq!(job.fetch_add(at, 5)?, u64::MAX - 1);
    assert_eq!(job.compare_swap(at, 3 + (1 << 32), 9)?, 3);
    assert_eq!(job.compare_swap(at, 3, 1 << 63)?, 3);
    assert_eq!(job.fetch_add(at, 0)?, 1 << 63);
    job.barrier()?;
    assert_eq!(words.to_vec(), [0, 1 << 63, 0]);
    Ok(())
}

/// The word's owner joins in, both through the job and with the processor's own atomics.
fn fetch_adds_give_each_value_once(job: &Job) -> Result<()> {
    const BATCH: usize = 200;
    const EACH: usize = 10 * BATCH;
    let (me, total) = (job.rank(), EACH * job.ranks() as usize);
    let (counter, results) = (job.attach::<u64>(1)?, job.attach::<u64>(total)?);
    // Where placements are mixed, these two differ.
    for owner in 0..job.ranks().min(2) {
        let (at, mut tickets) = (counter.at(owner, 0), vec![0; EACH]);
        for batch in tickets.chunks_mut(BATCH) {
            batch[0] = job.fetch_add(at, 1)?;
            job.scope(|scope| {
                for (index, ticket) in batch[1..].iter_mut().enumerate() {
                    if me == owner && index % 2 == 0 {
                        job.poll()?;
                        *ticket = counter.local()[0].as_atomic().fetch_add(1, AcqRel);
                    } else {
                        scope.fetch(at, Op::Add(1), ticket)?;
                    }
                }
                Ok(())
            })?;
        }
        job.put(results.at(owner, me as usize * EACH), &tickets)?;
        job.barrier()?;
        if me == owner {
            let mut all = results.to_vec();
            all.sort_unstable();
            assert_same(&all, &Vec::from_iter(0..total as u64), "the sorted results");
            assert_eq!(counter.local()[0].get(), total as u64);
        }
    }
    Ok(())
}

/// All ranks race to claim the same words, which are spread over all ranks.
fn compare_swaps_have_one_winner(job: &Job) -> Result<()> {
    const WORDS: usize = 500;
    let (words, name) = (job.attach::<u64>(WORDS)?, u64::from(job.rank()) + 1);
    let at = |index: usize| words.at(index as u32 % job.ranks(), index);
    let mut earlier = [u64::MAX; WORDS];
    job.scope(|scope| {
        let mut each = earlier.iter_mut().enumerate();
        each.try_for_each(|(index, earlier)| {
            scope.fetch(at(index), Op::CompareSwap { expected: 0, new: name }, earlier)
        })
    })?;
    assert!(!earlier.contains(&name), "a swap was carried out twice");
    job.barrier()?;

    let mut winners = [[0]; WORDS];
    job.scope(|scope| {
        winners.iter_mut().enumerate().try_for_each(|(index, into)| scope.get(at(index), into))
    })?;
    let told = earlier.map(|earlier| if earlier == 0 { name } else { earlier });
    assert_same(winners.as_flattened(), &told, "the winners");
    Ok(())
}

fn a_compare_swap_loop_loses_no_update(job: &Job) -> Result<()> {
    const EACH: u64 = 5;
    let at = job.attach::<u64>(1)?.at(job.ranks() - 1, 0);
    let (mut guess, mut done) = (0, 0);
    while done < EACH {
        let found = job.compare_swap(at, guess, guess + 1)?;
        let won = u64::from(found == guess);
        (guess, done) = (found + won, done + won);
    }
    job.barrier()?;
    assert_eq!(job.read(at)?, EACH * u64::from(job.ranks()));
    Ok(())
}
