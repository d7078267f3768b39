//! A favoured thread and others, which all add to a counter in ordinary memory.
//!
//! loom fails a model in which two are inside at once, or one does not see what the last one wrote.

use hydrant_core::shared::{Bias, Seats};
use hydrant_loom::model::{Plain, Reached, explore, together, until};
use loom::sync::Mutex;

#[derive(Default)]
struct Lock {
    bias: Bias,
    mutex: Mutex<()>,
    count: Plain<u32>,
}

impl Lock {
    fn granted() -> Self {
        let lock = Self::default();
        lock.bias.grant();
        lock
    }

    fn add(&self) -> u32 {
        self.count.set(self.count.get() + 1);
        self.count.get()
    }

    /// Gives the count that it left if it got in without the mutex. If not, it takes the favour back.
    fn as_favoured(&self) -> Option<u32> {
        if self.bias.try_enter(false) {
            let count = self.add();
            self.bias.leave();
            return Some(count);
        }
        let _guard = self.mutex.lock().unwrap();
        self.add();
        self.bias.grant();
        None
    }

    fn as_other(&self) {
        let _guard = self.mutex.lock().unwrap();
        self.bias.withdraw();
        until(|| !self.bias.is_occupied());
        if !self.bias.is_shut() {
            self.add();
        }
    }
}

/// The favoured thread and another exclude each other, and the second sees what the first wrote.
#[test]
fn one_withdrawal() {
    static FAVOURED: Reached = Reached::no();
    static TURNED_AWAY: Reached = Reached::no();
    explore(None, || {
        let lock = Lock::granted();
        let mut favoured = || {
            let count = lock.as_favoured();
            FAVOURED.when(count.is_some());
            TURNED_AWAY.when(count.is_none());
        };
        together([&mut favoured, &mut || lock.as_other()]);
        assert_eq!(lock.count.get(), 2);
    });
    FAVOURED.confirm();
    TURNED_AWAY.confirm();
}

/// Threads exclude each other while the favour is withdrawn, granted again, used and withdrawn.
#[test]
fn a_later_grant() {
    static FAVOURED_BETWEEN: Reached = Reached::no();
    explore(Some(4), || {
        let lock = Lock::granted();
        let mut favoured =
            || FAVOURED_BETWEEN.when([lock.as_favoured(), lock.as_favoured()] == [None, Some(3)]);
        together([&mut favoured, &mut || (0..2).for_each(|_| lock.as_other())]);
        assert_eq!(lock.count.get(), 4);
    });
    FAVOURED_BETWEEN.confirm();
}

/// Three threads exclude each other, though one may find the favour already withdrawn.
#[test]
fn two_others() {
    explore(Some(3), || {
        let lock = Lock::granted();
        let mut favoured = || (0..2).for_each(|_| _ = lock.as_favoured());
        together([&mut favoured, &mut || lock.as_other(), &mut || lock.as_other()]);
        assert_eq!(lock.count.get(), 4);
    });
}

/// Once the favoured thread has shut the lock from inside, as in leaving a job, nobody enters.
#[test]
fn a_shut_lock_admits_nobody() {
    static SHUT_OUT: Reached = Reached::no();
    explore(None, || {
        let lock = Lock::granted();
        let mut leave = || {
            if lock.bias.try_enter(false) {
                lock.bias.shut();
                lock.count.set(9);
                lock.bias.leave();
                assert!(!lock.bias.try_enter(false));
            }
        };
        together([&mut leave, &mut || lock.as_other()]);
        assert!(matches!(lock.count.get(), 1 | 9));
        SHUT_OUT.when(lock.count.get() == 9);
    });
    SHUT_OUT.confirm();
}

/// A thread that finds the favour gone, and so fences nobody, still sees that the lock is shut.
///
/// The favoured thread runs no fence here, as in the code that ships.
#[test]
fn a_shut_lock_needs_no_fence() {
    static UNFENCED: Reached = Reached::no();
    explore(None, || {
        let lock = Lock::granted();
        let mut leave = || {
            if lock.bias.try_enter(true) {
                lock.bias.shut();
                lock.bias.leave();
            }
        };
        together([&mut leave, &mut || {
            if !lock.bias.withdraw() {
                assert!(lock.bias.is_shut());
                UNFENCED.when(true);
            }
        }]);
    });
    UNFENCED.confirm();
}

/// Threads exclude each other while the favour passes from one to the other and back, though each
/// may still be trying a seat that has lost it.
#[test]
fn the_favour_changes_hands() {
    static NEWCOMER_FAVOURED: Reached = Reached::no();
    explore(Some(4), || {
        let (seats, mutex, count) =
            (Seats::<2>::default(), Mutex::new(()), Plain::<u32>::default());
        seats.favour(1);
        let turn = |thread: usize| {
            let seat = seats.latest();
            if seat.is_of(thread) && seat.bias.try_enter(false) {
                count.set(count.get() + 1);
                NEWCOMER_FAVOURED.when(thread == 2);
                return seat.bias.leave();
            }
            let _guard = mutex.lock().unwrap();
            let seat = seats.latest();
            if !seat.is_of(thread) {
                seat.bias.withdraw();
                until(|| !seat.bias.is_occupied());
            }
            count.set(count.get() + 1);
            seats.favour(thread);
        };
        together([&mut || (0..2).for_each(|_| turn(1)), &mut || (0..2).for_each(|_| turn(2))]);
        assert_eq!(count.get(), 4);
    });
    NEWCOMER_FAVOURED.confirm();
}

/// A thread that shuts the lock in the turn that earns it the favour leaves it shut for the others.
#[test]
fn no_new_seat_reopens_a_shut_lock() {
    explore(None, || {
        let (seats, has_left) = (Seats::<2>::default(), Mutex::new(false));
        seats.favour(1);
        seats.latest().bias.withdraw();
        let mut leave = || {
            let mut has_left = has_left.lock().unwrap();
            seats.latest().bias.shut();
            seats.favour(2);
            *has_left = true;
        };
        together([&mut leave, &mut || {
            let has_left = has_left.lock().unwrap();
            assert_eq!(seats.latest().bias.is_shut(), *has_left);
        }]);
    });
}
