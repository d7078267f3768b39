//! A bell, with the system's side of it modelled. A lost wake-up is a deadlock, which loom reports.

use hydrant_core::shared::{Sleeper, Waker, Word};
use loom::sync::mpsc::{Receiver, Sender, channel};

/// A bell's word, and a pipe that keeps a wake-up until the next sleep.
pub struct Bell {
    word: Word,
    ring: Sender<()>,
    rung: Option<Receiver<()>>,
}

impl Default for Bell {
    fn default() -> Self {
        let (ring, rung) = channel();
        Self { word: Word::new(0), ring, rung: Some(rung) }
    }
}

impl Bell {
    /// Gives a call that sleeps unless `ready` says not to, and says whether it slept.
    pub fn sleeper(&self) -> impl FnMut(&mut dyn FnMut() -> bool) -> bool {
        let mut sleeper = Sleeper::new(&self.word);
        move |ready| {
            sleeper.announce();
            let sleeps = !ready();
            if sleeps {
                self.rung.iter().for_each(|rung| rung.recv().unwrap());
            }
            sleeper.retract();
            sleeps
        }
    }

    /// Gives a call that wakes the sleeper if it must.
    pub fn waker(&self) -> impl FnMut() {
        let mut waker = Waker::new(&self.word, false);
        move || {
            if waker.must_ring() {
                self.ring.send(()).unwrap();
            }
        }
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        // A receiver's drop calls into loom, which after a failure would abort the process.
        if std::thread::panicking() {
            std::mem::forget(self.rung.take());
        }
    }
}
