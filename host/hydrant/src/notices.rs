//! Waiting for notifications.

use std::ops::Range;

use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, Job, NOTICE_SLOTS, Result};

/// A notification: a value in one of a rank's slots, which are all zero to begin with.
///
/// A later one overwrites it. Whoever sees it also sees the writes that it was sent after.
///
/// ```
/// use hydrant::Notice;
///
/// # let job = hydrant::Job::join()?;
/// let inbox = job.attach::<u32>(2)?;
/// job.scope(|group| group.put_notify(inbox.at(0, 0), &[4, 2], Notice { slot: 5, value: 1 }))?;
///
/// let notice = job.wait_notice(0..8)?;
/// assert_eq!((notice.slot, job.reset_notice(notice.slot)?), (5, 1));
/// assert_eq!(inbox.to_vec(), [4, 2]);
/// # Ok::<(), hydrant::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Below [`NOTICE_SLOTS`].
    pub slot: u32,
    /// Never zero.
    pub value: u32,
}

#[inline]
pub(crate) fn check_notice(Notice { slot, value }: Notice) -> Result<()> {
    if slot < NOTICE_SLOTS && value != 0 {
        Ok(())
    } else {
        Err(Cause::BadNotice { slot, value }.into())
    }
}

#[inline]
pub(crate) fn check_slots(&Range { start, end }: &Range<u32>) -> Result<()> {
    if start < end && end <= NOTICE_SLOTS {
        Ok(())
    } else {
        Err(Cause::BadSlots { start, end }.into())
    }
}

impl Job {
    /// Waits until one of this rank's `slots` is set, and gives the first that is. It stays set.
    #[inline]
    pub fn wait_notice(&self, slots: Range<u32>) -> Result<Notice> {
        check_slots(&slots)?;
        self.flush()?;
        let (want, look) =
            (Want::Notice(slots.start, slots.end), || self.first_notice(slots.clone()));
        look().map_or_else(|| self.wait(want, Wake::Rung, || Ok(look())), Ok)
    }

    /// Polls once, and gives the first of this rank's `slots` that is set, if any is.
    pub fn test_notice(&self, slots: Range<u32>) -> Result<Option<Notice>> {
        check_slots(&slots)?;
        self.poll().map(|()| self.first_notice(slots))
    }

    /// What a slot holds, without polling. One that does not exist holds zero.
    #[inline]
    pub fn peek_notice(&self, slot: u32) -> u32 {
        let slots = slot.min(NOTICE_SLOTS)..slot.saturating_add(1).min(NOTICE_SLOTS);
        self.first_notice(slots).map_or(0, |notice| notice.value)
    }

    /// Clears a slot and returns what it held. If threads race for it, the others get zero.
    #[inline]
    pub fn reset_notice(&self, slot: u32) -> Result<u32> {
        check_slots(&(slot..slot.saturating_add(1)))?;
        match self.directory.board().reset(slot) {
            // A program may loop on this alone.
            0 => self.poll().map(|()| self.directory.board().reset(slot)),
            value => Ok(value),
        }
    }

    #[inline]
    pub(crate) fn first_notice(&self, slots: Range<u32>) -> Option<Notice> {
        self.directory.board().first_set(slots).map(|(slot, value)| Notice { slot, value })
    }
}
