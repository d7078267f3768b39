//! What must stop a card, or its build.

use core::hint::black_box;

use hydrant_firmware::{Call, Handler, Trap};

/// Fails in the way that its argument picks.
pub struct Crash;

impl Handler for Crash {
    const NAME: &str = "crash";

    fn run(call: &mut Call) -> Result<(), Trap> {
        match call.arg(0)? {
            0 => panic!("as the test\nasked"),
            1 => load_from_nowhere(),
            2 => store_to_code(),
            3 => use_the_fpu(),
            #[cfg(feature = "oversized")]
            4 => _ = black_box(&[1u8; 128 << 10]),
            depth => return call.reply(&descend(depth)),
        }
        Ok(())
    }
}

#[inline(never)]
fn load_from_nowhere() {
    // SAFETY: nothing is there, so it traps, and that never returns.
    unsafe { core::ptr::without_provenance::<u64>(0x9000_0000).read_volatile() };
}

#[inline(never)]
fn store_to_code() {
    // SAFETY: the code is read-only, so it traps.
    unsafe { core::ptr::without_provenance_mut::<u64>(0x8000_0000).write_volatile(0) };
}

#[inline(never)]
fn use_the_fpu() {
    // SAFETY: this is `fadd.s`, which traps on a core with no FPU.
    unsafe { core::arch::asm!(".word 0x00007053") };
}

/// Takes a little over a KiB of stack for each step.
#[inline(never)]
fn descend(depth: u32) -> u32 {
    let frame = [depth; 256];
    if black_box(&frame)[0] == 0 { 0 } else { descend(depth - 1) + black_box(&frame)[255].min(1) }
}

#[cfg(feature = "allocator")]
mod allocator {
    extern crate alloc;

    use core::alloc::{GlobalAlloc, Layout};

    #[global_allocator]
    static EMPTY: Empty = Empty;

    struct Empty;

    // SAFETY: it never gives memory.
    unsafe impl GlobalAlloc for Empty {
        unsafe fn alloc(&self, _: Layout) -> *mut u8 {
            core::ptr::null_mut()
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }
}
