//! Large puts and gets are the provider's own, and keep every promise that frames do.

use std::hint::black_box;
use std::time::Duration;

use hydrant::{Cause, Job, Notice, Result, SegmentOptions, within};
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::super::{Program, passing};
use crate::data::{KIB, MIB, assert_same, await_bytes, cause, load, pattern, store};
use crate::launch::{HYDRANT, Launch, announce, outcome};
use crate::processes::{self, all_threads_are_stopped};

pub const PROGRAMS: &[Program] = &[
    ("native_access", native_access),
    ("nothing_is_native", nothing_is_native),
    ("a_frame_is_one_packet", a_frame_is_one_packet),
    ("native_past_a_stopped_rank", native_past_a_stopped_rank),
    ("native_to_a_dead_rank", native_to_a_dead_rank),
];

pub fn trials() -> Vec<Trial> {
    let layouts = [
        "tcp;ofi_rxm --progress inline",
        "tcp;ofi_rxm --progress engine,thread --ofi-registration strict",
        "tcp;ofi_rxm --progress thread,engine",
        "tcp;ofi_rxm --progress inline --ofi-registration strict",
    ]
    .map(|rest| format!("--link ofi --ofi-provider {rest}"));
    let mut trials = passing("native_access", 2, &layouts.each_ref().map(String::as_str));
    trials.extend(passing("native_past_a_stopped_rank", 3, &[&layouts[0]]));
    let rxd = "--link ofi --ofi-provider udp;ofi_rxd --progress engine,inline";
    let shm = "--link ofi --ofi-provider shm --progress inline";
    trials.extend(passing("a_frame_is_one_packet", 2, &[rxd]));
    trials.extend(passing("nothing_is_native", 2, &[shm]));
    for placement in ["inline", "engine --ofi-registration strict"] {
        let link = "--link ofi --ofi-provider tcp;ofi_rxm";
        let launch = Launch::new(3, format!("{link} --progress {placement} --on-failure continue"));
        trials.push(launch.trial("native_to_a_dead_rank", |launch| {
            let outcome = outcome(&mut launch.command(HYDRANT, "native_to_a_dead_rank"))?;
            assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
            Ok(())
        }));
    }
    trials
}

/// The operations and the bytes that were native in `work`.
fn native(job: &Job, work: impl FnOnce() -> Result<()>) -> Result<(u64, usize)> {
    // An engine publishes its counters at the end of the poll in which it finishes something.
    let counters = || job.lookup::<u8>(1, 0).and_then(|_| job.counters());
    let before = counters()?;
    work()?;
    let after = counters()?;
    let bytes = after.native_bytes - before.native_bytes;
    Ok((after.native_operations - before.native_operations, bytes as usize))
}

fn native_access(job: &Job) -> Result<()> {
    let _first = job.attach::<u8>(1)?;
    let steps: [Program; 6] = [
        ("puts and gets", puts_and_gets),
        ("scatter lists", lists_share_operations),
        ("notifications", notifications_follow_their_writes),
        ("a deleted segment", a_kept_key_does_not_outlive_its_segment),
        ("bound memory", bound_memory_takes_frames),
        ("paged memory", paged_memory_is_registered_as_it_is_pinned),
    ];
    steps.into_iter().try_for_each(|(name, step)| {
        announce(job, name);
        step(job).and_then(|()| job.barrier())
    })
}

fn puts_and_gets(job: &Job) -> Result<()> {
    // Several parts, and an end that is not aligned.
    const LEN: usize = 9 * MIB + 64 * KIB;
    let (bytes, data) = (job.attach::<u8>(2 * LEN + 3)?, pattern(&[1], LEN));
    if job.rank() == 0 {
        let (there, mut got) = (bytes.at(1, 3), vec![0; LEN]);
        let (_, moved) = native(job, || {
            job.put(there, &data)?;
            job.copy(there, bytes.at(0, 1), LEN)?;
            job.copy(bytes.at(0, 1), there + LEN, LEN)?;
            job.get(there + LEN, &mut got)
        })?;
        assert_same(&got, &data, "what came back");
        assert_eq!(moved, 4 * LEN);
    }
    job.barrier()?;
    if job.rank() == 1 {
        assert_same(&bytes.to_vec(), &[&[0; 3], &data[..], &data].concat(), "the target");
    }
    Ok(())
}

fn a_frame_is_one_packet(job: &Job) -> Result<()> {
    nothing_is_native(job)?;
    let sent = job.counters()?;
    assert!(sent.bytes_sent <= 1500 * sent.frames_sent, "{sent:?}");
    assert!(sent.frames_sent > 5 * MIB as u64 / 1500, "{sent:?}");
    Ok(())
}

