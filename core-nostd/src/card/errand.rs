//! What a card cannot do through its window, and has its agent do.

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::shared::Listing;
use crate::{Address, Atomic, Fault, Grid, Window};

/// A call of [`Window`]. A length is in bytes, and bytes pass through the start of the hatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Errand {
    SetSegment(u8, Option<Listing>),
    Read(Address, u64),
    Write(Address, u64),
    /// With the number of the first piece.
    Gather(Address, u64, Grid, u64),
    Scatter(Address, u64, Grid, u64),
    /// From the first address to the last.
    Copy(Address, u64, Address),
    Atomic(Address, Atomic),
    Pin(Address, u64),
    Unpin(Address, u64),
}

/// An errand on a console.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Form {
    kind: u64,
    at: [u64; 2],
    len: u64,
    rest: [u8; 64],
}

/// Its outcome: what an atomic found, or a fault.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Answer {
    value: u64,
    fault: u64,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Pieces(Grid, u64);

impl Errand {
    /// It on a console.
    pub fn form(&self) -> Form {
        let fill = |kind: u64, at: Address, len: u64, rest: &[u8]| {
            let mut form = Form { kind, at: at.to_words(), len, ..Form::new_zeroed() };
            form.rest[..rest.len()].copy_from_slice(rest);
            form
        };
        match *self {
            Self::SetSegment(segment, listing) => {
                let words = listing.map(Listing::to_words).unwrap_or_default();
                fill(0, Address::default(), segment.into(), words.as_bytes())
            }
            Self::Read(at, len) => fill(1, at, len, &[]),
            Self::Write(at, len) => fill(2, at, len, &[]),
            Self::Gather(at, len, grid, first) => fill(3, at, len, Pieces(grid, first).as_bytes()),
            Self::Scatter(at, len, grid, first) => fill(4, at, len, Pieces(grid, first).as_bytes()),
            Self::Copy(from, len, to) => fill(5, from, len, to.to_words().as_bytes()),
            Self::Atomic(at, op) => fill(6, at, 0, op.encode(&mut [0; _])),
            Self::Pin(at, len) => fill(7, at, len, &[]),
            Self::Unpin(at, len) => fill(8, at, len, &[]),
        }
    }

    fn run(self, window: &mut impl Window, hatch: &mut [u8]) -> Result<u64, Fault> {
        let part = |len: u64| usize::try_from(len).ok().and_then(|len| { hatch }.get_mut(..len));
        let part = |len: u64| part(len).ok_or(Fault::TooLarge);
        match self {
            Self::SetSegment(segment, _) if u16::from(segment) == Address::BOARD => {
                Err(Fault::NoSegment)
            }
            Self::SetSegment(segment, listing) => window.set_segment(segment, listing),
            Self::Read(at, len) => window.read(at, part(len)?),
            Self::Write(at, len) => window.write(at, part(len)?),
            Self::Gather(at, len, grid, first) => window.gather(at, &grid, first, part(len)?),
            Self::Scatter(at, len, grid, first) => window.scatter(at, &grid, first, part(len)?),
            Self::Copy(from, len, to) => window.copy(from, to, len),
            Self::Atomic(at, op) => return window.atomic(at, op),
            Self::Pin(at, len) => window.pin(at, len),
            Self::Unpin(at, len) => {
                window.unpin(at, len);
                Ok(())
            }
        }
        .map(|()| 0)
    }
}

impl Form {
    /// The errand, if it is one.
    pub fn read(&self) -> Option<Errand> {
        fn front<T: FromBytes>(bytes: &[u8]) -> Option<T> {
            T::read_from_prefix(bytes).ok().map(|(value, _)| value)
        }
        let (at, len, rest) = (Address::from_words(self.at), self.len, &self.rest[..]);
        let Pieces(grid, first) = front(rest)?;
        Some(match self.kind {
            0 => Errand::SetSegment(len.try_into().ok()?, Listing::from_words(front(rest)?)),
            1 => Errand::Read(at, len),
            2 => Errand::Write(at, len),
            3 => Errand::Gather(at, len, grid, first),
            4 => Errand::Scatter(at, len, grid, first),
            5 => Errand::Copy(at, len, Address::from_words(front(rest)?)),
            6 => Errand::Atomic(at, Atomic::decode(rest)?),
            7 => Errand::Pin(at, len),
            8 => Errand::Unpin(at, len),
            _ => return None,
        })
    }

    /// For the agent: carries it out.
    pub fn answer(&self, window: &mut impl Window, hatch: &mut [u8]) -> Answer {
        match self.read().ok_or(Fault::Malformed).and_then(|errand| errand.run(window, hatch)) {
            Ok(value) => Answer { value, fault: 0 },
            Err(fault) => Answer { value: 0, fault: fault as u64 },
        }
    }

    /// What a trace keeps of it.
    pub fn happening(&self) -> super::Happening {
        match self.kind {
            0 => super::Happening::Segment { id: self.len as u8 },
            _ => super::Happening::Errand { bytes: self.len.try_into().unwrap_or(u32::MAX) },
        }
    }
}

impl Answer {
    /// It as a result.
    pub fn outcome(self) -> Result<u64, Fault> {
        if self.fault == 0 { Ok(self.value) } else { Err(Fault::from_code(self.fault as u8)) }
    }
}
