//! The time that cores are given.

use std::time::{Duration, Instant};

use hydrant_core::Micros;

pub(crate) struct Clock {
    origin: Instant,
}

impl Clock {
    pub fn new() -> Self {
        Self { origin: Instant::now() }
    }

    #[inline]
    pub fn now(&mut self) -> Micros {
        self.origin.elapsed().as_micros() as Micros
    }

    pub fn until(&mut self, deadline: Micros) -> Duration {
        Duration::from_micros(deadline.saturating_sub(self.now()))
    }
}
