//! A part of an access that has its buckets: posting it, and what follows when it ends.

use super::Firehose;
use super::access::{Access, INTERNAL, Verb};
use crate::protocol::query::Wanted;
use crate::protocol::{Core, Declined, Operation};
use crate::table::Id;
use crate::wire::FETCH;
use crate::{Address, Fault, Memory, Rank};

impl Firehose<'_> {
    #[inline]
    pub(super) fn launch(
        &mut self,
        core: &mut Core,
        id: Id,
        readiness: Option<Result<(), Fault>>,
        memory: &impl Memory,
    ) {
        let Access { verb, peer, remote, local, part: len, .. } = self.accesses[id];
        let operation = match (verb, local) {
            (Verb::Put, Some(from)) => Operation::Put { to: remote, from, len },
            (Verb::Get, Some(into)) => Operation::Get { from: remote, into, len },
            (Verb::Atomic(op), Some(into)) => Operation::Fetch { at: remote, op, into },
            (Verb::Atomic(op), None) => Operation::Update { at: remote, op },
            (Verb::Copy, _) => Operation::PutCopy {
                to: remote,
                data: &self.copies[usize::from(id)][..len as usize],
            },
            _ => return self.end_part(core, id, Ok(())),
        };
        let tag = INTERNAL + u32::from(id);
        let posted = match (readiness, operation) {
            (None, _) => Err(Declined::Busy),
            (Some(Err(fault)), _) => Err(fault.into()),
            // A copy of a refused write can land once its bucket is pinned again. A query runs once.
            (_, Operation::Update { at, op }) => {
                let wanted = Wanted::new(tag, None, len);
                core.ask(peer, wanted, FETCH, at, op.encode(&mut [0; _]))
            }
            _ => {
                let own = self.accesses[id].expects_release;
                let outer = core::mem::replace(&mut core.expects_release, own);
                let posted = core.post(peer, operation, tag, memory);
                core.expects_release = outer;
                posted
            }
        };
        match posted {
            Ok(_) => self.accesses[id].is_flying = true,
            Err(Declined::Busy) => self.accesses.push(&mut self.pipes[peer as usize].holding, id),
            Err(Declined::Invalid(fault)) => self.end_part(core, id, Err(fault)),
        }
    }

    /// Lets go of a part's buckets, and queues the next part, repeats this one or finishes.
    #[inline]
    pub(super) fn end_part(&mut self, core: &mut Core, id: Id, outcome: Result<(), Fault>) {
        let (access, bucket) = (self.accesses[id], self.pinning.bucket);
        let Access { peer, remote, local, part, len, .. } = access;
        let is_stale = outcome == Err(Fault::Unpinned);
        let is_write = local.is_none() || matches!(access.verb, Verb::Put);
        let outcome = if is_write && outcome == Err(Fault::Left) { Ok(()) } else { outcome };
        if part > 0 {
            self.hoses.release(peer, access.keys(Some(remote), bucket), is_stale);
        }
        if part > 0 && local.is_some_and(Address::is_paged) {
            let keys = access.keys(local, bucket);
            self.local_left += (keys.end - keys.start) as u16;
            self.pipes[peer as usize].local -= (keys.end - keys.start) as u16;
            self.stirred = true;
            self.release_local(keys);
        }
        let pipe = &mut self.pipes[peer as usize];
        pipe.started -= 1;
        if is_stale || (outcome.is_ok() && part < len) {
            let done = if is_stale { 0 } else { part };
            let (remote, local) = (remote.plus(done), local.map(|at| at.plus(done)));
            self.accesses[id] = Access {
                remote,
                local,
                len: len - done,
                part: 0,
                is_flying: false,
                fault: None,
                ..access
            };
            // In front, since a notification that was posted after it may be waiting there.
            self.requeue(peer, id);
        } else {
            if let (Err(fault), false) = (outcome, matches!(access.verb, Verb::Get)) {
                pipe.failures.note(remote, fault);
            }
            core.tallies.finish(access.tag, outcome, peer);
            self.accesses[id] = Access::FREE;
            self.accesses.give(id);
            self.budget.give(&mut pipe.held);
        }
        self.stir(peer);
    }

    /// Only the first in a queue has buckets here without firehoses, so that one stays first.
    fn requeue(&mut self, peer: Rank, id: Id) {
        let queued = &mut self.pipes[peer as usize].queued;
        let has_buckets = self.accesses.get_mut(queued.head).is_some_and(|it| it.part > 0);
        let first = has_buckets.then(|| self.accesses.pop(queued)).flatten();
        [Some(id), first].into_iter().flatten().for_each(|id| self.accesses.push_front(queued, id));
    }

    #[inline]
    pub(super) fn stir(&mut self, peer: Rank) {
        let pipe = &mut self.pipes[peer as usize];
        if !pipe.queued.is_empty() || !pipe.holding.is_empty() || self.hoses.has_due(peer) {
            self.busy.insert(peer, &mut pipe.is_busy);
            self.stirred = true;
        }
    }
}

impl Core<'_> {
    /// Notes the fault of a part, which is about to be counted.
    #[cold]
    pub(in crate::protocol) fn fail_part(&mut self, tag: u32, fault: Fault) {
        let access = self.firehose.as_mut().and_then(|it| it.accesses.get_mut(tag as Id));
        access.filter(|it| it.is_flying).into_iter().for_each(|it| it.fault = Some(fault));
    }

    #[inline(never)]
    pub(in crate::protocol) fn finish_part(&mut self, tag: u32) {
        self.with_firehose(|firehose, core| {
            if let Some(&mut Access { is_flying: true, fault, .. }) =
                firehose.accesses.get_mut(tag as Id)
            {
                firehose.end_part(core, tag as Id, fault.map_or(Ok(()), Err));
            }
        });
    }

    /// [`release`](Self::release), for accesses.
    #[cold]
    pub(in crate::protocol) fn release_accesses(
        &mut self,
        tag: u32,
        rehome: &mut dyn FnMut(Address, u64) -> Address,
    ) {
        self.with_firehose(|firehose, core| {
            for (access, id) in firehose.accesses.iter_mut().zip(0..).filter(|it| it.0.tag == tag) {
                let Some(local) = access.local.filter(|at| at.segment == Address::PRIVATE) else {
                    continue;
                };
                access.local = matches!(access.verb, Verb::Put).then(|| rehome(local, access.len));
                let copy = access.local.unwrap_or(local);
                core.release_posted(INTERNAL + id, &mut |_, _| copy);
            }
        });
    }
}
