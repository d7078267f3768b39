//! A mutex that costs the thread which made it no atomic operation, while it is the only user.
//!
//! A locked instruction waits for every earlier store, and a sender's stores are cache misses. With
//! an ordinary mutex, a program with one thread would pay that for each message.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hydrant_core::shared::Bias;
use rustix::thread::{MembarrierCommand, membarrier};

use crate::{Backoff, Manner, thread_id};

/// Withdrawing the favour costs microseconds, so it takes this many turns in a row to earn it back.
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
    bias: Bias,
    home: usize,
    /// `membarrier` works here. Without it the favour is never granted.
    fences_others: bool,
    /// How many turns in a row the home thread has had.
    mutex: Mutex<u32>,
    holder: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: the bias and the mutex together let one thread at a time reach the value.
unsafe impl<T: Send> Sync for Lock<T> {}

/// A turn with the value.
pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// `None` for a turn by favour.
    turns: Option<MutexGuard<'a, u32>>,
    /// Sharing a guard shares the value.
    value: PhantomData<&'a mut T>,
}

impl<T> Lock<T> {
    /// Favours this thread. That is quickest before the process has a second one.
    pub fn new(value: T) -> Self {
        let fences_others = membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok();
        let bias = Bias::default();
        if fences_others {
            bias.grant();
        }
        let (mutex, holder) = Default::default();
        Self { bias, home: thread_id(), fences_others, mutex, holder, value: value.into() }
    }

    /// Waits for a turn.
    #[inline(always)]
    pub fn lock(&self) -> Result<Guard<'_, T>, LockError> {
        let favoured =
            thread_id() == self.home && !self.bias.is_occupied() && self.bias.try_enter(true);
        let turns = if favoured { None } else { Some(self.lock_mutex()?) };
        Ok(Guard { lock: self, turns, value: PhantomData })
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
        self.bias.shut();
    }

    #[inline(never)]
    fn lock_mutex(&self) -> Result<MutexGuard<'_, u32>, LockError> {
        let thread = thread_id();
        if self.holder.load(Relaxed) == thread || (thread == self.home && self.bias.is_occupied()) {
            return Err(LockError::Reentered);
        }
        let mut turns = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        if thread == self.home {
            *turns = turns.saturating_add(1);
        } else {
            *turns = 0;
            self.displace_home();
        }
        if self.bias.is_shut() {
            return Err(LockError::Poisoned);
        }
        self.holder.store(thread, Relaxed);
        Ok(turns)
    }

    fn displace_home(&self) {
        let mut backoff = Backoff::default();
        let mut unfenced = self.bias.withdraw();
        loop {
            // Once registered, it fails only for lack of memory.
            unfenced = unfenced && membarrier(MembarrierCommand::PrivateExpedited).is_err();
            if !unfenced && !self.bias.is_occupied() {
                return;
            }
            if backoff.pause(Manner::Crowded) {
                std::thread::sleep(backoff.nap());
            }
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
        self.lock.bias.is_shut()
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.turns.take() {
            None => self.lock.bias.leave(),
            Some(turns) => self.lock.unlock_mutex(turns),
        }
    }
}

impl<T> Lock<T> {
    #[inline(never)]
    fn unlock_mutex(&self, turns: MutexGuard<u32>) {
        self.holder.store(0, Relaxed);
        if *turns >= TURNS_TO_EARN && self.fences_others {
            self.bias.grant();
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
