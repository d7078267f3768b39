//! A rank's memory, with a record of its pins that owes nothing to the core's tables.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use hydrant_core::shared::{Board, Listing};
use hydrant_core::{Address, Atomic, Fault, Memory, Pinning, Rank, Window};

pub const BUCKET: u64 = 1 << *Pinning::BUCKET.start();
/// The bytes of each segment. Its last bucket reaches past its end.
pub const SIZE: u64 = 700 * BUCKET - 64;

/// A segment that needs no pins.
pub const PLAIN: Address = Address { segment: 0, generation: 1, offset: 0 };
/// A paged one that the core pins.
pub const MAPPED: Address = Address { segment: 1, generation: Address::PAGED | 1, offset: 0 };
/// A paged one that a host behind an endpoint pins.
pub const HEAP: Address = Address { segment: 2, ..MAPPED };
/// Where the handler counts each call's runs.
pub(super) const RUNS: Address = Address { segment: 3, ..PLAIN };
/// Where the copies of released buffers go.
pub(super) const SPARE: Address = Address { segment: 4, ..PLAIN };
pub const PRIVATE: Address = Address::private(0);

/// The start of a segment's bucket of this number.
pub fn bucket(segment: Address, number: u64) -> Address {
    segment.plus(number * BUCKET)
}

type Page = (u16, u64);

pub(super) fn pages(at: Address, len: u64) -> impl Iterator<Item = Page> {
    let end = if at.is_paged() && len > 0 { (at.offset + len).div_ceil(BUCKET) } else { 0 };
    (at.offset / BUCKET..end).map(move |number| (at.segment, number))
}

/// A handle that the core and the checks share.
#[derive(Clone)]
pub struct Pages(Rc<RefCell<State>>);

/// A put that has not finished.
pub(super) struct Due {
    pub source: Rank,
    pub to: Address,
    pub bytes: Vec<u8>,
    /// A later notification has come without it, so it has to fail.
    pub is_overtaken: bool,
}

#[derive(Default)]
pub(super) struct State {
    rank: Rank,
    is_served: bool,
    is_strict: bool,
    budget: usize,
    segments: BTreeMap<u16, Vec<u8>>,
    deleted: BTreeSet<u16>,
    /// Each with whether it holds a page that has since been replaced.
    pinned: BTreeMap<Page, bool>,
    pub unpinnable: BTreeSet<Page>,
    /// Those that were ever invalidated, which a peer may wrongly believe to be pinned.
    pub lapsed: BTreeSet<Page>,
    log: Vec<(bool, u64)>,
    /// By the order of posting, which is also a notification's value.
    pub due: BTreeMap<u32, Due>,
    pub notices: Vec<u32>,
    /// The last value of each.
    slots: BTreeMap<u32, u32>,
}

impl State {
    fn range(&self, at: Address, len: u64) -> Result<Range<usize>, Fault> {
        let known =
            [PLAIN, MAPPED, HEAP, RUNS, SPARE, PRIVATE].contains(&Address { offset: 0, ..at });
        if !known || self.deleted.contains(&at.segment) {
            return Err(Fault::NoSegment);
        }
        at.within(len, SIZE).map(|()| at.offset as usize..(at.offset + len) as usize)
    }

    fn bytes(&mut self, at: Address, len: usize) -> &mut [u8] {
        let segment = self.segments.entry(at.segment).or_insert_with(|| vec![0; SIZE as usize]);
        &mut segment[at.offset as usize..][..len]
    }

    /// Reaches bytes as a NIC would. An atomic's result is a word that the core stores by itself.
    fn touch(&mut self, at: Address, len: usize, is_word: bool) -> Result<&mut [u8], Fault> {
        self.range(at, len as u64)?;
        for page in pages(at, len as u64) {
            let is_excused = (is_word || !self.is_strict) && self.lapsed.contains(&page);
            match self.pinned.get(&page) {
                Some(is_old) => assert!(!is_old, "rank {} served the old {page:?}", self.rank),
                None => assert!(is_excused, "rank {} touched the unpinned {page:?}", self.rank),
            }
        }
        Ok(self.bytes(at, len))
    }

    fn notify(&mut self, source: u64, value: u32) {
        let mut due = std::mem::take(&mut self.due);
        for (_, put) in due.range_mut(..value).filter(|it| u64::from(it.1.source) == source) {
            put.is_overtaken |= *self.bytes(put.to, put.bytes.len()) != put.bytes;
        }
        self.due = due;
        self.notices.push(value);
        self.slots.insert(source as u32, value);
    }

