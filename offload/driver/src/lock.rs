//! A mutex that costs a thread no atomic operation, while that is its only user.
//!
//! A locked instruction waits for every earlier store, and a sender's stores are cache misses. With
//! an ordinary mutex, a program would pay that for each message.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hydrant_core::shared::{Bias, Seats};
use rustix::thread::{MembarrierCommand, membarrier};

use crate::{Backoff, Manner, thread_id};

/// Withdrawing the favour costs microseconds, so it takes this many turns in a row to earn it.
const TURNS_TO_EARN: u32 = 1024;

/// Why a lock cannot be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockError {
    /// This thread holds it.
    Reentered,
    /// A panic left the value half changed. Nobody will touch it again.
    Poisoned,
}

/// A value that one thread at a time may use.
pub struct Lock<T> {
    /// Threads that come when all are taken use the mutex.
    seats: Seats<256>,
    /// `membarrier` works here. Without it the favour is never granted.
    fences_others: bool,
    mutex: Mutex<Streak>,
    holder: AtomicUsize,
    value: UnsafeCell<T>,
}

/// Who has had the last turns by the mutex, and how many.
#[derive(Default)]
struct Streak {
    thread: usize,
    turns: u32,
}

// SAFETY: the bias and the mutex together let one thread at a time reach the value.
unsafe impl<T: Send> Sync for Lock<T> {}

/// A turn with the value.
pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    bias: &'a Bias,
    /// `None` for a turn by favour.
    streak: Option<MutexGuard<'a, Streak>>,
    /// Sharing a guard shares the value.
    value: PhantomData<&'a mut T>,
}

impl<T> Lock<T> {
    /// Favours this thread. That is quickest before the process has a second one.
    pub fn new(value: T) -> Self {
        let fences_others = membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok();
        let (seats, mutex, holder): (Seats<256>, _, _) = Default::default();
        if fences_others {
            seats.favour(thread_id());
        }
        Self { seats, fences_others, mutex, holder, value: value.into() }
    }

    /// Waits for a turn.
    #[inline(always)]
    pub fn lock(&self) -> Result<Guard<'_, T>, LockError> {
        let seat = self.seats.latest();
        let bias = &seat.bias;
        let favoured = seat.is_of(thread_id()) && !bias.is_occupied() && bias.try_enter(true);
        let streak = if favoured { None } else { Some(self.lock_mutex()?) };
        Ok(Guard { lock: self, bias, streak, value: PhantomData })
    }

    /// Runs `work` in a turn. If it panics, the lock is poisoned before anything else unwinds.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R, LockError> {
        let mut guard = self.lock()?;
        let on_panic = Poison(self);
        let result = work(&mut guard);
        std::mem::forget(on_panic);
        Ok(result)
    }

    /// For the thread that holds it: refuses every later turn.
    #[cold]
    pub fn poison(&self) {
        self.seats.latest().bias.shut();
    }

    #[inline(never)]
    fn lock_mutex(&self) -> Result<MutexGuard<'_, Streak>, LockError> {
        let thread = thread_id();
        let seat = self.seats.latest();
        if self.holder.load(Relaxed) == thread || (seat.is_of(thread) && seat.bias.is_occupied()) {
            return Err(LockError::Reentered);
        }
        let mut streak = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        let turns = if streak.thread == thread { streak.turns.saturating_add(1) } else { 1 };
        *streak = Streak { thread, turns };
        let seat = self.seats.latest();
        if !seat.is_of(thread) {
            displace(&seat.bias);
        }
        if seat.bias.is_shut() {
            return Err(LockError::Poisoned);
        }
        self.holder.store(thread, Relaxed);
        Ok(streak)
    }

    #[inline(never)]
    fn unlock_mutex(&self, mut streak: MutexGuard<Streak>) {
        self.holder.store(0, Relaxed);
        if streak.turns >= TURNS_TO_EARN && self.fences_others {
            streak.turns = 0;
            self.seats.favour(streak.thread);
        }
    }
}

fn displace(bias: &Bias) {
    let mut backoff = Backoff::default();
    let mut unfenced = bias.withdraw();
    loop {
        // Once registered, it fails only for lack of memory.
        unfenced = unfenced && membarrier(MembarrierCommand::PrivateExpedited).is_err();
        if !unfenced && !bias.is_occupied() {
            return;
        }
        if backoff.pause(Manner::Crowded) {
            std::thread::sleep(backoff.nap());
        }
    }
}

struct Poison<'a, T>(&'a Lock<T>);

impl<T> Drop for Poison<'_, T> {
    #[cold]
    fn drop(&mut self) {
        self.0.poison();
    }
}

impl<T> Guard<'_, T> {
    /// Whether the lock has been poisoned during this turn.
    pub fn is_poisoned(&self) -> bool {
        self.lock.seats.latest().bias.is_shut()
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.streak.take() {
            None => self.bias.leave(),
            Some(streak) => self.lock.unlock_mutex(streak),
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: there is one guard at a time.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: there is one guard at a time.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[test]
    fn no_turn_is_lost_as_the_favour_comes_and_goes() {
        let lock = Lock::new((0u64, 0u64));
        let turn = || {
            lock.with(|(first, second)| {
                (*first, *second) = (*second + 1, std::hint::black_box(*first) + 1)
            })
            .unwrap()
        };
        let visits = AtomicUsize::new(0);
        let mut own = 0;
        std::thread::scope(|threads| {
            threads.spawn(|| {
                for _ in 0..2000 {
                    std::thread::yield_now();
                    turn();
                    visits.fetch_add(1, Relaxed);
                }
            });
            while visits.load(Relaxed) < 2000 && own < 50_000_000 {
                turn();
                own += 1;
            }
        });
        assert_eq!(*lock.lock().unwrap(), (own + 2000, own + 2000));
    }

    #[test]
    fn any_thread_earns_the_favour_and_keeps_the_others_out() {
        let lock = Lock::new((0u64, 0u64));
        let turn = || {
            let mut guard = lock.lock().unwrap();
            *guard = (guard.1 + 1, std::hint::black_box(guard.0) + 1);
            guard.streak.is_none()
        };
        let until_favoured = || (1..100_000_000).find(|_| turn()).expect("it earns the favour");
        let turns: u64 = std::thread::scope(|threads| {
            let work = || (0..200).map(|_| until_favoured()).sum::<u64>();
            let all = [(); 4].map(|()| threads.spawn(work));
            all.into_iter().map(|it| it.join().unwrap()).sum()
        });
        assert_eq!(*lock.lock().unwrap(), (turns, turns));
    }

    #[test]
    fn reentry_and_poison_are_errors_on_every_thread() {
        let lock = Lock::new(());
        let reenter =
            || assert_eq!(lock.with(|()| lock.with(|()| ())), Ok(Err(LockError::Reentered)));
        let refused = || assert_eq!(lock.with(|()| ()), Err(LockError::Poisoned));
        reenter();
        std::thread::scope(|threads| drop(threads.spawn(reenter)));
        (0..2 * TURNS_TO_EARN).for_each(|_| reenter());
        assert!(catch_unwind(AssertUnwindSafe(|| lock.with(|()| panic!("in a turn")))).is_err());
        refused();
        std::thread::scope(|threads| drop(threads.spawn(refused)));
    }
}
