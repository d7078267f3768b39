//! Segments over the caller's own memory.

use std::ffi::c_void;
use std::ptr;

use hydrant::{Cause, Job, Op, Result, Segment};

use super::kinds::{delete_all, elements};
use crate::data::{Checklist, assert_same, cause, load, next, previous};

cases![
    a_vec_takes_every_operation,
    malloc_memory_takes_every_operation,
    words_at_odd_addresses_are_refused
];

unsafe extern "C" {
    safe fn malloc(bytes: usize) -> *mut c_void;
    fn free(memory: *mut c_void);
}

/// Words in each of four parts, which are the source, and the targets of a put, a copy and Longs.
const PART: usize = 9000;
const LEN: usize = 4 * PART + 1;
/// A Long that fits one message, and one that does not.
const LONGS: [(usize, usize); 2] = [(0, 10), (10, PART - 10)];

fn part(rank: u32) -> Vec<u64> {
    elements(&[rank], PART)
}

fn at_first(job: &Job) -> Vec<u64> {
    [part(job.rank()), vec![0; LEN - PART]].concat()
}

fn at_last(job: &Job) -> Vec<u64> {
    [part(job.rank()), part(previous(job)).repeat(3), vec![12]].concat()
}

fn a_vec_takes_every_operation(job: &Job) -> Result<()> {
    let memory = at_first(job).into_boxed_slice().into_vec();
    let address = memory.as_ptr();
    let segment = job.bind(memory, None)?;
    assert_eq!(segment.as_ptr().cast_const().cast(), address, "the memory has moved");
    operate(job, &segment)?;
    assert_same(&segment.to_vec(), &at_last(job), "the memory after its deletion");
    Ok(())
}

fn malloc_memory_takes_every_operation(job: &Job) -> Result<()> {
    let start = malloc(8 * LEN).cast::<u64>();
    assert!(!start.is_null());
    let memory = ptr::slice_from_raw_parts_mut(start, LEN);
    // SAFETY: `malloc` gave this many aligned words, and they are freed only after the deletion.
    let segment = unsafe {
        start.copy_from(at_first(job).as_ptr(), LEN);
        job.bind_raw(memory, None)?
    };
    operate(job, &segment)?;
    drop(segment);
    // SAFETY: the segment is deleted and has no handle, so the memory is ours alone again.
    unsafe {
        assert_same(&*memory, &at_last(job), "the memory after its deletion");
        free(start.cast());
    }
    Ok(())
}

/// The offset is aligned, so only the target can tell.
fn words_at_odd_addresses_are_refused(job: &Job) -> Result<()> {
    let words = Box::leak(Box::new([0u64; 3])).as_mut_ptr().cast::<u8>();
    // SAFETY: the bytes are within the words, which are never freed or used otherwise.
    let own = unsafe { job.bind_raw(ptr::slice_from_raw_parts_mut(words.add(1), 16), None)? };
    let at = job.share(&own)?.at(next(job), 8);
    assert_eq!(cause(job.update(at.cast(), Op::Set(1u64))), Cause::Misaligned);
    assert_eq!(cause(job.fetch_add(at.cast(), 1u32)), Cause::Misaligned);
    job.barrier()?;
    assert_eq!(own.to_vec(), [0; 16]);
    job.delete(&own)
}

/// It ends by deleting the segment.
fn operate(job: &Job, own: &Segment<u64>) -> Result<()> {
    let (all, data, longs) = (job.share(own)?, part(job.rank()), Checklist::new(job, 2));
    let list = longs.clone();
    let landed = job.on_request(move |request| {
        let (start, len) = LONGS[request.args()[0] as usize];
        let expected = &part(request.source())[start..][..len];
        assert_same(&load(request.landed::<u64>().unwrap()), expected, "a Long");
        list.tick(request.source(), request.args()[0]);
    })?;
    let (to, mut got) = (all.at(next(job), 0), vec![0; PART]);
    job.get(to, &mut got)?;
    assert_same(&got, &part(next(job)), "the get");
    job.put(to + PART, &data)?;
    job.copy(own.start(), to + 2 * PART, PART)?;
    for (number, (start, len)) in (0..).zip(LONGS) {
        job.request_long(to + 3 * PART + start, landed, &[number], &data[start..][..len])?;
    }
    job.update(to + 4 * PART, Op::Add(4))?;
    assert_eq!(job.fetch(to + 4 * PART, Op::Multiply(3))?, 4);
    job.wait_until(|| longs.count() == 2)?;
    delete_all(job, &[all])
}
