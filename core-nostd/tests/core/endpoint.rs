//! An endpoint in memory that is never freed.

use hydrant_core::shared::{EndpointShape, EngineEnd, HostEnd, Region};

use crate::rig::TAGS;

pub const SHAPE: EndpointShape = EndpointShape { capacity: 32 << 10, tags: TAGS, staging: 0 };

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Grain(#[expect(dead_code, reason = "it is reached through a `Region`")] [u8; 16]);

/// Both ends, and the whole region for a host to scribble on between polls.
pub fn new() -> (HostEnd<'static>, EngineEnd<'static>, Region<'static>) {
    let memory = vec![Grain([0; 16]); SHAPE.bytes() / 16].leak();
    // SAFETY: the memory is aligned, of this length, and never freed.
    let region = unsafe { Region::new(memory.as_mut_ptr().cast(), SHAPE.bytes()) };
    // SAFETY: it is new and zeroed, and these are its only ends.
    unsafe { (HostEnd::new(region, SHAPE), EngineEnd::open(region, SHAPE).unwrap(), region) }
}