fn nothing_is_native(job: &Job) -> Result<()> {
    const LEN: usize = 5 * MIB;
    let (bytes, data, mut got) = (job.attach::<u8>(LEN)?, pattern(&[], LEN), vec![0; LEN]);
    if job.rank() == 0 {
        assert_eq!(native(job, || job.put(bytes.at(1, 0), &data))?.1, 0);
        assert_eq!(native(job, || job.get(bytes.at(1, 0), &mut got))?.1, 0);
        assert_same(&got, &data, "what came back");
    }
    job.barrier()
}

fn lists_share_operations(job: &Job) -> Result<()> {
    const PIECE: usize = 20 * KIB;
    const PIECES: usize = 40;
    let (bytes, data) = (job.attach::<u8>(2 * PIECES * PIECE)?, pattern(&[2], PIECES * PIECE));
    if job.rank() == 0 {
        let starts = Vec::from_iter((0..PIECES).map(|index| bytes.at(1, 2 * index * PIECE)));
        let put = || job.scope(|scope| scope.put_indexed(&starts, PIECE, &data));
        let (operations, moved) = native(job, put)?;
        assert_eq!(moved, data.len());
        assert!(operations <= PIECES as u64 / 2, "{PIECES} pieces took {operations} operations");
    }
    job.barrier()?;
    if job.rank() == 1 {
        let spaced = Vec::from_iter(data.chunks(PIECE).map(|piece| [piece, &[0; PIECE]].concat()));
        assert_same(&bytes.to_vec(), &spaced.concat(), "the pieces and their gaps");
    }
    Ok(())
}

fn notifications_follow_their_writes(job: &Job) -> Result<()> {
    const LEN: usize = 256 * KIB;
    const ROUNDS: usize = 48;
    let (bytes, data) = (job.attach::<u8>(ROUNDS * LEN)?, pattern(&[3], ROUNDS * LEN));
    let parts = (0..).zip(data.chunks(LEN));
    if job.rank() == 0 {
        let (_, moved) = native(job, || {
            job.scope(|scope| {
                parts.clone().try_for_each(|(slot, part)| {
                    let to = bytes.at(1, slot as usize * LEN);
                    scope.put_notify(to, part, Notice { slot, value: 1 })
                })
            })
        })?;
        assert_eq!(moved, data.len());
        return Ok(());
    }
    for (slot, part) in parts {
        job.wait_notice(slot..slot + 1)?;
        // The end lands last, and is looked at before any more can be received.
        let end = &bytes.local()[..(slot as usize + 1) * LEN][slot as usize * LEN + LEN - KIB..];
        assert_same(&load(end), &part[LEN - KIB..], format_args!("part {slot}"));
    }
    Ok(())
}

fn a_kept_key_does_not_outlive_its_segment(job: &Job) -> Result<()> {
    const LEN: usize = 256 * KIB;
    let (options, data) = (SegmentOptions::new().id(100), pattern(&[4], LEN));
    for is_put in [true, false] {
        let old = job.create::<u8>(LEN, &options)?;
        job.barrier()?;
        let there = job.lookup::<u8>(1, 100)?;
        if job.rank() == 0 {
            assert_eq!(native(job, || job.put(there, &data))?.1, LEN);
        }
        job.barrier()?;
        job.delete(&old)?;
        let new = job.create::<u8>(LEN, &options)?;
        job.barrier()?;
        if job.rank() == 0 {
            let notice = Notice { slot: 500, value: 1 };
            let outcome = match is_put {
                true => job.scope(|scope| scope.put_notify(there, &data, notice)),
                false => job.get(there, &mut vec![0; LEN]),
            };
            assert_eq!(cause(outcome), Cause::UnknownSegment);
        }
        job.barrier()?;
        assert_same(&new.to_vec(), &vec![0; LEN], "the segment that has its id");
        assert_eq!(job.peek_notice(500), 0, "a put that failed was announced");
        job.delete(&new)?;
    }
    Ok(())
}

/// It is freed when it is deleted, so no peer may have a key to it.
fn bound_memory_takes_frames(job: &Job) -> Result<()> {
    let (bound, data) = (job.bind(vec![0u8; MIB], Some(101))?, pattern(&[5], MIB));
    job.barrier()?;
    if job.rank() == 0 {
        assert_eq!(native(job, || job.put(job.lookup(1, 101)?, &data))?, (0, 0));
        return Ok(());
    }
    await_bytes(job, bound.local(), &data)
}

