//! A running operation, and the check of its outcome.

use std::fmt;

use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Core, Fault, Memory, Operation, Rank};

use crate::ledger::Ledger;
use crate::ram::{GROWING, Ram};
use crate::{Stat, trace};

pub struct Task {
    pub rank: Rank,
    pub peer: Rank,
    pub command: Command<'static>,
    /// How it must fail.
    pub fault: Option<Fault>,
    /// It may fail, but only once the peer's segment that this is in has gone.
    pub fleeting: Option<Address>,
    /// The claim that it reads.
    pub source: Option<Address>,
    pub sink: Option<Sink>,
}

/// The claim that an operation writes, and what it must leave there.
pub enum Sink {
    Remote(Address, Vec<u8>),
    Local(Address, Vec<u8>),
    /// An atomic's, which is local.
    Result(Address),
}

impl Task {
    pub fn new(rank: Rank, command: Command<'static>) -> Self {
        let (fault, fleeting, source, sink) = (None, None, None, None);
        Self { rank, peer: rank, command, fault, fleeting, source, sink }
    }

    /// Whether it is a write that travels in a packet, and is sure to succeed.
    pub fn is_plain_record(&self) -> bool {
        use Operation::{Notify, PutCopy, Update};
        matches!(self.command, Command::Post(PutCopy { .. } | Update { .. } | Notify { .. }))
            && self.fault.is_none()
            && self.fleeting.is_none()
    }

    /// Whether it uses a private buffer, and no history needs its result.
    pub fn can_be_released(&self) -> bool {
        let local = match (&self.sink, self.command) {
            (_, Command::Post(Operation::Fetch { at, .. })) if at.segment == GROWING => None,
            (Some(Sink::Local(at, _) | Sink::Result(at)), _) => Some(*at),
            _ => self.source,
        };
        local.is_some_and(|at| at.segment == Address::PRIVATE)
    }

    /// Takes its private buffer back, so that the core may not touch that again.
    pub fn release(&mut self, core: &mut Core, tag: u32, own: &Ram) {
        let (source, copy) = (self.source.take(), &mut self.source);
        core.release(tag, |from, len| {
            assert!(source.is_some() && copy.is_none(), "a copy was asked for that no put needs");
            let mut bytes = vec![0; len as usize];
            own.read(from, &mut bytes).expect("a range that was checked");
            *copy.insert(own.claim_source(Address::PRIVATE, &bytes))
        });
        if let Some(source) = source {
            own.release(source);
        } else if let Some(Sink::Local(at, _) | Sink::Result(at)) = self.sink.take() {
            own.release(at);
        }
    }

    /// Checks it at the moment when the core says that it has finished.
    pub fn finish(self, ledger: &mut Ledger, fault: Option<Fault>) {
        let Self { rank, peer, command, .. } = self;
        let what = format_args!("an operation of rank {rank} on rank {peer}");
        let ram = |rank: Rank| &ledger.rams[rank as usize];
        let missed =
            fault == Some(Fault::NoSegment) && self.fleeting.is_some_and(|at| !ram(peer).has(at));
        let is_bereaved = fault == Some(Fault::Dead) && ledger.mourning.contains(&(rank, peer));
        let is_excused = missed || is_bereaved;
        assert!(is_excused || fault == self.fault, "{what} gave {fault:?}, not {:?}", self.fault);
        self.source.map(|at| ram(rank).release(at));
        let (found, wanted) = match &self.sink {
            Some(Sink::Remote(at, wanted)) => (ram(peer).release(*at), Some(wanted)),
            Some(Sink::Local(at, wanted)) => (ram(rank).release(*at), Some(wanted)),
            Some(Sink::Result(at)) => (ram(rank).release(*at), None),
            None => (None, None),
        };
        let whole = found.as_ref().is_some_and(|found| wanted.is_none_or(|wanted| found == wanted));
        assert!(whole || self.sink.is_none() || is_excused, "{what} finished without its data");
        if let Command::Post(Operation::Notify { slot, .. }) = command
            && self.fault.is_none()
            && !is_bereaved
        {
            assert_eq!(ram(peer).notices().is_set(slot), !missed, "whether {what} notified it");
        }
        let stat = match command {
            _ if is_bereaved => Stat::Bereaved,
            _ if missed => Stat::Missed,
            _ if fault.is_some() => Stat::Faults,
            Command::Post(operation) => self.on_success(ledger, operation, found),
            _ => Stat::Segments,
        };
        ledger.report[Stat::InTime] += u64::from(self.fleeting.is_some() && !is_excused);
        ledger.report[stat] += 1;
        ledger.progress += 1;
    }

    /// Its rank has died, and `hearer` has been told, so nothing more of it may land there.
    pub fn shut_out(&self, hearer: Rank, ledger: &Ledger) {
        if let (Some(Sink::Remote(at, _)), true) = (&self.sink, self.peer == hearer) {
            ledger.rams[hearer as usize].seal(*at);
        }
    }

    /// Its rank has died, and the job is over.
    pub fn bury(&self, ledger: &mut Ledger) {
        if let Command::Post(Operation::Fetch { at, op, .. } | Operation::Update { at, op }) =
            self.command
            && self.fault.is_none()
        {
            ledger.on_orphan(self.peer, at, op);
        }
    }

    fn on_success(
        &self,
        ledger: &mut Ledger,
        operation: Operation,
        found: Option<Vec<u8>>,
    ) -> Stat {
        match operation {
            Operation::PutCopy { .. } | Operation::Put { .. } => Stat::Puts,
            Operation::Get { .. } => Stat::Gets,
            Operation::PutStrided { .. } | Operation::GetStrided { .. } => Stat::Strided,
            Operation::Fetch { at, op, .. } | Operation::Update { at, op } => {
                let number =
                    |bytes: Vec<u8>| bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low));
                ledger.on_atomic(self.peer, at, op, found.map(number));
                Stat::Atomics
            }
            Operation::Notify { .. } => Stat::Notices,
            Operation::Call { .. } => unreachable!("calls are made in `offload`"),
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} on rank {}", trace::Described(self.command), self.peer)
    }
}
