//! What a core shows of itself to other processes.

use super::{LINE, Slate, Word};
use crate::{Counters, Outlook};

/// A copy of a core's counters that its host can read. One that is passing 2³² may be read torn.
pub type Published<'a> = Slate<'a, Counters>;

/// Its driver is the one writer.
#[derive(Clone, Copy)]
pub struct Readings<'a> {
    /// What it has done.
    pub counters: Published<'a>,
    /// What it has yet to do.
    pub outlook: Slate<'a, Outlook>,
}

const _: () = assert!(size_of::<Counters>() + size_of::<Outlook>() <= Readings::BYTES);

impl<'a> Readings<'a> {
    /// The memory that they take.
    pub const BYTES: usize = 2 * LINE;

    /// The counters are at the start of `words` and the outlook at the end, so that either can grow.
    pub fn new(words: &'a [Word]) -> Self {
        let outlook = &words[(Self::BYTES - size_of::<Outlook>()) / 4..];
        Self { counters: Slate::new(words), outlook: Slate::new(outlook) }
    }

    /// Both, as last stored.
    pub fn load(&self) -> (Counters, Outlook) {
        (self.counters.load(), self.outlook.load())
    }
}
