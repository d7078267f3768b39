//! The test of offload: calls to a rank that has had SIGSTOP.

use std::time::Duration;

use hydrant::offload::{Grants, MAX_BYTES, Trap};
use hydrant::{Cause, Job, Rank, Result, within};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::kit::{Kit, trap};
use super::passing::Router;
use super::trial;
use super::twins::{Add, Deed, Echo, Misbehave, Poke};
use crate::data::{assert_same, cause, pattern};
use crate::processes::{self, is_asleep, is_stopped};

cases![its_engine_serves, passed_calls_wait_for_it, without_an_engine_calls_time_out];

const TARGET: Rank = 1;

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for kit in ["native", "-O2"] {
        for options in [
            "--link shm --progress engine",
            "--link udp --progress inline,engine,thread FAULTS",
            "--link dpdk --progress engine",
            "--link udp --progress inline,firmware,engine",
        ] {
            trials.push(trial(3, options, kit, "its_engine_serves passed_calls_wait_for_it"));
        }
    }
    for (kit, options) in
        [("native", "--link shm --progress inline"), ("-O2", "--link udp --progress engine,thread")]
    {
        trials.push(trial(2, options, kit, "without_an_engine"));
    }
    trials
}

/// Rank 0 does `work`, with the target stopped from before that until it calls its argument.
fn while_stopped(job: &Job, work: impl FnOnce(&dyn Fn()) -> Result<()>) -> Result<()> {
    let target = &processes::ranks(job)?[TARGET as usize];
    let ready = job.attach::<u32>(1)?;
    job.fetch_add(ready.at(0, 0), 1)?;
    if job.rank() == 0 {
        job.wait_until(|| ready.local()[0].get() == job.ranks())?;
        target.signal(Signal::STOP);
        job.wait_until(|| processes::all_threads_are_stopped(target))?;
        work(&|| {
            assert!(is_stopped(target), "the target was running");
            target.signal(Signal::CONT);
        })?;
    }
    job.barrier()
}

fn its_engine_serves(job: &Job, kit: &Kit) -> Result<()> {
    let (count, bytes) = (job.attach::<u64>(1)?, job.attach::<u8>(MAX_BYTES)?);
    let (counting, data) = (Grants::new().write(&count), pattern(&[], MAX_BYTES));
    let add = kit.offload::<Add>(job, &counting)?;
    let misbehave = kit.offload::<Misbehave>(job, &counting)?;
    let echo = kit.offload::<Echo>(job, &Grants::new())?;
    let poke = kit.offload::<Poke>(job, &Grants::new().write(&bytes).notices(5..6))?;
    let router = Router::new(job, kit, 20)?;
    while_stopped(job, |resume| {
        for earlier in 0..50 {
            assert_eq!(job.call::<u64>(TARGET, add, &[0], &())?.value(), Some(earlier));
        }
        for (deed, expected) in [(Deed::Overrun, Trap::Access), (Deed::Loop, Trap::Budget)] {
            assert_eq!(
                trap(job.call::<u64>(TARGET, misbehave, &[deed as u32], &())),
                Some(expected)
            );
        }
        for to in [TARGET, 2] {
            let reply = job.call::<[u8; MAX_BYTES]>(to, echo, &[], &data[..])?;
            assert_same(reply.bytes(), &data, "an echo");
        }
        job.call::<()>(TARGET, poke, &[0, 0, 5, 9], &data[..])?;
        router.call(job, TARGET, 20)?;
        assert_eq!(router.answered.count(), 0);
        resume();
        job.wait_until(|| router.answered.count() == 10)
    })?;
    if job.rank() == TARGET {
        assert_eq!((count.to_vec(), job.reset_notice(5)?), (vec![52], 9));
        assert_same(&bytes.to_vec(), &data, "what the handler wrote");
    }
    Ok(())
}

/// Rank 2 passes on far more than the queues to the host hold. Rank 0 is served all the while.
fn passed_calls_wait_for_it(job: &Job, kit: &Kit) -> Result<()> {
    const CALLS: u32 = 8000;
    let (ranks, go) = (processes::ranks(job)?, job.attach::<u32>(1)?);
    let (router, echo) = (Router::new(job, kit, CALLS)?, kit.offload::<Echo>(job, &Grants::new())?);
    std::thread::scope(|scope| {
        let flood = (job.rank() == 2).then(|| {
            scope.spawn(|| {
                job.wait_until(|| go.local()[0].get() == 1)?;
                router.call(job, TARGET, CALLS)?;
                job.wait_until(|| router.answered.count() == CALLS as usize / 2)
            })
        });
        while_stopped(job, |resume| {
            job.write(go.at(2, 0), 1)?;
            let (mut served, mut stalled) = (0, 0);
            while stalled < 50 {
                assert_eq!(job.call::<u32>(TARGET, echo, &[], &stalled)?.value(), Some(stalled));
                job.wait_until(|| is_asleep(&ranks[2]))?;
                let now = job.read(router.calls.at(TARGET, 0))?;
                (served, stalled) = (now, if now == served && now > 100 { stalled + 1 } else { 0 });
            }
            assert!(served < CALLS.into(), "the flood filled no queue");
            resume();
            Ok(())
        })?;
        flood.map_or(Ok(()), |flood| flood.join().unwrap())
    })?;
    job.barrier()?;
    // A call that had to wait for room was not run again.
    assert_eq!(job.read(router.calls.at(TARGET, 0))?, CALLS.into());
    Ok(())
}

/// The control. The replies come late, and must not be taken for those of later calls.
fn without_an_engine_calls_time_out(job: &Job, kit: &Kit) -> Result<()> {
    let echo = kit.offload::<Echo>(job, &Grants::new())?;
    while_stopped(job, |resume| {
        let call = |byte: u8| job.call::<[u8; 2000]>(TARGET, echo, &[], &[byte; 2000]);
        for millis in [0, 1, 50] {
            assert_eq!(cause(within(Duration::from_millis(millis), || call(1))), Cause::Timeout);
        }
        let mut late = hydrant::offload::Reply::<u64>::default();
        let scoped = within(Duration::from_millis(1), || {
            job.scope(|group| group.call(TARGET, echo, &[], &7u64, &mut late))
        });
        assert_eq!(cause(scoped), Cause::Timeout);
        resume();
        for byte in 2..10 {
            assert_eq!(call(byte)?.value(), Some([byte; 2000]));
        }
        assert_eq!(std::hint::black_box(&late).bytes(), [], "a reply came after its scope");
        Ok(())
    })
}
