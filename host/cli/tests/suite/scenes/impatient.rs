//! What `within` and `immediate` promise, against a rank that is stopped.

use std::hint::black_box;
use std::time::Duration;

use hydrant::{Cause, Job, MAX_MEDIUM, Notice, Op, Result, immediate, within};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::{PAIRS, passing};
use crate::data::{KIB, assert_same, await_bytes, cause, load, pattern};
use crate::launch::announce;
use crate::processes::{self, is_stopped};

programs![
    operations_time_out,
    only_earlier_parts_take_effect,
    operations_are_declined,
    sends_are_declined,
    a_stop_at_any_moment_times_out
];

const BRIEF: Duration = Duration::from_millis(20);

pub fn trials() -> Vec<Trial> {
    // Only where the target's own process runs its core does stopping it hold an operation up.
    let held_up = [
        "--link udp --progress inline",
        "--link udp --progress thread",
        "--link udp --progress engine,inline",
        "--link dpdk --progress inline",
        "--link dpdk --progress thread",
        "--link dpdk --progress engine,thread",
        "--link udp --progress thread --fault loss=0.1,dup=0.05,reorder=0.1",
    ];
    let mut trials = passing("operations_time_out", 2, &held_up);
    trials.extend(passing("only_earlier_parts_take_effect", 2, &held_up));
    trials.extend(passing("operations_are_declined", 2, &held_up));
    trials.extend(passing("sends_are_declined", 2, PAIRS));
    // Its target is stopped with one of the provider's locks held, now and then.
    let locking = ["--link ofi --ofi-provider shm --progress inline"];
    trials.extend(passing("a_stop_at_any_moment_times_out", 2, &locking));
    trials
}

/// Rank 0 runs `work` while rank 1 is stopped. *Collective.*
fn while_stopped(job: &Job, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (target, resumed) = (&processes::ranks(job)?[1], job.attach::<u32>(1)?);
    if job.rank() == 1 {
        return job.wait_until(|| resumed.local()[0].get() == 1);
    }
    target.signal(Signal::STOP);
    job.wait_until(|| is_stopped(target))?;
    work()?;
    announce(job, "the target's return");
    target.signal(Signal::CONT);
    job.write(resumed.at(1, 0), 1)
}

#[track_caller]
fn times_out<R>(call: impl FnOnce() -> Result<R>) {
    assert_eq!(cause(within(BRIEF, call)), Cause::Timeout);
}

fn operations_time_out(job: &Job) -> Result<()> {
    const LEN: usize = 70 * KIB;
    const NOTICE: Notice = Notice { slot: 1, value: 1 };
    let (bytes, words) = (job.attach::<u8>(4 * LEN)?, job.attach::<u64>(2)?);
    let (all, counter, group) = (pattern(&[], 4 * LEN), words.at(1, 0), job.group()?);
    words.local()[1].set(77);
    let (mut data, mut got, mut earlier) = (all.clone(), [[5]; 3], 5);
    let mut kept = None;
    while_stopped(job, || {
        let part = |index: usize| (bytes.at(1, index * LEN), &data[index * LEN..][..LEN]);
        times_out(|| job.put(part(0).0, part(0).1));
        times_out(|| job.scope(|scope| scope.put(part(1).0, part(1).1)));
        within(BRIEF, || group.put_now(part(2).0, part(2).1))?;
        times_out(|| job.start_put(part(3).0, part(3).1.to_vec())?.wait());
        black_box(&mut data).fill(0);

        let [first, second, third] = &mut got;
        times_out(|| job.get(counter + 1, first));
        times_out(|| job.scope(|scope| scope.get_notify(counter + 1, second, NOTICE)));
        times_out(|| job.scope(|scope| scope.split()?.get(counter + 1, third)));
        times_out(|| job.fetch_add(counter, 1));
        times_out(|| job.update(counter, Op::Add(10)));
        times_out(|| job.scope(|scope| scope.fetch(counter, Op::Add(100), &mut earlier)));

        group.update(counter, Op::Add(1000))?;
        let get = kept.insert(job.start_get(counter + 1, vec![0])?);
        let mut events = [Some(group.event()), Some(get.event())];
        times_out(|| group.wait());
        times_out(|| get.event().wait());
        times_out(|| job.wait_some(&mut events));
        times_out(|| job.wait_all(&mut events));
        assert_eq!((job.test_some(&mut events)?, job.test_all(&mut events)?), (0, false));
        assert!(!group.test()? && !get.test()? && events.iter().all(Option::is_some));

        // A split holds up its parent only once it is dropped.
        let parent = job.group()?;
        let split = parent.split()?;
        split.update(counter, Op::Add(10_000))?;
        parent.wait()?;
        drop(split);
        times_out(|| parent.wait());
        Ok(())
    })?;
    group.wait()?;
    if let Some(get) = kept {
        assert_eq!(get.wait()?, [77]);
    } else {
        await_bytes(job, bytes.local(), &all)?;
        job.wait_until(|| words.local()[0].get() >= 11_111)?;
    }
    job.barrier()?;
    assert_eq!(job.read(counter)?, 11_111);
    assert_eq!(black_box((&got, &earlier)), (&[[5]; 3], &5), "a late result was stored");
    assert_eq!(job.test_notice(0..2)?, None, "a get that was thrown away was announced");
    Ok(())
}

