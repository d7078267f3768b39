//! A job's timeline: what ranks record, and the file that the hub makes of it.

mod file;

use std::borrow::Cow;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use file::Timeline;

/// The most marks in a job's timeline, which its ranks share equally.
pub const MAX_MARKS: u32 = 4_000_000;
/// The most marks that are sent at once.
pub const BATCH: usize = 256;
/// The most bytes of one, whose name may be the label of an exchange.
pub(crate) const MARK_BYTES: usize = crate::message::MAX_LABEL + 64;

/// One thing that has happened on a rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// As [`now`] gives it.
    pub at: u64,
    /// The kernel's id of the thread.
    pub thread: u32,
    /// How it is drawn.
    pub shape: Shape,
    /// What it is called.
    pub name: Cow<'static, str>,
    /// The other rank, if there is one.
    pub peer: Option<u32>,
    /// How much data there is.
    pub bytes: Option<u64>,
}

/// How a mark is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// A moment.
    Instant,
    /// A thread begins something.
    Begin,
    /// It ends what it began last.
    End,
    /// Something starts to go on beside the threads, under this number.
    Start(u32),
    /// It finishes.
    Finish(u32),
    /// A quantity has this value.
    Level(u64),
}

/// Nanoseconds on the one clock that hosts agree on.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)
}
