//! The host's side of its collectives: starting them, and acting on what the core reports.

use hydrant_boot::trace::Shape;
use hydrant_core::Address;
use hydrant_core::collective::{
    Descriptor, Desk, Event, Kind, Name, Order, Report, Signature, Ticket, Verdict,
};
use hydrant_offload::Extent;
use hydrant_offload::panel::Panel;

use super::lending::Loan;
use super::offloaded::News;
use super::tags::{Failure, Tag};
use super::teams::{Teams, WORLD};
use super::workspace::{Lease, Workspace};
use super::{BURST, Remote};
use crate::Result;
use crate::collective::{Combiner, Prepared};
use crate::error::broken;

/// Who waits for a collective.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Client {
    Tag(Tag),
    /// The job itself, in the call of this kind.
    Job(Kind),
}

pub(super) struct Run {
    pub client: Client,
    kind: Kind,
    team: u16,
    pub desk: Option<Lease>,
    pub loan: Loan,
    combiner: Option<Combiner>,
}

pub(crate) struct Collectives {
    pub(super) teams: Teams,
    pub(super) workspace: Workspace,
    /// By ticket.
    pub(super) runs: Vec<Option<Run>>,
    free: Vec<Ticket>,
    /// How many the core has room for.
    most: usize,
    /// What the job has running for its barrier, and for a call through the launcher.
    own: [Option<Ticket>; 2],
    /// The last one started is waiting for more.
    pub(super) holding: bool,
    pub(super) panel: &'static Panel,
}

impl Collectives {
    pub fn new(workspace: Extent, ranks: u32, most: usize, panel: &'static Panel) -> Self {
        Self {
            teams: Teams::new(),
            workspace: Workspace::new(workspace, ranks),
            runs: Vec::with_capacity(most),
            free: Vec::with_capacity(most),
            most,
            own: [None; 2],
            holding: false,
            panel,
        }
    }

    #[inline]
    fn has_ticket(&self) -> bool {
        !self.free.is_empty() || self.runs.len() < self.most
    }

    #[inline]
    fn admit(&mut self, run: Run) -> Ticket {
        self.teams.slots[usize::from(run.team)].running += 1;
        let ticket = self.free.pop().unwrap_or_else(|| {
            self.runs.push(None);
            self.runs.len() as Ticket - 1
        });
        self.runs[usize::from(ticket)] = Some(run);
        ticket
    }

    /// Takes the world's next number, for something that the job does by itself.
    #[inline(always)]
    pub fn count_own(&mut self) -> u32 {
        self.panel.world_calls.add(1);
        let sequence = &mut self.teams.slots[usize::from(WORLD)].sequence;
        std::mem::replace(sequence, sequence.wrapping_add(1))
    }

    #[inline(always)]
    fn own(&mut self, kind: Kind) -> &mut Option<Ticket> {
        &mut self.own[usize::from(kind == Kind::Launcher)]
    }

    #[inline(always)]
    pub fn is_running_own(&mut self, kind: Kind) -> bool {
        self.own(kind).is_some()
    }

    #[inline(always)]
    pub fn is_world_broken(&self) -> bool {
        self.teams.slots[usize::from(WORLD)].verdict.is_some()
    }

    pub(super) fn break_world(&mut self, verdict: Verdict) {
        self.teams.slots[usize::from(WORLD)].verdict.get_or_insert(verdict);
    }

    /// Fails if the world is broken, which the caller then knows.
    #[inline(always)]
    pub fn check_world(&mut self) -> Result<()> {
        let world = &mut self.teams.slots[usize::from(WORLD)];
        let Some(verdict) = &world.verdict else { return Ok(()) };
        world.told = true;
        Err(broken(*verdict))
    }
}

impl Remote {
    /// Starts a collective under `tag`, and returns its number. With no room, it does nothing.
    ///
    /// # Safety
    ///
    /// Its buffers are left alone until `tag` is done or released, or this is never called into
    /// again.
    #[inline]
    pub unsafe fn start(&mut self, prepared: &Prepared, tag: Tag) -> Option<u32> {
        if !self.can_start() {
            return None;
        }
        let (mut descriptor, offloaded) = (prepared.descriptor, self.is_offloaded());
        let (layout, workspace) =
            (Desk::of(&descriptor, prepared.ranks()), &mut self.collectives.workspace);
        let bytes =
            u64::from(layout.bytes) + if offloaded { Loan::staged_bytes(prepared) } else { 0 };
        let desk = if bytes > 0 { Some(workspace.lease(bytes)?) } else { None };
        descriptor.desk = desk.map_or(0, Lease::offset);
        // SAFETY: the desk has just been leased, and the core has yet to hear of it.
        let room = unsafe { workspace.bytes(descriptor.desk, bytes) };
        if descriptor.varies || descriptor.known || descriptor.buffers != [1, 1] {
            prepared.furnish(
                &layout,
                room,
                if offloaded { Address::foreign } else { Address::private },
            );
        }
        // SAFETY: the caller's promise.
        let loan =
            unsafe { Loan::new(prepared, &layout, offloaded.then_some(room), &mut descriptor) };

        let team = &mut self.collectives.teams.slots[usize::from(descriptor.team)];
        descriptor.sequence = team.sequence;
        team.sequence = team.sequence.wrapping_add(1);
        team.history = Signature::of(&descriptor).extend(team.history ^ prepared.known_offset);
        team.is_closing = descriptor.kind == Kind::Destroy;
        let ticket = self.collectives.admit(Run {
            client: Client::Tag(tag),
            kind: descriptor.kind,
            team: descriptor.team,
            desk,
            loan,
            combiner: prepared.combiner(),
        });
        self.tags.account(tag).owed += 1;
        self.collectives.panel.world_calls.add((descriptor.team == WORLD).into());
        if let Some(tracer) = self.tracer {
            tracer.mark(Shape::Start(ticket.into()), descriptor.kind.name(), None, None);
        }
        self.collectives.holding = descriptor.more;
        self.order(&Order::Start { ticket, descriptor });
        Some(descriptor.sequence)
    }

