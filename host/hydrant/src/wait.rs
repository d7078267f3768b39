//! The loop in which a thread polls, and how it goes to sleep.
//!
//! A thread that sees others busy just naps, or each of their messages would wake it.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use hydrant_core::shared::Household;
use hydrant_offload::panel::Posting;
use hydrant_offload::{Backoff, Manner};

use crate::household::{Nap, Shared};
use crate::patience::Patience;
use crate::runtime::{BURST, Turn};
use crate::witness::{Span, Want};
use crate::{Error, Job, Result};

/// A few hundred nanoseconds, in which a stream's writer gets well ahead.
const MOST_PAUSES: usize = 16;
const NAP_BESIDE_OTHERS: Duration = Duration::from_millis(1);
/// A wait that never sleeps is posted after so many turns.
const LONG: u32 = 1 << 14;

/// How a wait learns that it may be over.
#[derive(Clone, Copy)]
pub(crate) enum Wake<'a> {
    /// The bell or the link says so.
    Rung,
    /// This descriptor does.
    Readable(Option<BorrowedFd<'a>>),
    /// Nothing does, so it has to look now and then.
    Unknown,
}

struct Waiter<'a> {
    want: Want<'a>,
    posting: Option<Posting<'static>>,
    wake: Wake<'a>,
    deadline: Option<Instant>,
    backoff: Backoff,
    /// The runtime's count of polls that found something, as of this thread's last such poll.
    moves: Option<u32>,
}

impl Job {
    /// One poll. It is `delayed` unless it comes straight after an empty one.
    #[inline(always)]
    pub(crate) fn turn(&self, delayed: bool) -> Result<Turn> {
        self.with(
            #[inline(always)]
            |runtime| {
                self.shared.signals.count_poll();
                let on_panic = WakeSleepers(&self.shared);
                let turn = runtime.poll(&self.directory, delayed);
                std::mem::forget(on_panic);
                turn
            },
        )
    }

    /// Polls, at least once, until `ready` gives something or this thread's time is up.
    #[inline(always)]
    pub(crate) fn wait<R>(
        &self,
        want: Want,
        wake: Wake,
        mut ready: impl FnMut() -> Result<Option<R>>,
    ) -> Result<R> {
        let deadline = Patience::current().deadline;
        let _span: Option<Span> = self.tracer.and_then(|tracer| tracer.wait(want));
        let backoff = Backoff::default();
        let mut waiter = Waiter { want, posting: None, wake, deadline, backoff, moves: None };
        let (mut delayed, mut turns) = (true, 0u32);
        loop {
            let turn = self.turn(delayed)?;
            if let Some(result) = ready()? {
                return Ok(result);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(Error::TIMEOUT);
            }
            turns = turns.wrapping_add(1);
            if turns.is_multiple_of(LONG) {
                self.show(&mut waiter);
            }
            let manner = if turn.among_threads && self.shared.manner == Manner::Roomy {
                Manner::Crowded
            } else {
                self.shared.manner
            };
            if turn.moved {
                waiter.backoff.reset();
                waiter.moves = None;
                // A reader at a writer's heels takes each cache line from it several times over.
                if (2..BURST).contains(&turn.streamed) {
                    (0..turn.streamed.min(MOST_PAUSES)).for_each(|_| std::hint::spin_loop());
                }
            } else if waiter.backoff.pause(manner) {
                let mut result = None;
                self.sleep(&mut waiter, &mut || {
                    ready().map(|found| found.map(|it| result = Some(it)).is_some())
                })?;
                if let Some(result) = result {
                    return Ok(result);
                }
            }
            delayed = turn.moved || !waiter.backoff.is_spinning();
        }
    }

    /// Waits for `attempt` to find room, unless this thread would rather be declined.
    ///
    /// `attempt` also says whether any part of the call has been started.
    #[inline(never)]
    pub(crate) fn wait_for_room<R>(
        &self,
        want: Want,
        wake: Wake,
        mut attempt: impl FnMut() -> Result<(Option<R>, bool)>,
    ) -> Result<R> {
        let (immediate, mut begun) = (Patience::current().immediate, false);
        let outcome = self.wait(want, wake, || {
            let (result, started) = attempt()?;
            begun |= started;
            if result.is_none() && immediate && !begun { Err(Error::DECLINED) } else { Ok(result) }
        });
        outcome.map_err(|error| error.while_waiting_for_room(begun))
    }

    /// Lets `hydrant why` and the timeline know of a wait that has grown long.
    #[cold]
    #[inline(never)]
    fn show(&self, Waiter { want, posting, .. }: &mut Waiter) {
        if posting.is_none() {
            *posting = self.panel.waits.post(*want, want.whom());
        }
        self.tracer.into_iter().for_each(|tracer| tracer.flush());
    }

    #[cold]
    #[inline(never)]
    fn sleep(&self, waiter: &mut Waiter, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        self.show(waiter);
        let others_busy = self.with(|runtime| {
            runtime.before_sleep();
            waiter.moves.replace(runtime.moves).is_some_and(|seen| seen != runtime.moves)
        })?;
        if others_busy {
            let nap = waiter.backoff.nap().min(NAP_BESIDE_OTHERS);
            std::thread::sleep(waiter.limit(Some(nap)).unwrap_or_default());
            return Ok(());
        }
        self.shared.sleep(|is_watcher| {
            let unwatched = !is_watcher && matches!(waiter.wake, Wake::Readable(_));
            let Some(mut timeout) = self.last_look(waiter, unwatched, ready)? else {
                return Ok(None);
            };
            if is_watcher {
                let timer = self.with(|runtime| runtime.router.remote.timeout())?;
                timeout = timeout.into_iter().chain(timer).min();
            }
            let readable = if let Wake::Readable(fd) = waiter.wake { fd } else { None };
            Ok(Some(Nap { timeout, readable }))
        })
    }

    /// Finds what came before the bell was announced. If nothing did, says how long to sleep.
    fn last_look(
        &self,
        waiter: &mut Waiter,
        unwatched: bool,
        ready: &mut dyn FnMut() -> Result<bool>,
    ) -> Result<Option<Option<Duration>>> {
        let turn = self.turn(true)?;
        if turn.moved {
            waiter.backoff.reset();
            waiter.moves = None;
            return Ok(None);
        }
        // A user's condition could wait in its turn, which a sleeper cannot. It is napped for anyway.
        let unknown = matches!(waiter.wake, Wake::Unknown);
        if !unknown && ready()? {
            return Ok(None);
        }
        Ok(Some(
            waiter.limit((unknown || unwatched || turn.backed_up).then(|| waiter.backoff.nap())),
        ))
    }
}

/// A handler that panics poisons the runtime, which sleeping threads have to find out.
struct WakeSleepers<'a>(&'a Shared);

impl Drop for WakeSleepers<'_> {
    fn drop(&mut self) {
        self.0.wake_all();
    }
}

impl Waiter<'_> {
    fn limit(&self, nap: Option<Duration>) -> Option<Duration> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        left.into_iter().chain(nap).min()
    }
}
