//! The memory that the provider is lent: a buffer for each frame, and a context for each operation.
//!
//! Slots are numbered: first those for sending, then those for receiving, then the errands'.

use std::ptr;

use hydrant_core::Rank;
use hydrant_libfabric_sys::Context;

use crate::link::LinkError;
use crate::{Extent, Mapping};

pub(super) const SENDS: usize = 384;
pub(super) const RECEIVES: usize = 96;
/// A frame that is dropped is built here.
pub(super) const SPARE: u16 = (SENDS + RECEIVES) as u16;
const NONE: u16 = u16::MAX;

/// A frame that is to be sent, or has been.
#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    pub to: Rank,
    pub len: u16,
    next: u16,
}

/// Frames in order.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    head: u16,
    tail: u16,
}

pub(super) struct Buffers {
    mapping: Mapping,
    stride: usize,
    pub frames: Box<[Frame]>,
    /// The one freed last is taken first, so few pages are ever touched.
    pub free: Vec<u16>,
}

pub(super) struct Contexts(*mut [Context]);

// SAFETY: it owns the memory, which is plain words.
unsafe impl Send for Contexts {}

impl Queue {
    pub const EMPTY: Self = Self { head: NONE, tail: NONE };

    #[inline]
    pub fn first(self) -> Option<u16> {
        (self.head != NONE).then_some(self.head)
    }
}

impl Buffers {
    pub fn new(mtu: usize) -> Result<Self, LinkError> {
        // The odd line keeps the starts of buffers out of one another's way in the cache.
        let stride = mtu.next_multiple_of(128) + 64;
        let mapping = Mapping::private(stride * (usize::from(SPARE) + 1))
            .map_err(|error| error.during("make the link's buffers"))?;
        let frames = vec![Frame::default(); SENDS].into();
        Ok(Self { mapping, stride, frames, free: (0..SENDS as u16).rev().collect() })
    }

    pub fn extent(&self) -> Extent {
        self.mapping.extent()
    }

    /// The first `len` bytes of a slot's buffer, as far as it has them.
    #[inline]
    pub fn bytes(&self, slot: u16, len: usize) -> *mut [u8] {
        let start = self.extent().at((usize::from(slot.min(SPARE)) * self.stride) as u64);
        ptr::slice_from_raw_parts_mut(start, len.min(self.stride))
    }

    #[inline]
    pub fn push(&mut self, queue: &mut Queue, slot: u16, to: Rank, len: u16) {
        self.frames[usize::from(slot)] = Frame { to, len, next: NONE };
        match queue.head {
            NONE => queue.head = slot,
            _ => self.frames[usize::from(queue.tail)].next = slot,
        }
        queue.tail = slot;
    }

    #[inline]
    pub fn pop(&mut self, queue: &mut Queue) -> Option<(u16, Frame)> {
        let (slot, frame) = (queue.head, *self.frames.get(usize::from(queue.head))?);
        queue.head = frame.next;
        Some((slot, frame))
    }
}

impl Contexts {
    pub fn new(count: usize) -> Self {
        Self(Box::into_raw(vec![Context::default(); count].into()))
    }

    #[inline]
    pub fn of(&self, slot: usize) -> *mut Context {
        assert!(slot < self.0.len());
        self.0.cast::<Context>().wrapping_add(slot)
    }

    #[inline]
    pub fn slot(&self, context: *mut Context) -> Option<usize> {
        let slot = context.addr().wrapping_sub(self.0.addr()) / size_of::<Context>();
        (slot < self.0.len()).then_some(slot)
    }
}

impl Drop for Contexts {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the endpoint has been closed.
        drop(unsafe { Box::from_raw(self.0) });
    }
}
