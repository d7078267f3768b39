//! A host's side of collectives: its teams, tickets and desks, and its answers to reports.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use hydrant_core::collective::{
    Choice, Descriptor, Event, Kind, Members, Name, Order, Report, Roster, Setting, Signature,
    Ticket, Verdict,
};
use hydrant_core::{Address, Micros, Rank};

use super::arena::Area;
use super::meetings::Key;
use super::{Call, Ending, SOURCE, Script, TARGET, arithmetic};
use crate::Stat;
use crate::driver::{Driver, Turn};
use crate::ram::Ram;
use crate::random::mix;
use crate::storage::REHOMING;

pub struct Member {
    ram: Ram,
    /// By their places in the script.
    teams: BTreeMap<usize, Membership>,
    free: Vec<Ticket>,
    running: BTreeMap<Ticket, Running>,
    /// Those that an endpoint has had no room for.
    orders: VecDeque<Order>,
    /// The buffers that the core has been told to leave, and how many there have been in all.
    moves: Vec<(Key, [Address; 2])>,
    moves_ordered: u32,
    epoch: Micros,
}

struct Membership {
    slot: u16,
    me: usize,
    setting: Setting,
    sequence: u32,
    history: u64,
}

struct Running {
    key: Key,
    descriptor: Descriptor,
    started: Micros,
    dismissed: bool,
}

impl Member {
    /// One for each rank, with the orders that open its teams.
    pub fn all(setting: &crate::Setting, script: &Script, rams: &[Ram]) -> Vec<Self> {
        let new = |(ram, habits): (&Ram, &crate::Habits)| Self {
            ram: ram.clone(),
            teams: BTreeMap::new(),
            free: (0..habits.limits.collectives).rev().collect(),
            running: BTreeMap::new(),
            orders: VecDeque::new(),
            moves: Vec::new(),
            moves_ordered: 0,
            epoch: setting.start,
        };
        let mut all: Vec<_> = rams.iter().zip(&setting.habits).map(new).collect();
        let node_of = |rank: Rank| setting.habits[rank as usize].node;
        for (index, team) in script.teams.iter().enumerate() {
            let mut table = vec![0; Roster::table_words(team.ranks.len())];
            let nodes = Roster::tabulate(&team.ranks, node_of, &mut table);
            let table: Vec<_> = table.into_iter().flat_map(u32::to_le_bytes).collect();
            let strided = Roster::strided(&team.ranks, node_of).filter(|_| !team.listed);
            let (ranks, shared) =
                (team.ranks.len() as u32, nodes == 1 && setting.sharing.is_some());
            for (me, &rank) in team.ranks.iter().enumerate() {
                let member = &mut all[rank as usize];
                let members = strided.unwrap_or_else(|| {
                    let at =
                        member.ram.arena().add(Address::WORKSPACE, Area::new(table.clone(), 0..0));
                    Members::Listed { at: at.offset, nodes }
                });
                let (slot, id) = (member.teams.len() as u16, mix(0, index as u64));
                let roster = Roster { id, ranks, me: me as u32, members };
                member.orders.push_back(Order::Open { slot, roster });
                let setting = Setting { ranks, shared, crowded: false };
                member
                    .teams
                    .insert(index, Membership { slot, me, setting, sequence: 0, history: 0 });
            }
        }
        all
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty() && self.orders.is_empty()
    }

    pub fn has_orders(&self) -> bool {
        !self.orders.is_empty()
    }

