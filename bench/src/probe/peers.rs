//! What a peer costs a rank that never talks to it. The size is the ranks.

use std::hint::black_box;
use std::io::{self, Write};
use std::time::Instant;

use hydrant::Job;
use hydrant_core::message::Class;
use hydrant_core::shared::{Tallies, Word};
use hydrant_core::{
    Address, Atomic, Block, Config, Core, Fault, Limits, Link, Memory, Path, Pinning, Rank,
};

use super::{LIMIT, Probe, ranks};
use crate::pace::Pace;
use crate::programs::Programs;
use crate::unit::Unit;
use crate::{Result, cores, heap};

pub const HEAP: Probe = Probe { name: "peer-heap", unit: Unit::Bytes, run: heap_per_peer };
pub const CORE: Probe = Probe { name: "peer-core", unit: Unit::Bytes, run: core_per_peer };
pub const EMPTY_POLL: Probe = Probe { name: "empty-poll", unit: Unit::Seconds, run: empty_poll };
pub(super) const ALL: &[Probe] = &[HEAP, CORE, EMPTY_POLL];

/// For a core that is in no job.
const MOST_RANKS: u32 = 1 << 20;

/// The growth in `bytes` for each rank, from `few` ranks to one short of twice as many.
///
/// From a power of two, that leaves out the tables which grow with the logarithm.
fn slope(few: u32, bytes: impl Fn(u32) -> Result<f64>) -> Result<f64> {
    Ok((bytes(2 * few - 1)? - bytes(few)?) / f64::from(few - 1))
}

/// In real jobs, so the core, the link and the host library all count.
fn heap_per_peer(size: usize) -> Result<f64> {
    let programs = Programs::find()?;
    slope(ranks(size, hydrant_boot::MAX_RANKS / 2)?, |ranks| {
        let job = programs.run(&format!("-n {ranks} --link udp --progress inline"));
        Ok(programs.start(job, "weighed-rank")?.finish(LIMIT)?.trim().parse()?)
    })
}

/// As a rank of such a job.
pub fn weigh() -> Result<()> {
    let job = Job::join()?;
    job.barrier()?;
    let bytes = heap::in_use();
    if job.rank() == 0 {
        writeln!(io::stdout(), "{bytes}")?;
    }
    Ok(job.finish()?)
}

fn config(ranks: u32) -> Config {
    let (path, pinning) = (Path { mtu: 1472, depth: 64, verifies: true }, Pinning::NONE);
    Config { rank: 0, ranks, key: 1, incarnation: 0, path, limits: Limits::HOST, pinning }
}

fn core_per_peer(size: usize) -> Result<f64> {
    slope(ranks(size, MOST_RANKS)?, |ranks| Ok(config(ranks).block_bytes() as f64))
}

/// A core alone, since no job has 4,096 ranks, and a link's own cost would flatter the ratio.
fn empty_poll(size: usize) -> Result<f64> {
    let config = config(ranks(size, MOST_RANKS)?);
    let (mut block, words) = (Box::new_uninit_slice(config.block_bytes()), [0; 2].map(Word::new));
    let mut core = Core::new(config, Block::new(&mut block), Tallies::new(&words))?;
    let (mut now, cpus) = (0, cores::allowed()?);
    let mut poll = |count| {
        let (began, mut found) = (Instant::now(), false);
        for _ in 0..count {
            now += 1;
            let core = black_box(&mut core);
            found |= core.waiting(Class::Request) + core.waiting(Class::Reply) > 0;
            found |= core.run_collectives(&mut (), &mut Nothing, now);
            core.transmit(&mut Nothing, &mut Nothing, now);
            found |= !core.is_dormant();
        }
        if found {
            Err("an empty poll found work".into())
        } else {
            Ok(began.elapsed().as_secs_f64())
        }
    };
    cores::pin(None, &cpus[..1])?;
    let cost = Pace::default().turn(|_, count| poll(count));
    cores::pin(None, &cpus).and(cost)
}

/// A link on which nothing arrives, and a memory with no segments.
struct Nothing;

impl Link for Nothing {
    fn stage(&mut self, to: Rank, _: usize) -> &mut [u8] {
        panic!("an empty poll sent a frame to rank {to}")
    }

    fn flush(&mut self) {}

    fn receive(&mut self, _: impl FnMut(&[u8])) -> usize {
        0
    }
}

impl Memory for Nothing {
    fn check(&self, _: Address, _: u64) -> Result<(), Fault> {
        Err(Fault::NoSegment)
    }

    fn read(&self, _: Address, _: &mut [u8]) -> Result<(), Fault> {
        Err(Fault::NoSegment)
    }

    fn write(&mut self, _: Address, _: &[u8]) -> Result<(), Fault> {
        Err(Fault::NoSegment)
    }

    fn atomic(&mut self, _: Address, _: Atomic) -> Result<u64, Fault> {
        Err(Fault::NoSegment)
    }
}
