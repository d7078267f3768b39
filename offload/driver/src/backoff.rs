//! What a thread does between polls that find nothing: spin, then yield, then sleep.

use std::time::{Duration, Instant};

/// Polls between looks at the clock, while spinning.
const STRIDE: u32 = 64;
const SPIN: Duration = Duration::from_micros(50);
/// Waking from a sleep takes tens of microseconds, which is little beside a wait this long.
const YIELD: Duration = Duration::from_micros(1000);
const CROWDED_YIELD: Duration = Duration::from_micros(200);
/// Long enough for the next of a run of blocking operations to arrive.
const LODGER_SPIN: Duration = Duration::from_micros(20);
/// A nap lasts an eighth of the wait so far, within these bounds.
const NAPS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(10));

/// How a thread waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// It has a core, and sleeps when it has long been idle.
    Roomy,
    /// It shares cores with other waiters, so spinning would keep out the one that it waits for.
    Crowded,
    /// It shares a core with a thread that computes, to which a yield would lose a whole slice.
    Lodger,
    /// It never sleeps.
    Spin,
}

/// The state of one wait.
#[derive(Default)]
pub struct Backoff {
    polls: u32,
    since: Option<Instant>,
    slowed: bool,
}

impl Backoff {
    /// Call when a poll found work.
    #[inline(always)]
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    /// Whether pauses take no time so far.
    #[inline(always)]
    pub fn is_spinning(&self) -> bool {
        !self.slowed
    }

    /// Call when a poll found nothing. Returns true when it is time to sleep.
    #[inline(always)]
    pub fn pause(&mut self, manner: Manner) -> bool {
        self.polls = self.polls.wrapping_add(1);
        let eager = matches!(manner, Manner::Crowded | Manner::Lodger);
        (eager || self.slowed || self.polls.is_multiple_of(STRIDE)) && self.escalate(manner)
    }

    #[inline(never)]
    fn escalate(&mut self, manner: Manner) -> bool {
        let (spin, patience) = match manner {
            Manner::Roomy => (SPIN, YIELD),
            Manner::Crowded => (Duration::ZERO, CROWDED_YIELD),
            Manner::Lodger => (LODGER_SPIN, LODGER_SPIN),
            Manner::Spin => (SPIN, Duration::MAX),
        };
        let now = Instant::now();
        let waited = now - *self.since.get_or_insert(now);
        self.slowed = waited >= spin;
        if self.slowed && waited < patience {
            rustix::thread::sched_yield();
        }
        waited >= patience
    }

    /// How long to sleep when nothing will say that the wait is over.
    pub fn nap(&self) -> Duration {
        nap_after(self.since.map(|since| since.elapsed()).unwrap_or_default())
    }
}

/// How long to sleep, having `waited` so far for something that will wake nobody.
pub(crate) fn nap_after(waited: Duration) -> Duration {
    (waited / 8).clamp(NAPS.0, NAPS.1)
}
