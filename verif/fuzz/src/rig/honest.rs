//! What ranks 0 and 2 do with each other, whatever the rogue between them does.

use hydrant_core::collective::{
    Descriptor, Event, Kernel, Kind, Members, Operator, Order, Reduction, Roster,
};
use hydrant_core::handler::REPLY_HEAD;
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::BODY_AT;
use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Atomic, Number, Operation, Rank, Verb};

use super::memory::{PAGED_SHELTER, SHELTER};
use super::node::{Node, Record};
use super::work::LENT;
use super::{ROGUE, SECRET};
use crate::marks::{mark, mark_if};

const TAG: u32 = 1;
const OPERATIONS: u32 = 5;
const TEAM: u16 = 2;
/// More than a frame holds.
const LEN: u64 = 600;

const NEVER_LENT: Address = Address::private(LENT);
const SOURCE: Address = NEVER_LENT.plus(LEN);
const GOT: Address = SOURCE.plus(LEN);
const GOT_PAGED: Address = GOT.plus(LEN);
const FETCHED: Address = GOT_PAGED.plus(LEN);
const SUM: Address = FETCHED.plus(8);
const ECHOED: Address = SUM.plus(8);
/// In the shelter, after what the partner puts.
const CONSTANT: Address = SHELTER.plus(LEN);
const COUNTER: Address = CONSTANT.plus(LEN);

fn pattern(rank: Rank, round: u32) -> Vec<u8> {
    let word = 0x0807_0605_0403_0201_u64.wrapping_mul((3 * round + rank + 1).into());
    word.to_le_bytes().repeat(LEN as usize / 8)
}

/// In each round it puts, gets, adds, calls, sends a request and joins a reduction.
pub struct Honest {
    rank: Rank,
    partner: Rank,
    rounds: u32,
    /// The requests, the replies and the ends of reductions that have come.
    heard: [u32; 3],
}

impl Honest {
    pub fn new(rank: Rank, node: &mut Node) -> Self {
        for at in [NEVER_LENT, CONSTANT, PAGED_SHELTER] {
            node.memory().store(at, &pattern(rank, 0));
        }
        let members = Members::Strided { first: 0, stride: 2, per_node: 1 };
        let roster = Roster { id: SECRET.into(), ranks: 2, me: rank / 2, members };
        assert!(node.push(&Record::order(Order::Open { slot: TEAM, roster })));
        Self { rank, partner: 2 - rank, rounds: 0, heard: [0; 3] }
    }

    pub fn begin_round(&mut self, node: &mut Node) {
        self.rounds += 1;
        let (data, to) = (pattern(self.rank, self.rounds), self.partner);
        node.memory().store(SOURCE, &data);
        node.memory().store(GOT, &[0; 2 * LEN as usize]);
        let operations: [_; OPERATIONS as usize] = [
            Operation::Put { to: SHELTER, from: SOURCE, len: LEN },
            Operation::Get { from: CONSTANT, into: GOT, len: LEN },
            Operation::Get { from: PAGED_SHELTER, into: GOT_PAGED, len: LEN },
            Operation::Fetch {
                at: COUNTER,
                op: Atomic::new(Verb::Add, Number::U64, 1),
                into: FETCHED,
            },
            Operation::Call {
                handler: 0,
                args: &[],
                payload: &data[..8],
                reply: Some((ECHOED, 8)),
            },
        ];
        let sum = Kernel { operator: Operator::Sum, number: Number::U64 };
        let descriptor = Descriptor {
            team: TEAM,
            sequence: self.rounds - 1,
            len: 8,
            reduction: Some(Reduction::Builtin(sum)),
            source: SOURCE,
            target: SUM,
            ..Descriptor::new(Kind::AllReduce)
        };
        let request = Message { handler: 1, args: &[self.rounds], payload: Payload::Medium(&data) };
        let others = [
            Record::message(to, Class::Request, request),
            Record::order(Order::Start { ticket: 0, descriptor }),
        ];
        let commands = operations.map(|it| Record::command(to, TAG, Command::Post(it)));
        assert!(commands.iter().chain(&others).all(|it| node.push(it)), "a ring stays full");
    }

    pub fn attend(&mut self, node: &mut Node) {
        let mail = node.attend();
        for (source, class, bytes) in mail.messages {
            let (message, _) = Message::decode(&bytes, BODY_AT).expect("a host is given sense");
            let reply = Message { payload: Payload::None, ..message };
            if source == self.partner {
                self.heard[class as usize] += 1;
                let (data, args) = (pattern(source, self.rounds), [self.heard[class as usize]]);
                let payload = [Payload::Medium(&data), Payload::None][class as usize];
                assert_eq!(message, Message { handler: 1, args: &args, payload });
            } else {
                assert_eq!(source, ROGUE);
                mark("a message of the rogue's handled");
            }
            if class == Class::Request && !node.host.jams.is_jammed(Class::Reply, source) {
                let is_sent = node.push(&Record::message(source, Class::Reply, reply));
                assert!(is_sent || source == ROGUE, "the ring of replies stays full");
            }
        }
        for report in mail.reports {
            let is_finished = matches!(report.event, Event::Finished(_));
            assert!(is_finished || report.ticket != 0, "{report:?}");
            self.heard[2] += u32::from(report.ticket == 0);
            mark_if(report.ticket != 0 && is_finished, "a collective with the rogue finished");
            mark_if(!is_finished, "a collective with the rogue failed");
        }
    }

    pub fn is_done(&self, node: &Node) -> bool {
        node.host.tallies.finished(TAG) >= self.rounds * OPERATIONS
            && self.heard == [self.rounds; 3]
    }

    pub fn progress(&self, node: &Node) -> String {
        let Self { rank, rounds, heard: [requests, replies, sums], .. } = self;
        let operations = node.host.tallies.finished(TAG);
        format!(
            "in round {rounds}, rank {rank} has had {operations} operations, {requests} requests, \
             {replies} replies and {sums} sums"
        )
    }

    /// Both ranks are done.
    pub fn check_round(&self, node: &mut Node) {
        assert_eq!(node.host.tallies.new_fault(TAG, &mut 0), None);
        assert_eq!(node.host.tallies.finished(TAG), self.rounds * OPERATIONS);
        let [own, theirs] = [self.rank, self.partner].map(|rank| pattern(rank, self.rounds));
        let word = |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().expect("it is longer"));
        let expected = [
            (NEVER_LENT, &pattern(self.rank, 0)[..]),
            (SOURCE, &own),
            (SHELTER, &theirs),
            (GOT, &pattern(self.partner, 0)),
            (GOT_PAGED, &pattern(self.partner, 0)),
            (FETCHED, &u64::from(self.rounds - 1).to_le_bytes()),
            (SUM, &word(&own).wrapping_add(word(&theirs)).to_le_bytes()),
            (ECHOED.plus(REPLY_HEAD as u64), &own[..8]),
        ];
        for (at, bytes) in expected {
            let is_right = node.memory().load(at, bytes.len() as u64) == bytes;
            assert!(is_right, "rank {} has wrong data at {at:?}", self.rank);
        }
    }
}
