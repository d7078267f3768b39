//! Elements that other ranks may write at any moment.

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::Plain;

/// An element of this rank's part of a segment.
///
/// Another rank's put can change it at any time, so it is copied in and out and never borrowed.
/// A read that races with a write may get some bytes of each, which for a [`Plain`] type is still
/// a value. Order them with a barrier or a message, or use atomics on both sides.
#[repr(transparent)]
pub struct SharedCell<T>(UnsafeCell<T>);

// SAFETY: cells are accessed atomically, piece by piece. Puts and gets copy the same bytes as a
// device would, from this process too, and nothing is assumed of them: any mix is a `T`.
unsafe impl<T: Plain> Sync for SharedCell<T> {}

/// Runs `$body` for each piece of a cell and of a value, in the widest pieces that `T` allows.
macro_rules! each_piece {
    ($cell:expr, $value:expr, |$shared:ident, $own:ident| $body:expr) => {
        match align_of::<T>() {
            1 => each_piece!(AtomicU8, u8, $cell, $value, $shared, $own, $body),
            2 => each_piece!(AtomicU16, u16, $cell, $value, $shared, $own, $body),
            4 => each_piece!(AtomicU32, u32, $cell, $value, $shared, $own, $body),
            _ => each_piece!(AtomicU64, u64, $cell, $value, $shared, $own, $body),
        }
    };
    ($atomic:ty, $piece:ty, $cell:expr, $value:expr, $shared:ident, $own:ident, $body:expr) => {
        for index in 0..size_of::<T>() / size_of::<$piece>() {
            // SAFETY: both are aligned for the piece, and a `Plain` type is nothing but bytes.
            let ($shared, $own) = unsafe {
                let own = &mut *(&raw mut $value).cast::<$piece>().add(index);
                (<$atomic>::from_ptr($cell.0.get().cast::<$piece>().add(index)), own)
            };
            $body
        }
    };
}

impl<T: Plain> SharedCell<T> {
    /// Copies the value out.
    #[inline]
    pub fn get(&self) -> T {
        let mut value = T::new_zeroed();
        each_piece!(self, value, |shared, own| *own = shared.load(Acquire));
        value
    }

    /// Copies a value in.
    #[inline]
    pub fn set(&self, mut value: T) {
        each_piece!(self, value, |shared, own| shared.store(*own, Release));
    }

    /// Sees `bytes` bytes of a segment as cells, if they are aligned for that and come out even.
    pub(crate) fn slice<'a>(range: Mapped) -> Option<&'a [Self]> {
        let start = range.start.cast::<Self>();
        let even = size_of::<T>() > 0 && range.len.is_multiple_of(size_of::<T>());
        // SAFETY: `Mapped` memory outlives whatever lends the cells, and any bytes are cells of a `Plain` type.
        (even && start.is_aligned())
            .then(|| unsafe { std::slice::from_raw_parts(start, range.len / size_of::<T>()) })
    }
}

impl SharedCell<u64> {
    /// The cell as an atomic, which is atomic with every rank's [`Op`](crate::Op)s on it.
    ///
    /// The exception is bound memory that an engine serves: there, use `Op`s on this rank too.
    #[inline]
    pub fn as_atomic(&self) -> &AtomicU64 {
        const { assert!(align_of::<u64>() == align_of::<AtomicU64>()) };
        // SAFETY: it is aligned, and this process's other accesses to cells are atomic too.
        unsafe { AtomicU64::from_ptr(self.0.get()) }
    }
}

impl<T: Plain + fmt::Debug> fmt::Debug for SharedCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// A checked range of a segment in this process. It is valid for good or, if it is bound memory,
/// while its segment has a handle or is in the runtime's list.
#[derive(Clone, Copy)]
pub(crate) struct Mapped {
    pub start: *mut u8,
    pub len: usize,
}

// SAFETY: it is shared memory, which any thread may reach.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

impl Mapped {
    /// Stores the first `len` bytes of `bytes`.
    #[inline(always)]
    pub fn store(self, bytes: &[u8]) {
        // SAFETY: both ranges are valid for the shorter length, and they may overlap.
        unsafe { std::ptr::copy(bytes.as_ptr(), self.start, bytes.len().min(self.len)) }
    }
}
