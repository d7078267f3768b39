//! What a job takes from its machine: CPU when idle, time to attach, and memory.

use std::time::{Duration, Instant};
use std::{fs, thread};

use hydrant::MAX_MEDIUM;
use rustix::process::getpid;

use super::Length::{Once, OncePerJob};
use super::context::Context;
use super::link::TALLY;
use super::pattern::{expect, place};
use super::{Trial, crew};
use crate::Result;
use crate::unit::Unit;

pub const IDLE: Trial = Trial { name: "idle", unit: Unit::Cores, length: Once, run: idle };
pub const ATTACH: Trial =
    Trial { name: "attach", unit: Unit::Seconds, length: OncePerJob, run: attach };
pub const FLOOD: Trial =
    Trial { name: "flood", unit: Unit::Bytes, length: OncePerJob, run: flood::<1> };
pub const LONG_FLOOD: Trial = Trial { name: "long-flood", run: flood::<5>, ..FLOOD };
pub(super) const ALL: &[Trial] = &[IDLE, ATTACH, FLOOD, LONG_FLOOD];

/// Long enough for every waiter to be done with spinning and yielding.
const SETTLE: Duration = Duration::from_millis(100);
const WATCH: Duration = Duration::from_millis(500);
const HUGE: usize = 8 << 30;
const FLOODING: Duration = Duration::from_millis(300);
const DEAF: Duration = Duration::from_millis(50);

/// The others wait in a barrier for rank 0, which sleeps and counts every process's CPU time.
fn idle(context: &mut Context, _: u64) -> Result<f64> {
    let mut share = 0.0;
    context.meet()?;
    if context.leads() {
        // Only this thread, which measures, is left out: its progress thread counts.
        let processes = [crew::others()?, crew::launcher()?, vec![getpid()]].concat();
        thread::sleep(SETTLE);
        let (before, began) = (crew::cpu_seconds(&processes)?, Instant::now());
        thread::sleep(WATCH);
        share = (crew::cpu_seconds(&processes)? - before) / began.elapsed().as_secs_f64();
    }
    context.job.barrier()?;
    Ok(share)
}

/// The segment is all on rank 1, so that the machine needs room for only one.
fn attach(context: &mut Context, _: u64) -> Result<f64> {
    let job = &context.job;
    context.meet()?;
    let began = Instant::now();
    let segment = job.attach::<u8>(if job.rank() == 1 { HUGE } else { 0 })?;
    let seconds = began.elapsed().as_secs_f64();
    if context.leads() {
        job.write(segment.at(1, HUGE - 1), 1)?;
        expect(job.read(segment.at(1, HUGE - 1))?.into(), 1)?;
    }
    Ok(seconds)
}

/// Both ranks send all they can, and rank 1 is deaf at first so that every queue fills.
///
/// It gives the higher of their peaks, which include the 32 KiB of each segment that is touched.
fn flood<const TIMES: u32>(context: &mut Context, _: u64) -> Result<f64> {
    let (job, echo) = (&context.job, context.handlers.echo);
    let (other, payload, mut sent) = (u32::from(context.leads()), [1u8; MAX_MEDIUM], 0);
    TALLY.reset();
    context.meet()?;
    if !context.leads() {
        thread::sleep(DEAF);
    }
    let began = Instant::now();
    job.scope(|group| {
        while began.elapsed() < TIMES * FLOODING {
            job.request_medium(other, echo, &[sent as u32], &payload)?;
            job.request_short(other, echo, &[sent as u32 + 1])?;
            group.write(context.segment.at(other, place(sent)), sent)?;
            sent += 2;
        }
        Ok(())
    })?;
    job.wait_until(|| TALLY.messages() >= sent)?;
    TALLY.check(sent)?;
    context.gather()?;
    context.own().note.set(peak_resident_bytes()?);
    context.meet()?;
    Ok(context.own().note.get().max(context.partner().note.get()) as f64)
}

fn peak_resident_bytes() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.ok_or("the kernel reports no VmHWM")?.trim().parse::<u64>()? << 10)
}
