//! Where this process maps its neighbours' segments.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hydrant_core::shared::{Backing, Board, Listing, Sighting};
use hydrant_core::{Address, Fate};
use hydrant_offload::{BoardView, Extent, Mapping, Obituary};

use crate::cell::Mapped;
use crate::error::{lost, setup};
use crate::pointer::Place;
use crate::{Cause, Error, Rank, Result};

const NEWS_MILLISECONDS: u64 = 500;

/// What is known of one neighbour's segments, by id.
///
/// Bound memory, which is reached through its owner's core, starts at zero.
struct Row {
    board: Board<'static>,
    sightings: [Sighting; 256],
}

/// It is read with no lock, so a put on shared memory is a few loads from any thread.
pub(crate) struct Directory {
    pub rank: Rank,
    pub ranks: u32,
    pub obituary: Arc<Obituary>,
    first: Rank,
    /// By neighbour. A segment is mapped when it is first used.
    rows: Box<[Row]>,
    boards: Vec<BoardView>,
    mappings: Mutex<HashMap<(Rank, u8), Mapping>>,
}

/// The table alone. A put's rate is set by the loads that lead to its address, so a group that
/// keeps this saves one.
#[derive(Clone, Copy)]
pub(crate) struct Shortcut<'a> {
    first: Rank,
    rows: &'a [Row],
}

impl Shortcut<'_> {
    /// It finds nothing.
    pub const NONE: Self = Self { first: 0, rows: &[] };

    /// As [`Directory::find`], for a valid range of a neighbour's segment that has been used before.
    #[inline(always)]
    pub fn find(self, place: Place, len: usize) -> Option<Option<Mapped>> {
        let row = self.rows.get(place.rank.wrapping_sub(self.first) as usize)?;
        let extent =
            row.sightings[usize::from(place.id())].find(place.key, row.board.state(place.id()))?;
        let range = Mapped { start: extent.at(place.offset as u64), len };
        (place.address().within(len as u64, extent.len).is_ok())
            .then_some((extent.start != 0).then_some(range))
    }
}

impl Directory {
    /// `boards` are those of the neighbours, the ranks from `first` on.
    pub fn new(
        rank: Rank,
        ranks: u32,
        first: Rank,
        boards: Vec<BoardView>,
        obituary: Arc<Obituary>,
    ) -> Self {
        let row = |view: &BoardView| {
            let sightings: [Sighting; 256] = std::array::from_fn(|_| Sighting::default());
            // A board is a segment that is never listed.
            sightings[usize::from(Address::BOARD)].replace(Address::BOARD.into(), 0, view.extent);
            Row { board: view.board, sightings }
        };
        let rows = boards.iter().map(row).collect();
        Self { rank, ranks, obituary, first, rows, boards, mappings: Mutex::default() }
    }

    /// Whether every rank shares memory with this one.
    #[inline]
    pub fn is_one_node(&self) -> bool {
        self.boards.len() == self.ranks as usize
    }

