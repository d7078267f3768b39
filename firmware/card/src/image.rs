//! What makes a program an image: its entry, its storage, its panic handler and its identity.

use core::fmt;
use core::mem::MaybeUninit;

use hydrant_core::card::{Console, Epitaph, Identity, MTU};
pub use hydrant_core::handler::Native;
use hydrant_core::{Block, Config, Limits, Path, Pinning};

use crate::Board;
use crate::serve::serve;

/// What is left of 2 MiB beside the code, the stack and the port's buffers.
const BLOCK: usize = 1488 << 10;

const _: () = {
    let config = Config {
        rank: 0,
        ranks: 64,
        key: 0,
        incarnation: 0,
        path: Path { mtu: MTU, depth: 1, verifies: true },
        limits: Limits { buffers: 11, ..Limits::CARD },
        pinning: Pinning { buckets: 2048, ..Pinning::NONE },
    };
    assert!(config.block_bytes() <= BLOCK, "64 ranks have fewer buffers than the manual says");
};

/// A tool can tell an image, and its version, from this section.
// SAFETY: the section holds nothing else.
#[cfg_attr(target_os = "none", unsafe(link_section = ".hydrant"))]
static IDENTITY: Identity = Identity::OWN;
static mut STORAGE: [MaybeUninit<u8>; BLOCK] = [MaybeUninit::uninit(); BLOCK];

/// Makes a `no_std`, `no_main` program an image for a [`Board`], with a list of native
/// [`Handler`](crate::Handler)s.
///
/// The program does not compile if anything in it links `alloc`.
#[macro_export]
macro_rules! image {
    ($board:ty, [$($handler:ty),* $(,)?]) => {
        const _: () = {
            // SAFETY: nothing else has this name.
            #[allow(unsafe_code)]
            #[unsafe(no_mangle)]
            extern "C" fn hydrant_main() -> ! {
                static NATIVES: &[$crate::Native] = &[$($crate::Native::of::<$handler>()),*];
                // SAFETY: a board's boot code calls this once.
                unsafe { $crate::start::<$board>(NATIVES) }
            }

            #[panic_handler]
            fn panicked(info: &::core::panic::PanicInfo) -> ! {
                $crate::fail::<$board>(0, format_args!("{info}"))
            }

            // rustc would accept `alloc` with an allocator. Wherever it is linked its `to_vec`
            // hides this one, and the types below differ.
            trait WithoutAlloc {
                fn to_vec(&self) -> AnImageMustNotLinkAlloc {
                    AnImageMustNotLinkAlloc
                }
            }
            struct AnImageMustNotLinkAlloc;
            impl WithoutAlloc for [u8] {}
            const _: fn(&[u8]) -> AnImageMustNotLinkAlloc = |bytes| bytes.to_vec();
        };
    };
}

/// # Safety
///
/// It is called once.
pub unsafe fn start<B: Board>(natives: &'static [Native]) -> ! {
    let Some(window) = B::window() else { halt::<B>() };
    // SAFETY: it is a static. Read so, it is the section's bytes that are shown.
    let identity = unsafe { (&raw const IDENTITY).read_volatile() };
    Console::new(window).identity.publish(&identity);
    B::ring();
    // SAFETY: nothing else touches it.
    let block = Block::new(unsafe { (&raw mut STORAGE).as_mut_unchecked() });
    // SAFETY: the caller's promise.
    unsafe { serve::<B>(window, (block, BLOCK), natives) }
}

/// Tells the host what the card did, such as `trapped on ...`, and stops.
///
/// `address` is that of the instruction, or zero.
pub fn fail<B: Board>(address: u64, words: fmt::Arguments) -> ! {
    if let Some(window) = B::window() {
        Console::new(window).epitaph.publish(&Epitaph::new(address, words));
        B::ring();
    }
    halt::<B>()
}

fn halt<B: Board>() -> ! {
    loop {
        B::sleep(None);
    }
}
