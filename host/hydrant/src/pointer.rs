//! Addresses that mean the same on every rank.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use hydrant_core::Address;
use hydrant_offload::POSTBOX;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Rank;

/// The offset after an overflow. It stays, or further sums could lead back into the segment.
const OVERFLOWED: i64 = i64::MIN;

/// The place of a `T` in some rank's segment.
///
/// It comes from [`Segment::at`](crate::Segment::at), and can be stored in segments and sent in
/// payloads. Arithmetic counts in elements and never fails; the address is checked when it is used.
/// One into a deleted segment gives an error, even once the id is in use again. All zeroes is null.
///
/// ```
/// # let job = hydrant::Job::join()?;
/// let table = job.attach::<u32>(8)?;
/// let third = table.at(0, 0) + 2;
/// assert_eq!(third, table.at(0, 2));
/// assert_eq!(third.index(), 2);
/// assert!(job.write(third + 6, 1).is_err());
/// # Ok::<(), hydrant::Error>(())
/// ```
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct GlobalPtr<T> {
    pub(crate) place: Place,
    element: PhantomData<fn() -> T>,
}

/// A global pointer without its type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Place {
    pub offset: i64,
    /// The bytes in its segment. They travel with it so that no rank keeps a list of all segments.
    pub size: u64,
    pub rank: Rank,
    /// The segment's generation, above 8 bits of its id. Generation zero is the board's alone.
    pub key: u32,
}

impl Place {
    /// The start of a segment.
    #[inline(always)]
    pub fn start(rank: Rank, id: u8, generation: u16, size: u64) -> Self {
        Self { offset: 0, size, rank, key: u32::from(generation) << 8 | u32::from(id) }
    }

    /// A place on a rank's board.
    pub fn on_board(rank: Rank, at: Address) -> Self {
        Self { offset: at.offset as i64, ..Self::start(rank, Address::BOARD as u8, 0, POSTBOX.end) }
    }

    #[inline(always)]
    pub fn id(self) -> u8 {
        self.key as u8
    }

    /// A negative offset becomes one that no segment has.
    #[inline(always)]
    pub fn address(self) -> Address {
        Address {
            segment: self.id().into(),
            generation: (self.key >> 8) as u16,
            offset: self.offset as u64,
        }
    }

    /// `None` is a distance that no offset could hold.
    #[inline(always)]
    pub fn moved(self, bytes: Option<i64>) -> Self {
        let offset = match (self.offset, bytes) {
            (OVERFLOWED, _) | (_, None) => OVERFLOWED,
            (offset, Some(bytes)) => offset.checked_add(bytes).unwrap_or(OVERFLOWED),
        };
        Self { offset, ..self }
    }
}

impl<T> GlobalPtr<T> {
    #[inline(always)]
    pub(crate) fn new(place: Place) -> Self {
        Self { place, element: PhantomData }
    }

    /// The rank whose memory it points into.
    #[inline]
    pub fn rank(self) -> Rank {
        self.place.rank
    }

    /// How many elements it is from the start of its segment.
    #[inline]
    pub fn index(self) -> isize {
        self.place.offset.div_euclid(size_of::<T>().max(1) as i64) as isize
    }

    /// The id of its segment on that rank.
    #[inline]
    pub fn segment_id(self) -> u8 {
        self.place.id()
    }

    /// How many elements there are from here to the end of its segment.
    #[inline]
    pub fn remaining(self) -> usize {
        (self.place.size.saturating_sub(self.place.offset as u64) / size_of::<T>().max(1) as u64)
            as usize
    }

    /// The same place, as one of a `U`.
    #[inline]
    pub fn cast<U>(self) -> GlobalPtr<U> {
        GlobalPtr { place: self.place, element: PhantomData }
    }

    /// The place `count` elements on, or back.
    #[inline(always)]
    #[must_use]
    pub fn offset(self, count: isize) -> Self {
        self.moved(Some(count))
    }

    /// `None` is a count that no offset could hold.
    #[inline(always)]
    fn moved(self, count: Option<isize>) -> Self {
        let bytes = count.and_then(|count| (count as i64).checked_mul(size_of::<T>() as i64));
        Self::new(self.place.moved(bytes))
    }
}

impl<T> Add<usize> for GlobalPtr<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, count: usize) -> Self {
        self.moved(count.try_into().ok())
    }
}

impl<T> Sub<usize> for GlobalPtr<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, count: usize) -> Self {
        self.moved(0isize.checked_sub_unsigned(count))
    }
}

impl<T> AddAssign<usize> for GlobalPtr<T> {
    #[inline]
    fn add_assign(&mut self, count: usize) {
        *self = *self + count;
    }
}

impl<T> SubAssign<usize> for GlobalPtr<T> {
    #[inline]
    fn sub_assign(&mut self, count: usize) {
        *self = *self - count;
    }
}

// Derives would ask the same of `T`.

impl<T> Clone for GlobalPtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for GlobalPtr<T> {}

impl<T> PartialEq for GlobalPtr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl<T> Eq for GlobalPtr<T> {}

impl<T> Hash for GlobalPtr<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.place.hash(state);
    }
}

impl<T> fmt::Debug for GlobalPtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Place { offset, rank, .. }, segment) = (self.place, self.place.id());
        write!(f, "GlobalPtr(rank {rank}, segment {segment}, byte {offset})")
    }
}
