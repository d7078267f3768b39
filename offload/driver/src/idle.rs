//! What a process does between polls that find nothing: spin, then yield, then sleep.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Bell;

/// Polls between looks at the clock, while spinning.
const STRIDE: u32 = 64;
const SPIN: Duration = Duration::from_micros(50);
/// Waking from a sleep takes tens of microseconds, which is little beside a wait this long.
const YIELD: Duration = Duration::from_micros(1000);
const CROWDED_YIELD: Duration = Duration::from_micros(200);
/// A nap lasts an eighth of the wait so far, within these bounds.
const NAPS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(10));

/// How a job's processes wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Each has a core, and sleeps when it has long been idle.
    Roomy,
    /// They share cores, so spinning would keep out the process that is waited for.
    Crowded,
    /// They never sleep.
    Spin,
}

/// What ends a sleep, besides the bell.
#[derive(Default)]
pub struct Watch<'a> {
    /// Descriptors that become readable.
    pub fds: [Option<BorrowedFd<'a>>; 2],
    /// The core's next timer.
    pub timeout: Option<Duration>,
    /// Nothing rings for what is awaited, so it must be looked at now and then.
    pub unannounced: bool,
}

/// The state of one process's wait.
pub struct Idle {
    bell: Bell,
    manner: Manner,
    polls: u32,
    since: Instant,
    yielding: bool,
    announced: bool,
}

impl Idle {
    /// The process sleeps on `bell`.
    pub fn new(bell: Bell, manner: Manner) -> Self {
        Self { bell, manner, polls: 0, since: Instant::now(), yielding: false, announced: false }
    }

    /// Call when a poll found work, and when a wait ends.
    #[inline(always)]
    pub fn reset(&mut self) {
        (self.polls, self.yielding) = (0, false);
        self.retract();
    }

    #[inline(always)]
    fn retract(&mut self) {
        if self.announced {
            self.announced = false;
            self.bell.retract();
        }
    }

    /// Whether pauses take no time so far.
    #[inline(always)]
    pub fn is_spinning(&self) -> bool {
        !self.yielding
    }

    /// Call when a poll found nothing. Returns true when it is time to [`sleep`](Self::sleep).
    #[inline(always)]
    pub fn pause(&mut self) -> bool {
        self.polls = self.polls.saturating_add(1);
        if self.manner != Manner::Crowded && !self.yielding && !self.polls.is_multiple_of(STRIDE) {
            return false;
        }
        self.escalate()
    }

    #[inline(never)]
    fn escalate(&mut self) -> bool {
        if self.announced {
            return true;
        }
        let (first, spin, patience) = match self.manner {
            Manner::Roomy => (STRIDE, SPIN, YIELD),
            Manner::Crowded => (1, Duration::ZERO, CROWDED_YIELD),
            Manner::Spin => (STRIDE, SPIN, Duration::MAX),
        };
        let now = Instant::now();
        if self.polls == first {
            self.since = now;
        }
        let waited = now - self.since;
        self.yielding = waited >= spin;
        if waited >= patience {
            // One more poll follows, which finds whatever came before this was seen.
            self.announced = self.bell.announce();
        } else if self.yielding {
            rustix::thread::sched_yield();
        }
        false
    }

    /// Sleeps until the bell rings or something in `watch` happens.
    pub fn sleep(&mut self, watch: Watch) {
        let nap = watch.unannounced.then(|| (self.since.elapsed() / 8).clamp(NAPS.0, NAPS.1));
        let timeout =
            watch.timeout.into_iter().chain(nap).min().and_then(|it| Timespec::try_from(it).ok());
        let bell = self.bell.fd();
        let mut fds = [Some(bell), watch.fds[0], watch.fds[1]]
            .map(|fd| PollFd::from_borrowed_fd(fd.unwrap_or(bell), PollFlags::IN));
        // A signal ends the sleep early, which is harmless.
        let _ = poll(&mut fds, timeout.as_ref());
        if !fds[0].revents().is_empty() {
            // A bell rings once for each announcement.
            self.bell.silence();
            self.retract();
        }
    }
}