fn a_stop_at_any_moment_times_out(job: &Job) -> Result<()> {
    const LEN: usize = 4 * KIB;
    let (target, bytes) = (&processes::ranks(job)?[1], job.attach::<u8>(LEN)?);
    let (group, data) = (job.group()?, pattern(&[], LEN));
    for round in (0..100).filter(|_| job.rank() == 0) {
        (0..=round % 32).try_for_each(|_| group.put_now(bytes.at(1, 0), &data))?;
        group.test()?;
        target.signal(Signal::STOP);
        job.wait_until(|| is_stopped(target))?;
        times_out(|| job.put(bytes.at(1, 0), &data));
        target.signal(Signal::CONT);
        job.put(bytes.at(1, 0), &data)?;
        group.wait()?;
    }
    job.barrier()
}

/// The list has more pieces than all the queues on the way hold.
fn only_earlier_parts_take_effect(job: &Job) -> Result<()> {
    const PIECES: usize = 500_000;
    let (words, group) = (job.attach::<u32>(2 * PIECES)?, job.group()?);
    while_stopped(job, || {
        let starts = Vec::from_iter((0..PIECES).map(|index| words.at(1, 2 * index)));
        times_out(|| group.put_indexed(&starts, 1, vec![1; PIECES].leak()));
        Ok(())
    })?;
    group.wait()?;
    job.barrier()?;
    if job.rank() == 1 {
        let found = words.to_vec();
        let landed = found.iter().step_by(2).take_while(|&&word| word == 1).count();
        assert!((1..PIECES).contains(&landed), "{landed} pieces landed");
        assert_eq!(found.iter().sum::<u32>(), landed as u32, "a later piece landed");
    }
    Ok(())
}

/// Calls `start` with 1, 2 and so on until it is declined. Returns how many were not.
fn until_declined(mut start: impl FnMut(u32) -> Result<()>) -> u32 {
    let declined = |number: &u32| match start(*number) {
        Ok(()) => false,
        Err(error) if *error.cause() == Cause::Declined => true,
        Err(error) => panic!("{error}"),
    };
    (1..10_000_000).find(declined).expect("no queue filled") - 1
}

/// For a call that waits for its target if it does find room.
fn started(call: impl FnOnce() -> Result<()>) -> Result<()> {
    within(BRIEF, call).or_else(|it| if *it.cause() == Cause::Timeout { Ok(()) } else { Err(it) })
}

