//! Strided puts and gets, in any number of dimensions.

use hydrant_core::shared::command::COPY_LIMIT;
use hydrant_core::shared::direct::{after_get, before_put};
use hydrant_core::{Address, Grid, Operation, Strided};
use hydrant_offload::raw;

use super::{Posting, Rest, private};
use crate::pointer::Place;
use crate::{Cause, Error, GlobalPtr, Group, Plain, Rank, Result};

/// One dimension of a strided transfer. Strides count elements, and may be zero or negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dim {
    /// How many steps it has.
    pub count: usize,
    /// The step on the side that is read.
    pub from: isize,
    /// The step on the side that is written.
    pub to: isize,
}

/// Each of these moves pieces of `piece` elements: one for every combination of steps in `dims`.
///
/// The first piece is at the pointer, and at index `origin` of the buffer. Pieces of up to 256
/// bytes are packed and unpacked by the cores, and larger ones go direct. Where pieces overlap on
/// the side that is written, any of them may be last.
///
/// # Errors
///
/// A stride overflows, or a piece is outside its buffer or segment. Nothing is then moved.
impl<'buffers> Group<'_, 'buffers> {
    /// Starts a strided put.
    ///
    /// ```
    /// use hydrant::Dim;
    ///
    /// # let job = hydrant::Job::join()?;
    /// let (matrix, transposed) = ([1, 2, 3, 4, 5, 6], job.attach::<u32>(6)?);
    /// let dims = [Dim { count: 3, from: 1, to: 2 }, Dim { count: 2, from: 3, to: 1 }];
    /// job.scope(|group| group.put_strided(transposed.at(0, 0), &matrix, 0, 1, &dims))?;
    /// assert_eq!(transposed.to_vec(), [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    pub fn put_strided<T: Plain>(
        &self,
        to: GlobalPtr<T>,
        from: &'buffers [T],
        origin: usize,
        piece: usize,
        dims: &[Dim],
    ) -> Result<()> {
        let buffer = Side::buffer(from.as_ptr().cast_mut(), from.len(), origin);
        // SAFETY: the buffer is borrowed for `'buffers`, and is only read.
        unsafe { self.strided([buffer, Side::Segment(to.place)], size_of::<T>(), piece, dims) }
    }

    /// Starts a strided get.
    pub fn get_strided<T: Plain>(
        &self,
        from: GlobalPtr<T>,
        into: &'buffers mut [T],
        origin: usize,
        piece: usize,
        dims: &[Dim],
    ) -> Result<()> {
        let buffer = Side::buffer(into.as_mut_ptr(), into.len(), origin);
        // SAFETY: the buffer is borrowed for `'buffers`.
        unsafe { self.strided([Side::Segment(from.place), buffer], size_of::<T>(), piece, dims) }
    }

    /// Starts a strided copy between segments, with one end or both on this rank.
    pub fn copy_strided<T: Plain>(
        &self,
        from: GlobalPtr<T>,
        to: GlobalPtr<T>,
        piece: usize,
        dims: &[Dim],
    ) -> Result<()> {
        // SAFETY: it names no buffer.
        unsafe {
            self.strided([from.place, to.place].map(Side::Segment), size_of::<T>(), piece, dims)
        }
    }

    /// # Safety
    ///
    /// A buffer among `sides`, the source and then the target, is borrowed for `'buffers`.
    unsafe fn strided(
        &self,
        sides: [Side; 2],
        element: usize,
        piece: usize,
        dims: &[Dim],
    ) -> Result<()> {
        if element == 0 || piece == 0 || dims.iter().any(|dim| dim.count == 0) {
            return self.start(|_| Ok(()));
        }
        let shape = Shape::new(element, piece, dims).ok_or_else(overflow)?;
        let ends = [self.check_side(sides[0], &shape, 0)?, self.check_side(sides[1], &shape, 1)?];
        let (peer, outward) = match sides {
            [Side::Segment(from), Side::Segment(to)] => {
                let outward = self.job.is_outward(from, to)?;
                (if outward { to.rank } else { from.rank }, outward)
            }
            [Side::Segment(from), _] => (from.rank, false),
            [_, Side::Segment(to)] => (to.rank, true),
            _ => unreachable!("one side is a segment"),
        };
        // The pieces of a grid can lie in any number of buckets.
        let is_paged = ends.iter().any(|end| end.address.is_paged());
        let (inner, outer) = shape.steps().split_at(if is_paged { 0 } else { shape.inner });
        let block = Block { peer, outward, piece: shape.piece, inner };
        self.start(|posting| {
            // SAFETY: every piece has been checked, and the caller promises the buffer.
            each_origin(outer, ends, &mut |ends| unsafe { block.start(posting, ends) })
        })
    }

    fn check_side(&self, side: Side, shape: &Shape, index: usize) -> Result<End> {
        let dimensions = shape.steps().iter().map(|step| (step.count, step.strides[index]));
        let (low, span) = Grid::reach(shape.piece, dimensions).ok_or_else(overflow)?;
        match side {
            Side::Segment(place) => {
                let mapped = self.job.directory.find(place.moved(Some(low)), span as usize)?;
                Ok(End {
                    address: place.address(),
                    mapped: mapped.map(|it| it.start.wrapping_offset(-low as isize)),
                })
            }
            Side::Buffer { start, len, origin } => {
                let first = origin.and_then(|origin| origin.checked_add_signed(low));
                match (origin, first.and_then(|first| first.checked_add(span))) {
                    (Some(origin), Some(end)) if end <= len => {
                        let origin = start.wrapping_add(origin as usize);
                        Ok(End { address: private(origin), mapped: Some(origin) })
                    }
                    _ => Err(Cause::Shape("a piece of the transfer is outside its buffer").into()),
                }
            }
        }
    }
}

