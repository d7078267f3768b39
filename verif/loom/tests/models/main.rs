//! The loom models. The first paragraph of each one's comment is its property, which `run` prints.
//!
//! Besides what a model asserts, loom fails it for a race on any byte of a record, for a deadlock,
//! and for a wait that never ends.
#![cfg(loom)]

mod atomics;
mod bell;
mod bias;
mod board;
mod card;
mod direct;
mod endings;
mod endpoint;
mod firehose;
mod gate;
mod household;
mod jams;
#[allow(unsafe_code)]
mod losses;
mod mailbox;
mod offer;
mod ring;
mod service;
mod turnstile;
