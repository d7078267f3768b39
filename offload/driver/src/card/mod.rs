//! A card's *agent*: its driver on the host, which also starts the emulator and plays its cable.
//!
//! It holds no protocol state. It relays packets, wakes the rank, tells the card of losses, and
//! runs errands in memory that the card's window does not show.

mod cable;
#[allow(unsafe_code)]
mod emulator;
#[allow(unsafe_code)]
mod errands;

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hydrant_core::card::{Briefing, Console, Epitaph, Identity, Trace};
use hydrant_core::ethernet::made_up_address;
use hydrant_core::shared::Sleeper;
use hydrant_core::{Micros, Rank};
use rustix::event::PollFlags;

use self::cable::Cable;
use self::emulator::{Emulator, Wiring};
use self::errands::Errands;
use crate::clock::Clock;
use crate::engine::DISMISSAL_CHECK;
use crate::{Arena, Backoff, Bell, BellPull, Listener, Manner, Network, Subscriber, SystemError};

/// How long a card has for each step of its start.
const START_LIMIT: Duration = Duration::from_secs(60);

/// Why a card does not serve. Each displays as what the card did.
#[derive(Debug, thiserror::Error)]
pub enum CardError {
    /// There is no emulator.
    #[error(
        "needs {0:?}, which cannot be run: {1}; install QEMU for RISC-V, or name it with --qemu"
    )]
    NoEmulator(OsString, io::Error),
    /// The system refused a step.
    #[error(transparent)]
    System(#[from] SystemError),
    /// The image is of another Hydrant.
    #[error("runs {0}, and its host {own}", own = Identity::OWN)]
    Version(Identity),
    /// It neither started nor failed.
    #[error("did not start within {} s", START_LIMIT.as_secs())]
    Silent,
    /// The emulator has ended.
    #[error("has gone: its emulator ended with {0}")]
    Gone(ExitStatus),
    /// It panicked, trapped or could not start.
    #[error("{epitaph}")]
    #[allow(missing_docs)]
    Stopped { epitaph: Box<Epitaph>, trace: Vec<Trace> },
}

/// What an agent is made of.
pub struct Parts {
    /// The rank that the card is to serve.
    pub rank: Rank,
    /// Its memory, which is the card's window.
    pub arena: Arena,
    /// Where the card's cable leads.
    pub network: Network,
    /// Wakes the rank.
    pub rank_bell: BellPull,
    /// Wakes the card.
    pub card_bell: BellPull,
    /// What the card is to hear of.
    pub losses: Subscriber,
    /// How both wait.
    pub manner: Manner,
}

/// Keeps one card going.
pub struct Agent {
    rank: Rank,
    console: Console<'static>,
    emulator: Emulator,
    cable: Cable,
    errands: Errands,
    sleeper: Sleeper<'static>,
    rank_bell: BellPull,
    card_bell: BellPull,
    losses: Subscriber,
    manner: Manner,
    news_seen: u32,
    has_lost_rank: bool,
}

impl Agent {
    /// Has `command` run `image`, and returns once that serves.
    ///
    /// The bells are the agent's own, and the one that the card is to listen to.
    pub fn start(
        parts: Parts,
        command: &[OsString],
        image: &Path,
        [bell, card_ear]: [&Bell; 2],
    ) -> Result<Self, CardError> {
        let Parts { rank, arena, network, rank_bell, card_bell, losses, manner } = parts;
        // QEMU leaves out fences while it counts, so a card that slept could miss a ring.
        let counts = emulator::counts_instructions(command);
        let manner = if counts { Manner::Spin } else { manner };
        let (console, config) = (arena.console()?, network.config(rank));
        let errands = Errands::new(&arena, &network, console)?;
        let (cable, port) = Cable::new(network, &config)?;
        let wiring =
            Wiring { window: arena.file(), port, inward: card_ear.pipe(), outward: bell.kicker() };
        let mut agent = Self {
            rank,
            console,
            emulator: Emulator::start(command, image, wiring)?,
            cable,
            errands,
            sleeper: Sleeper::new(console.agent_bell),
            rank_bell,
            card_bell: card_bell.for_card(&console),
            losses,
            manner,
            news_seen: 0,
            has_lost_rank: false,
        };
        let identity = agent.await_start(bell, || console.identity.take(&mut 0))?;
        if identity != Identity::OWN {
            return Err(CardError::Version(identity));
        }
        (0..config.ranks).for_each(|it| console.set_route(it, made_up_address(it as usize)));
        let spin = match manner {
            Manner::Spin => Micros::MAX,
            Manner::Roomy => 200,
            Manner::Crowded | Manner::Lodger => 0,
        };
        console.briefing.publish(&Briefing::new(&config, arena.map(), spin, counts));
        agent.card_bell.insist();
        agent.await_start(bell, || console.news.take(&mut 0))?;
        Ok(agent)
    }

