//! A range that is checked once, for many small operations on it.

use std::fmt;

use crate::cell::Mapped;
use crate::{Cause, Error, GlobalPtr, Group, Plain, Result};

/// Elements of some rank's segment, which a [`Group`] writes and reads by index.
///
/// The rank and the segment are looked up when it is made, and not again. An element of a neighbour
/// therefore costs what one of a slice does.
///
/// The price is that a view of a neighbour does not notice its death, or the segment's deletion.
/// What is then written is lost and what is read means nothing, where the group's own calls would
/// give an error. A segment in a [file](crate::SegmentOptions::file) may even go on being written,
/// so drop views of it before the file is used again.
///
/// ```
/// # let job = hydrant::Job::join()?;
/// let table = job.attach::<u64>(8)?;
/// job.scope(|group| {
///     let half = group.view(table.at(0, 4), 4)?;
///     assert!(half.write(4, 9).is_err());
///     (0..4).try_for_each(|index| half.write(index, 7))
/// })?;
/// assert_eq!(table.to_vec(), [0, 0, 0, 0, 7, 7, 7, 7]);
/// # Ok::<(), hydrant::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'group, 'buffers, T> {
    group: &'group Group<'group, 'buffers>,
    start: GlobalPtr<T>,
    len: usize,
    mapped: Option<Mapped>,
}

impl<'buffers> Group<'_, 'buffers> {
    /// Checks `len` elements at `start`, for a loop of small operations on them.
    ///
    /// # Errors
    ///
    /// As for a put of that many. Across a network, a deleted segment or a dead rank shows only in the operations.
    #[inline(always)]
    pub fn view<T: Plain>(&self, start: GlobalPtr<T>, len: usize) -> Result<View<'_, 'buffers, T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        self.job.directory.find(start.place, bytes)?;
        Ok(View { group: self, start, len, mapped: self.at_hand(start.place, bytes) })
    }
}

impl<'buffers, T: Plain> View<'_, 'buffers, T> {
    /// Starts a [`Group::write`] of element `index`.
    ///
    /// # Errors
    ///
    /// Also [`OutOfView`](Cause::OutOfView), here and in [`get`](Self::get).
    #[inline(always)]
    pub fn write(&self, index: usize, value: T) -> Result<()> {
        let Some(target) = self.element(index)? else {
            return write_unmapped(self.group, self.start + index, value);
        };
        super::store(target, value.as_bytes());
        Ok(())
    }

    /// Starts a [`Group::get`] of element `index`.
    #[inline(always)]
    pub fn get(&self, index: usize, into: &'buffers mut T) -> Result<()> {
        let Some(source) = self.element(index)? else {
            return get_unmapped(self.group, self.start + index, into);
        };
        super::load(source, into.as_mut_bytes());
        Ok(())
    }

    #[inline(always)]
    fn element(&self, index: usize) -> Result<Option<Mapped>> {
        if index >= self.len {
            return Err(out_of_view(index, self.len));
        }
        let len = size_of::<T>();
        Ok(self.mapped.map(|all| Mapped { start: all.start.wrapping_add(index * len), len }))
    }
}

// These are out of line, so that a compiler makes a loop of its own for mapped memory.

#[inline(never)]
fn write_unmapped<T: Plain>(group: &Group, to: GlobalPtr<T>, value: T) -> Result<()> {
    group.write(to, value)
}

#[inline(never)]
fn get_unmapped<'buffers, T: Plain>(
    group: &Group<'_, 'buffers>,
    from: GlobalPtr<T>,
    into: &'buffers mut T,
) -> Result<()> {
    group.get(from, std::slice::from_mut(into))
}

#[cold]
fn out_of_view(index: usize, len: usize) -> Error {
    Cause::OutOfView { index, len }.into()
}

impl<T> fmt::Debug for View<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("start", &self.start).field("len", &self.len).finish()
    }
}
