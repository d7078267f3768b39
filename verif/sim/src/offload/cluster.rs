//! Ranks on the pretend network and clock, which run only while their driver waits for something.

use hydrant_core::handler::{Licence, Native};
use hydrant_core::shared::command::Command;
use hydrant_core::{
    Address, Core, Declined, Fault, Micros, Operation, Pinning, Polled, Rank, Strategy,
};
use zerocopy::IntoBytes;

use super::handler::{self, Answer, Request};
use super::node::{Node, Seat};
use super::pages::{Pages, RUNS, SIZE, SPARE, pages};
use crate::Setting;
use crate::network::Network;
use crate::storage::{Storage, TAGS};
use crate::trace::{self, Described};

/// A cluster that takes more events than this will never end.
const MOST_EVENTS: u64 = 3_000_000;

pub type Outcome = Result<(), Fault>;
/// Names a command, by the order in which they were given.
pub type Ticket = u32;

#[derive(Clone, Copy, Default)]
struct Tag {
    ticket: Option<Ticket>,
    finished: u32,
    faults_seen: u32,
}

struct Member<'a> {
    node: Node<'a>,
    tags: [Tag; TAGS as usize],
    /// When its core is next polled, and when its host next runs.
    alarms: [Option<Micros>; 2],
    is_dead: bool,
}

pub struct Cluster<'a> {
    setting: &'a Setting,
    pub now: Micros,
    members: Vec<Member<'a>>,
    network: Network,
    outcomes: Vec<Option<Outcome>>,
    /// Each with its caller, its target, and where its reply goes.
    calls: Vec<(Ticket, Request, [Rank; 2], Address)>,
    events: u64,
}

impl<'a> Cluster<'a> {
    /// Lets `drive` use a new cluster, and then checks that it comes to rest with nothing held.
    pub fn run<R>(setting: &Setting, pinning: Pinning, drive: impl FnOnce(&mut Cluster) -> R) -> R {
        Self::run_with(setting, pinning, &[(handler::NATIVE, handler::licence())], drive)
    }

    /// The same, with these handlers on every rank, numbered from zero.
    pub(crate) fn run_with<R>(
        setting: &Setting,
        pinning: Pinning,
        handlers: &[(Native, Licence)],
        drive: impl FnOnce(&mut Cluster) -> R,
    ) -> R {
        let natives = Vec::from_iter(handlers.iter().map(|handler| handler.0));
        let mut storage: Vec<_> = setting.habits.iter().map(|_| Storage::default()).collect();
        let members = (0..).zip(&mut storage).map(|(rank, storage)| Member {
            node: Node::new(setting, (pinning, &natives), rank, storage),
            tags: [Tag::default(); _],
            alarms: [None; 2],
            is_dead: false,
        });
        let mut cluster = Cluster {
            setting,
            now: setting.start,
            members: members.collect(),
            network: Network::new(setting),
            outcomes: Vec::new(),
            calls: Vec::new(),
            events: 0,
        };
        for rank in 0..setting.ranks() {
            for (number, (_, licence)) in (0..).zip(handlers) {
                let install = Command::Install(number, licence.as_bytes());
                let ticket = cluster.command(rank, rank, install);
                assert_eq!(cluster.wait(ticket), Ok(()));
            }
        }
        let result = drive(&mut cluster);
        cluster.conclude(pinning);
        result
    }

    pub fn pages(&self, rank: Rank) -> Pages {
        self.members[rank as usize].node.pages.clone()
    }

