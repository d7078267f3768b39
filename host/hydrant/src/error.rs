//! What can go wrong.

use std::fmt;

use hydrant_boot::BootError;
use hydrant_core::{ConfigError, Fault};
use hydrant_offload::SystemError;
use hydrant_offload::link::LinkError;

use crate::{MAX_ARGS, MAX_MEDIUM, Rank};

/// The result of a call into a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A call failed. Unless [`Cause`] says otherwise, it changed nothing and the job can go on.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

impl Error {
    /// What went wrong, to match on.
    pub fn cause(&self) -> &Cause {
        &self.0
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
    #[error("there is no rank {rank}: the job has ranks 0 to {}", ranks - 1)]
    UnknownRank { rank: Rank, ranks: u32 },
    #[error("there is no segment {segment}")]
    UnknownSegment { segment: u8 },
    #[error(
        "{len} bytes at offset {offset} are outside segment {segment} of rank {rank}, which has {size} bytes"
    )]
    OutOfBounds { rank: Rank, segment: u8, offset: i64, len: u64, size: u64 },
    #[error("an atomic operation needs an offset that is a multiple of 8, not {offset}")]
    Misaligned { offset: i64 },
    #[error(
        "a copy needs one end on the calling rank, and this one goes from rank {from} to rank {to}"
    )]
    ThirdParty { from: Rank, to: Rank },
    #[error("a Long reply goes to rank {source_rank}, so its payload cannot go to rank {rank}")]
    WrongRank { rank: Rank, source_rank: Rank },
    #[error("there is no {class} handler {index}")]
    UnknownHandler { class: &'static str, index: u32 },
    #[error("a message has up to {MAX_ARGS} arguments, not {count}")]
    TooManyArgs { count: usize },
    #[error(
        "a payload of {len} bytes is too large: a Medium or a Long reply holds up to {MAX_MEDIUM}"
    )]
    PayloadTooLarge { len: usize },
    #[error(
        "the job's segments would take {wanted} bytes, and {limiter} has {limit} bytes of memory"
    )]
    OutOfMemory { wanted: u128, limit: u64, limiter: &'static str },
    #[error("there can be no more than {most} {what}")]
    Limit { what: &'static str, most: usize },
    /// A core refused an operation. Others of the same scope, or its other parts, may have been done.
    #[error("an operation was refused: {0}")]
    Refused(String),
    /// Ranks made different collective calls, or one has left.
    #[error("{0}")]
    Collective(String),
    /// A setting is wrong, or the system refused something.
    #[error("{0}")]
    Setup(String),
}

impl From<Cause> for Error {
    #[cold]
    #[inline(never)]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

// These are functions rather than `From`s, which would make the lower crates' types public.

#[cold]
pub(crate) fn refused(fault: Fault) -> Error {
    Cause::Refused(fault.to_string()).into()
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
impl SetupError for String {}
