//! Segments that are made and deleted by one rank, at any time.

use hydrant::{Cause, GlobalPtr, Job, MAX_SEGMENTS, Op, Result, Segment, SegmentOptions};

use super::kinds::{both, delete_all};
use crate::data::{KIB, assert_same, cause, next, pattern, previous};

cases![
    one_rank_makes_and_deletes_segments,
    every_id_can_be_in_use,
    a_taken_id_is_refused,
    shared_segments_may_differ,
    stale_pointers_miss_a_reused_id,
    operations_in_flight_miss_a_reused_id,
    copies_outlive_either_end,
    buffers_can_be_anywhere,
];

/// Above those that other cases keep.
const ID: u8 = 250;

fn make(job: &Job, bound: bool, len: usize) -> Result<Segment<u64>> {
    match bound {
        true => job.bind(vec![0; len], Some(ID)),
        false => job.create(len, &SegmentOptions::new().id(ID)),
    }
}

/// Rank 0 makes them while the others wait in a barrier, and nobody else has the id.
fn one_rank_makes_and_deletes_segments(job: &Job) -> Result<()> {
    for (bound, len) in [(false, 100), (true, 5000), (false, 70_000)] {
        assert_eq!(cause(job.lookup::<u64>(0, ID)), Cause::UnknownSegment);
        job.barrier()?;
        let made = (job.rank() == 0).then(|| make(job, bound, len)).transpose()?;
        job.barrier()?;
        let found = job.lookup::<u64>(0, ID)?;
        assert_eq!((found.rank(), found.segment_id(), found.remaining()), (0, ID, len));
        job.update(found + (len - 1), Op::Add(1))?;
        assert!(matches!(cause(job.write(found + len, 1)), Cause::OutOfBounds { .. }));
        job.barrier()?;
        if let Some(made) = made {
            assert_eq!(made.local()[len - 1].get(), u64::from(job.ranks()));
            job.delete(&made)?;
            assert_eq!(cause(job.delete(&made)), Cause::UnknownSegment);
        }
        job.barrier()?;
    }
    assert!(matches!(cause(job.lookup::<u8>(job.ranks(), 0)), Cause::UnknownRank { .. }));
    assert_eq!(cause(job.lookup::<u8>(next(job), 255)), Cause::UnknownSegment);
    Ok(())
}

/// Earlier cases keep some segments, and this takes all the other ids.
fn every_id_can_be_in_use(job: &Job) -> Result<()> {
    let table = job.attach::<GlobalPtr<u32>>(MAX_SEGMENTS)?;
    let (mut made, options) = (Vec::new(), SegmentOptions::new());
    let refusal = loop {
        match job.create::<u32>(1 + 37 * made.len(), &options) {
            Ok(segment) => made.push(segment),
            error => break cause(error),
        }
    };
    assert!(matches!(refusal, Cause::Limit { most: MAX_SEGMENTS, .. }), "{refusal}");
    assert_eq!(cause(job.bind([0u8], None)), refusal);
    for id in 0..MAX_SEGMENTS as u8 {
        assert_eq!(cause(job.create::<u8>(1, &options.clone().id(id))), Cause::SegmentTaken { id });
    }
    job.put(table.at(previous(job), 0), &Vec::from_iter(made.iter().map(Segment::start)))?;
    job.barrier()?;
    job.scope(|group| {
        let mut starts = table.to_vec().into_iter().filter(|start| start.remaining() > 0);
        starts.try_for_each(|at| group.write(at + (at.remaining() - 1), at.segment_id().into()))
    })?;
    job.barrier()?;
    for segment in &made {
        assert_eq!(segment.local().last().unwrap().get(), u32::from(segment.id()));
    }
    job.delete(&table)?;
    delete_all(job, &made)
}

fn a_taken_id_is_refused(job: &Job) -> Result<()> {
    let first = make(job, false, 1)?;
    first.local()[0].set(5);
    for bound in [false, true] {
        assert_eq!(cause(make(job, bound, 1)), Cause::SegmentTaken { id: ID });
    }
    let beyond = cause(job.create::<u8>(1, &SegmentOptions::new().id(255)));
    assert!(matches!(beyond, Cause::Limit { .. }), "{beyond}");
    let vast = cause(job.create::<u64>(usize::MAX, &SegmentOptions::new()));
    assert!(matches!(vast, Cause::OutOfMemory { .. }), "{vast}");
    assert_eq!(job.read(first.start())?, 5);
    job.delete(&first)
}

/// They differ in id, length and kind, and the third and fourth are empty.
fn shared_segments_may_differ(job: &Job) -> Result<()> {
    let (me, len) = (job.rank(), |rank: u32| if rank / 2 == 1 { 0 } else { 3000 + rank as usize });
    let id = ID - me as u8;
    let own = match me % 2 {
        0 => job.create::<u8>(len(me), &SegmentOptions::new().id(id).prefault())?,
        _ => job.bind(vec![0; len(me)], Some(id))?,
    };
    assert_eq!(own.len_on(next(job)), (job.ranks() == 1).then_some(len(me)));
    let all = job.share(&own)?;
    (0..job.ranks()).for_each(|rank| assert_eq!(all.len_on(rank), Some(len(rank))));
    job.put(all.at(next(job), 0), &pattern(&[me], len(next(job))))?;
    job.barrier()?;
    assert_same(&own.to_vec(), &pattern(&[previous(job)], len(me)), "the put");
    delete_all(job, &[all])
}

