//! Plain values in shared words, each with one writer.

use core::marker::PhantomData;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Word;
use super::sync::{Acquire, Relaxed, Release};

/// A value that can be read at any time, and is torn if that is while it is written.
#[derive(Clone, Copy)]
pub struct Slate<'a, T>(&'a [Word], PhantomData<T>);

impl<'a, T: FromBytes + IntoBytes + Immutable> Slate<'a, T> {
    /// It takes as many of `words` as it needs.
    pub fn new(words: &'a [Word]) -> Self {
        const { assert!(size_of::<T>().is_multiple_of(4)) };
        Self(&words[..size_of::<T>() / 4], PhantomData)
    }

    /// For its writer.
    #[inline]
    pub fn store(&self, value: &T) {
        for (word, bytes) in self.0[..size_of::<T>() / 4].iter().zip(value.as_bytes().as_chunks().0)
        {
            word.store(u32::from_le_bytes(*bytes), Relaxed);
        }
    }

    /// The value as last stored.
    #[inline]
    pub fn load(&self) -> T {
        let mut value = T::new_zeroed();
        for (word, bytes) in self.0.iter().zip(value.as_mut_bytes().as_chunks_mut().0) {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
        value
    }
}

/// A value with a count of its editions. It is read whole if its writer waits for an answer to each.
#[derive(Clone, Copy)]
pub struct Post<'a, T> {
    edition: &'a Word,
    slate: Slate<'a, T>,
}

impl<'a, T: FromBytes + IntoBytes + Immutable> Post<'a, T> {
    /// It takes one word more than a [`Slate`].
    pub fn new(words: &'a [Word]) -> Self {
        Self { edition: &words[0], slate: Slate::new(&words[1..]) }
    }

    /// Shows `value`, after all else that this thread has written.
    #[inline]
    pub fn publish(&self, value: &T) {
        self.slate.store(value);
        self.edition.store(self.edition.load(Relaxed).wrapping_add(1), Release);
    }

    /// The value, if its edition is not the one `seen`, which starts at zero.
    #[inline]
    pub fn take(&self, seen: &mut u32) -> Option<T> {
        let edition = self.edition.load(Acquire);
        (core::mem::replace(seen, edition) != edition).then(|| self.slate.load())
    }
}
