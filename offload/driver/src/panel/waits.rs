//! The places on a panel where threads post what they are waiting for.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hydrant_core::Rank;
use hydrant_core::shared::{Slate, Word};
use rustix::time::{ClockId, clock_gettime};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::text_of;

/// The waits of any more threads go unposted.
const PLACES: usize = 32;

/// Who can end a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whom {
    /// The library cannot know.
    Anyone,
    /// This rank.
    Rank(Rank),
    /// The ranks that have begun fewer calls on the whole job.
    Laggards,
    /// Those that the rank's core is waiting for.
    Debtors,
}

/// A wait, as a reader finds it.
#[derive(Clone, Debug)]
pub struct Wait {
    /// The kernel's id of the thread.
    pub thread: u32,
    /// The time since it was posted.
    pub lasted: Duration,
    /// Words that follow "waits for".
    pub what: String,
    /// Who can end it.
    pub whom: Whom,
}

#[derive(Clone, Copy, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Note {
    what: [u8; 104],
    whom: [u32; 2],
    /// Zero while there is no note. It is written last.
    since: u64,
}

#[repr(C)]
struct Place {
    /// Zero while it is free.
    thread: Word,
    note: [Word; size_of::<Note>() / 4],
}

/// Each place belongs to the thread that has put its id there.
#[repr(transparent)]
pub struct Waits([Place; PLACES]);

/// Takes its wait down when dropped.
pub struct Posting<'a>(&'a Place);

fn uptime() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

impl Waits {
    /// Posts a wait of the calling thread, if there is a place. It keeps as much of `what` as fits.
    pub fn post(&self, what: impl Display, whom: Whom) -> Option<Posting<'_>> {
        let thread = crate::kernel_thread_id();
        let take = |it: &&Place| it.thread.compare_exchange(0, thread, Relaxed, Relaxed).is_ok();
        let place = self.0.iter().find(take)?;
        let whom = match whom {
            Whom::Anyone => [0, 0],
            Whom::Rank(rank) => [1, rank],
            Whom::Laggards => [2, 0],
            Whom::Debtors => [3, 0],
        };
        let mut note = Note { what: [0; _], whom, since: uptime().as_nanos() as u64 };
        let _ = write!(&mut note.what[..], "{what}");
        Slate::new(&place.note).store(&note);
        Some(Posting(place))
    }

    /// Those that stay the same while they are read, the longest first.
    pub(super) fn read(&self) -> Vec<Wait> {
        let look = |place: &Place| (place.thread.load(Relaxed), Slate::new(&place.note).load());
        let read = |place: &Place| {
            let first @ (thread, Note { what, whom, since }) = look(place);
            let whom = match whom {
                [1, rank] => Whom::Rank(rank),
                [2, _] => Whom::Laggards,
                [3, _] => Whom::Debtors,
                _ => Whom::Anyone,
            };
            let lasted = uptime().saturating_sub(Duration::from_nanos(since));
            let is_steady = thread != 0 && since != 0 && look(place) == first;
            is_steady.then(|| Wait { thread, lasted, what: text_of(&what), whom })
        };
        let mut waits = Vec::from_iter(self.0.iter().filter_map(read));
        waits.sort_by_key(|wait| std::cmp::Reverse(wait.lasted));
        waits
    }
}

impl Drop for Posting<'_> {
    #[cold]
    fn drop(&mut self) {
        self.0.note.iter().rev().take(2).for_each(|word| word.store(0, Relaxed));
        self.0.thread.store(0, Relaxed);
    }
}
