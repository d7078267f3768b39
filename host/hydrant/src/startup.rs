//! How ranks and engines find each other.
//!
//! Each member makes what it owns and hands out a card; then opens what the others' cards name;
//! then waits until all have done so, since a card is good only while its owner lives.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;
use std::time::Duration;

use hydrant_boot::{
    BootError, Bootstrap, FaultRates, NetworkKind, Placement, Role, Scope, WaitMode,
};
use hydrant_core::Rank;
use hydrant_core::collective::{Descriptor, Kind, Setting};
use hydrant_core::handler::Native;
use hydrant_core::injector::Rates;
use hydrant_offload::link::{DpdkConfig, DpdkLink, DpdkMesh, ShmLink, UdpLink};
use hydrant_offload::{
    Arena, Bell, BellHandle, BellPull, Engine, Guest, Handle, Kicker, Layout, Listener, Lock,
    Manner, Neighbourhood, Network, Obituary, Porch, Port, Steps, Subscriber, SystemError,
    allow_descriptors, allow_engine, pin_to_share,
};
use serde::{Deserialize, Serialize};

use crate::collective::Policy;
use crate::directory::Directory;
use crate::error::{from_boot, setup};
use crate::failure::{self, Line};
use crate::helper::Helper;
use crate::job::Shared;
use crate::launcher::Launcher;
use crate::ledger::Ledger;
use crate::runtime::{Remote, Router, Runtime};
use crate::{Error, Job, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(60);

/// A rank has one bell, and an engine one for each core. The others are one for each station.
#[derive(Default, Serialize, Deserialize)]
struct Card {
    arena: Option<Handle>,
    bells: Vec<BellHandle>,
    sockets: Vec<SocketAddrV4>,
    mailboxes: Vec<Handle>,
}

/// The links of a member's stations.
enum Unconnected {
    Shm(Vec<ShmLink>),
    Udp(Vec<UdpLink>),
    Dpdk(Option<Box<DpdkMesh>>),
}

/// A member that has met the others.
struct Member<'a> {
    boot: &'a mut Bootstrap,
    layout: Layout,
    bells: Vec<Bell>,
    cards: Vec<Card>,
    /// By member and bell, so that each pipe is opened once.
    pulls: HashMap<(u32, usize), BellPull>,
    porches: HashMap<Rank, Porch>,
}

fn layout(boot: &Bootstrap) -> Layout {
    Layout { payload: boot.plan().settings().max_medium }
}

