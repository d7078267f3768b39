//! The memory that one rank's core, endpoint and segments borrow.

use std::mem::MaybeUninit;

use hydrant_core::mapped::{Extent, Extents, Machine};
use hydrant_core::shared::{EndpointShape, EngineEnd, HostEnd, Region};
use hydrant_core::{Address, Block, Config, Fault};

pub const SHAPE: EndpointShape = EndpointShape { capacity: 4 << 10, tags: 8, staging: 0 };

#[repr(align(16))]
struct Grain(#[expect(dead_code, reason = "it is reached through a `Region`")] [u8; 16]);

/// A machine on which pinning always works.
#[derive(Default)]
pub struct Obliging;

impl Machine for Obliging {
    fn pin(&mut self, _: Extent) -> Result<(), Fault> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Storage {
    block: Box<[MaybeUninit<u8>]>,
    shared: Box<[MaybeUninit<Grain>]>,
}

pub struct Parts<'a> {
    pub block: Block<'a>,
    pub host: HostEnd<'a>,
    pub engine: EngineEnd<'a>,
    /// The whole endpoint, for a host to scribble on between polls.
    pub endpoint: Region<'a>,
    /// Zeroes, for the rank's segments.
    pub memory: Region<'a>,
}

impl Storage {
    pub fn lend(&mut self, config: &Config, memory_bytes: usize) -> Parts<'_> {
        let len = SHAPE.bytes() + memory_bytes;
        self.block = Box::new_uninit_slice(config.block_bytes());
        self.shared = Box::new_zeroed_slice(len.div_ceil(16));
        // SAFETY: the memory is aligned, long enough, and borrowed for as long as the parts live.
        let mut memory = unsafe { Region::new(self.shared.as_mut_ptr().cast(), len) };
        let endpoint = memory.cut(SHAPE.bytes());
        // SAFETY: the memory is new and zeroed, and these are its only ends.
        let (host, engine) =
            unsafe { (HostEnd::new(endpoint, SHAPE), EngineEnd::open(endpoint, SHAPE)) };
        let engine = engine.expect("both ends have one shape");
        Parts { block: Block::new(&mut self.block), host, engine, endpoint, memory }
    }
}

/// The memory that ships, over regions that outlive it.
pub struct Mapped<'a> {
    pub extents: Extents<Obliging>,
    /// What each segment may be.
    pub places: Vec<Region<'a>>,
}

fn extent(region: Region, len: u64) -> Extent {
    assert!(len <= region.size() as u64);
    Extent::new(region.as_ptr(), len as usize)
}

impl<'a> Mapped<'a> {
    /// `fixed` are the board, the workspace and private memory.
    pub fn new(fixed: [Region<'a>; 3], places: Vec<Region<'a>>) -> Self {
        let [board, workspace, private] = fixed.map(|it| extent(it, it.size() as u64));
        // SAFETY: the regions are valid for `'a`.
        Self { extents: unsafe { Extents::new(board, workspace, private, None) }, places }
    }

    /// Gives a segment its generation and size, or takes it away.
    pub fn set(&mut self, segment: u8, listed: Option<(u16, u64)>) {
        assert!(u16::from(segment) < Address::BOARD);
        let place = self.places[usize::from(segment)];
        // SAFETY: the extent is inside a region that is valid for `'a`.
        unsafe { self.extents.set(segment, listed.map(|it| (it.0, extent(place, it.1)))) };
    }
}
