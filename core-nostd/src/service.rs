//! A core that works for a host through an endpoint: the heart of an engine or a card.

use zerocopy::{FromBytes, IntoBytes};

use crate::collective::{Order, Report};
use crate::handler::{Licence, Native};
use crate::message::{Class, Message};
use crate::rma::Reach;
use crate::shared::command::Command;
use crate::shared::{BODY_AT, Consumer, EngineEnd, Jams, Listing, Producer, Readings};
use crate::{
    Address, Block, Chore, Config, ConfigError, Core, Declined, Fate, Fault, Link, Memory, Micros,
    Neighbours, Outlook, Rank,
};

/// The most records taken from a ring in one poll, so that one host cannot starve another.
const BURST: usize = 1024;
/// The most jams that the host is told of at once.
const JAMS: usize = 32;

/// A host's memory as seen from outside it.
pub trait Window: Memory {
    /// Makes the host's segment of this number the one listed, or takes it away.
    fn set_segment(&mut self, segment: u8, listing: Option<Listing>) -> Result<(), Fault>;
}

/// What a poll came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polled {
    /// Nothing moved between the host, the neighbours and the core.
    Idle,
    /// Another poll is due.
    Busy,
    /// So it is, and the host is to be woken.
    News,
}

/// Serves one rank. It trusts nothing in the endpoint, and never waits for the host.
pub struct Service<'a, W, N = ()> {
    core: Core<'a>,
    window: W,
    neighbours: N,
    natives: &'a [Native],
    outgoing: [Consumer<'a>; 2],
    commands: Consumer<'a>,
    orders: Consumer<'a>,
    incoming: [Producer<'a>; 2],
    reports: Producer<'a>,
    readings: Readings<'a>,
    unpublished: bool,
    /// The command that is next has begun a flush.
    is_flushing: bool,
    is_closed: bool,
    jams: Jams<'a>,
    jammed: heapless::Vec<(Class, Rank), JAMS>,
}

impl<'a, W: Window, N: Neighbours> Service<'a, W, N> {
    /// `window` takes private addresses to be offsets into the endpoint's staging space.
    pub fn new(
        config: Config,
        block: Block<'a>,
        end: EngineEnd<'a>,
        window: W,
        neighbours: N,
    ) -> Result<Self, ConfigError> {
        let EngineEnd {
            outgoing,
            commands,
            orders,
            incoming,
            reports,
            tallies,
            readings,
            jams,
            ..
        } = end;
        let core = Core::new(config, block, tallies)?;
        Ok(Self {
            core,
            window,
            neighbours,
            natives: &[],
            outgoing,
            commands,
            orders,
            incoming,
            reports,
            readings,
            unpublished: false,
            is_flushing: false,
            is_closed: false,
            jams,
            jammed: heapless::Vec::new(),
        })
    }

    /// Gives it the native handlers that its host may install.
    #[must_use]
    pub fn with_natives(mut self, natives: &'a [Native]) -> Self {
        self.natives = natives;
        self
    }

    /// As [`Core::go_native`].
    pub fn go_native(&mut self, reach: Reach, block: Block<'a>) -> Result<(), ConfigError> {
        self.core.go_native(reach, block)
    }

    /// The core, for its deadline and counters.
    pub fn core(&self) -> &Core<'a> {
        &self.core
    }

    /// The host's memory.
    pub fn window(&mut self) -> &mut W {
        &mut self.window
    }

    /// The way to its neighbours.
    pub fn neighbours(&mut self) -> &mut N {
        &mut self.neighbours
    }

    /// As [`Core::lose`].
    pub fn lose(&mut self, peer: Rank, fate: Fate) {
        self.core.lose(peer, fate, &mut self.window);
    }

    /// Shows its outlook to whoever looks on. Call it now and then, and before sleeping.
    pub fn show(&self, busy: Micros) {
        self.readings.outlook.store(&Outlook { busy, ..self.core.outlook() });
    }

    /// Takes in a frame.
    #[inline]
    pub fn receive(&mut self, frame: &[u8], now: Micros) {
        if !self.is_closed {
            self.core.receive(frame, &mut self.window, now);
        }
        self.unpublished = true;
    }

    /// Moves what can move between the host, the core and the link.
    #[inline]
    pub fn poll(&mut self, link: &mut impl Link, now: Micros) -> Polled {
        let mut moved = if self.is_closed { 0 } else { self.take_commands() };
        if self.is_closed {
            return Polled::Idle;
        }
        moved += self.clear_jams();
        for class in [Class::Reply, Class::Request] {
            moved += self.deliver(class) + self.take_messages(class);
        }
        let busy = (self.take_orders() > 0)
            | self.core.run_collectives(&mut self.neighbours, &mut self.window, now);
        let sent = self.core.activity();
        self.core.transmit(link, &mut self.window, now);
        moved += self.pass_reports();
        if core::mem::take(&mut self.unpublished)
            || busy
            || moved > 0
            || self.core.activity() != sent
        {
            self.readings.counters.store(&self.core.counters());
        }
        match self.core.take_finished() || moved > 0 {
            true => Polled::News,
            false if busy => Polled::Busy,
            false => Polled::Idle,
        }
    }

    #[inline]
    fn take_orders(&mut self) -> usize {
        let (core, window) = (&mut self.core, &mut self.window);
        self.orders.drain(BURST, |label, bytes| {
            if let (Chore::LABEL, Ok([buckets, code])) = (label, <[u16; 2]>::read_from_bytes(bytes))
            {
                let outcome = if code == 0 { Ok(()) } else { Err(Fault::from_code(code as u8)) };
                core.finish_chores(buckets, outcome, window);
                return true;
            }
            match FromBytes::read_from_bytes(bytes).ok().and_then(Order::from_words) {
                // A core walks through all the members of a team, while other ranks wait.
                Some(Order::Open { roster, .. }) if roster.ranks > core.config().ranks => {
                    core.count_malformed();
                }
                Some(order) => core.order(&order, window),
                None => core.count_malformed(),
            }
            true
        })
    }

    #[inline]
    fn pass_reports(&mut self) -> usize {
        const LEN: usize = Report::WORDS * size_of::<u64>();
        let mut passed = 0;
        while self.core.has_report() && self.reports.has_room(LEN) {
            let Some(report) = self.core.take_report() else { break };
            self.reports.push(0, LEN, |out| out.copy_from_slice(report.to_words().as_bytes()));
            passed += 1;
        }
        while self.core.has_chore() && self.reports.has_room(LEN) {
            let Some(words) = self.core.take_chore().map(Chore::to_words) else { break };
            self.reports.push(Chore::LABEL, size_of_val(&words), |out| {
                out.copy_from_slice(words.as_bytes())
            });
            passed += 1;
        }
        passed
    }

    #[inline]
    fn deliver(&mut self, class: Class) -> usize {
        let (ring, mut moved) = (&mut self.incoming[class as usize], 0);
        for _ in 0..self.core.waiting(class) {
            let Some(mut packet) = self.core.take(class) else { break };
            let (source, mut fits) = (packet.source(), true);
            // Requests stay here while their sender is not taking replies, lest those block others'.
            if class == Class::Reply || self.core.can_reply(source) {
                packet.drain(|message| {
                    fits = ring.push(source, message.encoded_len(BODY_AT), |out| {
                        message.encode(out, BODY_AT)
                    });
                    moved += usize::from(fits);
                    fits
                });
            }
            self.core.put_back(packet);
            if !fits {
                break;
            }
        }
        moved
    }

    #[inline]
    fn take_messages(&mut self, class: Class) -> usize {
        let Self { core, jams, jammed, .. } = self;
        self.outgoing[class as usize].drain(BURST, |target, bytes| {
            let Some((message, _)) = Message::decode(bytes, BODY_AT) else {
                core.count_malformed();
                return true;
            };
            match core.send(target, class, &message) {
                Ok(_) => {}
                Err(Declined::Invalid(_)) => core.count_malformed(),
                // The host is told to stop, and what it has sent meanwhile is taken out of the way.
                Err(Declined::Busy) => {
                    if !jams.is_jammed(class, target) && jammed.push((class, target)).is_ok() {
                        jams.set(class, target, true);
                    }
                    return core.overdraw(target, class, &message);
                }
            }
            true
        })
    }

    #[inline]
    fn clear_jams(&mut self) -> usize {
        let (before, core, jams) = (self.jammed.len(), &self.core, self.jams);
        if before == 0 {
            return 0;
        }
        self.jammed.retain(|&(class, peer)| {
            let clear = core.can_send(peer, class);
            if clear {
                jams.set(class, peer, false);
            }
            !clear
        });
        before - self.jammed.len()
    }

    #[inline]
    fn take_commands(&mut self) -> usize {
        let (core, window, natives) = (&mut self.core, &mut self.window, self.natives);
        let has_messages = || !self.outgoing.iter().all(Consumer::is_empty);
        self.commands.drain(BURST, |target, bytes| {
            let Some((tag, command)) = Command::decode(bytes) else {
                core.count_malformed();
                return true;
            };
            let outcome = match command {
                Some(Command::Post(operation)) => match core.post(target, operation, tag, window) {
                    Ok(_) => return true,
                    Err(Declined::Busy) => return false,
                    Err(Declined::Invalid(fault)) => Err(fault),
                },
                Some(Command::Invalidate(at, len, deleted)) => {
                    match core.invalidate((at, len), deleted, tag, window) {
                        Ok(()) => return true,
                        Err(Declined::Busy) => return false,
                        Err(Declined::Invalid(fault)) => Err(fault),
                    }
                }
                Some(Command::Drain) if has_messages() || !core.is_drained() => return false,
                Some(Command::Drain) => Ok(()),
                Some(Command::Flush(tails)) => {
                    let are_taken =
                        self.outgoing.iter().zip(tails).all(|it| it.0.has_reached(it.1));
                    if are_taken && !core::mem::replace(&mut self.is_flushing, true) {
                        core.begin_flush();
                    }
                    if !are_taken || !core.is_flushed() {
                        return false;
                    }
                    self.is_flushing = false;
                    Ok(())
                }
                Some(Command::Close) => {
                    self.is_closed = true;
                    Ok(())
                }
                Some(Command::Install(handler, licence)) => core.install(
                    handler,
                    Licence::read_from_bytes(licence).ok().as_ref(),
                    natives,
                    window,
                ),
                Some(Command::Segment(segment, _)) if u16::from(segment) == Address::BOARD => {
                    Err(Fault::NoSegment)
                }
                Some(Command::Segment(segment, listing)) => {
                    core.review_segments();
                    window.set_segment(segment, listing)
                }
                None => {
                    core.count_malformed();
                    Err(Fault::Malformed)
                }
            };
            core.tallies().finish(tag, outcome, target);
            true
        })
    }
}
