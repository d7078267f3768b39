//! A native put or get from when it is posted until it ends, and the notifications behind it.

use zerocopy::IntoBytes;

use super::leases::State;
use super::regions::covers;
use super::{Native, PASSAGE_TAGS};
use crate::protocol::query::Wanted;
use crate::protocol::work::Transfer;
use crate::protocol::{Core, Declined, Queued};
use crate::rma::{Errand, Piece, Reach, Rma};
use crate::table::{Id, List, NONE};
use crate::wire::{GET, HOLDS, Lane, NOTIFY, PIECE, Record};
use crate::{Address, Fault, Memory, Micros, Rank};

/// How many of a peer's passages are under way at once.
const WINDOW: usize = 32;
/// Some providers never end an operation whose peer is gone. It is given up after this many polls,
/// each a tick after the last, by when whatever was on its way has landed.
const GRACE: u8 = 50;
const TICK: Micros = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Put,
    Get,
    /// With its slot and value.
    Notify([u32; 2]),
}

/// Whether the target has said that the lease still holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Due,
    Asked,
    Passed,
    Failed,
}

#[derive(Clone, Copy)]
pub(super) struct Passage {
    verb: Verb,
    tag: u32,
    remote: Address,
    /// A get has none once nobody wants its result.
    local: Option<Address>,
    len: u64,
    /// The bytes that have been moved, and those of the errand.
    done: u64,
    part: u64,
    /// With whether it is the last of the passages that share it.
    errand: Option<(Errand, bool)>,
    lease: Id,
    region: Id,
    check: Check,
    /// It is to be done with frames.
    is_spoiled: bool,
    is_released: bool,
    /// A flush waits for it.
    is_marked: bool,
}

/// The passages to one peer.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub passages: List,
    /// How many of them are not gets.
    pub writes: u16,
    /// Ticks since the peer was lost.
    ticks: u8,
    pub is_busy: bool,
}

impl Route {
    pub const EMPTY: Self = Self { passages: List::EMPTY, writes: 0, ticks: 0, is_busy: false };
}

/// The next parts of some passages, which go as one scatter list.
#[derive(Default)]
struct Batch {
    ids: heapless::Vec<Id, { Reach::MOST_PIECES }>,
    pieces: heapless::Vec<Piece, { Reach::MOST_PIECES }>,
    bytes: u64,
    is_write: bool,
    /// The link had no room for the last.
    is_stalled: bool,
}

impl Passage {
    pub const FREE: Self = Self::new(Verb::Get, 0, Address::board(0), None, 0);

    pub const fn new(
        verb: Verb,
        tag: u32,
        remote: Address,
        local: Option<Address>,
        len: u64,
    ) -> Self {
        Self {
            verb,
            tag,
            remote,
            local,
            len,
            done: 0,
            part: 0,
            errand: None,
            lease: NONE,
            region: NONE,
            check: Check::Due,
            is_spoiled: false,
            is_released: false,
            is_marked: false,
        }
    }

    pub fn spoil(&mut self) {
        (self.check, self.is_spoiled) = (Check::Failed, true);
    }

    pub fn on_answer(&mut self) {
        if self.check == Check::Asked {
            self.check = Check::Passed;
        }
    }

    pub fn holds_released(&self) -> bool {
        self.is_released && self.errand.is_some()
    }

    /// Takes in the end of its errand, if that has come or is `given_up`.
    fn land(&mut self, given_up: bool, rma: &mut dyn Rma) {
        let Some((errand, is_last)) = self.errand else { return };
        let Some(has_worked) = rma.outcome(errand).or(given_up.then_some(false)) else { return };
        if is_last {
            rma.end(errand);
        }
        (self.errand, self.done) = (None, self.done + self.part);
        self.is_spoiled |= !has_worked;
    }
}

