//! What two processes share: fixed widths, no pointers, and all zeroes to begin with.
//!
//! Everything here is built on [`Region`] and [`Word`], which `--cfg loom` swaps for modelled
//! ones, so the models check the code that ships.

mod bell;
mod bias;
mod board;
pub mod command;
#[allow(unsafe_code)]
mod endpoint;
mod gate;
mod jams;
#[allow(unsafe_code)]
mod mailbox;
#[allow(unsafe_code)]
mod region;
#[allow(unsafe_code)]
mod ring;
mod slate;
pub(crate) mod sync;
mod tally;

pub use bell::{Sleeper, Waker};
pub use bias::Bias;
pub use board::{Backing, Board, Listing};
pub(crate) use endpoint::VERSION as ENDPOINT_VERSION;
pub use endpoint::{EndpointError, EndpointShape, EngineEnd, HostEnd, Published};
pub use gate::Gate;
pub use jams::Jams;
pub use mailbox::{Mailbox, MailboxShape, Outbox};
#[cfg(loom)]
pub use region::ModelMemory;
pub use region::Region;
pub use ring::{BODY_AT, Consumer, Producer, ring_bytes};
pub use slate::{Post, Slate};
pub use sync::Word;
pub use tally::{Tallies, TallyReader};

/// Words with different writers are this far apart, as processors fetch cache lines in pairs.
pub(crate) const LINE: usize = 128;
