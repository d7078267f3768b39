//! Atomics, which take effect once however often they time out.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use hydrant::{GlobalPtr, Op};

use crate::job::{State, running};
use crate::queues::Group;
use crate::statistics::{Counter, count};
use crate::timeout::Timeout;
use crate::transfers::inside;
use crate::unfinished::{ROOM, Unfinished};
use crate::{Code, Out, Status, lock, required};

/// Where a result lands, perhaps after its call has returned.
type Landing = &'static AtomicU64;
type Key = (GlobalPtr<u64>, Op<u64>);

pub struct Atomics {
    unfinished: Unfinished<Key, (Group, Landing)>,
    spare: Mutex<Vec<Landing>>,
}

fn new_landing() -> Landing {
    Box::leak(Box::default())
}

impl Atomics {
    pub fn new() -> Self {
        let spare = Vec::from_iter(std::iter::repeat_with(new_landing).take(ROOM));
        Self { unfinished: Unfinished::new(), spare: spare.into() }
    }
}

impl State {
    fn fetch(&self, key @ (word, op): Key, timeout: Timeout) -> Result<u64, Code> {
        let Atomics { unfinished, spare } = &self.atomics;
        let earlier = unfinished.take(&key);
        if earlier.is_none() && (timeout == Timeout::BLOCK || self.job.mapping(word, 1)?.is_some())
        {
            return Ok(self.job.fetch(word, op)?);
        }
        timeout.limit(|| {
            let (group, landing) = earlier.map_or_else(|| self.start_fetch(key), Ok)?;
            let outcome = group.wait().map(|()| landing.load(Acquire)).map_err(Code::from);
            match outcome {
                Err(Code::TIMEOUT) => unfinished.keep(key, (group, landing)),
                _ => lock(spare).push(landing),
            }
            outcome
        })
    }

    fn start_fetch(&self, (word, op): Key) -> hydrant::Result<(Group, Landing)> {
        let (group, spare) = (self.job.group()?, &self.atomics.spare);
        let landing = lock(spare).pop().unwrap_or_else(new_landing);
        // SAFETY: it is never freed, and nothing else uses it until the group has finished.
        let started = group.fetch(word, op, unsafe { &mut *landing.as_ptr() });
        started.inspect_err(|_| lock(spare).push(landing)).map(|()| (group, landing))
    }
}

fn atomic(
    (segment, offset): (u8, usize),
    peer: u16,
    op: Op<u64>,
    previous: Out<u64>,
    timeout: Timeout,
) -> Status {
    let state = running()?;
    let start = timeout.to_start().limit(|| state.remote(peer, segment))?;
    let previous = required(previous)?;
    Code::UNALIGN_OFF.unless(offset.is_multiple_of(8))?;
    let word = inside(start.ok_or(Code::ERROR)?, offset, 8, Code::INV_REM_OFF)?;
    previous.write(state.fetch((word.cast(), op), timeout)?);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_atomic_fetch_add(
    segment: u8,
    offset: usize,
    peer: u16,
    addend: u64,
    previous: Out<u64>,
    timeout: Timeout,
) -> Status {
    atomic((segment, offset), peer, Op::Add(addend), previous, timeout)
        .inspect(|()| count(Counter::FetchAdds, 1))
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_atomic_compare_swap(
    segment: u8,
    offset: usize,
    peer: u16,
    expected: u64,
    new: u64,
    previous: Out<u64>,
    timeout: Timeout,
) -> Status {
    atomic((segment, offset), peer, Op::CompareSwap { expected, new }, previous, timeout)
        .inspect(|()| count(Counter::CompareSwaps, 1))
}
