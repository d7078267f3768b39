//! The threads of one rank, which share a bell and a link: its program's and its progress thread.
//!
//! Who sleeps where, and who wakes whom, is the code that ships. The system is modelled, and so is
//! the runtime behind the lock: a poll takes frames off the link, and counts them.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use hydrant_core::shared::{
    Household, Kick, Listener, Signals, Sleeper, Tallies, TallyReader, Waker, Watch, Word,
};
use hydrant_loom::model::{Plain, Reached, depth, explore, together};
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::{Condvar, Mutex};

/// What a sleeper polls: the bell's pipe, and the link. Another thread may empty the link first.
#[derive(Default)]
struct Descriptors {
    is_kicked: bool,
    frames: u32,
}

#[derive(Clone, Default)]
struct System(Rc<(Mutex<Descriptors>, Condvar)>);

impl System {
    fn change<R>(&self, change: impl FnOnce(&mut Descriptors) -> R) -> R {
        let result = change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
        result
    }

    fn take_frames(&self) -> u32 {
        std::mem::take(&mut self.0.0.lock().unwrap().frames)
    }
}

impl Kick for System {
    fn kick(&self) {
        self.change(|it| it.is_kicked = true);
    }
}

struct Runtime {
    watch: Watch<System>,
    taken: u32,
}

struct Threads<'a> {
    runtime: Mutex<Runtime>,
    signals: Signals,
    system: System,
    sleeper: RefCell<Sleeper<'a>>,
    futex: (Mutex<()>, Condvar),
}

impl Household for Threads<'_> {
    type Kicker = System;
    type Nap<'a> = ();

    fn signals(&self) -> &Signals {
        &self.signals
    }

    fn kicker(&self) -> &System {
        &self.system
    }

    fn with_watch<R>(&self, work: impl FnOnce(&mut Watch<System>) -> R) -> Option<R> {
        Some(work(&mut self.runtime.lock().unwrap().watch))
    }

    fn announce(&self, listener: Listener) {
        if listener == Listener::Host {
            self.sleeper.borrow_mut().announce();
        }
    }

    fn sleep_on_bell(&self, (): ()) {
        let mut descriptors = self.system.0.0.lock().unwrap();
        while !std::mem::take(&mut descriptors.is_kicked) && descriptors.frames == 0 {
            descriptors = self.system.0.1.wait(descriptors).unwrap();
        }
    }

    fn retract(&self) {
        self.sleeper.borrow_mut().retract();
    }

    fn sleep_on_word(&self, word: &Word, seen: u32, (): ()) {
        let queue = self.futex.0.lock().unwrap();
        if word.load(Relaxed) == seen {
            drop(self.futex.1.wait(queue).unwrap());
        }
    }

    fn wake_word(&self, _: &Word) {
        let _queue = self.futex.0.lock().unwrap();
        self.futex.1.notify_all();
    }

    fn give_way(&self) {
        loom::thread::yield_now();
    }
}

fn nap_if(sleeps: bool) -> Result<Option<()>, Infallible> {
    Ok(sleeps.then_some(()))
}

impl<'a> Threads<'a> {
    fn new(bell: &'a Word) -> Self {
        let system = System::default();
        Self {
            runtime: Mutex::new(Runtime { watch: Watch::new(system.clone()), taken: 0 }),
            signals: Signals::default(),
            system,
            sleeper: Sleeper::new(bell).into(),
            futex: Default::default(),
        }
    }

    /// A poll by the program. Gives how many frames anybody has taken.
    fn turn(&self) -> u32 {
        let mut runtime = self.runtime.lock().unwrap();
        self.signals.count_poll();
        let frames = self.system.take_frames();
        runtime.taken += frames;
        runtime.watch.after_poll(frames > 0);
        runtime.taken
    }

    /// Says whether it came to sleep, and if so whether as the watcher.
    fn wait(&self, ready: impl Fn(u32) -> bool) -> Option<bool> {
        let mut slept = None;
        while !ready(self.turn()) {
            let Ok(()) = self.sleep(|is_watcher| {
                let sleeps = !ready(self.turn());
                slept = sleeps.then_some(is_watcher).or(slept);
                nap_if(sleeps)
            });
        }
        slept
    }

