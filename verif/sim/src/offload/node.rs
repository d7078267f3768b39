//! One rank's core, and the host that does its chores and takes the calls that it passes on.

use hydrant_core::handler::{Licence, Native};
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{BODY_AT, HostEnd, Tallies, TallyReader};
use hydrant_core::{
    Chore, Config, Core, Declined, Link, Micros, Pinning, Polled, Queued, Rank, Service, Window,
};
use zerocopy::FromBytes;

use super::handler::{self, HOST_HANDLER};
use super::pages::{BUCKET, Pages};
use crate::network::Network;
use crate::storage::Storage;
use crate::{Placement, Setting};

pub enum Seat<'a> {
    Direct(Box<Core<'a>>),
    Served(Box<Service<'a, Pages>>, Box<HostEnd<'a>>),
}

pub struct Node<'a> {
    pub seat: Seat<'a>,
    pub pages: Pages,
    pub tallies: TallyReader<'a>,
    /// Its host does no chores and takes no requests.
    pub is_stopped: bool,
    /// The calls that its host has been passed.
    pub passed: Vec<u32>,
    natives: &'a [Native],
    pushes: bool,
}

impl<'a> Node<'a> {
    pub fn new(
        setting: &Setting,
        (pinning, natives): (Pinning, &'a [Native]),
        rank: Rank,
        storage: &'a mut Storage,
    ) -> Self {
        let config = Config { pinning, ..setting.config(rank) };
        let pages = Pages::new(rank, setting.is_served(rank), pinning);
        let placement = setting.habits[rank as usize].placement;
        let (seat, tallies) = if let Placement::Served(capacity) = placement {
            let (block, host, engine) = storage.served(&config, capacity);
            let service = Service::new(config, block, engine, pages.clone(), ());
            let (service, tallies) = (service.expect("a valid setting"), host.tallies);
            (Seat::Served(service.with_natives(natives).into(), host.into()), tallies)
        } else {
            let (block, words) = storage.direct(&config);
            let core = Core::new(config, block, Tallies::new(words)).expect("a valid setting");
            (Seat::Direct(core.into()), TallyReader::new(words))
        };
        let pushes = placement == Placement::Pushing;
        Self { seat, pages, tallies, is_stopped: false, passed: Vec::new(), natives, pushes }
    }

    pub fn core(&self) -> &Core<'a> {
        match &self.seat {
            Seat::Direct(core) => core,
            Seat::Served(service, _) => service.core(),
        }
    }

    /// Returns the outcome, if there is one already and it will not be counted under `tag`.
    pub fn command(
        &mut self,
        (peer, command, tag): (Rank, Command, u32),
        network: &mut Network,
        now: Micros,
    ) -> Result<Option<()>, Declined> {
        let pages = &mut self.pages;
        let core = match &mut self.seat {
            Seat::Direct(core) => core,
            Seat::Served(_, host) => {
                let fill = |out: &mut [u8]| command.encode(tag, out);
                let fits = host.commands.push(peer, command.encoded_len(), fill);
                return fits.then_some(None).ok_or(Declined::Busy);
            }
        };
        match command {
            Command::Post(operation) => {
                if core.post(peer, operation, tag, pages)? == Queued::Fresh && self.pushes {
                    core.push(peer, network, pages, || now);
                }
                Ok(None)
            }
            Command::Invalidate(at, len, deleted) => {
                core.invalidate((at, len), deleted, tag, pages).map(|()| None)
            }
            Command::Segment(segment, listing) => Ok(Some(pages.set_segment(segment, listing)?)),
            Command::Drain | Command::Flush(_) => {
                core.is_drained().then_some(Some(())).ok_or(Declined::Busy)
            }
            Command::Close => Ok(Some(())),
            Command::Install(number, licence) => {
                let licence = Licence::read_from_bytes(licence).ok();
                Ok(Some(core.install(number, licence.as_ref(), self.natives, pages)?))
            }
        }
    }

    pub fn poll(&mut self, network: &mut Network, now: Micros) -> Polled {
        let Self { seat, pages, passed, .. } = self;
        match seat {
            Seat::Direct(core) => {
                network.receive(|frame| core.receive(frame, pages, now));
                for _ in 0..if self.is_stopped { 0 } else { core.waiting(Class::Request) } {
                    let mut packet = core.take(Class::Request).expect("one is waiting");
                    packet.drain(|message| take(passed, &message));
                    core.put_back(packet);
                }
                core.transmit(network, pages, now);
                Polled::Idle
            }
            Seat::Served(service, _) => {
                network.receive(|frame| service.receive(frame, now));
                service.poll(network, now)
            }
        }
    }

    /// A turn of a host behind an endpoint. Returns whether it found anything to do.
    pub fn attend(&mut self) -> bool {
        let (Seat::Served(_, host), false) = (&mut self.seat, self.is_stopped) else {
            return false;
        };
        let HostEnd { reports, orders, incoming, .. } = &mut **host;
        let chores = reports.drain(2, |label, bytes| {
            assert_eq!(label, Chore::LABEL);
            let words = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
            let Chore { pin, at, buckets } = Chore::from_words(words);
            // One at a time, so that a pin which fails takes no other with it.
            for number in 0..u64::from(buckets) {
                let outcome = self.pages.state().set_pinned(at.plus(number * BUCKET), BUCKET, pin);
                let answer = Chore::answer(1, outcome).map(u16::to_le_bytes);
                let fill = |out: &mut [u8]| out.copy_from_slice(answer.as_flattened());
                assert!(orders.push(Chore::LABEL, size_of_val(&answer), fill));
            }
            true
        });
        let requests = incoming[Class::Request as usize].drain(2, |_, bytes| {
            take(&mut self.passed, &Message::decode(bytes, BODY_AT).expect("a message").0)
        });
        chores + requests > 0
            || !reports.is_empty()
            || !incoming[Class::Request as usize].is_empty()
    }
}

fn take(passed: &mut Vec<u32>, message: &Message) -> bool {
    let bytes = if let Payload::Medium(bytes) = message.payload { bytes } else { &[] };
    let id = message.args[0];
    assert_eq!((message.handler, bytes), (HOST_HANDLER, handler::payload(id, bytes.len())));
    passed.push(id);
    true
}
