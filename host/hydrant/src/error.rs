//! What can go wrong.

use std::fmt;

use hydrant_boot::BootError;
use hydrant_core::collective::Verdict;
use hydrant_core::{ConfigError, Fate, Fault};
use hydrant_offload::link::LinkError;
use hydrant_offload::{LockError, SystemError};

use crate::offload::Trap;
use crate::{MAX_ARGS, NOTICE_SLOTS, Rank};

/// The result of a call into a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A call failed. Unless [`Cause`] says otherwise, it changed nothing and the job can go on.
#[derive(Clone)]
pub struct Error(Held);

/// The causes that a correct program meets in its loops cost no allocation.
#[derive(Clone)]
enum Held {
    Plain(&'static Cause),
    Detailed(Box<Cause>),
}

impl Error {
    pub(crate) const TIMEOUT: Self = Self(Held::Plain(&Cause::Timeout));
    pub(crate) const DECLINED: Self = Self(Held::Plain(&Cause::Declined));
    pub(crate) const QUEUE_FULL: Self = Self(Held::Plain(&Cause::QueueFull));

    /// What went wrong, to match on.
    pub fn cause(&self) -> &Cause {
        match &self.0 {
            Held::Plain(cause) => cause,
            Held::Detailed(cause) => cause,
        }
    }

    /// The rank whose death or leaving is the cause, if that is.
    pub fn lost_rank(&self) -> Option<Rank> {
        match *self.cause() {
            Cause::Dead { rank } | Cause::Left { rank } => Some(rank),
            _ => None,
        }
    }

    /// A wait for room that runs out of time has done nothing, unless part of the call is `begun`.
    pub(crate) fn while_waiting_for_room(self, begun: bool) -> Self {
        if self == Self::TIMEOUT && !begun { Self::DECLINED } else { self }
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.cause() == other.cause()
    }
}

impl Eq for Error {}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause().fmt(f)
    }
}

/// The same as `Display`, since this is what a user reads when `main` returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The kinds of [`Error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum Cause {
    /// See [`within`](crate::within) for what has then happened.
    #[error("the time ran out")]
    Timeout,
    #[error("there was no room in the time allowed, so nothing was done")]
    Declined,
    #[error("the queue is full until it is waited for")]
    QueueFull,
    #[error("there is no rank {rank}: the job has ranks 0 to {}", ranks - 1)]
    UnknownRank { rank: Rank, ranks: u32 },
    /// Across a network it is the target that finds this out, so it comes with the completion.
    /// Other operations of the same group may have been done.
    #[error("the segment does not exist, or has been deleted")]
    UnknownSegment,
    #[error("this rank already has a segment {id}")]
    SegmentTaken { id: u8 },
    #[error(
        "{len} bytes at offset {offset} are outside segment {segment} of rank {rank}, which has {size} bytes"
    )]
    OutOfBounds { rank: Rank, segment: u8, offset: i64, len: u64, size: u64 },
    #[error("there is no element {index} in a view of {len}")]
    OutOfView { index: usize, len: usize },
    #[error("the address of an atomic operation is not a multiple of its size")]
    Misaligned,
    #[error("there are no bitwise operations on floats")]
    BitwiseFloat,
    #[error(
        "a copy needs one end on the calling rank, and this one goes from rank {from} to rank {to}"
    )]
    ThirdParty { from: Rank, to: Rank },
    /// Strides, counts or lists that do not describe a transfer.
    #[error("{0}")]
    Shape(&'static str),
    #[error(
        "a notification needs a slot below {NOTICE_SLOTS} and a value other than 0, not slot {slot} and value {value}"
    )]
    BadNotice { slot: u32, value: u32 },
    #[error("slots {start}..{end} are not some of the {NOTICE_SLOTS} that there are")]
    BadSlots { start: u32, end: u32 },
    #[error("this Long goes to rank {source_rank}, so its payload cannot go to rank {rank}")]
    WrongRank { rank: Rank, source_rank: Rank },
    #[error("there is no {class} handler {index}")]
    UnknownHandler { class: &'static str, index: u32 },
    #[error("a message has up to {MAX_ARGS} arguments, not {count}")]
    TooManyArgs { count: usize },
    #[error("the message was prepared for {prepared} arguments, not {count}")]
    OtherArgs { prepared: usize, count: usize },
    #[error("a payload of {len} bytes is too large: there is room for {most}")]
    PayloadTooLarge { len: usize, most: usize },
    #[error("the segments would take {wanted} bytes, and {limiter} has {limit} bytes of memory")]
    OutOfMemory { wanted: u128, limit: u64, limiter: &'static str },
    #[error("there can be no more than {most} {what}")]
    Limit { what: &'static str, most: usize },
    #[error("a handler may only reply, and a thread with a draft open may only finish it")]
    InHandler,
    /// Every later call fails too.
    #[error("a handler has panicked, or a draft has outlived a scope, so the job cannot go on")]
    Poisoned,
    /// A core refused an operation. Others of the same group, or its other parts, may have been done.
    #[error("an operation was refused: {0}")]
    Refused(String),
    /// What it had written stays so. Its rank and its engine go on.
    #[error("an offloaded handler failed: {0}")]
    Trapped(Trap),
    /// An offloaded handler could not be registered, here or on another rank.
    #[error("{0}")]
    Unloadable(String),
    /// Parts of the operation may have been done.
    #[error(
        "memory could not be pinned: it is not mapped, or `ulimit -l` at its rank is below `--pin-budget`"
    )]
    PinFailed,
    /// The job has finished all the same.
    #[error("{count} Longs were dropped here, because their memory had been deleted or unmapped")]
    LongsDropped { count: u64 },
    /// A collective's buffers, counts or options do not fit it or its team.
    #[error("{0}")]
    Arguments(String),
    /// The barrier is over all the same, and the team can go on.
    #[error("the members of a barrier gave it different names")]
    BarrierMismatch,
    /// Ranks made different collective calls, or one has left. A team is then broken for good.
    #[error("{0}")]
    Collective(String),
    /// What was under way to or from that rank may have been done in part.
    #[error("rank {rank} has died")]
    Dead { rank: Rank },
    /// See [`Job::leave`](crate::Job::leave).
    #[error("rank {rank} has left the job")]
    Left { rank: Rank },
    /// A setting is wrong, or the system refused something.
    #[error("{0}")]
    Setup(String),
}

