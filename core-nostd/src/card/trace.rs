//! The last things that a card did, which its host can read at any time.

use core::fmt;

use crate::shared::sync::{Acquire, Relaxed, Release, fence};
use crate::shared::{LINE, Slate, Word};
use crate::{Micros, Rank};

const SLOTS: usize = if cfg!(loom) { 2 } else { 128 };
const SLOT_WORDS: usize = 4;

/// Something that a card did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Happening {
    /// It began to serve its rank.
    Started,
    /// It sent a frame.
    Sent { to: Rank, bytes: u32 },
    /// It took a frame from its port.
    Received { bytes: u32 },
    /// Its rank made or deleted a segment.
    Segment { id: u8 },
    /// It had its agent pin memory, or reach some that is outside its window.
    Errand { bytes: u32 },
    /// It heard that a rank had died or left.
    Lost { rank: Rank },
}

/// An entry of a card's trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// Microseconds on the card's clock.
    pub at: Micros,
    /// What it did then.
    pub what: Happening,
}

/// A ring whose writer never waits. Its length is a power of two.
#[derive(Clone, Copy)]
pub struct TraceRing<'a> {
    written: &'a Word,
    slots: &'a [[Word; SLOT_WORDS]],
}

impl<'a> TraceRing<'a> {
    pub(super) const BYTES: usize = LINE + 4 * SLOT_WORDS * SLOTS;

    /// A line for its count, and then its slots.
    pub fn new(words: &'a [Word]) -> Self {
        Self { written: &words[0], slots: words[LINE / 4..].as_chunks().0 }
    }

    fn slot(&self, number: u32) -> Slate<'a, [u64; 2]> {
        Slate::new(&self.slots[number as usize & (self.slots.len() - 1)])
    }

    /// For the card.
    #[inline]
    pub fn record(&self, at: Micros, what: Happening) {
        let (kind, name, bytes): (u64, u32, u32) = match what {
            Happening::Started => (1, 0, 0),
            Happening::Sent { to, bytes } => (2, to, bytes),
            Happening::Received { bytes } => (3, 0, bytes),
            Happening::Segment { id } => (4, id.into(), 0),
            Happening::Errand { bytes } => (5, 0, bytes),
            Happening::Lost { rank } => (6, rank, 0),
        };
        let number = self.written.load(Relaxed);
        // A reader that sees any of the new words must also see that the old entry has gone.
        fence(Release);
        self.slot(number).store(&[at << 8 | kind, u64::from(name) << 32 | u64::from(bytes)]);
        self.written.store(number.wrapping_add(1), Release);
    }

    /// The entries that it still has whole, oldest first.
    pub fn read(self) -> impl Iterator<Item = Trace> + use<'a> {
        let (end, len) = (self.written.load(Acquire), self.slots.len() as u32);
        (1..len).rev().map(move |age| end.wrapping_sub(age)).filter_map(move |number| {
            let [head, body] = self.slot(number).load();
            fence(Acquire);
            let (name, bytes) = ((body >> 32) as u32, body as u32);
            let what = match head as u8 {
                _ if self.written.load(Relaxed).wrapping_sub(number) >= len => return None,
                1 => Happening::Started,
                2 => Happening::Sent { to: name, bytes },
                3 => Happening::Received { bytes },
                4 => Happening::Segment { id: name as u8 },
                5 => Happening::Errand { bytes },
                6 => Happening::Lost { rank: name },
                _ => return None,
            };
            Some(Trace { at: head >> 8, what })
        })
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:06} ", self.at / 1_000_000, self.at % 1_000_000)?;
        match self.what {
            Happening::Started => write!(f, "started"),
            Happening::Sent { to, bytes } => write!(f, "sent {bytes} bytes to rank {to}"),
            Happening::Received { bytes } => write!(f, "received {bytes} bytes"),
            Happening::Segment { id } => write!(f, "changed segment {id}"),
            Happening::Errand { bytes } => write!(f, "gave its agent an errand of {bytes} bytes"),
            Happening::Lost { rank } => write!(f, "lost rank {rank}"),
        }
    }
}
