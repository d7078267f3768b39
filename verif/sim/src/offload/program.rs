//! Random accesses to paged memory, and calls, while hosts stop, invalidate, delete and release.

use std::{fmt, ops};

use hydrant_core::handler::MAX_BYTES;
use hydrant_core::shared::command::{COPY_LIMIT, Command};
use hydrant_core::{Address, Atomic, Number, Operation, Pinning, Rank, Strategy, Verb};

use super::audit::{Audit, Effect, Running, Span};
use super::cluster::Cluster;
use super::handler::{Answer, Request};
use super::pages::{BUCKET, Due, HEAP, MAPPED, PLAIN, PRIVATE, SIZE, bucket};
use crate::random::Random;
use crate::{Failure, Setting, seeds};

const STEPS: usize = 250;
/// Atomics have a word in each of so many buckets at the start of a segment, and data the rest.
const WORDS: u64 = 4;
const ADD: Atomic = Atomic::new(Verb::Add, Number::U64, 1);

const COUNTED: [&str; 7] =
    ["hits", "moves", "unpins", "refusals", "calls", "failures", "released buffers"];
type Counts = [u64; COUNTED.len()];

/// What some runs exercised.
#[derive(Debug, Default)]
pub struct Totals(pub Counts);

impl fmt::Display for Totals {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let cells = self.0.iter().zip(COUNTED).map(|(count, name)| format!("{count} {name}"));
        writeln!(out, "  {}", Vec::from_iter(cells).join(", "))
    }
}

impl ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(total, count)| *total += count);
    }
}

/// Draws a job from `seed` and runs it.
pub fn run_seed(seed: u64) -> Result<Totals, Failure> {
    seeds::attempt("hydrant-sim --offload", seed, || Totals(simulate(seed)))
}

fn simulate(seed: u64) -> Counts {
    let mut random = Random::new(seed, "offload");
    let ranks = random.pick(&[1, 2, 2, 3, 4]);
    let setting = Setting::draw_for_calls(seed, ranks);
    let least = (8 * ranks).div_ceil(3).max(8) as u16;
    let pinning = Pinning {
        strategy: random.pick(&[Strategy::Firehose, Strategy::Firehose, Strategy::Rendezvous]),
        strict: random.percent(60),
        bucket: BUCKET.ilog2() as u8,
        buckets: least * random.pick(&[1, 1, 2, 5, 60]),
    };
    Cluster::run(&setting, pinning, |cluster| {
        let (reach, audit) = (random.pick(&[24, 100, 690]) * BUCKET, Audit::new(cluster, ranks));
        Program { cluster, random, audit, ranks, reach, released: 0 }.run()
    })
}

struct Program<'c, 'a> {
    cluster: &'c mut Cluster<'a>,
    random: Random,
    audit: Audit,
    ranks: Rank,
    /// How many bytes of each segment it uses.
    reach: u64,
    released: u64,
}

impl Program<'_, '_> {
    fn run(mut self) -> Counts {
        let [invalidates, deletes, refuses] = [40, 20, 25].map(|it| self.random.percent(it));
        for rank in (0..self.ranks).filter(|_| refuses) {
            let at = bucket(self.random.pick(&[MAPPED, HEAP]), self.random.below(24));
            self.cluster.pages(rank).refuse_pins(at, true);
        }
        let pace = self.random.pick(&[10, 300, 5000]);
        for step in 0..STEPS {
            let [rank, peer] = [(); 2].map(|()| self.random.below(self.ranks.into()) as Rank);
            match self.random.below(100) {
                _ if deletes && step == STEPS / 2 => self.delete(rank),
                0..10 if invalidates => _ = self.invalidate(rank),
                10..14 => self.cluster.set_stopped(rank, self.random.percent(30)),
                14..20 => self.release(),
                20..30 => _ = self.call(rank, peer),
                30..36 => _ = self.notify(rank, peer),
                36..56 => _ = self.count(rank, peer),
                _ => _ = self.transfer(rank, peer),
            }
            self.cluster.pause(self.random.scale(0, pace));
            self.audit.reap(self.cluster);
        }
        (0..self.ranks).for_each(|rank| self.cluster.set_stopped(rank, false));
        self.cluster.settle();
        self.audit.reap(self.cluster);
        assert!(self.audit.running.is_empty(), "{} never finished", self.audit.running.len());
        let counters = Vec::from_iter((0..self.ranks).map(|it| self.cluster.core(it).counters()));
        let sum = |count: fn(&_) -> u64| counters.iter().map(count).sum();
        let (refused, calls) = (sum(|it| it.refused), sum(|it| it.calls));
        let (hits, moves) = (sum(|it| it.firehose_hits), sum(|it| it.firehose_moves));
        let (retries, failures) = (refused - self.cluster.trapped(), self.audit.failures);
        assert!(invalidates || deletes || retries == 0, "{retries} accesses were refused");
        self.audit.conclude(self.cluster);
        [hits, moves, sum(|it| it.unpins), retries, calls, failures, self.released]
    }

    fn span(&mut self, rank: Rank, segments: &[Address], len: usize) -> Option<Span> {
        let offset = WORDS * BUCKET + self.random.below(self.reach - len as u64 + 1);
        let span = Span { rank, at: self.random.pick(segments).plus(offset), len };
        self.audit.is_free(&span).then_some(span)
    }

