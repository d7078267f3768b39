//! A rank's memory, which lets the core touch only what a running operation has claimed.
//!
//! Claims take the lowest free address, so a place is used again at once, and a late duplicate
//! lands either in a newer claim or in none.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;

use hydrant_core::shared::{Board, Listing};
use hydrant_core::{Address, Atomic, Fault, Memory, Rank, Window};

use crate::collective::Arena;
use crate::notices::{Notices, Writer};
use crate::random::{MOST_BYTES, NOISE};
use crate::words::Words;

/// The segment that puts write. Like private memory, it has bytes only where they are claimed.
pub const OPEN: u16 = 0;
/// The segment that gets read, which is different on each rank and never changes.
pub const CONSTANT: u16 = 1;
/// The segment of the words that atomics of every kind change.
pub const TYPED: u16 = 2;
/// The segment of the words that only grow.
pub const GROWING: u16 = 3;
/// Each of the first three has a twin, so many numbers on, which is deleted and made again.
pub const FLEETING: u16 = 4;
pub const SEGMENTS: usize = 7;

/// Claims start above 2³², so that a truncated offset shows.
const FIRST_CLAIM: u64 = 5 << 32;
/// Generations soon wrap.
pub const FIRST_GENERATION: u16 = u16::MAX - 2;

/// A handle that the core and the checks share.
#[derive(Clone)]
pub struct Ram {
    rank: Rank,
    state: Rc<RefCell<State>>,
}

#[derive(Default)]
struct State {
    claims: BTreeMap<(u16, u64), Claim>,
    /// Each segment's latest generation, and whether that is still there.
    segments: [(u16, bool); SEGMENTS],
    words: Words,
    notices: Notices,
    arena: Arena,
    writes: u64,
    has_faded: bool,
}

struct Claim {
    at: Address,
    bytes: Vec<u8>,
    /// How many bytes the core has yet to write.
    unwritten: usize,
    /// The put that writes them.
    writer: Option<Writer>,
}

pub fn segment_size(segment: u16) -> u64 {
    match (segment, segment % FLEETING) {
        (Address::BOARD, _) => Board::bytes(Notices::SLOTS as usize) as u64,
        (Address::PRIVATE, _) | (_, OPEN) => 1 << 40,
        (_, CONSTANT) => MOST_BYTES as u64,
        _ => Words::BYTES as u64,
    }
}

impl State {
    fn has(&self, at: Address) -> bool {
        matches!(at.segment, Address::BOARD | Address::PRIVATE)
            || self.segments.get(usize::from(at.segment)) == Some(&(at.generation, true))
    }

    /// Whether a write that was posted before `later`, by the same rank, can land and has not.
    fn awaits_write_before(&self, later: Writer) -> bool {
        let is_due = |claim: &Claim| {
            claim.unwritten > 0 && claim.writer.is_some_and(|writer| writer.precedes(later))
        };
        let puts = self.claims.values().filter(|claim| is_due(claim)).map(|claim| claim.at);
        let mut due =
            puts.chain(self.words.due_before(later)).chain(self.notices.due_before(later));
        due.any(|at| self.has(at))
    }
}

impl Ram {
    pub fn new(rank: Rank) -> Self {
        let state = State { segments: [(FIRST_GENERATION, true); SEGMENTS], ..State::default() };
        Self { rank, state: Rc::new(state.into()) }
    }

    /// The start of a segment's latest generation, which may have been deleted.
    pub fn start(&self, segment: u16) -> Address {
        let latest = self.state.borrow().segments.get(usize::from(segment)).copied();
        Address { segment, generation: latest.map_or(0, |latest| latest.0), offset: 0 }
    }

    /// Whether the segment of `at` exists in that generation.
    pub fn has(&self, at: Address) -> bool {
        self.state.borrow().has(at)
    }

