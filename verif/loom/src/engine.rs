//! Hosts, and the real [`Service`] of each on one engine's thread. Everybody sleeps when idle.
//!
//! It is what lies under a [`Scenario`](crate::Scenario), for models that bring their own memory.

use std::cell::Cell;
use std::mem::MaybeUninit;

use hydrant_core::handler::Native;
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{EndpointShape, HostEnd};
use hydrant_core::{
    Block, Census, Config, Fault, Limits, Link, Micros, Path, Pinning, Polled, Rank, Service,
    Window,
};

use crate::model::{all_together, until};
use crate::{Arena, Bell};

/// One rank with the smallest tables.
pub const CONFIG: Config = Config {
    rank: 0,
    ranks: 1,
    key: 7,
    incarnation: 0,
    path: Path { mtu: 576, depth: 8, verifies: true },
    limits: Limits {
        buffers: 2,
        transfers: 1,
        fetches: 1,
        flights: 2,
        gaps: 1,
        teams: 1,
        collectives: 1,
        cells: 1,
        programs: 0,
        payload: 64,
    },
    pinning: Pinning::NONE,
};

/// The tag of every [`Port::command`].
const TAG: u32 = 0;
/// Where the engine's clock stops.
const PATIENCE: Micros = 100_000;

/// An engine that has yet to start.
pub struct Engine<'a, W> {
    /// That of rank 0.
    pub config: Config,
    /// That of each endpoint.
    pub shape: EndpointShape,
    /// The memory of each rank.
    pub windows: Vec<W>,
    /// The handlers that hosts may install.
    pub natives: &'a [Native],
    /// Commands that each service has carried out before any thread starts.
    pub setup: &'a [Command<'a>],
}

type Sleep<'a> = Box<dyn FnMut(&mut dyn FnMut() -> bool) -> bool + 'a>;

/// A host's way to its engine.
pub struct Port<'a> {
    /// Its end of the endpoint.
    pub end: HostEnd<'a>,
    rank: Rank,
    sleep: Sleep<'a>,
    wake_engine: Box<dyn FnMut() + 'a>,
    posted: u32,
    /// How many of those have been waited for.
    finished: u32,
    faults_seen: u32,
}

impl Port<'_> {
    /// Whose it is.
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// Rings the engine for the work just queued, and sleeps until `ready`.
    pub fn wait_until(&mut self, mut ready: impl FnMut(&mut HostEnd) -> bool) {
        (self.wake_engine)();
        while !ready(&mut self.end) {
            (self.sleep)(&mut || ready(&mut self.end));
        }
    }

    /// Queues a command, once there is room. The engine is rung by the next wait.
    pub fn command(&mut self, target: Rank, command: Command) {
        let len = command.encoded_len();
        while !self.end.commands.push(target, len, |out| command.encode(TAG, out)) {
            self.wait_until(|end| end.commands.has_room(len));
        }
        self.posted += 1;
    }

    /// Has the engine let go of the rank. It rings for nothing after that, so this does not sleep.
    pub fn close(&mut self) {
        self.command(self.rank, Command::Close);
        (self.wake_engine)();
        until(|| self.end.tallies.finished(TAG) == self.posted);
    }

    /// Waits until every command has finished, and gives the last fault that is news.
    pub fn finish(&mut self) -> Result<(), Fault> {
        if std::mem::replace(&mut self.finished, self.posted) == self.posted {
            return Ok(());
        }
        let posted = self.posted;
        self.wait_until(|end| end.tallies.finished(TAG) == posted);
        self.end.tallies.new_fault(TAG, &mut self.faults_seen).map_or(Ok(()), Err)
    }
}

/// Frames with their targets. It loses none.
#[derive(Default)]
struct Wire(Vec<(Rank, Vec<u8>)>);

impl Link for Wire {
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        &mut self.0.push_mut((to, vec![0; len])).1
    }

    fn flush(&mut self) {}

    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        self.0.drain(..).map(|(_, frame)| each(&frame)).count()
    }
}

