//! Credits as a host sees them: a peer is jammed when its share of buffers is full.

use hydrant_core::message::Class;
use hydrant_core::shared::{EndpointShape, HostEnd, Siding};
use hydrant_loom::model::{Reached, depth, explore, together, until};
use hydrant_loom::{Arena, Bell, Scenario, check};

use crate::ring::{CAPACITY, SMALL, produce};
use crate::service::{receive, send};

const SHAPE: EndpointShape = EndpointShape { capacity: CAPACITY, tags: 2, staging: 0 };

/// A host that has seen a clearance counted sees that jam cleared, so it never waits for another.
#[test]
fn a_counted_clearance_shows() {
    explore(None, || {
        let mut arena = Arena::default();
        let (host, engine) = arena.endpoint(SHAPE);
        let clear = &mut || {
            engine.jams.set(Class::Reply, 1, true);
            engine.jams.set(Class::Reply, 1, false);
        };
        together([clear, &mut || {
            until(|| host.jams.clearances() == 1);
            assert!(!host.jams.is_jammed(Class::Reply, 1));
        }]);
    });
}

/// A request that is set aside for a jam holds up no other, and is handled once when that clears.
#[test]
fn a_parked_request_is_not_forgotten() {
    static OVERTAKEN: Reached = Reached::no();
    explore(depth(2, 4), || {
        let (mut arena, bell) = (Arena::default(), Bell::default());
        let (HostEnd { incoming: [requests, _], jams, .. }, mut engine) = arena.endpoint(SHAPE);
        let (mut siding, mut handled) = (Siding::new(requests, jams, [0; 1]), Vec::new());
        let mut serve = || {
            engine.jams.set(Class::Reply, 1, true);
            produce(&mut engine.incoming[0], 1, &[SMALL; 2]);
            // Another clearance has the host look at what it has parked, perhaps too soon.
            engine.jams.set(Class::Request, 3, false);
            engine.jams.set(Class::Reply, 1, false);
            bell.waker()();
        };
        together([&mut serve, &mut || {
            let mut sleep = bell.sleeper();
            while handled.len() < 2 {
                let mut poll = || {
                    let taken = siding.drain(usize::MAX, |source, body| {
                        check(source, SMALL, body);
                        handled.push(source);
                        true
                    });
                    taken > 0
                };
                if !poll() {
                    sleep(&mut poll);
                }
            }
        }]);
        OVERTAKEN.when(handled == [2, 1]);
        handled.sort_unstable();
        assert_eq!(handled, [1, 2]);
    });
    OVERTAKEN.confirm();
}

/// A host that has used up its credit with the real service gets it back as requests are taken, and
/// each of them arrives once.
#[test]
fn credit_returns_to_a_jammed_host() {
    Scenario::new(1, 0).run(|host| {
        // Getting there takes too many steps to try in every order.
        loom::stop_exploring();
        let (port, mut sent) = (host.port(), 0);
        let is_jammed = |end: &HostEnd| end.jams.is_jammed(Class::Request, 0);
        while !is_jammed(&port.end) {
            sent += u32::from(send(&mut port.end, Class::Request, 0, sent));
            port.wait_until(|_| true);
            loom::thread::yield_now();
        }
        loom::explore();
        let mut numbers = Vec::new();
        while is_jammed(&port.end) && numbers.len() < sent as usize {
            numbers.push(receive(port, Class::Request).1);
        }
        port.wait_until(|end| !is_jammed(end));
        loom::stop_exploring();
        numbers.extend((numbers.len()..sent as usize).map(|_| receive(port, Class::Request).1));
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..sent));
    });
}
