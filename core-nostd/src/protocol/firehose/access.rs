//! An operation on paged memory, from when it is posted until it has let go of its buckets.
//!
//! It goes a part at a time. A part takes this rank's buckets, then its firehoses, each all or
//! none and in the order of posting; so whoever holds firehoses needs nothing more to finish.

use core::ops::Range;

use super::Firehose;
use super::buckets::{Holder, State};
use super::cache::{Key, key_of, keys_of};
use super::failures::Failures;
use crate::protocol::{Core, Declined, Operation, Queued};
use crate::shared::command::COPY_LIMIT;
use crate::table::{Id, List, NONE};
use crate::{Address, Atomic, Fault, Memory, Micros, Rank};

/// A part is posted under this tag plus its access's id.
pub(in crate::protocol) const INTERNAL: u32 = 0xffff_0000;
/// How long a release waits for a move to join.
const RELEASE_DELAY: Micros = 100;

/// The most buckets of one part, out of `count`, so that the next can be readied meanwhile.
pub(super) fn window(count: u16) -> u16 {
    (count / 2).clamp(2, 128)
}

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Copy,
    Put,
    Get,
    Atomic(Atomic),
    Notify { slot: u32, value: u32 },
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub verb: Verb,
    pub peer: Rank,
    pub tag: u32,
    /// Where the rest of it is. There is no local end once nobody wants a result.
    pub remote: Address,
    pub local: Option<Address>,
    pub len: u64,
    /// The bytes of the current part, or zero before that has been chosen.
    pub part: u64,
    pub is_flying: bool,
    /// As the core did when it was posted.
    pub expects_release: bool,
    pub fault: Option<Fault>,
}

impl Access {
    pub const FREE: Self = Self {
        verb: Verb::Copy,
        peer: 0,
        tag: 0,
        remote: Address::board(0),
        local: None,
        len: 0,
        part: 0,
        is_flying: false,
        expects_release: true,
        fault: None,
    };

    #[inline(always)]
    pub fn keys(&self, end: Option<Address>, bucket: u8) -> Range<Key> {
        end.filter(|at| at.is_paged()).map_or(0..0, |at| keys_of(at, self.part, bucket))
    }
}

/// The accesses to one peer.
#[derive(Clone, Copy)]
pub(super) struct Pipe {
    /// Those that have no firehoses yet, and those that wait for a move or for room.
    pub queued: List,
    pub holding: List,
    /// The copied put that went with the move that is under way.
    pub rider: Id,
    /// How many it has, and how many of those are not queued.
    pub held: u16,
    pub started: u16,
    /// The references that they have to this rank's buckets.
    pub local: u16,
    pub failures: Failures,
    pub is_busy: bool,
}

impl Pipe {
    pub const EMPTY: Self = Self {
        queued: List::EMPTY,
        holding: List::EMPTY,
        rider: NONE,
        held: 0,
        started: 0,
        local: 0,
        failures: Failures::NONE,
        is_busy: false,
    };
}

/// Whether an operation may have to go through the Firehose.
#[inline(always)]
pub(in crate::protocol) fn concerns(operation: &Operation) -> bool {
    match *operation {
        Operation::PutCopy { to, data } => to.is_paged() && !data.is_empty(),
        Operation::Put { to, from, len } | Operation::Get { into: to, from, len } => {
            (to.is_paged() || from.is_paged()) && len > 0
        }
        Operation::PutStrided { to, from, .. }
        | Operation::GetStrided { into: to, from, .. }
        | Operation::Fetch { at: from, into: to, .. } => to.is_paged() || from.is_paged(),
        Operation::Update { at, .. } => at.is_paged(),
        Operation::Notify { .. } => true,
        Operation::Call { .. } => false,
    }
}

