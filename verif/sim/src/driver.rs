//! The two ways from a host to its core: calls, or an endpoint and a `Service`.

use std::fmt;

use hydrant_core::collective::{Order, Report};
use hydrant_core::message::{Class, Message};
use hydrant_core::shared::command::{COPY_LIMIT, Command};
use hydrant_core::shared::{Tallies, TallyReader};
use hydrant_core::{Core, Declined, Fate, Link, Micros, Polled, Queued, Rank, Service};

use crate::collective::Neighbour;
use crate::ledger::Ledger;
use crate::letter::{Letter, Slot};
use crate::network::{Network, is_ordered};
use crate::ram::Ram;
use crate::served::Guest;
use crate::storage::Storage;
use crate::{Build, Placement, Setting, Stat, trace};

/// What a rank sees of the world during its turn.
pub struct Turn<'w> {
    pub rank: Rank,
    pub now: Micros,
    pub network: &'w mut Network,
    pub ledger: &'w mut Ledger,
}

impl Turn<'_> {
    pub fn note(&self, what: fmt::Arguments) {
        trace::note(self.now - self.ledger.start, self.rank, what);
    }

    /// As [`Ledger::handle`].
    pub fn handle(
        &mut self,
        source: Rank,
        class: Class,
        letter: Letter,
    ) -> Option<(Letter, Build, usize)> {
        self.note(format_args!("handles a {class:?} from rank {source}: {letter}"));
        self.ledger.handle((source, self.rank), class, letter)
    }
}

pub enum Driver<'a> {
    Direct(Box<Direct<'a>>),
    Served(Box<Service<'a, Ram, Neighbour>>, Box<Guest<'a>>),
}

pub struct Direct<'a> {
    pub core: Core<'a>,
    pub ram: Ram,
    tallies: TallyReader<'a>,
    neighbour: Neighbour,
    pushes: bool,
}

impl<'a> Driver<'a> {
    pub fn new(
        setting: &Setting,
        rank: Rank,
        storage: &'a mut Storage,
        ram: Ram,
        neighbour: Neighbour,
    ) -> Self {
        let (config, placement) = (setting.config(rank), setting.habits[rank as usize].placement);
        if let Placement::Served(capacity) = placement {
            let (block, host, engine) = storage.served(&config, capacity);
            let service =
                Service::new(config, block, engine, ram, neighbour).expect("a valid setting");
            return Self::Served(service.into(), Guest::new(host).into());
        }
        let (block, words) = storage.direct(&config);
        let core = Core::new(config, block, Tallies::new(words)).expect("a valid setting");
        let (tallies, pushes) = (TallyReader::new(words), placement == Placement::Pushing);
        Self::Direct(Direct { core, ram, tallies, neighbour, pushes }.into())
    }

