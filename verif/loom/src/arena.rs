//! Zeroed memory, modelled or real, and the ends of whatever is laid out in it.

use hydrant_core::shared::{
    Consumer, EndpointShape, EngineEnd, HostEnd, Mailbox, MailboxShape, Outbox, Producer, Region,
    ring_bytes,
};

#[cfg(loom)]
use hydrant_core::shared::ModelMemory as Backing;
#[cfg(not(loom))]
use native::Backing;

/// Holds one shared structure at a time. Each call lays a new one out, in new memory.
#[derive(Default)]
pub struct Arena(Option<Backing>);

impl Arena {
    /// `len` zeroed bytes, which nothing else refers to.
    pub fn region(&mut self, len: usize) -> Region<'_> {
        self.0.insert(Backing::new(len)).region()
    }

    /// Both ends of a ring.
    pub fn ring(&mut self, capacity: usize) -> (Producer<'_>, Consumer<'_>) {
        let region = self.region(ring_bytes(capacity));
        // SAFETY: the region is new, and these two are all that is made of it.
        unsafe { (Producer::new(region, 0), Consumer::new(region)) }
    }

    /// A mailbox and its senders, whose labels count from zero.
    pub fn mailbox<const N: usize>(
        &mut self,
        shape: MailboxShape,
    ) -> (Mailbox<'_>, [Outbox<'_>; N]) {
        let region = self.region(shape.bytes());
        // SAFETY: the region is new, and has one receiver and one shape.
        unsafe {
            let senders = std::array::from_fn(|sender| Outbox::new(region, shape, sender as u32));
            (Mailbox::new(region, shape), senders)
        }
    }

    /// Both ends of an endpoint.
    pub fn endpoint(&mut self, shape: EndpointShape) -> (HostEnd<'_>, EngineEnd<'_>) {
        let region = self.region(shape.bytes());
        // SAFETY: the region is new, and these two are all that is made of it.
        unsafe { (HostEnd::new(region, shape), EngineEnd::open(region, shape).unwrap()) }
    }
}

#[cfg(not(loom))]
mod native {
    use std::cell::UnsafeCell;

    use hydrant_core::shared::Region;

    /// The cells on either side of a region, which show a stray write.
    const MARGIN: usize = 64;
    const UNTOUCHED: u128 = u128::from_ne_bytes([0xa5; 16]);

    pub struct Backing(Box<[UnsafeCell<u128>]>);

    impl Backing {
        pub fn new(len: usize) -> Self {
            let margin = || std::iter::repeat_n(UNTOUCHED, MARGIN);
            let cells = margin().chain(std::iter::repeat_n(0, len / 16)).chain(margin());
            Self(cells.map(UnsafeCell::new).collect())
        }

        pub fn region(&self) -> Region<'_> {
            let inside = &self.0[MARGIN..self.0.len() - MARGIN];
            // SAFETY: the cells are aligned to 16 bytes, may be written, and outlive the borrow.
            unsafe { Region::new(UnsafeCell::raw_get(inside.as_ptr()).cast(), size_of_val(inside)) }
        }
    }

    impl Drop for Backing {
        fn drop(&mut self) {
            let margins = (0..MARGIN).chain(self.0.len() - MARGIN..self.0.len());
            let intact = margins.into_iter().all(|index| *self.0[index].get_mut() == UNTOUCHED);
            assert!(intact || std::thread::panicking(), "a write landed outside the region");
        }
    }
}
