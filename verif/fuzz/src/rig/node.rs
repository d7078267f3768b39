//! One rank: the service that an engine runs for it, and a host that does the least it must.

use hydrant_core::collective::{Event, Order, Report};
use hydrant_core::handler::{Call, Grant, Handler, Licence, Native, Trap};
use hydrant_core::message::{Class, Message};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{BODY_AT, HostEnd, Region};
use hydrant_core::{Chore, Config, Limits, Micros, Path, Pinning, Rank, Service, Strategy};
use zerocopy::{FromBytes, IntoBytes};

use super::memory::{OPEN, SIZE, WORKSPACE, Watched};
use super::storage::{Parts, Storage};
use super::wire::{MTU, Queues, Wire};
use super::{KEY, RANKS};

pub const PAYLOAD: usize = 1024;
/// The most accesses to memory in a poll. Sound traffic makes a few hundred.
const MOST_ACCESSES: u64 = 1 << 18;

static NATIVES: [Native; 1] = [Native::of::<Echo>()];

/// Replies with its payload if it has no arguments, and passes the call on if it has.
struct Echo;

impl Handler for Echo {
    const NAME: &'static str = "echo";

    fn run(call: &mut Call) -> Result<(), Trap> {
        call.fetch_add(0, call.payload().len() as u64 % 512, 1)?;
        if call.args().is_empty() { call.reply(call.payload()) } else { call.pass_on() }
    }
}

pub fn echo_licence() -> Licence {
    let mut licence = Licence { native: NATIVES[0].id, host: 1, budget: 9, ..Licence::default() };
    licence.grants[0] = Grant::new(OPEN, SIZE, true);
    licence
}

/// What a host puts in a ring. Rings 0 and 1 are for messages, 2 for commands and 3 for orders.
pub struct Record {
    pub ring: u8,
    pub label: u32,
    pub body: Vec<u8>,
}

impl Record {
    pub const COMMANDS: u8 = 2;
    const ORDERS: u8 = 3;

    pub fn message(to: Rank, class: Class, message: Message) -> Self {
        let mut body = vec![0; message.encoded_len(BODY_AT)];
        message.encode(&mut body, BODY_AT);
        Self { ring: class as u8, label: to, body }
    }

    pub fn command(to: Rank, tag: u32, command: Command) -> Self {
        let mut body = vec![0; command.encoded_len()];
        command.encode(tag, &mut body);
        Self { ring: Self::COMMANDS, label: to, body }
    }

    pub fn order(order: Order) -> Self {
        Self { ring: Self::ORDERS, label: 0, body: order.to_words().as_bytes().to_vec() }
    }

    pub fn chore_done(buckets: u16) -> Self {
        let body = Chore::answer(buckets, Ok(())).as_bytes().to_vec();
        Self { ring: Self::ORDERS, label: Chore::LABEL, body }
    }

    /// Returns false if the ring is full.
    pub fn push_to(&self, host: &mut HostEnd) -> bool {
        let HostEnd { outgoing: [requests, replies], commands, orders, .. } = host;
        let ring = &mut [requests, replies, commands, orders][usize::from(self.ring % 4)];
        ring.push(self.label, self.body.len(), |out| out.copy_from_slice(&self.body))
    }
}

pub struct Node<'a> {
    pub service: Service<'a, Watched<'a>, Queues>,
    pub host: HostEnd<'a>,
    pub endpoint: Region<'a>,
}

/// What a host has taken from its rings.
#[derive(Default)]
pub struct Mail {
    pub messages: Vec<(Rank, Class, Vec<u8>)>,
    pub reports: Vec<Report>,
}

impl<'a> Node<'a> {
    /// Its tables are small, so that a few steps fill them.
    pub fn new(rank: Rank, strategy: Strategy, storage: &'a mut Storage) -> Self {
        let limits = Limits {
            buffers: 8,
            transfers: 8,
            fetches: 16,
            flights: 16,
            gaps: 2,
            teams: 4,
            collectives: 4,
            cells: 8,
            programs: WORKSPACE as u32,
            payload: PAYLOAD as u32,
        };
        let path = Path { mtu: MTU, depth: 64, verifies: true };
        let pinning = Pinning { strategy, strict: true, bucket: 9, buckets: 16 };
        let config = Config { rank, ranks: RANKS, key: KEY, incarnation: 0, path, limits, pinning };
        let Parts { block, host, engine, endpoint, memory } =
            storage.lend(&config, Watched::bytes());
        let service = Service::new(config, block, engine, Watched::new(memory), Queues::default());
        Self { service: service.expect("it is sound").with_natives(&NATIVES), host, endpoint }
    }

    pub fn memory(&mut self) -> &mut Watched<'a> {
        self.service.window()
    }

    pub fn push(&mut self, record: &Record) -> bool {
        record.push_to(&mut self.host)
    }

    pub fn poll(&mut self, now: Micros) -> Wire {
        self.poll_within(now, MOST_ACCESSES)
    }

    pub fn poll_within(&mut self, now: Micros, most_accesses: u64) -> Wire {
        let mut wire = Wire::default();
        self.memory().take_accesses();
        self.service.poll(&mut wire, now);
        let accesses = self.memory().take_accesses();
        assert!(accesses <= most_accesses, "one poll made {accesses} accesses");
        wire
    }

    /// Empties its rings, and answers what the core waits for.
    pub fn attend(&mut self) -> Mail {
        let (mut mail, mut answers) = (Mail::default(), Vec::new());
        // More than a ring holds. One that has been scribbled on can have no end.
        let most = super::storage::SHAPE.capacity;
        for class in [Class::Request, Class::Reply] {
            self.host.incoming[class as usize].drain(most, |source, bytes| {
                mail.messages.push((source, class, bytes.to_vec()));
                true
            });
        }
        self.host.reports.drain(most, |label, bytes| {
            let chore = FromBytes::read_from_bytes(bytes).ok().filter(|_| label == Chore::LABEL);
            answers.extend(chore.map(|it| Record::chore_done(Chore::from_words(it).buckets)));
            match FromBytes::read_from_bytes(bytes).ok().and_then(Report::from_words) {
                Some(Report { ticket, event: Event::Combine { .. } }) => {
                    answers.push(Record::order(Order::Resume { ticket }));
                }
                report => mail.reports.extend(report),
            }
            true
        });
        // Only a rogue's ring is ever full.
        answers.iter().for_each(|answer| _ = self.push(answer));
        mail
    }
}
