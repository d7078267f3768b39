//! Runs collectives: follows each one's schedule, and passes its steps between the members.
//!
//! A small step is sent unasked, on credit, and waits as a note if it comes early. Any other waits
//! at its sender until the taker is ready for it. So nothing that is sent can block a lane, and
//! collectives never wait for each other, whatever teams they are on.

mod arrive;
mod carrier;
mod credits;
mod loss;
mod notes;
mod orders;
mod probe;
mod run;
mod send;
mod take;
mod teams;

use self::carrier::Carrier;
use self::credits::Credits;
use self::notes::Notes;
use self::run::{Queue, Run, State};
use self::teams::Teams;
use super::{Core, Fate};
use crate::collective::{Event, Order, Report, Ticket, Verdict};
use crate::table::{List, Pool};
use crate::wire::Record;
use crate::{Block, Config, Fault, Memory, Micros, Neighbours, Outlook, Rank, Running};

/// The most bytes that one collective moves before the others, and the link, have a turn.
const SLICE: u64 = 256 << 10;
/// The tag of a put that a collective has made, which no tally counts.
const UNCOUNTED: u32 = u32::MAX;

/// Why a collective stopped advancing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flow {
    Done,
    /// Something will arrive, and wake it.
    Waiting,
    /// There is no room to send.
    Blocked,
    /// It has had its slice.
    Yielded,
}

pub(super) struct Collectives<'a> {
    rank: Rank,
    teams: Teams<'a>,
    /// By ticket. The pool's links are those of the four lists.
    runs: Pool<'a, Run>,
    /// Chains of running collectives, by team and number.
    running: &'a mut [Ticket],
    notes: Notes<'a>,
    credits: Credits<'a>,
    ready: List,
    blocked: List,
    held: List,
    reports: List,
    /// How many are not free, and a ticket above all of those.
    active: u16,
    tickets: Ticket,
    /// When to look for collectives that have stalled.
    sweep_at: Micros,
    /// The host starts no more collectives, but for the world's.
    is_retired: bool,
    /// Some rank has died or left; and since the last did, the neighbours' queues have been empty.
    has_losses: bool,
    has_heard_all: bool,
    /// Who has sent to a broken team, and has to be told.
    unaware: heapless::Deque<(Rank, u16), 16>,
}

impl<'a> Collectives<'a> {
    pub const fn cost(config: &Config) -> usize {
        let runs = config.limits.collectives as usize;
        let tables = Block::cost::<Self>(1)
            + Teams::cost(config.limits.teams as usize)
            + Pool::<Run>::cost(runs)
            + Block::cost::<Ticket>(runs.next_power_of_two())
            + Notes::cost(Credits::cells(config), config.limits.cells);
        tables.saturating_add(Credits::cost(config))
    }