impl Native<'_> {
    /// A passage takes a transfer's place in the budget, and becomes one if it is spoiled.
    pub(super) fn queue(
        &mut self,
        core: &mut Core,
        peer: Rank,
        passage: Passage,
    ) -> Result<Queued, Declined> {
        let state = core.peers.get_mut(peer as usize).ok_or(Fault::UnknownRank)?;
        let id = core.transfers.admits(state.transfers).then(|| self.passages.take());
        let (id, route) = (id.flatten().ok_or(Declined::Busy)?, &mut self.routes[peer as usize]);
        core.transfers.take(&mut state.transfers);
        self.passages[id] = passage;
        self.passages.push(&mut route.passages, id);
        route.writes += u16::from(passage.verb != Verb::Get);
        self.busy.insert(peer, &mut route.is_busy);
        self.is_stirred = true;
        Ok(Queued::Fresh)
    }

    /// Takes each of a peer's first passages as far as it can go.
    pub(super) fn advance(
        &mut self,
        core: &mut Core,
        peer: Rank,
        ticks: bool,
        rma: &mut dyn Rma,
        memory: &impl Memory,
    ) {
        let (is_lost, route) = (core.fate(peer).is_some(), &mut self.routes[peer as usize]);
        if is_lost {
            route.ticks = route.ticks.saturating_add(ticks.into());
            self.tick_at = self.tick_at.min(core.now + TICK);
        }
        let (given_up, is_out_of_reach) = (route.ticks >= GRACE, is_lost || !rma.reaches(peer));
        let (mut rest, mut kept, mut count) = (route.passages, List::EMPTY, 0);
        let (mut batch, mut is_behind_write) = (Batch::default(), false);
        while count < WINDOW
            && let Some(id) = self.passages.pop(&mut rest)
        {
            let passage = &mut self.passages[id];
            passage.land(given_up, rma);
            passage.is_spoiled |= is_out_of_reach;
            let verb = passage.verb;
            let is_over = match verb {
                Verb::Notify(words) => !is_behind_write && self.notify(core, peer, id, words),
                _ => {
                    if let Some(piece) = self.prepare(core, peer, id, rma, memory) {
                        self.add(core, peer, &mut batch, (id, piece), rma);
                    }
                    self.conclude(core, peer, id, rma, memory)
                }
            };
            if is_over {
                self.routes[peer as usize].writes -= u16::from(verb != Verb::Get);
                self.passages[id] = Passage::FREE;
                self.passages.give(id);
            } else {
                self.passages.push(&mut kept, id);
                (count, is_behind_write) = (count + 1, is_behind_write || verb != Verb::Get);
            }
        }
        self.launch(core, peer, &mut batch, rma);
        self.routes[peer as usize].passages = self.passages.join(kept, rest);
    }

    /// Gets a passage its lease and its region, asks for its check, and gives its next piece.
    fn prepare(
        &mut self,
        core: &mut Core,
        peer: Rank,
        id: Id,
        rma: &mut dyn Rma,
        memory: &impl Memory,
    ) -> Option<Piece> {
        let Passage { verb, remote, local, len, done, errand, lease, .. } = self.passages[id];
        if self.passages[id].is_spoiled || errand.is_some() {
            return None;
        }
        if lease == NONE {
            self.passages[id].lease =
                self.take_lease(core, peer, (remote, len)).ok()?.unwrap_or(NONE);
        }
        let (passage, home) = (&mut self.passages[id], local.and_then(|at| memory.home(at)));
        let lease = self.leases.get(usize::from(passage.lease)).copied().flatten();
        let (terms, local, home) =
            match (lease.map(|it| (it.state, (it.at, it.len))), local.zip(home)) {
                (Some((State::Asked, _)), _) => return None,
                (Some((State::Granted(terms), range)), Some((local, home)))
                    if covers(range, remote, len) =>
                {
                    (terms, local, home)
                }
                _ => {
                    passage.is_spoiled = true;
                    return None;
                }
            };
        if self.reach.registers_local && passage.region == NONE {
            passage.region = self.regions.enter(core, (local, len), rma, memory).unwrap_or(NONE);
            passage.is_spoiled = passage.region == NONE;
        }
        // A write that lands after a deletion might as well have come just before it, so its check
        // goes beside it. A read would have found zeroes, so its check comes after.
        if passage.check == Check::Due && !passage.is_spoiled && (verb == Verb::Put || done == len)
        {
            let wanted =
                Wanted { tag: PASSAGE_TAGS + u32::from(id), into: None, len: 0, shape: None };
            if core.ask(peer, wanted, HOLDS, Address::default(), terms.grant.as_bytes()).is_ok() {
                passage.check = Check::Asked;
            }
        }
        (done < len && !passage.is_spoiled).then(|| Piece {
            local: home.start + local.offset + done,
            registration: self
                .regions
                .get(passage.region)
                .and_then(|it| it.registration)
                .map(|it| it.id),
            remote: terms.base.wrapping_add(remote.offset - terms.offset).wrapping_add(done),
            key: terms.key,
            len: (len - done).min(self.reach.most),
        })
    }

    fn add(
        &mut self,
        core: &mut Core,
        peer: Rank,
        batch: &mut Batch,
        (id, piece): (Id, Piece),
        rma: &mut dyn Rma,
    ) {
        let is_write = self.passages[id].verb == Verb::Put;
        if batch.is_write != is_write
            || batch.ids.len() == self.reach.pieces
            || batch.bytes.saturating_add(piece.len) > self.reach.most
        {
            self.launch(core, peer, batch, rma);
        }
        if batch.ids.push(id).is_ok() && batch.pieces.push(piece).is_ok() {
            (batch.bytes, batch.is_write) = (batch.bytes + piece.len, is_write);
        }
    }

    fn launch(&mut self, core: &mut Core, peer: Rank, batch: &mut Batch, rma: &mut dyn Rma) {
        let Some(&last) = batch.ids.last() else { return };
        let errand =
            if batch.is_stalled { None } else { rma.start(peer, batch.is_write, &batch.pieces) };
        for (&id, piece) in batch.ids.iter().zip(&batch.pieces) {
            let passage = &mut self.passages[id];
            (passage.errand, passage.part) = (errand.map(|it| (it, id == last)), piece.len);
        }
        core.counters.native_operations += u64::from(errand.is_some());
        *batch = Batch { is_stalled: errand.is_none(), ..Batch::default() };
    }

    /// Finishes a passage or hands it to the frames, if it has got that far. Says whether it did.
    fn conclude(
        &mut self,
        core: &mut Core,
        peer: Rank,
        id: Id,
        rma: &mut dyn Rma,
        memory: &impl Memory,
    ) -> bool {
        let passage = &mut self.passages[id];
        let Passage { verb, tag, remote, local, len, check, is_marked, .. } = *passage;
        let has_passed = passage.done == len && check == Check::Passed;
        if passage.errand.is_some() || check == Check::Asked || !(has_passed || passage.is_spoiled)
        {
            return false;
        }
        let is_done = !passage.is_spoiled && local.is_some_and(|at| memory.check(at, len).is_ok());
        passage.is_spoiled = !is_done;
        self.regions.leave(core::mem::replace(&mut passage.region, NONE), Some(rma));
        let lease = core::mem::replace(&mut passage.lease, NONE);
        self.leave_lease(lease, check == Check::Failed, core.now);
        match (verb, local) {
            _ if is_done => {
                core.counters.native_bytes += len;
                core.count_finished(tag, 1);
            }
            (Verb::Put, Some(from)) => {
                // The transfer has its place in the budget, and in a flush.
                let work = core.enqueue(peer, Lane::Data, NONE);
                work.transfer =
                    Transfer { kind: PIECE, tag, from, to: remote, len, ..Transfer::default() };
                work.is_marked = is_marked;
                core.peers[peer as usize].outbound[Lane::Data as usize].open = NONE;
                return true;
            }
            (_, into) => {
                let wanted = Wanted { tag, into, len, shape: None };
                if core.ask(peer, wanted, GET, remote, len.as_bytes()).is_err() {
                    return false;
                }
            }
        }
        core.marked -= usize::from(is_marked);
        core.transfers.give(&mut core.peers[peer as usize].transfers);
        true
    }

    /// Sends a notification whose writes are visible, or are frames that it will follow.
    fn notify(&mut self, core: &mut Core, peer: Rank, id: Id, words: [u32; 2]) -> bool {
        let Passage { tag, remote, is_marked, .. } = self.passages[id];
        if core
            .append(peer, Lane::Data, Record::new(NOTIFY, remote, tag, 8), words.as_bytes())
            .is_err()
        {
            return false;
        }
        let state = &mut core.peers[peer as usize];
        core.transfers.give(&mut state.transfers);
        if is_marked {
            // The last work is its packet, or is acknowledged after that.
            let work = &mut core.works[state.outbound[Lane::Data as usize].queue.tail];
            core.marked -= usize::from(core::mem::replace(&mut work.is_marked, true));
        }
        true
    }

    /// Marks the writes and notifications for a flush, and says how many there are.
    pub fn mark(&mut self) -> usize {
        let writes = self.passages.iter_mut().filter(|it| it.verb != Verb::Get);
        writes.map(|passage| passage.is_marked = true).count()
    }

    /// As [`Core::release`].
    pub fn release(&mut self, tag: u32, rehome: &mut dyn FnMut(Address, u64) -> Address) {
        for passage in self.passages.iter_mut().filter(|it| it.tag == tag) {
            if let Some(local) = passage.local.filter(|at| at.segment == Address::PRIVATE) {
                passage.local = (passage.verb == Verb::Put).then(|| rehome(local, passage.len));
                (passage.is_spoiled, passage.is_released, self.is_stirred) = (true, true, true);
            }
        }
    }
}
