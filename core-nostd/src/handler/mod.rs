//! Handlers that run where the core runs: native ones, and eBPF programs in a sandbox.
//!
//! Either kind is given a [`Call`], and can do nothing but what that allows.

pub mod bpf;
mod call;
pub(crate) mod sandbox;

use core::ops::Range;

pub use call::Call;
pub(crate) use call::Ending;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::collective::mix;
use crate::{Address, Fault};

/// The most offloaded handlers of a rank.
pub const MAX_HANDLERS: usize = 64;
/// The most segments that one is granted.
pub const MAX_GRANTS: usize = 4;
/// The most bytes in a call's payload, and in its reply.
pub const MAX_BYTES: usize = 8192;
/// The largest budget. The core does nothing else while a handler runs, and this is some tens of
/// milliseconds.
pub const MAX_BUDGET: u32 = 10_000_000;
/// What goes in front of a reply at its caller: its length, and 1 if the call was passed on.
pub const REPLY_HEAD: usize = 2 * size_of::<u32>();

/// A handler in Rust, which needs neither `std` nor a heap.
///
/// It keeps its state in the segments that it is granted, so it behaves alike in every placement.
/// Calls to one rank run one at a time, and should be brief: the core does nothing else meanwhile.
pub trait Handler {
    /// What an engine finds it by. No two handlers of an engine have the same.
    const NAME: &'static str;

    /// Serves one call. An error fails it at its caller, and undoes nothing.
    fn run(call: &mut Call) -> Result<(), Trap>;
}

/// Why a handler stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum Trap {
    #[error("it reached for something that it was not granted")]
    Access,
    #[error("it ran out of its budget")]
    Budget,
    #[error("it answered twice, or with more bytes than its caller had room for")]
    Reply,
    #[error("it refused the call, or panicked")]
    Refused,
}

impl From<Trap> for Fault {
    fn from(trap: Trap) -> Self {
        match trap {
            Trap::Access => Self::HandlerAccess,
            Trap::Budget => Self::HandlerBudget,
            Trap::Reply => Self::HandlerReply,
            Trap::Refused => Self::HandlerRefused,
        }
    }
}

impl Fault {
    /// The trap that it stands for, if any.
    pub fn trap(self) -> Option<Trap> {
        [Trap::Access, Trap::Budget, Trap::Reply, Trap::Refused]
            .into_iter()
            .find(|&trap| Self::from(trap) == self)
    }
}

/// A [`Handler`] as a value.
#[derive(Clone, Copy, Debug)]
pub struct Native {
    /// A hash of its name.
    pub id: u64,
    /// Its code.
    pub run: fn(&mut Call) -> Result<(), Trap>,
}

impl Native {
    /// `H`, with nothing around it to catch a panic.
    pub const fn of<H: Handler>() -> Self {
        let (name, mut id, mut index) = (H::NAME.as_bytes(), 0, 0);
        while index < name.len() {
            (id, index) = (mix(id, name[index] as u64), index + 1);
        }
        Self { id, run: H::run }
    }
}

/// Part of a segment that a handler may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Grant {
    start: [u64; 2],
    len: u64,
    is_writable: u64,
}

impl Grant {
    /// `len` bytes from `start`.
    pub fn new(start: Address, len: u64, is_writable: bool) -> Self {
        Self { start: start.to_words(), len, is_writable: is_writable.into() }
    }
}

/// Which code a handler is, and what it may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Licence {
    /// A [`Native::id`], unless there are `instructions`.
    pub native: u64,
    /// Where in the workspace a program is: its instructions, and then its constants.
    pub image: u64,
    /// How many instructions it has.
    pub instructions: u32,
    /// The one that it starts at.
    pub entry: u32,
    /// The bytes of its constants.
    pub constants: u32,
    /// The most instructions, or for a native handler accesses, in one call.
    pub budget: u32,
    /// The first notification that it may set, and the one after the last.
    pub notices: [u32; 2],
    /// One more than the number of the request handler that it may pass a call on to, or zero.
    pub host: u64,
    /// Its segments. Those that it lacks are empty.
    pub grants: [Grant; MAX_GRANTS],
}

impl Licence {
    fn notices(&self) -> Range<u32> {
        self.notices[0]..self.notices[1]
    }

    pub(crate) fn host(&self) -> Option<u8> {
        u8::try_from(self.host.checked_sub(1)?).ok()
    }
}
