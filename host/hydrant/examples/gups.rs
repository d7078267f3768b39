//! HPCC RandomAccess: every rank xors a stream of random numbers into a table that all share.
//!
//! `hydrant run -n 4 -- target/release/examples/gups [LOG2_WORDS]`

mod common;

use std::process::ExitCode;
use std::time::Instant;

use common::{Result, Size, share};
use hydrant::{Job, Op};

const UPDATES_PER_WORD: usize = 4;
/// The benchmark's rules let a rank have this many updates under way.
const LOOK_AHEAD: usize = 1024;
/// x² + x + 1: the stream is the powers of x, modulo x⁶⁴ plus this.
const POLYNOMIAL: u64 = 7;

fn main() -> ExitCode {
    common::main([Size { name: "LOG2_WORDS", default: 22, allowed: 0..=40 }], run)
}

fn run([log2_words]: [usize; 1]) -> Result<()> {
    let job = Job::join()?;
    let (words, ranks) = (1usize << log2_words, job.ranks() as usize);
    let updates = UPDATES_PER_WORD * words;

    // Each word starts as its own index. The last ranks' parts may be short, or empty.
    let part = words.div_ceil(ranks);
    let first = part * job.rank() as usize;
    let own = first.min(words)..(first + part).min(words);
    let table = job.attach::<u64>(own.len())?;
    table.local().iter().zip(own.clone()).for_each(|(word, index)| word.set(index as u64));
    let index_of = |random: u64| random as usize & (words - 1);

    let turns = share(updates, job.rank(), job.ranks());
    let mut randoms = stream(jump(turns.start)).take(turns.len());
    job.barrier()?;
    let began = Instant::now();
    for _ in turns.step_by(LOOK_AHEAD) {
        job.scope(|group| {
            randoms.by_ref().take(LOOK_AHEAD).try_for_each(|random| {
                let index = index_of(random);
                group.update(table.at((index / part) as u32, index % part), Op::Xor(random))
            })
        })?;
    }
    job.barrier()?;
    let seconds = began.elapsed().as_secs_f64();

    // The replay takes the whole stream step by step, so it checks the jumps too.
    let mut expected = Vec::from_iter(own.clone().map(|index| index as u64));
    for random in stream(1).take(updates).filter(|&random| own.contains(&index_of(random))) {
        expected[index_of(random) - own.start] ^= random;
    }
    let wrong = table.local().iter().zip(expected).filter(|(word, it)| word.get() != *it).count();
    let total = job.attach::<u64>(1)?.at(0, 0);
    job.update(total, Op::Add(wrong as u64))?;
    job.barrier()?;
    let errors = job.read(total)?;

    if job.rank() == 0 {
        let gups = updates as f64 / seconds / 1e9;
        println!("{updates} updates of {words} words: {gups:.6} GUP/s, {errors} errors");
    }
    job.finish()?;
    if errors == 0 { Ok(()) } else { Err(format!("{errors} words are wrong").into()) }
}

/// Multiplies by x, which is one step of the shift register.
fn step(random: u64) -> u64 {
    (random << 1) ^ ((random >> 63) * POLYNOMIAL)
}

/// The numbers that follow `seed`.
fn stream(seed: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(step(seed)), |&random| Some(step(random)))
}

/// Where the stream is after `steps`: x to that power, by repeated squaring.
fn jump(steps: usize) -> u64 {
    (0..usize::BITS).rev().fold(1, |power, bit| {
        let squared = (0..64).rev().fold(0, |sum, term| step(sum) ^ ((power >> term & 1) * power));
        if steps >> bit & 1 == 1 { step(squared) } else { squared }
    })
}