impl Firehose<'_> {
    pub fn submit(
        &mut self,
        core: &mut Core,
        peer: Rank,
        operation: Operation,
        tag: u32,
        memory: &impl Memory,
    ) -> Result<Queued, Declined> {
        let pipe = self.pipes.get_mut(peer as usize).ok_or(Fault::UnknownRank)?;
        let (verb, remote, local, len) = match operation {
            Operation::PutCopy { data, .. } if data.len() > COPY_LIMIT => {
                return Err(Fault::TooLarge.into());
            }
            Operation::PutCopy { to, data } => (Verb::Copy, to, None, data.len() as u64),
            Operation::Put { to, from, len } => (Verb::Put, to, Some(from), len),
            Operation::Get { from, into, len } => (Verb::Get, from, Some(into), len),
            Operation::Fetch { at, op, into } => {
                (Verb::Atomic(op), at, Some(into), op.width() as u64)
            }
            Operation::Update { at, op } => (Verb::Atomic(op), at, None, op.width() as u64),
            Operation::Notify { slot, value, guard } if pipe.held > 0 => {
                (Verb::Notify { slot, value }, guard, None, 0)
            }
            Operation::Notify { .. } => return core.post(peer, operation, tag, memory),
            // The pieces of a grid can lie in any number of buckets, so the host posts them one by one.
            _ => return Err(Fault::Malformed.into()),
        };
        remote.public().and(remote.within(len, Address::REACH))?;
        local.map(|at| memory.check(at, len)).transpose()?;
        let id = self
            .budget
            .admits(pipe.held)
            .then(|| self.accesses.take())
            .flatten()
            .ok_or(Declined::Busy)?;
        if pipe.held == 0 {
            pipe.failures = Failures::NONE;
        }
        self.budget.take(&mut pipe.held);
        let expects_release = core.expects_release;
        self.accesses[id] =
            Access { verb, peer, tag, remote, local, len, expects_release, ..Access::FREE };
        if let Operation::PutCopy { data, .. } = operation {
            self.copies[usize::from(id)][..data.len()].copy_from_slice(data);
        }
        if self.launch_if_hit(core, id, memory) {
            return Ok(Queued::Fresh);
        }
        self.accesses.push(&mut self.pipes[peer as usize].queued, id);
        // Pinning has to wait for a poll, which can change the memory.
        self.stirred |= local.is_some_and(Address::is_paged);
        if self.advance(core, peer, memory) {
            self.busy.insert(peer, &mut self.pipes[peer as usize].is_busy);
        }
        Ok(Queued::Fresh)
    }

    /// The commonest access needs one firehose, which is ready, and has none to wait behind.
    #[inline(always)]
    fn launch_if_hit(&mut self, core: &mut Core, id: Id, memory: &impl Memory) -> bool {
        let Access { peer, remote, local, len, .. } = self.accesses[id];
        let (pipe, bucket) = (&mut self.pipes[peer as usize], self.pinning.bucket);
        let is_hit = remote.is_paged()
            && !local.is_some_and(Address::is_paged)
            && (1..=(1 << bucket) - remote.offset % (1 << bucket)).contains(&len)
            && pipe.queued.is_empty()
            && pipe.holding.is_empty()
            && self.hoses.acquire_ready(peer, key_of(remote, bucket));
        if is_hit {
            core.counters.firehose_hits += 1;
            (self.accesses[id].part, pipe.started) = (len, pipe.started + 1);
            self.launch(core, id, Some(Ok(())), memory);
            self.stir(peer);
        }
        is_hit
    }

    pub(super) fn advance_all(&mut self, core: &mut Core, memory: &mut impl Memory) {
        for index in (0..self.busy.len()).rev() {
            let peer = self.busy.at(index);
            let mut is_busy = self.advance(core, peer, memory);
            while self.take_local(peer, memory) {
                is_busy = self.advance(core, peer, memory);
            }
            if !is_busy {
                self.busy.remove(index, &mut self.pipes[peer as usize].is_busy);
            }
        }
        if core.now >= self.release_at {
            self.release_at = Micros::MAX;
        }
    }

    fn part_of(&self, access: &Access) -> u64 {
        let bucket = self.pinning.bucket;
        let room = |at: Option<Address>, window: u16| match at {
            Some(at) if at.is_paged() => (u64::from(window) << bucket) - at.offset % (1 << bucket),
            _ => u64::MAX,
        };
        let remote = room(Some(access.remote), window(self.hoses.per_peer));
        access.len.min(remote).min(room(access.local, self.local_window))
    }

    /// Gives the first queued access its buckets here, if it lacks them. Says whether it did.
    fn take_local(&mut self, peer: Rank, memory: &mut impl Memory) -> bool {
        let id = self.pipes[peer as usize].queued.head;
        let Some(&mut access) = self.accesses.get_mut(id).filter(|it| it.part == 0) else {
            return false;
        };
        let Some(local) = access.local.filter(|at| at.is_paged()) else { return false };
        let part = self.part_of(&access);
        let keys = keys_of(local, part, self.pinning.bucket);
        let (count, held) = ((keys.end - keys.start) as u16, self.pipes[peer as usize].local);
        // A peer whose host is away must not come to hold them all.
        if count > self.local_left || held >= self.local_left {
            return false;
        }
        let is_open = self.is_open(local);
        let mut refer =
            |key: &Key| is_open && self.buckets.refer(*key, Holder::Local, memory).is_some();
        let taken = keys.start..keys.clone().find(|key| !refer(key)).unwrap_or(keys.end);
        if taken == keys {
            (self.local_left, self.accesses[id].part) = (self.local_left - count, part);
            self.pipes[peer as usize].local += count;
        } else {
            self.release_local(taken);
            self.accesses.pop(&mut self.pipes[peer as usize].queued);
            self.accesses[id].fault =
                Some(if is_open { Fault::Unpinnable } else { Fault::NoSegment });
            self.accesses.push(&mut self.pipes[peer as usize].holding, id);
            self.pipes[peer as usize].started += 1;
        }
        self.buckets.settle(memory);
        true
    }

    pub(super) fn release_local(&mut self, keys: Range<Key>) {
        for key in keys {
            self.buckets
                .find(key)
                .into_iter()
                .for_each(|id| self.buckets.release(id, Holder::Local));
        }
    }

    /// Starts what can be started, and says whether anything is left to do.
    #[inline]
    fn advance(&mut self, core: &mut Core, peer: Rank, memory: &impl Memory) -> bool {
        let pipe = &mut self.pipes[peer as usize];
        let mut holding = core::mem::replace(&mut pipe.holding, List::EMPTY);
        while let Some(id) = self.accesses.pop(&mut holding) {
            self.launch(core, id, self.readiness(id), memory);
        }
        while self.admit(core, peer, memory) {}
        let pipe = &self.pipes[peer as usize];
        let is_waited_for = !pipe.holding.is_empty() || !pipe.queued.is_empty();
        if self.hoses.has_due(peer) && !self.hoses.is_moving(peer) {
            if is_waited_for || core.now >= self.release_at {
                self.send_move(core, peer);
            } else {
                self.release_at = self.release_at.min(core.now + RELEASE_DELAY);
            }
        }
        is_waited_for || self.hoses.has_due(peer)
    }

    /// Gives the first queued access its firehoses, and says whether it could.
    #[inline]
    fn admit(&mut self, core: &mut Core, peer: Rank, memory: &impl Memory) -> bool {
        let id = self.pipes[peer as usize].queued.head;
        let Some(&mut mut access) = self.accesses.get_mut(id) else { return false };
        if let Verb::Notify { slot, value } = access.verb {
            return self.notify(
                core,
                id,
                Operation::Notify { slot, value, guard: access.remote },
                memory,
            );
        }
        let is_local_paged = access.local.is_some_and(Address::is_paged);
        if !is_local_paged {
            access.part = self.part_of(&access);
        } else if access.part == 0 {
            return false;
        }
        let keys = access.keys(Some(access.remote), self.pinning.bucket);
        let Some(is_hit) = self.hoses.acquire(peer, keys) else { return false };
        core.counters.firehose_hits += u64::from(is_hit && access.remote.is_paged());
        let pipe = &mut self.pipes[peer as usize];
        self.accesses.pop(&mut pipe.queued);
        (self.accesses[id].part, pipe.started) = (access.part, pipe.started + 1);
        let readiness = if is_hit && !is_local_paged { Some(Ok(())) } else { self.readiness(id) };
        self.launch(core, id, readiness, memory);
        true
    }

    /// A notification waits for every earlier access, since any of them may have to be repeated.
    fn notify(&mut self, core: &mut Core, id: Id, notify: Operation, memory: &impl Memory) -> bool {
        let Access { peer, tag, remote, .. } = self.accesses[id];
        let pipe = &mut self.pipes[peer as usize];
        let outcome = match pipe.failures.of(remote) {
            _ if pipe.started > 0 => Err(Declined::Busy),
            Some(fault) => Err(fault.into()),
            None => core.post(peer, notify, tag, memory),
        };
        match outcome {
            Err(Declined::Busy) => return false,
            Err(Declined::Invalid(fault)) => core.tallies.finish(tag, Err(fault), peer),
            Ok(_) => {}
        }
        pipe.failures.forget(remote);
        self.accesses.pop(&mut pipe.queued);
        self.accesses.give(id);
        self.budget.give(&mut pipe.held);
        true
    }

    /// Whether the buckets at both ends of an access's part are pinned, once that is known.
    fn readiness(&self, id: Id) -> Option<Result<(), Fault>> {
        let (access, bucket) = (&self.accesses[id], self.pinning.bucket);
        if let Some(fault) = access.fault {
            return Some(Err(fault));
        }
        let mut outcome =
            self.hoses.readiness(access.peer, access.keys(Some(access.remote), bucket))?;
        for id in access.keys(access.local, bucket).filter_map(|key| self.buckets.find(key)) {
            match self.buckets.state(id) {
                State::Wanted | State::Asked => return None,
                State::Unpinned(fault) => outcome = outcome.and(Err(fault)),
                State::Pinned => {}
            }
        }
        Some(outcome)
    }

    /// The first copied put that is waiting for a move, taken out of its list.
    pub(super) fn take_rider(&mut self, peer: Rank) -> Option<Id> {
        let holding = &mut self.pipes[peer as usize].holding;
        matches!(self.accesses.get_mut(holding.head)?.verb, Verb::Copy)
            .then(|| self.accesses.pop(holding))?
    }
}
