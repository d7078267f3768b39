//! The ranks. Each says its number and its process id when it is ready, and rank 0 holds the job up
//! until its input is closed.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;

use hydrant::{InPlace, Job, Notice, Operator, Result, SegmentOptions};

pub const REQUESTS: u32 = 25;

fn ready(job: &Job) {
    println!("{} {}", job.rank(), std::process::id());
}

fn hold(job: &Job) {
    if job.rank() == 0 {
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
    }
}

/// Rank 0 does `work` again and again while it holds the job up.
fn hold_while(job: &Job, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let is_over = AtomicBool::new(false);
    thread::scope(|threads| {
        threads.spawn(|| {
            hold(job);
            is_over.store(true, Relaxed);
        });
        while job.rank() == 0 && !is_over.load(Relaxed) {
            work()?;
        }
        Ok(())
    })
}

pub fn play(name: &str) -> Result<()> {
    if name == "late" {
        let rank = std::env::var("HYDRANT_RANK").unwrap();
        println!("{rank} {}", std::process::id());
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
    }
    let job = Job::join()?;
    match name {
        "late" => Ok(()),
        "barrier" => stuck(&job, || job.barrier()),
        "allreduce" => stuck(&job, || job.world().all_reduce(InPlace, &mut [1u64], Operator::Sum)),
        "polling" => {
            ready(&job);
            hold_while(&job, || job.poll())
        }
        "put" => put(&job),
        "flood" => flood(&job),
        "cycle" => {
            ready(&job);
            job.send(1 - job.rank(), b"neither receives")
        }
        "threads" => threads(&job),
        "chatter" => chatter(&job),
        "paged" => paged(&job),
        "assorted" => assorted(&job),
        _ => unreachable!("{name}"),
    }?;
    job.finish()
}

fn stuck(job: &Job, call: impl FnOnce() -> Result<()>) -> Result<()> {
    ready(job);
    hold(job);
    call()
}

fn put(job: &Job) -> Result<()> {
    let cells = job.attach::<u8>(1)?;
    ready(job);
    io::stdin().read_line(&mut String::new()).unwrap();
    if job.rank() == 0 { job.write(cells.at(2, 0), 1) } else { Ok(()) }
}

fn flood(job: &Job) -> Result<()> {
    let (ignore, has_started) = (job.on_request(|_| {})?, job.attach::<u8>(1)?);
    if job.rank() == 0 {
        job.write(has_started.at(1, 0), 1)?;
        return stuck(job, || Ok(()));
    }
    job.wait_until(|| has_started.local()[0].get() == 1)?;
    stuck(job, || (0..20_000).try_for_each(|_| job.request_short(0, ignore, &[])))
}

fn threads(job: &Job) -> Result<()> {
    ready(job);
    hold(job);
    if job.rank() == 0 {
        let notice = |slot| Notice { slot, value: 1 };
        return job.scope(|group| (3..6).try_for_each(|slot| group.notify(1, notice(slot))));
    }
    thread::scope(|threads| {
        (3..6)
            .for_each(|slot| drop(threads.spawn(move || job.wait_notice(slot..slot + 1).unwrap())));
    });
    Ok(())
}

/// Rank 0 sends rank 1 so many requests to handler 0, and then no end of them to handler 1.
fn chatter(job: &Job) -> Result<()> {
    let answers = Arc::new(AtomicU32::new(0));
    let counted = answers.clone();
    let answer = job.on_reply(move |_| _ = counted.fetch_add(1, Relaxed))?;
    let first = job.on_request(|_| {})?;
    let echo = job.on_request(move |request| request.reply_short(answer, &[]).unwrap())?;
    if job.rank() == 0 {
        (0..REQUESTS).try_for_each(|_| job.request_short(1, first, &[]))?;
    }
    ready(job);
    hold_while(job, || {
        let before = answers.load(Relaxed);
        job.request_short(1, echo, &[])?;
        job.wait_until(|| answers.load(Relaxed) != before)
    })
}

fn paged(job: &Job) -> Result<()> {
    let cells = job.share(&job.create::<u64>(8, &SegmentOptions::new().paged())?)?;
    ready(job);
    hold_while(job, || job.write(cells.at(1, 0), 7))
}

/// Each rank does a little of everything to the next.
fn assorted(job: &Job) -> Result<()> {
    let (next, answers) = ((job.rank() + 1) % job.ranks(), Arc::new(AtomicU32::new(0)));
    let counted = answers.clone();
    let answer = job.on_reply(move |_| _ = counted.fetch_add(1, Relaxed))?;
    let echo = job.on_request(move |request| request.reply_short(answer, &[]).unwrap())?;
    let cells = job.attach::<u8>(4096)?;
    // More than one batch of marks.
    (0..20 * REQUESTS).try_for_each(|_| job.request_medium(next, echo, &[], &[0u8; 24]))?;
    job.wait_until(|| answers.load(Relaxed) == 20 * REQUESTS)?;
    job.put(cells.at(next, 0), &[1; 4096])?;
    job.scope(|group| {
        group.write(cells.at(next, 0), 2)?;
        group.put_notify(cells.at(next, 1), &[3; 2], Notice { slot: 0, value: 1 })
    })?;
    job.wait_notice(0..1)?;
    job.world().all_reduce(InPlace, &mut [1u64], Operator::Sum)
}
