//! What a core has queued, and whom it is waiting for.

use zerocopy::{FromBytes, Immutable, IntoBytes, TryFromBytes};

use crate::collective::Kind;
use crate::{Micros, Rank};

/// A core's state at one moment, for somebody who looks on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Outlook {
    /// The time that its engine's thread or its card has spent in turns that found work.
    pub busy: Micros,
    /// Packets and transfers that are queued or unacknowledged, and fetches that await a result.
    pub outbound: u32,
    /// Packets of messages that its host has yet to take.
    pub inbound: u32,
    /// Collectives under way.
    pub collectives: u32,
    /// How many peers owe it an acknowledgement or a result, and the lowest of them.
    pub(crate) debtors: u32,
    pub(crate) first_debtors: [Rank; 8],
    pub(crate) running: Running,
}

/// One of the collectives under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Running {
    pub(crate) kind: u32,
    /// Its number among its team's, from zero.
    pub sequence: u32,
    /// The size of that team. Zero stands for no collective.
    pub members: u32,
    /// One more than the rank whose step or grant it needs next, or zero.
    pub(crate) needs: u32,
}

impl Outlook {
    /// The lowest peers that owe an acknowledgement or a result, and how many more there are.
    pub fn debtors(&self) -> (&[Rank], u32) {
        let named = self.first_debtors.len().min(self.debtors as usize);
        (&self.first_debtors[..named], self.debtors - named as u32)
    }

    /// A collective under way, if there is any.
    pub fn running(&self) -> Option<Running> {
        (self.running.members > 0).then_some(self.running)
    }
}

impl Running {
    /// It is `None` only if the words were damaged.
    pub fn kind(&self) -> Option<Kind> {
        Kind::try_read_from_bytes(&[self.kind as u8]).ok()
    }

    /// The rank whose step or grant it needs next.
    pub fn needs(&self) -> Option<Rank> {
        self.needs.checked_sub(1)
    }
}
