//! Notifications, and the data that has to be there as soon as one is seen.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use hydrant::{Cause, Dim, Job, NOTICE_SLOTS, Notice, Op, Result, within};

use super::kinds::{both, delete_all};
use crate::data::{KIB, assert_same, cause, load, next, pattern, previous, store};

cases![
    a_put_or_copy_comes_before_its_notice,
    a_get_comes_before_its_notice,
    a_notice_follows_all_earlier_writes,
    any_slot_of_a_range_ends_a_wait,
    racing_resetters_have_one_winner,
    bad_notices_do_nothing,
    a_put_to_a_deleted_segment_sets_no_notice,
    a_wait_is_a_fence,
];

const SIZES: [usize; 5] = [0, 8, 300, 9 * KIB, 150 * KIB];

fn notice(slot: usize) -> Notice {
    Notice { slot: slot as u32, value: !(slot as u32) }
}

/// Waits for the slot and clears it, as later cases expect.
fn take(job: &Job, slot: usize) -> Result<()> {
    let expected = notice(slot);
    assert_eq!(job.wait_notice(expected.slot..expected.slot + 1)?, expected);
    assert_eq!(job.reset_notice(expected.slot)?, expected.value);
    Ok(())
}

/// A place, a length and a slot for each size, in the part of a segment with this number.
fn ranges(part: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let start = move |index| part * total() + SIZES[..index].iter().sum::<usize>();
    (0..SIZES.len()).map(move |index| (start(index), SIZES[index], part * SIZES.len() + index))
}

fn total() -> usize {
    SIZES.iter().sum()
}

/// The three parts of a target come from a buffer, from an allocated segment and from a bound one.
fn a_put_or_copy_comes_before_its_notice(job: &Job) -> Result<()> {
    let (sources, targets) = (both::<u8>(job, 3 * total())?, both::<u8>(job, 3 * total())?);
    let [data, expected] = [job.rank(), previous(job)].map(|rank| pattern(&[rank], 3 * total()));
    sources.iter().for_each(|source| store(source.local(), &data));
    for target in &targets {
        job.scope(|group| {
            for part in 0..3 {
                for (at, len, slot) in ranges(part) {
                    let to = target.at(next(job), at);
                    match sources.get(part) {
                        Some(from) => {
                            group.copy_notify(from.start() + at, to, len, notice(slot))?
                        }
                        None => group.put_notify(to, &data[at..][..len], notice(slot))?,
                    }
                    take(job, slot)?;
                    let found = load(&target.local()[at..][..len]);
                    assert_same(&found, &expected[at..][..len], format!("write {slot}"));
                }
            }
            Ok(())
        })?;
        job.barrier()?;
    }
    delete_all(job, &[sources, targets].concat())
}

fn a_get_comes_before_its_notice(job: &Job) -> Result<()> {
    let (sources, targets) = (both::<u8>(job, total())?, both::<u8>(job, total())?);
    for (kind, source) in (0..).zip(&sources) {
        store(source.local(), &pattern(&[job.rank(), kind], total()));
    }
    job.barrier()?;
    for (kind, source) in (0..).zip(&sources) {
        let expected = pattern(&[next(job), kind], total());
        for target in &targets {
            job.scope(|group| {
                ranges(0).try_for_each(|(at, len, slot)| {
                    let from = source.at(next(job), at);
                    group.copy_notify(from, target.start() + at, len, notice(slot))
                })?;
                ranges(0).try_for_each(|(at, len, slot)| {
                    take(job, slot)?;
                    let found = load(&target.local()[at..][..len]);
                    assert_same(&found, &expected[at..][..len], format!("copy {slot}"));
                    Ok(())
                })
            })?;
        }
        let mut buffers = SIZES.map(|len| vec![0; len]);
        job.scope(|group| {
            for ((at, _, slot), into) in ranges(0).zip(&mut buffers) {
                group.get_notify(source.at(next(job), at), into, notice(slot))?;
            }
            ranges(0).try_for_each(|(.., slot)| take(job, slot))?;
            // The buffers are still borrowed. If they were not yet full, this would reach them.
            job.put(source.at(next(job), 0), &vec![0; total()])
        })?;
        assert_same(&buffers.concat(), &expected, "the gets");
    }
    delete_all(job, &[sources, targets].concat())
}