    #[inline]
    pub fn can_start(&mut self) -> bool {
        self.collectives.has_ticket() && self.has_room_for_order()
    }

    /// Starts the job's barrier or a ghost, with a number from `count_own`. There is room for it.
    pub fn start_own(&mut self, descriptor: Descriptor) {
        let (client, loan) = (Client::Job(descriptor.kind), Loan::default());
        let run =
            Run { client, kind: descriptor.kind, team: WORLD, desk: None, loan, combiner: None };
        let ticket = self.collectives.admit(run);
        *self.collectives.own(descriptor.kind) = Some(ticket);
        self.order(&Order::Start { ticket, descriptor });
    }

    /// Has the core answer for the job's call number `sequence`, so that a rank which has made
    /// another is found out.
    pub fn raise_ghost(&mut self, kind: Kind, sequence: u32) {
        let needed = !self.collectives.is_running_own(kind) && !self.collectives.is_world_broken();
        if needed && self.can_start() {
            self.start_own(Descriptor { sequence, ghost: true, ..Descriptor::new(kind) });
        }
    }

    #[inline(always)]
    pub fn dismiss_ghost(&mut self, kind: Kind) {
        if let Some(ticket) = self.collectives.own(kind).take() {
            self.order(&Order::Dismiss { ticket });
        }
    }

    /// Acts on the core's reports and chores, which may run users' reductions. Says whether there were any.
    #[inline]
    pub fn serve_reports(&mut self) -> bool {
        let mut served = 0;
        while served < BURST
            && let Some(news) = self.take_news()
        {
            match news {
                News::Report(report) => self.serve(report),
                News::Chore(chore) => self.do_chore(chore),
            }
            served += 1;
        }
        served > 0
    }

    #[inline]
    fn serve(&mut self, Report { ticket, event }: Report) {
        let collectives = &mut self.collectives;
        let Some(place) = collectives.runs.get_mut(usize::from(ticket)) else { return };
        if let (Event::Combine { left, right, len }, Some(Run { combiner: Some(combine), .. })) =
            (event, &*place)
        {
            let workspace = &collectives.workspace;
            // SAFETY: they are two slots of this collective's desk, which wait for the answer.
            let (left, right) =
                unsafe { (workspace.bytes(left, len), workspace.bytes(right, len)) };
            combine(left, right);
            return self.order(&Order::Resume { ticket });
        }
        let Some(mut run) = place.take() else { return };
        let verdict = if let Event::Failed(verdict) = event { Some(verdict) } else { None };
        // SAFETY: the core has let go of the desk, and the buffers are lent until the tag is done.
        unsafe { run.loan.end(verdict.is_none(), &collectives.workspace) };
        run.desk.into_iter().for_each(|desk| collectives.workspace.release(desk));
        collectives.free.push(ticket);
        let team = &mut collectives.teams.slots[usize::from(run.team)];
        team.running -= 1;
        team.verdict = team.verdict.or(verdict);
        if let Some((rank, fate)) = verdict.and_then(Verdict::loss) {
            self.tags.obituary.overhear(rank, fate);
        }
        match run.client {
            Client::Job(kind) => drop(collectives.own(kind).take_if(|own| *own == ticket)),
            Client::Tag(tag) => {
                if let Some(tracer) = self.tracer {
                    tracer.mark(Shape::Finish(ticket.into()), run.kind.name(), None, None);
                }
                let failure = match verdict {
                    Some(verdict) => Some(self.tags.record(verdict)),
                    None => (event == Event::Finished(Name::Conflict)).then_some(Failure::Names),
                };
                let account = self.tags.account(tag);
                (account.owed, account.fault) = (account.owed - 1, account.fault.or(failure));
            }
        }
        self.close_if_due(run.team);
    }
}