    pub fn core(&self) -> &Core<'a> {
        match self {
            Self::Direct(direct) => &direct.core,
            Self::Served(service, _) => service.core(),
        }
    }

    pub fn tallies(&self) -> TallyReader<'a> {
        match self {
            Self::Direct(direct) => direct.tallies,
            Self::Served(_, guest) => guest.end.tallies,
        }
    }

    pub fn copy_limit(&self) -> usize {
        match self {
            Self::Direct(direct) => direct.core.copy_limit(),
            Self::Served(..) => COPY_LIMIT,
        }
    }

    pub fn receive(&mut self, turn: &mut Turn) {
        let Ledger { rams, report, .. } = turn.ledger;
        let arrived = || rams[turn.rank as usize].notices().arrived;
        turn.network.receive(|frame| {
            let before = arrived();
            match self {
                Self::Direct(direct) => direct.core.receive(frame, &mut direct.ram, turn.now),
                Self::Served(service, _) => service.receive(frame, turn.now),
            }
            // A frame without notifications has let in some that were waiting for it.
            report[Stat::Held] += u64::from(arrived() > before && !is_ordered(frame));
        });
    }

    pub fn lose(&mut self, peer: Rank) {
        match self {
            Self::Direct(direct) => direct.core.lose(peer, Fate::Dead, &mut direct.ram),
            Self::Served(service, _) => service.lose(peer, Fate::Dead),
        }
    }

    /// Returns false if an endpoint has no room for it.
    pub fn order(&mut self, order: &Order) -> bool {
        match self {
            Self::Direct(direct) => {
                direct.core.order(order, &mut direct.ram);
                true
            }
            Self::Served(_, guest) => {
                let words = order.to_words().map(u64::to_le_bytes);
                let fill = |out: &mut [u8]| out.copy_from_slice(words.as_flattened());
                guest.end.orders.push(0, size_of_val(&words), fill)
            }
        }
    }

    pub fn take_report(&mut self) -> Option<Report> {
        match self {
            Self::Direct(direct) => direct.core.take_report(),
            Self::Served(_, guest) => guest.take_report(),
        }
    }

    /// A core that is called directly is always idle, as it has only its deadline to ask with.
    pub fn transmit(&mut self, turn: &mut Turn) -> Polled {
        match self {
            Self::Direct(direct) => {
                direct.core.run_collectives(&mut direct.neighbour, &mut direct.ram, turn.now);
                direct.core.transmit(turn.network, &mut direct.ram, turn.now);
                Polled::Idle
            }
            Self::Served(service, _) => service.poll(turn.network, turn.now),
        }
    }

    pub fn request(
        &mut self,
        turn: &mut Turn,
        to: Rank,
        letter: &Letter,
        build: Build,
    ) -> Result<(), Declined> {
        let spare = turn.ledger.spare(letter);
        match self {
            Self::Direct(direct) => {
                letter.send(&mut CoreSlot { direct, turn, to, class: Class::Request }, build, spare)
            }
            Self::Served(_, guest) => {
                let slot = guest.requests(to);
                turn.ledger.report[Stat::Jammed] += u64::from(slot.is_none());
                letter.send(&mut slot.ok_or(Declined::Busy)?, build, spare)
            }
        }
    }

    pub fn post(
        &mut self,
        turn: &mut Turn,
        to: Rank,
        command: Command,
        tag: u32,
    ) -> Result<(), Declined> {
        match (self, command) {
            (Self::Direct(direct), Command::Post(operation)) => {
                let queued = direct.core.post(to, operation, tag, &direct.ram)?;
                direct.push(turn, to, queued);
                Ok(())
            }
            (Self::Direct(_), _) => unreachable!("a direct host needs no help"),
            (Self::Served(_, guest), _) => {
                let fill = |out: &mut [u8]| command.encode(tag, out);
                let fits = guest.end.commands.push(to, command.encoded_len(), fill);
                fits.then_some(()).ok_or(Declined::Busy)
            }
        }
    }

    /// Runs the handlers of up to `most` messages, and returns how many there were.
    pub fn handle(&mut self, turn: &mut Turn, class: Class, most: usize) -> usize {
        match self {
            Self::Direct(direct) => direct.handle(turn, class, most),
            Self::Served(_, guest) => guest.handle(turn, class, most),
        }
    }
}

struct CoreSlot<'s, 'a, 'w> {
    direct: &'s mut Direct<'a>,
    turn: &'s mut Turn<'w>,
    to: Rank,
    class: Class,
}

impl Slot for CoreSlot<'_, '_, '_> {
    fn prepare(&mut self, message: &Message) -> Result<&mut [u8], Declined> {
        self.direct.core.prepare(self.to, self.class, message)
    }

    fn send(&mut self, message: &Message) -> Result<(), Declined> {
        let queued = self.direct.core.send(self.to, self.class, message)?;
        self.direct.push(self.turn, self.to, queued);
        Ok(())
    }
}

impl Direct<'_> {
    fn push(&mut self, turn: &mut Turn, to: Rank, queued: Queued) {
        if self.pushes && queued == Queued::Fresh {
            self.core.push(to, turn.network, &self.ram, || turn.now);
        }
    }

    fn handle(&mut self, turn: &mut Turn, class: Class, most: usize) -> usize {
        let mut handled = 0;
        for _ in 0..self.core.waiting(class) {
            let mut packet = self.core.take(class).expect("a packet was said to be waiting");
            let source = packet.source();
            packet.drain(|message| {
                let unanswerable = class == Class::Request && !self.core.can_reply(source);
                turn.ledger.report[Stat::Unanswerable] += u64::from(unanswerable);
                if unanswerable || handled == most {
                    return false;
                }
                handled += 1;
                let letter = turn.ledger.open(&message);
                if let Some((reply, build, spare)) = turn.handle(source, class, letter) {
                    let mut slot = CoreSlot { direct: self, turn, to: source, class: Class::Reply };
                    let sent = reply.send(&mut slot, build, spare);
                    assert_eq!(sent, Ok(()), "a reply that `can_reply` had promised room for");
                }
                true
            });
            self.core.put_back(packet);
        }
        handled
    }
}
