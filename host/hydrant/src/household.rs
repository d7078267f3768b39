//! What a rank's threads share, and how they sleep under Linux.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hydrant_core::shared::{Household, Signals, Watch, Word};
use hydrant_offload::{Bell, Kicker, Listener, Lock, Manner, sleep_on_word, wake_word};

use crate::runtime::Runtime;

/// What the program's threads share with the progress thread.
pub(crate) struct Shared {
    pub runtime: Lock<Runtime>,
    /// Only the watcher takes it.
    pub bell: Mutex<Bell>,
    pub kicker: Kicker,
    pub link: Option<OwnedFd>,
    pub signals: Signals,
    pub manner: Manner,
}

#[derive(Default)]
pub(crate) struct Nap<'a> {
    pub timeout: Option<Duration>,
    /// It ends the sleep of the watcher alone.
    pub readable: Option<BorrowedFd<'a>>,
}

impl Shared {
    fn bell(&self) -> MutexGuard<'_, Bell> {
        self.bell.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Household for Shared {
    type Kicker = Kicker;
    type Nap<'a> = Nap<'a>;

    fn signals(&self) -> &Signals {
        &self.signals
    }

    fn kicker(&self) -> &Kicker {
        &self.kicker
    }

    fn with_watch<R>(&self, work: impl FnOnce(&mut Watch<Kicker>) -> R) -> Option<R> {
        self.runtime.with(|runtime| work(&mut runtime.router.remote.watch)).ok()
    }

    fn announce(&self, listener: Listener) {
        self.bell().announce(listener);
    }

    fn sleep_on_bell(&self, nap: Nap) {
        self.bell().sleep([self.link.as_ref().map(AsFd::as_fd), nap.readable], nap.timeout);
    }

    fn retract(&self) {
        self.bell().retract();
    }

    fn sleep_on_word(&self, word: &Word, seen: u32, nap: Nap) {
        sleep_on_word(word, seen, nap.timeout);
    }

    fn wake_word(&self, word: &Word) {
        wake_word(word);
    }

    fn give_way(&self) {
        std::thread::yield_now();
    }
}
