//! Operations that a timeout has left under way, until their calls are repeated.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::lock;
use crate::status::{Code, Status};

/// So many can be unfinished at once before one costs an allocation.
pub const ROOM: usize = 64;

/// A repeat is a call from the same thread with the same `K`. Another thread's is a new operation.
pub struct Unfinished<K, V> {
    entries: Mutex<Vec<(libc::pthread_t, K, V)>>,
    len: AtomicUsize,
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no conditions.
    unsafe { libc::pthread_self() }
}

impl<K: PartialEq, V> Unfinished<K, V> {
    pub fn new() -> Self {
        Self { entries: Vec::with_capacity(ROOM).into(), len: 0.into() }
    }

    #[inline]
    pub fn take(&self, key: &K) -> Option<V> {
        if self.len.load(Relaxed) == 0 {
            return None;
        }
        let (mut entries, thread) = (lock(&self.entries), this_thread());
        let index = entries.iter().position(|it| it.0 == thread && it.1 == *key)?;
        self.len.store(entries.len() - 1, Relaxed);
        Some(entries.swap_remove(index).2)
    }

    pub fn keep(&self, key: K, value: V) {
        let mut entries = lock(&self.entries);
        entries.push((this_thread(), key, value));
        self.len.store(entries.len(), Relaxed);
    }

    /// Waits for the operation that this call repeats, or else for one that it starts.
    pub fn carry_on(
        &self,
        key: K,
        start: impl FnOnce() -> hydrant::Result<V>,
        wait: impl FnOnce(&V) -> hydrant::Result<()>,
    ) -> Status {
        let operation = self.take(&key).map_or_else(start, Ok)?;
        let outcome = wait(&operation).map_err(Code::from);
        if outcome == Err(Code::TIMEOUT) {
            self.keep(key, operation);
        }
        outcome
    }

    pub fn clear(&self) {
        let mut entries = lock(&self.entries);
        entries.clear();
        self.len.store(0, Relaxed);
    }
}
