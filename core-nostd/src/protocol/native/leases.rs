//! Keys to a peer's memory: asking for them, granting them, and giving them back.

use zerocopy::{FromBytes, IntoBytes};

use super::regions::covers;
use super::{LEASE_TAGS, Native};
use crate::protocol::query::Wanted;
use crate::protocol::{Core, Declined};
use crate::rma::Rma;
use crate::table::{Id, NONE};
use crate::wire::{HOLDS, LEASE, Lane, RESULT, RETURN, Record, Terms};
use crate::{Address, Fault, Memory, Micros, Rank};

/// An idle lease goes back after this long, so that no deleted segment stays registered for it.
const LAPSE: Micros = 250_000;
/// How soon a return that found no room is tried again.
const RETRY: Micros = 1000;

#[derive(Clone, Copy)]
pub(super) enum State {
    Asked,
    Granted(Terms),
    /// This is kept too, so that memory which cannot be leased costs no round trip each time.
    Refused,
}

/// A peer's memory, as the initiator knows it.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    peer: Rank,
    pub at: Address,
    pub len: u64,
    pub state: State,
    users: u16,
    /// It no longer holds, and takes no more users.
    is_void: bool,
    used_at: Micros,
}

/// A lease, as the target knows it.
#[derive(Clone, Copy)]
pub(super) struct Grant {
    peer: Rank,
    region: Id,
}

impl Lease {
    fn is_idle(&self) -> bool {
        self.users == 0 && !matches!(self.state, State::Asked)
    }
}

impl Native<'_> {
    /// Becomes a user of a lease for a range, which may have yet to be granted. `Ok(None)` says
    /// that there is none to be had.
    pub(super) fn take_lease(
        &mut self,
        core: &mut Core,
        peer: Rank,
        (at, len): (Address, u64),
    ) -> Result<Option<Id>, Declined> {
        let serves =
            |it: &Lease| it.peer == peer && !it.is_void && covers((it.at, it.len), at, len);
        let index = match self.leases.iter().position(|it| it.as_ref().is_some_and(serves)) {
            Some(index) => index,
            None => {
                let Some(index) = self.room_for_lease(core) else { return Ok(None) };
                let (tag, size) = (LEASE_TAGS + index as u32, size_of::<Terms>() as u64);
                let wanted = Wanted::new(tag, None, size);
                core.ask(peer, wanted, LEASE, at, len.as_bytes())?;
                // The answer for an ordinary segment will do for all of it.
                let (at, len) = if at.is_paged() { (at, len) } else { whole(at) };
                let (state, used_at) = (State::Asked, core.now);
                self.leases[index] =
                    Some(Lease { peer, at, len, state, users: 0, is_void: false, used_at });
                index
            }
        };
        let lease = self.leases[index].as_mut().filter(|it| !matches!(it.state, State::Refused));
        Ok(lease.map(|lease| lease.users += 1).map(|()| index as Id))
    }

    fn room_for_lease(&mut self, core: &mut Core) -> Option<usize> {
        self.leases.iter().position(Option::is_none).or_else(|| {
            let idle = self.leases.iter().flatten().enumerate().filter(|it| it.1.is_idle());
            let index = idle.min_by_key(|it| it.1.used_at)?.0;
            self.return_lease(core, index).then_some(index)
        })
    }

    /// Stops being a user of a lease, if `id` is one's.
    pub(super) fn leave_lease(&mut self, id: Id, is_void: bool, now: Micros) {
        let Some(Some(lease)) = self.leases.get_mut(usize::from(id)) else { return };
        (lease.users, lease.used_at) = (lease.users - 1, now);
        lease.is_void |= is_void;
        self.lapse_at = self.lapse_at.min(if lease.is_void { now } else { now + LAPSE });
    }

    /// Takes in the result of a lease's query.
    pub fn on_terms(&mut self, tag: u32, bytes: &[u8]) {
        let lease = self.leases.get_mut(tag.wrapping_sub(LEASE_TAGS) as usize);
        if let (Some(Some(lease)), Ok(terms)) = (lease, Terms::read_from_bytes(bytes))
            && terms.len > 0
        {
            (lease.at.offset, lease.len) = (terms.offset, terms.len);
            lease.state = State::Granted(terms);
        }
    }

    /// The query has ended. With no terms it is a refusal, which stands for the whole segment.
    pub(super) fn settle_lease(&mut self, id: Id, now: Micros) {
        let Some(Some(lease)) = self.leases.get_mut(usize::from(id)) else { return };
        if matches!(lease.state, State::Asked) {
            ((lease.at, lease.len), lease.state) = (whole(lease.at), State::Refused);
        }
        self.lapse_at = self.lapse_at.min(now + LAPSE);
    }

    /// Returns those that are void or have lapsed, and, if firehoses have `moved`, the paged ones.
    pub(super) fn return_leases(&mut self, core: &mut Core, moved: bool) {
        self.lapse_at = Micros::MAX;
        for index in 0..self.leases.len() {
            let Some(lease) = self.leases[index].filter(Lease::is_idle) else { continue };
            let is_granted = matches!(lease.state, State::Granted(_));
            let is_over = lease.is_void || (moved && is_granted && lease.at.is_paged());
            if !is_over && core.now < lease.used_at + LAPSE {
                self.lapse_at = self.lapse_at.min(lease.used_at + LAPSE);
            } else if !self.return_lease(core, index) {
                self.lapse_at = self.lapse_at.min(core.now + RETRY);
            }
        }
    }

    /// Says whether there was room to.
    fn return_lease(&mut self, core: &mut Core, index: usize) -> bool {
        if let Some(Lease { peer, state: State::Granted(terms), .. }) = self.leases[index] {
            let record = Record::new(RETURN, Address::default(), 0, size_of::<u64>());
            if core.append(peer, Lane::Query, record, terms.grant.as_bytes()).is_err() {
                return false;
            }
        }
        self.leases[index] = None;
        true
    }

    /// Only lasting memory is leased. No bytes are the terms of a refusal.
    fn grant(
        &mut self,
        core: &mut Core,
        peer: Rank,
        range: (Address, u64),
        rma: &mut dyn Rma,
        memory: &impl Memory,
    ) -> Option<Terms> {
        memory
            .home(range.0)
            .filter(|it| it.is_lasting && range.1 > 0 && !self.grants.is_exhausted())?;
        let id = self.regions.enter(core, range, rma, memory)?;
        let (region, grant) = (self.regions.get(id)?, self.grants.take()?);
        let (key, base) = region.registration.map(|it| (it.key, it.base))?;
        self.grants[grant] = Some(Grant { peer, region: id });
        Some(Terms { grant: grant.into(), key, base, offset: region.at.offset, len: region.len })
    }

    /// The id of the grant that a peer names, and its region's, if it is that peer's.
    fn grant_of(&mut self, peer: Rank, number: u64) -> Option<(Id, Id)> {
        let id = Id::try_from(number).unwrap_or(NONE);
        self.grants.get_mut(id)?.filter(|it| it.peer == peer).map(|it| (id, it.region))
    }

    fn end_grant(&mut self, (id, region): (Id, Id), rma: Option<&mut dyn Rma>) {
        self.grants[id] = None;
        self.grants.give(id);
        self.regions.leave(region, rma);
    }

    /// Takes back the leases of a peer that has died or left.
    pub fn lose(&mut self, peer: Rank) {
        for number in 0..super::GRANTS as u64 {
            self.grant_of(peer, number).into_iter().for_each(|ids| self.end_grant(ids, None));
        }
        self.is_stirred = true;
    }
}

