//! What members and the hub say to each other.

use std::io;

use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

use crate::trace::{BATCH, MARK_BYTES, Mark};
use crate::{Hosts, MAX_RANKS, Plan, Role, Settings, Tuning};

/// Changes whenever the encoding of anything in this file does, [`Settings`] included.
pub(crate) const VERSION: u32 = 7;

/// What every process of a job must have been built as.
pub(crate) fn release() -> String {
    let (version, frames) = (env!("CARGO_PKG_VERSION"), hydrant_core::wire::VERSION);
    format!("{version} (frames of version {frames}, at most {MAX_RANKS} ranks)")
}

/// The most bytes that one member gives to one exchange.
pub const MAX_CONTRIBUTION: usize = 64 * 1024;
pub(crate) const MAX_LABEL: usize = 256;

/// Room for tags and lengths.
const OVERHEAD: usize = 16;
pub(crate) const MAX_REQUEST: usize = MAX_CONTRIBUTION + MAX_LABEL + OVERHEAD;
/// A contribution from every rank, and from an engine for each.
pub(crate) const MAX_REPLY: usize = 2 * MAX_RANKS as usize * (MAX_CONTRIBUTION + OVERHEAD);
// A welcome carries a tuning table, and little else.
const _: () = assert!(2 * Tuning::MAX_BYTES <= MAX_REPLY);

/// Who takes part in an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// Every rank.
    Ranks,
    /// Every rank and every engine.
    Members,
    /// Every rank that has not died or left. Those give no bytes, and the others' labels may differ.
    Survivors,
}

/// One member's part in an exchange.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub scope: Scope,
    pub label: String,
    pub bytes: Vec<u8>,
}

/// From a member to the hub.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Begin(Offer),
    Leave,
    /// As `Leave`, while other ranks may go on and have to be told.
    Depart,
    /// As `Leave`, and the job is to end when this member exits.
    End,
}

/// From the hub to a member: one for its knock, and one for each offer.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Welcome { release: String, member: u32, hosts: Hosts, settings: Box<Settings>, facts: Facts },
    AlreadyJoined,
    Gathered(Vec<Vec<u8>>),
    Mismatch([(Role, String); 2]),
    Gone(Role, String),
}

/// The most bytes of a [`Call`] or of [`News`].
pub(crate) const MAX_CALL: usize = BATCH * MARK_BYTES + OVERHEAD;

/// What a rank can ask on its [`Hotline`](crate::Hotline).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Call {
    /// Kill this rank.
    Kill(u32),
    /// Say when `size` ranks have made this call with this id, none of which has been lost since.
    Meet { id: u64, size: u32, is_able: bool },
    /// Add these to the timeline.
    Trace(Vec<Mark>),
    /// Say when the calls before this one have been dealt with. A member may ask once.
    Echo,
}

/// What a member hears there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum News {
    /// A rank has died or left. It is said again if the process that ran its core is lost later.
    Lost { rank: u32, has_left: bool, core_is_gone: bool },
    /// A meeting is full.
    Met { id: u64, all_are_able: bool },
    /// The answer to [`Call::Echo`].
    Echo,
}

/// From the hub, on a hotline.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    News(News),
    /// Kill yourself.
    Die,
    /// The job is over.
    Exit(u8),
}

/// What is settled once for a whole job. It has no `Debug` output, as the key is a secret.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub key: u64,
    pub name: u64,
    pub crowded: bool,
    /// The hub cannot see all the members, so `crowded` has to be worked out among them.
    pub needs_survey: bool,
}

impl Facts {
    /// Must be called before any pinning, which hides the other cores.
    pub fn new(plan: &Plan) -> io::Result<Self> {
        // This counts the affinity mask and the cgroup's quota.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            needs_survey: false,
            key: random()?,
            name: random()?,
            crowded: plan.cores(0..plan.members()) as usize > cores,
        })
    }
}

fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    // Reads this short are never cut short.
    rustix::io::retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty()))?;
    Ok(u64::from_ne_bytes(bytes))
}
