//! How ranks and engines find each other.
//!
//! Each member makes what it owns and hands out a card; then opens what the others' cards name;
//! then waits until all have done so, since a card is good only while its owner lives.

mod card;
mod ethernet;
mod image;
mod links;
mod member;
mod ofi;
mod probe;

use std::sync::Arc;

use hydrant_boot::{BootError, Bootstrap, Placement, Role};
use hydrant_core::Rank;
use hydrant_core::collective::{Descriptor, Kind, Setting};
use hydrant_core::handler::Native;
use hydrant_core::shared::Household;
use hydrant_offload::panel::Whom;
use hydrant_offload::{
    Arena, Bell, Engine, Guest, Kick, Kicker, Layout, Lock, Manner, Neighbourhood, Network,
    Obituary, Subscriber, allow_descriptors, allow_engine, pin_to_share,
};

use self::member::{Failure, Member};
use crate::collective::Policy;
use crate::directory::Directory;
use crate::error::{from_boot, setup};
use crate::failure::{self, Line};
use crate::helper::Helper;
use crate::household::Shared;
use crate::launcher::Launcher;
use crate::ledger::Ledger;
use crate::runtime::{Home, Remote, Router, Runtime};
use crate::witness::{Tracer, Want, label};
use crate::{Job, Result};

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
    let (panel, readings) =
        arena.show(label(&boot, rank), plan.uses_engine(rank)).map_err(setup)?;
    let joining = panel.waits.post(Want::Call("join"), Whom::Laggards);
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
    let workspace = arena.workspace().map_err(setup)?;
    let home = Home {
        rank,
        plan: &plan,
        workspace,
        kicker: kicker.clone(),
        obituary: obituary.clone(),
        panel,
    };
    let is_on_card = plan.placement(rank) == Placement::Firmware;
    let console = is_on_card.then(|| arena.console()).transpose().map_err(setup)?;
    let (mut remote, incoming) = match (ends.endpoint, networks.pop()) {
        (Some(end), _) => {
            allow_engine(&member.cards[plan.member_serving(rank) as usize].bells[0]);
            let bell = match &console {
                Some(console) => member.reach_card(rank).map(|bell| bell.for_card(console)),
                None => member.reach_station(plan.station_of(rank)),
            };
            let bell = bell.map_err(setup)?;
            let (remote, incoming) = Remote::engine(home, end, layout, bell);
            (remote, Some(incoming))
        }
        (None, network) => {
            let network = network.expect("a rank with no engine is a station");
            let ways = (network, member.steps(rank).map_err(setup)?);
            (Remote::inline(home, ways, own.extent, readings)?, None)
        }
    };
    let memory = member.cards.iter().map(|card| card.memory).min().unwrap_or(0);
    let (mut bells, manner) = member.part().map_err(Failure::into_error)?;
    drop(joining);
    remote.open_team(0, 0, &Vec::from_iter(0..plan.ranks()), rank, &plan);
    let policy = Policy { plan: plan.clone(), crowded: boot.crowded() };
    let barrier = (neighbours.len() < plan.ranks() as usize).then(|| {
        let setting = Setting { ranks: plan.ranks(), shared: false, crowded: policy.crowded };
        policy.choose(&Descriptor::new(Kind::JobBarrier), setting)
    });
    let tracer = Tracer::new(&plan, rank, readings);
    remote.tracer = tracer;
    let runtime = Runtime::new(
        Router::new(neighbourhood, remote, layout.payload),
        ends.mailboxes,
        incoming,
        own.board,
        barrier,
    );
    let shared = Arc::new(Shared {
        runtime: Lock::new(runtime),
        bell: bells.remove(0).into(),
        kicker,
        link,
        signals: Default::default(),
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
    let hotline = boot.take_hotline().filter(|_| plan.ranks() > 1 || tracer.is_some());
    let line = hotline.map(|hotline| Line::start(hotline, obituary.clone(), wake)).transpose()?;
    tracer.map_or(Ok(()), |tracer| tracer.open(&plan, line.as_ref()))?;
    let job = Job {
        line,
        panel,
        tracer,
        _helper: (plan.placement(rank) == Placement::Thread)
            .then(|| Helper::start(shared.clone()))
            .transpose()?,
        directory: Directory::new(rank, plan.ranks(), neighbours.start, boards, obituary),
        shared,
        farewell: boot.farewell().map_err(setup)?,
        launcher: Launcher::new(boot, tracer)?.into(),
        policy,
        ledger: Ledger::new(arena, layout).into(),
        postbox: Default::default(),
        foundings: Default::default(),
        has_left: false.into(),
        max_medium: layout.payload,
        memory,
        console,
    };
    if plan.hosts().count() > 1 {
        probe::probe(&job)?;
    }
    Ok(job)
}

/// Runs the engine that the launcher started this process as, until the job ends.
pub(crate) fn serve_engine(natives: &'static [Native]) -> Result<()> {
    let mut boot = Bootstrap::join().map_err(from_boot)?;
    let Role::Engine(number) = boot.plan().role(boot.member()) else {
        return Err(setup("engines are started by jobs that have `--progress engine`"));
    };
    let plan = boot.plan();
    allow_descriptors(2 * plan.ranks_of_engine(number).len() as u64 + u64::from(plan.stations()));
    let obituary = Obituary::new(plan.ranks());
    let outcome = match plan.is_agent(boot.member()) {
        true => card::serve(&mut boot, obituary),
        false => run_cores(&mut boot, natives, obituary),
    };
    match outcome {
        // The ranks never joined, which is their business.
        Ok(()) | Err(Failure::Boot(BootError::Dismissed)) => Ok(()),
        Err(failure) => Err(failure.into_error()),
    }
}

fn run_cores(
    boot: &mut Bootstrap,
    natives: &'static [Native],
    obituary: Arc<Obituary>,
) -> Result<(), Failure> {
    let (cores, manner) = start_engine(boot, natives, &obituary)?;
    let kickers = Vec::from_iter(cores.iter().map(|(_, bell)| bell.kicker()));
    let wake = move |_| kickers.iter().for_each(Kicker::kick);
    let _listener =
        boot.take_hotline().map(|it| failure::Listener::start(it, obituary, wake)).transpose()?;
    let (boot, count) = (&*boot, cores.len());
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
