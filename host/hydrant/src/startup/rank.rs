//! A rank's start.

use std::sync::Arc;

use hydrant_boot::{Bootstrap, Hotline, Placement, Role};
use hydrant_core::Rank;
use hydrant_core::card::Console;
use hydrant_core::collective::{Choice, Descriptor, Kind, Setting};
use hydrant_core::shared::{Household, Readings};
use hydrant_offload::panel::{Panel, Whom};
use hydrant_offload::{
    Arena, BoardView, Lock, Neighbourhood, Network, Obituary, OwnEnds, allow_descriptors,
    allow_engine,
};

use super::member::{Failure, Member};
use super::{layout, probe};
use crate::collective::Policy;
use crate::directory::Directory;
use crate::error::{from_boot, setup};
use crate::failure::Line;
use crate::helper::Helper;
use crate::household::Shared;
use crate::launcher::Launcher;
use crate::ledger::Ledger;
use crate::runtime::{Home, Remote, Router, Runtime};
use crate::witness::{Tracer, Want, label};
use crate::{Job, Result};

/// What a rank has made by itself.
struct Alone {
    rank: Rank,
    arena: Arena,
    console: Option<Console<'static>>,
    obituary: Arc<Obituary>,
    panel: &'static Panel,
    readings: Readings<'static>,
    tracer: Option<&'static Tracer>,
}

/// What it has from meeting the others.
struct Met {
    shared: Arc<Shared>,
    /// Its neighbours'.
    boards: Vec<BoardView>,
    policy: Policy,
    memory: u64,
}

pub(crate) fn join() -> Result<Job> {
    let mut boot = Bootstrap::join().map_err(from_boot)?;
    let (plan, layout) = (boot.plan().clone(), layout(&boot));
    let (alone, ends) = Alone::new(&boot)?;
    let Met { shared, boards, policy, memory } = alone.meet(&mut boot, ends)?;
    let Alone { rank, arena, console, obituary, panel, tracer, .. } = alone;
    let first = plan.neighbours(rank).start;
    let hotline = boot.take_hotline().filter(|_| plan.ranks() > 1 || tracer.is_some());
    let line = hotline.map(|it| listen(it, &obituary, &shared, (first, &boards))).transpose()?;
    tracer.map_or(Ok(()), |tracer| tracer.open(&plan, line.as_ref()))?;
    let has_helper = plan.placement(rank) == Placement::Thread;
    let job = Job {
        line,
        panel,
        tracer,
        _helper: has_helper.then(|| Helper::start(shared.clone())).transpose()?,
        directory: Directory::new(rank, plan.ranks(), first, boards, obituary),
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

impl Alone {
    fn new(boot: &Bootstrap) -> Result<(Self, OwnEnds)> {
        let plan = boot.plan();
        let Role::Rank(rank) = plan.role(boot.member()) else {
            return Err(setup("an engine cannot join as a rank"));
        };
        allow_descriptors(2 * plan.neighbours(rank).len() as u64);
        let (arena, ends) = Arena::create(layout(boot), plan.uses_engine(rank)).map_err(setup)?;
        let (panel, readings) =
            arena.show(label(boot, rank), plan.uses_engine(rank)).map_err(setup)?;
        let is_on_card = plan.placement(rank) == Placement::Firmware;
        let console = is_on_card.then(|| arena.console()).transpose().map_err(setup)?;
        let (obituary, tracer) = (Obituary::new(plan.ranks()), Tracer::new(plan, rank, readings));
        Ok((Self { rank, arena, console, obituary, panel, readings, tracer }, ends))
    }

    fn meet(&self, boot: &mut Bootstrap, ends: OwnEnds) -> Result<Met> {
        let &Self { rank, panel, tracer, .. } = self;
        let (plan, layout) = (boot.plan().clone(), layout(boot));
        let _joining = panel.waits.post(Want::Call("join"), Whom::Laggards);
        let (mut member, mut networks) =
            Member::meet(boot, Some(&self.arena)).map_err(Failure::into_error)?;

        let neighbours = plan.neighbours(rank);
        let visits = neighbours.clone().map(|neighbour| member.visit(neighbour));
        let neighbourhood =
            Neighbourhood::new(rank, neighbours.start, layout, visits).map_err(setup)?;
        let boards = neighbourhood.boards();
        let (own, kicker) = (boards[(rank - neighbours.start) as usize], member.bells[0].kicker());
        let link = networks.first().and_then(Network::fd).map(|fd| fd.try_clone_to_owned());
        let (link, workspace) =
            (link.transpose().map_err(setup)?, self.arena.workspace().map_err(setup)?);
        let obituary = self.obituary.clone();
        let home =
            Home { rank, plan: &plan, workspace, kicker: kicker.clone(), obituary, panel, tracer };
        let (mut remote, incoming) = match (ends.endpoint, networks.pop()) {
            (Some(end), _) => {
                allow_engine(&member.cards[plan.member_serving(rank) as usize].bells[0]);
                let bell = match &self.console {
                    Some(console) => member.reach_card(rank).map(|bell| bell.for_card(console)),
                    None => member.reach_station(plan.station_of(rank)),
                };
                let (remote, incoming) = Remote::engine(home, end, layout, bell.map_err(setup)?);
                (remote, Some(incoming))
            }
            (None, network) => {
                let network = network.expect("a rank with no engine is a station");
                let ways = (network, member.steps(rank).map_err(setup)?);
                (Remote::inline(home, ways, own.extent, self.readings)?, None)
            }
        };
        let memory = member.cards.iter().map(|card| card.memory).min().unwrap_or(0);
        let (mut bells, manner) = member.part().map_err(Failure::into_error)?;

        remote.open_team(0, 0, &Vec::from_iter(0..plan.ranks()), rank, &plan);
        let policy = Policy { plan: plan.clone(), crowded: boot.crowded() };
        let barrier =
            (neighbours.len() < plan.ranks() as usize).then(|| barrier_across_nodes(&policy));
        let router = Router::new(neighbourhood, remote, layout.payload);
        let runtime = Lock::new(Runtime::new(router, ends.mailboxes, incoming, own.board, barrier));
        let (bell, signals) = (bells.remove(0).into(), Default::default());
        let shared = Arc::new(Shared { runtime, bell, kicker, link, signals, manner });
        Ok(Met { shared, boards, policy, memory })
    }
}

fn barrier_across_nodes(policy: &Policy) -> Choice {
    let setting = Setting { ranks: policy.plan.ranks(), shared: false, crowded: policy.crowded };
    policy.choose(&Descriptor::new(Kind::JobBarrier), setting)
}

/// `boards` are those of the neighbours, the ranks from `first` on.
fn listen(
    hotline: Hotline,
    obituary: &Arc<Obituary>,
    shared: &Arc<Shared>,
    (first, boards): (Rank, &[BoardView]),
) -> Result<Line> {
    let (shared, boards) = (shared.clone(), boards.to_vec());
    Line::start(hotline, obituary.clone(), move |dead: Option<Rank>| {
        // A mapped access checks nothing but that its segment is listed.
        if let Some(view) = dead.and_then(|rank| boards.get(rank.wrapping_sub(first) as usize)) {
            view.board.orphan();
        }
        shared.wake_all();
    })
}
