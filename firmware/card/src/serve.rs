//! The poll loop.

use hydrant_core::card::{Briefing, Console, Happening, RANKS, Vitals};
use hydrant_core::ethernet::HEADERS;
use hydrant_core::handler::Native;
use hydrant_core::shared::{EngineEnd, Region};
use hydrant_core::{Block, Link, Micros, Polled, Service};

use crate::agent::Agent;
use crate::port::Port;
use crate::window::{CardWindow, part};
use crate::{Board, PACKET, Stack, fail};

/// How often a card that is awake measures its stack, and shows its outlook.
const SURVEY: Micros = 5000;

struct Card<'a, B: Board> {
    service: Service<'a, CardWindow<'a, B>>,
    port: Port<'a, B>,
    agent: &'a Agent<B>,
    losses_seen: u32,
    /// A bit for each rank whose loss the agent has told of.
    mourned: [u64; RANKS / 64],
    counts_instructions: bool,
    vitals: Vitals,
    next_survey: Micros,
    /// The time in polls that found work.
    busy: Micros,
}

fn refuse<B: Board>(reason: impl core::fmt::Display) -> ! {
    fail::<B>(0, format_args!("cannot start: {reason}"))
}

/// Waits for a briefing, and serves its rank from a block of so many bytes.
///
/// # Safety
///
/// It is called once.
pub unsafe fn serve<B: Board>(
    window: Region<'static>,
    (block, bytes): (Block<'static>, usize),
    natives: &'static [Native],
) -> ! {
    let console = Console::new(window);
    let mut agent = Agent::<B>::new(console);
    let briefing: Briefing = agent.wait(|| console.briefing.take(&mut 0));
    agent.spin = briefing.spin;
    let Some(config) = briefing.config(bytes) else {
        refuse::<B>(
            "its memory is too small for so many ranks with this --max-medium and --pin-budget",
        )
    };
    let Some(own) = console.route(config.rank).filter(|_| HEADERS + config.path.mtu <= PACKET)
    else {
        refuse::<B>("its rank, or the MTU, is too large")
    };
    let (map, small) = (&briefing.map, "its window is too small: raise `ulimit -f`");
    let Some(endpoint) = part(window, [map.endpoint, map.shape().bytes() as u64]) else {
        refuse::<B>(small)
    };
    // SAFETY: the endpoint is in the window, on a page of its own, and this is its one engine end.
    let end =
        unsafe { EngineEnd::open(Region::new(endpoint.at(0), endpoint.len as usize), map.shape()) };
    let end = end.unwrap_or_else(|error| refuse::<B>(error));
    let Some(memory) = CardWindow::new(window, map, end.staging, &agent) else {
        refuse::<B>(small)
    };
    let mut card = Card {
        service: match Service::new(config, block, end, memory, ()) {
            Ok(service) => service.with_natives(natives),
            Err(error) => refuse::<B>(error),
        },
        port: Port::open(&agent, own),
        agent: &agent,
        losses_seen: 0,
        mourned: [0; _],
        counts_instructions: briefing.counts_instructions != 0,
        vitals: Vitals::default(),
        next_survey: 0,
        busy: 0,
    };
    card.vitals.buffers = config.limits.buffers.into();
    card.run()
}

impl<B: Board> Card<'_, B> {
    fn run(&mut self) -> ! {
        let mut worked = B::now();
        self.agent.note(Happening::Started);
        self.survey(worked);
        self.publish();
        self.agent.console.news.publish(&());
        B::ring();
        loop {
            let now = B::now();
            if now >= self.next_survey {
                self.survey(now);
            }
            let is_drowsy = now - worked >= self.agent.spin;
            if is_drowsy {
                self.agent.announce();
            }
            if self.poll(now) {
                worked = B::now();
                self.busy += worked - now;
                self.publish();
            } else if is_drowsy {
                self.vitals.sleeps += 1;
                self.service.show(self.busy);
                B::sleep(self.service.core().deadline());
            }
            if is_drowsy {
                self.agent.retract();
            }
        }
    }

    /// Says whether another is due. So it is after an errand or a send, which can sleep, and thereby
    /// use up a ring or a packet's interrupt.
    #[inline(never)]
    fn poll(&mut self, now: Micros) -> bool {
        let Self { service, port, agent, .. } = self;
        let (start, before) = (B::instructions(), (port.sent, agent.errands.get()));
        if agent.console.losses.take(&mut self.losses_seen).is_some() {
            for (rank, fate) in agent.console.fates() {
                let (word, bit) = (&mut self.mourned[rank as usize / 64], 1 << (rank % 64));
                if *word & bit == 0 {
                    *word |= bit;
                    agent.note(Happening::Lost { rank });
                    service.lose(rank, fate);
                }
            }
        }
        let received = port.receive(|frame| service.receive(frame, now));
        let polled = service.poll(port, now);
        if polled == Polled::News {
            agent.bring_news();
        }
        let moved =
            received > 0 || polled != Polled::Idle || before != (port.sent, agent.errands.get());
        if moved && self.counts_instructions {
            self.vitals.instructions += B::instructions() - start;
        }
        moved
    }

    fn survey(&mut self, now: Micros) {
        let Stack { used, size } = B::stack();
        (self.vitals.stack_used, self.vitals.stack_size) = (used as u64, size as u64);
        self.service.show(self.busy);
        self.next_survey = now + SURVEY;
    }

    fn publish(&mut self) {
        let Self { vitals, port, agent, .. } = self;
        (vitals.packets_sent, vitals.packets_received) = (port.sent, port.received);
        (vitals.strays, vitals.errands) = (port.strays, agent.errands.get());
        agent.console.vitals.store(vitals);
    }
}