fn stale_pointers_miss_a_reused_id(job: &Job) -> Result<()> {
    const LEN: usize = 2 * KIB;
    for (was_bound, bound) in [(false, false), (false, true), (true, false), (true, true)] {
        let old = job.share(&make(job, was_bound, LEN)?)?;
        let stale = old.at(next(job), 0);
        job.write(stale, 1)?;
        delete_all(job, std::slice::from_ref(&old))?;
        let new = job.share(&make(job, bound, LEN)?)?;
        let mut buffer = [7; LEN];
        let attempts = [
            job.write(stale, 1),
            job.put(stale, &buffer),
            job.get(stale, &mut buffer),
            job.update(stale, Op::Add(1)),
            job.fetch_add(stale, 1).map(drop),
            job.copy(new.start(), stale, 1),
            job.copy(old.start(), new.at(next(job), 0), 1),
            job.delete(&old),
        ];
        assert_eq!(attempts.map(cause), [const { Cause::UnknownSegment }; 8]);
        assert_same(&buffer, &[7; LEN], "the buffer of a failed get");
        job.barrier()?;
        assert_same(&new.to_vec(), &[0; LEN], "the new segment");
        assert_eq!(job.lookup(next(job), ID)?, new.at(next(job), 0));
        delete_all(job, &[new])?;
    }
    Ok(())
}

/// A rank replaces its segment as soon as the first write lands, with more always on the way.
fn operations_in_flight_miss_a_reused_id(job: &Job) -> Result<()> {
    const LEN: usize = 4 * KIB;
    let data = vec![1; LEN];
    for (was_bound, bound) in [(false, false), (false, true), (true, false), (true, true)] {
        let old = job.share(&make(job, was_bound, LEN)?)?;
        let (to, mut new) = (old.at(next(job), 0), None);
        let mut replace = || -> Result<()> {
            job.wait_until(|| old.local()[0].get() != 0)?;
            job.delete(&old)?;
            new = Some(make(job, bound, LEN)?);
            Ok(())
        };
        let mut replaced = false;
        let failure = loop {
            let outcome = job.scope(|group| {
                let started = (0..4).try_for_each(|index| {
                    group.write(to + index, 1)?;
                    group.put(to, &data)?;
                    group.update(to + index, Op::Or(2))
                });
                if !std::mem::replace(&mut replaced, true) {
                    replace().unwrap();
                }
                started
            });
            if outcome.is_err() {
                break cause(outcome);
            }
            job.poll()?;
            std::thread::yield_now();
        };
        assert_eq!(failure, Cause::UnknownSegment);
        job.barrier()?;
        let new = new.unwrap();
        assert_same(&new.to_vec(), &[0; LEN], "the new segment");
        job.delete(&new)?;
    }
    Ok(())
}

/// Every rank deletes a segment that its own copies, and another rank's, are reading and writing.
fn copies_outlive_either_end(job: &Job) -> Result<()> {
    const LEN: usize = 16 * KIB;
    const NEW: u64 = 7;
    let kept = job.attach::<u64>(2 * LEN)?;
    for bound in [false, true] {
        let old = job.share(&make(job, bound, 2 * LEN)?)?;
        let (queues, peer) = ([job.group()?, job.group()?, job.group()?], next(job));
        let started = [
            queues[0].copy(old.start(), kept.at(peer, 0), LEN),
            queues[1].copy(kept.at(peer, 0), old.start() + LEN, LEN),
            queues[2].copy(old.at(peer, 0), kept.start() + LEN, LEN),
        ];
        job.delete(&old)?;
        let new = job.bind(vec![NEW; 2 * LEN], Some(ID))?;
        for error in started.into_iter().chain(queues.map(|it| it.wait())).filter_map(Result::err) {
            assert_eq!(error.cause(), &Cause::UnknownSegment);
        }
        job.barrier()?;
        assert_same(&new.to_vec(), &vec![NEW; 2 * LEN], "the new segment");
        assert_same(&kept.to_vec(), &vec![0; 2 * LEN], "what was read");
        job.delete(&new)?;
    }
    delete_all(job, &[kept])
}

fn buffers_can_be_anywhere(job: &Job) -> Result<()> {
    const LEN: usize = 70 * KIB;
    static READ_ONLY: [u8; LEN] = {
        let (mut bytes, mut index) = ([0; LEN], 0);
        while index < LEN {
            bytes[index] = (index % 251) as u8 + 1;
            index += 1;
        }
        bytes
    };
    let segments = both::<u8>(job, 2 * LEN)?;
    for to in segments.iter().map(|segment| segment.at(next(job), 0)) {
        let mut stack = [0; LEN];
        job.put(to, &READ_ONLY)?;
        job.get(to + 1, &mut stack[1..])?;
        stack[0] = 1;
        job.put(to + LEN, &stack)?;
    }
    job.barrier()?;
    for segment in &segments {
        assert_same(&segment.to_vec(), &READ_ONLY.repeat(2), "the puts");
    }
    delete_all(job, &segments)
}
