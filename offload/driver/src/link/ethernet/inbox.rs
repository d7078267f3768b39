//! The frames that a station gets from the other threads of its process: their own, and those
//! that the port put in their queues.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, mem};

use rustix::event::{EventfdFlags, eventfd};

use crate::link::dpdk::own::OwnFrames;

struct State {
    frames: OwnFrames,
    /// Its owner may be asleep.
    dozing: bool,
    rung: bool,
}

/// Its lock is held for one frame's copy, or one swap.
#[repr(align(64))]
pub(super) struct Inbox {
    /// Whether its owner has reason to take the lock. It changes only under that.
    news: AtomicBool,
    state: Mutex<State>,
    bell: OwnedFd,
}

impl Inbox {
    pub(super) fn new(frames: OwnFrames) -> io::Result<Self> {
        Ok(Self {
            news: AtomicBool::new(false),
            state: Mutex::new(State { frames, dozing: false, rung: false }),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn give(&self, frame: &[u8]) {
        let mut state = self.lock();
        state.frames.stage(frame.len()).copy_from_slice(frame);
        self.news.store(true, Relaxed);
        if mem::take(&mut state.dozing) {
            state.rung = rustix::io::write(&self.bell, &1u64.to_ne_bytes()).is_ok();
        }
    }

    /// Shows the frames. `spare` is empty, before and after.
    #[inline]
    pub(super) fn receive(&self, spare: &mut OwnFrames, each: impl FnMut(&[u8])) -> usize {
        if !self.news.load(Relaxed) {
            return 0;
        }
        let mut state = self.lock();
        mem::swap(&mut state.frames, spare);
        self.news.store(false, Relaxed);
        if mem::take(&mut state.rung) {
            let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        }
        drop(state);
        spare.receive(each)
    }

    /// Has the next frame make the descriptor readable. Returns false if one is here already.
    pub(super) fn doze(&self) -> bool {
        let mut state = self.lock();
        state.dozing = !self.news.load(Relaxed);
        state.dozing
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}
