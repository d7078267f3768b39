//! From reset to `hydrant_main`, and from a trap to the host.

use core::arch::global_asm;

use super::Virt;
use crate::{Stack, fail};

/// What stack that has never been used holds.
const PAINT: u64 = 0x5a5a_a5a5_5a5a_a5a5;
/// Locked, so that it binds machine mode too; up to its address from the last; read and execute.
const READ_ONLY: u64 = 0x80 | 0x08 | 0b101;
/// The timer's and the interrupt controller's.
const WAKE_UPS: u64 = 1 << 7 | 1 << 11;

unsafe extern "C" {
    static card_stack_bottom: u64;
    static card_stack_top: u64;
}

global_asm!(
    ".pushsection .text.start, \"ax\"",
    ".global _start",
    "_start:",
    "    csrr t0, mhartid",
    "    bnez t0, 3f",
    "    la t0, 4f",
    "    csrw mtvec, t0",
    // The code and the constants become read-only, which guards the stack above them.
    "    la t0, card_start",
    "    srli t0, t0, 2",
    "    csrw pmpaddr0, t0",
    "    la t0, card_stack_bottom",
    "    srli t1, t0, 2",
    "    csrw pmpaddr1, t1",
    "    li t1, {read_only} << 8",
    "    csrw pmpcfg0, t1",
    "    la sp, card_stack_top",
    "    li t1, {paint}",
    "1:  sd t1, (t0)",
    "    addi t0, t0, 8",
    "    bltu t0, sp, 1b",
    "    la t0, card_bss_start",
    "    la t1, card_end",
    "2:  sd zero, (t0)",
    "    addi t0, t0, 8",
    "    bltu t0, t1, 2b",
    "    li t0, {wake_ups}",
    "    csrw mie, t0",
    "    tail hydrant_main",
    // Every other hart.
    "3:  wfi",
    "    j 3b",
    // A trap never returns, so it can start the stack afresh.
    ".balign 4",
    "4:  csrr a0, mcause",
    "    csrr a1, mepc",
    "    csrr a2, mtval",
    "    mv a3, sp",
    "    la sp, card_stack_top",
    "    tail {trapped}",
    ".popsection",
    read_only = const READ_ONLY,
    paint = const PAINT,
    wake_ups = const WAKE_UPS,
    trapped = sym trapped,
);

extern "C" fn trapped(cause: u64, place: u64, value: u64, stack: usize) -> ! {
    if stack < (&raw const card_stack_bottom).addr() {
        fail::<Virt>(place, format_args!("overflowed its stack"));
    }
    let what = match cause {
        0 | 1 => "a jump to",
        2 => "the illegal instruction",
        3 => "a breakpoint at",
        4 | 5 => "a load from",
        6 | 7 => "a store to",
        _ => fail::<Virt>(place, format_args!("trapped with cause {cause:#x}")),
    };
    fail::<Virt>(place, format_args!("trapped on {what} {value:#x}"))
}

pub fn measure_stack() -> Stack {
    let (bottom, top) = (&raw const card_stack_bottom, &raw const card_stack_top);
    let size = top.addr() - bottom.addr();
    // SAFETY: every word is in the stack, and the search ends at the first that has been used.
    let is_painted =
        |&index: &usize| unsafe { bottom.wrapping_add(index).read_volatile() } == PAINT;
    Stack { used: size - 8 * (0..size / 8).take_while(is_painted).count(), size }
}
