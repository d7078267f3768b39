//! The real engine, link and arenas of three ranks, on one thread and a pretend clock.

use hydrant_core::collective::{Descriptor, Event, Kind, Members, Order, Report, Roster};
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{BODY_AT, HostEnd, Listing};
use hydrant_core::{Address, Micros, Operation, Pinning, Rank};
use hydrant_fuzz::Record;
use hydrant_offload::link::ShmLink;
use hydrant_offload::{
    Arena, Bell, Engine, Guest, Layout, Network, Obituary, Port, Source, Steps, Storage, Subscriber,
};
use std::sync::atomic::Ordering::Relaxed;
use zerocopy::{FromBytes, IntoBytes};

pub const LAYOUT: Layout = Layout { payload: 8192 };
/// The engine polls one honest rank before it, and one after.
pub const ROGUE: Rank = 1;
pub const SEGMENT: Address = Address { segment: 0, generation: 0, offset: 0 };
/// The rest of a segment is for the rogue to flood.
pub const HONEST_BYTES: u64 = 4096;
const TAG: u32 = 1;
const TEAM: u16 = 1;
const MOST_POLLS: u32 = 10_000;

pub struct Host {
    pub end: HostEnd<'static>,
    pub arena: Arena,
    _segment: Storage,
    /// The partner's messages, and the barriers that have ended.
    heard: Vec<Vec<u8>>,
    barriers: u32,
    /// How many requests of the rogue's it has handled.
    pub handled: u32,
}

impl Host {
    fn new(rank: Rank) -> Self {
        let (arena, ends) = Arena::create(LAYOUT, true).unwrap();
        let source = Source::Arena(&arena, LAYOUT.first_segment());
        let segment = Storage::new(source, 1 << 20, None, false).unwrap();
        let listing = Listing { generation: 0, backing: segment.backing() };
        let end = ends.endpoint.unwrap();
        let mut host =
            Self { end, arena, _segment: segment, heard: vec![], barriers: 0, handled: 0 };
        assert!(host.push(&Record::command(rank, 0, Command::Segment(0, Some(listing)))));
        if rank != ROGUE {
            let members = Members::Strided { first: 0, stride: 2, per_node: 1 };
            let roster = Roster { id: 7, ranks: 2, me: rank / 2, members };
            assert!(host.push(&Record::order(Order::Open { slot: TEAM, roster })));
        }
        host
    }

    pub fn push(&mut self, record: &Record) -> bool {
        record.push_to(&mut self.end)
    }

    /// Takes all that has come, and answers the rogue's requests unless it is jammed.
    pub fn attend(&mut self) {
        let HostEnd { incoming, outgoing: [_, replies], jams, reports, .. } = &mut self.end;
        for class in [Class::Request, Class::Reply] {
            incoming[class as usize].drain(usize::MAX, |source, bytes| {
                match (source, class, Message::decode(bytes, BODY_AT).unwrap().0.payload) {
                    (ROGUE, Class::Request, _) => {
                        self.handled += 1;
                        if !jams.is_jammed(Class::Reply, ROGUE) {
                            replies.push(ROGUE, bytes.len(), |out| out.copy_from_slice(bytes));
                        }
                    }
                    (0 | 2, _, Payload::Medium(data)) => self.heard.push(data.to_vec()),
                    _ => {}
                }
                true
            });
        }
        reports.drain(usize::MAX, |_, bytes| {
            let report = Report::from_words(FromBytes::read_from_bytes(bytes).unwrap()).unwrap();
            assert!(matches!(report.event, Event::Finished(_)), "{report:?}");
            self.barriers += 1;
            true
        });
    }
}

pub struct Bench {
    engine: Engine,
    pub hosts: [Host; 3],
    now: Micros,
    rounds: u32,
}

