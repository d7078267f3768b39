//! No bytes from a peer make a live core panic or loop, or reach its private memory.

use hydrant_core::collective::{Descriptor, Kind, Order};
use hydrant_core::message::{Class, Payload};
use hydrant_core::{Address, Operation, Strided};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::rig::{ADD, KEY, Node, PAYLOAD, SIZE, at, message, notify, paged, row};

/// The private bytes that gets and atomics are told to write.
const LENT: usize = 2000;

/// What happens to one frame. The link verifies, so no checksum hides the damage.
#[derive(Clone, Debug)]
enum Mishap {
    None,
    Lose,
    /// Sets bytes, mostly in the header and the first record. The sound frame may follow.
    Edit(Vec<(usize, u8)>, bool),
    /// Shortens it, and makes its header agree.
    Cut(Index),
    /// Keeps the header up to its report count, and replaces the rest.
    Forge {
        flags: u8,
        reports: u8,
        lane: u8,
        ahead: u32,
        body: Vec<u8>,
    },
}

/// Small numbers and extremes get past checks that random bytes fail.
pub fn byte() -> impl Strategy<Value = u8> {
    prop_oneof![3 => Just(0), 3 => 0..10_u8, 2 => 250..=255_u8, 1 => any::<u8>()]
}

/// A grid and a range of it, as they follow a record's head.
pub fn extremes() -> impl Strategy<Value = Vec<u8>> {
    let edge = select(&[i64::MIN, i64::MAX, 1 << 32, 1 << 47, 256, 257][..]);
    let word = prop_oneof![8 => 1..4_i64, 2 => -9..9_i64, 1 => edge];
    vec(word, 9).prop_map(|words| words.into_iter().flat_map(i64::to_le_bytes).collect())
}

/// A well-framed record of any kind, whose bytes are often of a length that its kind has.
fn record() -> impl Strategy<Value = Vec<u8>> {
    let sized = select(&[8, 10, 18][..]).prop_flat_map(|len| vec(byte(), len));
    let segment = select(&[0, 0, 0, 1, Address::BOARD as u8][..]);
    let place = (0..SIZE + 9, select(&[0, 0, 1 << 32, 17 << 32, 1 << 63][..]));
    let place = place.prop_map(|(offset, above)| offset | above);
    (0..32_u8, segment, 0..4_u8, place, prop_oneof![sized, extremes()]).prop_map(
        |(kind, segment, ticket, offset, bytes)| {
            let head = [kind, segment, bytes.len() as u8, 0, ticket, 0, 1, 0];
            [&head[..], &offset.to_le_bytes(), &bytes].concat()
        },
    )
}

/// A move, begun or not, of firehoses and buckets that may exist. Its rest is a put that rides.
fn a_move() -> impl Strategy<Value = Vec<u8>> {
    let bucket = prop_oneof![4 => 0..10_u64, 1 => select(&[1 << 39, (1 << 40) - 1, u64::MAX][..])];
    let aim = (0..4_u16, 0..4_u64, bucket).prop_map(|(hose, segment, bucket)| {
        [&hose.to_le_bytes()[..], &(segment << 56 | 1 << 55 | bucket).to_le_bytes()].concat()
    });
    (select(&[23, 23, 26][..]), 0..6_u8, vec(aim, 0..6), 0..SIZE + 9).prop_map(
        |(kind, count, aims, offset)| {
            let head = [kind, 1, 10 * aims.len() as u8, 0, count, 0, 0, 0];
            [&head[..], &(1 << 63 | offset).to_le_bytes(), &aims.concat()].concat()
        },
    )
}

fn records() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![4 => record(), 1 => vec(a_move(), 1..5).prop_map(|moves| moves.concat())]
}

fn mishap() -> impl Strategy<Value = Mishap> {
    let place =
        prop_oneof![1 => 0..26_usize, 6 => 26..72_usize, 3 => 72..128_usize, 1 => 128..576_usize];
    let large = (byte(), 0..9000_usize).prop_map(|(byte, len)| vec![byte; len]);
    let body = prop_oneof![9 => vec(byte(), 0..100), 9 => records(), 1 => large];
    let edits = (vec((place, byte()), 1..4), any::<bool>());
    let forged = (0..16_u8, prop_oneof![Just(0), 0..4_u8], byte(), 0..40_u32, body);
    prop_oneof![
        6 => Just(Mishap::None),
        1 => Just(Mishap::Lose),
        4 => edits.prop_map(|(edits, both)| Mishap::Edit(edits, both)),
        1 => any::<Index>().prop_map(Mishap::Cut),
        2 => forged.prop_map(|(flags, reports, lane, ahead, body)| {
            Mishap::Forge { flags, reports, lane, ahead, body }
        }),
    ]
}

fn deliver(node: &mut Node, sound: &[u8], mishap: &Mishap) {
    let mut frame = sound.to_vec();
    match mishap {
        Mishap::None => {}
        Mishap::Lose => return,
        Mishap::Edit(edits, _) => {
            edits.iter().for_each(|&(at, byte)| frame[at % sound.len()] = byte)
        }
        Mishap::Cut(index) => frame.truncate(32 + index.index(sound.len() - 31)),
        Mishap::Forge { flags, reports, lane, ahead, body } => {
            let sequence = (KEY as u32).wrapping_add(*ahead).to_le_bytes();
            frame = [&sound[..26], &[*reports, *lane], &sequence, body].concat();
            frame[5] = *flags;
        }
    }
    if frame.len() != sound.len() {
        let len = frame.len() as u16;
        frame[6..8].copy_from_slice(&len.to_le_bytes());
    }
    node.receive(&frame);
    if matches!(mishap, Mishap::Edit(_, true) | Mishap::Forge { .. }) {
        node.receive(sound);
    }
}