impl From<Cause> for Error {
    #[cold]
    #[inline(never)]
    fn from(cause: Cause) -> Self {
        Self(Held::Detailed(Box::new(cause)))
    }
}

// These are functions rather than `From`s, which would make the lower crates' types public.

#[cold]
pub(crate) fn refused(fault: Fault) -> Error {
    if let Some(trap) = fault.trap() {
        return Error(Held::Plain(match trap {
            Trap::Access => &Cause::Trapped(Trap::Access),
            Trap::Budget => &Cause::Trapped(Trap::Budget),
            Trap::Reply => &Cause::Trapped(Trap::Reply),
            _ => &Cause::Trapped(Trap::Refused),
        }));
    }
    match fault {
        Fault::NoSegment => Cause::UnknownSegment,
        Fault::Misaligned => Cause::Misaligned,
        Fault::Unpinnable => Cause::PinFailed,
        _ => Cause::Refused(fault.to_string()),
    }
    .into()
}

#[cold]
pub(crate) fn lost(rank: Rank, fate: Fate) -> Error {
    match fate {
        Fate::Dead => Cause::Dead { rank },
        Fate::Left => Cause::Left { rank },
    }
    .into()
}

#[cold]
pub(crate) fn broken(verdict: Verdict) -> Error {
    match verdict.loss() {
        Some((rank, fate)) => lost(rank, fate),
        None => Cause::Collective(verdict.to_string()).into(),
    }
}

#[cold]
pub(crate) fn locked_out(error: LockError) -> Error {
    Error(Held::Plain(match error {
        LockError::Reentered => &Cause::InHandler,
        LockError::Poisoned => &Cause::Poisoned,
    }))
}

pub(crate) fn from_boot(error: BootError) -> Error {
    match error {
        BootError::Mismatch { .. } | BootError::Gone { .. } => Cause::Collective(error.to_string()),
        _ => Cause::Setup(error.to_string()),
    }
    .into()
}

pub(crate) fn setup(error: impl SetupError) -> Error {
    Cause::Setup(error.to_string()).into()
}

pub(crate) trait SetupError: fmt::Display {}
impl SetupError for SystemError {}
impl SetupError for LinkError {}
impl SetupError for ConfigError {}
impl SetupError for postcard::Error {}
impl SetupError for std::io::Error {}
impl SetupError for String {}
impl SetupError for &str {}
