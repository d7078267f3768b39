//! Queues: a group of operations, a fill level, and a failure that waits to be reported.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use hydrant::{Cause, Job};

use crate::config::{self, Config, MAX_QUEUES};
use crate::job::running;
use crate::statistics::{Counter, count};
use crate::timeout::Timeout;
use crate::{Code, Out, Status, give, required};

pub type Group = hydrant::Group<'static, 'static>;

/// Threads tend to have a queue each, so two do not share a cache line.
#[repr(align(128))]
pub struct Queue {
    group: Group,
    exists: AtomicBool,
    depth: u64,
    posted: AtomicU64,
    retired: AtomicU64,
    /// A post found its peer gone, which GASPI reports at the next wait.
    has_failed: AtomicBool,
}

pub struct Queues(Box<[Queue]>);

impl Queues {
    pub fn new(job: &'static Job, config: &Config) -> Result<Self, Code> {
        let queue = |index| {
            Ok(Queue {
                group: job.group()?,
                exists: (index < config.queue_num as usize).into(),
                depth: config.queue_size_max.into(),
                posted: 0.into(),
                retired: 0.into(),
                has_failed: false.into(),
            })
        };
        (0..MAX_QUEUES).map(queue).collect::<Result<_, _>>().map(Self)
    }

    #[inline(always)]
    pub fn get(&self, id: u8) -> Result<&Queue, Code> {
        self.0.get(usize::from(id)).filter(|it| it.exists.load(Relaxed)).ok_or(Code::INV_QUEUE)
    }
}

impl Queue {
    /// Takes `entries`, or fails at once, and then starts operations. They wait for room in the
    /// transport, and give the entries back if the time runs out first.
    #[inline(always)]
    pub fn post(&self, entries: u32, start: impl FnOnce(&Group) -> hydrant::Result<()>) -> Status {
        let take = |posted: u64| {
            let after = posted + u64::from(entries);
            (after <= self.retired.load(Relaxed) + self.depth).then_some(after)
        };
        if self.posted.fetch_update(Relaxed, Relaxed, take).is_err() {
            count(Counter::FullQueues, 1);
            return Err(Code::QUEUE_FULL);
        }
        start(&self.group).or_else(|error| self.refused(entries, error))
    }

    #[cold]
    fn refused(&self, entries: u32, error: hydrant::Error) -> Status {
        match error.cause() {
            // Across a network a deleted segment is found only at the wait, so it is here too.
            Cause::Dead { .. } | Cause::Left { .. } | Cause::UnknownSegment => {
                self.has_failed.store(true, Relaxed);
                Ok(())
            }
            _ => {
                self.posted.fetch_sub(entries.into(), Relaxed);
                Err(error.into())
            }
        }
    }

    /// Only a timeout leaves entries behind, so a wait after one that failed succeeds.
    fn wait(&self, timeout: Timeout) -> Status {
        let posted = self.posted.load(Relaxed);
        let outcome = timeout.limit(|| self.group.wait()).map_err(Code::from);
        Code::TIMEOUT.unless(outcome != Err(Code::TIMEOUT))?;
        self.retired.fetch_max(posted, Relaxed);
        let has_failed = self.has_failed.load(Relaxed) && self.has_failed.swap(false, Relaxed);
        Code::ERROR.unless(outcome.is_ok() && !has_failed)
    }

    fn purge(&self, timeout: Timeout) -> Status {
        Code::TIMEOUT.unless(self.wait(timeout) != Err(Code::TIMEOUT))
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_wait(queue: u8, timeout: Timeout) -> Status {
    running()?.queues.get(queue)?.wait(timeout).inspect(|()| count(Counter::Waits, 1))
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_queue_purge(queue: u8, timeout: Timeout) -> Status {
    running()?.queues.get(queue)?.purge(timeout)
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_queue_size(queue: u8, out: Out<u32>) -> Status {
    let queue = running()?.queues.get(queue)?;
    give(out, queue.posted.load(Relaxed).saturating_sub(queue.retired.load(Relaxed)) as u32)
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_queue_create(out: Out<u8>, _: Timeout) -> Status {
    let (queues, out) = (&running()?.queues, required(out)?);
    let id = queues.0.iter().position(|queue| !queue.exists.swap(true, Relaxed));
    out.write(id.ok_or(Code::ERROR)? as u8);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_queue_delete(queue: u8) -> Status {
    let queue = running()?.queues.get(queue)?;
    // The next queue of this id starts empty.
    queue.purge(Timeout::BLOCK)?;
    Code::INV_QUEUE.unless(queue.exists.swap(false, Relaxed))
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_queue_num(out: Out<u32>) -> Status {
    let Ok(state) = running() else { return give(out, config::current().queue_num) };
    give(out, state.queues.0.iter().filter(|it| it.exists.load(Relaxed)).count() as u32)
}