pub(crate) fn join() -> Result<Job> {
    let mut boot = Bootstrap::join().map_err(from_boot)?;
    let (plan, layout) = (boot.plan().clone(), layout(&boot));
    let Role::Rank(rank) = plan.role(boot.member()) else {
        return Err(setup("an engine cannot join as a rank"));
    };
    let neighbours = plan.neighbours(rank);
    allow_descriptors(2 * neighbours.len() as u64);
    let (arena, ends) = Arena::create(layout, plan.uses_engine(rank)).map_err(setup)?;
    let (mut member, mut networks) =
        Member::meet(&mut boot, Some(&arena)).map_err(Failure::into_error)?;

    let visits = neighbours.clone().map(|neighbour| member.visit(neighbour));
    let neighbourhood =
        Neighbourhood::new(rank, neighbours.start, layout, visits).map_err(setup)?;
    let boards = neighbourhood.boards();
    let (own, kicker) = (boards[(rank - neighbours.start) as usize], member.bells[0].kicker());
    let link = networks
        .first()
        .and_then(Network::fd)
        .map(|fd| fd.try_clone_to_owned())
        .transpose()
        .map_err(setup)?;
    let obituary = Obituary::new(plan.ranks());
    let news = (kicker.clone(), obituary.clone());
    let workspace = arena.workspace().map_err(setup)?;
    let (mut remote, incoming) = match (ends.endpoint, networks.pop()) {
        (Some(end), _) => {
            allow_engine(&member.cards[plan.member_serving(rank) as usize].bells[0]);
            let bell = member.reach_station(plan.station_of(rank)).map_err(setup)?;
            let (remote, incoming) = Remote::engine(&plan, end, layout, workspace, bell, news);
            (remote, Some(incoming))
        }
        (None, network) => {
            let network = network.expect("a rank with no engine is a station");
            let (ways, memory) =
                ((network, member.steps(rank).map_err(setup)?), [own.extent, workspace]);
            (Remote::inline(rank, &plan, ways, memory, news)?, None)
        }
    };
    let (mut bells, manner) = member.part().map_err(Failure::into_error)?;
    remote.open_team(0, 0, &Vec::from_iter(0..plan.ranks()), rank, &plan);
    let policy = Policy { plan: plan.clone(), crowded: boot.crowded() };
    let barrier = (neighbours.len() < plan.ranks() as usize).then(|| {
        let setting = Setting { ranks: plan.ranks(), shared: false, crowded: policy.crowded };
        policy.choose(&Descriptor::new(Kind::JobBarrier), setting)
    });
    let runtime = Runtime::new(
        Router::new(neighbourhood, remote, layout.payload),
        ends.mailboxes,
        incoming,
        own.board,
        barrier,
    );
    let (beacon, polls) = Default::default();
    let shared = Arc::new(Shared {
        runtime: Lock::new(runtime),
        bell: bells.remove(0).into(),
        kicker,
        link,
        beacon,
        polls,
        manner,
    });
    let wake = {
        let (shared, boards, first) = (shared.clone(), boards.clone(), neighbours.start);
        move |dead: Option<Rank>| {
            // A mapped access checks nothing but that its segment is listed.
            if let Some(view) = dead.and_then(|rank| boards.get(rank.wrapping_sub(first) as usize))
            {
                view.board.orphan();
            }
            shared.wake_all();
        }
    };
    let hotline = boot.take_hotline().filter(|_| plan.ranks() > 1);
    Ok(Job {
        line: hotline.map(|hotline| Line::start(hotline, obituary.clone(), wake)).transpose()?,
        _helper: (plan.placement(rank) == Placement::Thread)
            .then(|| Helper::start(shared.clone()))
            .transpose()?,
        directory: Directory::new(rank, plan.ranks(), neighbours.start, boards, obituary),
        shared,
        farewell: boot.farewell().map_err(setup)?,
        launcher: Launcher::new(boot)?.into(),
        policy,
        ledger: Ledger::new(arena, layout).into(),
        postbox: Default::default(),
        foundings: Default::default(),
        has_left: false.into(),
        max_medium: layout.payload,
    })
}

/// Runs the engine that the launcher started this process as, until the job ends.
pub(crate) fn serve_engine(natives: &'static [Native]) -> Result<()> {
    let mut boot = Bootstrap::join().map_err(from_boot)?;
    let Role::Engine(number) = boot.plan().role(boot.member()) else {
        return Err(setup("engines are started by `hydrant run --progress engine`"));
    };
    let plan = boot.plan();
    allow_descriptors(2 * plan.ranks_of_engine(number).len() as u64 + u64::from(plan.stations()));
    let obituary = Obituary::new(plan.ranks());
    let (cores, manner) = match start_engine(&mut boot, natives, &obituary) {
        Ok(started) => started,
        // The ranks never joined, which is their business.
        Err(Failure::Boot(BootError::Dismissed)) => return Ok(()),
        Err(failure) => return Err(failure.into_error()),
    };
    let kickers = Vec::from_iter(cores.iter().map(|(_, bell)| bell.kicker()));
    let wake = move |_| kickers.iter().for_each(Kicker::kick);
    let _listener =
        boot.take_hotline().map(|it| failure::Listener::start(it, obituary, wake)).transpose()?;
    let (boot, count) = (&boot, cores.len());
    std::thread::scope(|threads| {
        for (index, (mut engine, bell)) in cores.into_iter().enumerate() {
            let serve = move || {
                if !boot.crowded() {
                    pin_to_share(index, count);
                }
                // The other cores' ranks would wait for ever on those of one that had gone.
                let run = std::panic::AssertUnwindSafe(|| {
                    engine.run(bell, manner, boot.fd(), || boot.dismissed())
                });
                std::panic::catch_unwind(run).unwrap_or_else(|_| std::process::exit(101));
            };
            std::thread::Builder::new()
                .name(format!("hydrant-core-{index}"))
                .spawn_scoped(threads, serve)
                .map_err(setup)?;
        }
        Ok(())
    })
}

