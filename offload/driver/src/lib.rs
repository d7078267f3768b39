//! What drives Hydrant's core under Linux: links, shared memory, sleeping, and the engine's loop.
//!
//! It holds no protocol logic. Applications use the crate `hydrant` instead.

#[allow(unsafe_code)]
mod arena;
mod bell;
mod capacity;
mod clock;
mod engine;
mod error;
mod idle;
mod inline;
pub mod link;
#[allow(unsafe_code)]
mod mapping;
#[allow(unsafe_code)]
mod memory;
mod network;
mod shm;

pub use arena::{Arena, ENDPOINT, FIRST_SEGMENT, OwnEnds, SEGMENT_ALIGN};
pub use bell::{Bell, BellHandle, BellPull};
pub use capacity::{Capacity, allow_descriptors};
pub use engine::{Engine, Guest};
pub use error::SystemError;
pub use idle::{Idle, Manner, Watch};
pub use inline::Inline;
pub use mapping::{Handle, Mapping};
pub use memory::{Extent, Extents};
pub use network::{Network, Port};
pub use shm::{Neighbour, Neighbourhood};
