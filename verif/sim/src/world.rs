//! The pretend clock: who runs when, and whether the job gets anywhere.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use hydrant_core::message::Class;
use hydrant_core::{Micros, Polled, Rank};

use crate::collective::{Member, Neighbour, Neighbourhood};
use crate::driver::{Driver, Turn};
use crate::host::Host;
use crate::ledger::Ledger;
use crate::network::Network;
use crate::storage::Storage;
use crate::{Endings, Report, Script, Setting, Stat, Step};

/// A job has hung if nothing is handled, finished or written for this long, or this many turns.
const MOST_LULL: Micros = 60_000_000;
const MOST_IDLE_TURNS: u64 = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Actor {
    Core,
    Host,
}

struct Node<'a> {
    driver: Driver<'a>,
    host: Host,
    /// When each actor next runs.
    alarms: [Option<Micros>; 2],
}

struct World<'a> {
    setting: &'a Setting,
    now: Micros,
    nodes: Vec<Node<'a>>,
    agenda: BTreeSet<(Micros, Actor, Rank)>,
    network: Network,
    neighbourhood: Rc<RefCell<Neighbourhood>>,
    ledger: Ledger,
    /// The host that is still absent.
    absent: Option<Rank>,
    progress_at: Micros,
    idle_turns: u64,
}

/// Runs one program on each rank, until nothing is left to happen.
///
/// # Panics
///
/// If the core breaks a promise.
pub fn simulate(setting: &Setting, programs: Vec<Vec<Step>>) -> Report {
    perform(setting, &Script::new(setting.ranks(), Vec::new()), programs).0
}

/// As [`simulate`], for programs that start the collectives of a `script`.
pub fn perform(setting: &Setting, script: &Script, programs: Vec<Vec<Step>>) -> (Report, Endings) {
    assert_eq!(programs.len(), setting.habits.len(), "each rank needs a program");
    let ledger = Ledger::new(setting, script);
    let neighbourhood = Rc::new(RefCell::new(Neighbourhood::new(setting, &ledger.rams)));
    let members = Member::all(setting, script, &ledger.rams);
    let mut storage: Vec<_> = programs.iter().map(|_| Storage::default()).collect();
    let hosts = programs.into_iter().zip(members).map(|(steps, member)| Host::new(steps, member));
    let nodes = (0..).zip(&mut storage).zip(hosts).map(|((rank, storage), host)| Node {
        driver: Driver::new(
            setting,
            rank,
            storage,
            ledger.rams[rank as usize].clone(),
            Neighbour(rank, neighbourhood.clone()),
        ),
        host,
        alarms: [None; 2],
    });
    let mut world = World {
        setting,
        now: setting.start,
        nodes: nodes.collect(),
        agenda: BTreeSet::new(),
        network: Network::new(setting),
        neighbourhood,
        ledger,
        absent: setting.absent,
        progress_at: setting.start,
        idle_turns: 0,
    };
    (0..setting.ranks()).for_each(|rank| world.launch(rank));
    while world.advance() {}
    world.conclude()
}

impl<'a> World<'a> {
    /// Its teams are open before any rank takes a step.
    fn launch(&mut self, rank: Rank) {
        let (node, mut turn) = self.turn(rank);
        while node.host.member.send_orders(&mut node.driver) {
            node.driver.transmit(&mut turn);
        }
        self.wake(rank, Actor::Host, self.now);
    }

    fn wake(&mut self, rank: Rank, actor: Actor, at: Micros) {
        let (alarm, at) = (&mut self.nodes[rank as usize].alarms[actor as usize], at.max(self.now));
        if alarm.is_none_or(|set| at < set) {
            if let Some(later) = alarm.replace(at) {
                self.agenda.remove(&(later, actor, rank));
            }
            self.agenda.insert((at, actor, rank));
        }
    }

    /// Jumps to the next event, if there is one.
    fn advance(&mut self) -> bool {
        let alarm = self.agenda.first().map(|&(time, ..)| time);
        let arrival = self.network.next_arrival();
        if let Some(time) = arrival.filter(|&time| alarm.is_none_or(|alarm| time <= alarm)) {
            self.now = time;
            if let Some(rank) = self.network.land() {
                self.schedule_core(rank, false);
            }
        } else if let Some((time, actor, rank)) = self.agenda.pop_first() {
            self.now = time;
            self.nodes[rank as usize].alarms[actor as usize] = None;
            self.take_turn(rank, actor);
        } else {
            return false;
        }
        true
    }

