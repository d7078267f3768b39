//! One operation, from the memory that it claims to the check of its outcome.

use hydrant_core::{Address, Atomic, Fault, Operation, Rank};

use crate::ledger::Ledger;
use crate::ram::{self, ATOMIC, CONSTANT, OPEN, WORDS};
use crate::random::MOST_BYTES;
use crate::{Access, Flaw, Stat};

pub struct Task {
    rank: Rank,
    pub peer: Rank,
    pub operation: Operation<'static>,
    /// How it must fail.
    pub fault: Option<Fault>,
    /// What it must leave at its destination.
    data: &'static [u8],
    /// A barrier's number.
    number: usize,
}

impl Task {
    pub fn barrier(rank: Rank, number: usize) -> Self {
        Self { rank, peer: rank, operation: Operation::Barrier, fault: None, data: &[], number }
    }

    pub fn new(
        ledger: &mut Ledger,
        (rank, peer): (Rank, Rank),
        access: Access,
        len: usize,
        flaw: Option<Flaw>,
    ) -> Self {
        let Ledger { random, rams, .. } = ledger;
        let (own, theirs) = (&rams[rank as usize], &rams[peer as usize]);
        let local = random.pick(&[OPEN, Address::PRIVATE]);
        // A flawed operation has bytes on both sides of a boundary, and nowhere to write them.
        let len = if flaw.is_some() { len.max(2) } else { len };
        let sink = |ram: &ram::Ram, segment, len| match flaw {
            None => ram.claim_sink(segment, len),
            Some(_) => Address { segment, offset: 0 },
        };
        let aim = |at, len| flaw.map_or(at, |flaw| spoil(at, len, flaw));
        let mut data = random.bytes(len);
        let operation = match access {
            Access::PutCopy => Operation::PutCopy { to: aim(sink(theirs, OPEN, len), len), data },
            Access::Put => {
                let (to, from) = (aim(sink(theirs, OPEN, len), len), own.claim_source(local, data));
                Operation::Put { to, from, len: len as u64 }
            }
            Access::Get => {
                let last = MOST_BYTES - len;
                let offset = if random.percent(10) { last } else { random.index(last + 1) };
                data = &theirs.constant()[offset..][..len];
                let from = aim(Address { segment: CONSTANT, offset: offset as u64 }, len);
                Operation::Get { from, into: sink(own, local, len), len: len as u64 }
            }
            Access::FetchAdd | Access::CompareSwap => {
                let (index, gain) = (random.index(WORDS), random.scale(1, 1 << 40));
                let expected = theirs.word(index);
                let op = match access {
                    Access::FetchAdd => Atomic::FetchAdd(gain),
                    _ => Atomic::CompareSwap { expected, new: expected + gain },
                };
                let at = aim(Address { segment: ATOMIC, offset: 8 * index as u64 }, 8);
                Operation::Atomic { at, op, into: sink(own, local, 8) }
            }
        };
        let peer = if flaw == Some(Flaw::UnknownRank) { rams.len() as Rank } else { peer };
        Self { rank, peer, operation, fault: flaw.map(fault_of), data, number: 0 }
    }

    /// Checks it at the moment when the core says that it has finished.
    pub fn finish(self, ledger: &mut Ledger, fault: Option<Fault>) {
        let Self { rank, peer, operation, data, .. } = self;
        let what = format_args!("an operation of rank {rank} on rank {peer}");
        assert_eq!(fault, self.fault, "the fault of {what}");
        ledger.progress += 1;
        let own = &ledger.rams[rank as usize];
        if let Operation::Put { from, .. } = operation {
            own.release(from);
        }
        let stat = match operation {
            _ if fault.is_some() => Stat::Faults,
            Operation::PutCopy { to, .. } | Operation::Put { to, .. } => {
                let found = ledger.rams[peer as usize].release(to);
                assert!(found.as_deref() == Some(data), "{what}, a put, finished without its data");
                Stat::Puts
            }
            Operation::Get { into, .. } => {
                let found = own.release(into);
                assert!(found.as_deref() == Some(data), "{what}, a get, finished without its data");
                Stat::Gets
            }
            Operation::Atomic { at, op, into } => {
                let Some(Ok(earlier)) = own.release(into).map(<[u8; 8]>::try_from) else {
                    panic!("{what}, an atomic, finished without its result")
                };
                ledger.on_atomic(peer, at, op, u64::from_le_bytes(earlier));
                Stat::Atomics
            }
            Operation::Barrier => {
                ledger.on_barrier_left(rank, self.number);
                Stat::Barriers
            }
        };
        ledger.report[stat] += 1;
    }
}

fn spoil(at: Address, len: usize, flaw: Flaw) -> Address {
    let size = ram::segment_size(at.segment).expect("the address was a good one");
    match flaw {
        Flaw::NoSegment => Address { segment: 77, ..at },
        Flaw::Private => Address { segment: Address::PRIVATE, ..at },
        Flaw::Straddles => Address { offset: size + 1 - len as u64, ..at },
        Flaw::Overflows => Address { offset: u64::MAX - len as u64 / 2, ..at },
        Flaw::Misaligned => Address { offset: 4, ..at },
        Flaw::UnknownRank => at,
    }
}

fn fault_of(flaw: Flaw) -> Fault {
    match flaw {
        Flaw::NoSegment | Flaw::Private => Fault::NoSegment,
        Flaw::Straddles | Flaw::Overflows => Fault::OutOfBounds,
        Flaw::Misaligned => Fault::Misaligned,
        Flaw::UnknownRank => Fault::UnknownRank,
    }
}
