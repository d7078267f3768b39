//! What becomes of a collective's record when it arrives. It may be any bytes at all.

use zerocopy::FromBytes;

use super::Collectives;
use super::carrier::EAGER;
use super::credits::cost;
use super::notes::Note;
use super::run::{Key, State};
use super::send::DIRECT;
use super::take::Phase;
use crate::collective::{Descriptor, Dispute, Kind, Signature, Ticket, Verdict};
use crate::wire::{
    ALARM, ANSWER, CREDIT, Grant, LANDED, OFFER, PORTION, PROBE, READY, Record, SPOILED, STEP, Step,
};
use crate::{Memory, Rank};

/// What has been done with a message.
#[derive(PartialEq, Eq)]
enum Handling {
    Used,
    /// Its collective has not got to it.
    Early,
}

impl Collectives<'_> {
    /// Returns `None` if it made no sense.
    #[inline]
    pub fn arrive(
        &mut self,
        peer: Rank,
        record: Record,
        data: &[u8],
        memory: &mut impl Memory,
    ) -> Option<()> {
        if !self.credits.has(peer) {
            return None;
        }
        if matches!(record.kind, PORTION | LANDED) {
            return self.on_portion(peer, record, data, memory);
        }
        if record.segment > 0 {
            self.credits.earn(peer, record.segment);
            if core::mem::take(&mut self.credits.wanted) {
                self.wake_all(|run| run.sending.awaits.is_some());
            }
        }
        let slot = self.teams.find(record.place.get());
        match record.kind {
            STEP | ANSWER | READY | OFFER | PROBE => {
                self.on_message(peer, slot, record, data, memory)
            }
            ALARM => {
                let verdict = Verdict::from_words(FromBytes::read_from_bytes(data).ok()?)?;
                slot.inspect(|&slot| self.condemn(slot, verdict));
                Some(())
            }
            SPOILED => {
                slot.inspect(|&slot| self.teams[slot].is_spoiled = true);
                Some(())
            }
            CREDIT => Some(()),
            _ => None,
        }
    }

    #[inline]
    fn on_message(
        &mut self,
        peer: Rank,
        slot: Option<u16>,
        record: Record,
        data: &[u8],
        memory: &mut impl Memory,
    ) -> Option<()> {
        let (step, data) = Step::read_from_prefix(data).ok().filter(|it| it.1.len() <= EAGER)?;
        let (kind, grant) = (record.kind, Grant::read_from_bytes(data).ok());
        if kind == READY && grant.is_none() {
            return None;
        }
        if matches!(kind, STEP | OFFER) {
            self.credits.set_starved(peer, kind == OFFER);
        }
        // A team that is unknown has been destroyed, and only repeats and probes can be that late.
        if let Some(slot) = slot {
            let key = Key { slot, sequence: record.tag.get() };
            let signature =
                Signature { len: step.signature[0].get(), form: step.signature[1].get() };
            let note = Note::new(key, peer, step.label.get(), step.word.get(), signature);
            match self.examine(kind, &note, grant, data, memory) {
                Ok(Handling::Used) => {}
                Ok(Handling::Early) => return self.keep(kind, note, data),
                Err(verdict) => {
                    self.condemn(slot, verdict);
                    // With no room here, it is told when it probes.
                    let _ = self.unaware.push_back((peer, slot));
                }
            }
        }
        if kind == STEP {
            self.credits.refund(peer, cost(data.len()));
        }
        Some(())
    }

    fn keep(&mut self, kind: u8, mut note: Note, data: &[u8]) -> Option<()> {
        note.is_grant = kind == READY;
        match kind {
            STEP => self.notes.keep(note, data),
            READY => {
                let is_same =
                    |it: &Note| it.is_grant && (it.from, it.label) == (note.from, note.label);
                if let Some(ticket) = self.find(note.key) {
                    self.notes.discard_stale_grants(
                        note.key,
                        self.runs[ticket].label,
                        &mut self.credits,
                    );
                }
                if self.notes.find(note.key, is_same).is_none() {
                    self.notes.forgot |= self.notes.keep(note, data).is_none();
                }
                Some(())
            }
            ANSWER => None,
            _ => Some(()),
        }
    }

    #[inline]
    fn examine(
        &mut self,
        kind: u8,
        note: &Note,
        grant: Option<Grant>,
        data: &[u8],
        memory: &mut impl Memory,
    ) -> Result<Handling, Verdict> {
        if let Some(verdict) = self.teams[note.key.slot].verdict {
            return Err(verdict);
        }
        // Its sender has a verdict, which this rank will hear.
        if self.teams[note.key.slot].is_spoiled && note.word & DIRECT != 0 {
            return Ok(Handling::Used);
        }
        let Some(ticket) = self.find(note.key) else { return self.examine_idle(kind, note) };
        let run = &mut self.runs[ticket];
        if run.plan.signature != note.signature {
            let own = run.plan.signature;
            return Err(self.dispute(own, note));
        }
        let is_now = run.state == State::Running && run.label == note.label;
        let is_taking = is_now && run.taking.is_awaiting() && run.taking.peer == note.from;
        let sent = run.sending.awaits.filter(|&(peer, _)| is_now && peer == note.from);
        match (kind, sent) {
            (STEP | ANSWER, _) if is_taking => {
                self.accept(ticket, note.word, data.len())?;
                self.runs[ticket].absorb(0, data, memory).map_err(|it| self.blame(ticket, it))?;
            }
            (OFFER, _) if is_taking => {
                let check = run.taking.take.check;
                run.taking.must_ask = true;
                self.compare(ticket, note.from, [check, note.word])?;
            }
            (READY, Some((_, check))) => {
                run.sending.grant = run.sending.grant.or(grant);
                self.compare(ticket, note.from, [check, note.word])?;
            }
            _ => return Ok(Handling::Early),
        }
        // A repeated offer is no progress, or two ranks could keep each other from probing.
        let moved = self.runs[ticket].moved || kind != OFFER;
        self.wake(ticket);
        self.runs[ticket].moved = moved;
        Ok(Handling::Used)
    }

    /// A message for a collective that has yet to start here, or is over.
    #[inline]
    fn examine_idle(&self, kind: u8, note: &Note) -> Result<Handling, Verdict> {
        let team = &self.teams[note.key.slot];
        match team.age(note.key.sequence) {
            None if self.is_retired && team.roster.id != 0 => {
                Err(self.dispute(Signature::of(&Descriptor::new(Kind::Launcher)), note))
            }
            None => Ok(Handling::Early),
            Some(0) if team.last != note.signature => Err(self.dispute(team.last, note)),
            Some(age) if team.skipped.unbounded_shr(age) & 1 == 1 => self.examine_skipped(note),
            Some(_) if matches!(kind, STEP | ANSWER) => {
                Err(Verdict::new(Dispute::Surplus, note.key.sequence, [self.rank, note.from]))
            }
            Some(_) => Ok(Handling::Used),
        }
    }

    /// A message for a number that the host used for something of its own.
    #[cold]
    fn examine_skipped(&self, note: &Note) -> Result<Handling, Verdict> {
        match note.signature.kind() {
            Some(Kind::JobBarrier | Kind::Launcher) => Ok(Handling::Used),
            _ => Err(self.dispute(Signature::of(&Descriptor::new(Kind::JobBarrier)), note)),
        }
    }

    /// Compares what has come early with a collective that now starts, and the `skipped` before it.
    #[inline]
    pub(super) fn examine_notes(&self, ticket: Ticket, skipped: u32) -> Result<(), Verdict> {
        let (key, own) = (self.runs[ticket].key(), self.runs[ticket].plan.signature);
        for back in 1..=skipped.min(u64::BITS) {
            let key = Key { sequence: key.sequence.wrapping_sub(back), ..key };
            self.notes.find(key, |_| true).map(|note| self.examine_skipped(&note)).transpose()?;
        }
        let differing = self.notes.find(key, |note| note.signature != own);
        differing.map_or(Ok(()), |note| Err(self.dispute(own, &note)))
    }

    #[cold]
    fn dispute(&self, own: Signature, note: &Note) -> Verdict {
        let (dispute, values) = own.dispute(note.signature);
        Verdict { dispute, sequence: note.key.sequence, ranks: [self.rank, note.from], values }
    }

    #[inline]
    fn on_portion(
        &mut self,
        peer: Rank,
        record: Record,
        data: &[u8],
        memory: &mut impl Memory,
    ) -> Option<()> {
        let (ticket, place) = ((record.tag.get() >> 16) as Ticket, record.place.get());
        let run = self.runs.get_mut(ticket)?;
        let taking = &run.taking;
        // It is for a collective that has failed.
        if !(run.state == State::Running
            && taking.phase == Phase::AwaitingPortions
            && (taking.peer, run.grant_tag(ticket)) == (peer, record.tag.get()))
        {
            return Some(());
        }
        let (offset, len) =
            if record.kind == LANDED { (0, place) } else { (place, data.len() as u64) };
        offset.checked_add(len).filter(|&end| end <= taking.len)?;
        if record.kind == PORTION
            && let Err(fault) = run.absorb(offset, data, memory)
        {
            self.fail(ticket, fault);
            return Some(());
        }
        (run.taking.got, run.moved) = (run.taking.got + len, true);
        if run.taking.got >= run.taking.len {
            run.taking.phase = Phase::Arrived;
            self.wake(ticket);
        }
        Some(())
    }
}
