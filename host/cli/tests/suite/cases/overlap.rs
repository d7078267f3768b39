//! Operations that are under way together: scopes and owned transfers.

use std::mem;

use hydrant::{Cause, Job, Op, Result};

use crate::data::{KIB, assert_same, await_bytes, cause, next, pattern, previous, store, word};

cases![
    a_scope_of_65535_operations,
    scopes_nest_and_allow_blocking_calls,
    a_failed_scope_ends_what_it_began,
    transfers_end_in_any_order,
    a_dropped_transfer_goes_on,
    a_forgotten_transfer_still_happens,
    a_later_put_is_never_undone,
];

fn a_scope_of_65535_operations(job: &Job) -> Result<()> {
    const EACH: usize = 65_535 / 3;
    let values = |rank| (0..EACH as u32).map(|index| word(&[rank, index])).collect::<Vec<_>>();
    let (read, written) = (job.attach::<u64>(EACH)?, job.attach::<u64>(EACH)?);
    let added = job.attach::<u64>(EACH)?;
    let (own, to) = (values(job.rank()), next(job));
    store(read.local(), &own);
    store(added.local(), &own);
    job.barrier()?;

    let (mut got, mut earlier) = (vec![[0]; EACH], vec![0; EACH]);
    job.scope(|scope| {
        for (index, (got, earlier)) in got.iter_mut().zip(&mut earlier).enumerate() {
            scope.write(written.at(to, index), own[index])?;
            scope.get(read.at(to, index), got)?;
            scope.fetch(added.at(to, index), Op::Add(1), earlier)?;
        }
        Ok(())
    })?;
    assert_same(got.as_flattened(), &values(to), "gets");
    assert_same(&earlier, &values(to), "results of fetch-adds");
    job.barrier()?;
    assert_same(&written.to_vec(), &values(previous(job)), "puts");
    let sums: Vec<_> = own.iter().map(|value| value.wrapping_add(1)).collect();
    assert_same(&added.to_vec(), &sums, "sums");
    Ok(())
}

fn scopes_nest_and_allow_blocking_calls(job: &Job) -> Result<()> {
    let (rows, to) = (job.attach::<[u32; 300]>(3)?, next(job));
    let row = |rank, index| [word(&[rank, index]) as u32; 300];
    let (outer_row, inner_row) = ([row(job.rank(), 0)], [row(job.rank(), 1)]);
    let answer = job.scope(|outer| {
        outer.put(rows.at(to, 0), &outer_row)?;
        job.scope(|inner| inner.put(rows.at(to, 1), &inner_row))?;
        assert_same(&job.read(rows.at(to, 1))?, &inner_row[0], "the inner scope's put");
        // It is too large to be copied, and its value is gone when the call returns.
        outer.write(rows.at(to, 2), row(job.rank(), 2))?;
        job.barrier()?;
        Ok(42)
    })?;
    assert_eq!(answer, 42);
    job.barrier()?;
    let expected = [0, 1, 2].map(|index| row(previous(job), index));
    assert_same(rows.to_vec().as_flattened(), expected.as_flattened(), "rows");
    Ok(())
}

fn a_failed_scope_ends_what_it_began(job: &Job) -> Result<()> {
    let (len, to) = (100 * KIB, next(job));
    let bytes = job.attach::<u8>(len)?;
    store(bytes.local(), &pattern(&[job.rank()], len));
    job.barrier()?;
    let mut got = vec![0; len];
    let outcome = job.scope(|scope| {
        scope.get(bytes.at(to, 0), &mut got)?;
        scope.write(bytes.at(to, len), 1)
    });
    assert!(matches!(cause(outcome), Cause::OutOfBounds { .. }));
    assert_same(&got, &pattern(&[to], len), "the get before the failure");
    Ok(())
}

/// There are more of them than an engine has large staging slots.
fn transfers_end_in_any_order(job: &Job) -> Result<()> {
    const COUNT: usize = 100;
    const STRIDE: usize = 3 * KIB;
    let (bytes, to) = (job.attach::<u8>(COUNT * STRIDE)?, next(job));
    let data = |index: usize| pattern(&[job.rank(), index as u32], index * 30);
    let at = |index| bytes.at(to, index * STRIDE);

    let puts = (0..COUNT).map(|index| job.start_put(at(index), data(index)));
    for (index, put) in puts.collect::<Result<Vec<_>>>()?.into_iter().enumerate().rev() {
        assert_same(&put.wait()?, &data(index), "a put's buffer");
    }
    let gets = (0..COUNT).map(|index| job.start_get(at(index), vec![0; index * 30]));
    let gets = gets.collect::<Result<Vec<_>>>()?;
    // Testing alone has to make progress.
    while !gets.iter().all(|get| get.test().unwrap()) {
        std::thread::yield_now();
    }
    for (index, get) in gets.into_iter().enumerate() {
        assert_same(&get.wait()?, &data(index), format_args!("get {index}"));
    }
    Ok(())
}

fn a_dropped_transfer_goes_on(job: &Job) -> Result<()> {
    let (len, to) = (200 * KIB, next(job));
    let bytes = job.attach::<u8>(len)?;
    drop(job.start_put(bytes.at(to, 0), pattern(&[job.rank()], len))?);
    drop(job.start_get(bytes.at(to, 0), vec![0; len])?);
    // These are likely to get the memory that was just freed.
    let reused = [vec![0u8; len], vec![0; len]];
    await_bytes(job, bytes.local(), &pattern(&[previous(job)], len))?;
    job.barrier()?;
    assert!(reused.iter().flatten().all(|&byte| byte == 0), "a get wrote to freed memory");
    Ok(())
}

fn a_forgotten_transfer_still_happens(job: &Job) -> Result<()> {
    let (len, to) = (100 * KIB, next(job));
    let bytes = job.attach::<u8>(len)?;
    mem::forget(job.start_put(bytes.at(to, 0), pattern(&[job.rank()], len))?);
    mem::forget(job.start_get(bytes.at(to, 0), vec![0; len])?);
    let reused = [vec![0u8; len], vec![0; len]];
    await_bytes(job, bytes.local(), &pattern(&[previous(job)], len))?;
    job.barrier()?;
    assert!(reused.iter().flatten().all(|&byte| byte == 0), "a get wrote to freed memory");
    Ok(())
}

/// A late duplicate of one put must not overwrite the next.
fn a_later_put_is_never_undone(job: &Job) -> Result<()> {
    let at = job.attach::<u64>(1)?.at(next(job), 0);
    for value in 1..=40 {
        job.write(at, value)?;
        assert_eq!(job.read(at)?, value);
    }
    Ok(())
}
