//! Handlers that run where a rank's core runs, and so need nothing from its program.
//!
//! A [`Handler`] in Rust runs in the rank's own process, or in an [`Engine`] that was built with it.
//! One in C, written against [`HEADER`] and compiled to eBPF, runs in a sandbox in any of them.
//!
//! ```
//! use hydrant::offload::{Call, Grants, Handler, Trap};
//!
//! struct Ticket;
//!
//! impl Handler for Ticket {
//!     const NAME: &str = "ticket";
//!
//!     fn run(call: &mut Call) -> Result<(), Trap> {
//!         let ticket = call.fetch_add(0, call.arg(0)?.into(), 1)?;
//!         call.reply(&ticket)
//!     }
//! }
//!
//! # let job = hydrant::Job::join()?;
//! let counters = job.attach::<u64>(4)?;
//! let ticket = job.offload::<Ticket>(&Grants::new().write(&counters))?;
//! assert_eq!(job.call::<u64>(0, ticket, &[3], &())?.value(), Some(0));
//! assert_eq!(job.call::<u64>(0, ticket, &[3], &())?.value(), Some(1));
//! assert!(job.call::<u64>(0, ticket, &[4], &()).is_err());
//! # Ok::<(), hydrant::Error>(())
//! ```

mod card;
mod engine;
mod grants;
mod object;
mod register;
mod reply;

pub use hydrant_core::card::{Happening, Trace, Vitals};
pub use hydrant_core::handler::{
    Call, Handler, MAX_BYTES, MAX_GRANTS, MAX_HANDLERS as MAX_OFFLOADED, Trap,
};
pub use hydrant_core::{Atomic, Number as NumberType, Verb};

pub use self::card::Card;
pub use self::engine::Engine;
pub use self::grants::Grants;
pub use self::object::MAX_OBJECT;
pub use self::register::Offloaded;
pub use self::reply::Reply;

/// The text of `hydrant_handler.h`, which `make install` also installs.
pub const HEADER: &str = include_str!("../../include/hydrant_handler.h");
