//! An engine's start, and the threads that run its cores.

use std::sync::Arc;

use hydrant_boot::{BootError, Bootstrap, Role};
use hydrant_core::handler::Native;
use hydrant_offload::{
    Bell, Engine, Guest, Kick, Kicker, Manner, Obituary, Subscriber, allow_descriptors,
    pin_to_share,
};

use super::card;
use super::member::{Failure, Member};
use crate::error::{from_boot, setup};
use crate::{Result, failure};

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
