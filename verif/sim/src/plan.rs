//! Turns a step into an operation, and claims the memory that it may touch.

use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Atomic, Fault, Number, Operation, Rank, Verb};

use crate::layout::{self, Layout};
use crate::ledger::{GROWING_WORDS, Ledger};
use crate::notices::{Notices, Writer};
use crate::ram::{self, CONSTANT, FLEETING, GROWING, OPEN, Ram, TYPED};
use crate::random::{MOST_BYTES, Random};
use crate::task::{Sink, Task};
use crate::{Access, Flaw, words};

struct Plan<'a> {
    random: &'a mut Random,
    own: &'a Ram,
    theirs: &'a Ram,
    writer: Writer,
    /// The segment of the local side.
    local: u16,
    /// What is added to the number of the peer's segment.
    twin: u16,
    /// A flawed operation has bytes on both sides of a boundary, and nowhere to write them.
    flaw: Option<Flaw>,
    task: Task,
}

pub fn task(
    ledger: &mut Ledger,
    (rank, peer): (Rank, Rank),
    access: Access,
    len: usize,
    flaw: Option<Flaw>,
) -> Task {
    ledger.posts += 1;
    let Ledger { random, rams, posts, .. } = ledger;
    let (fleeting, flaw) = (flaw == Some(Flaw::Fleeting), flaw.filter(|&it| it != Flaw::Fleeting));
    let mut plan = Plan {
        local: random.pick(&[OPEN, Address::PRIVATE]),
        random,
        own: &rams[rank as usize],
        theirs: &rams[peer as usize],
        writer: Writer { rank, serial: *posts },
        twin: if fleeting { FLEETING } else { 0 },
        flaw,
        // Its command is replaced below.
        task: Task::new(rank, Command::Segment(0, None)),
    };
    let len = if flaw.is_some() { len.max(2) } else { len };
    let operation = match access {
        Access::PutCopy | Access::Put | Access::PutStrided => plan.put(access, len),
        Access::Get | Access::GetStrided => plan.get(access, len),
        Access::FetchAdd | Access::CompareSwap | Access::Fetch | Access::Update => {
            plan.atomic(access)
        }
        Access::Notify => plan.notify(),
    };
    let peer = if flaw == Some(Flaw::UnknownRank) { rams.len() as Rank } else { peer };
    Task { peer, command: Command::Post(operation), fault: flaw.and_then(fault_of), ..plan.task }
}

