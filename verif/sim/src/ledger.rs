//! What the whole job has been promised, against which each outcome is checked.

use std::collections::BTreeMap;

use hydrant_core::message::{Class, MAX_ARGS, Message, Payload};
use hydrant_core::{Address, Atomic, Rank};

use crate::program::payload_len;
use crate::ram::{self, Ram, WORDS};
use crate::random::Random;
use crate::{Kind, Report, Setting, Stat};

/// A message that owns its parts. An odd handler replies.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Letter {
    handler: u8,
    args: Vec<u32>,
    kind: Kind,
    /// A Long's segment and offset, and the length of one that has landed.
    place: (u8, u64, u64),
    bytes: Vec<u8>,
}

impl Letter {
    pub fn draw(random: &mut Random, kind: Kind, args: usize, len: usize, answered: bool) -> Self {
        let args: Vec<_> = (0..args).map(|_| random.word() as u32).collect();
        let to = Address { segment: random.below(255) as u8, offset: random.word() };
        let payload = match kind {
            Kind::Short => Payload::None,
            Kind::Medium => Payload::Medium(random.bytes(len)),
            Kind::Long => Payload::Long(to, random.bytes(len)),
            Kind::Landed => Payload::Landed(to, random.word()),
        };
        let handler = random.word() as u8 & !1 | u8::from(answered);
        Self::copy(&Message { handler, args: &args, payload })
    }

    fn copy(message: &Message) -> Self {
        let (kind, to, landed, bytes) = match message.payload {
            Payload::None => (Kind::Short, Address::default(), 0, &[][..]),
            Payload::Medium(bytes) => (Kind::Medium, Address::default(), 0, bytes),
            Payload::Long(to, bytes) => (Kind::Long, to, 0, bytes),
            Payload::Landed(to, len) => (Kind::Landed, to, len, &[][..]),
        };
        let (handler, place) = (message.handler, (to.segment, to.offset, landed));
        Self { handler, args: message.args.into(), kind, place, bytes: bytes.into() }
    }

    pub fn message(&self) -> Message<'_> {
        let to = Address { segment: self.place.0, offset: self.place.1 };
        let payload = match self.kind {
            Kind::Short => Payload::None,
            Kind::Medium => Payload::Medium(&self.bytes),
            Kind::Long => Payload::Long(to, &self.bytes),
            Kind::Landed => Payload::Landed(to, self.place.2),
        };
        Message { handler: self.handler, args: &self.args, payload }
    }

    fn is_answered(&self) -> bool {
        self.handler % 2 == 1
    }
}

pub struct Ledger {
    pub random: Random,
    pub rams: Vec<Ram>,
    pub report: Report,
    /// Counts steps taken, messages handled and operations finished.
    pub progress: u64,
    /// Unhandled messages by source, target and class. Those without arguments can be alike.
    mail: BTreeMap<(Rank, Rank, u8, Letter), u32>,
    /// How many of them are neither from nor to the absent host.
    pub mail_of_present: u64,
    absent: Option<Rank>,
    pub replies_due: Vec<u64>,
    /// For each rank and word, what each atomic found there and what it left.
    histories: Vec<[Vec<(u64, u64)>; WORDS]>,
    /// How many ranks have entered each barrier.
    entered: Vec<u32>,
}

impl Ledger {
    pub fn new(setting: &Setting) -> Self {
        let ranks = setting.ranks();
        Self {
            random: Random::new(setting.seed, "hosts"),
            rams: (0..ranks).map(Ram::new).collect(),
            report: Report::default(),
            progress: 0,
            mail: BTreeMap::new(),
            mail_of_present: 0,
            absent: setting.absent,
            replies_due: vec![0; ranks as usize],
            histories: vec![Default::default(); ranks as usize],
            entered: Vec::new(),
        }
    }

    pub fn involves_absent(&self, source: Rank, target: Rank) -> bool {
        self.absent.is_some_and(|absent| absent == source || absent == target)
    }

    pub fn on_sent(&mut self, source: Rank, target: Rank, class: Class, letter: Letter) {
        self.replies_due[source as usize] += u64::from(letter.is_answered());
        self.mail_of_present += u64::from(!self.involves_absent(source, target));
        *self.mail.entry((source, target, class as u8, letter)).or_default() += 1;
    }

    /// The handler of every message. It gives the reply, which must then be sent.
    pub fn handle(
        &mut self,
        (source, target): (Rank, Rank),
        class: Class,
        message: &Message,
    ) -> Option<Letter> {
        if let Payload::Medium(bytes) = message.payload {
            assert!(bytes.as_ptr().addr().is_multiple_of(16), "a Medium's payload is misaligned");
        }
        let key = (source, target, class as u8, Letter::copy(message));
        let Some(count) = self.mail.remove(&key) else {
            panic!("rank {target} got a {class:?} from {source} twice, damaged or unsent")
        };
        let (answered, brief) = (key.3.is_answered(), key.3.kind == Kind::Short);
        if count > 1 {
            self.mail.insert(key, count - 1);
        }
        self.mail_of_present -= u64::from(!self.involves_absent(source, target));
        self.progress += 1;
        if class == Class::Reply {
            self.report[Stat::Replies] += 1;
            self.replies_due[target as usize] -= 1;
            return None;
        }
        self.report[Stat::Requests] += 1;
        answered.then(|| {
            // A Short draws a Short, so that a scenario can count on one frame each way.
            let random = &mut self.random;
            let kind = if brief { Kind::Short } else { random.pick(&Kind::ALL) };
            let (args, len) = (random.index(MAX_ARGS + 1), payload_len(random));
            let reply = Letter::draw(random, kind, args, len, false);
            self.on_sent(target, source, Class::Reply, reply.clone());
            reply
        })
    }

    /// The source and target of some message that has not been handled, if possible one that
    /// the absent host does not explain.
    pub fn unhandled(&self) -> Option<(Rank, Rank)> {
        let pairs = self.mail.keys().map(|&(source, target, ..)| (source, target));
        pairs.min_by_key(|&(source, target)| self.involves_absent(source, target))
    }

    pub fn on_atomic(&mut self, target: Rank, at: Address, op: Atomic, earlier: u64) {
        let history = &mut self.histories[target as usize][at.offset as usize / 8];
        history.push((earlier, ram::after(op, earlier)));
    }

    pub fn on_barrier_entered(&mut self, number: usize) {
        self.entered.resize(self.entered.len().max(number + 1), 0);
        self.entered[number] += 1;
    }

    pub fn on_barrier_left(&mut self, rank: Rank, number: usize) {
        let (entered, ranks) = (self.entered[number], self.rams.len() as u32);
        assert!(entered == ranks, "rank {rank} left barrier {number} with {entered} of {ranks} in");
    }

    /// Words only grow, so in sorted order each atomic must find what the one before it left.
    pub fn check_atomics(&mut self) {
        for (rank, (histories, ram)) in self.histories.iter_mut().zip(&self.rams).enumerate() {
            let posted: usize = histories.iter().map(Vec::len).sum();
            assert_eq!(ram.atomics(), posted as u64, "atomics run on rank {rank}, and posted");
            for (index, history) in histories.iter_mut().enumerate() {
                history.sort_unstable();
                let last = history.iter().fold(0, |word, &(found, left)| {
                    assert_eq!(found, word, "an atomic's result on rank {rank} fits no order");
                    left
                });
                assert_eq!(ram.word(index), last, "word {index} of rank {rank} at the end");
            }
        }
    }
}
