//! Groups, what is split from them, queues, and the events of all three.

use std::mem;

use hydrant::{Cause, Job, Notice, Op, Result};

use crate::data::{KIB, assert_same, await_bytes, cause, load, next, pattern, previous, store};

cases![
    a_group_is_waited_for_again_and_again,
    a_dropped_group_goes_on,
    splits_are_waited_for_apart,
    a_scope_waits_for_dropped_and_forgotten_splits,
    a_queue_has_a_depth,
    a_view_reaches_its_range_alone,
    put_now_frees_its_source,
    a_local_event_frees_the_source,
    some_and_all,
    explicit_events_by_the_65535,
];

fn a_group_is_waited_for_again_and_again(job: &Job) -> Result<()> {
    let (at, group) = (job.attach::<u64>(2)?.at(next(job), 0), job.group()?);
    assert!(group.test()?, "an empty group is finished");
    for round in 1..=4 {
        group.write(at, round)?;
        (0..50).try_for_each(|_| group.update(at + 1, Op::Add(1)))?;
        if round % 2 == 0 {
            group.wait()?;
        } else {
            // Testing alone has to make progress.
            while !group.test()? {
                std::thread::yield_now();
            }
        }
        assert_eq!(job.read(at.cast::<[u64; 2]>())?, [round, 50 * round]);
    }
    Ok(())
}

fn a_view_reaches_its_range_alone(job: &Job) -> Result<()> {
    let (start, mut read) = (job.attach::<[u16; 3]>(6)?.at(next(job), 0), [[9; 3]; 4]);
    job.scope(|group| {
        assert!(matches!(cause(group.view(start + 3, 4)), Cause::OutOfBounds { .. }));
        assert!(matches!(cause(group.view(start, usize::MAX)), Cause::OutOfBounds { .. }));
        let view = group.view(start + 1, 4)?;
        assert_eq!(cause(view.write(4, [7; 3])), Cause::OutOfView { index: 4, len: 4 });
        (0..4).try_for_each(|index| view.write(index, [index as u16 + 1; 3]))?;
        group.wait()?;
        read.iter_mut().enumerate().try_for_each(|(index, into)| view.get(index, into))
    })?;
    assert_eq!(read, [1, 2, 3, 4].map(|it| [it; 3]));
    assert_eq!(job.read(start.cast::<[[u16; 3]; 6]>())?, [0, 1, 2, 3, 4, 0].map(|it| [it; 3]));

    let queue = job.queue(1)?;
    let view = queue.view(start, 1)?;
    view.write(0, [5; 3])?;
    assert_eq!(cause(view.write(0, [6; 3])), Cause::QueueFull);
    queue.wait()?;
    assert_eq!(job.read(start)?, [5; 3]);
    Ok(())
}

fn a_dropped_group_goes_on(job: &Job) -> Result<()> {
    let (bytes, group) = (job.attach::<u8>(5 * KIB)?, job.group()?);
    group.put_now(bytes.at(next(job), 0), &pattern(&[job.rank()], 5 * KIB))?;
    drop(group);
    await_bytes(job, bytes.local(), &pattern(&[previous(job)], 5 * KIB))
}

fn splits_are_waited_for_apart(job: &Job) -> Result<()> {
    let (words, to) = (job.attach::<u64>(22)?, next(job));
    job.scope(|scope| {
        let (event, region) = (scope.split()?, scope.split()?);
        event.write(words.at(to, 0), 1)?;
        (1..21).try_for_each(|index| region.write(words.at(to, index), 2))?;
        scope.write(words.at(to, 21), 3)?;
        region.wait()?;
        assert_eq!(job.read(words.at(to, 1).cast::<[u64; 20]>())?, [2; 20]);
        event.event().wait()?;
        assert!(event.event().peek()? && event.event().test()?, "an event stays happened");
        assert_eq!(job.read(words.at(to, 0))?, 1);
        Ok(())
    })?;
    assert_eq!(job.read(words.at(to, 21))?, 3);
    Ok(())
}

fn a_scope_waits_for_dropped_and_forgotten_splits(job: &Job) -> Result<()> {
    let (len, to) = (20 * KIB, next(job));
    let bytes = job.attach::<u8>(len)?;
    store(bytes.local(), &pattern(&[job.rank()], len));
    job.barrier()?;
    for fates in [[false, false], [false, true], [true, false], [true, true]] {
        let mut got = vec![0; len];
        let (first, second) = got.split_at_mut(len / 2);
        job.scope(|scope| {
            let child = scope.split()?;
            child.get(bytes.at(to, 0), first)?;
            let grandchild = child.split()?;
            grandchild.get(bytes.at(to, len / 2), second)?;
            if fates[0] {
                mem::forget(grandchild)
            } else {
                drop(grandchild)
            }
            if fates[1] {
                mem::forget(child)
            } else {
                drop(child)
            }
            Ok(())
        })?;
        assert_same(&got, &pattern(&[to], len), format_args!("forgotten: {fates:?}"));
    }
    Ok(())
}

