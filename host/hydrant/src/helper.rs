//! The `thread` placement's progress thread, which runs the core while the program does not.
//!
//! While the program polls, it only wakes now and then to see that it does. It waits on the link
//! only after taking over, or every frame would wake it. It never runs handlers.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hydrant_core::shared::Household;
use hydrant_offload::{Backoff, LockError, Manner, spawn_deaf};

use crate::Result;
use crate::error::setup;
use crate::household::{Nap, Shared};

/// A program that has not polled for one span is away. Each look takes its core for some tens of
/// microseconds in a virtual machine, so the span doubles while it stays attentive.
const SPANS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(4));

/// Stops the thread when dropped.
pub(crate) struct Helper {
    thread: Option<JoinHandle<()>>,
    shared: Arc<Shared>,
}

struct Shift<'a> {
    shared: &'a Shared,
    /// The program's polls, and its pushes, when this shift began.
    polls: u32,
    pushes: Option<u32>,
}

impl Helper {
    pub fn start(shared: Arc<Shared>) -> Result<Self> {
        let its_shared = shared.clone();
        let thread = spawn_deaf("hydrant-progress", move || {
            // It ends early only if the runtime is poisoned, which the program's calls report.
            let _ = run(&its_shared);
        });
        Ok(Self { thread: Some(thread.map_err(setup)?), shared })
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.shared.dismiss();
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

fn run(shared: &Shared) -> Result<(), LockError> {
    let mut span = SPANS.0;
    while !shared.signals.is_dismissed() {
        let polls = shared.signals.polls();
        thread::park_timeout(span);
        if shared.signals.polls() == polls {
            Shift { shared, polls, pushes: None }.serve()?;
            span = SPANS.0;
        } else {
            span = (2 * span).min(SPANS.1);
        }
    }
    Ok(())
}

impl Shift<'_> {
    /// Runs the core until the program is back.
    fn serve(&mut self) -> Result<(), LockError> {
        let mut backoff = Backoff::default();
        let manner = match self.shared.manner {
            Manner::Crowded => Manner::Crowded,
            _ => Manner::Lodger,
        };
        // With nothing to do on taking over, it has no reason to spin first.
        let mut worked = false;
        while let Some(moved) = self.poll()? {
            if moved {
                backoff.reset();
                worked = true;
            } else if (!worked || backoff.pause(manner)) && !self.sleep()? {
                break;
            }
        }
        Ok(())
    }

    /// Whether a poll found anything, or `None` if the program is back or is sending.
    fn poll(&mut self) -> Result<Option<bool>, LockError> {
        if !self.shared.signals.needs_help(self.polls) {
            return Ok(None);
        }
        self.shared.runtime.with(|runtime| {
            let pushes = runtime.router.remote.pushes;
            (*self.pushes.get_or_insert(pushes) == pushes).then(|| runtime.poll_core())
        })
    }

    /// Returns false if a thread of the program has been doing the watching.
    fn sleep(&mut self) -> Result<bool, LockError> {
        let shared = self.shared;
        shared.sleep_in_shift(|| {
            if self.poll()? != Some(false) {
                return Ok(None);
            }
            let timeout = shared.runtime.with(|runtime| runtime.router.remote.timeout())?;
            Ok(Some(Nap { timeout, readable: None }))
        })
    }
}