    /// A card rings at each step of its start, unasked.
    fn await_start<T>(
        &mut self,
        bell: &Bell,
        step: impl Fn() -> Option<T>,
    ) -> Result<T, CardError> {
        let end = Instant::now() + START_LIMIT;
        loop {
            if let Some(outcome) = step() {
                return Ok(outcome);
            }
            self.check_health()?;
            let left = end.checked_duration_since(Instant::now()).ok_or(CardError::Silent)?;
            bell.sleep([Some(self.emulator.as_fd()), None], Some(left));
        }
    }

    fn check_health(&mut self) -> Result<(), CardError> {
        if let Some(epitaph) = self.console.epitaph.take(&mut 0) {
            let trace = self.console.trace.read().collect();
            return Err(CardError::Stopped { epitaph: epitaph.into(), trace });
        }
        self.emulator.status().map_or(Ok(()), |status| Err(CardError::Gone(status)))
    }

    /// Serves until the card fails, or `dismissed` says so. `dismissal` becomes readable by then.
    pub fn run(
        mut self,
        mut bell: Bell,
        dismissal: Option<BorrowedFd>,
        dismissed: impl Fn() -> bool,
    ) -> Result<(), CardError> {
        let (mut clock, mut backoff, mut next_check) = (Clock::new(), Backoff::default(), 0);
        while !self.has_lost_rank {
            let now = clock.now();
            if now >= next_check {
                if dismissed() {
                    return Ok(());
                }
                self.check_health()?;
                next_check = now + DISMISSAL_CHECK;
            }
            let mut moved = self.poll();
            if !moved && backoff.pause(self.manner) {
                moved = self.sleep(&mut bell, dismissal);
                next_check = 0;
            }
            if moved {
                backoff.reset();
            }
        }
        // The rank's memory goes with the card.
        drop(self);
        while !dismissed() {
            bell.sleep([dismissal, None], None);
        }
        Ok(())
    }

    /// Returns true, without having slept, if work came first.
    fn sleep(&mut self, bell: &mut Bell, dismissal: Option<BorrowedFd>) -> bool {
        bell.announce(Listener::Core);
        self.sleeper.announce();
        let moved = self.poll();
        if !moved {
            let timeout = self.cable.longest_sleep();
            let ends = [dismissal, Some(self.emulator.as_fd())].map(|fd| (fd, PollFlags::IN));
            bell.sleep_until(self.cable.events().into_iter().chain(ends), timeout);
        }
        self.sleeper.retract();
        bell.retract();
        moved
    }

    fn poll(&mut self) -> bool {
        let mut has_told = self.errands.serve();
        while self.losses.has_news()
            && let Some(loss) = self.losses.next_loss()
        {
            self.console.mourn(loss.rank, loss.fate);
            self.has_lost_rank |= loss.rank == self.rank;
            has_told = true;
        }
        if has_told {
            self.card_bell.ring();
        }
        let has_news = self.console.news.take(&mut self.news_seen).is_some();
        if has_news {
            self.rank_bell.ring();
        }
        self.cable.relay() | has_told | has_news
    }
}
