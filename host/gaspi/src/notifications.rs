//! Notifications, and how a rank's slots are shared out.
//!
//! Each segment id has a row of them. After the last row, each other rank has one slot for each of
//! its segment ids, through which it registers, and one to say that it is leaving or failing.

use std::ops::Range;

use hydrant::{NOTICE_SLOTS, Notice, Rank};

use crate::job::{State, running};
use crate::queues::Group;
use crate::statistics::{Counter, count};
use crate::timeout::Timeout;
use crate::{Code, Out, Status, config, required};

const PER_RANK: u32 = 256;

pub struct Slots {
    usable: u32,
    /// No less than the default, so that ranks which lower theirs need not agree.
    stride: u32,
    rows_end: u32,
}

impl Slots {
    pub fn new(usable: u32, ranks: u32) -> Self {
        let stride = usable.max(config::DEFAULT.notification_num);
        Self { usable, stride, rows_end: NOTICE_SLOTS - ranks * PER_RANK }
    }

    /// How many segment ids have a row.
    pub fn segments(&self) -> u32 {
        self.rows_end / self.stride
    }

    #[inline(always)]
    fn range(&self, segment: u8, first: u32, count: u32) -> Result<Range<u32>, Code> {
        Code::INV_NOTIF_ID.unless(first < self.usable && count <= self.usable - first)?;
        let start = u32::from(segment) * self.stride + first;
        Ok(start..start + count)
    }

    #[inline(always)]
    pub fn notice(&self, segment: u8, id: u32, value: u32) -> Result<Notice, Code> {
        Code::INV_NOTIF_VAL.unless(value != 0)?;
        Ok(Notice { slot: self.range(segment, id, 1)?.start, value })
    }

    #[inline(always)]
    pub fn registration(&self, owner: Rank, segment: u8) -> u32 {
        self.rows_end + owner * PER_RANK + u32::from(segment)
    }

    /// No segment has this id.
    pub fn farewell(&self, rank: Rank) -> u32 {
        self.registration(rank, u8::MAX)
    }
}

impl State {
    #[inline(always)]
    pub fn notify(&self, group: &Group, peer: Rank, notice: Notice) -> hydrant::Result<()> {
        group.notify(peer, notice).or_else(|error| self.excuse(peer, error))
    }

    /// Clears what an earlier segment of this id has left.
    pub fn clear_slots(&self, segment: u8) -> Status {
        let mut rest = self.slots.range(segment, 0, self.slots.usable).unwrap_or(0..0);
        while !rest.is_empty()
            && let Some(Notice { slot, .. }) = self.job.test_notice(rest.clone())?
        {
            self.job.reset_notice(slot)?;
            rest.start = slot + 1;
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_notify(
    segment: u8,
    peer: u16,
    id: u32,
    value: u32,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        let state = running()?;
        state.remote(peer, segment)?;
        let (queue, notice) = (state.queues.get(queue)?, state.slots.notice(segment, id, value)?);
        queue.post(1, |group| state.notify(group, peer.into(), notice))?;
        count(Counter::Notifications, 1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_notify_waitsome(
    segment: u8,
    first: u32,
    number: u32,
    found: Out<u32>,
    timeout: Timeout,
) -> Status {
    let state = running()?;
    state.local(segment)?;
    let found = required(found)?;
    if number != 0 {
        let slots = state.slots.range(segment, first, number)?;
        let notice = timeout.limit(|| state.job.wait_notice(slots.clone()))?;
        found.write(first + (notice.slot - slots.start));
        count(Counter::NotificationWaits, 1);
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_notify_reset(segment: u8, id: u32, previous: Out<u32>) -> Status {
    let state = running()?;
    state.local(segment)?;
    let value = state.job.reset_notice(state.slots.range(segment, id, 1)?.start)?;
    if let Some(previous) = previous {
        previous.write(value);
    }
    Ok(())
}
