//! A peer that writes nonsense. Records may be lost or made up, but no call panics, hangs or
//! leaves the region: slices are checked here, stray writes by the arena, and stamps by the core's
//! debug assertions.

use std::sync::atomic::Ordering::Relaxed;

use hydrant_core::shared::{
    Consumer, EndpointError, EndpointShape, EngineEnd, HostEnd, Mailbox, MailboxShape, Outbox,
    Producer, Region, ring_bytes,
};
use hydrant_loom::{Arena, fill};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use crate::oracle::{Step, cases, step};

const CAPACITY: usize = 128;
const SHAPE: MailboxShape = MailboxShape { hot: 1, common: 2, capacity: CAPACITY };

/// A value close to a real stamp or position is likelier to get through than a random one.
fn lie() -> impl Strategy<Value = u32> {
    prop_oneof![
        (0..4u32, 0..2 * CAPACITY as u32).prop_map(|(kind, len)| kind << 30 | len),
        (0..4u32).prop_map(|kind| kind << 30),
        (0..2 * CAPACITY as u32).prop_map(u32::wrapping_neg),
        any::<u32>(),
    ]
}

/// Steps, before some of which a lie is written to one of the `words` that steer the structure.
fn script(words: Vec<usize>) -> impl Strategy<Value = Vec<(Option<(usize, u32)>, Step)>> {
    vec((option::of((prop::sample::select(words), lie())), step(CAPACITY)), 0..200)
}

/// The head and the stamps of a ring that starts at byte `start`.
fn ring_words(start: usize) -> impl Iterator<Item = usize> {
    let stamps = (ring_bytes(0)..ring_bytes(CAPACITY)).step_by(16);
    [0, 0].into_iter().chain(stamps).map(move |at| (start + at) / 4)
}

/// The open rings' bits, and each ring's owner, tail, head and stamps.
fn mailbox_words() -> Vec<usize> {
    let seat = |before| {
        let start = MailboxShape { hot: 0, common: before, ..SHAPE }.bytes();
        [0, start / 4, start / 4 + 1].into_iter().chain(ring_words(start + ring_bytes(0)))
    };
    (0..SHAPE.hot + SHAPE.common).flat_map(seat).collect()
}

fn tell(region: Region, lie: Option<(usize, u32)>) {
    if let Some((word, value)) = lie {
        region.words()[word].store(value, Relaxed);
    }
}

fn assert_inside(region: Region, body: &[u8]) {
    let (start, body) = (region.as_ptr().addr(), body.as_ptr_range());
    assert!(start <= body.start.addr() && body.end.addr() <= start + region.size());
}

fn write(region: Region) -> impl FnOnce(&mut [u8]) {
    move |body| {
        assert_inside(region, body);
        fill(0, body);
    }
}

fn read(region: Region, mut accepted: usize) -> impl FnMut(u32, &[u8]) -> bool {
    move |_, body| {
        assert_inside(region, body);
        accepted.checked_sub(1).map(|left| accepted = left).is_some()
    }
}

#[test]
fn an_engine_refuses_an_endpoint_that_it_does_not_know() {
    const OURS: EndpointShape = EndpointShape { capacity: CAPACITY, tags: 4, staging: 32 };
    let open = |theirs, len, lie| {
        let mut arena = Arena::default();
        let mut region = arena.region(OURS.bytes());
        // SAFETY: the endpoint has one of each end, and neither is used.
        unsafe {
            HostEnd::new(region, theirs);
            tell(region, lie);
            EngineEnd::open(region.cut(len), OURS).err()
        }
    };
    assert_eq!(open(OURS, OURS.bytes(), None), None);
    assert_eq!(open(OURS, OURS.bytes() - 16, None), Some(EndpointError));
    assert_eq!(open(EndpointShape { tags: 2, ..OURS }, OURS.bytes(), None), Some(EndpointError));
    for word in 0..5 {
        assert_eq!(open(OURS, OURS.bytes(), Some((word, 0))), Some(EndpointError));
    }
}

proptest! {
    #![proptest_config(cases(1000))]

    #[test]
    fn a_ring_stays_in_its_memory(script in script(ring_words(0).collect())) {
        let mut arena = Arena::default();
        let region = arena.region(ring_bytes(CAPACITY));
        // SAFETY: the ring has one of each end, and lies are told while no body is borrowed.
        let (mut producer, mut consumer) =
            unsafe { (Producer::new(region, 0), Consumer::new(region)) };
        for (lie, step) in script {
            tell(region, lie);
            match step {
                Step::Push(len) => _ = producer.push(0, len, write(region)),
                Step::Drain { most, accepted } => {
                    assert!(consumer.drain(most, read(region, accepted)) <= most);
                }
            }
        }
    }

    #[test]
    fn a_mailbox_stays_in_its_memory(script in script(mailbox_words())) {
        let mut arena = Arena::default();
        let region = arena.region(SHAPE.bytes());
        // SAFETY: the mailbox has one receiver, and lies are told while no body is borrowed.
        let (mut mailbox, mut outboxes) = unsafe {
            (Mailbox::new(region, SHAPE), [0, 1].map(|sender| Outbox::new(region, SHAPE, sender)))
        };
        for (lie, step) in script {
            tell(region, lie);
            match step {
                Step::Push(len) => _ = outboxes[len % 2].send(len, write(region)),
                Step::Drain { most, accepted } => {
                    mailbox.drain(most, read(region, accepted));
                    outboxes[most % 2].tidy();
                }
            }
        }
    }
}