    pub fn new(config: &Config, block: &mut Block<'a>) -> Option<&'a mut Self> {
        let (limits, runs) = (config.limits, usize::from(config.limits.collectives));
        let collectives = Self {
            rank: config.rank,
            teams: Teams::new(config, block)?,
            runs: Pool::new(block, runs, || Run::FREE)?,
            running: block.table(runs.next_power_of_two(), || crate::table::NONE)?,
            notes: Notes::new(block, Credits::cells(config), limits.cells)?,
            credits: Credits::new(config, block)?,
            ready: List::EMPTY,
            blocked: List::EMPTY,
            held: List::EMPTY,
            reports: List::EMPTY,
            active: 0,
            tickets: 0,
            sweep_at: Micros::MAX,
            is_retired: false,
            has_losses: false,
            has_heard_all: false,
            unaware: heapless::Deque::new(),
        };
        block.place(collectives)
    }

    /// Whether there are messages to send that belong to no running collective.
    #[inline]
    fn has_errands(&self) -> bool {
        self.credits.has_due() || self.teams.is_alarming() || !self.unaware.is_empty()
    }

    #[inline]
    pub fn deadline(&self, now: Micros) -> Micros {
        if !self.ready.is_empty() || self.credits.has_due() || !self.unaware.is_empty() {
            now
        } else if !self.blocked.is_empty() || self.teams.is_alarming() {
            // Room mostly comes with a frame or a bell, but a neighbour does not always ring.
            self.sweep_at.min(now + probe::FIRST_WAIT)
        } else if self.active > 0 {
            self.sweep_at
        } else {
            Micros::MAX
        }
    }

    pub fn entries_in_use(&self) -> usize {
        usize::from(self.active) + self.notes.in_use()
    }

    pub fn survey(&self, outlook: &mut Outlook) {
        let runs = (0..self.tickets).map(|ticket| &self.runs[ticket]);
        for run in runs.filter(|run| matches!(run.state, State::Running | State::Draining)) {
            outlook.collectives += 1;
            if outlook.running().is_none() {
                let grant = run.sending.awaits.filter(|_| run.sending.grant.is_none());
                let step = run.taking.is_awaiting().then_some(run.taking.peer);
                outlook.running = Running {
                    kind: run.plan.descriptor.kind as u32,
                    sequence: run.plan.descriptor.sequence,
                    members: run.plan.roster.ranks,
                    needs: step.or(grant.map(|(peer, _)| peer)).map_or(0, |peer| peer + 1),
                };
            }
        }
    }

    /// One of a collective's transfers has been acknowledged.
    pub fn on_sent(&mut self, ticket: Ticket, culprit: Rank, fault: Option<Fault>) {
        self.runs[ticket].unacknowledged -= 1;
        match fault {
            Some(Fault::Dead) => {
                let key = self.runs[ticket].key();
                self.condemn(key.slot, Verdict::of_loss(culprit, Fate::Dead, key.sequence));
            }
            Some(fault) => self.fail(ticket, fault),
            None => self.wake(ticket),
        }
    }

    #[inline(never)]
    fn run(&mut self, carrier: &mut Carrier<impl Neighbours>, memory: &mut impl Memory) -> bool {
        let now = carrier.core.now;
        if now >= self.sweep_at {
            self.sweep(carrier, memory);
        }
        let mut moved = false;
        // What comes back to a list has to wait for the next call.
        for mut list in
            [&mut self.blocked, &mut self.ready].map(|it| core::mem::replace(it, List::EMPTY))
        {
            while let Some(ticket) = self.runs.pop(&mut list) {
                moved |= self.advance(ticket, carrier, memory);
            }
        }
        if self.has_errands() {
            self.run_errands(carrier, memory);
        }
        moved
    }

    /// Takes a collective as far as it can go, and says whether it had anything but a lack of room
    /// to show.
    #[inline]
    fn advance(
        &mut self,
        ticket: Ticket,
        carrier: &mut Carrier<impl Neighbours>,
        memory: &mut impl Memory,
    ) -> bool {
        let run = &mut self.runs[ticket];
        let retried = core::mem::replace(&mut run.queue, Queue::Advancing) == Queue::Blocked;
        carrier.fuel = SLICE;
        let outcome = match self.teams[run.plan.descriptor.team].verdict {
            None => self.follow(ticket, carrier, memory),
            Some(verdict) => Err(verdict),
        };
        self.runs[ticket].queue = Queue::None;
        match outcome {
            Ok(Flow::Done) => self.end(ticket, Event::Finished(self.runs[ticket].name)),
            // Its sends go on when the host has been told.
            Ok(_) if self.runs[ticket].event.is_some() => self.enqueue(ticket, Queue::Reports),
            Ok(Flow::Waiting) => {}
            Ok(Flow::Blocked) => self.enqueue(ticket, Queue::Blocked),
            Ok(Flow::Yielded) => self.enqueue(ticket, Queue::Ready),
            Err(verdict) => {
                let slot = self.runs[ticket].plan.descriptor.team;
                // The host may be at work on the desk, which must stay until it has done.
                if !self.runs[ticket].taking.is_with_host() {
                    carrier.disown(ticket, self.runs[ticket].unacknowledged);
                    self.end(ticket, Event::Failed(verdict));
                }
                self.condemn(slot, verdict);
            }
        }
        !(retried && outcome == Ok(Flow::Blocked) && carrier.fuel == SLICE)
    }

    #[inline]
    fn follow(
        &mut self,
        ticket: Ticket,
        carrier: &mut Carrier<impl Neighbours>,
        memory: &mut impl Memory,
    ) -> Result<Flow, Verdict> {
        while self.runs[ticket].state == State::Running {
            let sent = self.send_round(ticket, carrier, memory)?;
            let flow = sent.max(self.take_round(ticket, carrier, memory)?);
            let run = &mut self.runs[ticket];
            if flow != Flow::Done {
                return Ok(flow);
            } else if run.fleeting && run.unacknowledged > 0 {
                return Ok(Flow::Waiting);
            }
            run.enter(run.plan.position_after(run.at, memory), memory);
            if !carrier.burn(256) {
                return Ok(Flow::Yielded);
            }
        }
        let run = &self.runs[ticket];
        Ok(if run.state == State::Draining && run.unacknowledged == 0 {
            Flow::Done
        } else {
            Flow::Waiting
        })
    }
}

impl Core<'_> {
    /// Carries out what the host asks. What it starts moves with the next
    /// [`run_collectives`](Self::run_collectives). An order that makes no sense is counted.
    #[inline]
    pub fn order(&mut self, order: &Order, memory: &mut impl Memory) {
        if let Order::Lose { rank, fate } = *order {
            self.lose(rank, fate, memory);
        }
        let Some(collectives) = self.collectives.take() else { return };
        if collectives.obey(order, self, memory).is_none() {
            self.counters.malformed += 1;
        }
        self.collectives = Some(collectives);
    }

