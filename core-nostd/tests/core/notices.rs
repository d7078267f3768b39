//! A notification that overtakes an earlier frame is held until that has come.

use hydrant_core::{Address, Fault, Operation};

use crate::rig::{Node, Ram, assert_idle, at, converse, notify};

/// The receiver holds a frame with a put under tag 1 and a notification under tag 2, and the
/// sender knows. Also gives the frame before it, which is a put to `first` under tag 0.
fn overtaken(first: Address) -> (Node, Node, Vec<u8>) {
    let [mut sender, mut receiver] = Node::pair(true);
    sender.post(Operation::PutCopy { to: first, data: b"1" }, 0).unwrap();
    let late = sender.transmit().remove(0);
    sender.post(Operation::PutCopy { to: at(1), data: b"2" }, 1).unwrap();
    sender.post(notify(3, 7), 2).unwrap();
    receiver.receive(&sender.transmit()[0]);
    sender.receive(&receiver.transmit()[0]);
    assert!(receiver.ram == Ram::new());
    assert_eq!([0, 1, 2].map(|tag| sender.outcome(tag)), [(0, None); 3]);
    (sender, receiver, late)
}

#[test]
fn a_held_frame_is_applied_as_soon_as_the_gap_closes() {
    let (mut sender, mut receiver, late) = overtaken(at(0));
    receiver.receive(&late);
    assert_eq!((&receiver.ram.bytes[..2], receiver.ram.notice(3)), (&b"12"[..], 7));
    converse(&mut sender, &mut receiver);
    assert_eq!([0, 1, 2].map(|tag| sender.outcome(tag)), [(1, None); 3]);
    [sender, receiver].iter().for_each(assert_idle);
}

#[test]
fn a_held_frame_fails_if_its_segment_has_gone_even_when_the_refusal_is_lost() {
    for loses_refusal in [false, true] {
        let (mut sender, mut receiver, late) = overtaken(Address::board(0));
        receiver.ram.generation = Some(1);
        receiver.receive(&late);
        if loses_refusal {
            receiver.transmit();
        }
        (0..100).for_each(|_| converse(&mut sender, &mut receiver));
        let gone = (1, Some(Fault::NoSegment));
        assert_eq!([0, 1, 2].map(|tag| sender.outcome(tag)), [(1, None), gone, gone]);
        assert_eq!((receiver.ram.bytes[1], receiver.ram.notice(3)), (0, 0));
        [sender, receiver].iter().for_each(assert_idle);
    }
}
