//! A reference that any thread reads with one load, and another may replace meanwhile.

use core::marker::PhantomData;
use core::ptr;

use super::sync::{Acquire, AtomicPtr, Release};

type Invariant<'a, T> = fn(&'a T);

/// The last value that was set. Earlier ones stay valid, so a reader holds nobody up.
pub struct Latest<'a, T> {
    pointer: AtomicPtr<T>,
    /// Invariant in `'a`, or a value that does not live as long could be set.
    value: PhantomData<(&'a T, Invariant<'a, T>)>,
}

impl<'a, T> Latest<'a, T> {
    /// It starts with `value`.
    pub fn new(value: &'a T) -> Self {
        Self { pointer: AtomicPtr::new(ptr::from_ref(value).cast_mut()), value: PhantomData }
    }

    /// The value, with all that was written before it was set.
    #[inline(always)]
    pub fn get(&self) -> &'a T {
        // SAFETY: every pointer that is stored comes from a `&'a T`.
        unsafe { &*self.pointer.load(Acquire) }
    }

    /// Replaces the value.
    pub fn set(&self, value: &'a T) {
        self.pointer.store(ptr::from_ref(value).cast_mut(), Release);
    }
}