    /// This rank's.
    #[inline]
    pub fn board(&self) -> Board<'static> {
        self.boards[(self.rank - self.first) as usize].board
    }

    #[inline(always)]
    pub fn shortcut(&self) -> Shortcut<'_> {
        Shortcut { first: self.first, rows: &self.rows }
    }

    /// Checks `len` bytes at `place`, and finds them if this process can map them.
    #[inline(always)]
    pub fn find(&self, place: Place, len: usize) -> Result<Option<Mapped>> {
        if let Some(known) = self.shortcut().find(place, len) {
            return Ok(known);
        }
        let is_far = place.rank.wrapping_sub(self.first) as usize >= self.rows.len();
        if is_far
            && place.rank < self.ranks
            && place.key != 0
            && place.address().within(len as u64, place.size).is_ok()
        {
            return Ok(None);
        }
        let start = self.find_anew(place.offset, place.size, place.rank, place.key, len)?;
        Ok(start.map(|start| Mapped { start, len }))
    }

    /// It takes a place in pieces, and gives no length, so that the fast path keeps both in registers.
    #[cold]
    #[inline(never)]
    fn find_anew(
        &self,
        offset: i64,
        size: u64,
        rank: Rank,
        key: u32,
        len: usize,
    ) -> Result<Option<*mut u8>> {
        let place = Place { offset, size, rank, key };
        self.check_rank(rank)?;
        let extent = match self.boards.get(rank.wrapping_sub(self.first) as usize) {
            _ if key == 0 => return Err(Cause::UnknownSegment.into()),
            Some(view) if key == u32::from(Address::BOARD) => view.extent,
            Some(view) => {
                self.map(place, view).map_err(|error| self.blame(rank, place.id(), error))?
            }
            None => Extent { start: 0, len: size },
        };
        if place.address().within(len as u64, extent.len).is_err() {
            let (segment, len, size) = (place.id(), len as u64, extent.len);
            return Err(Cause::OutOfBounds { rank, segment, offset, len, size }.into());
        }
        Ok((extent.start != 0).then(|| extent.at(offset as u64)))
    }

    /// A dead neighbour's segments are unlisted, and those of one that has exited cannot be opened.
    pub fn blame(&self, rank: Rank, id: u8, error: Error) -> Error {
        let view = self.boards.get(rank.wrapping_sub(self.first) as usize);
        if view.is_some_and(|view| view.board.is_orphaned(id)) {
            self.obituary.overhear(rank, Fate::Dead);
        }
        match error.cause() {
            Cause::Setup(_) => self.await_loss(rank),
            _ => self.check_present(rank).err(),
        }
        .unwrap_or(error)
    }

    /// The error for a rank that seems to be gone, if the news of that comes in the time that it should.
    #[cold]
    pub fn await_loss(&self, rank: Rank) -> Option<Error> {
        (0..NEWS_MILLISECONDS).find_map(|waited| {
            std::thread::sleep(Duration::from_millis(waited.min(1)));
            self.check_present(rank).err()
        })
    }

    /// Fails if `rank` has died or left.
    #[inline]
    pub fn check_present(&self, rank: Rank) -> Result<()> {
        self.obituary.fate(rank).map_or(Ok(()), |fate| Err(lost(rank, fate)))
    }

    /// Brings a neighbour's segment up to date with that neighbour's list.
    fn map(&self, place: Place, view: &BoardView) -> Result<Extent> {
        let mut mappings = self.mappings.lock().unwrap_or_else(PoisonError::into_inner);
        let (id, gone) = (place.id(), || Error::from(Cause::UnknownSegment));
        let (known, listed) = (self.slot(place.rank, id), view.board.state(id));
        if known.is_listed(listed) {
            return known.find(place.key, listed).ok_or_else(gone);
        }
        // Zeroes in place of a dead rank's memory would pass for data in another thread's get.
        if view.board.is_orphaned(id) {
            return Err(gone());
        }
        mappings.remove(&(place.rank, id)).into_iter().for_each(Mapping::retire);

        let state = listed.load(Relaxed);
        let listing =
            view.board.find(id).filter(|it| Place::start(0, id, it.generation, 0).key == place.key);
        let listing = listing.filter(|_| place.rank != self.rank).ok_or_else(gone)?;
        let mapping = match listing.backing {
            Backing::Bound { .. } => None,
            Backing::File { descriptor, offset, len } => {
                Some(view.owner.sibling(descriptor).map(offset, len))
            }
        };
        // The descriptor meant this segment only if the segment was there throughout.
        view.board.find(id).filter(|_| listed.load(Relaxed) == state).ok_or_else(gone)?;
        let extent = match mapping.transpose().map_err(setup)? {
            Some(mapping) => mappings.entry((place.rank, id)).or_insert(mapping).extent(),
            None => Extent { start: 0, len: listing.size() },
        };
        known.replace(place.key, state, extent);
        Ok(extent)
    }

    /// Lists a segment of this rank, at an `extent` whose addresses stay valid for good.
    pub fn list_own(&self, id: u8, listing: Listing, extent: Extent) {
        // A lookup that comes between the two steps waits here.
        let _lookups = self.mappings.lock();
        self.board().list(id, listing);
        let key = Place::start(self.rank, id, listing.generation, 0).key;
        self.slot(self.rank, id).replace(key, self.board().state(id).load(Relaxed), extent);
    }

    fn slot(&self, rank: Rank, id: u8) -> &Sighting {
        &self.rows[(rank - self.first) as usize].sightings[usize::from(id)]
    }

    #[inline(always)]
    pub fn check_rank(&self, rank: Rank) -> Result<()> {
        if rank < self.ranks {
            Ok(())
        } else {
            Err(Cause::UnknownRank { rank, ranks: self.ranks }.into())
        }
    }
}
