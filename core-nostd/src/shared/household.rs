//! How the threads of one rank sleep, and how its progress thread takes over and steps back.
//!
//! One thread at a time, the watcher, sleeps on the bell and the link. Others sleep until it wakes.
//! Whoever takes something in while it sleeps kicks it, since that may be what it was waiting for.

use super::sync::{Acquire, Relaxed, Release};
use super::watch::Watcher;
use super::{Kick, Listener, Watch, Word};

/// What a rank's threads tell each other without their lock.
#[derive(Default)]
pub struct Signals {
    /// Moves when those who rely on the watcher are to look again.
    flashes: Word,
    polls: Word,
    dismissed: Word,
}

impl Signals {
    /// For each poll by the program, under the lock.
    #[inline(always)]
    pub fn count_poll(&self) {
        self.polls.store(self.polls.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// The count of those, which is how the progress thread knows that the program is attentive.
    pub fn polls(&self) -> u32 {
        self.polls.load(Relaxed)
    }

    /// Whether the progress thread is to end.
    pub fn is_dismissed(&self) -> bool {
        self.dismissed.load(Relaxed) != 0
    }

    /// Whether the progress thread is to go on with a shift that it began at so many `polls`.
    pub fn needs_help(&self, polls: u32) -> bool {
        self.polls() == polls && !self.is_dismissed()
    }
}

/// A rank's threads. The required methods are what the system gives them.
pub trait Household {
    /// What ends a sleep on the bell.
    type Kicker: Kick;
    /// What else may end a sleep, such as a time limit. By default nothing does.
    type Nap<'a>: Default;

    /// Its signals.
    fn signals(&self) -> &Signals;
    /// Its bell's kicker.
    fn kicker(&self) -> &Self::Kicker;
    /// Takes a turn under the lock. If that is shut it gives `None`, and the next poll says why.
    fn with_watch<R>(&self, work: impl FnOnce(&mut Watch<Self::Kicker>) -> R) -> Option<R>;
    /// Asks for the bell to be rung.
    fn announce(&self, listener: Listener);
    /// Sleeps until the bell is rung or kicked, or the link has a frame.
    fn sleep_on_bell(&self, nap: Self::Nap<'_>);
    /// Ends an announcement.
    fn retract(&self);
    /// Sleeps if `word` still holds `seen`, as on a futex.
    fn sleep_on_word(&self, word: &Word, seen: u32, nap: Self::Nap<'_>);
    /// Wakes all who sleep on `word`.
    fn wake_word(&self, word: &Word);
    /// Lets another thread run.
    fn give_way(&self);

    /// For a thread of the program that has polled in vain. It may return at any time.
    ///
    /// `last_look` is told whether this thread is the watcher. It polls once more, and gives a nap
    /// unless that finds something.
    fn sleep<'a, E>(
        &self,
        last_look: impl FnOnce(bool) -> Result<Option<Self::Nap<'a>>, E>,
    ) -> Result<(), E> {
        match claim(self) {
            Some((Watcher::Nobody, _)) => keep_watch(self, Listener::Host, || last_look(true))?,
            Some((Watcher::Asleep(Listener::Host), flashes)) => {
                if let Some(nap) = last_look(false)? {
                    self.sleep_on_word(&self.signals().flashes, flashes, nap);
                }
            }
            // The watcher is about to sleep or to let go.
            _ => self.give_way(),
        }
        Ok(())
    }

    /// The same for the progress thread. Returns false if the program has been doing the watching.
    fn sleep_in_shift<'a, E>(
        &self,
        last_look: impl FnOnce() -> Result<Option<Self::Nap<'a>>, E>,
    ) -> Result<bool, E> {
        match claim(self) {
            Some((Watcher::Nobody, _)) => {
                keep_watch(self, Listener::Core, last_look).map(|()| true)
            }
            Some((_, flashes)) if !self.signals().is_dismissed() => {
                self.sleep_on_word(&self.signals().flashes, flashes, Default::default());
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    /// Has every sleeper look again, and see what this thread has written.
    fn wake_all(&self) {
        self.kicker().kick();
        flash(self);
    }

    /// Tells the progress thread to end, wherever it sleeps in a shift.
    fn dismiss(&self) {
        self.signals().dismissed.store(1, Relaxed);
        self.wake_all();
    }
}

/// Takes the watch if nobody has it. Gives who had, and the flashes until then.
fn claim(household: &(impl Household + ?Sized)) -> Option<(Watcher, u32)> {
    household.with_watch(|watch| (watch.claim(), household.signals().flashes.load(Acquire)))
}

/// Sleeps as the watcher. Then it lets go, and wakes those who were relying on it.
fn keep_watch<'a, H: Household + ?Sized, E>(
    household: &H,
    listener: Listener,
    last_look: impl FnOnce() -> Result<Option<H::Nap<'a>>, E>,
) -> Result<(), E> {
    household.announce(listener);
    household.with_watch(|watch| watch.fall_asleep(listener));
    let slept = last_look().map(|nap| nap.map_or((), |nap| household.sleep_on_bell(nap)));
    household.retract();
    household.with_watch(Watch::release);
    flash(household);
    slept
}

fn flash(household: &(impl Household + ?Sized)) {
    let flashes = &household.signals().flashes;
    flashes.fetch_add(1, Release);
    household.wake_word(flashes);
}
