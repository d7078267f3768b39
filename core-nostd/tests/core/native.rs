//! Native puts and gets, over a pretend NIC that puts them off, reorders them and fails them.

use hydrant_core::rma::{Errand, Piece, Reach, Registration, Rma};
use hydrant_core::{Address, Block, Fate, Fault, Link, Operation, Rank};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::garbage::byte;
use crate::rig::{Node, SIZE, Wire, assert_idle, at, config, notify};

const LEN: u64 = 1000;

#[derive(Default)]
struct Nic {
    wire: Wire,
    /// By id, which is also the key: the range, while it is registered.
    regions: Vec<Option<(u64, u64)>>,
    errands: Vec<(bool, Vec<Piece>, Option<bool>)>,
    is_full: bool,
}

impl Link for Nic {
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        self.wire.stage(to, len)
    }

    fn flush(&mut self) {}

    fn receive(&mut self, _: impl FnMut(&[u8])) -> usize {
        0
    }

    fn rma(&mut self) -> Option<&mut dyn Rma> {
        Some(self)
    }
}

impl Rma for Nic {
    fn reaches(&self, _: Rank) -> bool {
        true
    }

    fn register(&mut self, start: u64, len: u64, public: bool) -> Option<Registration> {
        assert!(!public || start + len <= SIZE, "private memory was made public");
        let id = self.regions.len() as u32;
        self.regions.push(Some((start, len)));
        Some(Registration { id, key: id.into(), base: start })
    }

    fn deregister(&mut self, id: u32) {
        self.regions[id as usize].take().expect("it is registered");
    }

    fn start(&mut self, _: Rank, is_write: bool, pieces: &[Piece]) -> Option<Errand> {
        (!self.is_full).then(|| {
            self.errands.push((is_write, pieces.to_vec(), None));
            self.errands.len() as Errand - 1
        })
    }

    fn outcome(&self, errand: Errand) -> Option<bool> {
        self.errands[usize::from(errand)].2
    }

    fn end(&mut self, _: Errand) {}
}

impl Nic {
    #[track_caller]
    fn check(&self, id: u64, at: u64, len: u64) {
        let (start, size) = self.regions[id as usize].expect("the key is stale");
        assert!(start <= at && at + len <= start + size, "a piece is outside its region");
    }
}

/// Rank 0 reaches for rank 1.
struct Pair {
    nodes: [Node; 2],
    nics: [Nic; 2],
}

impl Pair {
    fn new() -> Self {
        let reach =
            Reach { least_put: 600, least_get: 600, most: 700, pieces: 2, registers_local: true };
        let nodes = [0, 1].map(|rank| {
            let mut config = config(rank, true);
            config.limits.transfers = 16;
            let mut node = Node::new(config);
            let block = Block::forever(vec![0; config.native_bytes()].leak());
            node.core.go_native(reach, block).unwrap();
            node.core.expect_release(false);
            node
        });
        Self { nodes, nics: Default::default() }
    }

    /// Polls each rank, and lets `carry` change or lose each frame.
    fn poll(&mut self, step: u64, mut carry: impl FnMut(&mut Vec<u8>) -> bool) {
        for from in [0, 1] {
            let node = &mut self.nodes[from];
            node.now += step;
            node.core.transmit(&mut self.nics[from], &mut node.ram, node.now);
            for mut frame in std::mem::take(&mut self.nics[from].wire.0) {
                if carry(&mut frame) {
                    self.nodes[1 - from].receive(&frame);
                }
            }
        }
    }

    /// Ends one of the errands that are under way.
    fn land(&mut self, which: usize, works: bool) {
        let errands = &self.nics[0].errands;
        let flying = Vec::from_iter((0..errands.len()).filter(|&it| errands[it].2.is_none()));
        let Some(&errand) = flying.get(which % flying.len().max(1)) else { return };
        let ([here, there], (is_write, pieces, _)) = (&mut self.nodes, &errands[errand]);
        for &Piece { local, registration, remote, key, len } in pieces.iter().filter(|_| works) {
            self.nics[0].check(registration.unwrap().into(), local, len);
            self.nics[1].check(key, remote, len);
            let here = &mut here.ram.bytes[local as usize..][..len as usize];
            let there = &mut there.ram.bytes[remote as usize..][..len as usize];
            if *is_write { there.copy_from_slice(here) } else { here.copy_from_slice(there) }
        }
        self.nics[0].errands[errand].2 = Some(works);
    }

    /// Long enough for every lease to lapse.
    fn settle(&mut self) {
        self.nics[0].is_full = false;
        for _ in 0..100 {
            self.land(0, true);
            self.poll(20_000, |_| true);
        }
    }

    /// Two puts of sevens, their notification, and a get of nines.
    fn post_all(&mut self) {
        self.nodes[0].ram.bytes[SIZE as usize..][..LEN as usize].fill(7);
        self.nodes[1].ram.bytes[3 * LEN as usize..][..LEN as usize].fill(9);
        let from = Address::private(0);
        self.nodes[0].post(Operation::Put { to: at(0), from, len: LEN }, 1).unwrap();
        self.nodes[0].post(Operation::Put { to: at(LEN), from, len: LEN }, 1).unwrap();
        self.nodes[0].post(notify(0, 1), 2).unwrap();
        let get = Operation::Get { from: at(3 * LEN), into: from.plus(LEN), len: LEN };
        self.nodes[0].post(get, 3).unwrap();
    }
}

