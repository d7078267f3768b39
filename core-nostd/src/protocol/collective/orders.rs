//! Carries out a host's orders, which may be anything.

use zerocopy::IntoBytes;

use super::run::{Queue, State};
use super::take::Phase;
use super::{Collectives, probe};
use crate::collective::span::{SOURCE, TARGET};
use crate::collective::{Descriptor, Dispute, Event, Order, Ticket, Verdict};
use crate::protocol::{Core, Fate};
use crate::{Address, Fault, Memory};

impl Collectives<'_> {
    /// Returns `None` if it made no sense.
    #[inline]
    pub(super) fn obey(
        &mut self,
        order: &Order,
        core: &mut Core,
        memory: &mut impl Memory,
    ) -> Option<()> {
        match *order {
            Order::Start { ticket, ref descriptor } => {
                self.start(ticket, descriptor, memory)?;
                self.sweep_at = self.sweep_at.min(core.now + probe::FIRST_WAIT);
            }
            Order::Open { slot, roster } => {
                // What a closed team has yet to fail must not wake up in another.
                (self.teams.get_open(slot).is_some() || self.unfinished(slot).is_none())
                    .then_some(())?;
                self.teams.open(slot, roster)?;
                if self.has_losses {
                    self.break_if_dead(slot, |rank| core.fate(rank) == Some(Fate::Dead), memory);
                }
            }
            Order::Close { slot } => {
                // It would hear nothing more, and keep its ticket for ever.
                if let Some(ticket) = self.unfinished(slot) {
                    self.fail(ticket, Fault::Malformed);
                }
                self.teams.close(slot)?;
                self.notes.discard_team(slot, &mut self.credits);
            }
            Order::Abandon { slot, sequence } => {
                self.teams.get_open(slot)?;
                self.condemn(slot, Verdict::new(Dispute::GaveUp, sequence, [self.rank; 2]));
            }
            Order::Break { slot, rank, fate } => {
                let sequence = self.teams.get_open(slot)?.next;
                self.condemn(slot, Verdict::of_loss(rank, fate, sequence));
            }
            Order::Retire => self.is_retired = true,
            // It is for the whole core, which has seen to it.
            Order::Lose { .. } => {}
            Order::Flush => self.release_held(),
            Order::Resume { ticket } => {
                let run = self.runs.get_mut(ticket)?;
                (run.is_active() && run.taking.is_with_host() && run.event.is_none())
                    .then_some(())?;
                run.taking.phase = Phase::Combined;
                self.wake(ticket);
            }
            // It may have failed meanwhile.
            Order::Dismiss { ticket } => {
                let run = self.runs.get_mut(ticket)?;
                if run.state == State::Ghost {
                    run.state = State::Draining;
                    self.wake(ticket);
                }
            }
            Order::Rehome { ticket, from, to, len, tag } => {
                let outcome = self.rehome(ticket, [from, to], len, core, memory);
                core.tallies.finish(tag, outcome, self.rank);
            }
        }
        Some(())
    }

    /// One of a team's collectives that still needs it.
    fn unfinished(&self, slot: u16) -> Option<Ticket> {
        (0..self.tickets).find(|&ticket| {
            let run = &self.runs[ticket];
            matches!(run.state, State::Running | State::Ghost) && run.key().slot == slot
        })
    }

    #[inline]
    fn start(
        &mut self,
        ticket: Ticket,
        descriptor: &Descriptor,
        memory: &impl Memory,
    ) -> Option<()> {
        let run = self.runs.get_mut(ticket).filter(|run| run.state == State::Free)?;
        run.plan.descriptor = *descriptor;
        (run.name, run.roamed) = (descriptor.name, 0);
        run.enter(None, memory);
        let (slot, key) = (descriptor.team, run.key());
        let twin = self.find(key);
        self.enlist(ticket);
        let Some(team) = self.teams.get_open(slot).filter(|_| twin.is_none()) else {
            self.end(ticket, Event::Failed(self.blame(ticket, Fault::Malformed)));
            // Its twin's early steps have gone with it.
            twin.inspect(|&twin| self.fail(twin, Fault::Malformed));
            return Some(());
        };
        let run = &mut self.runs[ticket];
        run.plan.roster = team.roster;
        let planned = run.plan.draw_up(memory);
        let skipped = team.count(descriptor.sequence, run.plan.signature);
        match planned {
            Ok(()) if descriptor.ghost => run.state = State::Ghost,
            Ok(()) => run.enter(run.plan.first_position(memory), memory),
            Err(fault) => self.fail(ticket, fault),
        }
        if let Err(verdict) = self.examine_notes(ticket, skipped) {
            self.condemn(slot, verdict);
        }
        if !descriptor.more {
            self.release_held();
            self.wake(ticket);
        } else if self.runs[ticket].queue == Queue::None {
            self.enqueue(ticket, Queue::Held);
        }
        Some(())
    }

    #[cold]
    fn rehome(
        &mut self,
        ticket: Ticket,
        [from, to]: [Address; 2],
        len: u64,
        core: &mut Core,
        memory: &mut impl Memory,
    ) -> Result<(), Fault> {
        let run = self.runs.get_mut(ticket).ok_or(Fault::Malformed)?;
        if !run.is_active() {
            return Ok(());
        }
        let moved = |at: Address| match at.offset.checked_sub(from.offset) {
            Some(offset) if offset < len && from.plus(offset) == at => to.plus(offset),
            _ => at,
        };
        let plan = &mut run.plan;
        plan.descriptor.source = moved(plan.descriptor.source);
        plan.descriptor.target = moved(plan.descriptor.target);
        core.transfers_of(ticket).for_each(|transfer| transfer.from = moved(transfer.from));
        let mut outcome = memory.copy(from, to, len);
        for side in [SOURCE, TARGET].into_iter().filter(|&it| plan.descriptor.buffers[it] > 1) {
            for thread in 0..plan.descriptor.buffers[side].into() {
                let entry = plan.on_desk(plan.desk.lists[side]).plus(16 * thread);
                let listed = plan.listed(side, thread, memory);
                outcome = outcome.and(
                    listed.and_then(|it| memory.write(entry, moved(it).to_words().as_bytes())),
                );
            }
        }
        outcome.inspect_err(|&fault| self.fail(ticket, fault))
    }
}