fn overflow() -> Error {
    Cause::Shape("the transfer's strides or counts overflow").into()
}

#[derive(Clone, Copy)]
enum Side {
    Segment(Place),
    /// In bytes. `origin` is `None` if it overflows.
    Buffer {
        start: *mut u8,
        len: u64,
        origin: Option<u64>,
    },
}

impl Side {
    fn buffer<T>(start: *mut T, len: usize, origin: usize) -> Self {
        let size = size_of::<T>() as u64;
        Self::Buffer {
            start: start.cast(),
            len: len as u64 * size,
            origin: (origin as u64).checked_mul(size),
        }
    }
}

/// Where a side's first piece is, for a core and, if it can be, for this process.
#[derive(Clone, Copy)]
struct End {
    address: Address,
    mapped: Option<*mut u8>,
}

/// A dimension in bytes: the source's stride, then the target's.
#[derive(Clone, Copy, Default)]
struct Step {
    count: u64,
    strides: [i64; 2],
}

/// A transfer with as few dimensions as it can have.
struct Shape {
    piece: u64,
    /// Each has two steps or more, so 48 would make more pieces than are allowed.
    steps: [Step; 48],
    len: usize,
    /// How many of them, from the first, go into one operation.
    inner: usize,
}

impl Shape {
    fn new(element: usize, piece: usize, dims: &[Dim]) -> Option<Self> {
        let piece = (piece as u64).checked_mul(element as u64)?;
        let bytes = dims.iter().try_fold(piece, |bytes, dim| bytes.checked_mul(dim.count as u64));
        bytes.filter(|&bytes| bytes < Address::REACH)?;
        let mut shape = Self { piece, steps: [Step::default(); _], len: 0, inner: 0 };
        for dim in dims.iter().filter(|dim| dim.count > 1) {
            let [from, to] =
                [dim.from, dim.to].map(|stride| (stride as i64).checked_mul(element as i64));
            shape.add(Step { count: dim.count as u64, strides: [from?, to?] });
        }
        if shape.piece <= Grid::MOST_PIECE {
            shape.inner = shape.len.min(Grid::DIMENSIONS);
            // The longest dimensions go inside, so that there are few operations.
            if shape.len > Grid::DIMENSIONS {
                shape.steps[..shape.len].sort_unstable_by_key(|step| std::cmp::Reverse(step.count));
            }
        }
        Some(shape)
    }

