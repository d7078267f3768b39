//! A host and an engine, at the two ends of an endpoint's rings and tallies.

use hydrant_core::Fault;
use hydrant_core::shared::EndpointShape;
use hydrant_loom::Arena;
use hydrant_loom::model::{Plain, depth, explore, together, until};

use crate::ring::{CAPACITY, LARGE, SMALL, consume, produce};

const SHAPE: EndpointShape = EndpointShape { capacity: CAPACITY, tags: 2, staging: 0 };

/// Each of the seven rings joins the right two ends, through a wrap, and disturbs no other.
#[test]
fn every_ring_carries_its_own_records() {
    const LENS: [usize; 3] = [SMALL, LARGE, LARGE];
    for busy in 0..7 {
        explore(depth(1, 3), move || {
            let mut arena = Arena::default();
            let (host, engine) = arena.endpoint(SHAPE);
            let mut rings: Vec<_> = (host.outgoing.into_iter().zip(engine.outgoing))
                .chain([(host.commands, engine.commands), (host.orders, engine.orders)])
                .chain(engine.incoming.into_iter().zip(host.incoming))
                .chain([(engine.reports, host.reports)])
                .collect();
            let (producer, consumer) = &mut rings[busy];
            together([&mut || produce(producer, 0, &LENS), &mut || consume(consumer, 0, &LENS, 1)]);
            assert!(rings.iter().all(|(_, consumer)| consumer.is_empty()));
            assert_eq!([host.tallies.finished(0), host.tallies.finished(1)], [0, 0]);
        });
    }
}

/// Once a count shows an operation, its data and its fault are visible. A fault shows once, and
/// again if the same one recurs.
#[test]
fn a_count_publishes_data_and_faults() {
    const TAG: u32 = 1;
    const OUTCOMES: [Result<(), Fault>; 3] =
        [Ok(()), Err(Fault::OutOfBounds), Err(Fault::OutOfBounds)];
    explore(Some(4), || {
        let mut arena = Arena::default();
        let (mut host, mut engine) = arena.endpoint(SHAPE);
        let data = Plain::default();
        let mut serve = || {
            for (number, outcome) in (1..).zip(OUTCOMES) {
                consume(&mut engine.commands, number, &[SMALL], 1);
                data.set(number);
                engine.tallies.finish(TAG, outcome, 0);
            }
        };
        together([&mut serve, &mut || {
            let mut seen = 0;
            for (number, outcome) in (1..).zip(OUTCOMES) {
                produce(&mut host.commands, number, &[SMALL]);
                until(|| host.tallies.finished(TAG) == number);
                assert_eq!(data.get(), number);
                assert_eq!(host.tallies.new_fault(TAG, &mut seen), outcome.err());
                assert_eq!(host.tallies.new_fault(TAG, &mut seen), None);
            }
        }]);
        assert_eq!(host.tallies.finished(0), 0);
    });
}
