//! Cores whose frames the tests carry by hand.

use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::{Tallies, TallyReader, Word};
use hydrant_core::{
    Address, Atomic, Block, Config, Core, Declined, Fault, Limits, Link, Memory, Micros, Operation,
    Path, Queued, Rank, Window,
};

pub const KEY: u64 = 0x1122_3344_ffff_fffe;
pub const MTU: usize = 576;
/// The size of segment 0, and of private memory.
pub const SIZE: u64 = 4096;
pub const TAGS: usize = 8;

pub fn config(rank: Rank, verifies: bool) -> Config {
    let limits = Limits { buffers: 4, transfers: 4, fetches: 8, flights: 16, gaps: 2 };
    let path = Path { mtu: MTU, depth: 64, verifies };
    Config { rank, ranks: 2, key: KEY, incarnation: 7, path, limits }
}

pub fn block(config: &Config) -> Block<'static> {
    Block::forever(vec![0; config.block_bytes()].leak())
}

pub fn at(offset: u64) -> Address {
    Address { segment: 0, offset }
}

pub fn message<'a>(args: &'a [u32], payload: Payload<'a>) -> Message<'a> {
    Message { handler: 9, args, payload }
}

/// Segment 0, then private memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ram(pub Vec<u8>);

impl Ram {
    pub fn new() -> Self {
        Self(vec![0; 2 * SIZE as usize])
    }

    fn range(&self, at: Address, len: u64) -> Result<std::ops::Range<usize>, Fault> {
        let base = match at.segment {
            0 => 0,
            Address::PRIVATE => SIZE,
            _ => return Err(Fault::NoSegment),
        };
        at.within(len, SIZE)?;
        Ok((base + at.offset) as usize..(base + at.offset + len) as usize)
    }
}

impl Memory for Ram {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.range(at, len).map(drop)
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        into.copy_from_slice(&self.0[self.range(at, into.len() as u64)?]);
        Ok(())
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        let range = self.range(at, from.len() as u64)?;
        self.0[range].copy_from_slice(from);
        Ok(())
    }

    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        let mut word = [0; 8];
        self.read(at, &mut word)?;
        if !at.offset.is_multiple_of(8) {
            return Err(Fault::Misaligned);
        }
        let earlier = u64::from_le_bytes(word);
        let later = match op {
            Atomic::FetchAdd(addend) => earlier.wrapping_add(addend),
            Atomic::CompareSwap { expected, new } if expected == earlier => new,
            Atomic::CompareSwap { .. } => earlier,
        };
        self.write(at, &later.to_le_bytes()).map(|()| earlier)
    }
}

impl Window for Ram {
    fn attach(&mut self, at: Address, len: u64) -> Result<(), Fault> {
        at.within(len, SIZE).map_err(|_| Fault::Unmappable)
    }
}

/// Keeps the frames that it is given.
#[derive(Default)]
pub struct Wire(pub Vec<Vec<u8>>);

impl Link for Wire {
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        assert!(to < 2 && len <= MTU, "a frame of {len} bytes for rank {to}");
        assert!(self.0.len() < 1000, "a poll that does not end");
        self.0.push_mut(vec![0; len])
    }

    fn flush(&mut self) {}

    fn receive(&mut self, _: impl FnMut(&[u8])) -> usize {
        0
    }
}

/// One of two ranks.
pub struct Node {
    pub core: Core<'static>,
    pub ram: Ram,
    pub tallies: TallyReader<'static>,
    pub now: Micros,
}

impl Node {
    pub fn new(config: Config) -> Self {
        let words: &[Word] = Vec::from_iter((0..2 * TAGS).map(|_| Word::new(0))).leak();
        let core = Core::new(config, block(&config), Tallies::new(words)).unwrap();
        Self { core, ram: Ram::new(), tallies: TallyReader::new(words), now: 0 }
    }

    pub fn pair(verifies: bool) -> [Self; 2] {
        [0, 1].map(|rank| Self::new(config(rank, verifies)))
    }

    fn other(&self) -> Rank {
        1 - self.core.config().rank
    }

    pub fn request(&mut self, message: Message) -> Result<Queued, Declined> {
        self.core.send(self.other(), Class::Request, &message)
    }

    pub fn post(&mut self, operation: Operation, tag: u32) -> Result<Queued, Declined> {
        self.core.post(self.other(), operation, tag, &self.ram)
    }

    pub fn receive(&mut self, frame: &[u8]) {
        self.core.receive(frame, &mut self.ram, self.now);
    }

    pub fn transmit(&mut self) -> Vec<Vec<u8>> {
        let mut wire = Wire::default();
        self.core.transmit(&mut wire, &mut self.ram, self.now);
        wire.0
    }

    pub fn drain(&mut self, class: Class, mut each: impl FnMut(Message)) {
        for _ in 0..self.core.waiting(class) {
            let mut packet = self.core.take(class).unwrap();
            packet.drain(|message| {
                each(message);
                true
            });
            self.core.put_back(packet);
        }
    }

    /// How many operations have finished under `tag`, and the last fault.
    pub fn outcome(&self, tag: u32) -> (u32, Option<Fault>) {
        (self.tallies.finished(tag), self.tallies.new_fault(tag, &mut 0))
    }
}

/// Carries frames both ways for a millisecond.
pub fn converse(a: &mut Node, b: &mut Node) {
    for _ in 0..100 {
        (a.now, b.now) = (a.now + 10, b.now + 10);
        a.transmit().iter().for_each(|frame| b.receive(frame));
        b.transmit().iter().for_each(|frame| a.receive(frame));
    }
}
