//! What a collective is, apart from how its messages travel.
//!
//! A host describes one in a [`Descriptor`], on a team that a [`Roster`] lists, and gives it to its
//! core in an [`Order`]. The core plans it, runs it, and answers with a [`Report`].

mod choice;
mod descriptor;
pub(crate) mod desk;
mod kernel;
mod order;
pub(crate) mod plan;
mod roster;
pub(crate) mod schedule;
pub(crate) mod span;
mod stages;
mod verdict;

pub use choice::{Algorithm, Choice, Setting};
pub use descriptor::{Descriptor, Kind, Name, Reduction, Synchrony};
pub use desk::Desk;
pub use kernel::{Kernel, Operator};
pub use order::{Event, Order, Report, Ticket};
pub use roster::{Members, Roster};
pub use verdict::{Dispute, Signature, Verdict};

/// SplitMix64's step.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Folds `value` into a hash that every rank computes alike (the finaliser of SplitMix64).
#[inline]
pub const fn mix(hash: u64, value: u64) -> u64 {
    let mut x = (hash.rotate_left(23) ^ value).wrapping_add(GOLDEN);
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
