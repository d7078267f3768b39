//! Making and deleting this rank's segments.

use std::any::Any;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, MutexGuard, PoisonError};

use hydrant_core::shared::command::Command;
use hydrant_core::shared::{Backing, Board, Listing};
use hydrant_core::{Address, Strategy};
use hydrant_offload::{Arena, Capacity, Extent, Layout, SEGMENT_ALIGN, Source, Storage};

use crate::access::Posting;
use crate::cell::Mapped;
use crate::error::setup;
use crate::patience::{Patience, regardless};
use crate::pointer::Place;
use crate::segment::Own;
use crate::{
    Cause, Error, GlobalPtr, Job, MAX_SEGMENTS, Plain, Rank, Result, Segment, SegmentOptions,
};

type Owner = Arc<dyn Any + Send + Sync>;

/// This rank's segments, by id.
pub(crate) struct Ledger {
    pub arena: Arena,
    next_offset: u64,
    /// For ordinary segments, and for paged ones.
    generations: [[u16; 2]; MAX_SEGMENTS],
    entries: [Option<Entry>; MAX_SEGMENTS],
}

struct Entry {
    holding: Holding,
    /// The bytes that count against the machine's memory.
    charge: u64,
    is_paged: bool,
}

enum Holding {
    Storage(Storage),
    Bound(Option<Owner>),
}

/// A bound `Vec`, which is reached through raw pointers alone until it is dropped.
struct Lent<T>(*mut [T]);

// SAFETY: it only frees the memory, and `Plain` types are `Send`.
unsafe impl<T: Plain> Send for Lent<T> {}
// SAFETY: a shared one can do nothing.
unsafe impl<T: Plain> Sync for Lent<T> {}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and no handle or core has it any more.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

impl Ledger {
    pub fn new(arena: Arena, layout: Layout) -> Self {
        Self {
            arena,
            next_offset: layout.first_segment(),
            generations: [[0; 2]; _],
            entries: [const { None }; _],
        }
    }

    /// The bytes of its segments that the machine's memory has to hold.
    pub fn charge(&self) -> u128 {
        self.entries.iter().flatten().map(|entry| u128::from(entry.charge)).sum()
    }

    fn choose_id(&self, wanted: Option<u8>) -> Result<u8> {
        let too_many =
            Cause::Limit { what: "segments on a rank, with ids from 0", most: MAX_SEGMENTS };
        match wanted.map(|id| (id, self.entries.get(usize::from(id)))) {
            Some((id, Some(None))) => Ok(id),
            Some((id, Some(Some(_)))) => Err(Cause::SegmentTaken { id }.into()),
            Some((_, None)) => Err(too_many.into()),
            None => Ok(self.entries.iter().position(Option::is_none).ok_or(too_many)? as u8),
        }
    }
}

/// Handles outlive the job, and so may an engine's puts.
impl Drop for Ledger {
    fn drop(&mut self) {
        self.entries.iter_mut().for_each(|entry| std::mem::forget(entry.take()));
    }
}

pub(crate) fn check_memory(wanted: u128, Capacity { bytes, by_cgroup }: Capacity) -> Result<()> {
    let limiter = if by_cgroup { "the cgroup" } else { "the machine" };
    if wanted <= bytes.into() {
        Ok(())
    } else {
        Err(Cause::OutOfMemory { wanted, limit: bytes, limiter }.into())
    }
}

impl Job {
    /// Makes a segment of `len` elements on this rank alone, at any time.
    ///
    /// Other ranks reach it through a pointer that they are sent, [`lookup`](Self::lookup) or
    /// [`share`](Self::share).
    ///
    /// ```
    /// use hydrant::{Cause, SegmentOptions};
    ///
    /// # let job = hydrant::Job::join()?;
    /// let scratch = job.create::<u32>(100, &SegmentOptions::new().id(7).prefault())?;
    /// let found = job.lookup::<u32>(job.rank(), 7)?;
    /// job.write(found + 99, 1)?;
    /// job.delete(&scratch)?;
    /// assert_eq!(job.read(found).unwrap_err().cause(), &Cause::UnknownSegment);
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The id is taken or none is free; this rank's segments would not fit the machine's memory or
    /// its cgroup's; or the system refuses one of the options.
    pub fn create<T: Plain>(&self, len: usize, options: &SegmentOptions) -> Result<Segment<T>> {
        Ok(Segment::new(self.allocate(len as u128 * size_of::<T>() as u128, options)?, Vec::new()))
    }