fn a_queue_has_a_depth(job: &Job) -> Result<()> {
    const NOTICE: Notice = Notice { slot: 900_000, value: 5 };
    let (at, queue) = (job.attach::<u64>(2)?.at(next(job), 0), job.queue(3)?);
    for round in 1..=2 {
        assert!(matches!(cause(queue.write(at + 2, 1)), Cause::OutOfBounds { .. }));
        assert_eq!(queue.queued(), 0, "a refused call took a place");
        queue.update(at, Op::Add(1))?;
        queue.put_notify(at + 1, &[7], NOTICE)?;
        queue.update(at, Op::Add(1))?;
        assert_eq!(cause(queue.update(at, Op::Add(100))), Cause::QueueFull);
        queue.event().wait()?;
        assert_eq!(queue.queued(), 3, "only the queue's own wait empties it");
        queue.wait()?;
        assert_eq!((queue.queued(), job.read(at)?), (0, 2 * round));
    }
    assert_eq!(cause(job.queue(0)?.write(at, 1)), Cause::QueueFull);
    job.barrier()?;
    assert_eq!(job.reset_notice(NOTICE.slot)?, NOTICE.value);
    Ok(())
}

/// The sizes lie around those at which it stops copying.
fn put_now_frees_its_source(job: &Job) -> Result<()> {
    let sizes = [0, 1, 512, 513, 64 * KIB, 64 * KIB + 1, 150 * KIB];
    let total = sizes.iter().sum();
    let (bytes, group) = (job.attach::<u8>(total)?, job.group()?);
    let (mut data, mut start) = (pattern(&[job.rank()], total), 0);
    for len in sizes {
        group.put_now(bytes.at(next(job), start), &data[start..][..len])?;
        data[start..][..len].fill(0);
        start += len;
    }
    std::hint::black_box(&data);
    group.wait()?;
    job.barrier()?;
    assert_same(&bytes.to_vec(), &pattern(&[previous(job)], total), "the puts");
    Ok(())
}

fn a_local_event_frees_the_source(job: &Job) -> Result<()> {
    let len = 100 * KIB;
    let (bytes, group) = (job.attach::<u8>(2 * len)?, job.group()?);
    store(bytes.local(), &pattern(&[job.rank()], len));
    group.copy(bytes.start(), bytes.at(next(job), len), len / 2)?;
    // What a dropped split has yet to read counts too.
    let half = len / 2;
    group.split()?.copy(bytes.start() + half, bytes.at(next(job), len + half), half)?;
    group.local_event().wait()?;
    store(bytes.local(), &vec![0; len]);
    group.wait()?;
    job.barrier()?;
    assert_same(&load(&bytes.local()[len..]), &pattern(&[previous(job)], len), "the copies");
    Ok(())
}

fn some_and_all(job: &Job) -> Result<()> {
    const COUNT: usize = 12;
    let words = job.attach::<u64>(COUNT)?;
    assert_eq!((job.wait_some(&mut [None])?, job.test_some(&mut [])?), (0, 0));
    assert!(job.test_all(&mut [None])?);
    for way in 0..4 {
        let put = |index| job.start_put(words.at(next(job), index), vec![way + 1]);
        let puts = (0..COUNT).map(put).collect::<Result<Vec<_>>>()?;
        let mut events: Vec<_> = puts.iter().flat_map(|put| [Some(put.event()), None]).collect();
        let mut left = COUNT;
        while left > 0 {
            let said = match way {
                0 => Some(job.wait_some(&mut events).inspect(|&count| assert!(count > 0))?),
                1 => Some(job.test_some(&mut events)?),
                2 => job.test_all(&mut events)?.then_some(left),
                _ => job.wait_all(&mut events).map(|()| Some(left))?,
            };
            let now = events.iter().flatten().count();
            assert!(said.map_or(now > 0, |said| said == left - now), "{said:?} of {left}: {now}");
            left = now;
            std::thread::yield_now();
        }
        assert_eq!(job.read(words.at(next(job), 0).cast::<[u64; COUNT]>())?, [way + 1; COUNT]);
    }
    Ok(())
}

/// Two ranks are enough, which differ where placements are mixed.
fn explicit_events_by_the_65535(job: &Job) -> Result<()> {
    const COUNT: usize = 65_535;
    let words = job.attach::<u32>(COUNT)?;
    if job.rank() < 2 {
        let group = job.group()?;
        let start = |index| {
            let split = group.split()?;
            split.write(words.at(next(job), index), index as u32 + 1).map(|()| split)
        };
        let splits = (0..COUNT).map(start).collect::<Result<Vec<_>>>()?;
        job.wait_all(&mut Vec::from_iter(splits.iter().map(|split| Some(split.event()))))?;
    }
    job.barrier()?;
    if previous(job) < 2 {
        assert_same(&words.to_vec(), &Vec::from_iter(1..=COUNT as u32), "the writes");
    }
    Ok(())
}
