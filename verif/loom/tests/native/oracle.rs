//! A ring and a `VecDeque` are given the same steps, and must agree.

use std::collections::VecDeque;

use hydrant_core::shared::{BODY_AT, Consumer, Producer};
use hydrant_loom::{Arena, check, fill};
use proptest::collection::vec;
use proptest::prelude::*;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Push(usize),
    /// Offers to take `most` records, and declines any after `accepted`.
    Drain {
        most: usize,
        accepted: usize,
    },
}

pub fn step(capacity: usize) -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..40usize).prop_map(Step::Push),
        3 => (0..capacity / 2).prop_map(Step::Push),
        1 => prop_oneof![capacity / 2..capacity + 32, Just(usize::MAX)].prop_map(Step::Push),
        3 => (0..6usize, 0..6usize).prop_map(|(most, accepted)| Step::Drain { most, accepted }),
    ]
}

/// Regressions are printed with their input, and belong in a test of their own.
pub fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, failure_persistence: None, ..ProptestConfig::default() }
}

fn stride(len: usize) -> usize {
    len.saturating_add(BODY_AT + 15) & !15
}

struct Pair<'a> {
    producer: Producer<'a>,
    consumer: Consumer<'a>,
    capacity: usize,
    /// The label and length of each unread record.
    queue: VecDeque<(u32, usize)>,
    /// Where each ends.
    ends: VecDeque<u32>,
    has_stopped_short: bool,
}

impl<'a> Pair<'a> {
    fn new(arena: &'a mut Arena, capacity: usize) -> Self {
        let (producer, consumer) = arena.ring(capacity);
        let (queue, ends) = Default::default();
        Self { producer, consumer, capacity, queue, ends, has_stopped_short: false }
    }

    /// Moves the empty ring on to `position`, with records whose bodies are never written.
    fn skip_to(&mut self, position: u32) {
        while self.producer.tail() != position {
            let left = (position - self.producer.tail()) as usize;
            assert!(self.producer.push(0, left.min(self.capacity / 2) - BODY_AT, |_| ()));
            assert_eq!(self.consumer.drain(1, |_, _| true), 1);
        }
    }

    fn run(&mut self, steps: &[Step]) {
        for (label, &step) in (0..).zip(steps) {
            match step {
                Step::Push(len) => self.push(label, len),
                Step::Drain { most, accepted } => self.drain(most, accepted),
            }
            assert_eq!(self.consumer.is_empty(), self.queue.is_empty());
        }
        while !self.queue.is_empty() {
            self.drain(usize::MAX, usize::MAX);
        }
        assert!(self.consumer.is_empty());
    }

    fn push(&mut self, label: u32, len: usize) {
        let promised = self.producer.has_room(len);
        assert!(!promised || self.producer.has_room(len / 2), "room for more but not for less");
        assert_eq!(self.producer.push(label, len, |body| fill(label, body)), promised);
        if promised {
            self.ends.push_back(self.producer.tail());
            return self.queue.push_back((label, len));
        }
        // A wrap wastes less than the record after it, so no record takes more than twice its size.
        let strides = self.queue.iter().map(|&(_, len)| stride(len));
        let needed = strides.fold(stride(len), usize::saturating_add);
        assert!(needed > self.capacity / 2, "{len} bytes refused behind {:?}", self.queue);
    }

    fn drain(&mut self, most: usize, accepted: usize) {
        let (mut shown, mut first_ends_a_line) = (0, false);
        let taken = self.consumer.drain(most, |label, body| {
            let (wanted, len) = self.queue[shown];
            assert_eq!((label, body.as_ptr().addr() % 16), (wanted, BODY_AT));
            check(label, len, body);
            first_ends_a_line |= shown == 0 && self.ends.front().is_some_and(|end| end % 64 == 0);
            shown += 1;
            shown <= accepted
        });
        let all = self.queue.len().min(most).min(accepted);
        let may_stop = first_ends_a_line && !self.has_stopped_short;
        assert!(taken == all || (taken == 1 && may_stop), "{taken} of {all}");
        if taken > 0 {
            self.has_stopped_short = taken < all;
        }
        self.queue.drain(..taken);
        self.ends.drain(..taken);
    }
}

fn ring_and_steps() -> impl Strategy<Value = (usize, Vec<Step>)> {
    let capacity = (5..11u32).prop_map(|bits| 1usize << bits);
    capacity.prop_flat_map(|capacity| (Just(capacity), vec(step(capacity), 0..200)))
}

proptest! {
    #![proptest_config(cases(1000))]

    #[test]
    fn rings_of_any_size_agree((capacity, steps) in ring_and_steps()) {
        Pair::new(&mut Arena::default(), capacity).run(&steps);
    }
}

const LARGE: usize = 1 << 15;

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn positions_wrap_at_32_bits(places in 1..=LARGE as u32 / 8, steps in vec(step(LARGE), 100)) {
        let mut arena = Arena::default();
        let mut pair = Pair::new(&mut arena, LARGE);
        let start = (16 * places).wrapping_neg();
        pair.skip_to(start);
        while pair.producer.tail() >= start {
            pair.run(&steps);
            // Even steps that push nothing must get there.
            pair.run(&[Step::Push(0)]);
        }
    }
}

#[test]
fn a_backlog_of_whole_cache_lines_is_not_taken_one_at_a_time() {
    let mut arena = Arena::default();
    let (mut producer, mut consumer) = arena.ring(LARGE);
    let mut taken = Vec::new();
    for _ in 0..3 {
        (0..10).for_each(|_| assert!(producer.push(0, 64 - BODY_AT, |_| ())));
        taken.push(consumer.drain(100, |_, _| true));
    }
    assert_eq!(taken, [1, 19, 10]);
}
