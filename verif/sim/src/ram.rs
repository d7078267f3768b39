//! A rank's memory, which lets the core touch only what a running operation has claimed.
//!
//! Claims take the lowest free address, so a place is used again at once, and a late duplicate
//! lands either in a newer claim or in none.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use hydrant_core::{Address, Atomic, Fault, Memory, Rank, Window};

use crate::random::{MOST_BYTES, NOISE};

/// The segment that puts write. Like private memory, it has bytes only where they are claimed.
pub const OPEN: u8 = 0;
/// The segment that gets read, which is different on each rank and never changes.
pub const CONSTANT: u8 = 1;
/// The segment of the words that atomics change.
pub const ATOMIC: u8 = 2;
pub const WORDS: usize = 3;

/// Claims start above 2³², so that a truncated offset shows.
const FIRST_CLAIM: u64 = 5 << 32;

/// A handle that the core and the checks share.
#[derive(Clone)]
pub struct Ram {
    rank: Rank,
    state: Rc<RefCell<State>>,
}

#[derive(Default)]
struct State {
    claims: BTreeMap<(u8, u64), Claim>,
    words: [u64; WORDS],
    atomics: u64,
    writes: u64,
}

struct Claim {
    bytes: Vec<u8>,
    /// How many bytes the core has yet to write.
    unwritten: usize,
}

pub fn segment_size(segment: u8) -> Result<u64, Fault> {
    match segment {
        OPEN | Address::PRIVATE => Ok(1 << 40),
        CONSTANT => Ok(MOST_BYTES as u64),
        ATOMIC => Ok(8 * WORDS as u64),
        _ => Err(Fault::NoSegment),
    }
}

impl Ram {
    pub fn new(rank: Rank) -> Self {
        Self { rank, state: Rc::default() }
    }

    pub fn constant(&self) -> &'static [u8] {
        &NOISE[self.rank as usize..][..MOST_BYTES]
    }

    /// Room for the core to write `len` bytes, each of them once.
    pub fn claim_sink(&self, segment: u8, len: usize) -> Address {
        self.claim(segment, Claim { bytes: vec![0; len], unwritten: len })
    }

    /// Bytes that the core may read.
    pub fn claim_source(&self, segment: u8, bytes: &[u8]) -> Address {
        self.claim(segment, Claim { bytes: bytes.into(), unwritten: 0 })
    }

    fn claim(&self, segment: u8, claim: Claim) -> Address {
        let claims = &mut self.state.borrow_mut().claims;
        let mut offset = FIRST_CLAIM;
        for (&(_, start), other) in claims.range((segment, 0)..=(segment, u64::MAX)) {
            if offset + (claim.bytes.len() as u64) < start {
                break;
            }
            offset = start + other.bytes.len() as u64 + 1;
        }
        claims.insert((segment, offset), claim);
        Address { segment, offset }
    }

    /// Ends a claim, and gives its bytes if all of them are there.
    pub fn release(&self, at: Address) -> Option<Vec<u8>> {
        let claim = self.state.borrow_mut().claims.remove(&(at.segment, at.offset));
        claim.filter(|claim| claim.unwritten == 0).map(|claim| claim.bytes)
    }

    pub fn word(&self, index: usize) -> u64 {
        self.state.borrow().words[index]
    }

    /// How many atomics have been carried out.
    pub fn atomics(&self) -> u64 {
        self.state.borrow().atomics
    }

    /// How many writes there have been.
    pub fn writes(&self) -> u64 {
        self.state.borrow().writes
    }

    /// Shows `each` the claim that holds the range, and where in it the range starts.
    fn claimed(&self, verb: &str, at: Address, len: usize, each: impl FnOnce(&mut Claim, usize)) {
        let claims = &mut self.state.borrow_mut().claims;
        let before = claims.range_mut((at.segment, 0)..=(at.segment, at.offset)).next_back();
        match before.map(|(&(_, start), claim)| ((at.offset - start) as usize, claim)) {
            Some((start, claim)) if start + len <= claim.bytes.len() => each(claim, start),
            _ => panic!("rank {} {verb} {len} bytes at {at:?} for no running operation", self.rank),
        }
    }
}

impl Memory for Ram {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        at.within(len, segment_size(at.segment)?)
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        let len = into.len();
        self.check(at, len as u64)?;
        if at.segment == CONSTANT {
            into.copy_from_slice(&self.constant()[at.offset as usize..][..len]);
        } else {
            self.claimed("read", at, len, |claim, start| {
                into.copy_from_slice(&claim.bytes[start..][..len]);
            });
        }
        Ok(())
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        self.check(at, from.len() as u64)?;
        self.claimed("wrote", at, from.len(), |claim, start| {
            assert!(from.len() <= claim.unwritten, "rank {} wrote {at:?} again", self.rank);
            claim.unwritten -= from.len();
            claim.bytes[start..][..from.len()].copy_from_slice(from);
        });
        self.state.borrow_mut().writes += 1;
        Ok(())
    }

    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        self.check(at, 8)?;
        if !at.offset.is_multiple_of(8) {
            return Err(Fault::Misaligned);
        }
        assert_eq!(at.segment, ATOMIC, "rank {} ran an atomic in the wrong segment", self.rank);
        let state = &mut *self.state.borrow_mut();
        state.atomics += 1;
        let word = &mut state.words[at.offset as usize / 8];
        Ok(std::mem::replace(word, after(op, *word)))
    }
}

impl Window for Ram {
    /// Its segments are there from the start.
    fn attach(&mut self, _: Address, _: u64) -> Result<(), Fault> {
        Err(Fault::Unmappable)
    }
}

/// What `op` makes of a word.
pub fn after(op: Atomic, word: u64) -> u64 {
    match op {
        Atomic::FetchAdd(addend) => word.wrapping_add(addend),
        Atomic::CompareSwap { expected, new } if word == expected => new,
        Atomic::CompareSwap { .. } => word,
    }
}