impl Plan<'_> {
    fn put(&mut self, access: Access, len: usize) -> Operation<'static> {
        let shape = (access == Access::PutStrided).then(|| layout::draw(self.random, len, true));
        let [near, far] = [Layout::local, Layout::remote]
            .map(|side| shape.as_ref().map_or_else(|| Layout::contiguous(len), side));
        let data = self.random.bytes(near.span);
        let mut low = self.theirs.start(OPEN + self.twin);
        if self.flaw.is_none() {
            low = self.theirs.claim_sink(low.segment, far.sizes(), Some(self.writer));
            self.task.sink = Some(Sink::Remote(low, far.filled(&near, data)));
        }
        let to = self.aim(low, far.span).plus(far.origin);
        if access == Access::PutCopy {
            return Operation::PutCopy { to, data };
        }
        let from =
            self.task.source.insert(self.own.claim_source(self.local, data)).plus(near.origin);
        match shape {
            Some(shape) => Operation::PutStrided { to, from, shape },
            None => Operation::Put { to, from, len: len as u64 },
        }
    }

    fn get(&mut self, access: Access, len: usize) -> Operation<'static> {
        let shape = (access == Access::GetStrided).then(|| layout::draw(self.random, len, false));
        let [near, far] = [Layout::local, Layout::remote]
            .map(|side| shape.as_ref().map_or_else(|| Layout::contiguous(len), side));
        let last = MOST_BYTES - far.span;
        let any = self.random.index(last + 1);
        let offset = self.random.pick(&[0, last, any, any, any, any]);
        let low = self.theirs.start(CONSTANT + self.twin).plus(offset as u64);
        let mut into = self.own.start(self.local);
        if self.flaw.is_none() {
            into = self.own.claim_sink(self.local, near.sizes(), None);
            let data = &self.theirs.constant(low)[offset..];
            self.task.sink = Some(Sink::Local(into, near.filled(&far, data)));
        }
        let (from, into) = (self.aim(low, far.span).plus(far.origin), into.plus(near.origin));
        match shape {
            Some(shape) => Operation::GetStrided { from, into, shape },
            None => Operation::Get { from, into, len: len as u64 },
        }
    }

    fn atomic(&mut self, access: Access) -> Operation<'static> {
        let (word, op) = if matches!(access, Access::Fetch | Access::Update) {
            let start = self.theirs.start(TYPED + self.twin);
            self.theirs.words().draw(self.random, start)
        } else {
            let word = self.theirs.start(GROWING).plus(8 * self.random.below(GROWING_WORDS as u64));
            let (expected, gain) =
                (self.theirs.words().read(word, 8), self.random.scale(1, 1 << 40));
            let swap = Atomic::compare_swap(Number::U64, expected, expected + gain);
            let add = Atomic::new(Verb::Add, Number::U64, gain);
            (word, if access == Access::FetchAdd { add } else { swap })
        };
        let width = words::width(op.number);
        let at = self.aim(word, width);
        if access == Access::Update {
            if self.flaw.is_none() {
                self.theirs.words().expect_update(self.writer, at, op);
            }
            return Operation::Update { at, op };
        }
        let mut into = self.own.start(self.local);
        if self.flaw.is_none() {
            into = self.own.claim_sink(self.local, (width, width), None);
            self.task.sink = Some(Sink::Result(into));
        }
        Operation::Fetch { at, op, into }
    }

    fn notify(&mut self) -> Operation<'static> {
        let (guard, value) = (self.theirs.start(OPEN + self.twin), self.random.word() as u32 | 1);
        let (slot, guard) = match self.flaw {
            None => (self.theirs.notices().expect(self.writer, guard, value), self.aim(guard, 0)),
            Some(Flaw::Straddles) => (Notices::SLOTS, guard),
            Some(Flaw::Overflows) => (u32::MAX, guard),
            Some(_) => (Notices::SLOTS - 1, self.aim(guard, 0)),
        };
        Operation::Notify { slot, value, guard }
    }

    /// The remote address to name for `len` good bytes at `at`.
    fn aim(&mut self, at: Address, len: usize) -> Address {
        self.task.fleeting = (self.twin != 0).then_some(at);
        let (size, len) = (ram::segment_size(at.segment), len as u64);
        match self.flaw {
            Some(Flaw::NoSegment) => Address { segment: 77, ..at },
            Some(Flaw::Stale) => {
                Address { generation: at.generation ^ 1 << self.random.below(16), ..at }
            }
            Some(Flaw::Private) => Address { segment: Address::PRIVATE, ..at },
            Some(Flaw::Straddles) => Address { offset: size + 1 - len, ..at },
            Some(Flaw::Overflows) => Address {
                offset: self.random.pick(&[u64::MAX, Address::REACH - 1]) - len / 2,
                ..at
            },
            Some(Flaw::Misaligned) => Address { offset: len / 2, ..at },
            Some(Flaw::UnknownRank | Flaw::Fleeting) | None => at,
        }
    }
}

fn fault_of(flaw: Flaw) -> Option<Fault> {
    match flaw {
        Flaw::NoSegment | Flaw::Stale | Flaw::Private => Some(Fault::NoSegment),
        Flaw::Straddles | Flaw::Overflows => Some(Fault::OutOfBounds),
        Flaw::Misaligned => Some(Fault::Misaligned),
        Flaw::UnknownRank => Some(Fault::UnknownRank),
        Flaw::Fleeting => None,
    }
}