fn start_engine(
    boot: &mut Bootstrap,
    natives: &'static [Native],
    obituary: &Arc<Obituary>,
) -> Result<(Vec<(Engine, Bell)>, Manner), Failure> {
    let (plan, own) = (boot.plan().clone(), boot.member());
    let (mut member, networks) = Member::meet(boot, None)?;
    let mut engines = Vec::new();
    for (station, network) in plan.stations_of(own).zip(networks) {
        let guest = |rank| {
            let (arena, bell) = member.visit(rank)?;
            Ok(Guest { rank, arena, bell, steps: member.steps(rank)? })
        };
        let guests =
            plan.ranks_of_station(station).into_iter().map(guest).collect::<Result<_, _>>();
        let losses = Subscriber::new(obituary.clone());
        engines.push(
            guests
                .and_then(|guests| Engine::new(guests, network, natives, losses))
                .map_err(setup)?,
        );
    }
    let (bells, manner) = member.part()?;
    Ok((engines.into_iter().zip(bells).collect(), manner))
}

impl<'a> Member<'a> {
    /// Also returns the networks of its stations.
    fn meet(
        boot: &'a mut Bootstrap,
        arena: Option<&Arena>,
    ) -> Result<(Self, Vec<Network>), Failure> {
        let stations = boot.plan().stations_of(boot.member()).len();
        let bells = (0..stations.max(1))
            .map(|_| Bell::new())
            .collect::<Result<Vec<_>, _>>()
            .map_err(setup)?;
        let mut card = Card {
            arena: arena.map(Arena::handle),
            bells: bells.iter().map(Bell::handle).collect(),
            ..Card::default()
        };
        let links = open_links(boot, &mut card)?;
        let cards =
            boot.exchange(Scope::Members, "join", &postcard::to_stdvec(&card).map_err(setup)?)?;
        let cards = cards
            .iter()
            .map(|card| postcard::from_bytes(card))
            .collect::<Result<_, _>>()
            .map_err(setup)?;
        let mut member = Self {
            layout: layout(boot),
            boot,
            bells,
            cards,
            pulls: HashMap::new(),
            porches: HashMap::new(),
        };

        let ports = member.connect(links)?;
        let (boot, plan) = (&member.boot, member.boot.plan());
        let network = |(station, port)| {
            let faults = plan.settings().fault.map(|rates| faults(rates, station));
            Network::new(port, boot.key(), plan.ranks(), member.layout, plan.pinning(), faults)
        };
        let networks = plan.stations_of(boot.member()).zip(ports).map(network).collect();
        Ok((member, networks))
    }

