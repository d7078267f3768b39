//! Segments, and the pointers into them.

use hydrant::{Cause, GlobalPtr, Job, Result};

use crate::data::{Checklist, assert_same, cause, next, previous, store, word};

cases![
    sizes_differ_by_rank,
    empty_on_every_rank,
    usable_as_soon_as_attached,
    pointer_arithmetic,
    pointers_travel_in_segments,
    pointers_travel_in_payloads,
];

fn sizes_differ_by_rank(job: &Job) -> Result<()> {
    let (me, len_on) = (job.rank(), |rank| [5, 0, 16_385, 1][rank as usize % 4]);
    // The second shows that parts which end at different places overlap nothing after them.
    let (first, second) = (job.attach::<u32>(len_on(me))?, job.attach::<u32>(len_on(me + 1))?);
    assert_same(&first.to_vec(), &vec![0; len_on(me)], "a new segment");
    store(second.local(), &vec![7; len_on(me + 1)]);
    assert_eq!(first.len_on(job.ranks()), None);
    for rank in 0..job.ranks() {
        assert_eq!(first.len_on(rank), Some(len_on(rank)));
        let beyond = cause(job.write(first.at(rank, len_on(rank)), 1));
        assert!(
            matches!(beyond, Cause::OutOfBounds { size, .. } if size == 4 * len_on(rank) as u64)
        );
    }
    job.barrier()?;
    job.put(first.at(next(job), 0), &vec![me + 1; len_on(next(job))])?;
    job.barrier()?;
    assert_same(&first.to_vec(), &vec![previous(job) + 1; len_on(me)], "the first segment");
    assert_same(&second.to_vec(), &vec![7; len_on(me + 1)], "the second segment");
    Ok(())
}

fn empty_on_every_rank(job: &Job) -> Result<()> {
    let empty = job.attach::<u64>(0)?;
    let at = empty.at(next(job), 0);
    assert!(empty.local().is_empty());
    job.put(at, &[])?;
    job.get(at, &mut [])?;
    job.copy(at, empty.start(), 0)?;
    job.copy(empty.start(), at, 0)?;
    assert!(matches!(cause(job.read(at)), Cause::OutOfBounds { size: 0, .. }));
    Ok(())
}

/// Its target may still be inside `attach`.
fn usable_as_soon_as_attached(job: &Job) -> Result<()> {
    for round in 1..=4 {
        let words = job.attach::<u64>(1)?;
        assert_eq!(job.fetch_add(words.at(next(job), 0), round)?, 0);
        job.wait_until(|| words.local()[0].get() == round)?;
    }
    Ok(())
}

fn pointer_arithmetic(job: &Job) -> Result<()> {
    let (triples, to) = (job.attach::<[u16; 3]>(6)?, next(job));
    let start = triples.at(to, 0);
    assert_eq!((start.rank(), start.index(), (start - 2).index()), (to, 0, -2));
    assert_eq!([start + 4, start.offset(9) - 5, start - 3 + 7], [triples.at(to, 4); 3]);
    assert_eq!((start + 2).cast::<u32>().index(), 3);

    let mut cursor = start;
    cursor += 5;
    job.write(cursor, [1, 2, 3])?;
    cursor -= 4;
    job.write(cursor.offset(-1), [4, 5, 6])?;
    job.write(cursor.cast::<u16>() + 4, 7)?;
    job.barrier()?;
    assert_eq!(triples.to_vec(), [[4, 5, 6], [0; 3], [0, 7, 0], [0; 3], [0; 3], [1, 2, 3]]);
    Ok(())
}

/// A list with one link on each rank leads round the job.
fn pointers_travel_in_segments(job: &Job) -> Result<()> {
    let links = job.attach::<GlobalPtr<()>>(job.ranks() as usize)?;
    let link_of = |rank| links.at(rank, rank as usize);
    job.write(link_of(job.rank()), link_of(next(job)).cast())?;
    job.barrier()?;
    let mut cursor = link_of(job.rank());
    for step in 1..=job.ranks() {
        cursor = job.read(cursor)?.cast();
        assert_eq!(cursor, link_of((job.rank() + step) % job.ranks()));
    }
    Ok(())
}

/// A request says where its reply is to go.
fn pointers_travel_in_payloads(job: &Job) -> Result<()> {
    let (me, ranks) = (job.rank(), job.ranks());
    let (answers, replies) = (job.attach::<u64>(ranks as usize)?, Checklist::new(job, 1));
    let list = replies.clone();
    let answered = job.on_reply(move |reply| list.tick(reply.source(), 0))?;
    let ask = job.on_request(move |request| {
        let &[to] = request.payload_as::<GlobalPtr<u64>>().unwrap() else { panic!("one pointer") };
        let answer = word(&[me, request.source()]);
        request.reply_long(answered, &[], to + me as usize, &[answer]).unwrap();
    })?;
    (0..ranks).try_for_each(|rank| job.request_medium(rank, ask, &[], &[answers.at(me, 0)]))?;
    job.wait_until(|| replies.is_complete())?;
    assert_eq!(answers.to_vec(), Vec::from_iter((0..ranks).map(|rank| word(&[rank, me]))));
    Ok(())
}
