//! What a scenario's program does with its ranks.

use std::collections::BTreeMap;

use hydrant_core::handler::{Handler, MAX_BYTES, Native, REPLY_HEAD};
use hydrant_core::message::MAX_ARGS;
use hydrant_core::{Address, Atomic, Fault, Micros, Operation, Rank};

use super::{NOTIFICATIONS, SEGMENT_BYTES, Scenario};
use crate::offload::{Cluster, PLAIN, PRIVATE, SIZE, Ticket};
use crate::random::Random;

/// The private memory that one operation has.
const ROOM: u64 = (REPLY_HEAD + MAX_BYTES) as u64;

/// One run's ranks. The program acts for all of them, and time passes only while it waits.
///
/// A rank that does not exist, bytes outside the segment, and more than 8 KiB in one operation
/// panic, and so fail the run.
pub struct Job<'c, 'a> {
    cluster: &'c mut Cluster<'a>,
    scenario: &'c Scenario,
    random: Random,
    running: BTreeMap<Ticket, (Rank, Address, Yield)>,
    finished: BTreeMap<Ticket, Result<Vec<u8>, Fault>>,
}

/// An operation that has been started. Operations land in any order.
#[derive(Debug)]
pub struct Pending(Ticket);

/// What an operation leaves in its room.
#[derive(Clone, Copy)]
enum Yield {
    Bytes(usize),
    Reply,
}

