//! Three ranks' services on one pretend link and clock. Rank 1 is a rogue.
//!
//! The ranks of a job trust each other, so one may write to any segment that it can name, and break
//! any team whose id it knows. The rig keeps one number from the rogue: it is the generation of
//! what the honest ranks share, and their team's id.

mod honest;
pub mod memory;
pub mod node;
#[allow(unsafe_code)]
pub mod storage;
mod wire;
pub mod work;

use hydrant_core::collective::{Order, Roster};
use hydrant_core::message::Class;
use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Fate, Micros, Rank, Strategy};
use zerocopy::IntoBytes;

use self::honest::Honest;
use self::node::{Node, Record, echo_licence};
use self::storage::Storage;
use crate::marks::{mark, mark_if};

pub const RANKS: u32 = 3;
pub const ROGUE: Rank = 1;
/// Sequence numbers wrap after two frames.
pub const KEY: u64 = 0x1122_3344_ffff_fffe;
const SECRET: u16 = 0x5eed;
/// The ticks that a round of the honest ranks may take. Undisturbed it takes under 20.
const PATIENCE: usize = 200;
/// The most that begin while the rogue follows its script.
const ROUNDS: u32 = 2;

fn tells_secret(bytes: &[u8]) -> bool {
    bytes.array_windows().any(|&pair| u16::from_le_bytes(pair) & !Address::PAGED == SECRET)
}

pub struct Cluster<'a> {
    pub nodes: [Node<'a>; RANKS as usize],
    honest: [Honest; 2],
    now: Micros,
    rounds: u32,
    /// How many collectives rank 0 has started with the rogue, and how many commands for it.
    collectives: u32,
    commands: u32,
}

impl<'a> Cluster<'a> {
    /// `variant` says whether collectives go in frames, and how memory is pinned.
    pub fn new(variant: u8, storage: &'a mut [Storage; RANKS as usize]) -> Self {
        let strategy = [Strategy::Firehose, Strategy::Rendezvous][usize::from(variant & 1)];
        let mut ranks = 0..;
        let mut nodes = storage.each_mut().map(|storage| {
            let rank = ranks.next().unwrap_or_default();
            let mut node = Node::new(rank, strategy, storage);
            let others = (0..RANKS).filter(|&it| it != rank && variant & 2 != 0);
            node.service.neighbours().neighbours = others.collect();
            let licence = echo_licence();
            assert!(node.push(&Record::command(rank, 2, Command::Install(0, licence.as_bytes()))));
            node
        });
        for rank in [0, ROGUE] {
            let roster = Roster { id: work::TEAM.into(), ..Roster::world(rank, 2, 1) };
            let open = Record::order(Order::Open { slot: work::TEAM, roster });
            assert!(nodes[rank as usize].push(&open));
        }
        let honest = [0, 2].map(|rank| Honest::new(rank, &mut nodes[rank as usize]));
        // A team has to be open on all its members before any uses it.
        nodes.iter_mut().for_each(|node| _ = node.poll(0));
        let mut cluster = Self { nodes, honest, now: 0, rounds: 0, collectives: 0, commands: 0 };
        cluster.begin_round();
        cluster
    }

