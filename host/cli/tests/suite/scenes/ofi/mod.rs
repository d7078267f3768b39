//! What is particular to the `ofi` link: its set-up, and its native reads and writes.

pub mod native;
pub mod setup;

pub const TCP: &str = "--link ofi --ofi-provider tcp;ofi_rxm";