    fn connect(&mut self, links: Unconnected) -> Result<Vec<Port>> {
        let plan = self.boot.plan().clone();
        let stations_by_rank = || (0..plan.ranks()).map(|rank| plan.station_of(rank));
        let mut ports = Vec::new();
        match links {
            Unconnected::Shm(links) => {
                for (own, mut link) in plan.stations_of(self.boot.member()).zip(links) {
                    let mailboxes: Vec<_> =
                        self.cards.iter().flat_map(|card| card.mailboxes.clone()).collect();
                    let stations = mailboxes.into_iter().zip(self.reach_stations()?).collect();
                    link.connect(own, stations, stations_by_rank().collect()).map_err(setup)?;
                    ports.push(Port::Shm(link));
                }
            }
            Unconnected::Udp(links) => {
                let sockets: Vec<_> = self.cards.iter().flat_map(|card| &card.sockets).collect();
                let nowhere = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0);
                for mut link in links {
                    link.route(
                        stations_by_rank()
                            .map(|it| sockets.get(it as usize).map_or(nowhere, |it| **it))
                            .collect(),
                    );
                    ports.push(Port::Udp(link));
                }
            }
            Unconnected::Dpdk(mesh) => {
                for link in mesh
                    .map_or(Ok(Vec::new()), |mesh| mesh.connect(CONNECT_LIMIT))
                    .map_err(setup)?
                {
                    ports.push(Port::Dpdk(link, self.reach_stations()?));
                }
            }
        }
        Ok(ports)
    }

    fn reach(
        &mut self,
        member: u32,
        bell: usize,
        listener: Listener,
    ) -> Result<BellPull, SystemError> {
        let pull = match self.pulls.entry((member, bell)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(self.bells[0].reach(self.cards[member as usize].bells[bell])?)
            }
        };
        Ok(pull.for_listener(listener))
    }

    fn reach_station(&mut self, station: u32) -> Result<BellPull, SystemError> {
        let member = self.boot.plan().member_of_station(station);
        self.reach(
            member,
            (station - self.boot.plan().stations_of(member).start) as usize,
            Listener::Core,
        )
    }

    fn reach_stations(&mut self) -> Result<Vec<BellPull>> {
        (0..self.boot.plan().stations())
            .map(|station| self.reach_station(station).map_err(setup))
            .collect()
    }

    fn visit(&mut self, rank: Rank) -> Result<(Arena, BellPull), SystemError> {
        let arena = self.cards[rank as usize].arena.expect("every rank has an arena");
        Ok((Arena::open(arena, self.layout)?, self.reach(rank, 0, Listener::Host)?))
    }

    /// The way from `rank`'s core, which this member runs, to those of its neighbours.
    fn steps(&mut self, rank: Rank) -> Result<Steps, SystemError> {
        let (neighbours, mut ways) = (self.boot.plan().neighbours(rank), Vec::new());
        for neighbour in neighbours.clone() {
            let arena = self.cards[neighbour as usize].arena.expect("every rank has an arena");
            let porch = match self.porches.entry(neighbour) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(Arena::open(arena, self.layout)?.porch()?),
            };
            ways.push((porch, self.reach_station(self.boot.plan().station_of(neighbour))?));
        }
        Ok(Steps::new(rank, neighbours.start, ways))
    }

    fn part(self) -> Result<(Vec<Bell>, Manner), Failure> {
        self.boot.exchange(Scope::Members, "join", &[])?;
        let manner = match self.boot.plan().settings().wait {
            WaitMode::Spin => Manner::Spin,
            WaitMode::Sleep if self.boot.crowded() => Manner::Crowded,
            WaitMode::Sleep => Manner::Roomy,
        };
        Ok((self.bells, manner))
    }
}

/// Opens a link for each of this member's stations, and writes on `card` how to reach them.
fn open_links(boot: &Bootstrap, card: &mut Card) -> Result<Unconnected> {
    let (plan, mtu) = (boot.plan(), boot.plan().settings().mtu);
    let own = plan.stations_of(boot.member());
    Ok(match plan.network() {
        NetworkKind::Shm => {
            let links =
                own.map(|_| ShmLink::new()).collect::<Result<Vec<_>, _>>().map_err(setup)?;
            card.mailboxes = links.iter().map(ShmLink::handle).collect();
            Unconnected::Shm(links)
        }
        NetworkKind::Udp => {
            let links =
                own.map(|_| UdpLink::bind(mtu)).collect::<Result<Vec<_>, _>>().map_err(setup)?;
            card.sockets = links.iter().map(UdpLink::address).collect();
            Unconnected::Udp(links)
        }
        NetworkKind::Dpdk if own.is_empty() => Unconnected::Dpdk(None),
        NetworkKind::Dpdk => {
            let config = DpdkConfig {
                job_name: boot.name(),
                secret: boot.key(),
                own: own.start as usize..own.end as usize,
                stations: plan.stations() as usize,
                station_of: (0..plan.ranks()).map(|rank| plan.station_of(rank) as u16).collect(),
                mtu,
            };
            Unconnected::Dpdk(Some(DpdkLink::open(config).map_err(setup)?.into()))
        }
    })
}

/// Each station draws its own faults from the job's seed.
fn faults(rates: FaultRates, station: u32) -> (Rates, u64) {
    let parts = |chance: f64| (chance * (1u64 << 32) as f64).ceil() as u32;
    let FaultRates { loss, dup, reorder, corrupt, seed } = rates;
    let rates = Rates {
        loss: parts(loss),
        duplicate: parts(dup),
        reorder: parts(reorder),
        corrupt: parts(corrupt),
    };
    (rates, seed ^ u64::from(station) << 32)
}

/// Keeps the bootstrap's errors apart, since one of them is no failure for an engine.
enum Failure {
    Boot(BootError),
    Other(Error),
}

impl Failure {
    fn into_error(self) -> Error {
        match self {
            Self::Boot(error) => from_boot(error),
            Self::Other(error) => error,
        }
    }
}

impl From<BootError> for Failure {
    fn from(error: BootError) -> Self {
        Self::Boot(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
