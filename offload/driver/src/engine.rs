//! The engine's loop: on one processor core, one link and a protocol core for each rank served.

use std::os::fd::BorrowedFd;

use hydrant_core::handler::Native;
use hydrant_core::wire::target_of;
use hydrant_core::{Link, Micros, Polled, Rank, Service};

use crate::clock::Clock;
use crate::error::{SystemError, failed};
use crate::window::ArenaWindow;
use crate::{Arena, Backoff, Bell, BellPull, Listener, Manner, Network, Steps, Subscriber};

/// How often an engine that never sleeps asks whether the job is over, and shows its cores' outlooks.
pub(crate) const DISMISSAL_CHECK: Micros = 10_000;

/// A rank that an engine is to serve.
pub struct Guest {
    /// Its number.
    pub rank: Rank,
    /// Its memory, endpoint included.
    pub arena: Arena,
    /// Wakes it.
    pub bell: BellPull,
    /// Its core's way to its neighbours'.
    pub steps: Steps,
}

/// Runs the cores of some of a node's ranks, whatever those ranks are doing.
pub struct Engine {
    /// In order of rank.
    ranks: Vec<Rank>,
    services: Vec<(Service<'static, ArenaWindow, Steps>, BellPull)>,
    network: Network,
    clock: Clock,
    losses: Subscriber,
    /// The time in turns that found work.
    busy: Micros,
}

impl Engine {
    /// `guests` is not empty, and is in order of rank. They may install any of `natives`.
    pub fn new(
        guests: Vec<Guest>,
        network: Network,
        natives: &'static [Native],
        losses: Subscriber,
    ) -> Result<Self, SystemError> {
        let ranks = guests.iter().map(|guest| guest.rank).collect();
        let serve = |Guest { rank, arena, bell, steps }| {
            let ((config, block), end) = (network.equip(rank), arena.engine_end()?);
            let mut window = ArenaWindow::new(&arena, &network)?;
            let native = network.equip_native(&config);
            window.is_lasting = native.is_some();
            let service =
                Service::new(config, block, end, window, steps).and_then(|mut service| {
                    native.map_or(Ok(()), |(reach, block)| service.go_native(reach, block))?;
                    Ok(service.with_natives(natives))
                });
            Ok((
                service.map_err(|error| failed("start a core")(std::io::Error::other(error)))?,
                bell,
            ))
        };
        let services = guests.into_iter().map(serve).collect::<Result<_, SystemError>>()?;
        Ok(Self { ranks, services, network, clock: Clock::new(), losses, busy: 0 })
    }

    /// Serves until `dismissed` says so. `dismissal` becomes readable by then.
    pub fn run(
        &mut self,
        mut bell: Bell,
        manner: Manner,
        dismissal: Option<BorrowedFd>,
        dismissed: impl Fn() -> bool,
    ) {
        let (mut backoff, mut next_check) = (Backoff::default(), 0);
        let mut worked_since = None;
        loop {
            let now = self.clock.recent();
            self.busy += worked_since.take().map_or(0, |since| now - since);
            if now >= next_check {
                if dismissed() {
                    return;
                }
                self.show();
                next_check = now + DISMISSAL_CHECK;
            }
            let mut moved = self.poll(now);
            if !moved && backoff.pause(manner) {
                moved = self.sleep(&mut bell, dismissal);
                next_check = 0;
            }
            if moved || !backoff.is_spinning() {
                self.clock.expire();
            }
            if moved {
                backoff.reset();
                worked_since = Some(now);
            }
        }
    }

    /// Returns true, without having slept, if work came first.
    #[cold]
    fn sleep(&mut self, bell: &mut Bell, dismissal: Option<BorrowedFd>) -> bool {
        bell.announce(Listener::Core);
        let now = self.clock.now();
        let moved = self.poll(now);
        if !moved {
            self.show();
            let deadline = self.services.iter().filter_map(|(it, _)| it.core().deadline()).min();
            let timer = deadline.map(|deadline| self.clock.until(deadline));
            let timeout = timer.into_iter().chain(self.network.longest_sleep()).min();
            bell.sleep([self.network.fd(), dismissal], timeout);
        }
        bell.retract();
        moved
    }

    #[cold]
    fn show(&self) {
        self.services.iter().for_each(|(service, _)| service.show(self.busy));
    }

    #[cold]
    fn take_losses(&mut self) {
        while let Some(loss) = self.losses.next_loss() {
            if let Ok(index) = self.ranks.binary_search(&loss.rank) {
                // Its memory is unmapped with it, which also unpins that.
                self.ranks.remove(index);
                self.services.remove(index).0.neighbours().release_rings();
            }
            self.network.reclaim(loss);
            for (service, _) in &mut self.services {
                service.neighbours().reclaim(loss);
                service.lose(loss.rank, loss.fate);
            }
        }
    }

    /// One turn of the loop, in which each rank's core is polled once. Says whether anything moved.
    #[inline]
    pub fn poll(&mut self, now: Micros) -> bool {
        if self.losses.has_news() {
            self.take_losses();
        }
        let Self { ranks, services, network, .. } = self;
        let received = network.receive(|frame| {
            // A frame for nobody here goes to the first core, which counts it as it drops it.
            let index = target_of(frame).and_then(|rank| ranks.binary_search(&rank).ok());
            if let Some((service, _)) = services.get_mut(index.unwrap_or(0)) {
                service.receive(frame, now);
            }
        });
        let mut busy = received > 0;
        for (service, bell) in services {
            let polled = service.poll(network, now);
            if polled == Polled::News {
                bell.ring();
            }
            busy |= polled != Polled::Idle;
        }
        network.take_sent() || busy
    }
}
