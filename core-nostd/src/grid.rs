//! Equal pieces at regular steps: one side of a strided transfer.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Address, Fault, Memory};

/// Pieces are numbered with the first dimension running fastest, and piece zero is at the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Grid {
    /// The bytes in each piece, from 1 to [`Grid::MOST_PIECE`].
    pub piece: u64,
    /// How many steps each dimension has. None is zero.
    pub counts: [u64; Grid::DIMENSIONS],
    /// The bytes of each dimension's step.
    pub strides: [i64; Grid::DIMENSIONS],
}

/// A range of the pieces of a grid in a peer's memory, and where they are in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// The peer's side.
    pub remote: Grid,
    /// The local strides, or `None` if just this range lies there, packed.
    pub local: Option<[i64; Grid::DIMENSIONS]>,
    /// The number of the first piece.
    pub first: u64,
    /// How many pieces there are.
    pub count: u64,
}

impl Grid {
    /// A transfer with more is posted as several.
    pub const DIMENSIONS: usize = 3;
    /// Larger pieces gain nothing from packing, and are posted one by one.
    pub const MOST_PIECE: u64 = 256;

    /// How many pieces it has, if it is well formed.
    pub fn pieces(&self) -> Option<u64> {
        let pieces = self.counts.iter().try_fold(1, |all: u64, &count| all.checked_mul(count))?;
        let bytes = pieces.checked_mul(self.piece)?;
        ((1..Address::REACH).contains(&bytes) && self.piece <= Self::MOST_PIECE).then_some(pieces)
    }

    /// Where its lowest byte is, from the origin, and the bytes from there to its end.
    ///
    /// `dimensions` are counts of one or more, with their strides. `None` is an overflow.
    pub fn reach(
        piece: u64,
        dimensions: impl IntoIterator<Item = (u64, i64)>,
    ) -> Option<(i64, u64)> {
        let (mut low, mut high) = (0i64, i64::try_from(piece).ok()?);
        for (count, stride) in dimensions {
            let span = i64::try_from(count.checked_sub(1)?).ok()?.checked_mul(stride)?;
            let end = if span < 0 { &mut low } else { &mut high };
            *end = end.checked_add(span)?;
        }
        Some((low, high.checked_sub(low)? as u64))
    }

    /// The lowest address of all its pieces, and the bytes from there to its end.
    pub fn bounds(&self, origin: Address) -> Result<(Address, u64), Fault> {
        self.pieces().ok_or(Fault::Malformed)?;
        let dimensions = self.counts.into_iter().zip(self.strides);
        let (low, len) = Self::reach(self.piece, dimensions).ok_or(Fault::OutOfBounds)?;
        Ok((origin.shifted(low), len))
    }

    /// Checks that the whole grid is in `memory`, and that `len` bytes are pieces from `first` on.
    pub fn check_part(
        &self,
        origin: Address,
        first: u64,
        len: usize,
        memory: &(impl Memory + ?Sized),
    ) -> Result<(), Fault> {
        let (low, span) = self.bounds(origin)?;
        self.check_range(first, len as u64 / self.piece)?;
        if !(len as u64).is_multiple_of(self.piece) {
            return Err(Fault::Malformed);
        }
        memory.check(low, span)
    }

    pub(crate) fn check_range(&self, first: u64, count: u64) -> Result<(), Fault> {
        let fits =
            first.checked_add(count).zip(self.pieces()).is_some_and(|(end, pieces)| end <= pieces);
        if fits { Ok(()) } else { Err(Fault::Malformed) }
    }

    /// The runs along the first dimension of a checked grid that hold `count` pieces from `first`
    /// on: where each starts, from the origin, and how many of the pieces it has.
    #[inline]
    pub fn rows(&self, first: u64, mut count: u64) -> impl Iterator<Item = (i64, u64)> + use<> {
        let Self { counts, strides, .. } = *self;
        let (mut along, row) = (first % counts[0], first / counts[0]);
        let (mut second, mut third) = (row % counts[1], row / counts[1]);
        core::iter::from_fn(move || {
            if count == 0 || third >= counts[2] {
                return None;
            }
            let at =
                along as i64 * strides[0] + second as i64 * strides[1] + third as i64 * strides[2];
            let len = count.min(counts[0] - along);
            (count, along, second) = (count - len, 0, second + 1);
            if second == counts[1] {
                (second, third) = (0, third + 1);
            }
            Some((at, len))
        })
    }

    /// Where each piece of a checked grid is, from the origin, from number `first` on.
    pub fn offsets(&self, first: u64) -> impl Iterator<Item = i64> + use<> {
        let stride = self.strides[0];
        self.rows(first, u64::MAX)
            .flat_map(move |(at, len)| (0..len as i64).map(move |index| at + index * stride))
    }
}

impl Strided {
    /// The bytes in all its pieces.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.count.saturating_mul(self.remote.piece)
    }

    /// The local side, unless that is packed.
    #[inline]
    pub fn local_grid(&self) -> Option<Grid> {
        self.local.map(|strides| Grid { strides, ..self.remote })
    }

    /// The lowest local address of its pieces, and the bytes from there to their end.
    pub fn local_bounds(&self, origin: Address) -> Result<(Address, u64), Fault> {
        self.remote.check_range(self.first, self.count)?;
        self.local_grid().map_or(Ok((origin, self.bytes())), |grid| grid.bounds(origin))
    }

    /// Packs the local pieces that start `offset` bytes into the range.
    #[inline]
    pub fn read(
        &self,
        origin: Address,
        offset: u64,
        into: &mut [u8],
        memory: &impl Memory,
    ) -> Result<(), Fault> {
        match self.local_grid() {
            Some(grid) => memory.gather(origin, &grid, self.first + offset / grid.piece, into),
            None => memory.read(origin.plus(offset), into),
        }
    }

    /// Unpacks the local pieces that start `offset` bytes into the range.
    #[inline]
    pub fn write(
        &self,
        origin: Address,
        offset: u64,
        from: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Fault> {
        match self.local_grid() {
            Some(grid) if !offset.is_multiple_of(grid.piece) => Err(Fault::Malformed),
            Some(grid) => memory.scatter(origin, &grid, self.first + offset / grid.piece, from),
            None => memory.write(origin.plus(offset), from),
        }
    }
}
