//! One cache line that carries a conversation between two ranks, a small record at a time each way.
//!
//! With a ring for each direction a message moves a line twice: its writer takes the line from the
//! reader, who is polling it, and the reader takes it back. Here the line that has brought a request
//! is already where the reply is written.
//!
//! Each side writes one half: a stamp, and room for a record. That a record has been taken is said
//! with the next that goes the other way, so a sender that finds no room must have another way.

use super::sync::{Acquire, Relaxed, Release};
use super::{LINE, Region, Word};
use crate::message::Class;

const HALF: usize = 32;
/// The bits of a stamp. The first flips with each record sent, and the second with each taken.
const SENT: u32 = 1;
const TAKEN: u32 = 2;
const LISTENS: u32 = 4;
const REPLY: u32 = 8;

/// One side's end.
pub struct Shuttle<'a> {
    own: Region<'a>,
    theirs: Region<'a>,
    /// This side's stamp, which the other sees as of the last attempt to send.
    stamp: u32,
}

/// A copy of a record, since the next may come while its handler still runs.
#[derive(Default)]
#[repr(C, align(16))]
pub struct Parcel {
    /// Gives the body the alignment that it had in the line.
    before: [u8; Shuttle::BODY_AT],
    /// The record, and whatever lay behind it.
    pub body: [u8; Shuttle::ROOM],
}

fn stamp_of(half: Region<'_>) -> &Word {
    // SAFETY: a half starts with it.
    unsafe { half.word(0) }
}

impl<'a> Shuttle<'a> {
    /// The memory that one takes.
    pub const BYTES: usize = LINE;
    /// A body starts this many bytes past a 16-byte boundary.
    pub const BODY_AT: usize = 4;
    /// The most bytes in a body.
    pub const ROOM: usize = HALF - Self::BODY_AT;

    /// Tells the other side that it may send. From now on this one has to be polled.
    ///
    /// # Safety
    ///
    /// The region is used as this shuttle alone, which has one end that `is_first` and one that is not.
    pub unsafe fn open(mut region: Region<'a>, is_first: bool) -> Self {
        let (first, second) = (region.cut(HALF), region.cut(HALF));
        let (own, theirs) = if is_first { (first, second) } else { (second, first) };
        stamp_of(own).store(LISTENS, Relaxed);
        Self { own, theirs, stamp: LISTENS }
    }

    #[inline(always)]
    fn is_new(&self, theirs: u32) -> bool {
        (theirs & SENT != 0) != (self.stamp & TAKEN != 0)
    }

    /// Whether there is nothing to take.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.is_new(stamp_of(self.theirs).load(Relaxed))
    }

    /// Copies out the record that is waiting, if there is one and it is `wanted`.
    ///
    /// A parcel that was returned would be copied twice, and the second copy would stall on the first.
    #[inline(always)]
    pub fn take(
        &mut self,
        parcel: &mut Parcel,
        wanted: impl FnOnce(Class) -> bool,
    ) -> Option<Class> {
        let theirs = stamp_of(self.theirs).load(Acquire);
        let class = if theirs & REPLY == 0 { Class::Request } else { Class::Reply };
        if !self.is_new(theirs) || !wanted(class) {
            return None;
        }
        // SAFETY: the body is inside the half, and ours until our stamp says that it is taken.
        parcel.body.copy_from_slice(unsafe { self.theirs.bytes(Self::BODY_AT, Self::ROOM) });
        self.stamp ^= TAKEN;
        Some(class)
    }

    /// Sends a record of up to [`ROOM`](Self::ROOM) bytes that `fill` writes, if there is room.
    #[inline(always)]
    pub fn send(&mut self, class: Class, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let (own, theirs) = (stamp_of(self.own), stamp_of(self.theirs).load(Acquire));
        let is_free = theirs & LISTENS != 0 && (theirs & TAKEN != 0) == (self.stamp & SENT != 0);
        let sends = is_free && len <= Self::ROOM;
        if sends {
            // SAFETY: the body is inside the half, and the other side has taken the last.
            fill(unsafe { self.own.bytes_mut(Self::BODY_AT, len) });
            self.stamp =
                (self.stamp ^ SENT) & !REPLY | if class == Class::Reply { REPLY } else { 0 };
        }
        // After two records have crossed, each side would otherwise wait for the other's next.
        if sends || own.load(Relaxed) != self.stamp {
            own.store(self.stamp, Release);
        }
        sends
    }
}
