//! Hydrant's core as the firmware of a network card: no OS, no heap and no FPU.
//!
//! A card is a [`Board`], and an image is one [`image!`], which names a board and any native
//! handlers. `docs/firmware.md` says how to build one, and how to port it.
#![no_std]
#![warn(missing_docs)]
#![cfg(not(loom))]

mod agent;
mod board;
#[allow(unsafe_code)]
mod image;
mod port;
#[allow(unsafe_code)]
mod serve;
#[cfg(all(target_arch = "riscv64", target_os = "none"))]
#[allow(unsafe_code)]
mod virt;
#[allow(unsafe_code)]
mod window;

pub use board::{Board, PACKET, Stack};
pub use hydrant_core::handler::{Call, Handler, MAX_BYTES, Trap};
pub use hydrant_core::shared::Region;
pub use hydrant_core::{Micros, ethernet};
pub use image::fail;
#[doc(hidden)]
pub use image::{Native, start};
#[cfg(all(target_arch = "riscv64", target_os = "none"))]
pub use virt::Virt;
