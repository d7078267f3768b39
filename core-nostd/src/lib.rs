//! Hydrant's protocol, without `std`, allocation, clocks or I/O.
//!
//! A [`Core`] is one rank's side of every conversation. Whoever drives it lends it a [`Block`] of
//! storage, and passes in the time, the frames that a [`Link`] received and the rank's [`Memory`].
//!
//! | Layer | Knows |
//! |---|---|
//! | [`wire`], [`message`] | byte formats |
//! | [`collective`] | teams, reductions, and who sends what in which round |
//! | [`handler`] | what an offloaded handler can do, and the eBPF sandbox |
//! | [`Core`] | reliable delivery, Active Messages, one-sided access, Firehose and collectives |
//! | [`shared`] | the queues and flags that two processes share |
//! | [`Service`] | how a core serves a host through an endpoint |
//! | [`card`] | what a card and its agent tell each other |
//!
//! Applications use the crate `hydrant` instead.
#![no_std]
#![warn(missing_docs)]

#[cfg(any(test, loom))]
extern crate std;

#[cfg(target_endian = "big")]
compile_error!("message arguments are read in place, which needs a little-endian machine");

mod atomic;
#[allow(unsafe_code)]
mod block;
pub mod card;
pub mod collective;
mod counters;
pub mod ethernet;
mod grid;
pub mod handler;
pub mod injector;
mod limits;
pub mod link;
#[cfg(target_has_atomic = "64")]
#[allow(unsafe_code)]
pub mod mapped;
mod memory;
pub mod message;
mod neighbours;
mod outlook;
mod pinning;
mod protocol;
pub mod rma;
mod service;
pub mod shared;
mod table;
pub mod wire;

pub use atomic::{Atomic, Number, Verb};
pub use block::Block;
pub use counters::Counters;
pub use grid::{Grid, Strided};
pub use limits::{Config, ConfigError, Limits};
pub use link::{Link, Path};
pub use memory::{Address, Fault, Memory};
pub use neighbours::Neighbours;
pub use outlook::{Outlook, Running};
pub use pinning::{Chore, Pinning, Strategy};
pub use protocol::{Census, Core, Declined, Fate, Operation, Packet, Queued};
pub use service::{Polled, Service, Window};

/// A process's number in its job, from zero.
pub type Rank = u32;

/// Microseconds on a clock that never goes back. Its origin does not matter.
pub type Micros = u64;