fn operations_are_declined(job: &Job) -> Result<()> {
    let (words, queue) = (job.attach::<u32>(8)?, job.queue(usize::MAX)?);
    let (at, mut added, mut refused) = (words.at(1, 0), 0, [0; 3]);
    while_stopped(job, || {
        added = until_declined(|_| within(BRIEF, || queue.update(at, Op::Add(1))));
        immediate(|| {
            added += until_declined(|_| queue.update(at, Op::Add(1)));
            assert_eq!(queue.queued(), added as usize, "a declined call took a place");
            // Reads have room of their own.
            until_declined(|_| job.start_get(at, vec![0]).map(drop));
            added += until_declined(|_| started(|| job.fetch_add(at, 1).map(drop)));
            refused = [
                until_declined(|number| queue.write(at + 1, number)),
                until_declined(|number| queue.put_now(at + 2, &[number])),
                until_declined(|number| started(|| job.write(at + 3, number))),
            ]
            .map(|taken| taken + 1);
            until_declined(|_| job.start_put(at + 4, vec![1]).map(drop));
            until_declined(|_| queue.copy(at, words.at(0, 0), 1));
            until_declined(|_| queue.notify(1, Notice { slot: 0, value: 1 }));
        });
        Ok(())
    })?;
    if job.rank() == 0 {
        queue.wait()?;
        job.wait_until(|| job.read(at).unwrap() >= added)?;
        let found = job.read(at.cast::<[u32; 4]>())?;
        assert_eq!(found[0], added);
        assert!((0..3).all(|index| found[index + 1] < refused[index]), "{found:?} {refused:?}");
    }
    job.barrier()
}

fn sends_are_declined(job: &Job) -> Result<()> {
    const LARGE: usize = MAX_MEDIUM / 4 + 1;
    let (words, counts) = (job.attach::<u32>(2 + LARGE)?, job.attach::<u32>(2)?);
    let own = counts.clone();
    let count = job.on_request(move |_| own.local()[0].set(own.local()[0].get() + 1))?;
    let ignore = job.on_request(|_| {})?;
    let (at, mut sent, mut refused, mut letters) = (words.at(1, 0), 0, [0; 3], Vec::new());
    while_stopped(job, || {
        until_declined(|_| immediate(|| job.start_send(1, &[1]).map(|it| letters.push(it))));
        times_out(|| letters[0].wait());
        assert_eq!(cause(within(BRIEF, || job.send(1, &[2]))), Cause::Declined);

        let medium = || job.request_medium(1, count, &[], &[0u8; MAX_MEDIUM]);
        sent = until_declined(|_| within(BRIEF, medium));
        immediate(|| {
            sent += until_declined(|_| medium());
            sent += until_declined(|_| job.request_short(1, count, &[]));
            sent += until_declined(|_| job.prepare_medium(1, 0, 0)?.commit(count, &[], 0));
            let large = |number| job.request_long(at + 2, ignore, &[], &[number; LARGE]);
            let taken = [
                until_declined(|number| job.request_long(at, count, &[], &[number])),
                until_declined(|number| {
                    let mut draft = job.prepare_long(at + 1, 0, 4)?;
                    draft.payload().copy_from_slice(&number.to_ne_bytes());
                    draft.commit(count, &[], 4)
                }),
                until_declined(|number| started(|| large(number))),
            ];
            (sent, refused) = (sent + taken[0] + taken[1], taken.map(|it| it + 1));
        });
        Ok(())
    })?;
    if job.rank() == 0 {
        job.write(counts.at(1, 1), letters.len() as u32)?;
        letters.iter().try_for_each(|letter| letter.wait())?;
        job.wait_until(|| job.read(counts.at(1, 0)).unwrap() >= sent)?;
        assert_eq!(job.read(counts.at(1, 0))?, sent);
        let found = job.read(at.cast::<[u32; 3]>())?;
        assert!((0..3).all(|index| found[index] < refused[index]), "{found:?} {refused:?}");
    } else {
        job.wait_until(|| counts.local()[1].get() > 0)?;
        for _ in 0..load(counts.local())[1] {
            let mut letter = [0];
            job.receive(&mut letter)?;
            assert_same(&letter, &[1], "a passive message");
        }
        times_out(|| job.receive(&mut [0]));
    }
    job.barrier()
}
