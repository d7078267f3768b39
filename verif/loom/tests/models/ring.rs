//! One producer and one consumer, on a ring of four 16-byte places.

use hydrant_core::shared::{Consumer, Producer};
use hydrant_loom::model::{Plain, depth, explore, together, until};
use hydrant_loom::{Arena, check, fill};

pub const CAPACITY: usize = 64;
/// The longest bodies that take one place, and two.
pub const SMALL: usize = 8;
pub const LARGE: usize = 24;

/// Pushes a record of each length, labelled from `first` on, waiting for room.
pub fn produce(producer: &mut Producer, first: u32, lens: &[usize]) {
    for (label, &len) in (first..).zip(lens) {
        until(|| producer.push(label, len, |body| fill(label, body)));
    }
}

/// Waits for just what [`produce`] pushed, whole and in order, taking `burst` at a time.
pub fn consume(consumer: &mut Consumer, first: u32, lens: &[usize], burst: usize) {
    let mut expected = (first..).zip(lens);
    while expected.size_hint().0 > 0 {
        until(|| {
            let taken = consumer.drain(burst, |label, body| {
                let (wanted, &len) = expected.next().expect("a record that nobody pushed");
                assert_eq!(label, wanted);
                check(label, len, body);
                true
            });
            taken > 0
        });
    }
}

fn stream(preemptions: Option<usize>, lens: &'static [usize], burst: usize) {
    explore(preemptions, move || {
        let mut arena = Arena::default();
        let (mut producer, mut consumer) = arena.ring(CAPACITY);
        together([&mut || produce(&mut producer, 1, lens), &mut || {
            consume(&mut consumer, 1, lens, burst)
        }]);
        assert!(consumer.is_empty());
    });
}

/// A record's label and body are visible once its stamp is.
#[test]
fn payload_is_visible() {
    stream(None, &[LARGE, 0], usize::MAX);
}

/// Space is written again only after the consumer has finished reading it.
#[test]
fn space_is_reused() {
    stream(depth(2, 3), &[SMALL; 5], 1);
}

/// A record that does not fit before the end arrives whole from the start, and so does the next.
#[test]
fn records_wrap() {
    stream(depth(2, 3), &[SMALL, LARGE, LARGE, SMALL], usize::MAX);
}

/// The last record ends where the first one's body lay, and the consumer finds nothing there.
#[test]
fn an_old_body_is_no_record() {
    stream(depth(3, 4), &[LARGE, SMALL, SMALL, SMALL], usize::MAX);
}

/// A record that the consumer has looked at and left is not overwritten.
#[test]
fn a_declined_record_stays() {
    const LENS: [usize; 5] = [SMALL; 5];
    explore(Some(4), || {
        let mut arena = Arena::default();
        let (mut producer, mut consumer) = arena.ring(CAPACITY);
        produce(&mut producer, 0, &LENS[..3]);
        together([&mut || produce(&mut producer, 3, &LENS[3..]), &mut || {
            assert_eq!(consumer.drain(usize::MAX, |label, _| label == 0), 1);
            consume(&mut consumer, 1, &LENS[1..], usize::MAX);
        }]);
        assert!(consumer.is_empty());
    });
}

/// A body built in place is not seen before its push, and arrives as it was left though shortened.
/// The first is prepared past a wrap that its final length would not have needed.
#[test]
fn a_prepared_record_arrives_as_it_was_left() {
    const LENS: [usize; 5] = [SMALL; 5];
    explore(Some(3), || {
        let mut arena = Arena::default();
        let (mut producer, mut consumer) = arena.ring(CAPACITY);
        produce(&mut producer, 0, &LENS[..3]);
        let mut build = || {
            for label in 3..5 {
                until(|| producer.prepare(LARGE).map(|body| fill(label, body)).is_some());
                assert!(producer.push(label, SMALL, |_| ()));
            }
        };
        together([&mut build, &mut || consume(&mut consumer, 0, &LENS, usize::MAX)]);
        assert!(consumer.is_empty());
    });
}

/// Room that is prepared and given up is no record, and leaves none behind a shorter one.
#[test]
fn a_cancelled_record_leaves_nothing() {
    explore(None, || {
        let mut arena = Arena::default();
        let (mut producer, mut consumer) = arena.ring(CAPACITY);
        let mut build = || {
            fill(9, producer.prepare(LARGE).unwrap());
            produce(&mut producer, 1, &[SMALL]);
            fill(9, producer.prepare(SMALL).unwrap());
        };
        together([&mut build, &mut || consume(&mut consumer, 1, &[SMALL], usize::MAX)]);
        assert!(consumer.is_empty());
    });
}

/// A producer that finds its ring empty sees all that the consumer did with the records.
#[test]
fn an_empty_ring_has_been_dealt_with() {
    explore(None, || {
        let (mut arena, effect) = (Arena::default(), Plain::default());
        let (mut producer, mut consumer) = arena.ring(CAPACITY);
        produce(&mut producer, 7, &[SMALL]);
        let mut obey = || {
            consumer.drain(1, |label, _| {
                effect.set(label);
                true
            });
        };
        together([&mut obey, &mut || {
            until(|| producer.is_empty());
            assert_eq!(effect.get(), 7);
        }]);
    });
}
