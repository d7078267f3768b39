//! Which thread sleeps on the bell and the link.

use hydrant_offload::{Kicker, Listener};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Watcher {
    Nobody,
    /// A thread has the watch, and will poll before it sleeps or lets go.
    Awake,
    /// It has announced itself, and counts on being kicked for whatever no bell will ring for.
    Asleep(Listener),
}

pub(crate) struct Watch {
    watcher: Watcher,
    kicker: Kicker,
}

impl Watch {
    pub fn new(kicker: Kicker) -> Self {
        Self { watcher: Watcher::Nobody, kicker }
    }

    /// Says who had the watch. If that was nobody, the caller now has.
    pub fn claim(&mut self) -> Watcher {
        let before = self.watcher;
        if before == Watcher::Nobody {
            self.watcher = Watcher::Awake;
        }
        before
    }

    pub fn fall_asleep(&mut self, listener: Listener) {
        self.watcher = Watcher::Asleep(listener);
    }

    pub fn release(&mut self) {
        self.watcher = Watcher::Nobody;
    }

    /// After a poll by the program. A progress thread is no longer needed; a waiter has to look
    /// again if the poll took something.
    #[inline(always)]
    pub fn after_poll(&mut self, moved: bool) {
        if self.watcher != Watcher::Nobody
            && (moved || self.watcher == Watcher::Asleep(Listener::Core))
        {
            self.kick();
        }
    }

    /// For news that matters to a waiter alone.
    pub fn kick_program(&mut self) {
        if self.watcher == Watcher::Asleep(Listener::Host) {
            self.kick();
        }
    }

    /// For news of any other kind, such as a timer that the watcher does not know of.
    #[inline(always)]
    pub fn kick(&mut self) {
        if let Watcher::Asleep(_) = self.watcher {
            self.watcher = Watcher::Awake;
            self.kicker.kick();
        }
    }
}