    pub fn core(&self, rank: Rank) -> &Core<'a> {
        self.members[rank as usize].node.core()
    }

    /// The ticket of the next command.
    pub fn next_ticket(&self) -> Ticket {
        self.outcomes.len() as Ticket
    }

    /// Gives a rank's core a command, unless there is no room for it now.
    pub fn try_command(&mut self, rank: Rank, peer: Rank, command: Command) -> Option<Ticket> {
        let ticket = self.next_ticket();
        let Member { node, tags, .. } = &mut self.members[rank as usize];
        let tag = tags.iter().position(|tag| tag.ticket.is_none())?;
        if let Command::Invalidate(at, len, _) = command {
            node.pages.state().lapsed.extend(pages(at, len));
        }
        self.network.select(rank, self.now);
        let outcome = match node.command((peer, command, tag as u32), &mut self.network, self.now) {
            Ok(done) => done.map(Ok),
            Err(Declined::Invalid(fault)) => Some(Err(fault)),
            Err(Declined::Busy) => return None,
        };
        tags[tag].ticket = outcome.is_none().then_some(ticket);
        self.outcomes.push(outcome);
        let what = format_args!("starts operation {ticket}, {} on rank {peer}", Described(command));
        trace::note(self.now - self.setting.start, rank, what);
        self.after_turn(rank, self.setting.is_served(rank));
        Some(ticket)
    }

    pub fn command(&mut self, rank: Rank, peer: Rank, command: Command) -> Ticket {
        self.until(|cluster| cluster.try_command(rank, peer, command))
    }

    pub fn post(&mut self, rank: Rank, peer: Rank, operation: Operation) -> Ticket {
        self.command(rank, peer, Command::Post(operation))
    }

    /// Posts an operation, and waits for it.
    pub fn perform(&mut self, rank: Rank, peer: Rank, operation: Operation) -> Outcome {
        let ticket = self.post(rank, peer, operation);
        self.wait(ticket)
    }

    /// Calls the handler if there is room. Its outcome, reply and runs are checked.
    pub fn try_call(&mut self, ranks: [Rank; 2], call: Request, into: Address) -> Option<Ticket> {
        let args = call.args(self.next_ticket());
        let ticket =
            self.try_command(ranks[0], ranks[1], Command::Post(call.operation(&args, into)))?;
        self.calls.push((ticket, call, ranks, into));
        Some(ticket)
    }

    /// Deletes a paged segment as a host does.
    pub fn delete(&mut self, rank: Rank, segment: Address) {
        let gone = Command::Segment(segment.segment as u8, None);
        for command in [Command::Invalidate(segment, SIZE, true), gone] {
            let ticket = self.command(rank, rank, command);
            assert_eq!(self.wait(ticket), Ok(()));
        }
    }

    /// Takes an operation's private buffer back, if its core is called directly.
    pub fn release(&mut self, rank: Rank, ticket: Ticket) -> bool {
        let Member { node: Node { seat, pages, .. }, tags, .. } = &mut self.members[rank as usize];
        let tag = tags.iter().position(|tag| tag.ticket == Some(ticket));
        let (Seat::Direct(core), Some(tag)) = (seat, tag) else { return false };
        core.release(tag as u32, |at, len| {
            pages.store(SPARE.plus(at.offset), &pages.load(at, len as usize));
            SPARE.plus(at.offset)
        });
        true
    }

    /// Stops a host, or lets it go on. Its core is still polled, and can be given commands.
    pub fn set_stopped(&mut self, rank: Rank, is_stopped: bool) {
        let member = &mut self.members[rank as usize];
        member.node.is_stopped = is_stopped;
        member.alarms[1] = Some(self.now);
        self.after_turn(rank, !is_stopped && !self.setting.is_served(rank));
    }

    /// Ends a rank, and tells the cores that are called directly.
    pub fn kill(&mut self, rank: Rank) {
        self.members[rank as usize].is_dead = true;
        for Member { node, .. } in &mut self.members {
            if let Seat::Direct(core) = &mut node.seat {
                core.release_firehoses_of(rank, &mut node.pages);
            }
        }
    }

    pub fn outcome(&self, ticket: Ticket) -> Option<Outcome> {
        self.outcomes[ticket as usize]
    }

    /// How many of a rank's calls were passed on, and how many calls its host has been passed.
    pub fn passed(&self, rank: Rank) -> (u32, usize) {
        let node = &self.members[rank as usize].node;
        (node.tallies.passed(), node.passed.len())
    }

    /// How many calls were asked to trap.
    pub(super) fn trapped(&self) -> u64 {
        self.calls.iter().filter(|call| call.1.answer.outcome().is_err()).count() as u64
    }

    pub fn wait(&mut self, ticket: Ticket) -> Outcome {
        self.until(|cluster| cluster.outcome(ticket))
    }

    pub fn until<T>(&mut self, mut done: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            if let Some(value) = done(self) {
                return value;
            }
            assert!(self.step(Micros::MAX), "no frame is on its way and no timer runs");
        }
    }

    pub fn pause(&mut self, micros: Micros) {
        let end = self.now + micros;
        while self.step(end) {}
        self.now = end;
    }

    /// Runs until nothing is left to happen.
    pub fn settle(&mut self) {
        while self.step(Micros::MAX) {}
    }

    /// Jumps to the next event, if there is one by `end`.
    fn step(&mut self, end: Micros) -> bool {
        let living = (0..).zip(&self.members).filter(|it| !it.1.is_dead);
        let alarms = living.flat_map(|(rank, member)| {
            (0..2).filter_map(move |actor| Some((member.alarms[actor]?, Some((actor, rank)))))
        });
        let next = alarms.chain(self.network.next_arrival().map(|time| (time, None))).min();
        let Some((time, who)) = next.filter(|it| it.0 <= end) else { return false };
        (self.now, self.events) = (time.max(self.now), self.events + 1);
        assert!(self.events < MOST_EVENTS, "the cluster never comes to rest");
        let Some((actor, rank)) = who else {
            self.network.land().into_iter().for_each(|rank| self.after_turn(rank, false));
            return true;
        };
        let member = &mut self.members[rank as usize];
        member.alarms[actor] = None;
        self.network.select(rank, self.now);
        let polled = match actor {
            0 => member.node.poll(&mut self.network, self.now),
            _ if member.node.attend() => Polled::News,
            _ => Polled::Idle,
        };
        if polled == Polled::News {
            let lag = self.setting.habits[rank as usize].lag;
            member.alarms[1].get_or_insert(self.now + 2 * lag);
        }
        self.after_turn(rank, polled != Polled::Idle);
        true
    }

    /// Notes what has finished, and makes a poll due only if there is a reason for one.
    fn after_turn(&mut self, rank: Rank, at_once: bool) {
        let Member { node, tags, alarms, .. } = &mut self.members[rank as usize];
        for (number, tag) in (0..).zip(tags) {
            if node.tallies.finished(number) != tag.finished {
                tag.finished += 1;
                let ticket = tag.ticket.take().expect("more finished than was posted");
                let fault = node.tallies.new_fault(number, &mut tag.faults_seen);
                self.outcomes[ticket as usize] = Some(fault.map_or(Ok(()), Err));
                let what = format_args!("ends operation {ticket}: {:?}", fault.map_or(Ok(()), Err));
                trace::note(self.now - self.setting.start, rank, what);
            }
        }
        let reasons =
            [at_once.then_some(self.now), self.network.readable_at(rank), node.core().deadline()];
        let lag = self.setting.habits[rank as usize].lag;
        let due = reasons.into_iter().flatten().map(|due| due.max(self.now) + lag);
        alarms[0] = due.chain(alarms[0]).min();
    }

    /// Checks the reply of a call that has finished, before its buffer is used again.
    pub fn check_reply(&self, ticket: Ticket) {
        let found = self.calls.iter().rfind(|call| call.0 == ticket);
        let &(_, call, [caller, _], into) = found.expect("a call");
        assert_eq!(self.outcome(ticket), Some(call.answer.outcome()), "{call:?}");
        let result = call.result(ticket);
        let is_there = self.pages(caller).load(into, result.len()) == result;
        assert!(is_there || call.answer.outcome().is_err(), "the reply to {call:?} is wrong");
    }

    fn conclude(mut self, pinning: Pinning) {
        (0..self.setting.ranks()).for_each(|rank| self.set_stopped(rank, false));
        self.settle();
        assert!(self.outcomes.iter().all(Option::is_some), "an operation never finished");
        for (rank, member) in (0..).zip(&self.members).filter(|it| !it.1.is_dead) {
            self.check_calls(rank, &member.node);
            let (core, pinned) = (member.node.core(), member.node.pages.pinned().len());
            let census = core.census();
            assert_eq!((census.local, census.users, census.pinned), (0, 0, pinned), "rank {rank}");
            assert_eq!((core.entries_in_use(), core.is_dormant()), (0, true), "rank {rank}");
            assert_eq!(core.counters().pins - core.counters().unpins, pinned as u64);
            let is_clear = (census.remote, pinned) == (0, 0);
            assert!(is_clear || pinning.strategy == Strategy::Firehose, "{rank} has {census:?}");
        }
        (0..self.setting.ranks()).for_each(|rank| self.kill(rank));
        for member in &self.members {
            if let Seat::Direct(core) = &member.node.seat {
                assert_eq!(core.census().remote, 0, "references of no peer");
            }
        }
    }

    fn check_calls(&self, rank: Rank, node: &Node) {
        let mut passed = node.passed.clone();
        passed.sort_unstable();
        let passing = || self.calls.iter().filter(|call| call.1.answer == Answer::PassOn);
        let expected = passing().filter(|call| call.2[1] == rank).map(|call| call.0);
        assert_eq!(passed, Vec::from_iter(expected), "the calls passed to rank {rank}'s host");
        let own = passing().filter(|call| call.2[0] == rank).count();
        assert_eq!(node.tallies.passed() as usize, own, "rank {rank}'s count of passed calls");
        for &(ticket, call, ..) in self.calls.iter().filter(|call| call.2[1] == rank) {
            let runs = node.pages.load(RUNS.plus(8 * u64::from(ticket)), 8);
            assert_eq!(runs, 1u64.to_le_bytes(), "the runs of {call:?}");
        }
    }
}