    /// The end of a stall that `rank` is in.
    fn stalled_until(&self, rank: Rank, whole_rank: bool) -> Option<Micros> {
        let (stalls, start) = (&self.setting.habits[rank as usize].stalls, self.setting.start);
        let stalls = stalls.iter().filter(|stall| stall.whole_rank == whole_rank);
        let mut spans = stalls.map(|stall| start + stall.from..start + stall.until);
        spans.find(|span| span.contains(&self.now)).map(|span| span.end)
    }

    fn take_turn(&mut self, rank: Rank, actor: Actor) {
        if let Some(end) = self.stalled_until(rank, true) {
            self.ledger.report[Stat::Stalls] += 1;
            return self.wake(rank, actor, end);
        }
        let death = self.setting.death_of(rank);
        if death.is_some_and(|death| self.now >= self.setting.start + death.at) {
            return;
        } else if death.is_some_and(|death| self.now >= self.setting.start + death.fades_at) {
            self.ledger.rams[rank as usize].fade();
        }
        let progress = |ledger: &Ledger| ledger.progress + ledger.rams[rank as usize].writes();
        let before = progress(&self.ledger);
        self.network.select(rank, self.now);
        match actor {
            Actor::Core => self.poll(rank),
            Actor::Host => self.run_host(rank),
        }
        let rung = std::mem::take(&mut self.neighbourhood.borrow_mut().rung);
        for rank in rung {
            self.wake(rank, Actor::Core, self.now + 1 + self.setting.habits[rank as usize].lag);
        }
        while let Some(rank) = self.ledger.hosts_to_wake.pop() {
            self.wake(rank, Actor::Host, self.now);
        }
        let lull = self.now.saturating_sub(self.progress_at.max(self.setting.healed_at()));
        self.idle_turns += u64::from(self.now >= self.setting.healed_at());
        if progress(&self.ledger) > before {
            self.ledger.report.longest_lull = self.ledger.report.longest_lull.max(lull);
            (self.progress_at, self.idle_turns) = (self.now, 0);
            self.recall_absent();
        } else if lull > MOST_LULL || self.idle_turns > MOST_IDLE_TURNS {
            let waiting = self.unfinished().unwrap_or("the cores never fall silent".into());
            panic!("no progress in {lull} µs and {} turns: {waiting}", self.idle_turns);
        }
    }

    fn poll(&mut self, rank: Rank) {
        self.tell_of_deaths(rank);
        let served = self.setting.is_served(rank);
        let (node, mut turn) = self.turn(rank);
        let arrived = |turn: &Turn| turn.ledger.rams[rank as usize].notices().arrived;
        let before = arrived(&turn);
        node.driver.receive(&mut turn);
        let notified = arrived(&turn) > before;
        if !served {
            self.run_handlers(rank);
        }
        let (node, mut turn) = self.turn(rank);
        let polled = node.driver.transmit(&mut turn);
        let news = polled == Polled::News;
        let finished = node.host.reap(node.driver.tallies(), &mut turn);
        assert!(!served || news || !finished, "rank {rank}'s service kept a completion quiet");
        assert!(!served || news || !notified, "rank {rank}'s service kept a notification quiet");
        // A host whose orders found no room looks again when the service has taken some.
        if news || !served || (polled == Polled::Busy && node.host.member.has_orders()) {
            self.wake(rank, Actor::Host, self.now);
        }
        self.schedule_core(rank, polled != Polled::Idle);
    }

    /// The deaths that `rank` has yet to hear of, and when it will.
    fn news_for(&self, rank: Rank) -> impl Iterator<Item = (Micros, Rank)> {
        let Setting { deaths, seed, start, .. } = self.setting;
        let unheard = deaths.iter().filter(move |death| {
            death.rank != rank && !self.ledger.mourning.contains(&(rank, death.rank))
        });
        unheard.map(move |death| (start + death.heard_at(*seed, rank), death.rank))
    }

    fn tell_of_deaths(&mut self, rank: Rank) {
        while let Some((_, dead)) = self.news_for(rank).min().filter(|it| it.0 <= self.now) {
            self.nodes[dead as usize].host.running().for_each(|it| it.shut_out(rank, &self.ledger));
            self.ledger.mourning.insert((rank, dead));
            self.ledger.progress += 1;
            let (node, turn) = self.turn(rank);
            turn.note(format_args!("hears that rank {dead} has died"));
            node.driver.lose(dead);
            self.wake(rank, Actor::Host, self.now);
        }
    }

