//! The core through its public interface. What takes many ranks and much time is in `hydrant-sim`.
#![cfg(not(loom))]

mod codec;
#[allow(unsafe_code)]
mod endpoint;
mod frames;
mod garbage;
mod injector;
mod posts;
mod rig;
mod service;
