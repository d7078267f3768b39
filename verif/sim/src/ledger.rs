//! What the whole job has been promised, against which each outcome is checked.

use std::collections::{BTreeMap, BTreeSet};

use hydrant_core::message::{Class, MAX_ARGS, MAX_PAYLOAD, Message, Payload};
use hydrant_core::{Address, Atomic, Micros, Rank, Verb};

use crate::collective::Meetings;
use crate::letter::Letter;
use crate::program::payload_len;
use crate::ram::{GROWING, Ram};
use crate::random::Random;
use crate::{Build, Kind, Report, Script, Setting, Stat};

pub const GROWING_WORDS: usize = 3;

pub struct Ledger {
    pub random: Random,
    pub rams: Vec<Ram>,
    pub report: Report,
    /// Counts steps taken, messages handled and operations finished.
    pub progress: u64,
    /// Numbers operations in the order in which their ranks post them.
    pub posts: u64,
    /// The most bytes in a message.
    pub payload: usize,
    /// Unhandled messages by source, target and class. Those without arguments can be alike.
    mail: BTreeMap<(Rank, Rank, u8, Letter), u32>,
    /// How many of them are neither from nor to the absent host.
    pub mail_of_present: u64,
    absent: Option<Rank>,
    /// By the rank that awaits them, and the one that owes them.
    replies_due: BTreeMap<(Rank, Rank), u64>,
    /// The ranks that die at some time.
    pub doomed: BTreeSet<Rank>,
    /// Who has heard of whose death.
    pub mourning: BTreeSet<(Rank, Rank)>,
    /// For each rank and growing word, what each atomic found there and what it left.
    histories: Vec<[Vec<(u64, u64)>; GROWING_WORDS]>,
    /// What the clock read at first.
    pub start: Micros,
    pub meetings: Meetings,
    /// Hosts whose own barrier has opened.
    pub hosts_to_wake: Vec<Rank>,
}

impl Ledger {
    pub fn new(setting: &Setting, script: &Script) -> Self {
        let ranks = setting.ranks();
        let rams: Vec<_> = (0..ranks).map(Ram::new).collect();
        Self {
            random: Random::new(setting.seed, "hosts"),
            meetings: Meetings::new(script, &rams),
            rams,
            report: Report::default(),
            progress: 0,
            posts: 0,
            payload: setting.payload(),
            mail: BTreeMap::new(),
            mail_of_present: 0,
            absent: setting.absent,
            replies_due: BTreeMap::new(),
            doomed: setting.deaths.iter().map(|death| death.rank).collect(),
            mourning: BTreeSet::new(),
            histories: vec![Default::default(); ranks as usize],
            start: setting.start,
            hosts_to_wake: Vec::new(),
        }
    }

    pub fn involves_absent(&self, source: Rank, target: Rank) -> bool {
        self.absent.is_some_and(|absent| absent == source || absent == target)
    }

    pub fn awaits_replies(&self, rank: Rank) -> bool {
        let mut due = self.replies_due.range((rank, 0)..=(rank, Rank::MAX));
        due.any(|(pair, &count)| count > 0 && !self.mourning.contains(pair))
    }

    pub fn on_sent(&mut self, source: Rank, target: Rank, class: Class, letter: Letter) {
        *self.replies_due.entry((source, target)).or_default() += u64::from(letter.is_answered());
        self.mail_of_present += u64::from(!self.involves_absent(source, target));
        *self.mail.entry((source, target, class as u8, letter)).or_default() += 1;
    }

    /// Copies a message that has arrived.
    pub fn open(&self, message: &Message) -> Letter {
        if let Payload::Medium(bytes) = message.payload {
            assert!(bytes.as_ptr().addr().is_multiple_of(16), "a Medium's payload is misaligned");
        }
        Letter::copy(message)
    }

    /// How many bytes more than its payload to prepare for a letter.
    pub fn spare(&mut self, letter: &Letter) -> usize {
        self.random.scale(0, (self.payload - letter.bytes.len()) as u64) as usize
    }

    /// The handler of every message. It gives the reply, which must then be sent in this way.
    pub fn handle(
        &mut self,
        (source, target): (Rank, Rank),
        class: Class,
        letter: Letter,
    ) -> Option<(Letter, Build, usize)> {
        self.report[Stat::Large] += u64::from(letter.bytes.len() == MAX_PAYLOAD);
        let key = (source, target, class as u8, letter);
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
            *self.replies_due.entry((target, source)).or_default() -= 1;
            return None;
        }
        self.report[Stat::Requests] += 1;
        answered.then(|| {
            // A Short draws a Short, so that a scenario can count on one frame each way.
            let random = &mut self.random;
            let kind = if brief { Kind::Short } else { random.pick(&Kind::ALL) };
            let (args, len) = (random.index(MAX_ARGS + 1), payload_len(random, self.payload));
            let build = if brief { Build::Copied } else { random.pick(&Build::SENT) };
            let reply = Letter::draw(random, kind, args, len, false);
            self.on_sent(target, source, Class::Reply, reply.clone());
            let spare = self.spare(&reply);
            (reply, build, spare)
        })
    }

    /// The source and target of some message between survivors that has not been handled, if possible one that
    /// the absent host does not explain.
    pub fn unhandled(&self) -> Option<(Rank, Rank)> {
        let pairs = self.mail.keys().map(|&(source, target, ..)| (source, target));
        let is_spared = |rank: &Rank| !self.doomed.contains(rank);
        let pairs = pairs.filter(|(source, target)| is_spared(source) && is_spared(target));
        pairs.min_by_key(|&(source, target)| self.involves_absent(source, target))
    }

    pub fn on_atomic(&mut self, target: Rank, at: Address, op: Atomic, result: Option<u64>) {
        self.rams[target as usize].words().on_finished(at, op, result);
        if at.segment == GROWING {
            let found = result.expect("every atomic on a growing word fetches");
            let left = match op.verb {
                Verb::Add => found + op.operand,
                _ if found == op.expected => op.operand,
                _ => found,
            };
            self.histories[target as usize][at.offset as usize / 8].push((found, left));
        }
    }

    /// Accounts for an atomic of a rank that has died, which may have run or not.
    pub fn on_orphan(&mut self, target: Rank, at: Address, op: Atomic) {
        let found = self.rams[target as usize].words().unclaimed(at, op);
        if found.is_some() {
            self.report[Stat::Orphaned] += 1;
            self.on_atomic(target, at, op, found);
        }
    }

    /// Growing words only grow, so in sorted order each atomic must find what the one before it left.
    pub fn check_atomics(&mut self) {
        for (rank, (histories, ram)) in self.histories.iter_mut().zip(&self.rams).enumerate() {
            if self.doomed.contains(&(rank as Rank)) {
                continue;
            }
            assert_eq!(ram.words().unpaired(), 0, "atomics run on rank {rank} for nobody");
            for (index, history) in histories.iter_mut().enumerate() {
                history.sort_unstable();
                let last = history.iter().fold(0, |word, &(found, left)| {
                    assert_eq!(found, word, "an atomic's result on rank {rank} fits no order");
                    left
                });
                let word = ram.start(GROWING).plus(8 * index as u64);
                assert_eq!(
                    ram.words().read(word, 8),
                    last,
                    "word {index} of rank {rank} at the end"
                );
            }
        }
    }
}
