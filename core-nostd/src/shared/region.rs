//! A range of shared memory, seen as atomic words or as plain bytes.

use core::marker::PhantomData;

use super::Word;

/// Shared memory. It grants nothing by itself: the structures built on it say who may touch what.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    start: *mut u8,
    len: usize,
    #[cfg(loom)]
    shadow: model::Shadow<'a>,
    memory: PhantomData<&'a Word>,
}

// SAFETY: it is meant for several threads and processes, and plain access to it is `unsafe`.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    /// Wraps a mapping.
    ///
    /// # Safety
    ///
    /// `start` is aligned to 16 bytes, and `len` bytes from it stay readable and writable for `'a`.
    #[cfg(not(loom))]
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len, memory: PhantomData }
    }

    /// Its size in bytes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.len
    }

    /// Its first byte.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    /// Takes `len` bytes, a multiple of 16, off its front.
    ///
    /// # Panics
    ///
    /// If it has fewer, which is a mistake in a layout.
    pub fn cut(&mut self, len: usize) -> Self {
        assert!(len <= self.len && len.is_multiple_of(16), "a layout does not fit its memory");
        let front = Self { len, ..*self };
        (self.start, self.len) = (self.start.wrapping_add(len), self.len - len);
        #[cfg(loom)]
        self.shadow.skip(len);
        front
    }

    /// All of it as words. This is for memory that is never seen as bytes.
    pub fn words(&self) -> &'a [Word] {
        #[cfg(loom)]
        return &self.shadow.words[..self.len / 4];
        #[cfg(not(loom))]
        // SAFETY: the memory is aligned and lives for `'a`, and atomics may be shared.
        unsafe {
            core::slice::from_raw_parts(self.start.cast(), self.len / 4)
        }
    }

    /// A hint that the cache line at `at` will soon be written.
    #[inline(always)]
    pub(super) fn prefetch_to_write(&self, _at: usize) {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: a prefetch never faults, and changes nothing that a program can see.
        unsafe {
            let line = self.start.wrapping_add(_at);
            core::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
        }
    }

    /// # Safety
    ///
    /// `at` is a multiple of 4, and inside the region.
    #[inline(always)]
    pub(super) unsafe fn word(&self, at: usize) -> &'a Word {
        debug_assert!(at + 4 <= self.len && at.is_multiple_of(4));
        #[cfg(loom)]
        return &self.shadow.words[at / 4];
        #[cfg(not(loom))]
        // SAFETY: the caller has checked the place.
        unsafe {
            Word::from_ptr(self.start.add(at).cast())
        }
    }

    /// # Safety
    ///
    /// The range is inside the region, and nobody writes it while the slice lives.
    #[inline(always)]
    pub(super) unsafe fn bytes(&self, at: usize, len: usize) -> &'a [u8] {
        debug_assert!(at + len <= self.len);
        #[cfg(loom)]
        self.shadow.read(at, len);
        // SAFETY: the caller's promise.
        unsafe { core::slice::from_raw_parts(self.start.add(at), len) }
    }

    /// # Safety
    ///
    /// The range is inside the region, and nobody else touches it while the slice lives.
    #[inline(always)]
    pub(super) unsafe fn bytes_mut(&mut self, at: usize, len: usize) -> &'a mut [u8] {
        debug_assert!(at + len <= self.len);
        #[cfg(loom)]
        self.shadow.write(at, len);
        // SAFETY: the caller's promise.
        unsafe { core::slice::from_raw_parts_mut(self.start.add(at), len) }
    }
}

#[cfg(loom)]
pub use model::ModelMemory;

/// loom's atomics cannot overlay bytes, so each word has a modelled atomic beside it. Each 16 bytes
/// have a cell, as no two records share those.
#[cfg(loom)]
mod model {
    use core::cell::UnsafeCell;
    use core::marker::PhantomData;
    use std::boxed::Box;

    use super::super::sync::Relaxed;
    use super::{Region, Word};

    /// What a word written as bytes holds if read as an atomic by mistake: an empty record's stamp.
    const POISON: u32 = 1 << 30;

    #[derive(Clone, Copy)]
    pub(super) struct Shadow<'a> {
        pub words: &'a [Word],
        cells: &'a [loom::cell::UnsafeCell<()>],
    }

    impl Shadow<'_> {
        pub fn skip(&mut self, len: usize) {
            (self.words, self.cells) = (&self.words[len / 4..], &self.cells[len / 16..]);
        }

        pub fn read(&self, at: usize, len: usize) {
            self.cells[at / 16..(at + len).div_ceil(16)].iter().for_each(|cell| cell.with(|_| ()));
        }

        pub fn write(&self, at: usize, len: usize) {
            let end = (at + len).div_ceil(16);
            self.cells[at / 16..end].iter().for_each(|cell| cell.with_mut(|_| ()));
            // Only these can later be taken for the start of a record.
            (at.div_ceil(16)..end).for_each(|grain| self.words[4 * grain].store(POISON, Relaxed));
        }
    }

    /// Zeroed memory whose every access loom sees.
    pub struct ModelMemory {
        bytes: Box<[UnsafeCell<u128>]>,
        words: Box<[Word]>,
        cells: Box<[loom::cell::UnsafeCell<()>]>,
    }

    // SAFETY: it is reached only through `Region`.
    unsafe impl Sync for ModelMemory {}

    impl ModelMemory {
        /// `len` is a multiple of 16.
        pub fn new(len: usize) -> Self {
            Self {
                bytes: (0..len / 16).map(|_| UnsafeCell::new(0)).collect(),
                words: (0..len / 4).map(|_| Word::new(0)).collect(),
                cells: (0..len / 16).map(|_| loom::cell::UnsafeCell::new(())).collect(),
            }
        }

        /// All of it.
        pub fn region(&self) -> Region<'_> {
            Region {
                start: UnsafeCell::raw_get(self.bytes.as_ptr()).cast(),
                len: 16 * self.bytes.len(),
                shadow: Shadow { words: &self.words, cells: &self.cells },
                memory: PhantomData,
            }
        }
    }
}
