//! Acquire against release against evict: a host posts and pins, while the real service counts.
//!
//! A pin is ordinary memory here, so an unpin that is not ordered after the last access is a race.

use hydrant_core::shared::command::Command;
use hydrant_core::shared::{EndpointShape, HostEnd, Listing};
use hydrant_core::{
    Address, Atomic, Census, Chore, Config, Fault, Limits, Memory, Operation, Pinning, Strategy,
    Window,
};
use hydrant_loom::engine::{CONFIG, Engine, Port};
use hydrant_loom::model::{Plain, Reached, depth, explore};

const BUCKET: u64 = 512;
const BUDGET: usize = 8;
const SHAPE: EndpointShape = EndpointShape { capacity: 512, tags: 6, staging: 0 };

/// Six buckets are for the rank's firehoses to itself, and two for its own end.
fn config(strategy: Strategy) -> Config {
    let pinning = Pinning { strategy, strict: false, bucket: 9, buckets: BUDGET as u16 };
    Config { pinning, limits: Limits { transfers: 8, ..CONFIG.limits }, ..CONFIG }
}

/// A paged segment that only its host can pin. One byte stands for all of a bucket's.
#[derive(Default)]
pub struct Heap {
    bytes: [Plain<u8>; 12],
    pinned: [Plain<bool>; 12],
    pins: Plain<u16>,
}

impl Heap {
    pub fn pinned() -> Self {
        let heap = Self::default();
        heap.pinned.iter().for_each(|bucket| bucket.set(true));
        heap
    }

    /// Runs `host` against an engine, and gives what its Firehose then holds.
    fn serve(&self, strategy: Strategy, host: impl Fn(&mut Port)) -> Census {
        let (config, windows) = (config(strategy), vec![self]);
        Engine { config, shape: SHAPE, windows, natives: &[], setup: &[] }.serve(host)[0]
    }

    fn byte(&self, at: Address, index: usize) -> &Plain<u8> {
        let bucket = ((at.offset + index as u64) / BUCKET) as usize;
        assert!(self.pinned[bucket].get(), "bucket {bucket} was touched and is not pinned");
        &self.bytes[bucket]
    }

    fn count(&self) -> usize {
        self.pinned.iter().filter(|it| it.get()).count()
    }

    /// Does the chores that have come.
    fn attend(&self, end: &mut HostEnd) {
        end.reports.drain(usize::MAX, |_, body| {
            let words = std::array::from_fn(|at| u64::from_le_bytes(body.as_chunks().0[at]));
            let Chore { pin, at, buckets } = Chore::from_words(words);
            for pinned in &self.pinned[(at.offset / BUCKET) as usize..][..buckets.into()] {
                assert_ne!(pinned.get(), pin, "the same chore twice");
                pinned.set(pin);
            }
            assert!(self.count() <= BUDGET);
            self.pins.set(self.pins.get() + u16::from(pin) * buckets);
            let answer = Chore::answer(buckets, Ok(())).map(u16::to_le_bytes);
            end.orders.push(Chore::LABEL, 4, |out| out.copy_from_slice(answer.as_flattened()))
        });
    }

    /// Does chores until `done`.
    fn until(&self, port: &mut Port, done: impl Fn(&HostEnd) -> bool) {
        while !done(&port.end) {
            port.wait_until(|end| done(end) || !end.reports.is_empty());
            self.attend(&mut port.end);
        }
    }
}

impl Memory for &Heap {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        at.within(len, self.bytes.len() as u64 * BUCKET)
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        into.iter_mut().enumerate().for_each(|(index, byte)| *byte = self.byte(at, index).get());
        Ok(())
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        from.iter().enumerate().for_each(|(index, &byte)| self.byte(at, index).set(byte));
        Ok(())
    }

    fn atomic(&mut self, _: Address, _: Atomic) -> Result<u64, Fault> {
        unreachable!("no model posts an atomic")
    }

    fn is_pinned_by_host(&self, _: Address) -> bool {
        true
    }
}

impl Window for &Heap {
    fn set_segment(&mut self, _: u8, _: Option<Listing>) -> Result<(), Fault> {
        unreachable!("no model changes a segment")
    }
}

/// The last byte of a bucket, so that two bytes lie across it and the next.
fn across(bucket: u64) -> Address {
    Address { segment: 0, generation: Address::PAGED, offset: (bucket + 1) * BUCKET - 1 }
}

fn post(port: &mut Port, operation: Operation) {
    let command = Command::Post(operation);
    assert!(port.end.commands.push(0, command.encoded_len(), |out| command.encode(0, out)));
}

fn put(from: u64, to: u64) -> Operation<'static> {
    Operation::Put { to: across(to), from: across(from), len: 2 }
}

/// A put evicts only buckets that have been released, and Firehose's counts return to zero.
///
/// Firehoses hold all buckets but two, so the last put evicts those that the one before releases.
#[test]
fn an_acquire_evicts_only_what_has_been_released() {
    explore(depth(1, 2), || {
        // Getting there takes too many steps to try in every order.
        loom::stop_exploring();
        let heap = Heap::default();
        let census = heap.serve(Strategy::Firehose, |port| {
            [2, 4, 6].into_iter().for_each(|to| post(port, put(0, to)));
            heap.until(port, |end| end.tallies.finished(0) == 3);
            loom::explore();
            heap.bytes[1].set(1);
            heap.bytes[9].set(9);
            post(port, put(0, 2));
            post(port, put(8, 4));
            heap.until(port, |end| end.tallies.finished(0) == 5);
            assert_eq!([3, 5].map(|it| heap.bytes[it].get()), [1, 9]);
            assert_eq!([0, 1, 8, 9].map(|it| heap.pinned[it].get()), [false, false, true, true]);
            loom::stop_exploring();
        });
        assert_eq!(census, Census { pinned: BUDGET, remote: 6, local: 0, users: 0 });
    });
}

/// A second put shares the first one's firehose or finds its bucket being unpinned, and either way
/// touches only what is pinned.
#[test]
fn an_acquire_races_the_release_of_the_same_bucket() {
    static SHARED: Reached = Reached::no();
    static UNPINNED_BETWEEN: Reached = Reached::no();
    explore(Some(1), || {
        loom::stop_exploring();
        let heap = Heap::default();
        let census = heap.serve(Strategy::Rendezvous, |port| {
            post(port, Operation::PutCopy { to: across(0), data: &[1] });
            port.wait_until(|end| !end.reports.is_empty());
            loom::explore();
            heap.attend(&mut port.end);
            port.wait_until(|_| true);
            post(port, Operation::PutCopy { to: across(0), data: &[2] });
            heap.until(port, |end| end.tallies.finished(0) == 2);
            assert_eq!(heap.bytes[0].get(), 2);
            loom::stop_exploring();
            heap.until(port, |_| heap.count() == 0);
            SHARED.when(heap.pins.get() == 1);
            UNPINNED_BETWEEN.when(heap.pins.get() == 2);
        });
        assert_eq!(census, Census::default());
    });
    SHARED.confirm();
    UNPINNED_BETWEEN.confirm();
}