struct Services<'a, W> {
    services: Vec<Service<'a, W>>,
    wire: Wire,
    now: Micros,
}

impl<W: Window> Services<'_, W> {
    /// Says whether another poll is due.
    fn poll(&mut self, mut wake_host: impl FnMut(usize)) -> bool {
        let Self { services, wire, now } = self;
        let mut is_busy = !wire.0.is_empty();
        wire.0.drain(..).for_each(|(to, frame)| services[to as usize].receive(&frame, *now));
        for (rank, service) in services.iter_mut().enumerate() {
            let polled = service.poll(wire, *now);
            if polled == Polled::News {
                wake_host(rank);
            }
            is_busy |= polled != Polled::Idle || !wire.0.is_empty();
        }
        // Time passes only while the engine has nothing else to do, and not for ever: a timer may
        // be for a peer that never answers, or of a service that is closed.
        let deadlines = services.iter().filter_map(|it| it.core().deadline());
        let deadline = deadlines.filter(|it| !is_busy && (*now + 1..PATIENCE).contains(it)).min();
        *now = deadline.unwrap_or(*now);
        is_busy || deadline.is_some()
    }
}

impl<W: Window> Engine<'_, W> {
    /// Runs `host` as a thread for each rank. Gives what the Firehose of each then holds.
    pub fn serve(self, host: impl Fn(&mut Port)) -> Vec<Census> {
        let Self { config, shape, windows, natives, setup } = self;
        let config = Config { ranks: windows.len() as u32, ..config };
        let part = |_| (Arena::default(), vec![MaybeUninit::uninit(); config.block_bytes()]);
        let mut parts: Vec<_> = (0..config.ranks).map(part).collect();
        let bells: Vec<_> = windows.iter().map(|_| Bell::default()).collect();
        let engine_bell = Bell::default();
        let mut engine = Services { services: Vec::new(), wire: Wire::default(), now: 0 };
        let mut ports = Vec::new();
        for ((window, (arena, block)), rank) in windows.into_iter().zip(&mut parts).zip(0..) {
            let (end, far_end) = arena.endpoint(shape);
            let service =
                Service::new(Config { rank, ..config }, Block::new(block), far_end, window, ());
            engine.services.push(service.unwrap().with_natives(natives));
            let (sleep, wake_engine) =
                (Box::new(bells[rank as usize].sleeper()), Box::new(engine_bell.waker()));
            ports.push(Port {
                end,
                rank,
                sleep,
                wake_engine,
                posted: 0,
                finished: 0,
                faults_seen: 0,
            });
        }
        for command in setup {
            ports.iter_mut().for_each(|port| port.command(port.rank, *command));
            engine.poll(|_| ());
            ports.iter_mut().for_each(|port| port.finish().expect("a command of the set-up"));
        }

        // loom does not see this, so it orders nothing.
        let running = &Cell::new(ports.len());
        let mut run_engine = || {
            let mut sleep = engine_bell.sleeper();
            let mut wakers: Vec<_> = bells.iter().map(Bell::waker).collect();
            let mut poll = || engine.poll(|rank| wakers[rank]());
            while running.get() > 0 {
                while poll() {}
                sleep(&mut || poll() || running.get() == 0);
            }
            while config.pinning.is_on_demand() && poll() {}
        };
        let run_host = |port: &mut Port| {
            host(port);
            running.set(running.get() - 1);
            (port.wake_engine)();
        };
        let mut hosts: Vec<_> = ports.iter_mut().map(|port| || run_host(port)).collect();
        let hosts = hosts.iter_mut().map(|host| host as &mut dyn FnMut());
        all_together(hosts.chain([&mut run_engine as &mut dyn FnMut()]));

        let cores = engine.services.iter().map(Service::core);
        assert!(!config.pinning.is_on_demand() || cores.clone().all(|it| it.entries_in_use() == 0));
        cores.map(|core| core.census()).collect()
    }
}
