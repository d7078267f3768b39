//! How ranks and engines find each other.
//!
//! Each member makes what it owns and hands out a card; then opens what the others' cards name;
//! then waits until all have done so, since a card is good only while its owner lives.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use hydrant_boot::{BootError, Bootstrap, FaultRates, NetworkKind, Role, Scope, WaitMode};
use hydrant_core::Rank;
use hydrant_core::injector::Rates;
use hydrant_offload::link::{DpdkConfig, DpdkLink, UdpLink};
use hydrant_offload::{
    Arena, Bell, BellHandle, BellPull, Engine, Guest, Handle, Idle, Manner, Neighbourhood, Network,
    Port, SystemError, allow_descriptors,
};
use serde::{Deserialize, Serialize};

use crate::attach::Ledger;
use crate::directory::Directory;
use crate::error::{from_boot, setup};
use crate::runtime::{Handlers, Remote, Router, Runtime};
use crate::{Error, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Card {
    bell: BellHandle,
    arena: Option<Handle>,
    socket: Option<SocketAddrV4>,
}

#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Unconnected {
    Udp(UdpLink),
    Dpdk(DpdkLink),
}

/// A member that has met the others.
struct Member<'a> {
    boot: &'a mut Bootstrap,
    bell: Bell,
    cards: Vec<Card>,
    network: Option<Network>,
}

pub(crate) fn join() -> Result<(Directory, Runtime)> {
    let mut boot = Bootstrap::join().map_err(from_boot)?;
    let plan = boot.plan().clone();
    let Role::Rank(rank) = plan.role(boot.member()) else {
        return Err(setup("an engine cannot join as a rank".to_owned()));
    };
    let neighbours = plan.neighbours(rank);
    allow_descriptors(neighbours.len() as u64);
    let (arena, ends) = Arena::create(Ledger::room(), plan.uses_engine(rank)).map_err(setup)?;
    let mut member = Member::meet(&mut boot, Some(&arena), !plan.uses_engine(rank))
        .map_err(Failure::into_error)?;

    let visits = neighbours.clone().map(|neighbour| member.visit(neighbour));
    let neighbourhood = Neighbourhood::new(rank, neighbours.start, visits).map_err(setup)?;
    let (remote, incoming) = match (ends.endpoint, member.network.take()) {
        (Some(end), _) => {
            let bell = member.reach(plan.member_serving(rank)).map_err(setup)?;
            let (remote, incoming) = Remote::engine(plan.ranks(), end, bell);
            (remote, Some(incoming))
        }
        (None, Some(network)) => (Remote::inline(rank, plan.ranks(), network)?, None),
        (None, None) => (Remote::nowhere(), None),
    };
    let idle = member.part().map_err(Failure::into_error)?;
    let runtime = Runtime {
        router: Router::new(neighbourhood, remote),
        handlers: Handlers::default(),
        mailboxes: ends.mailboxes,
        incoming,
        backed_up: false,
        streamed: 0,
        idle,
        boot,
        ledger: Ledger::new(arena),
    };
    Ok((Directory::new(rank, plan.ranks()), runtime))
}

/// Runs the engine that the launcher started this process as, until the job ends.
pub fn serve_engine() -> Result<()> {
    let mut boot = Bootstrap::join().map_err(from_boot)?;
    let Role::Engine(number) = boot.plan().role(boot.member()) else {
        return Err(setup("engines are started by `hydrant run --progress engine`".to_owned()));
    };
    match start_engine(&mut boot, number) {
        Ok(mut engine) => engine.run(boot.fd(), || boot.dismissed()),
        // The ranks never joined, which is their business.
        Err(Failure::Boot(BootError::Dismissed)) => {}
        Err(failure) => return Err(failure.into_error()),
    }
    Ok(())
}

fn start_engine(boot: &mut Bootstrap, number: u32) -> Result<Engine, Failure> {
    let ranks = boot.plan().ranks_of_engine(number);
    allow_descriptors(2 * ranks.len() as u64);
    let mut member = Member::meet(boot, None, true)?;
    let guest = |rank| member.visit(rank).map(|(arena, bell)| Guest { rank, arena, bell });
    let guests = ranks.into_iter().map(guest).collect::<Result<_, _>>().map_err(setup)?;
    let network = member.network.take().expect("only a job with a network has engines");
    Ok(Engine::new(guests, network, member.part()?).map_err(setup)?)
}