    pub fn set_pinned(&mut self, at: Address, len: u64, pin: bool) -> Result<(), Fault> {
        assert!(at.is_paged() && (at.offset | len).is_multiple_of(BUCKET), "not whole buckets");
        if pin {
            self.range(at.plus(len - BUCKET), 1)?;
            if pages(at, len).any(|page| self.unpinnable.contains(&page)) {
                return Err(Fault::Unpinnable);
            }
        }
        for page in pages(at, len) {
            let before =
                if pin { self.pinned.insert(page, false) } else { self.pinned.remove(&page) };
            assert_eq!(before.is_none(), pin, "rank {} did the same to {page:?} twice", self.rank);
            self.log.push((pin, page.1));
        }
        assert!(self.pinned.len() <= self.budget, "rank {} is over its budget", self.rank);
        Ok(())
    }
}

impl Pages {
    pub(super) fn new(rank: Rank, is_served: bool, pinning: Pinning) -> Self {
        let (is_strict, budget) = (pinning.strict, pinning.buckets.into());
        Self(Rc::new(State { rank, is_served, is_strict, budget, ..State::default() }.into()))
    }

    pub(super) fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    /// A load by the host, which needs no pin.
    pub fn load(&self, at: Address, len: usize) -> Vec<u8> {
        self.state().bytes(at, len).into()
    }

    pub fn store(&self, at: Address, bytes: &[u8]) {
        self.state().bytes(at, bytes.len()).copy_from_slice(bytes);
    }

    /// Maps new pages with these bytes. Pins go on holding the old ones.
    pub fn replace(&self, at: Address, bytes: &[u8]) {
        self.store(at, bytes);
        for page in pages(at, bytes.len() as u64) {
            self.state().pinned.entry(page).and_modify(|is_old| *is_old = true);
        }
    }

    /// Says whether pins of the bucket at `at` fail from now on.
    pub fn refuse_pins(&self, at: Address, refuse: bool) {
        let (set, page) = (&mut self.state().unpinnable, (at.segment, at.offset / BUCKET));
        _ = if refuse { set.insert(page) } else { set.remove(&page) };
    }

    /// The numbers of the buckets that are pinned, in any segment.
    pub fn pinned(&self) -> Vec<u64> {
        self.state().pinned.keys().map(|page| page.1).collect()
    }

    /// Whether each bucket since the last call was pinned or unpinned, and its number.
    pub fn take_log(&self) -> Vec<(bool, u64)> {
        std::mem::take(&mut self.state().log)
    }

    /// Resets a notification, and gives the value that it had.
    pub fn take_notice(&self, slot: u32) -> Option<u32> {
        self.state().slots.remove(&slot)
    }

    /// The values of the notifications that have come.
    pub fn notices(&self) -> Vec<u32> {
        self.state().notices.clone()
    }
}

impl Memory for Pages {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        if at.segment == Address::BOARD { Ok(()) } else { self.state().range(at, len).map(drop) }
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        self.state().touch(at, into.len(), false).map(|bytes| into.copy_from_slice(bytes))
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        self.state().touch(at, from.len(), from.len() == 8).map(|it| it.copy_from_slice(from))
    }

    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        self.check_word(at, op.width())?;
        let mut state = self.state();
        if at.segment == Address::BOARD {
            state.notify((at.offset - Board::notice_address(0).offset) / 4, op.apply(0) as u32);
            return Ok(0);
        }
        let word = state.touch(at, op.width(), false)?;
        let earlier = word.iter().rfold(0, |high, &low| high << 8 | u64::from(low));
        word.copy_from_slice(&op.apply(earlier).to_le_bytes()[..op.width()]);
        Ok(earlier)
    }

    fn pin(&mut self, at: Address, len: u64) -> Result<(), Fault> {
        assert!(!self.is_pinned_by_host(at), "a core pinned what only its host can");
        self.state().set_pinned(at, len, true)
    }

    fn unpin(&mut self, at: Address, len: u64) {
        assert!(!self.is_pinned_by_host(at), "a core unpinned what only its host can");
        self.state().set_pinned(at, len, false).expect("an unpin cannot fail");
    }

    fn is_pinned_by_host(&self, at: Address) -> bool {
        at.segment == HEAP.segment && self.state().is_served
    }
}

impl Window for Pages {
    fn set_segment(&mut self, segment: u8, listing: Option<Listing>) -> Result<(), Fault> {
        let (mut state, segment) = (self.state(), u16::from(segment));
        assert!(listing.is_none(), "segments are only deleted");
        assert!(state.pinned.keys().all(|page| page.0 != segment), "a deleted segment is pinned");
        state.deleted.insert(segment);
        Ok(())
    }
}