    /// Takes in what neighbours have sent, and advances every collective that can go on.
    ///
    /// It belongs in every poll, before [`transmit`](Self::transmit). Returns whether it did anything.
    #[inline]
    pub fn run_collectives(
        &mut self,
        neighbours: &mut impl Neighbours,
        memory: &mut impl Memory,
        now: Micros,
    ) -> bool {
        self.advance_clock(now);
        let Some(collectives) = self.collectives.take() else { return false };
        let arrived = neighbours.receive(|peer, bytes| {
            let taken = Record::split(bytes)
                .and_then(|(record, data, _)| collectives.arrive(peer, *record, data, memory));
            self.counters.malformed += u64::from(taken.is_none());
        });
        collectives.has_heard_all |= arrived == 0;
        self.collectives = Some(collectives);
        self.advance_collectives(neighbours, memory) || arrived > 0
    }

    /// The second half of that. After a start it is quicker alone, since a look at what has come
    /// would hold up what is to be sent.
    #[inline(always)]
    pub fn advance_collectives(
        &mut self,
        neighbours: &mut impl Neighbours,
        memory: &mut impl Memory,
    ) -> bool {
        let busy = |it: &mut &mut Collectives| it.active > 0 || it.has_errands();
        let Some(collectives) = self.collectives.take_if(busy) else { return false };
        let moved = collectives.run(&mut Carrier { core: self, neighbours, fuel: 0 }, memory);
        self.collectives = Some(collectives);
        moved
    }

    /// Whether [`take_report`](Self::take_report) has one.
    #[inline]
    pub fn has_report(&self) -> bool {
        self.collectives.as_ref().is_some_and(|it| !it.reports.is_empty())
    }

    /// The next thing that the host has to hear of.
    #[inline]
    pub fn take_report(&mut self) -> Option<Report> {
        self.collectives.as_mut()?.take_report()
    }
}
