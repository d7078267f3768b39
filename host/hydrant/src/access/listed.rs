//! Puts and gets of listed pieces.
//!
//! Each piece is an operation of its own. The cores pack small ones into shared frames and unpack
//! them, and send large ones straight from their source.

use zerocopy::IntoBytes;

use super::Posting;
use crate::pointer::Place;
use crate::{Cause, GlobalPtr, Group, Plain, Result};

/// Every piece is checked before any is moved. A list of places need last only for the call.
impl<'buffers> Group<'_, 'buffers> {
    /// Puts the elements of `from`, in order, into the ranges `to`: each a start and a count.
    ///
    /// The two sides may be cut differently, and the ranges may be on several ranks.
    ///
    /// ```
    /// # let job = hydrant::Job::join()?;
    /// let table = job.attach::<u8>(6)?;
    /// let ranges = [(table.at(0, 4), 2), (table.at(0, 0), 3)];
    /// job.scope(|group| group.put_vector(&ranges, &[b"a", b"bcde"]))?;
    /// assert_eq!(table.to_vec(), b"cde\0ab");
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    pub fn put_vector<T: Plain>(
        &self,
        to: &[(GlobalPtr<T>, usize)],
        from: &[&'buffers [T]],
    ) -> Result<()> {
        self.put_pieces(ranges(to.iter().copied()), from)
    }

    /// Gets the ranges `from`, in order, into the elements of `into`.
    pub fn get_vector<T: Plain>(
        &self,
        from: &[(GlobalPtr<T>, usize)],
        into: &'buffers mut [&mut [T]],
    ) -> Result<()> {
        let count = total(into.iter().map(|piece| size_of_val(*piece)));
        self.get_pieces(
            ranges(from.iter().copied()),
            count,
            into.iter_mut().map(|piece| piece.as_mut_bytes()),
        )
    }

    /// Puts `piece` elements of `from`, in order, at each of `to`.
    pub fn put_indexed<T: Plain>(
        &self,
        to: &[GlobalPtr<T>],
        piece: usize,
        from: &'buffers [T],
    ) -> Result<()> {
        self.put_pieces(ranges(to.iter().map(|&start| (start, piece))), &[from])
    }

    /// Gets `piece` elements from each of `from`, in order, into `into`.
    pub fn get_indexed<T: Plain>(
        &self,
        from: &[GlobalPtr<T>],
        piece: usize,
        into: &'buffers mut [T],
    ) -> Result<()> {
        let ranges = ranges(from.iter().map(|&start| (start, piece)));
        self.get_pieces(ranges, Some(size_of_val(into)), [into.as_mut_bytes()].into_iter())
    }

    fn put_pieces<T: Plain>(
        &self,
        to: impl Iterator<Item = (Place, usize)> + Clone,
        from: &[&'buffers [T]],
    ) -> Result<()> {
        let (count, pieces) = (
            total(from.iter().map(|piece| size_of_val(*piece))),
            from.iter().map(|piece| piece.as_bytes()),
        );
        self.pair(
            to,
            count,
            pieces,
            |bytes, most| bytes.split_at(most.min(bytes.len())),
            |posting, place, bytes| {
                // SAFETY: the bytes are borrowed for `'buffers`.
                unsafe { posting.post(self.job.begin_put(place, bytes)?) }
            },
        )
    }

    fn get_pieces(
        &self,
        from: impl Iterator<Item = (Place, usize)> + Clone,
        count: Option<usize>,
        into: impl Iterator<Item = &'buffers mut [u8]>,
    ) -> Result<()> {
        self.pair(
            from,
            count,
            into,
            |bytes, most| bytes.split_at_mut(most.min(bytes.len())),
            |posting, place, bytes| {
                // SAFETY: the bytes are borrowed for `'buffers`.
                unsafe { posting.post(self.job.begin_get(place, bytes)?) }
            },
        )
    }

    /// Cuts both lists wherever either is cut, and calls `each` on the pieces.
    #[inline(always)]
    fn pair<B: AsRef<[u8]> + Default>(
        &self,
        remote: impl Iterator<Item = (Place, usize)> + Clone,
        local_bytes: Option<usize>,
        mut local: impl Iterator<Item = B>,
        split: impl Fn(B, usize) -> (B, B),
        mut each: impl FnMut(&mut Posting, Place, B) -> Result<()>,
    ) -> Result<()> {
        remote
            .clone()
            .try_for_each(|(place, len)| self.job.directory.find(place, len).map(drop))?;
        if local_bytes.is_none() || local_bytes != total(remote.clone().map(|(_, len)| len)) {
            return Err(Cause::Shape(
                "the two sides of the transfer have different numbers of elements",
            )
            .into());
        }
        self.start(|posting| {
            let mut buffer = B::default();
            for (mut place, mut left) in remote {
                while left > 0 {
                    while buffer.as_ref().is_empty() {
                        buffer = local.next().expect("the two sides have as many bytes");
                    }
                    let piece;
                    (piece, buffer) = split(buffer, left);
                    let len = piece.as_ref().len();
                    each(posting, place, piece)?;
                    (place, left) = (place.moved(Some(len as i64)), left - len);
                }
            }
            Ok(())
        })
    }
}

fn ranges<T>(
    list: impl Iterator<Item = (GlobalPtr<T>, usize)> + Clone,
) -> impl Iterator<Item = (Place, usize)> + Clone {
    list.filter(|&(_, count)| count > 0)
        .map(|(start, count)| (start.place, count.saturating_mul(size_of::<T>())))
}

fn total(mut lens: impl Iterator<Item = usize>) -> Option<usize> {
    lens.try_fold(0, usize::checked_add)
}
