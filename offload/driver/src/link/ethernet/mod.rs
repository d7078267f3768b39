//! Frames as UDP packets on a real DPDK port.

use std::time::Duration;

use hydrant_core::{Link, Path, Rank};

/// One station's link.
pub enum EthernetLink {}

impl EthernetLink {
    /// What this link can do.
    pub fn path(&self) -> Path {
        match *self {}
    }

    /// How long its owner may sleep, since nothing wakes it for a frame.
    pub fn longest_sleep(&mut self) -> Duration {
        match *self {}
    }
}

impl Link for EthernetLink {
    fn stage(&mut self, _: Rank, _: usize) -> &mut [u8] {
        match *self {}
    }

    fn flush(&mut self) {}

    fn receive(&mut self, _: impl FnMut(&[u8])) -> usize {
        match *self {}
    }
}
