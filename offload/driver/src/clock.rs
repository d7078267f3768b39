//! The time that cores are given.

use std::time::{Duration, Instant};

use hydrant_core::Micros;

/// Reading the clock costs more than the rest of an empty poll, so this many share one reading.
const POLLS_PER_READING: u32 = 64;

pub(crate) struct Clock {
    origin: Instant,
    reading: Micros,
    polls_left: u32,
}

impl Clock {
    pub fn new() -> Self {
        Self { origin: Instant::now(), reading: 0, polls_left: 0 }
    }

    #[inline(never)]
    pub fn now(&mut self) -> Micros {
        let elapsed = self.origin.elapsed();
        self.reading = elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros());
        self.polls_left = POLLS_PER_READING;
        self.reading
    }

    /// The time for a poll, which is close enough unless [`expire`](Self::expire) was due.
    #[inline(always)]
    pub fn recent(&mut self) -> Micros {
        let Some(left) = self.polls_left.checked_sub(1) else { return self.now() };
        self.polls_left = left;
        self.reading
    }

    /// Call after anything slower than an empty poll.
    #[inline(always)]
    pub fn expire(&mut self) {
        self.polls_left = 0;
    }

    pub fn until(&mut self, deadline: Micros) -> Duration {
        Duration::from_micros(deadline.saturating_sub(self.now()))
    }
}