    /// A shift of the progress thread. `took` runs when it has taken a frame.
    fn help(&self, polls: u32, mut took: impl FnMut()) {
        let mut poll = || {
            self.signals.needs_help(polls).then(|| {
                let mut runtime = self.runtime.lock().unwrap();
                let frames = self.system.take_frames();
                runtime.taken += frames;
                if frames > 0 {
                    runtime.watch.kick_program();
                    took();
                }
                frames > 0
            })
        };
        while let Some(moved) = poll() {
            if !moved && self.sleep_in_shift(|| nap_if(poll() == Some(false))) == Ok(false) {
                break;
            }
        }
    }

    fn send_frame(&self) {
        self.system.change(|it| it.frames += 1);
    }
}

/// While the program is away, its progress thread wakes for a frame, and ends when it is dismissed.
#[test]
fn the_progress_thread_serves_and_is_dismissed() {
    explore(depth(3, 6), || {
        let (bell, served) = (Word::new(0), loom::sync::Notify::new());
        let (threads, is_served) = (Threads::new(&bell), std::cell::Cell::new(false));
        let mut progress = || {
            threads.help(0, || {
                is_served.set(true);
                served.notify();
            });
        };
        together([&mut progress, &mut || {
            threads.send_frame();
            while !is_served.get() {
                served.wait();
            }
            threads.dismiss();
        }]);
        assert_eq!(threads.turn(), 1);
    });
}

/// A program that comes back takes the watch from its progress thread, and is woken for a frame
/// whichever of the two takes it.
#[test]
fn the_program_takes_over_from_its_progress_thread() {
    static TAKEN_FROM_A_SLEEPER: Reached = Reached::no();
    explore(depth(2, 3), || {
        let bell = Word::new(0);
        let (threads, mut slept, mut helped) = (Threads::new(&bell), None, false);
        together([
            &mut || threads.help(0, || helped = true),
            &mut || slept = threads.wait(|taken| taken == 1),
            &mut || threads.send_frame(),
        ]);
        TAKEN_FROM_A_SLEEPER.when(helped && slept.is_some());
    });
    TAKEN_FROM_A_SLEEPER.confirm();
}

/// A dismissed progress thread ends even if a thread of the program never lets go of the watch.
#[test]
fn a_dismissal_needs_no_watcher() {
    explore(None, || {
        let bell = Word::new(0);
        let threads = Threads::new(&bell);
        let Ok(()) = threads.sleep(|_| {
            together([&mut || threads.help(0, || ()), &mut || threads.dismiss()]);
            nap_if(false)
        });
    });
}

/// Two threads that wait for the same frame both wake, though only one of them can take it.
#[test]
fn two_waiters_share_a_link() {
    static FOLLOWED: Reached = Reached::no();
    explore(depth(2, 3), || {
        let bell = Word::new(0);
        let threads = Threads::new(&bell);
        let wait = || FOLLOWED.when(threads.wait(|taken| taken == 1) == Some(false));
        together([&mut { wait }, &mut { wait }, &mut || threads.send_frame()]);
    });
    FOLLOWED.confirm();
}

/// Two threads that wait for events of their own, with one bell between them, each wake and see
/// their data.
#[test]
fn two_waiters_get_their_events() {
    static FOLLOWED: Reached = Reached::no();
    explore(depth(1, 2), || {
        let (bell, words) = (Word::new(0), [(); 4].map(|()| Word::new(0)));
        let (threads, data) = (Threads::new(&bell), <[Plain<bool>; 2]>::default());
        let wait = |tag: u32| {
            let slept = threads.wait(|_| TallyReader::new(&words).finished(tag) == 1);
            FOLLOWED.when(slept == Some(false));
            assert!(data[tag as usize].get());
        };
        together([&mut || wait(0), &mut || wait(1), &mut || {
            let (mut tallies, mut waker) = (Tallies::new(&words), Waker::new(&bell, false));
            for tag in 0..2 {
                data[tag as usize].set(true);
                tallies.finish(tag, Ok(()), 0);
                if waker.must_ring() {
                    threads.system.kick();
                }
            }
        }]);
    });
    FOLLOWED.confirm();
}