impl Bench {
    pub fn new() -> Self {
        let (hosts, bell) = ([0, 1, 2].map(Host::new), Bell::new().unwrap());
        let pull = || bell.reach(bell.handle()).unwrap();
        let mut link = ShmLink::new().unwrap();
        link.connect(0, vec![(link.handle(), pull())], vec![0; 3]).unwrap();
        let network = Network::new(Port::Shm(link), 1, 3, LAYOUT, Pinning::NONE, None);
        let guest = |(host, rank): (&Host, Rank)| {
            let porches = hosts.iter().map(|it| (it.arena.porch().unwrap(), pull())).collect();
            let arena = Arena::open(host.arena.handle(), LAYOUT).unwrap();
            Guest { rank, arena, bell: pull(), steps: Steps::new(rank, 0, porches) }
        };
        let guests = hosts.iter().zip(0..).map(guest).collect();
        let engine = Engine::new(guests, network, &[], Subscriber::new(Obituary::new(3))).unwrap();
        let mut bench = Self { engine, hosts, now: 0, rounds: 0 };
        bench.poll();
        bench
    }

    pub fn rogue(&mut self) -> &mut Host {
        &mut self.hosts[ROGUE as usize]
    }

    /// One turn of the engine's loop, and then of the honest hosts.
    pub fn poll(&mut self) {
        self.now += 10;
        self.engine.poll(self.now);
        self.hosts.iter_mut().step_by(2).for_each(Host::attend);
    }

    /// The honest ranks put, get that back, send a request and a reply, and pass a barrier.
    ///
    /// `mischief` is done before each poll. Returns how many polls it all took.
    pub fn round(&mut self, mischief: &mut impl FnMut(&mut Self)) -> u32 {
        self.rounds += 1;
        let (round, len) = (self.rounds, HONEST_BYTES);
        let data =
            |rank: u32| Vec::from_iter((0..len as u32 / 4).map(|it| it << 16 | round << 2 | rank));
        let mut polls = 0;
        for stage in 0..2 {
            let mut unsent = [0, 2].map(|rank| {
                let (words, partner) = (data(rank), 2 - rank);
                let staging = self.hosts[rank as usize].end.staging.words();
                staging.iter().zip(&words).for_each(|(word, &value)| word.store(value, Relaxed));
                let operation = [
                    Operation::Put { to: SEGMENT, from: Address::private(0), len },
                    Operation::Get { from: SEGMENT, into: Address::private(len), len },
                ][stage];
                let sequence = 2 * (round - 1) + stage as u32;
                let descriptor =
                    Descriptor { team: TEAM, sequence, ..Descriptor::new(Kind::Barrier) };
                let message =
                    Message { handler: 0, args: &[], payload: Payload::Medium(words.as_bytes()) };
                vec![
                    Record::command(partner, TAG, Command::Post(operation)),
                    Record::message(partner, [Class::Request, Class::Reply][stage], message),
                    Record::order(Order::Start { ticket: 0, descriptor }),
                ]
            });
            let count = 2 * (round - 1) + stage as u32 + 1;
            let is_done = |host: &Host| {
                [host.end.tallies.finished(TAG), host.barriers] == [count; 2]
                    && host.heard.len() > stage
            };
            while !self.hosts.iter().step_by(2).all(is_done) {
                for (host, unsent) in self.hosts.iter_mut().step_by(2).zip(&mut unsent) {
                    unsent.retain(|record| !host.push(record));
                }
                mischief(self);
                self.poll();
                polls += 1;
                assert!(polls < MOST_POLLS, "the honest ranks starve in round {round}");
            }
        }
        for (host, rank) in self.hosts.iter_mut().zip(0..).step_by(2) {
            assert_eq!(host.end.tallies.new_fault(TAG, &mut 0), None);
            let got = host.end.staging.words()[len as usize / 4..][..len as usize / 4].iter();
            assert!(got.map(|it| it.load(Relaxed)).eq(data(rank)), "rank {rank} got wrong data");
            assert!(std::mem::take(&mut host.heard) == [data(2 - rank).as_bytes(); 2]);
        }
        polls
    }
}
