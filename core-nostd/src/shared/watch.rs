//! Which thread sleeps on the bell and the link.

/// Whom a ring is for. A progress thread listens for the core alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listener {
    /// Frames have arrived or, for an engine, commands.
    Core = 0,
    /// There is something for the program.
    Host = 1,
}

/// A way to end a sleep on a bell.
pub trait Kick {
    /// Ends the sleep that is under way, or else the next one.
    fn kick(&self);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Watcher {
    Nobody,
    /// A thread has the watch, and will poll before it sleeps or lets go.
    Awake,
    /// It has announced itself, and counts on being kicked for whatever no bell will ring for.
    Asleep(Listener),
}

/// What the threads of a [`Household`](super::Household) know of their watcher, under their lock.
pub struct Watch<K> {
    watcher: Watcher,
    kicker: K,
}

impl<K: Kick> Watch<K> {
    /// One that nobody has.
    pub fn new(kicker: K) -> Self {
        Self { watcher: Watcher::Nobody, kicker }
    }

    /// Says who had the watch. If that was nobody, the caller now has.
    pub(super) fn claim(&mut self) -> Watcher {
        let before = self.watcher;
        if before == Watcher::Nobody {
            self.watcher = Watcher::Awake;
        }
        before
    }

    pub(super) fn fall_asleep(&mut self, listener: Listener) {
        self.watcher = Watcher::Asleep(listener);
    }

    pub(super) fn release(&mut self) {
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
