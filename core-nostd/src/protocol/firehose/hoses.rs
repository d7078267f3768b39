//! The initiator's side: where its firehoses to each peer point, and how many operations use each.

use core::ops::Range;

use super::cache::{Cache, Key, NO_KEY};
use crate::table::{Id, List};
use crate::{Block, Fault, Rank};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The peer has yet to be told where it points.
    Due,
    Moving,
    Ready,
    /// It points nowhere, or its bucket is not pinned.
    Dry(Fault),
}

#[derive(Clone, Copy)]
struct Hose {
    users: u16,
    state: State,
}

/// One peer's firehoses. Those that are in use and at rest are in no list.
#[derive(Clone, Copy)]
struct Bundle {
    /// The least useful comes first.
    idle: List,
    idle_count: u16,
    due: List,
    moving: List,
}

pub(super) struct Hoses<'a> {
    table: Cache<'a, Hose>,
    bundles: &'a mut [Bundle],
    pub per_peer: u16,
    /// Whether one that is no longer used goes on pointing where it does.
    lingers: bool,
}

impl<'a> Hoses<'a> {
    pub const fn cost(ranks: usize, per_peer: usize) -> usize {
        Cache::<Hose>::cost(ranks * per_peer) + Block::cost::<Bundle>(ranks)
    }

    pub fn new(block: &mut Block<'a>, ranks: usize, per_peer: u16, lingers: bool) -> Option<Self> {
        let dry = Hose { users: 0, state: State::Dry(Fault::Unpinned) };
        let mut table = Cache::new(block, ranks * usize::from(per_peer), dry)?;
        let empty = List::EMPTY;
        let bundles = block.table(ranks, || Bundle {
            idle: empty,
            idle_count: per_peer,
            due: empty,
            moving: empty,
        })?;
        table.ids().for_each(|id| table.push(&mut bundles[usize::from(id / per_peer)].idle, id));
        Some(Self { table, bundles, per_peer, lingers })
    }

    /// The sum of their counts.
    pub fn users(&self) -> usize {
        self.table.ids().map(|id| usize::from(self.table[id].users)).sum()
    }

    #[inline(always)]
    fn find(&self, peer: Rank, key: Key) -> Option<Id> {
        self.table.find(peer as u16, key)
    }

    #[inline(always)]
    fn is_idle(&self, id: Id) -> bool {
        self.table[id].users == 0 && matches!(self.table[id].state, State::Ready | State::Dry(_))
    }

    /// Takes a firehose for each bucket, or none. Says whether all are ready.
    #[inline]
    pub fn acquire(&mut self, peer: Rank, keys: Range<Key>) -> Option<bool> {
        let idle = self.bundles[peer as usize].idle_count.into();
        let takes_idle = |key: &Key| self.find(peer, *key).is_none_or(|id| self.is_idle(id));
        if keys.end - keys.start > idle && keys.clone().filter(takes_idle).count() as u64 > idle {
            return None;
        }
        // Hits first, or a miss could take the firehose that a later bucket has.
        let (mut ready, mut missed) = (true, false);
        for key in keys.clone() {
            match self.find(peer, key) {
                Some(id) => ready &= self.enter(peer, id),
                None => missed = true,
            }
        }
        for key in keys.take_while(|_| missed) {
            if self.find(peer, key).is_none() {
                let id = self.bundles[peer as usize].idle.head;
                self.table.rekey(id, peer as u16, key);
                self.table[id].state = State::Dry(Fault::Unpinned);
                self.enter(peer, id);
            }
        }
        Some(ready && !missed)
    }

    /// Takes the firehose of one bucket, if it is ready.
    #[inline(always)]
    pub fn acquire_ready(&mut self, peer: Rank, key: Key) -> bool {
        let ready = self.find(peer, key).filter(|&id| self.table[id].state == State::Ready);
        ready.is_some_and(|id| self.enter(peer, id))
    }

    #[inline(always)]
    fn enter(&mut self, peer: Rank, id: Id) -> bool {
        let (is_idle, bundle) = (self.is_idle(id), &mut self.bundles[peer as usize]);
        if is_idle {
            self.table.unlink(&mut bundle.idle, id);
            bundle.idle_count -= 1;
        }
        self.table[id].users += 1;
        if let State::Dry(_) = self.table[id].state {
            self.table[id].state = State::Due;
            self.table.push(&mut bundle.due, id);
        }
        self.table[id].state == State::Ready
    }

    /// Whether the firehoses that have been taken for these buckets can be used, once that is known.
    pub fn readiness(&self, peer: Rank, keys: Range<Key>) -> Option<Result<(), Fault>> {
        let mut outcome = Ok(());
        for id in keys.filter_map(|key| self.find(peer, key)) {
            match self.table[id].state {
                State::Due | State::Moving => return None,
                State::Dry(fault) => outcome = Err(fault),
                State::Ready => {}
            }
        }
        Some(outcome)
    }

    /// Lets go of them. If the peer has said that they are `stale`, they will be moved again.
    #[inline]
    pub fn release(&mut self, peer: Rank, keys: Range<Key>, stale: bool) {
        for key in keys {
            let Some(id) = self.find(peer, key) else { continue };
            let hose = &mut self.table[id];
            hose.users -= 1;
            if stale && hose.state == State::Ready {
                hose.state = State::Dry(Fault::Unpinned);
            }
            self.shelve(peer, id);
        }
    }

    #[inline(always)]
    fn shelve(&mut self, peer: Rank, id: Id) {
        if !self.is_idle(id) {
            return;
        }
        let bundle = &mut self.bundles[peer as usize];
        if !self.lingers && self.table.key(id) != NO_KEY {
            self.table.rekey(id, 0, NO_KEY);
            self.table[id].state = State::Due;
            return self.table.push(&mut bundle.due, id);
        }
        bundle.idle_count += 1;
        match self.table[id].state {
            State::Ready => self.table.push(&mut bundle.idle, id),
            _ => self.table.push_front(&mut bundle.idle, id),
        }
    }

    #[inline]
    pub fn has_due(&self, peer: Rank) -> bool {
        !self.bundles[peer as usize].due.is_empty()
    }

    #[inline]
    pub fn is_moving(&self, peer: Rank) -> bool {
        !self.bundles[peer as usize].moving.is_empty()
    }

    /// The firehoses that are due, by their number at the peer and with their buckets.
    pub fn due(&self, peer: Rank) -> impl Iterator<Item = (u16, Key)> {
        let due = self.table.iter(self.bundles[peer as usize].due);
        due.map(|id| (id % self.per_peer, self.table.key(id)))
    }

    pub fn start_move(&mut self, peer: Rank, count: usize) {
        let bundle = &mut self.bundles[peer as usize];
        for _ in 0..count {
            let Some(id) = self.table.pop(&mut bundle.due) else { break };
            self.table[id].state = State::Moving;
            self.table.push(&mut bundle.moving, id);
        }
    }

    /// Takes in the peer's answer: for each firehose of the move, zero or a fault.
    pub fn end_move(&mut self, peer: Rank, codes: &[u8]) {
        let mut codes = codes.iter();
        while let Some(id) = self.table.pop(&mut self.bundles[peer as usize].moving) {
            self.table[id].state = match codes.next() {
                Some(0) if self.table.key(id) != NO_KEY => State::Ready,
                code => State::Dry(Fault::from_code(code.copied().unwrap_or(0))),
            };
            self.shelve(peer, id);
        }
    }
}
