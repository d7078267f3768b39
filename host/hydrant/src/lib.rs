//! Active Messages and one-sided communication for PGAS runtimes.
//!
//! A job is one program, run as several processes called ranks:
//! `hydrant run -n 4 -- ./program`. Started without a launcher, it is a job of one rank.
//!
//! ```
//! use hydrant::Job;
//!
//! let job = Job::join()?;
//! let next = (job.rank() + 1) % job.ranks();
//!
//! // Every rank gives the others 16 numbers to read and write.
//! let numbers = job.attach::<u64>(16)?;
//! job.put(numbers.at(next, 0), &[1, 2, 3])?;
//! job.barrier();
//! assert_eq!(numbers.local()[2].get(), 3);
//!
//! // A handler runs at the rank that a message is sent to.
//! let mine = numbers.clone();
//! let store = job.on_request(move |request| mine.local()[15].set(request.args()[0].into()))?;
//! job.request_short(next, store, &[42])?;
//! job.wait_until(|| numbers.local()[15].get() == 42);
//!
//! job.finish()?;
//! # Ok::<(), hydrant::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | share memory | [`Job::attach`], [`Segment`], [`GlobalPtr`] |
//! | move data, and wait for it | [`Job::put`], [`Job::get`], [`Job::write`], [`Job::read`], [`Job::copy`] |
//! | move data meanwhile | [`Job::scope`] for borrowed buffers; [`Job::start_put`] and [`Job::start_get`] for owned ones |
//! | update a word | [`Job::fetch_add`], [`Job::compare_swap`] |
//! | run code at another rank | [`Job::on_request`], [`Job::request_short`], [`Request`] |
//! | wait | [`Job::barrier`], [`Job::wait_until`], [`Job::poll`] |
//!
//! # Order
//!
//! Every message and operation takes effect once, in no promised order. A put that has finished
//! is visible to anybody who is told so afterwards, by a message, a barrier or another put.
//!
//! # Progress
//!
//! Handlers run inside their rank's calls into the job that wait, and in [`Job::poll`]. With the
//! `inline` placement, so does everything else that crosses a network: a put to a rank finishes
//! only while that rank polls or waits, so spin with [`Job::wait_until`], not a bare loop; and the end of a burst of small sends may stay in a
//! batch until the next poll or wait. With `engine`, or on shared memory, puts, gets and atomics
//! need nothing from their target.
#![warn(missing_docs)]

#[allow(unsafe_code)]
mod access;
mod attach;
#[allow(unsafe_code)]
mod cell;
mod directory;
mod error;
mod handler;
mod job;
mod messages;
mod pointer;
mod runtime;
#[allow(unsafe_code)]
mod scope;
#[allow(unsafe_code)]
mod segment;
mod startup;
#[allow(unsafe_code)]
mod transfer;

pub use cell::SharedCell;
pub use error::{Cause, Error, Result};
pub use handler::{Message, ReplyHandler, Request, RequestHandler};
pub use hydrant_core::{Counters, Rank};
pub use job::Job;
pub use pointer::GlobalPtr;
pub use scope::Scope;
pub use segment::Segment;
#[doc(hidden)]
pub use startup::serve_engine;
pub use transfer::Transfer;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The most arguments of a message.
pub const MAX_ARGS: usize = hydrant_core::message::MAX_ARGS;
/// The most bytes in the payload of a Medium, or of a Long reply. A Long request has no limit.
pub const MAX_MEDIUM: usize = hydrant_core::message::MAX_PAYLOAD;
/// The most segments that a job attaches.
pub const MAX_SEGMENTS: usize = 255;
/// The most request handlers, and the most reply handlers, that a job registers.
pub const MAX_HANDLERS: usize = 256;
/// The most [`Transfer`]s and [`Scope`]s that a rank has open at once.
pub const MAX_OPEN: usize = 65_536;

/// A type that can cross the network: it has no padding, and any bytes are a value of it.
///
/// Numbers, arrays of them and [`GlobalPtr`]s are plain. For a struct of your own, derive `Copy`,
/// and `FromBytes`, `IntoBytes` and `Immutable` from the `zerocopy` crate, version 0.8.
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static> Plain for T {}
