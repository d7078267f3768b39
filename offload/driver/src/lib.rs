//! What drives Hydrant's core under Linux: links, shared memory, sleeping, and the engine's loop.
//!
//! It holds no protocol logic. Applications use the crate `hydrant` instead.

#[allow(unsafe_code)]
mod arena;
mod backoff;
mod bell;
mod capacity;
pub mod card;
mod clock;
mod engine;
mod error;
mod inline;
pub mod link;
#[allow(unsafe_code)]
mod lock;
#[allow(unsafe_code)]
mod machine;
#[allow(unsafe_code)]
mod mapping;
#[allow(unsafe_code)]
mod neighbours;
mod network;
mod obituary;
#[allow(unsafe_code)]
pub mod panel;
#[allow(unsafe_code)]
mod pinner;
#[allow(unsafe_code)]
mod steps;
mod storage;
#[allow(unsafe_code)]
mod threads;
pub mod visit;
#[allow(unsafe_code)]
mod window;

pub use arena::{
    Arena, BoardView, Layout, NOTICES, OwnEnds, POSTBOX, SEGMENT_ALIGN, STAGING, TAGS, WORKSPACE,
};
pub use backoff::{Backoff, Manner};
pub use bell::{Bell, BellHandle, BellPull, Kicker};
pub use capacity::{Capacity, allow_descriptors};
pub use engine::{Engine, Guest};
pub use error::SystemError;
pub use hydrant_core::mapped::{Extent, raw};
pub use hydrant_core::shared::{Kick, Listener, Loss};
pub use inline::Inline;
pub use lock::{Guard, Lock, LockError};
pub use machine::{Extents, discard};
pub use mapping::{Handle, Mapping};
pub use neighbours::{Neighbour, Neighbourhood};
pub use network::{Network, Port};
pub use obituary::{Obituary, Subscriber};
pub use pinner::{Mlock, Pinner, is_mapped};
pub use rustix::param::page_size;
pub use steps::{Porch, Steps};
pub use storage::{Source, Storage};
pub use threads::{
    kernel_thread_id, pin_to_share, sleep_on_word, spawn_deaf, thread_id, wake_word,
};
pub use window::allow_engine;
