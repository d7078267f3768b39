//! Hydrant's protocol, without std, allocation, clocks or I/O.
#![no_std]

pub mod link;

/// A process's number in its job, from zero.
pub type Rank = u32;
