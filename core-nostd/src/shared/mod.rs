//! What two processes or threads share. Between processes it has fixed widths, no pointers, and
//! all zeroes to begin with.
//!
//! Everything here is built on [`Region`] and [`Word`], which `--cfg loom` swaps for modelled
//! ones, so the models check the code that ships.

mod atomics;
mod bell;
mod bias;
mod board;
pub mod command;
pub mod direct;
#[allow(unsafe_code)]
mod endpoint;
mod gate;
mod household;
mod jams;
mod losses;
#[allow(unsafe_code)]
mod mailbox;
mod offer;
mod readings;
#[allow(unsafe_code)]
mod region;
#[allow(unsafe_code)]
mod ring;
#[allow(unsafe_code)]
mod shuttle;
mod siding;
#[cfg(target_has_atomic = "64")]
mod sighting;
mod slate;
pub(crate) mod sync;
mod tally;
mod turnstile;
mod watch;

pub use atomics::AtomicWord;
pub use bell::{Sleeper, Waker};
pub use bias::{Bias, Seat, Seats};
pub use board::{Backing, Board, Listing};
pub(crate) use endpoint::VERSION as ENDPOINT_VERSION;
pub use endpoint::{EndpointError, EndpointShape, EngineEnd, HostEnd};
pub use gate::Gate;
pub use household::{Household, Signals};
pub use jams::Jams;
pub use losses::{Loss, LossReader, Losses};
pub use mailbox::{Mailbox, MailboxShape, Outbox};
pub use offer::{Lapse, Offer};
pub use readings::{Published, Readings};
#[cfg(loom)]
pub use region::ModelMemory;
pub use region::Region;
pub use ring::{BODY_AT, Consumer, Producer, ring_bytes};
pub use shuttle::{Parcel, Shuttle};
pub use siding::Siding;
#[cfg(target_has_atomic = "64")]
pub use sighting::Sighting;
pub use slate::{Post, Slate};
pub use sync::Word;
pub use tally::{Tallies, TallyReader};
pub use turnstile::{Pass, Turnstile};
pub use watch::{Kick, Listener, Watch};

/// Words with different writers are this far apart, as processors fetch cache lines in pairs.
pub(crate) const LINE: usize = 128;
