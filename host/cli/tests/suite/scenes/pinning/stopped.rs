//! Firehose while the host is stopped.

use std::time::Duration;

use hydrant::{Cause, Job, Result, within};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::locks::{Meter, budget, stop};
use super::paged::{Kind, Paged, page};
use super::passing;
use crate::data::{assert_same, await_bytes, cause, load, pattern};
use crate::processes::{self, all_threads_are_stopped};
use crate::support::Process;

programs![an_engine_moves_alone, only_a_miss_needs_the_host];

pub fn trials() -> Vec<Trial> {
    let layouts = [
        "--link udp --progress engine",
        "--link dpdk --progress inline,engine",
        "--link udp --progress inline,firmware",
        "--link dpdk --progress engine --fault loss=0.1,dup=0.05,reorder=0.1",
    ];
    let options = "--pinning firehose,strict --pin-budget 256K";
    let programs = ["an_engine_moves_alone", "only_a_miss_needs_the_host"];
    programs.into_iter().flat_map(|program| passing(program, 2, options, &layouts)).collect()
}

/// Rank 0 gets rank 1's process, once that needs nothing more from it before a barrier.
fn target(job: &Job) -> Result<Option<Process>> {
    let (process, ready) = (processes::ranks(job)?.pop(), job.attach::<u8>(1)?);
    if job.rank() == 1 {
        return job.write(ready.at(0, 0), 1).map(|()| None);
    }
    job.wait_until(|| ready.local()[0].get() == 1).map(|()| process)
}

fn an_engine_moves_alone(job: &Job) -> Result<()> {
    let len = 4 * budget();
    let (bytes, data) = (Paged::<u8>::new(job, Kind::Segment, len)?, pattern(&[1], len));
    let meter = Meter::new(processes::ranks(job)?);
    if let Some(host) = target(job)? {
        stop(&host);
        assert_eq!((meter.total(), job.counters()?.firehose_moves), (0, 0));
        for pages in 1..=5 {
            assert_eq!(job.fetch_add(bytes.at(1, 2 * pages * page()).cast::<u64>(), 1)?, 0);
            assert_eq!(meter.in_engines(), pages * page());
        }
        assert_eq!(job.counters()?.firehose_moves, 5);
        job.put(bytes.at(1, 0), &data)?;
        assert_same(&job.start_get(bytes.at(1, 0), vec![0; len])?.wait()?, &data, "what was put");
        assert_eq!((meter.in_hosts(), meter.in_engines()), (0, budget()));
        assert!(all_threads_are_stopped(&host));
        host.signal(Signal::CONT);
    }
    job.barrier()?;
    if job.rank() == 1 {
        let counters = job.counters()?;
        assert!(counters.pins as usize >= len / page());
        assert_eq!((counters.pins - counters.unpins) as usize * page(), budget());
        assert_same(&bytes.to_vec(), &data, "what is here");
    }
    bytes.delete()
}

fn only_a_miss_needs_the_host(job: &Job) -> Result<()> {
    let (hot, far) = (4 * page(), 8 * page());
    let (bytes, late) = (Paged::<u8>::new(job, Kind::Exposed, 4 * far)?, pattern(&[99], far));
    let meter = Meter::new(processes::ranks(job)?);
    let Some(host) = target(job)? else {
        await_bytes(job, &bytes.local()[2 * far..], &late)?;
        job.barrier()?;
        assert_eq!(load(&bytes.local()[far..][..1]), [42]);
        return bytes.delete();
    };
    let hit = |round: u32| -> Result<()> {
        let (data, at) = (pattern(&[round], hot), bytes.at(1, 0));
        job.put(at, &data)?;
        assert_same(&job.start_get(at, vec![0; hot])?.wait()?, &data, "a hit");
        job.fetch_add(at.cast::<u64>(), 1).map(drop)
    };
    hit(0)?;
    stop(&host);
    let moves = job.counters()?.firehose_moves;
    (1..10).try_for_each(hit)?;
    assert_eq!(job.counters()?.firehose_moves, moves);

    let miss = job.start_put(bytes.at(1, far), vec![42])?;
    (10..20).try_for_each(hit)?;
    let (mut from, mut into, brief) = (late.clone(), vec![1; page()], Duration::from_millis(20));
    assert_eq!(cause(within(brief, || job.put(bytes.at(1, 2 * far), &from))), Cause::Timeout);
    assert_eq!(cause(within(brief, || job.get(bytes.at(1, 3 * far), &mut into))), Cause::Timeout);
    from.fill(0);
    assert!(!miss.test()? && all_threads_are_stopped(&host), "a miss finished without its host");
    assert_eq!((meter.in_hosts(), meter.in_engines()), (hot, 0));

    host.signal(Signal::CONT);
    miss.wait()?;
    job.barrier()?;
    assert_eq!(job.read(bytes.at(1, 3 * far))?, 0);
    assert_same(&into, &vec![1; page()], "the buffer of an abandoned get");
    assert!(meter.in_hosts() > hot + far);
    bytes.delete()
}
