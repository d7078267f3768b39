//! Lists of writes and reads. One that is refused has posted nothing. One that times out may have
//! started its first elements, which its repeat copies again, but never its notification.

use hydrant::Notice;

use crate::job::{State, running};
use crate::queues::Group;
use crate::statistics::{Counter, count};
use crate::timeout::Timeout;
use crate::transfers::{Request, Transfer};
use crate::{Code, Status};

/// A call's parallel arrays, every element of which has been checked.
struct List<'a> {
    state: &'static State,
    peer: u16,
    segments: [&'a [u8]; 2],
    offsets: [&'a [usize]; 2],
    lens: &'a [usize],
}

impl List<'_> {
    /// # Safety
    ///
    /// Each array is null, or has `number` elements.
    unsafe fn new(
        number: u32,
        peer: u16,
        segments: [*const u8; 2],
        offsets: [*const usize; 2],
        lens: *const usize,
    ) -> Result<Self, Code> {
        let state = running()?;
        Code::INV_NUM.unless((1..=state.config.rw_list_elem_max).contains(&number))?;
        let is_null = segments.iter().any(|it| it.is_null())
            || offsets.iter().chain([&lens]).any(|it| it.is_null());
        Code::NULLPTR.unless(!is_null)?;
        // SAFETY: the caller's promise.
        let list = unsafe {
            Self {
                state,
                peer,
                segments: segments.map(|it| std::slice::from_raw_parts(it, number as usize)),
                offsets: offsets.map(|it| std::slice::from_raw_parts(it, number as usize)),
                lens: std::slice::from_raw_parts(lens, number as usize),
            }
        };
        (0..list.lens.len()).try_for_each(|index| list.transfer(index).map(drop))?;
        Ok(list)
    }

    fn transfer(&self, index: usize) -> Result<Transfer, Code> {
        let [local, remote] =
            [0, 1].map(|end| (self.segments[end][index], self.offsets[end][index]));
        self.state.check(Request { local, peer: self.peer, remote, len: self.lens[index] })
    }

    fn start_each(&self, start: impl Fn(&Transfer) -> hydrant::Result<()>) -> hydrant::Result<()> {
        // Only a segment that has just been deleted fails its second check.
        let again = |index| self.transfer(index).map_err(|_| hydrant::Cause::UnknownSegment);
        (0..self.lens.len()).try_for_each(|index| start(&again(index)?))
    }

    fn write(&self, queue: u8, notice: Option<Notice>) -> Status {
        self.post(queue, notice, |group| {
            self.start_each(|transfer| self.state.write(group, transfer, None))?;
            notice.map_or(Ok(()), |notice| self.state.notify(group, self.peer.into(), notice))
        })
    }

    fn read(&self, queue: u8, notice: Option<Notice>) -> Status {
        self.post(queue, notice, |group| {
            let Some(notice) = notice else {
                return self.start_each(|transfer| self.state.read(group, transfer, None));
            };
            let own = group.split()?;
            self.start_each(|transfer| self.state.read(&own, transfer, None))?;
            own.notify_when_done(notice)
        })
    }

    fn post(
        &self,
        queue: u8,
        notice: Option<Notice>,
        start: impl FnOnce(&Group) -> hydrant::Result<()>,
    ) -> Status {
        self.state.queues.get(queue)?.post(self.lens.len() as u32, start)?;
        count(Counter::Lists, 1);
        count(Counter::Notifications, notice.is_some().into());
        Ok(())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgaspi_write_list(
    number: u32,
    locals: *const u8,
    local_offsets: *const usize,
    peer: u16,
    remotes: *const u8,
    remote_offsets: *const usize,
    lens: *const usize,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        // SAFETY: the arrays have `number` elements.
        unsafe {
            List::new(number, peer, [locals, remotes], [local_offsets, remote_offsets], lens)
        }?
        .write(queue, None)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgaspi_read_list(
    number: u32,
    locals: *const u8,
    local_offsets: *const usize,
    peer: u16,
    remotes: *const u8,
    remote_offsets: *const usize,
    lens: *const usize,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        // SAFETY: the arrays have `number` elements.
        unsafe {
            List::new(number, peer, [locals, remotes], [local_offsets, remote_offsets], lens)
        }?
        .read(queue, None)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgaspi_write_list_notify(
    number: u32,
    locals: *const u8,
    local_offsets: *const usize,
    peer: u16,
    remotes: *const u8,
    remote_offsets: *const usize,
    lens: *const usize,
    segment: u8,
    id: u32,
    value: u32,
    queue: u8,
    timeout: Timeout,
) -> Status {
    timeout.to_start().limit(|| {
        let offsets = [local_offsets, remote_offsets];
        // SAFETY: the arrays have `number` elements.
        let list = unsafe { List::new(number, peer, [locals, remotes], offsets, lens) }?;
        list.state.remote(peer, segment)?;
        list.write(queue, Some(list.state.slots.notice(segment, id, value)?))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgaspi_read_list_notify(
    number: u32,
    locals: *const u8,
    local_offsets: *const usize,
    peer: u16,
    remotes: *const u8,
    remote_offsets: *const usize,
    lens: *const usize,
    segment: u8,
    id: u32,
    queue: u8,
    timeout: Timeout,
) -> Status {
    let offsets = [local_offsets, remote_offsets];
    // SAFETY: the arrays have `number` elements.
    let check = || unsafe { List::new(number, peer, [locals, remotes], offsets, lens) };
    let list = timeout.to_start().limit(check)?;
    list.state.local(segment)?;
    // With no limit, as the reads of a call that gave up could land after its repeat's notification.
    list.read(queue, Some(list.state.slots.notice(segment, id, 1)?))
}
