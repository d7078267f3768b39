//! Two ranks that share one cache line for their messages.

use hydrant_core::message::Class;
use hydrant_core::shared::{Parcel, Shuttle};
use hydrant_loom::Arena;
use hydrant_loom::model::{Reached, explore, together, until};

fn ends(arena: &mut Arena) -> [Shuttle<'_>; 2] {
    let line = arena.region(Shuttle::BYTES);
    // SAFETY: the memory is new, and these are its two ends.
    [true, false].map(|is_first| unsafe { Shuttle::open(line, is_first) })
}

fn send(end: &mut Shuttle, class: Class, fill: u8) -> bool {
    end.send(class, Shuttle::ROOM, |body| body.fill(fill))
}

fn receive(end: &mut Shuttle, class: Class, fill: u8) {
    until(|| !end.is_empty());
    let mut parcel = Parcel::default();
    let found = end.take(&mut parcel, |_| true).expect("it is not empty");
    assert_eq!((found, parcel.body), (class, [fill; Shuttle::ROOM]));
}

/// Requests and replies arrive whole and once, and each answer makes room for the next message.
#[test]
fn a_conversation_never_lacks_room() {
    explore(None, || {
        let mut arena = Arena::default();
        let [mut asker, mut answerer] = ends(&mut arena);
        let mut ask = || {
            for turn in [1, 3] {
                assert!(send(&mut asker, Class::Request, turn));
                receive(&mut asker, Class::Reply, turn + 1);
            }
        };
        together([&mut ask, &mut || {
            for turn in [1, 3] {
                receive(&mut answerer, Class::Request, turn);
                assert!(send(&mut answerer, Class::Reply, turn + 1));
            }
        }]);
        assert!(asker.is_empty() && answerer.is_empty());
    });
}

/// A record is not overwritten before it has been taken, and an attempt that fails says that it has.
#[test]
fn room_comes_back_without_an_answer() {
    static REFUSED: Reached = Reached::no();
    explore(None, || {
        let mut arena = Arena::default();
        let [mut sender, mut taker] = ends(&mut arena);
        let mut send_two = || {
            assert!(send(&mut sender, Class::Request, 1));
            while !send(&mut sender, Class::Request, 2) {
                REFUSED.when(true);
                loom::thread::yield_now();
            }
        };
        together([&mut send_two, &mut || {
            receive(&mut taker, Class::Request, 1);
            assert!(!taker.send(Class::Reply, Shuttle::ROOM + 1, |_| ()));
            receive(&mut taker, Class::Request, 2);
        }]);
    });
    REFUSED.confirm();
}

/// Nothing is sent to a side that does not yet poll, and a record that is not wanted stays.
#[test]
fn only_a_listener_is_sent_to() {
    explore(None, || {
        let mut arena = Arena::default();
        let line = arena.region(Shuttle::BYTES);
        // SAFETY: the memory is new, and these are its two ends.
        let open = |is_first: bool| unsafe { Shuttle::open(line, is_first) };
        let mut sender = open(true);
        assert!(!send(&mut sender, Class::Reply, 1));
        let mut keep_trying = || {
            while !send(&mut sender, Class::Reply, 1) {
                loom::thread::yield_now();
            }
        };
        together([&mut keep_trying, &mut || {
            let mut taker = open(false);
            assert!(taker.take(&mut Parcel::default(), |_| false).is_none());
            receive(&mut taker, Class::Reply, 1);
        }]);
    });
}