    /// A dimension that carries straight on from the piece, or from the one before, joins that.
    fn add(&mut self, step: Step) {
        let continues = |last: &Step| {
            last.strides.map(|it| it.checked_mul(last.count as i64)) == step.strides.map(Some)
        };
        match self.steps[..self.len].last_mut() {
            None if step.strides == [self.piece as i64; 2] => self.piece *= step.count,
            Some(last) if continues(last) => last.count *= step.count,
            _ => (self.steps[self.len], self.len) = (step, self.len + 1),
        }
    }

    fn steps(&self) -> &[Step] {
        &self.steps[..self.len]
    }
}

/// Calls `each` with the two ends moved by every combination of `outer`'s steps.
fn each_origin(
    outer: &[Step],
    ends: [End; 2],
    each: &mut dyn FnMut([End; 2]) -> Result<()>,
) -> Result<()> {
    let Some((step, rest)) = outer.split_last() else { return each(ends) };
    (0..step.count as i64).try_for_each(|index| {
        let moved = |side: usize| {
            let (End { address, mapped }, bytes) = (ends[side], index * step.strides[side]);
            End {
                address: address.shifted(bytes),
                mapped: mapped.map(|it| it.wrapping_offset(bytes as isize)),
            }
        };
        each_origin(rest, [moved(0), moved(1)], each)
    })
}

/// The part of a transfer that one operation moves.
struct Block<'a> {
    peer: Rank,
    outward: bool,
    piece: u64,
    inner: &'a [Step],
}

impl Block<'_> {
    fn grid(&self, side: usize) -> Grid {
        let mut grid = Grid { piece: self.piece, counts: [1; _], strides: [0; _] };
        for (index, step) in self.inner.iter().enumerate() {
            (grid.counts[index], grid.strides[index]) = (step.count, step.strides[side]);
        }
        grid
    }

    /// # Safety
    ///
    /// Its pieces are valid at both ends, for as long as `Posting::post` needs.
    unsafe fn start(&self, posting: &mut Posting, [from, to]: [End; 2]) -> Result<()> {
        let (grids, len) = ([self.grid(0), self.grid(1)], self.piece);
        let count = grids[0].counts.iter().product();
        let [local, remote] = if self.outward { grids } else { [grids[1], grids[0]] };
        let shape = Strided { remote, local: Some(local.strides), first: 0, count };
        let operation = match (from.mapped, to.mapped, self.outward, self.inner.is_empty()) {
            (Some(from), Some(to), ..) => {
                before_put();
                // SAFETY: the caller's promise.
                unsafe {
                    raw::copy_pieces(
                        &grids[0],
                        (0, count),
                        (from, Some(grids[0].strides)),
                        (to, Some(grids[1].strides)),
                    )
                };
                after_get();
                None
            }
            (Some(from), _, true, true) if len <= COPY_LIMIT as u64 => {
                // SAFETY: the caller's promise, and it is copied at once.
                let data = unsafe { std::slice::from_raw_parts(from, len as usize) };
                Some(Operation::PutCopy { to: to.address, data })
            }
            (.., true, true) => Some(Operation::Put { to: to.address, from: from.address, len }),
            (.., false, true) => Some(Operation::Get { from: from.address, into: to.address, len }),
            (.., true, false) => {
                Some(Operation::PutStrided { to: to.address, from: from.address, shape })
            }
            (.., false, false) => {
                Some(Operation::GetStrided { from: from.address, into: to.address, shape })
            }
        };
        // SAFETY: the caller's promise.
        unsafe { posting.post(operation.map(|operation| Rest { peer: self.peer, operation })) }
    }
}