    fn start(
        &mut self,
        (rank, peer): (Rank, Rank),
        command: Command,
        [source, sink]: [Option<Span>; 2],
        effect: Effect,
    ) -> Option<()> {
        let ticket = self.cluster.try_command(rank, peer, command)?;
        self.audit.running.push(Running { ticket, rank, source, sink, effect, is_released: false });
        Some(())
    }

    fn transfer(&mut self, rank: Rank, peer: Rank) -> Option<()> {
        let (is_copy, is_get) = self.random.pick(&[(true, false), (false, false), (false, true)]);
        let most = if is_copy { COPY_LIMIT as u64 } else { self.reach / 4 };
        let len = self.random.scale(1, most).max(self.random.scale(1, most));
        let remote = self.span(peer, &[MAPPED, MAPPED, HEAP, HEAP, PLAIN], len as usize)?;
        let local = self.span(rank, &[PRIVATE, PRIVATE, MAPPED, HEAP], len as usize)?;
        if (rank, local.at.segment) == (peer, remote.at.segment)
            && local.at.offset.abs_diff(remote.at.offset) < len
        {
            return None;
        }
        let (source, sink) = if is_get { (remote, local) } else { (local, remote) };
        let bytes = self.audit.model(source).to_vec();
        let operation = match (is_copy, is_get) {
            (true, _) => Operation::PutCopy { to: remote.at, data: &bytes },
            (_, true) => Operation::Get { from: remote.at, into: local.at, len },
            _ => Operation::Put { to: remote.at, from: local.at, len },
        };
        let (ticket, spans) =
            (self.cluster.next_ticket(), [(!is_copy).then_some(source), Some(sink)]);
        self.start((rank, peer), Command::Post(operation), spans, Effect::Bytes(bytes.clone()))?;
        if !is_get {
            let due = Due { source: rank, to: remote.at, bytes, is_overtaken: false };
            self.cluster.pages(peer).state().due.insert(ticket, due);
        }
        Some(())
    }

    fn count(&mut self, rank: Rank, peer: Rank) -> Option<()> {
        let at = bucket(self.random.pick(&[MAPPED, MAPPED, HEAP, PLAIN]), self.random.below(WORDS));
        let sink = self.span(rank, &[PRIVATE, MAPPED, HEAP], 8).filter(|_| self.random.percent(50));
        let operation = match sink {
            Some(sink) => Operation::Fetch { at, op: ADD, into: sink.at },
            None => Operation::Update { at, op: ADD },
        };
        let effect = Effect::Count(Span { rank: peer, at, len: 8 });
        self.start((rank, peer), Command::Post(operation), [None, sink], effect)
    }

    fn notify(&mut self, rank: Rank, peer: Rank) -> Option<()> {
        let (value, guard) = (self.cluster.next_ticket(), PLAIN);
        let command = Command::Post(Operation::Notify { slot: rank, value, guard });
        self.start((rank, peer), command, [None; 2], Effect::Notice(peer))
    }

    fn call(&mut self, rank: Rank, peer: Rank) -> Option<()> {
        let any = self.random.pick(&Answer::ALL);
        let answer = self.random.pick(&[Answer::Reply, Answer::PassOn, any]);
        let [payload, reply] = [(); 2].map(|()| self.random.scale(0, MAX_BYTES as u64) as usize);
        let call = Request { answer, payload, reply };
        let sink = self.span(rank, &[PRIVATE], call.room())?;
        let ticket = self.cluster.try_call([rank, peer], call, sink.at)?;
        let (source, sink, effect) = (None, Some(sink), Effect::Call);
        self.audit.running.push(Running { ticket, rank, source, sink, effect, is_released: false });
        Some(())
    }

    fn invalidate(&mut self, rank: Rank) -> Option<()> {
        let at = self.random.pick(&[MAPPED, HEAP]).plus(self.random.scale(0, self.reach));
        let len = self.random.pick(&[1, 4 * BUCKET, SIZE - at.offset]);
        self.start((rank, rank), Command::Invalidate(at, len, false), [None; 2], Effect::None)
    }

    fn delete(&mut self, rank: Rank) {
        let segment = self.random.pick(&[MAPPED, HEAP]);
        (0..self.ranks).for_each(|rank| self.cluster.set_stopped(rank, false));
        self.audit.deleted.insert((rank, segment.segment));
        self.cluster.delete(rank, segment);
    }

    /// Takes back the newest private buffer, and overwrites it.
    fn release(&mut self) {
        let private = |span: Option<Span>| span.filter(|it| it.at.segment == PRIVATE.segment);
        let lent = self.audit.running.iter().enumerate().rev().find_map(|(index, it)| {
            let span = private(it.source).or(private(it.sink))?;
            (!it.is_released && !matches!(it.effect, Effect::Call)).then_some((index, span))
        });
        let Some((index, span)) = lent else { return };
        let running = &mut self.audit.running[index];
        if self.cluster.release(running.rank, running.ticket) {
            running.is_released = private(running.sink).is_some();
            let bytes = self.random.bytes(span.len);
            self.cluster.pages(span.rank).store(span.at, bytes);
            self.audit.model(span).copy_from_slice(bytes);
            self.released += 1;
        }
    }
}