impl<'c, 'a> Job<'c, 'a> {
    pub(super) fn new(cluster: &'c mut Cluster<'a>, scenario: &'c Scenario, seed: u64) -> Self {
        let (running, finished) = Default::default();
        Self { cluster, scenario, random: Random::new(seed, "scenario"), running, finished }
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> u32 {
        self.scenario.ranks
    }

    /// A number below `bound` that the seed decides. A run that uses other chance cannot be replayed.
    pub fn random(&mut self, bound: u64) -> u64 {
        self.random.below(bound)
    }

    /// Rank `from` calls `H` on rank `to`. It gives the reply.
    pub fn call<H: Handler>(
        &mut self,
        from: Rank,
        to: Rank,
        args: &[u32],
        payload: &[u8],
    ) -> Pending {
        assert!(args.len() <= MAX_ARGS, "a call has up to {MAX_ARGS} arguments");
        let number = self.scenario.handlers.iter().position(|it| it.0.id == Native::of::<H>().id);
        let handler = number.unwrap_or_else(|| panic!("the scenario has no handler `{}`", H::NAME));
        let room = self.room(from, payload.len());
        let (handler, reply) = (handler as u8, Some((room, MAX_BYTES as u32)));
        self.start(
            [from, to],
            Operation::Call { handler, args, payload, reply },
            room,
            Yield::Reply,
        )
    }

    /// Rank `from` writes to the segment of rank `to`.
    pub fn put(&mut self, from: Rank, to: Rank, offset: u64, data: &[u8]) -> Pending {
        let (room, len) = (self.room(from, data.len()), data.len() as u64);
        self.cluster.pages(from).store(room, data);
        let put = Operation::Put { to: place(offset, data.len()), from: room, len };
        self.start([from, to], put, room, Yield::Bytes(0))
    }

    /// Rank `from` reads the segment of rank `to`. It gives the bytes.
    pub fn get(&mut self, from: Rank, to: Rank, offset: u64, len: usize) -> Pending {
        let into = self.room(from, len);
        let get = Operation::Get { from: place(offset, len), into, len: len as u64 };
        self.start([from, to], get, into, Yield::Bytes(len))
    }

    /// Rank `from` does `op` to a word of rank `to`. It gives the bytes that the word held.
    pub fn atomic(&mut self, from: Rank, to: Rank, offset: u64, op: Atomic) -> Pending {
        let (into, at) = (self.room(from, 0), place(offset, op.width()));
        self.start([from, to], Operation::Fetch { at, op, into }, into, Yield::Bytes(op.width()))
    }

    /// Rank `from` sets a notification of rank `to`, after its earlier writes there have landed.
    pub fn notify(&mut self, from: Rank, to: Rank, slot: u32, value: u32) -> Pending {
        assert!(slot < NOTIFICATIONS, "a rank has {NOTIFICATIONS} notifications");
        assert_ne!(value, 0, "a notification's value");
        let room = self.room(from, 0);
        self.start(
            [from, to],
            Operation::Notify { slot, value, guard: PLAIN },
            room,
            Yield::Bytes(0),
        )
    }

    /// Lets time pass until the operation has finished.
    pub fn wait(&mut self, Pending(ticket): Pending) -> Result<Vec<u8>, Fault> {
        let _ = self.cluster.wait(ticket);
        self.collect();
        self.finished.remove(&ticket).expect("an operation of this run")
    }

    /// Lets time pass until a notification of `rank` is set, and resets it. Gives its value.
    pub fn wait_for_notification(&mut self, rank: Rank, slot: u32) -> u32 {
        self.cluster.until(|cluster| cluster.pages(rank).take_notice(slot))
    }

    /// Lets so many microseconds pass.
    pub fn pause(&mut self, micros: Micros) {
        self.cluster.pause(micros);
    }

    /// What a rank sees in its own segment now.
    pub fn load(&self, rank: Rank, offset: u64, len: usize) -> Vec<u8> {
        self.cluster.pages(self.member(rank)).load(place(offset, len), len)
    }

    /// A rank writes to its own segment.
    pub fn store(&mut self, rank: Rank, offset: u64, data: &[u8]) {
        self.cluster.pages(self.member(rank)).store(place(offset, data.len()), data);
    }

    fn member(&self, rank: Rank) -> Rank {
        assert!(rank < self.ranks(), "there is no rank {rank} among {}", self.ranks());
        rank
    }

    /// Room that no running operation has, for one of `len` bytes. It waits if there is none.
    fn room(&mut self, rank: Rank, len: usize) -> Address {
        assert!(len <= MAX_BYTES, "an operation of a scenario moves up to {MAX_BYTES} bytes");
        loop {
            self.collect();
            let own = self.running.iter().filter(|(_, it)| it.0 == self.member(rank));
            let mut rooms = (0..SIZE / ROOM).map(|index| PRIVATE.plus(index * ROOM));
            if let Some(free) = rooms.find(|&room| own.clone().all(|(_, it)| it.1 != room)) {
                return free;
            }
            let oldest = own.map(|(&ticket, _)| ticket).next();
            let _ = self.cluster.wait(oldest.expect("every room is taken"));
        }
    }

    fn start(
        &mut self,
        ranks: [Rank; 2],
        operation: Operation,
        room: Address,
        it: Yield,
    ) -> Pending {
        let [from, to] = ranks.map(|rank| self.member(rank));
        let ticket = self.cluster.post(from, to, operation);
        self.running.insert(ticket, (from, room, it));
        Pending(ticket)
    }

    /// Copies out what finished operations have given, which frees their rooms.
    fn collect(&mut self) {
        self.running.retain(|&ticket, &mut (rank, room, it)| {
            let Some(outcome) = self.cluster.outcome(ticket) else { return true };
            let pages = self.cluster.pages(rank);
            let bytes = outcome.map(|()| match it {
                Yield::Bytes(len) => pages.load(room, len),
                Yield::Reply => {
                    let len = u32::from_le_bytes(pages.load(room, 4).as_chunks().0[0]);
                    pages.load(room.plus(REPLY_HEAD as u64), len as usize)
                }
            });
            self.finished.insert(ticket, bytes);
            false
        });
    }
}

fn place(offset: u64, len: usize) -> Address {
    let fits = offset.checked_add(len as u64).is_some_and(|end| end <= SEGMENT_BYTES);
    assert!(fits, "{len} bytes at {offset} leave a segment of {SEGMENT_BYTES}");
    PLAIN.plus(offset)
}
