//! Checks of the structures that Hydrant's processes share, run on the code that ships, and a way
//! to check handlers and scenarios of your own.
//!
//! With `--cfg loom`, a `Scenario` runs your hosts and native handlers against the real service of
//! an engine, under every schedule within its bounds. `examples/account.rs` is one to copy.
//! `cargo doc` shows that API if both `RUSTFLAGS` and `RUSTDOCFLAGS` have the flag.
//!
//! | Where | Built | Checks |
//! |---|---|---|
//! | `tests/models` | with `--cfg loom` | memory ordering, over the schedules of a few small steps |
//! | `run` | likewise | the same within deeper bounds, and prints what was checked |
//! | `tests/native` | without it | real threads, the ring's arithmetic, and a peer that lies |
//! | `../mutants/orderings` | in a copy of the tree | that a model fails without any one ordering |

#[allow(unsafe_code)]
mod arena;
#[cfg(loom)]
mod bell;
#[cfg(loom)]
mod cells;
#[cfg(loom)]
pub mod engine;
#[cfg(loom)]
mod host;
#[cfg(loom)]
#[allow(unsafe_code)]
pub mod model;
#[cfg(loom)]
mod scenario;

pub use arena::Arena;
#[cfg(loom)]
pub use {bell::Bell, host::Host, scenario::Scenario};

/// Writes the body that belongs to `seed`.
pub fn fill(seed: u32, body: &mut [u8]) {
    body.iter_mut().zip(pattern(seed)).for_each(|(byte, value)| *byte = value);
}

/// Panics unless `body` is `len` bytes that [`fill`] wrote from `seed`.
#[track_caller]
pub fn check(seed: u32, len: usize, body: &[u8]) {
    assert!(body.iter().copied().eq(pattern(seed).take(len)), "body {seed} of {len}: {body:?}");
}

/// Every other word of it is the stamp of a short record, should a ring ever take it for one.
fn pattern(seed: u32) -> impl Iterator<Item = u8> {
    (0u32..).flat_map(move |index| {
        let noise = seed.wrapping_add(index).wrapping_mul(0x9e37_79b9);
        (u64::from(noise) << 32 | 1 << 30 | u64::from(seed % 8)).to_le_bytes()
    })
}
