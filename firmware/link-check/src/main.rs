//! Links the whole core into a bare-metal image that has no allocator.
//!
//! `scripts/bare-metal build -p hydrant-link-check` fails if anything in the core's dependency tree
//! needs `std`, `alloc` or 64-bit atomics. The image has no boot code and is not for running. On a
//! host the same calls are compiled, so that `cargo check` and clippy see them.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
#[allow(unsafe_code)]
mod bare;
#[cfg(not(loom))]
#[allow(unsafe_code)]
mod image;
#[cfg(not(loom))]
mod opaque;

#[cfg(not(target_os = "none"))]
fn main() -> std::process::ExitCode {
    #[cfg(not(loom))]
    std::hint::black_box(image::run as unsafe fn() -> Option<_>);
    eprintln!("This checks nothing on a host. Run: scripts/bare-metal build -p hydrant-link-check");
    std::process::ExitCode::FAILURE
}
