//! The core through its public interface. What takes many ranks and much time is in `hydrant-sim`.
#![cfg(not(loom))]

mod atomics;
mod codec;
#[allow(unsafe_code)]
mod endpoint;
mod frames;
mod garbage;
mod grids;
mod injector;
mod kernels;
mod lending;
mod native;
mod notices;
mod orders;
mod posts;
mod rig;
mod service;
mod strict;
mod unruly;