/// The writes go to both kinds of segment, which can take different ways to the same rank.
fn a_notice_follows_all_earlier_writes(job: &Job) -> Result<()> {
    const LEN: usize = 10_000;
    let segments = both::<u64>(job, LEN)?;
    for round in 0..4 {
        let data = Vec::from_iter((1..=LEN as u64).map(|index| index << 8 | round));
        let mut expected = [vec![0; LEN], vec![0; LEN]];
        segments.iter().for_each(|segment| store(segment.local(), &expected[0]));
        job.barrier()?;
        job.scope(|group| {
            for (segment, expected) in segments.iter().zip(&mut expected).rev() {
                let to = segment.at(next(job), 0);
                // The last write differs from round to round.
                for step in round..round + 4 {
                    match step % 4 {
                        0 => group.put(to + 1000, &data[1000..])?,
                        1 => (0..50).try_for_each(|at| group.write(to + at, data[at]))?,
                        2 => {
                            (50..99).try_for_each(|at| group.update(to + at, Op::Add(data[at])))?
                        }
                        _ => {
                            let dims = [Dim { count: 450, from: 2, to: 2 }];
                            group.put_strided(to + 100, &data, 100, 1, &dims)?;
                        }
                    }
                }
                let written = (0..99).chain((100..1000).step_by(2)).chain(1000..LEN);
                written.for_each(|at| expected[at] = data[at]);
            }
            group.notify(next(job), notice(3))?;
            take(job, 3)?;
            for (segment, expected) in segments.iter().zip(&expected).rev() {
                assert_same(&segment.to_vec(), expected, format!("round {round}"));
            }
            Ok(())
        })?;
    }
    delete_all(job, &segments)
}

fn any_slot_of_a_range_ends_a_wait(job: &Job) -> Result<()> {
    const LAST: u32 = NOTICE_SLOTS - 1;
    let slots = [0, 63, 64, 4095, 4096, 70_001, LAST];
    let timed = within(Duration::from_millis(1), || job.wait_notice(0..5000));
    assert_eq!(cause(timed), Cause::Timeout);
    job.barrier()?;
    job.scope(|group| {
        slots.iter().try_for_each(|&slot| group.notify(next(job), notice(slot as usize)))
    })?;
    assert_eq!(job.wait_notice(4097..80_000)?.slot, 70_001);
    assert_eq!(job.wait_notice(LAST..NOTICE_SLOTS)?, notice(LAST as usize));
    job.barrier()?;
    for empty in [1..63, 65..4095, 4097..70_001, LAST - 5000..LAST] {
        assert_eq!(job.test_notice(empty)?, None);
    }
    job.barrier()?;
    job.scope(|group| group.notify(next(job), Notice { slot: 64, value: 5 }))?;
    job.barrier()?;
    for slot in slots {
        let value = if slot == 64 { 5 } else { !slot };
        let range = if slot == LAST { LAST - 5000..NOTICE_SLOTS } else { 0..80_000 };
        assert_eq!(job.wait_notice(range)?, Notice { slot, value });
        assert_eq!([job.reset_notice(slot)?, job.reset_notice(slot)?], [value, 0]);
    }
    Ok(())
}

fn racing_resetters_have_one_winner(job: &Job) -> Result<()> {
    const SLOTS: usize = 500;
    job.scope(|group| (0..SLOTS).try_for_each(|slot| group.notify(next(job), notice(slot))))?;
    job.barrier()?;
    let start = Barrier::new(3);
    let reset_all = || -> Result<Vec<u32>> {
        start.wait();
        (0..SLOTS as u32).map(|slot| job.reset_notice(slot)).collect()
    };
    let racers = thread::scope(|threads| {
        [(); 3].map(|()| threads.spawn(reset_all)).map(|racer| racer.join().unwrap())
    });
    let racers = racers.into_iter().collect::<Result<Vec<_>>>()?;
    for slot in 0..SLOTS {
        let won: Vec<_> = racers.iter().map(|values| values[slot]).filter(|&it| it != 0).collect();
        assert_eq!(won, [notice(slot).value]);
    }
    Ok(())
}