/// Queues one of each kind of work, as far as there is room, and handles what has arrived.
fn keep_busy(node: &mut Node, round: usize) {
    let own = Address::private(0);
    let backwards = Strided { local: Some([-16, 0, 0]), first: 5, count: 90, ..row(100, 8) };
    let operations = [
        Operation::PutCopy { to: at(8), data: b"copied" },
        Operation::PutCopy { to: at(SIZE), data: b"refused" },
        Operation::Put { to: at(64), from: own, len: 1500 },
        Operation::Get { from: at(0), into: own, len: LENT as u64 },
        Operation::Get { from: at(0), into: own, len: 16 },
        Operation::Fetch { at: at(0), op: ADD, into: own },
        Operation::Update { at: at(0), op: ADD },
        notify(1, 2),
        Operation::PutStrided { to: at(2000), from: own, shape: row(100, -16) },
        Operation::GetStrided { from: at(0), into: own, shape: row(100, 24) },
        Operation::GetStrided { from: at(0), into: own.plus(LENT as u64 - 8), shape: backwards },
        Operation::PutCopy { to: paged(1, 510), data: b"rides" },
        Operation::Call { handler: 0, args: &[], payload: &[2; 1500], reply: Some((own, 1500)) },
        Operation::Get { from: paged(2, 1000), into: own, len: LENT as u64 },
        Operation::Put { to: paged(1, 2000), from: paged(2, 0), len: 1500 },
        Operation::Update { at: paged(1, 4088), op: ADD },
        Operation::Call { handler: 0, args: &[1], payload: b"passed", reply: None },
    ];
    let payloads = [Payload::None, Payload::Medium(&[1; 1500]), Payload::Long(at(0), b"long")];
    let request = message(&[1, 2, 3], payloads[round % payloads.len()]);
    let descriptor = Descriptor {
        sequence: round as u32,
        len: 8 + 1000 * (round as u64 % 2),
        source: at(0),
        target: at(2048),
        ..Descriptor::new(Kind::GatherAll)
    };
    node.core.order(&Order::Start { ticket: round as u16 % 4, descriptor }, &mut node.ram);
    node.core.take_report();
    if let Some(chore) = node.core.take_chore() {
        node.core.finish_chores(chore.buckets, Ok(()), &mut node.ram);
    }
    let peer = 1 - node.core.config().rank;
    // Damage can jam a lane for good, and then these are declined.
    let _ = node.post(operations[round % operations.len()], 1);
    let _ = node.core.send(peer, [Class::Request, Class::Reply][round % 2], &request);
    for class in [Class::Request, Class::Reply] {
        node.drain(class, |message| assert_eq!(message.check(PAYLOAD), Ok(())));
    }
}

proptest! {
    #[test]
    fn arbitrary_bytes_are_counted_and_change_nothing(frames in vec(vec(byte(), 0..100), 1..20)) {
        let [mut node, _] = [0, 1].map(Node::offloading);
        keep_busy(&mut node, 3);
        node.transmit();
        let before = (node.ram.clone(), node.core.entries_in_use(), node.core.deadline());
        frames.iter().for_each(|frame| node.receive(frame));
        let counters = node.core.counters();
        prop_assert_eq!(counters.malformed + counters.foreign, frames.len() as u64);
        prop_assert!(before == (node.ram, node.core.entries_in_use(), node.core.deadline()));
    }

    #[test]
    fn any_record_is_taken_or_dropped(records in vec((records(), 2..4_u8, 0..2_u32), 20)) {
        for (body, lane, ahead) in records {
            let [mut node, mut peer] = [0, 1].map(Node::offloading);
            node.ram.bytes[SIZE as usize + LENT..].fill(0xC3);
            // Results then find queries of every kind that await them.
            [3, 5, 9, 10, 11, 12].into_iter().for_each(|round| keep_busy(&mut node, round));
            peer.post(notify(0, 1), 0).unwrap();
            let forged = Mishap::Forge { flags: 1 | 8, reports: 0, lane, ahead, body };
            deliver(&mut node, &peer.transmit()[0], &forged);
            node.transmit();
            prop_assert!(node.ram.bytes[SIZE as usize + LENT..].iter().all(|&byte| byte == 0xC3));
        }
    }

    #[test]
    fn a_conversation_survives_any_damage(mishaps in vec(mishap(), 1..200), pace in 1..400_u64) {
        let mut nodes = [0, 1].map(Node::offloading);
        let mut mishaps = mishaps.iter().cycle();
        for node in &mut nodes {
            node.ram.bytes[SIZE as usize + LENT..].fill(0xC3);
        }
        for round in 0..100 {
            for (from, to) in [(0, 1), (1, 0)] {
                nodes[from].now += pace;
                keep_busy(&mut nodes[from], round);
                for (frame, mishap) in nodes[from].transmit().iter().zip(&mut mishaps) {
                    deliver(&mut nodes[to], frame, mishap);
                }
            }
        }
        for node in &nodes {
            prop_assert!(node.ram.bytes[SIZE as usize + LENT..].iter().all(|&byte| byte == 0xC3));
        }
    }
}