    fn run_host(&mut self, rank: Rank) {
        let handled = self.run_handlers(rank);
        let (node, mut turn) = self.turn(rank);
        let acted = node.host.run(&mut node.driver, &mut turn) || handled;
        let finished = node.host.reap(node.driver.tallies(), &mut turn);
        let resumes_at = node.host.resumes_at;
        if finished || acted || resumes_at > self.now {
            self.wake(rank, Actor::Host, resumes_at);
        }
        // A core that is called directly must say through its deadline that it has work.
        self.schedule_core(rank, acted && self.setting.is_served(rank));
    }

    /// Returns whether there were any.
    fn run_handlers(&mut self, rank: Rank) -> bool {
        if self.absent == Some(rank) {
            return false;
        }
        if let Some(end) = self.stalled_until(rank, false) {
            self.ledger.report[Stat::Stalls] += 1;
            self.wake(rank, Actor::Host, end);
            return false;
        }
        let appetite = self.setting.habits[rank as usize].appetite;
        let (node, mut turn) = self.turn(rank);
        let handled =
            [Class::Reply, Class::Request].map(|it| node.driver.handle(&mut turn, it, appetite));
        // A drain may stop short of the last record, so a host that found any looks again.
        if handled != [0, 0] {
            self.wake(rank, Actor::Host, self.now + 1);
        }
        handled != [0, 0]
    }

    /// The only place that makes a poll due.
    fn schedule_core(&mut self, rank: Rank, at_once: bool) {
        let deadline = self.nodes[rank as usize].driver.core().deadline();
        let at_once = at_once || self.neighbourhood.borrow().has_records_for(rank);
        let news = self.news_for(rank).min().map(|it| it.0);
        let reasons = [at_once.then_some(self.now), self.network.readable_at(rank), deadline, news];
        if let Some(due) = reasons.into_iter().flatten().min() {
            let lag = self.setting.habits[rank as usize].lag;
            self.wake(rank, Actor::Core, due.max(self.now) + lag);
        }
    }

    fn recall_absent(&mut self) {
        if let Some(absent) = self.absent
            && self.ledger.mail_of_present == 0
            && self.nodes.iter().all(|node| node.host.is_done())
        {
            self.absent = None;
            self.ledger.report[Stat::Absent] += 1;
            self.wake(absent, Actor::Host, self.now);
        }
    }

    fn survivors(&self) -> impl Iterator<Item = (Rank, &Node<'a>)> {
        (0..).zip(&self.nodes).filter(|(rank, _)| !self.ledger.doomed.contains(rank))
    }

    /// Describes some work that is not done.
    fn unfinished(&self) -> Option<String> {
        let mut hosts = self.survivors().map(|(rank, node)| (rank, &node.host));
        let work = match hosts.find(|(_, host)| !host.is_done()) {
            Some((rank, host)) => format!("rank {rank} {host}"),
            None => {
                let (source, target) = self.ledger.unhandled()?;
                format!("a message from rank {source} to rank {target} is unhandled")
            }
        };
        Some(self.absent.map_or(work.clone(), |rank| format!("{work}, while {rank} is absent")))
    }

    fn conclude(mut self) -> (Report, Endings) {
        if let Some(waiting) = self.unfinished() {
            panic!("no frame is on its way and no timer runs, but {waiting}");
        }
        for death in &self.setting.deaths {
            let host = &self.nodes[death.rank as usize].host;
            host.running().for_each(|task| task.bury(&mut self.ledger));
            self.ledger.report[Stat::Deaths] += 1;
        }
        self.ledger.check_atomics();
        let mut report = self.ledger.report.clone();
        report.absorb(&self.network.report);
        report.absorb(&self.neighbourhood.borrow().report);
        // The agenda is empty, so no core has a deadline.
        for (rank, node) in self.survivors() {
            let core = node.driver.core();
            assert_eq!(core.entries_in_use(), 0, "table entries that rank {rank} never freed");
            if let Driver::Served(_, guest) = &node.driver {
                assert_eq!(guest.end.published.load(), core.counters(), "rank {rank}'s counters");
            }
            report.add_core(core.counters());
            report[if self.setting.is_served(rank) { Stat::Served } else { Stat::Direct }] += 1;
        }
        let garbled = report[Stat::Malformed] + report[Stat::Foreign] + report[Stat::Corrupt];
        assert!(garbled <= report[Stat::Damaged], "undamaged frames were dropped as garbled");
        report.elapsed = self.progress_at - self.setting.start;
        report[Stat::ClockWraps] += (self.progress_at >> 32) - (self.setting.start >> 32);
        (report, self.ledger.meetings.endings)
    }

    fn turn(&mut self, rank: Rank) -> (&mut Node<'a>, Turn<'_>) {
        let (network, ledger) = (&mut self.network, &mut self.ledger);
        (&mut self.nodes[rank as usize], Turn { rank, now: self.now, network, ledger })
    }
}