    /// Returns false if it has to wait for a ticket.
    pub fn start(&mut self, index: usize, turn: &mut Turn) -> bool {
        let Some(ticket) = self.free.pop() else { return false };
        let (meetings, started) = (&mut turn.ledger.meetings, turn.now - self.epoch);
        let script = meetings.script.clone();
        let call = &script.calls[index];
        let team = self.teams.get_mut(&call.team).expect("a team that the rank is in");
        let (key, me, mut descriptor) = ((call.team, team.sequence), team.me, team.describe(call));
        team.sequence += 1;
        team.history = Signature::of(&descriptor).extend(team.history);
        meetings.enter(key, me, index);
        let meeting = meetings.get(key);
        let seat = &meeting.seats[&me];
        [descriptor.source, descriptor.target] = [SOURCE, TARGET].map(|it| seat.buffers[it][0]);
        let desk = seat.desk(call, me, &descriptor, &meeting.places);
        descriptor.desk = self.ram.arena().add(Address::WORKSPACE, desk).offset;
        if meeting.outside == 0 {
            turn.ledger.hosts_to_wake.extend(&script.teams[call.team].ranks);
        }
        turn.note(format_args!("starts {} {} of team {}", call.kind.name(), key.1, key.0));
        self.running.insert(ticket, Running { key, descriptor, started, dismissed: false });
        if call.is_hosts_own() && !call.ghost {
            self.end(ticket, Ok(Name::Anonymous), turn);
        } else {
            self.orders.push_back(Order::Start { ticket, descriptor });
        }
        true
    }

    pub fn flush(&mut self) {
        self.orders.push_back(Order::Flush);
    }

    /// Gives up on the team's latest collective.
    pub fn abandon(&mut self, team: usize) {
        let Membership { slot, sequence, .. } = self.teams[&team];
        self.orders.push_back(Order::Abandon { slot, sequence: sequence.saturating_sub(1) });
    }

    /// Takes back the private buffers of all running collectives.
    pub fn rehome(&mut self, turn: &mut Turn) {
        let mut arena = self.ram.arena();
        for (&ticket, &Running { key, .. }) in &self.running {
            let seat = turn.ledger.meetings.seat(key, self.teams[&key.0].me);
            if seat.is_moving || seat.buffers[TARGET][0].segment != Address::FOREIGN {
                continue;
            }
            seat.is_moving = true;
            for &from in seat.areas.iter().flatten() {
                // The copy is no movement between members.
                arena.area(from).awaited = None;
                let len = arena.area(from).bytes.len();
                let (to, len) = (arena.add(Address::FOREIGN, Area::blank(len)), len as u64);
                self.orders.push_back(Order::Rehome { ticket, from, to, len, tag: REHOMING });
                self.moves.push((key, [from, to]));
                self.moves_ordered += 1;
            }
        }
    }

    /// Passes on orders, as far as there is room. Returns whether there were any.
    pub fn send_orders(&mut self, driver: &mut Driver) -> bool {
        let before = self.orders.len();
        while self.orders.pop_front_if(|order| driver.order(order)).is_some() {}
        self.orders.len() < before
    }

    /// Deals with what has happened to its collectives. Returns whether anything had.
    pub fn attend(&mut self, driver: &mut Driver, turn: &mut Turn) -> bool {
        let mut any = false;
        for (&ticket, running) in self.running.iter_mut().filter(|it| it.1.descriptor.ghost) {
            if !running.dismissed && turn.ledger.meetings.get(running.key).outside == 0 {
                running.dismissed = true;
                self.orders.push_back(Order::Dismiss { ticket });
            }
        }
        while self.has_moved(driver, turn)
            && let Some(Report { ticket, event }) = driver.take_report()
        {
            any = true;
            turn.ledger.progress += 1;
            let running = self.running.get(&ticket).expect("a report on a running collective");
            match event {
                Event::Finished(name) => {
                    assert_eq!(running.descriptor.ghost, running.dismissed, "a ghost's end");
                    self.end(ticket, Ok(name), turn);
                }
                Event::Failed(verdict) => self.end(ticket, Err(verdict), turn),
                Event::Combine { left, right, len } => {
                    let Descriptor { kind, reduction, .. } = running.descriptor;
                    assert!((left | right).is_multiple_of(64), "operands that are not aligned");
                    let (mut arena, len) = (self.ram.arena(), len as usize);
                    let left = arena.bytes(Address::workspace(left), len).to_vec();
                    let right = arena.bytes(Address::workspace(right), len);
                    arithmetic::combine(kind, reduction.expect("a reduction"), &left, right);
                    self.orders.push_back(Order::Resume { ticket });
                    turn.ledger.report[Stat::Combined] += 1;
                }
            }
        }
        self.send_orders(driver) || any
    }

