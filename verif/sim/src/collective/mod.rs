//! A small model of the hosts that run collectives, and the checks of what those promise.

mod arena;
mod arithmetic;
mod call;
mod delays;
mod draw;
mod meetings;
mod member;
mod neighbourhood;
mod reference;
mod seat;

pub(crate) use arena::Arena;
pub use call::{Call, Script, Team};
pub use delays::network_delays;
pub(crate) use meetings::Meetings;
pub use meetings::{Ending, Endings};
pub(crate) use member::Member;
pub use neighbourhood::Sharing;
pub(crate) use neighbourhood::{Neighbour, Neighbourhood};

const SOURCE: usize = 0;
const TARGET: usize = 1;
