//! The two ways from a host to its core: calls, or an endpoint and a `Service`.

use hydrant_core::message::{Class, MAX_ENCODED, Message};
use hydrant_core::shared::command::{COPY_LIMIT, Command};
use hydrant_core::shared::{BODY_AT, HostEnd, Producer, Tallies, TallyReader};
use hydrant_core::{Core, Declined, Link, Micros, Operation, Queued, Rank, Service};

use crate::ledger::Ledger;
use crate::network::Network;
use crate::ram::Ram;
use crate::storage::Storage;
use crate::{Placement, Setting, Stat};

/// What a rank sees of the world during its turn.
pub struct Turn<'w> {
    pub rank: Rank,
    pub now: Micros,
    pub network: &'w mut Network,
    pub ledger: &'w mut Ledger,
}

pub enum Driver<'a> {
    Direct(Box<Direct<'a>>),
    Served(Box<Service<'a, Ram>>, Box<HostEnd<'a>>),
}

pub struct Direct<'a> {
    core: Core<'a>,
    ram: Ram,
    tallies: TallyReader<'a>,
    pushes: bool,
}

impl<'a> Driver<'a> {
    pub fn new(setting: &Setting, rank: Rank, storage: &'a mut Storage, ram: Ram) -> Self {
        let (config, placement) = (setting.config(rank), setting.habits[rank as usize].placement);
        if let Placement::Served(capacity) = placement {
            let (block, host, engine) = storage.served(&config, capacity);
            let service = Service::new(config, block, engine, ram).expect("a valid setting");
            return Self::Served(service.into(), host.into());
        }
        let (block, words) = storage.direct(&config);
        let core = Core::new(config, block, Tallies::new(words)).expect("a valid setting");
        let (tallies, pushes) = (TallyReader::new(words), placement == Placement::Pushing);
        Self::Direct(Direct { core, ram, tallies, pushes }.into())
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
            Self::Served(_, end) => end.tallies,
        }
    }

    pub fn copy_limit(&self) -> usize {
        match self {
            Self::Direct(direct) => direct.core.copy_limit(),
            Self::Served(..) => COPY_LIMIT,
        }
    }

    pub fn receive(&mut self, turn: &mut Turn) {
        turn.network.receive(|frame| match self {
            Self::Direct(direct) => direct.core.receive(frame, &mut direct.ram, turn.now),
            Self::Served(service, _) => service.receive(frame, turn.now),
        });
    }

    /// Returns whether a service has news for its host.
    pub fn transmit(&mut self, turn: &mut Turn) -> bool {
        match self {
            Self::Direct(direct) => {
                direct.core.transmit(turn.network, &mut direct.ram, turn.now);
                false
            }
            Self::Served(service, _) => service.poll(turn.network, turn.now),
        }
    }

    pub fn request(
        &mut self,
        turn: &mut Turn,
        to: Rank,
        message: &Message,
    ) -> Result<(), Declined> {
        match self {
            Self::Direct(direct) => direct.send(turn, to, Class::Request, message),
            Self::Served(_, end) => push(&mut end.outgoing[Class::Request as usize], to, message),
        }
    }

    pub fn post(
        &mut self,
        turn: &mut Turn,
        to: Rank,
        operation: Operation,
        tag: u32,
    ) -> Result<(), Declined> {
        match self {
            Self::Direct(direct) => {
                let queued = direct.core.post(to, operation, tag, &direct.ram)?;
                direct.push(turn, to, queued);
                Ok(())
            }
            Self::Served(_, end) => {
                let command = Command::Post(operation);
                let fill = |out: &mut [u8]| command.encode(tag, out);
                end.commands
                    .push(to, command.encoded_len(), fill)
                    .then_some(())
                    .ok_or(Declined::Busy)
            }
        }
    }

    /// Runs the handlers of up to `most` messages, and returns how many there were.
    pub fn handle(&mut self, turn: &mut Turn, class: Class, most: usize) -> usize {
        match self {
            Self::Direct(direct) => direct.handle(turn, class, most),
            Self::Served(_, end) => handle_ring(end, turn, class, most),
        }
    }
}

impl Direct<'_> {
    fn send(
        &mut self,
        turn: &mut Turn,
        to: Rank,
        class: Class,
        message: &Message,
    ) -> Result<(), Declined> {
        let queued = self.core.send(to, class, message)?;
        self.push(turn, to, queued);
        Ok(())
    }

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
                if let Some(reply) = turn.ledger.handle((source, turn.rank), class, &message) {
                    let sent = self.send(turn, source, Class::Reply, &reply.message());
                    assert_eq!(sent, Ok(()), "a reply that `can_reply` had promised room for");
                }
                true
            });
            self.core.put_back(packet);
        }
        handled
    }
}

fn handle_ring(end: &mut HostEnd, turn: &mut Turn, class: Class, most: usize) -> usize {
    let replies = &mut end.outgoing[Class::Reply as usize];
    end.incoming[class as usize].drain(most, |source, bytes| {
        if class == Class::Request && !replies.has_room(MAX_ENCODED) {
            turn.ledger.report[Stat::Unanswerable] += 1;
            return false;
        }
        let (message, _) = Message::decode(bytes, BODY_AT).expect("a message from the service");
        if let Some(reply) = turn.ledger.handle((source, turn.rank), class, &message) {
            let sent = push(replies, source, &reply.message());
            assert_eq!(sent, Ok(()), "a reply that `has_room` had promised room for");
        }
        true
    })
}

fn push(ring: &mut Producer, to: Rank, message: &Message) -> Result<(), Declined> {
    let fits = ring.push(to, message.encoded_len(BODY_AT), |out| message.encode(out, BODY_AT));
    fits.then_some(()).ok_or(Declined::Busy)
}
