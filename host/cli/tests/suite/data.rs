//! Data that shows where it came from, and the checks that cases make on it.

use std::fmt::{Debug, Display};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use hydrant::{Cause, Job, Plain, Rank, Result, SharedCell};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// The rank after this one, in a ring.
pub fn next(job: &Job) -> Rank {
    (job.rank() + 1) % job.ranks()
}

/// The rank before this one, in a ring.
pub fn previous(job: &Job) -> Rank {
    (job.rank() + job.ranks() - 1) % job.ranks()
}

/// A number that depends on every part of `key`, and on their order.
pub fn word(key: &[u32]) -> u64 {
    key.iter().fold(1, |sum: u64, &part| {
        let mixed = (sum ^ u64::from(part) << 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ mixed >> 29
    })
}

/// Bytes with no period, so that a piece in the wrong place shows. None is zero, as guards are.
pub fn pattern(key: &[u32], len: usize) -> Vec<u8> {
    let (mut state, mut bytes) = (word(key), vec![0; len.next_multiple_of(8)]);
    for chunk in bytes.as_chunks_mut().0 {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        *chunk = (state ^ state >> 32 | 0x0101_0101_0101_0101).to_le_bytes();
    }
    bytes.truncate(len);
    bytes
}

pub fn load<T: Plain>(cells: &[SharedCell<T>]) -> Vec<T> {
    cells.iter().map(SharedCell::get).collect()
}

/// Stores `values` at the start of `cells`.
pub fn store<T: Plain>(cells: &[SharedCell<T>], values: &[T]) {
    cells[..values.len()].iter().zip(values).for_each(|(cell, value)| cell.set(*value));
}

/// Waits until `cells` start with `expected`.
pub fn await_bytes(job: &Job, cells: &[SharedCell<u8>], expected: &[u8]) -> Result<()> {
    let mut arrived = 0;
    job.wait_until(|| {
        let rest = cells[arrived..].iter().zip(&expected[arrived..]);
        arrived += rest.take_while(|(cell, byte)| cell.get() == **byte).count();
        arrived == expected.len()
    })
}

/// Shows only the first difference, as the slices can be of megabytes.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], what: impl Display) {
    assert_eq!(found.len(), expected.len(), "{what}: the length is wrong");
    if found != expected {
        let at = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
        panic!(
            "{what}: element {at} of {} is {:?}, not {:?}",
            found.len(),
            found[at],
            expected[at]
        );
    }
}

/// The cause of a call that has to fail.
#[track_caller]
pub fn cause<T>(result: Result<T>) -> Cause {
    match result {
        Ok(_) => panic!("a bad call succeeded"),
        Err(error) => error.cause().clone(),
    }
}

/// Ticks off numbered messages from every rank. A repeat panics, even after its case has ended.
#[derive(Clone)]
pub struct Checklist {
    each: usize,
    seen: Arc<[AtomicBool]>,
    count: Arc<AtomicUsize>,
}

impl Checklist {
    /// Each rank's messages are numbered from zero to below `each`.
    pub fn new(job: &Job, each: usize) -> Self {
        let seen = (0..each * job.ranks() as usize).map(|_| AtomicBool::new(false)).collect();
        Self { each, seen, count: Arc::default() }
    }

    #[track_caller]
    pub fn tick(&self, source: Rank, number: u32) {
        let seen = &self.seen[source as usize * self.each..][..self.each][number as usize];
        assert!(!seen.swap(true, Relaxed), "message {number} of rank {source} came twice");
        self.count.fetch_add(1, Relaxed);
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    /// Whether every message of every rank has come.
    pub fn is_complete(&self) -> bool {
        self.count() == self.seen.len()
    }
}
