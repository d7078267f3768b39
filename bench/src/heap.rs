//! Counts what this process takes from Rust's heap, in all its threads.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// How many allocations there have been. Resizing one counts as another.
pub fn allocations() -> u64 {
    let stats = ALLOCATOR.stats();
    (stats.allocations + stats.reallocations) as u64
}

/// The bytes that have not been freed.
pub fn in_use() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

#[cfg(test)]
mod tests {
    #[test]
    fn making_and_growing_are_both_counted() {
        let before = super::allocations();
        let mut bytes = std::hint::black_box(vec![0u8; 8]);
        bytes.reserve(1 << 20);
        assert!(super::allocations() >= before + 2 && super::in_use() >= 1 << 20);
    }
}