    pub(crate) fn allocate(&self, bytes: u128, options: &SegmentOptions) -> Result<Own> {
        let mut ledger = self.ledger()?;
        let (id, offset) = (ledger.choose_id(options.id)?, ledger.next_offset);
        let (source, charge) = match (&options.file, options.huge_pages) {
            (Some(_), true) => {
                return Err(setup("a segment is in a file or in huge pages, not both"));
            }
            (Some(path), false) => (Source::File(path), 0),
            (None, true) => (Source::HugePages, bytes),
            (None, false) => (Source::Arena(&ledger.arena, offset), bytes),
        };
        check_memory(ledger.charge() + charge, Capacity::of_this_process())?;
        if bytes >= Address::REACH.into() {
            return Err(Cause::Limit {
                what: "bytes in a segment",
                most: Address::REACH as usize - 1,
            }
            .into());
        }
        let storage = Storage::new(source, bytes as u64, options.numa_node, options.prefault)
            .map_err(setup)?;
        ledger.next_offset = (offset + charge as u64).next_multiple_of(SEGMENT_ALIGN);
        let (backing, extent) = (storage.backing(), storage.extent());
        self.enter(
            &mut ledger,
            id,
            backing,
            extent,
            Entry {
                holding: Holding::Storage(storage),
                charge: charge as u64,
                is_paged: options.paged,
            },
        )
    }

    /// Makes `memory` a segment of this rank, where it is. It gets the lowest free id if given none.
    ///
    /// No other process can map it, so every access goes through this rank's core, its own too. The
    /// memory is freed once the segment is deleted and its last handle dropped.
    ///
    /// # Errors
    ///
    /// The id is taken or none is free, or the system does not let the engine reach this process.
    pub fn bind<T: Plain>(
        &self,
        memory: impl Into<Box<[T]>>,
        id: Option<u8>,
    ) -> Result<Segment<T>> {
        let memory = Box::into_raw(memory.into());
        // SAFETY: the ledger and the handles keep the memory between them.
        unsafe { self.bind_owned(memory, id, Some(Arc::new(Lent(memory)))) }
    }

    /// As [`bind`](Self::bind), for memory that the caller keeps, such as `malloc`'s.
    ///
    /// # Safety
    ///
    /// The memory is aligned, initialised and writable. It stays so, and is used only as
    /// [`Segment::as_ptr`] allows, until [`delete`](Self::delete) has succeeded and while any
    /// handle is used.
    pub unsafe fn bind_raw<T: Plain>(
        &self,
        memory: *mut [T],
        id: Option<u8>,
    ) -> Result<Segment<T>> {
        // SAFETY: the caller's promise.
        unsafe { self.bind_owned(memory, id, None) }
    }

    /// # Safety
    ///
    /// As for `bind_raw`, unless `owner` keeps the memory.
    unsafe fn bind_owned<T: Plain>(
        &self,
        memory: *mut [T],
        id: Option<u8>,
        owner: Option<Owner>,
    ) -> Result<Segment<T>> {
        let extent = Extent::new(memory.cast(), memory.len() * size_of::<T>());
        // SAFETY: the caller's promise.
        Ok(Segment::new(unsafe { self.bind_extent(extent, id, owner, false) }?, Vec::new()))
    }

    /// # Safety
    ///
    /// As for `bind_owned`.
    pub(crate) unsafe fn bind_extent(
        &self,
        extent: Extent,
        id: Option<u8>,
        owner: Option<Owner>,
        is_paged: bool,
    ) -> Result<Own> {
        let mut ledger = self.ledger()?;
        let id = ledger.choose_id(id)?;
        let backing = Backing::Bound { address: extent.start as u64, len: extent.len };
        let entry = Entry { holding: Holding::Bound(owner), charge: 0, is_paged };
        self.enter(&mut ledger, id, backing, extent, entry)
    }

    /// Does what the job's strategy needs before a paged segment is used.
    fn prepare_pins(&self, extent: Extent) -> Result<()> {
        let pinning = self.policy.plan.pinning();
        if pinning.is_on_demand() && !pinning.moves(self.ranks()) {
            let least = (u64::from(self.ranks()) * 8).div_ceil(3).max(8) << pinning.bucket >> 10;
            return Err(setup(format!(
                "paged memory needs a `--pin-budget` of {least}K or more in this job"
            )));
        } else if pinning.strategy != Strategy::PinEverything {
            return Ok(());
        }
        self.with(|runtime| runtime.router.remote.with_pinner(|it| it.pin(extent)))?.map_err(
            |error| {
                setup(format!(
                    "cannot pin all {} bytes of a segment (see `ulimit -l`): {error}",
                    extent.len
                ))
            },
        )
    }

    fn drop_pins(&self, extent: Extent) -> Result<()> {
        match self.policy.plan.pinning().strategy {
            Strategy::PinEverything => {
                self.with(|it| it.router.remote.with_pinner(|it| it.unpin(extent)))
            }
            _ => Ok(()),
        }
    }

