//! Cuts a core's tables out of the one block that it is lent.

use core::mem::{self, MaybeUninit};

/// Every piece starts on a cache line.
const ALIGN: usize = 64;

/// Storage lent to a core. [`Config::block_bytes`](crate::Config::block_bytes) gives its size.
pub struct Block<'a> {
    rest: &'a mut [MaybeUninit<u8>],
    initialised: bool,
}

impl<'a> Block<'a> {
    /// Lends `bytes`, all of which will be written at start-up.
    pub fn new(bytes: &'a mut [MaybeUninit<u8>]) -> Self {
        Self { rest: bytes, initialised: false }
    }

    /// Gives `bytes` for good. Buffers stay untouched until used, so idle ones are not resident.
    pub fn forever(bytes: &'static mut [u8]) -> Self {
        // SAFETY: the layouts are equal, and as the borrow never ends, nobody reads as `u8` the
        // padding that tables leave behind.
        let rest = unsafe { &mut *(core::ptr::from_mut(bytes) as *mut [MaybeUninit<u8>]) };
        Self { rest, initialised: true }
    }

    /// The most that `count` values of `T` take from a block.
    pub(crate) const fn cost<T>(count: usize) -> usize {
        size_of::<T>().saturating_mul(count).saturating_add(ALIGN)
    }

    fn cut(&mut self, len: usize) -> Option<&'a mut [MaybeUninit<u8>]> {
        let rest = mem::take(&mut self.rest);
        let padding = rest.as_ptr().addr().wrapping_neg() % ALIGN;
        let (piece, rest) = rest.get_mut(padding..)?.split_at_mut_checked(len)?;
        self.rest = rest;
        Some(piece)
    }

    /// A table of `count` values, which are never dropped.
    pub(crate) fn table<T>(
        &mut self,
        count: usize,
        mut make: impl FnMut() -> T,
    ) -> Option<&'a mut [T]> {
        const { assert!(align_of::<T>() <= ALIGN) };
        let start = self.cut(size_of::<T>().checked_mul(count)?)?.as_mut_ptr().cast::<T>();
        for index in 0..count {
            // SAFETY: the piece is ours alone, aligned for `T`, and has room for `count` of them.
            unsafe { start.add(index).write(make()) };
        }
        // SAFETY: as above, and every value has just been written.
        Some(unsafe { core::slice::from_raw_parts_mut(start, count) })
    }

    /// A place for one value, which is never dropped.
    pub(crate) fn place<T>(&mut self, value: T) -> Option<&'a mut T> {
        Some(self.table(1, MaybeUninit::uninit)?.first_mut()?.write(value))
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Option<&'a mut [u8]> {
        let piece = self.cut(len)?;
        if !self.initialised {
            piece.fill(MaybeUninit::new(0));
        }
        // SAFETY: the bytes were initialised when lent, or just now.
        Some(unsafe { piece.assume_init_mut() })
    }
}
