//! Passive messages.

use hydrant::{GlobalPtr, Rank, Sending};

use crate::job::{State, running};
use crate::statistics::{Counter, count};
use crate::timeout::Timeout;
use crate::transfers::inside;
use crate::unfinished::Unfinished;
use crate::{Code, Out, Status, required};

pub type Sends = Unfinished<(Rank, GlobalPtr<u8>, usize), Sending<'static>>;

impl State {
    fn passive_buffer(
        &self,
        segment: u8,
        offset: usize,
        len: usize,
    ) -> Result<GlobalPtr<u8>, Code> {
        let place = inside(self.local(segment)?, offset, len, Code::INV_LOC_OFF)?;
        let sizes = 1..=self.config.passive_transfer_size_max as usize;
        Code::INV_COMMSIZE.unless(sizes.contains(&len)).map(|()| place)
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_passive_send(
    segment: u8,
    offset: usize,
    peer: u16,
    len: usize,
    timeout: Timeout,
) -> Status {
    let state = running()?;
    let (place, peer) = (state.passive_buffer(segment, offset, len)?, state.peer(peer)?);
    // SAFETY: the range is in a segment, which the program leaves alone during the call.
    let bytes = unsafe { std::slice::from_raw_parts(state.segments.address(place), len) };
    let start = || state.job.start_send(peer, bytes);
    timeout.limit(|| state.sends.carry_on((peer, place, len), start, Sending::wait))?;
    count(Counter::PassiveSends, 1);
    count(Counter::PassiveBytesSent, len);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_passive_receive(
    segment: u8,
    offset: usize,
    sender: Out<u16>,
    capacity: usize,
    timeout: Timeout,
) -> Status {
    let state = running()?;
    let (place, sender) = (state.passive_buffer(segment, offset, capacity)?, required(sender)?);
    // SAFETY: the range is in a segment, which the program leaves alone during the call.
    let into = unsafe { std::slice::from_raw_parts_mut(state.segments.address(place), capacity) };
    let received = timeout.limit(|| state.job.receive(into))?;
    sender.write(received.source as u16);
    count(Counter::PassiveReceives, 1);
    count(Counter::PassiveBytesReceived, received.len);
    Ok(())
}

/// A send that timed out can still be received, but the next one is no longer its repeat.
#[unsafe(no_mangle)]
extern "C" fn pgaspi_passive_queue_purge(_: Timeout) -> Status {
    running().map(|state| state.sends.clear())
}