    fn enter(
        &self,
        ledger: &mut Ledger,
        id: u8,
        backing: Backing,
        extent: Extent,
        entry: Entry,
    ) -> Result<Own> {
        let generation = &mut ledger.generations[usize::from(id)][usize::from(entry.is_paged)];
        *generation = *generation % (Address::PAGED - 1) + 1;
        let mark = if entry.is_paged { Address::PAGED } else { 0 };
        let listing = Listing { generation: *generation | mark, backing };
        let pinned = if entry.is_paged { self.prepare_pins(extent) } else { Ok(()) };
        if let Err(error) = pinned.clone().and_then(|()| self.tell_engine(id, Some(listing))) {
            if entry.is_paged && pinned.is_ok() {
                self.drop_pins(extent)?;
            }
            entry.release();
            return Err(error);
        }
        let is_lasting = matches!(entry.holding, Holding::Storage(_));
        // SAFETY: the entry keeps the memory until `withdraw` has taken it out of the runtime.
        self.with(|runtime| unsafe {
            runtime.router.remote.set_segment(id, Some((listing.generation, extent)), is_lasting)
        })?;
        let (mapped, _owner) = match &entry.holding {
            Holding::Storage(_) => (extent, None),
            Holding::Bound(owner) => (Extent { start: 0, ..extent }, owner.clone()),
        };
        self.directory.list_own(id, listing, mapped);
        ledger.entries[usize::from(id)] = Some(entry);
        let place = Place::start(self.rank(), id, listing.generation, extent.len);
        Ok(Own { place, memory: Mapped { start: extent.at(0), len: extent.len as usize }, _owner })
    }

    /// Deletes this rank's part of a segment, at any time, and frees its memory and its id.
    ///
    /// An operation on it that is under way either comes first or fails with
    /// [`UnknownSegment`](Cause::UnknownSegment), and never reaches a later segment of that id,
    /// until the id has been used 32,767 more times. Its addresses are not used again. A
    /// neighbour's [`View`](crate::View) or [`mapping`](Self::mapping) of a file may still reach that file.
    ///
    /// # Errors
    ///
    /// It has been deleted already.
    pub fn delete<T: Plain>(&self, segment: &Segment<T>) -> Result<()> {
        self.withdraw(&segment.own)
    }

    pub(crate) fn withdraw(&self, own: &Own) -> Result<()> {
        // No core runs for a rank that has left.
        let has_core = !self.has_left.load(SeqCst);
        if has_core {
            self.check_callable()?;
        }
        let (mut ledger, id) =
            (self.ledger.lock().unwrap_or_else(PoisonError::into_inner), own.place.id());
        let current = self
            .directory
            .board()
            .find(id)
            .filter(|it| it.generation == own.place.address().generation);
        current.ok_or(Cause::UnknownSegment)?;
        if has_core {
            self.take_from_core(own)?;
        }
        self.directory.board().unlist(id);
        ledger.entries[usize::from(id)].take().into_iter().for_each(Entry::release);
        Ok(())
    }

    fn take_from_core(&self, own: &Own) -> Result<()> {
        let id = own.place.id();
        if own.place.address().is_paged() {
            let unpin = Command::Invalidate(own.place.address(), own.place.size, true);
            // Once it can no longer be pinned, it has to go.
            regardless(|| self.tell_core(unpin).and_then(|()| self.tell_engine(id, None)))?;
            self.drop_pins(Extent::new(own.memory.start, own.memory.len))?;
        } else {
            self.tell_engine(id, None)?;
        }
        // SAFETY: it only takes memory away.
        self.with(|runtime| unsafe { runtime.router.remote.set_segment(id, None, false) })
    }

    /// Points at the start of the segment that `rank` now has under `id`.
    ///
    /// Across a network this takes two round trips, so keep the pointer.
    pub fn lookup<T: Plain>(&self, rank: Rank, id: u8) -> Result<GlobalPtr<T>> {
        self.directory.check_present(rank)?;
        let entry = GlobalPtr::<[u32; 8]>::new(Place::on_board(rank, Board::entry_address(id)));
        // An entry that is being written can be read torn, but not twice alike.
        let mut words = self.read(entry)?;
        loop {
            let again = self.read(entry)?;
            if std::mem::replace(&mut words, again) == again {
                let unlisted = || self.directory.blame(rank, id, Cause::UnknownSegment.into());
                let listing = Listing::from_words(words).ok_or_else(unlisted)?;
                let place = Place::start(rank, id, listing.generation, listing.size());
                return self.directory.find(place, 0).map(|_| GlobalPtr::new(place));
            }
        }
    }

    fn tell_engine(&self, id: u8, listing: Option<Listing>) -> Result<()> {
        if !self.with(|runtime| runtime.router.remote.is_offloaded())? {
            return Ok(());
        }
        let (command, patience) = (Command::Segment(id, listing), Patience::current());
        // SAFETY: the command names no buffer.
        let post = |posting: &mut Posting| unsafe { posting.command(self.rank(), command) };
        // It can be declined. Once it is posted, the engine and the ledger have to agree.
        regardless(|| self.blocking(|posting| patience.during(|| post(posting))))
    }

    /// Its holder may be polling, so a handler is turned away before it could wait for that.
    pub(crate) fn ledger(&self) -> Result<MutexGuard<'_, Ledger>, Error> {
        self.check_callable()?;
        Ok(self.ledger.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Entry {
    fn release(self) {
        if let Holding::Storage(storage) = self.holding {
            storage.delete();
        }
    }
}
