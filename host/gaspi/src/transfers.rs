//! Writes and reads.

use hydrant::{Cause, GlobalPtr, Notice, Rank};

use crate::directory::Remote;
use crate::job::{State, running};
use crate::queues::Group;
use crate::statistics::{Counter, count};
use crate::timeout::Timeout;
use crate::{Code, Status};

/// Up to here Hydrant copies a put's bytes into its command, which is the quickest way out.
const SMALL: usize = 512;

/// A transfer as a call gives it: each end is a segment id and an offset.
#[derive(Clone, Copy)]
pub struct Request {
    pub local: (u8, usize),
    pub peer: u16,
    pub remote: (u8, usize),
    pub len: usize,
}

/// One whose ends have been checked.
pub struct Transfer {
    local: GlobalPtr<u8>,
    peer: Rank,
    remote: Remote,
    len: usize,
}

/// `len` bytes at `offset` of a segment. An offset that is outside it gives `outside`.
#[inline(always)]
pub fn inside(
    start: GlobalPtr<u8>,
    offset: usize,
    len: usize,
    outside: Code,
) -> Result<GlobalPtr<u8>, Code> {
    outside.unless(offset < start.remaining())?;
    Code::INV_COMMSIZE.unless(len <= start.remaining() - offset)?;
    Ok(start + offset)
}

impl State {
    #[inline(always)]
    pub fn check(&self, Request { local, peer, remote, len }: Request) -> Result<Transfer, Code> {
        let local = inside(self.local(local.0)?, local.1, len, Code::INV_LOC_OFF)?;
        let remote = match self.remote(peer, remote.0)? {
            Some(start) => Some(inside(start, remote.1, len, Code::INV_REM_OFF)?),
            None => None,
        };
        Code::INV_COMMSIZE.unless(len as u64 <= self.config.transfer_size_max)?;
        Ok(Transfer { local, peer: peer.into(), remote, len })
    }

    /// Whether this thread can do a copy itself that would otherwise go through the core.
    #[inline(always)]
    fn is_at_hand(&self, local: GlobalPtr<u8>, remote: GlobalPtr<u8>, len: usize) -> bool {
        self.segments.is_bound(local) && matches!(self.job.mapping(remote, len), Ok(Some(_)))
    }

    #[inline(always)]
    pub fn write(
        &self,
        group: &Group,
        &Transfer { local, peer, remote, len }: &Transfer,
        notice: Option<Notice>,
    ) -> hydrant::Result<()> {
        let Some(remote) = remote else { return self.write_to_gone(peer) };
        let started = if len <= SMALL || self.is_at_hand(local, remote, len) {
            // SAFETY: the range is in a segment, and is copied before either call returns.
            let data = unsafe { std::slice::from_raw_parts(self.segments.address(local), len) };
            match notice {
                Some(notice) => group.put_notify(remote, data, notice),
                None => group.put(remote, data),
            }
        } else {
            match notice {
                Some(notice) => group.copy_notify(local, remote, len, notice),
                None => group.copy(local, remote, len),
            }
        };
        started
            .or_else(|error| self.excuse(peer, error))
            .map(|()| self.by_rank.count_write(peer, len))
    }

    #[inline(always)]
    pub fn read(
        &self,
        group: &hydrant::Group<'_, 'static>,
        &Transfer { local, peer, remote, len }: &Transfer,
        notice: Option<Notice>,
    ) -> hydrant::Result<()> {
        let Some(remote) = remote else { return Err(Cause::Left { rank: peer }.into()) };
        let started = if self.is_at_hand(local, remote, len) && peer != self.job.rank() {
            // SAFETY: the range is in a segment, and is filled before either call returns.
            let into = unsafe { std::slice::from_raw_parts_mut(self.segments.address(local), len) };
            match notice {
                Some(notice) => group.get_notify(remote, into, notice),
                None => group.get(remote, into),
            }
        } else {
            match notice {
                Some(notice) => group.copy_notify(remote, local, len, notice),
                None => group.copy(remote, local, len),
            }
        };
        started.map(|()| self.by_rank.count_read(peer, len))
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_write(
    local: u8,
    local_offset: usize,
    peer: u16,
    remote: u8,
    remote_offset: usize,
    len: usize,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        let (state, local, remote) = (running()?, (local, local_offset), (remote, remote_offset));
        let transfer = state.check(Request { local, peer, remote, len })?;
        state.queues.get(queue)?.post(1, |group| state.write(group, &transfer, None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_write_notify(
    local: u8,
    local_offset: usize,
    peer: u16,
    remote: u8,
    remote_offset: usize,
    len: usize,
    id: u32,
    value: u32,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        let (state, local, remote) = (running()?, (local, local_offset), (remote, remote_offset));
        let transfer = state.check(Request { local, peer, remote, len })?;
        let (queue, notice) = (state.queues.get(queue)?, state.slots.notice(remote.0, id, value)?);
        queue.post(1, |group| state.write(group, &transfer, Some(notice)))?;
        count(Counter::Notifications, 1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_read(
    local: u8,
    local_offset: usize,
    peer: u16,
    remote: u8,
    remote_offset: usize,
    len: usize,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        let (state, local, remote) = (running()?, (local, local_offset), (remote, remote_offset));
        let transfer = state.check(Request { local, peer, remote, len })?;
        state.queues.get(queue)?.post(1, |group| state.read(group, &transfer, None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_read_notify(
    local: u8,
    local_offset: usize,
    peer: u16,
    remote: u8,
    remote_offset: usize,
    len: usize,
    id: u32,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        let (state, local, remote) = (running()?, (local, local_offset), (remote, remote_offset));
        let transfer = state.check(Request { local, peer, remote, len })?;
        let (queue, notice) = (state.queues.get(queue)?, state.slots.notice(local.0, id, 1)?);
        queue.post(1, |group| state.read(group, &transfer, Some(notice)))?;
        count(Counter::Notifications, 1);
        Ok(())
    })
}
