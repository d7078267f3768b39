//! `gaspi_timeout_t`.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::Code;

/// Milliseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Timeout(u64);

impl Timeout {
    pub const BLOCK: Self = Self(u64::MAX);

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }

    /// For the start of an operation, which a queue that is not full has to accept even with
    /// `GASPI_TEST`. Only a peer that has stopped taking anything in keeps one waiting so long.
    #[inline(always)]
    pub fn to_start(self) -> Self {
        Self(self.0.max(2000))
    }

    /// Limits all the waits in `calls` together.
    #[inline(always)]
    pub fn limit<R>(self, calls: impl FnOnce() -> R) -> R {
        if self == Self::BLOCK { calls() } else { hydrant::within(self.duration(), calls) }
    }

    /// Takes a mutex whose holder may be waiting for other ranks.
    pub fn lock<T>(self, mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>, Code> {
        if self == Self::BLOCK {
            return Ok(crate::lock(mutex));
        }
        const YIELD: Duration = Duration::from_micros(200);
        let mut start = None;
        loop {
            if let Ok(guard) = mutex.try_lock() {
                return Ok(guard);
            }
            Code::TIMEOUT
                .unless(start.get_or_insert_with(Instant::now).elapsed() < self.duration())?;
            // Its holder may be in a call that blocks.
            match start.is_some_and(|start: Instant| start.elapsed() > YIELD) {
                true => std::thread::sleep(YIELD),
                false => std::thread::yield_now(),
            }
        }
    }
}