fn whole(at: Address) -> (Address, u64) {
    (Address { offset: 0, ..at }, u64::MAX)
}

impl Core<'_> {
    /// Answers a `LEASE`, `HOLDS` or `RETURN`. There is room for a packet.
    #[inline(never)]
    pub(in crate::protocol) fn serve_lease(
        &mut self,
        peer: Rank,
        (query, operands): (&Record, &[u8]),
        rma: Option<&mut dyn Rma>,
        memory: &impl Memory,
    ) -> Result<(), Declined> {
        let operand = u64::read_from_bytes(operands).map_err(|_| Fault::Malformed)?;
        let (tag, nowhere) = (query.tag.get(), Address::default());
        let answer = match query.kind {
            LEASE => {
                let range = (query.address(), operand);
                let terms =
                    self.with_native(|native, core| native.grant(core, peer, range, rma?, memory));
                let terms = terms.flatten().unwrap_or_default();
                let record = Record::new(RESULT, nowhere, tag, size_of::<Terms>());
                return self.append(peer, Lane::Data, record, terms.as_bytes()).map(drop);
            }
            HOLDS => self.with_native(|native, core| {
                native
                    .grant_of(peer, operand)
                    .is_some_and(|ids| native.regions.holds(ids.1, core, memory))
            }),
            _ => {
                self.with_native(|native, _| {
                    native.grant_of(peer, operand).map(|ids| native.end_grant(ids, rma))
                });
                return Ok(());
            }
        };
        // This is no refusal to count: the frames that follow it will be, if they deserve to.
        let record = match answer {
            Some(true) => Record::new(RESULT, nowhere, tag, 0),
            _ => crate::protocol::query::failure(tag, Fault::NoSegment),
        };
        self.append(peer, Lane::Data, record, &[]).map(drop)
    }
}
