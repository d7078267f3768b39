//! How ranks and engines find each other.
//!
//! Each member makes what it owns and hands out a card; then opens what the others' cards name;
//! then waits until all have done so, since a card is good only while its owner lives.

mod card;
mod engine;
mod ethernet;
mod image;
mod links;
mod member;
mod ofi;
mod probe;
mod rank;

use hydrant_boot::Bootstrap;
use hydrant_offload::Layout;

pub(crate) use self::engine::serve_engine;
pub(crate) use self::rank::join;

fn layout(boot: &Bootstrap) -> Layout {
    Layout { payload: boot.plan().settings().max_medium }
}
