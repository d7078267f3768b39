//! A rank's *panel*: the part of its arena that says what it is doing, for `hydrant top` and `why`.
//!
//! It is only for show, so nothing orders its words: a reader may find one a moment behind another.

mod sample;
mod waits;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hydrant_core::Rank;
use hydrant_core::shared::{Readings, Region, Slate, Word};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use self::sample::{Sample, SampleError, arenas_of};
use self::waits::Waits;
pub use self::waits::{Posting, Wait, Whom};

const MAGIC: [u8; 4] = *b"HYPN";
/// It also stands for the layouts of the mailboxes and the endpoint, which a reader looks into.
const VERSION: u32 = 1;
/// How many handlers of each class have a count.
pub const HANDLERS: usize = 256;

/// A total that has one writer at a time.
#[repr(transparent)]
pub struct Count(AtomicU64);

/// Whose panel it is. The first two fields stay the same in every version.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Label {
    magic: [u8; 4],
    version: u32,
    /// The job's random name, which is no secret.
    pub job: u64,
    pub process: u32,
    pub rank: Rank,
    pub ranks: u32,
    /// How many of them are on this host.
    pub ranks_here: u32,
    /// The link and the placement as options name them, padded with zeroes.
    pub link: [u8; 8],
    pub placement: [u8; 8],
    /// That of the arena's [`Layout`](crate::Layout).
    payload: u32,
    has_endpoint: u32,
}

/// All of it but an inline core's readings is written by the rank's own calls.
#[repr(C)]
pub struct Panel {
    label: [Word; 16],
    /// The program's polls.
    pub polls: Count,
    /// The collective calls on the whole job that it has begun.
    pub world_calls: Count,
    /// Messages sent, by class.
    pub sent: [Count; 2],
    readings: [Word; Readings::BYTES / 4],
    /// What its threads have long been waiting for.
    pub waits: Waits,
    /// Messages handled, by class and handler.
    pub handled: [[Count; HANDLERS]; 2],
}

impl Count {
    /// Returns the new total.
    #[inline(always)]
    pub fn add(&self, more: u64) -> u64 {
        let total = self.get().wrapping_add(more);
        self.0.store(total, Relaxed);
        total
    }

    /// The total so far.
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Label {
    /// A link's or a placement's name, as a label has it.
    pub fn word(text: &str) -> [u8; 8] {
        std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
    }

    /// Whether the rank's core is in an engine or a card.
    pub fn is_offloaded(&self) -> bool {
        self.has_endpoint != 0
    }
}

impl Panel {
    /// `region` is a panel's place in an arena.
    pub(crate) fn of(region: Region<'_>) -> &Self {
        assert!(region.size() >= size_of::<Self>());
        // SAFETY: it is aligned, long enough, and all atomics, which any bytes are.
        unsafe { &*region.as_ptr().cast() }
    }

    /// Readers pass it over until then.
    pub(crate) fn show(&self, label: Label, payload: usize, has_endpoint: bool) {
        let (payload, has_endpoint) = (payload as u32, has_endpoint.into());
        let label = Label { version: VERSION, payload, has_endpoint, ..label };
        Slate::new(&self.label).store(&label);
        Slate::new(&self.label).store(&Label { magic: MAGIC, ..label });
    }

    /// Where an inline core shows itself. Any other does so in its endpoint.
    pub(crate) fn readings(&self) -> Readings<'_> {
        Readings::new(&self.readings)
    }
}

/// The text before the padding, on one line whatever was written.
pub fn text_of(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
    text.replace(char::is_control, " ")
}
