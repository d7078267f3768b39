//! Links and deaths. Every pair of ranks is linked from the start, whatever the topology.

use std::sync::atomic::Ordering::Relaxed;

use hydrant::{Cause, Error, Group, Notice, Rank};

use crate::job::{State, running};
use crate::timeout::Timeout;
use crate::{Code, Status, give_all};

/// The farewell of a rank that leaves in order.
const LEAVING: u32 = 1;

/// That of one which fails after so many barriers.
fn failing_after(barriers: u32) -> u32 {
    1 << 31 | barriers
}

impl State {
    /// Neighbours can see this rank's segments go before they hear that it has left.
    pub fn announce_leaving(&self) -> hydrant::Result<()> {
        self.bid_farewell(self.neighbours(), LEAVING).map(drop)
    }

    /// News of this rank's death can overtake the last barrier that it passed.
    pub fn announce_failing(&self) -> hydrant::Result<()> {
        let job = self.job;
        let peers = (0..job.ranks()).filter(|&it| it != job.rank() && !job.is_dead(it));
        self.bid_farewell(peers, failing_after(self.barriers.load(Relaxed)))?.wait()
    }

    /// A peer that is lost needs none.
    fn bid_farewell(
        &self,
        peers: impl Iterator<Item = Rank>,
        value: u32,
    ) -> hydrant::Result<Group<'_, 'static>> {
        let (group, slot) = (self.job.group()?, self.slots.farewell(self.job.rank()));
        for peer in peers {
            let told = group.notify(peer, Notice { slot, value });
            told.or_else(|error| error.lost_rank().map(drop).ok_or(error))?;
        }
        Ok(group)
    }

    /// Whether a dead rank had passed the barrier that this one is in, and so all have entered it.
    #[cold]
    pub fn barrier_was_passed(&self) -> bool {
        let farewell = failing_after(self.barriers.load(Relaxed).wrapping_add(1));
        self.job.dead().any(|rank| self.job.peek_notice(self.slots.farewell(rank)) == farewell)
    }

    /// Whether `error` came of `peer`'s death or departure.
    pub fn is_gone(&self, peer: Rank, error: &Error) -> bool {
        let is_leaving = self.job.peek_notice(self.slots.farewell(peer)) == LEAVING;
        error.lost_rank() == Some(peer)
            || (*error.cause() == Cause::UnknownSegment && (is_leaving || self.job.is_dead(peer)))
    }

    /// What becomes of a write or a notification that has been refused.
    #[cold]
    pub fn excuse(&self, peer: Rank, error: Error) -> hydrant::Result<()> {
        if self.is_gone(peer, &error) { self.write_to_gone(peer) } else { Err(error) }
    }

    /// A write to a rank that has left in order counts as done.
    #[cold]
    pub fn write_to_gone(&self, rank: Rank) -> hydrant::Result<()> {
        if self.job.is_dead(rank) { Err(Cause::Dead { rank }.into()) } else { Ok(()) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_ping(peer: u16, _: Timeout) -> Status {
    let state = running()?;
    let peer = state.peer(peer)?;
    state.job.poll()?;
    Code::ERROR.unless(!state.job.is_dead(peer))
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_connect(peer: u16, timeout: Timeout) -> Status {
    pgaspi_proc_ping(peer, timeout)
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_disconnect(peer: u16, _: Timeout) -> Status {
    running()?.peer(peer).map(drop)
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_proc_kill(peer: u16, timeout: Timeout) -> Status {
    let state = running()?;
    let peer = state.peer(peer)?;
    Code::INV_RANK.unless(peer != state.job.rank())?;
    Ok(timeout.limit(|| state.job.kill(peer))?)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgaspi_state_vec_get(out: *mut u32) -> Status {
    let job = running()?.job;
    // SAFETY: the array has an entry for each rank.
    unsafe { give_all(out, (0..job.ranks()).map(|rank| job.is_dead(rank).into())) }
}