fn paged_memory_is_registered_as_it_is_pinned(job: &Job) -> Result<()> {
    // More than the budget for pins.
    const LEN: usize = 12 * MIB;
    let paged = job.create::<u8>(LEN, &SegmentOptions::new().id(102).paged())?;
    let (data, before) = (pattern(&[6], LEN), job.counters()?);
    job.barrier()?;
    let there = job.lookup::<u8>(1, 102)?;
    if job.rank() == 0 {
        assert_eq!(native(job, || job.put(there, &data))?.1, LEN);
        assert_eq!(native(job, || job.copy(there, paged.start(), LEN))?.1, LEN);
    }
    job.barrier()?;
    assert_same(&paged.to_vec(), &data, "a paged segment");
    if job.rank() == 1 {
        let after = job.counters()?;
        assert!(after.unpins > before.unpins && after.registrations > before.registrations + 1);
    }
    job.barrier()?;
    // The first round pins and registers, the second hits, and the third follows an invalidation.
    let (hot, mut registered) = (&data[MIB..][..64 * KIB], Vec::new());
    for round in 0..3 {
        if job.rank() == 1 {
            if round == 2 {
                job.invalidate(there, hot.len())?;
            }
            store(paged.local(), &vec![0; hot.len()]);
        }
        let before = job.counters()?.registrations;
        job.barrier()?;
        if job.rank() == 0 {
            job.put(there, hot)?;
        }
        job.barrier()?;
        if job.rank() == 1 {
            assert_same(&load(&paged.local()[..hot.len()]), hot, "a range that is used again");
            registered.push(job.counters()?.registrations - before);
        }
    }
    assert!(job.rank() == 0 || registered == [1, 0, 1], "it was registered {registered:?} times");
    Ok(())
}

/// Rank 0 has keys to both others when rank 2 is stopped.
fn native_past_a_stopped_rank(job: &Job) -> Result<()> {
    const PARTS: usize = 40;
    const LEN: usize = 256 * KIB;
    let (ranks, bytes) = (processes::ranks(job)?, job.attach::<u8>((PARTS + 1) * LEN)?);
    let (data, mut got) = (pattern(&[], LEN), vec![0; LEN]);
    if job.rank() == 0 {
        store(bytes.local(), &data);
        (1..3).try_for_each(|rank| job.put(bytes.at(rank, 0), &data))?;
        ranks[2].signal(Signal::STOP);
        job.wait_until(|| all_threads_are_stopped(&ranks[2]))?;
        let (group, mut source) = (job.group()?, data.clone());
        (1..PARTS).try_for_each(|part| group.copy(bytes.at(0, 0), bytes.at(2, part * LEN), LEN))?;

        announce(job, "calls that run out of time");
        let brief = Duration::from_millis(20);
        let put = within(brief, || job.put(bytes.at(2, PARTS * LEN), &source));
        let get = within(brief, || job.get(bytes.at(2, 0), &mut got));
        assert_eq!([cause(put), cause(get)], [Cause::Timeout, Cause::Timeout]);
        black_box(&mut source).fill(0);

        announce(job, "the rank that runs");
        let puts = || (0..PARTS).try_for_each(|part| job.put(bytes.at(1, part * LEN), &data));
        assert_eq!(native(job, puts)?.1, PARTS * LEN);
        assert!(!group.test()?, "puts to a stopped rank have finished");
        ranks[2].signal(Signal::CONT);
        group.wait()?;
    } else if job.rank() == 2 {
        await_bytes(job, bytes.local(), &data.repeat(PARTS + 1))?;
    }
    job.barrier()?;
    job.read(bytes.at(2, 0))?;
    assert_same(black_box(&got), &vec![0; LEN], "the buffer of a get that was given up");
    job.barrier()
}

/// Rank 2 is killed with reads and writes of rank 0's under way.
fn native_to_a_dead_rank(job: &Job) -> Result<()> {
    const LEN: usize = 4 * MIB;
    let (ranks, bytes) = (processes::ranks(job)?, job.attach::<u8>(LEN)?);
    if job.rank() != 0 {
        return job.wait_until(|| job.peek_notice(0) == 1);
    }
    let (data, mut got) = (pattern(&[], LEN), vec![0; LEN]);
    job.get(bytes.at(2, 0), &mut got)?;
    ranks[2].signal(Signal::STOP);
    job.wait_until(|| all_threads_are_stopped(&ranks[2]))?;
    let outcome = job.scope(|scope| {
        scope.put_notify(bytes.at(2, 0), &data, Notice { slot: 1, value: 1 })?;
        scope.get(bytes.at(2, 0), &mut got)?;
        job.poll()?;
        ranks[2].signal(Signal::KILL);
        job.wait_until(|| job.is_dead(2))?;
        scope.put(bytes.at(2, 0), &data)
    });
    assert_eq!(cause(outcome), Cause::Dead { rank: 2 });
    assert_eq!(native(job, || job.get(bytes.at(1, 0), &mut got))?.1, LEN);
    job.scope(|scope| scope.notify(1, Notice { slot: 0, value: 1 }))
}