fn bad_notices_do_nothing(job: &Job) -> Result<()> {
    let segments = both::<u8>(job, 2)?;
    for segment in &segments {
        segment.local()[0].set(7);
        let (own, to) = (segment.start(), segment.at(next(job), 1));
        for (slot, value) in [(NOTICE_SLOTS, 1), (u32::MAX, 1), (2, 0)] {
            let (bad, mut into) = (Notice { slot, value }, [9]);
            let results = job.scope(|group| {
                Ok([
                    group.notify(next(job), bad),
                    group.put_notify(to, &[1], bad),
                    group.copy_notify(own, to, 1, bad),
                    group.get_notify(to, &mut into, bad),
                ])
            })?;
            assert_eq!(results.map(cause), [(); 4].map(|()| Cause::BadNotice { slot, value }));
            assert_eq!(into, [9]);
        }
        let outside = cause(job.scope(|group| group.put_notify(to, &[1, 1], notice(2))));
        assert!(matches!(outside, Cause::OutOfBounds { .. }), "{outside}");
    }
    let nobody = cause(job.scope(|group| group.notify(job.ranks(), notice(2))));
    assert_eq!(nobody, Cause::UnknownRank { rank: job.ranks(), ranks: job.ranks() });
    for (start, end) in [(3, 3), (4, 3), (0, NOTICE_SLOTS + 1), (NOTICE_SLOTS, u32::MAX)] {
        assert_eq!(cause(job.wait_notice(start..end)), Cause::BadSlots { start, end });
        assert_eq!(cause(job.test_notice(start..end)), Cause::BadSlots { start, end });
    }
    for slot in [NOTICE_SLOTS, u32::MAX] {
        assert!(matches!(cause(job.reset_notice(slot)), Cause::BadSlots { .. }));
    }
    job.barrier()?;
    assert_eq!(job.test_notice(0..8)?, None);
    segments.iter().for_each(|segment| assert_eq!(segment.to_vec(), [7, 0]));
    delete_all(job, &segments)
}

fn a_put_to_a_deleted_segment_sets_no_notice(job: &Job) -> Result<()> {
    let (segments, data) = (both::<u8>(job, total())?, pattern(&[], total()));
    delete_all(job, &segments)?;
    job.barrier()?;
    for gone in segments.iter().map(|segment| segment.at(next(job), 0)) {
        for (_, len, slot) in ranges(0) {
            let put = job.scope(|group| group.put_notify(gone, &data[..len], notice(slot)));
            assert_eq!(cause(put), Cause::UnknownSegment, "a put of {len} bytes");
        }
        let mut into = [1; 8];
        let get = job.scope(|group| group.get_notify(gone, &mut into, notice(9)));
        assert_eq!((cause(get), into), (Cause::UnknownSegment, [1; 8]));
    }
    job.barrier()?;
    assert_eq!(job.test_notice(0..16)?, None);
    Ok(())
}

/// A small write would overtake a large one to the same bytes, if the wait let it.
fn a_wait_is_a_fence(job: &Job) -> Result<()> {
    const LEN: usize = 100 * KIB;
    let (segments, mut expected) = (both::<u8>(job, LEN)?, pattern(&[], LEN));
    for segment in &segments {
        let (to, mut last) = (segment.at(next(job), 0), [1; 2]);
        job.scope(|group| {
            group.put(to, &expected)?;
            group.wait()?;
            group.write(to + (LEN - 1), 0)?;
            group.wait()?;
            group.get(to + (LEN - 2), &mut last)
        })?;
        assert_eq!(last, [expected[LEN - 2], 0]);
    }
    job.barrier()?;
    expected[LEN - 1] = 0;
    segments.iter().for_each(|segment| assert_same(&segment.to_vec(), &expected, "the writes"));
    delete_all(job, &segments)
}
