//! Links Hydrant's core into a bare-metal image that has no allocator.
#![no_std]
