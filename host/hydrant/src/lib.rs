//! Active Messages, one-sided communication and collectives for PGAS runtimes.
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
//! job.barrier()?;
//! assert_eq!(numbers.local()[2].get(), 3);
//!
//! // A handler runs at the rank that a message is sent to.
//! let mine = numbers.clone();
//! let store = job.on_request(move |request| mine.local()[15].set(request.args()[0].into()))?;
//! job.request_short(next, store, &[42])?;
//! job.wait_until(|| numbers.local()[15].get() == 42)?;
//!
//! job.finish()?;
//! # Ok::<(), hydrant::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | share memory | [`Job::attach`] on all ranks, or [`Job::create`] and [`Job::bind`] on one; [`Segment`], [`GlobalPtr`] |
//! | move data, and wait for it | [`Job::put`], [`Job::get`], [`Job::write`], [`Job::read`], [`Job::copy`] |
//! | move data meanwhile | a [`Group`] from [`Job::scope`], [`Job::group`] or [`Job::queue`]; [`Job::start_put`] and [`Job::start_get`] for owned buffers |
//! | reach single elements in a tight loop | [`Group::view`] |
//! | move scattered data | [`Group::put_strided`], [`Group::put_indexed`], [`Group::put_vector`] and their gets |
//! | update a word | [`Job::fetch`], [`Job::update`], [`Op`] |
//! | say that data has arrived | [`Group::put_notify`], [`Job::wait_notice`] |
//! | run code at another rank | [`Job::on_request`], [`Job::request_short`], [`Request`], [`Draft`] |
//! | run code there while its program is away | [`offload`], [`Job::call`] |
//! | share more memory than may be pinned | [`SegmentOptions::paged`], [`Job::expose`], [`Job::expose_everything`] |
//! | send to a rank that sleeps | [`Job::send`], [`Job::receive`] |
//! | work together | a [`Team`] from [`Job::world`]; [`Collective`], [`Team::run`], [`Group::collective`] |
//! | wait | [`Event`], [`Job::barrier`], [`Job::wait_until`], [`Job::poll`] |
//! | outlive other ranks | [`Job::dead`], [`Job::survivors`], [`Job::regroup`], [`Job::team`], [`Job::leave`] |
//! | not wait for ever | [`within`], [`immediate`] |
//!
//! # Order
//!
//! Every message and operation takes effect once, in no promised order, except that a notification
//! follows the writes before it. A put that has finished is visible to anybody who is told so
//! afterwards, by a message, a barrier or another put.
//!
//! # Progress
//!
//! Handlers run inside their rank's calls that wait, and in [`Job::poll`]. One-sided operations
//! need nothing from their target's program, except with the `inline` placement: there, one that
//! crosses a network or reaches bound memory finishes only while its target polls or waits, and the
//! end of a burst of small sends may stay in a batch until the sender's next poll or wait.
//! A collective needs nothing from a rank once that has started it, with the same exception, and
//! but for the calls to a reduction of the user's own.
//!
//! # Threads
//!
//! A [`Job`] can be shared by any number of threads. Handlers run one at a time, on whichever polls.
#![warn(missing_docs)]

#[allow(unsafe_code)]
mod access;
#[allow(unsafe_code)]
mod cell;
mod collective;
mod directory;
mod draft;
mod error;
mod event;
mod failure;
mod finish;
mod group;
pub mod guest;
mod handler;
mod helper;
mod household;
mod job;
mod launcher;
#[allow(unsafe_code)]
mod ledger;
mod messages;
mod notices;
mod number;
pub mod offload;
#[allow(unsafe_code)]
mod paged;
mod passive;
mod patience;
mod pointer;
mod runtime;
mod segment;
mod startup;
mod wait;
mod witness;

pub use access::{Dim, Payload, Transfer, View};
pub use cell::SharedCell;
pub use collective::{Collective, InPlace, Reduction, Source, Target, Team};
pub use draft::Draft;
pub use error::{Cause, Error, Result};
pub use event::Event;
pub use group::Group;
pub use handler::{Message, MessageKind, ReplyHandler, Request, RequestHandler};
pub use hydrant_core::collective::{Algorithm, Operator, Synchrony};
pub use hydrant_core::{Counters, Rank};
pub use job::Job;
pub use notices::Notice;
pub use number::{Number, Op};
pub use paged::{AddressSpace, Exposed};
pub use passive::{Received, Sending};
pub use patience::{immediate, within};
pub use pointer::GlobalPtr;
pub use segment::{Segment, SegmentOptions};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The most arguments of a message.
pub const MAX_ARGS: usize = hydrant_core::message::MAX_ARGS;
/// The bytes that a Medium, or a Long reply, holds in every job. See [`Job::max_medium`].
pub const MAX_MEDIUM: usize = 8192;
/// The most segments that a rank has at once. Their ids are below this.
pub const MAX_SEGMENTS: usize = 255;
/// The most request handlers, and the most reply handlers, that a job registers.
pub const MAX_HANDLERS: usize = 256;
/// How many [`Group`]s and [`Transfer`]s a rank is sure to be able to have open at once.
pub const MAX_OPEN: usize = 65_536;
/// The most teams that a rank is in at once, the world among them.
pub const MAX_TEAMS: usize = hydrant_core::Limits::HOST.teams as usize;
/// The most collectives that a rank has under way. One more waits for room, and so may a large
/// reduction past 1,024, or past 32 if its chunks or its elements are very large.
///
/// A card has room for fewer, as [`Job::max_collectives`] says.
pub const MAX_COLLECTIVES: usize = hydrant_core::Limits::HOST.collectives as usize;
/// How many notification slots each rank has.
pub const NOTICE_SLOTS: u32 = 1 << 25;
/// The most bytes in a passive message.
pub const MAX_PASSIVE: usize = 65_536;

/// A type that can cross the network: it has no padding, and any bytes are a value of it.
///
/// Numbers, arrays of them and [`GlobalPtr`]s are plain. For a struct of your own, derive `Copy`,
/// and `FromBytes`, `IntoBytes` and `Immutable` from the `zerocopy` crate, version 0.8.
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static> Plain for T {}
