//! No data path allocates, in a rank or in an engine, not even the first time.

use std::env;

use hydrant::{Job, MAX_MEDIUM, Op, RequestHandler, Result, Segment};
use libtest_mimic::Trial;

use super::PAIRS;
use crate::data::{Checklist, KIB, MIB, next};
use crate::launch::Launch;
use crate::{allocator, processes};

programs![no_allocation, no_allocation_with_engines];

const MESSAGES: u32 = 600;

pub fn trials() -> Vec<Trial> {
    let lossy = ["udp", "dpdk"].map(|link| {
        format!("--link {link} --progress inline,engine --fault loss=0.1,dup=0.1,corrupt=0.02")
    });
    let trial = |options: &str| {
        let program =
            if options.contains("engine") { "no_allocation_with_engines" } else { "no_allocation" };
        Launch::new(2, options).trial("no_allocation", move |launch| {
            launch.check(launch.command(env::current_exe()?, program))
        })
    };
    PAIRS.iter().copied().chain(lossy.iter().map(String::as_str)).map(trial).collect()
}

fn no_allocation_with_engines(job: &Job) -> Result<()> {
    let engines = processes::engines();
    assert!(!engines.is_empty());
    let counts = || Vec::from_iter(engines.iter().map(processes::id).map(allocator::count_of));
    // An engine sets up its cores after the ranks have joined, and before it carries this.
    job.barrier()?;
    let before = counts();
    assert!(!before.contains(&0), "an engine is not counting");
    job.barrier()?;
    no_allocation(job)?;
    assert_eq!(counts(), before, "an engine allocated");
    job.barrier()?;
    Ok(())
}

fn no_allocation(job: &Job) -> Result<()> {
    let (bytes, replies) = (job.attach::<u8>(10 * MIB)?, Checklist::new(job, MESSAGES as usize));
    let (list, parts) = (replies.clone(), bytes.clone());
    let pong = job.on_reply(move |reply| list.tick(reply.source(), reply.args()[0]))?;
    let ping = job.on_request(move |request| {
        let (args, back) = (request.args(), parts.at(request.source(), 0));
        match args[0] / 4 % 3 {
            0 => request.reply_short(pong, args).unwrap(),
            1 => request.reply_medium(pong, args, &[1u8; MAX_MEDIUM]).unwrap(),
            _ => request.reply_long(pong, args, back, &[1; 100]).unwrap(),
        }
    })?;
    let at_first = allocator::count();
    let (mut buffer, mut results) = (vec![1; 5 * MIB], vec![0; 20_000]);
    let before = allocator::count();
    assert!(before > at_first, "the allocator is not counting");

    one_sided(job, &bytes, &mut buffer, &mut results)?;
    let to = bytes.at(next(job), 0);
    buffer = job.start_put(to, buffer)?.wait()?;
    buffer = job.start_get(to, buffer)?.wait()?;
    messages(job, &bytes, ping, &buffer)?;
    job.wait_until(|| replies.count() == MESSAGES as usize)?;
    job.poll()?;
    job.barrier()?;
    assert_eq!(allocator::count() - before, 0, "the rank allocated");
    Ok(())
}

fn one_sided(job: &Job, bytes: &Segment<u8>, buffer: &mut [u8], results: &mut [u64]) -> Result<()> {
    let own = bytes.at(job.rank(), 5 * MIB);
    for at in [bytes.at(job.rank(), 0), bytes.at(next(job), 0)] {
        for len in [0, 8, 513, 100 * KIB] {
            job.put(at, &buffer[..len])?;
            job.get(at, &mut buffer[..len])?;
            job.copy(own, at, len)?;
            job.copy(at, own, len)?;
        }
        job.fetch_add(at.cast(), 1u64)?;
        job.compare_swap(at.cast(), 1u64, 2)?;
        job.scope(|scope| {
            for (result, into) in results.iter_mut().zip(buffer.chunks_mut(16)) {
                scope.write(at, 1)?;
                scope.get(at, into)?;
                scope.fetch(at.cast(), Op::Add(1), result)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn messages(job: &Job, bytes: &Segment<u8>, ping: RequestHandler, buffer: &[u8]) -> Result<()> {
    (0..MESSAGES).try_for_each(|number| {
        let to = if number % 5 == 0 { job.rank() } else { next(job) };
        match number % 4 {
            0 => job.request_short(to, ping, &[number]),
            1 => job.request_medium(to, ping, &[number], &buffer[..MAX_MEDIUM]),
            2 => job.request_long(bytes.at(to, 0), ping, &[number], &buffer[..100]),
            _ => job.request_long(bytes.at(to, 0), ping, &[number], &buffer[..MAX_MEDIUM + 1]),
        }
    })
}