    /// The bytes of the constant segment that `at` is in.
    pub fn constant(&self, at: Address) -> &'static [u8] {
        &NOISE[self.rank as usize + usize::from(at.generation)..][..MOST_BYTES]
    }

    /// Room of `span` bytes, for the core to write `len` of them, each once.
    pub fn claim_sink(
        &self,
        segment: u16,
        (span, len): (usize, usize),
        writer: Option<Writer>,
    ) -> Address {
        self.claim(Claim { at: self.start(segment), bytes: vec![0; span], unwritten: len, writer })
    }

    /// Bytes that the core may read.
    pub fn claim_source(&self, segment: u16, bytes: &[u8]) -> Address {
        let at = self.start(segment);
        self.claim(Claim { at, bytes: bytes.into(), unwritten: 0, writer: None })
    }

    fn claim(&self, claim: Claim) -> Address {
        let (claims, segment) = (&mut self.state.borrow_mut().claims, claim.at.segment);
        let mut offset = FIRST_CLAIM;
        for (&(_, start), other) in claims.range((segment, 0)..=(segment, u64::MAX)) {
            if offset + (claim.bytes.len() as u64) < start {
                break;
            }
            offset = start + other.bytes.len() as u64 + 1;
        }
        let at = Address { offset, ..claim.at };
        claims.insert((segment, offset), Claim { at, ..claim });
        at
    }

    /// Ends a claim, and gives its bytes if all of them are there.
    pub fn release(&self, at: Address) -> Option<Vec<u8>> {
        let claim = self.state.borrow_mut().claims.remove(&(at.segment, at.offset));
        claim.filter(|claim| claim.unwritten == 0).map(|claim| claim.bytes)
    }

    /// Lets no more of a claim be written.
    pub fn seal(&self, at: Address) {
        let claims = &mut self.state.borrow_mut().claims;
        claims.get_mut(&(at.segment, at.offset)).expect("a claim").unwritten = 0;
    }

    pub fn words(&self) -> RefMut<'_, Words> {
        RefMut::map(self.state.borrow_mut(), |state| &mut state.words)
    }

    pub fn notices(&self) -> RefMut<'_, Notices> {
        RefMut::map(self.state.borrow_mut(), |state| &mut state.notices)
    }

    pub fn arena(&self) -> RefMut<'_, Arena> {
        RefMut::map(self.state.borrow_mut(), |state| &mut state.arena)
    }

    /// See [`Death::fades_at`](crate::Death::fades_at).
    pub fn fade(&self) {
        self.state.borrow_mut().has_faded = true;
    }

    /// How many writes there have been.
    pub fn writes(&self) -> u64 {
        self.state.borrow().writes
    }

    /// Shows `each` the claim that holds the range, and where in it the range starts.
    fn claimed(&self, verb: &str, at: Address, len: usize, each: impl FnOnce(&mut Claim, usize)) {
        let claims = &mut self.state.borrow_mut().claims;
        let before = claims.range_mut((at.segment, 0)..=(at.segment, at.offset)).next_back();
        let before = before.filter(|(_, claim)| claim.at.generation == at.generation);
        match before.map(|(&(_, start), claim)| ((at.offset - start) as usize, claim)) {
            Some((start, claim)) if start + len <= claim.bytes.len() => each(claim, start),
            _ => panic!("rank {} {verb} {len} bytes at {at:?} for no running operation", self.rank),
        }
    }
}

impl Memory for Ram {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        if Arena::holds(at) {
            return self.arena().check(at, len);
        }
        if self.has(at) { at.within(len, segment_size(at.segment)) } else { Err(Fault::NoSegment) }
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        let len = into.len();
        if at.segment == Address::FOREIGN && self.state.borrow().has_faded {
            return Err(Fault::Dead);
        } else if Arena::holds(at) {
            into.copy_from_slice(self.arena().touch(at, len, false));
            return Ok(());
        }
        self.check(at, len as u64)?;
        if at.segment % FLEETING == CONSTANT {
            into.copy_from_slice(&self.constant(at)[at.offset as usize..][..len]);
        } else {
            self.claimed("read", at, len, |claim, start| {
                into.copy_from_slice(&claim.bytes[start..][..len]);
            });
        }
        Ok(())
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        if Arena::holds(at) {
            self.arena().touch(at, from.len(), true).copy_from_slice(from);
        } else {
            self.check(at, from.len() as u64)?;
            let rank = self.rank;
            self.claimed("wrote", at, from.len(), |claim, start| {
                assert!(
                    from.len() <= claim.unwritten,
                    "rank {rank} wrote {at:?} again, or for the dead"
                );
                claim.unwritten -= from.len();
                claim.bytes[start..][..from.len()].copy_from_slice(from);
            });
        }
        self.state.borrow_mut().writes += 1;
        Ok(())
    }

    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        self.check_word(at, op.width())?;
        let (rank, state) = (self.rank, &mut *self.state.borrow_mut());
        if at.segment == Address::BOARD {
            let (writer, guard) = state.notices.set(at, op);
            assert!(state.has(guard), "rank {rank} was notified though {guard:?} has gone");
            assert!(!state.awaits_write_before(writer), "rank {rank} was notified before a write");
            return Ok(0);
        }
        let has_words = matches!(at.segment % FLEETING, TYPED | GROWING);
        assert!(has_words, "rank {rank} ran an atomic in the wrong segment");
        Ok(state.words.run(at, op))
    }
}

impl Window for Ram {
    fn set_segment(&mut self, segment: u8, listing: Option<Listing>) -> Result<(), Fault> {
        let entry = &mut self.state.borrow_mut().segments[usize::from(segment)];
        *entry = listing.map_or((entry.0, false), |listing| (listing.generation, true));
        Ok(())
    }
}