impl<'a> Member<'a> {
    fn meet(
        boot: &'a mut Bootstrap,
        arena: Option<&Arena>,
        is_station: bool,
    ) -> Result<Self, Failure> {
        let bell = Bell::new().map_err(setup)?;
        let link = boot
            .plan()
            .network()
            .filter(|_| is_station)
            .map(|kind| open_link(boot, kind))
            .transpose()?;
        let socket =
            if let Some(Unconnected::Udp(link)) = &link { Some(link.address()) } else { None };
        let card = Card { bell: bell.handle(), arena: arena.map(Arena::handle), socket };
        let cards =
            boot.exchange(Scope::Members, "join", &postcard::to_stdvec(&card).map_err(setup)?)?;
        let cards = cards
            .iter()
            .map(|card| postcard::from_bytes(card))
            .collect::<Result<_, _>>()
            .map_err(setup)?;
        let mut member = Self { boot, bell, cards, network: None };
        member.network = link.map(|link| member.connect(link)).transpose()?;
        Ok(member)
    }

    fn connect(&self, link: Unconnected) -> Result<Network> {
        let plan = self.boot.plan();
        let port = match link {
            Unconnected::Udp(mut link) => {
                let nowhere = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0);
                let socket =
                    |rank| self.cards[plan.member_serving(rank) as usize].socket.unwrap_or(nowhere);
                link.route((0..plan.ranks()).map(socket).collect());
                Port::Udp(link)
            }
            Unconnected::Dpdk(mut link) => {
                link.connect(CONNECT_LIMIT).map_err(setup)?;
                let bells =
                    (0..plan.stations()).map(|station| self.reach(plan.member_of_station(station)));
                Port::Dpdk(link, bells.collect::<Result<_, _>>().map_err(setup)?)
            }
        };
        let faults = plan.settings().fault.map(|rates| faults(rates, self.boot.member()));
        Ok(Network::new(port, self.boot.key(), plan.ranks(), faults))
    }

    fn reach(&self, member: u32) -> Result<BellPull, SystemError> {
        self.bell.reach(self.cards[member as usize].bell)
    }

    fn visit(&self, rank: Rank) -> Result<(Arena, BellPull), SystemError> {
        let arena = self.cards[rank as usize].arena.expect("every rank has an arena");
        Ok((Arena::open(arena)?, self.reach(rank)?))
    }

    fn part(self) -> Result<Idle, Failure> {
        self.boot.exchange(Scope::Members, "join", &[])?;
        let manner = match self.boot.plan().settings().wait {
            WaitMode::Spin => Manner::Spin,
            WaitMode::Sleep if self.boot.crowded() => Manner::Crowded,
            WaitMode::Sleep => Manner::Roomy,
        };
        Ok(Idle::new(self.bell, manner))
    }
}

fn open_link(boot: &Bootstrap, kind: NetworkKind) -> Result<Unconnected> {
    let (plan, mtu) = (boot.plan(), boot.plan().settings().mtu);
    let link = match kind {
        NetworkKind::Udp => UdpLink::bind(mtu).map(Unconnected::Udp),
        NetworkKind::Dpdk => {
            let station =
                (0..plan.stations()).position(|it| plan.member_of_station(it) == boot.member());
            let config = DpdkConfig {
                job_name: boot.name(),
                secret: boot.key(),
                station: station.expect("only a station opens a link"),
                stations: plan.stations() as usize,
                station_of: (0..plan.ranks()).map(|rank| plan.station_of(rank) as u16).collect(),
                mtu,
            };
            DpdkLink::open(config).map(Unconnected::Dpdk)
        }
    };
    link.map_err(setup)
}

/// Each member draws its own faults from the job's seed.
fn faults(rates: FaultRates, member: u32) -> (Rates, u64) {
    let parts = |chance: f64| (chance * (1u64 << 32) as f64).ceil() as u32;
    let FaultRates { loss, dup, reorder, corrupt, seed } = rates;
    let rates = Rates {
        loss: parts(loss),
        duplicate: parts(dup),
        reorder: parts(reorder),
        corrupt: parts(corrupt),
    };
    (rates, seed ^ u64::from(member) << 32)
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