fn holds(node: &Node, start: u64, len: u64, byte: u8) -> bool {
    node.ram.bytes[start as usize..][..len as usize].iter().all(|&it| it == byte)
}

proptest! {
    #[test]
    fn whatever_the_nic_does_the_data_arrives_before_its_notification(dice in vec(any::<u8>(), 0..200)) {
        let mut pair = Pair::new();
        pair.post_all();
        pair.nodes[0].core.begin_flush();
        for die in dice {
            match die % 8 {
                0 | 1 => pair.land(usize::from(die / 8), die < 220),
                2 => pair.nics[0].is_full = die < 80,
                _ => pair.poll(die.into(), |_| die < 230),
            }
            let [initiator, target] = &pair.nodes;
            prop_assert!(target.ram.notice(0) == 0 || holds(target, 0, 2 * LEN, 7));
            prop_assert!(!initiator.core.is_flushed() || target.ram.notice(0) == 1);
        }
        pair.settle();
        let [initiator, target] = &pair.nodes;
        prop_assert_eq!([1, 2, 3].map(|tag| initiator.outcome(tag)), [(2, None), (1, None), (1, None)]);
        prop_assert!(holds(target, 0, 2 * LEN, 7) && holds(initiator, SIZE + LEN, LEN, 9));
        prop_assert!(initiator.core.is_flushed() && initiator.core.is_drained());
        prop_assert!(pair.nics[0].regions.iter().all(Option::is_none));
        pair.nodes.iter().for_each(assert_idle);
    }

    #[test]
    fn a_deleted_segment_keeps_its_key_until_the_lease_is_back(polls in 0..12_usize) {
        let mut pair = Pair::new();
        pair.post_all();
        for _ in 0..polls {
            pair.land(0, true);
            pair.poll(10, |_| true);
        }
        pair.nodes[1].ram.generation = None;
        pair.nodes[1].core.review_segments();
        pair.settle();
        let (count, fault) = pair.nodes[0].outcome(3);
        prop_assert!(count == 1 && (fault == Some(Fault::NoSegment) || (polls > 3 && fault.is_none())));
        prop_assert!(pair.nics[1].regions.iter().all(Option::is_none));
        pair.nodes.iter().for_each(assert_idle);
    }

    /// The link is told only of memory that was posted, whatever the terms say.
    #[test]
    fn damaged_leases_reach_no_other_local_memory(edits in vec((32..110_usize, byte()), 1..40)) {
        let (mut pair, mut edits) = (Pair::new(), edits.into_iter());
        pair.post_all();
        for _ in 0..40 {
            pair.land(0, false);
            pair.poll(50, |frame| {
                let (at, byte) = edits.next().unwrap_or((usize::MAX, 0));
                frame.get_mut(at).into_iter().for_each(|it| *it = byte);
                true
            });
        }
        for piece in pair.nics[0].errands.iter().flat_map(|errand| &errand.1) {
            prop_assert!(SIZE <= piece.local && piece.local + piece.len <= SIZE + 2 * LEN);
        }
    }
}

#[test]
fn errands_that_never_end_are_given_up_after_a_death() {
    let mut pair = Pair::new();
    pair.post_all();
    (0..3).for_each(|_| pair.poll(10, |_| true));
    let [node, _] = &mut pair.nodes;
    assert!(node.core.counters().native_operations > 0);
    node.core.lose(1, Fate::Dead, &mut node.ram);
    pair.poll(1_000_000, |_| false);
    assert_eq!(
        pair.nodes[0].outcome(3).0,
        0,
        "a buffer was given back while data could land in it"
    );
    (0..80).for_each(|_| pair.poll(20_000, |_| false));
    let dead = Some(Fault::Dead);
    assert_eq!([1, 2, 3].map(|tag| pair.nodes[0].outcome(tag)), [(2, dead), (1, dead), (1, dead)]);
    assert_idle(&pair.nodes[0]);
}

#[test]
fn a_released_buffer_is_held_only_until_its_errand_ends() {
    let mut pair = Pair::new();
    pair.post_all();
    (0..3).for_each(|_| pair.poll(10, |_| true));
    let (node, copy) = (&mut pair.nodes[0], Address::private(2 * LEN));
    node.ram.bytes[(SIZE + 2 * LEN) as usize..][..LEN as usize].fill(7);
    [1, 3].into_iter().for_each(|tag| node.core.release(tag, |_, _| copy));
    assert!(node.core.holds_released());
    (0..3).for_each(|_| pair.land(0, true));
    pair.poll(10, |_| true);
    assert!(!pair.nodes[0].core.holds_released());
    pair.nodes[0].ram.bytes[SIZE as usize..][..2 * LEN as usize].fill(1);
    pair.settle();
    assert!(holds(&pair.nodes[1], 0, 2 * LEN, 7) && holds(&pair.nodes[0], SIZE, 2 * LEN, 1));
    assert_eq!([1, 3].map(|tag| pair.nodes[0].outcome(tag)), [(2, None), (1, None)]);
}