    pub fn rogue(&mut self) -> &mut Node<'a> {
        &mut self.nodes[ROGUE as usize]
    }

    /// Has rank 0 start a [`work::transfer`] with the rogue, if there is room.
    pub fn approach(&mut self, which: u8) {
        let (record, node) = (work::transfer(ROGUE, which), &mut self.nodes[0]);
        let is_command = record.ring == Record::COMMANDS;
        let class = if record.ring == 0 { Class::Request } else { Class::Reply };
        // What it leaves in a ring must leave room for a round.
        let has_room = match is_command {
            true => self.commands.wrapping_sub(node.host.tallies.finished(work::TAG)) < 3,
            false => {
                !node.host.jams.is_jammed(class, ROGUE)
                    && node.host.outgoing[class as usize].is_empty()
            }
        };
        self.commands += u32::from(has_room && node.push(&record) && is_command);
    }

    /// Has rank 0 start a [`work::collective`], and gives the rogue's order for the same.
    pub fn invite(&mut self, which: u8) -> Record {
        let order = work::collective(self.collectives, which);
        if self.nodes[0].host.orders.has_room(1024) {
            self.collectives += u32::from(self.nodes[0].push(&order));
        }
        order
    }

    /// Polls every service once. Returns the rogue's frames, and delivers all others.
    pub fn tick(&mut self, micros: Micros) -> Vec<Vec<u8>> {
        self.now += micros;
        if self.rounds < ROUNDS && self.is_done() {
            self.begin_round();
        }
        self.exchange()
    }

    pub fn deliver_from_rogue(&mut self, frame: &[u8]) {
        let target = hydrant_core::wire::target_of(frame).filter(|&it| it < RANKS).unwrap_or(0);
        if !tells_secret(frame) {
            self.nodes[target as usize].service.receive(frame, self.now);
        }
    }

    fn exchange(&mut self) -> Vec<Vec<u8>> {
        let mut of_rogue = Vec::new();
        for from in 0..RANKS {
            let node = &mut self.nodes[from as usize];
            if from != ROGUE {
                self.honest[from as usize / 2].attend(node);
            }
            let wire = node.poll(self.now);
            for (to, record) in std::mem::take(&mut node.service.neighbours().outgoing) {
                if from != ROGUE || !tells_secret(&record) {
                    self.nodes[to as usize].service.neighbours().incoming.push((from, record));
                }
            }
            for (to, frame) in wire.0 {
                match from {
                    ROGUE => of_rogue.push(frame),
                    _ => self.nodes[to as usize].service.receive(&frame, self.now),
                }
            }
        }
        of_rogue
    }

    fn is_done(&self) -> bool {
        self.honest.iter().zip(self.nodes.iter().step_by(2)).all(|(it, node)| it.is_done(node))
    }

    fn progress(&self) -> String {
        let [first, second] = [0, 1].map(|it| self.honest[it].progress(&self.nodes[2 * it]));
        format!("{first}; {second}")
    }

    /// Checks the last round first.
    fn begin_round(&mut self) {
        for (honest, node) in self.honest.iter_mut().zip(self.nodes.iter_mut().step_by(2)) {
            if self.rounds > 0 {
                honest.check_round(node);
            }
            honest.begin_round(node);
        }
        self.rounds += 1;
    }

    /// Returns whether `is_over` came true. The rogue is heard meanwhile if it `speaks`.
    fn settle(&mut self, speaks: bool, is_over: impl Fn(&Self) -> bool) -> bool {
        for _ in 0..PATIENCE {
            if is_over(self) {
                return true;
            }
            self.now += 100;
            let frames = self.exchange();
            frames.iter().filter(|_| speaks).for_each(|frame| self.deliver_from_rogue(frame));
        }
        false
    }

    /// Requires the honest ranks to finish their round and a new one, while the rogue keeps all
    /// that it has taken. Once it is dead they must have all of that back.
    pub fn finish(mut self, rogue_speaks: bool) {
        let mut is_served = self.settle(rogue_speaks, Self::is_done);
        if is_served {
            self.begin_round();
            is_served = self.settle(rogue_speaks, Self::is_done);
        }
        mark_if(is_served, "served beside the rogue");
        let host = &self.nodes[0].host;
        // A rank's commands wait behind one of its own for a peer whose share is full.
        let is_waiting = host.tallies.finished(work::TAG) != self.commands;
        assert!(
            is_served || (is_waiting && !host.commands.is_empty()),
            "honest ranks starve: {}",
            self.progress()
        );
        self.mark_counters();
        [0, 2].into_iter().for_each(|rank| self.nodes[rank].service.lose(ROGUE, Fate::Dead));
        self.rogue().service.neighbours().neighbours.clear();
        let held = |it: &Self| [0, 2].map(|rank| it.nodes[rank].service.core().entries_in_use());
        let is_clean = self.settle(false, |it| it.is_done() && held(it) == [0, 0]);
        assert!(is_clean, "the honest ranks still hold {:?} entries", held(&self));
        assert_eq!(self.nodes[0].host.tallies.finished(work::TAG), self.commands);
        for (honest, node) in self.honest.iter().zip(self.nodes.iter_mut().step_by(2)) {
            honest.check_round(node);
        }
        self.nodes.iter_mut().for_each(|node| node.memory().assert_guards());
    }

    fn mark_counters(&self) {
        let [first, rogue] = [0, 1].map(|rank| self.nodes[rank].service.core().counters());
        let counts = [
            (first.malformed, "a malformed frame"),
            (first.stale, "a stale frame"),
            (first.duplicates, "a duplicate"),
            (first.no_room, "a full inbox"),
            (first.refused, "a refusal"),
            (rogue.malformed, "a malformed record"),
            (rogue.firehose_moves, "a move of the rogue's"),
            (rogue.calls, "a call to the rogue"),
        ];
        counts.into_iter().filter(|it| it.0 > 0).for_each(|it| mark(it.1));
    }
}