    /// Whether the core has left every buffer that it was told to, which is then taken away.
    fn has_moved(&mut self, driver: &Driver, turn: &mut Turn) -> bool {
        if driver.tallies().finished(REHOMING) != self.moves_ordered {
            return false;
        }
        if let Some(fault) = driver.tallies().new_fault(REHOMING, &mut 0) {
            assert!(turn.ledger.doomed.contains(&turn.rank), "a rehoming failed: {fault}");
            return false;
        }
        let mut arena = self.ram.arena();
        for (key, [from, to]) in self.moves.drain(..) {
            let seat = turn.ledger.meetings.seat(key, self.teams[&key.0].me);
            seat.is_moving = false;
            // Nothing is copied for a collective that has ended meanwhile.
            if arena.area(to).written {
                seat.rehome([from, to], &mut arena);
                turn.ledger.report[Stat::Rehomed] += 1;
            } else {
                arena.close(to);
            }
        }
        true
    }

    fn end(&mut self, ticket: Ticket, result: Result<Name, Verdict>, turn: &mut Turn) {
        let Running { key, descriptor, started, .. } =
            self.running.remove(&ticket).expect("a running collective");
        self.free.push(ticket);
        self.ram.arena().close(Address::workspace(descriptor.desk));
        let kind = descriptor.kind.name();
        turn.note(format_args!("ends {kind} {} of team {}: {:?}", key.1, key.0, result.map(drop)));
        let team = &turn.ledger.meetings.script.teams[key.0].ranks;
        let dead = result.err().and_then(Verdict::loss).map(|loss| loss.0);
        if let Some(dead) = dead {
            let is_true = turn.ledger.doomed.contains(&dead) && team.contains(&dead);
            assert!(is_true, "a collective failed for rank {dead}, which is no dead member");
            turn.ledger.report[Stat::Broken] += 1;
        }
        let ending = Ending { started, ended: turn.now - self.epoch, result };
        turn.ledger.meetings.leave(key, self.teams[&key.0].me, ending);
        let stat = if descriptor.kind.is_barrier() { Stat::Barriers } else { Stat::Collectives };
        turn.ledger.report[stat] += u64::from(result.is_ok());
        if descriptor.kind == Kind::Destroy {
            self.orders.push_back(Order::Close { slot: descriptor.team });
        }
    }
}

impl Membership {
    /// All but where its buffers and its desk are.
    fn describe(&self, call: &Call) -> Descriptor {
        let Call { kind, root, reduction, entry, exit, known, more, ghost, .. } = *call;
        let (me, ranks) = (self.me, self.setting.ranks);
        let len = match kind {
            Kind::Destroy => self.history,
            _ => call.block(me, me, ranks as usize) as u64,
        };
        let it = Descriptor {
            team: self.slot,
            sequence: self.sequence,
            entry,
            exit,
            root,
            len,
            reduction,
            buffers: call.threads_of(me).map(|count| count as u16),
            varies: call.counts.is_some(),
            known,
            more,
            ghost,
            name: call.names[me % call.names.len()],
            ..Descriptor::new(kind)
        };
        let automatic =
            || Choice::automatic(&it, Setting { crowded: call.crowded, ..self.setting });
        let choice = call.choice.unwrap_or_else(automatic).settle(&it, ranks, call.in_place);
        Descriptor { choice, ..it }
    }
}

impl fmt::Display for Member {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.running.values().min_by_key(|running| running.key.1) {
            Some(first) => {
                write!(out, "{} collectives, first {:?}", self.running.len(), first.descriptor)
            }
            None => out.write_str("no collectives"),
        }
    }
}
