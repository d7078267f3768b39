//! Cores whose frames the tests carry by hand.

use hydrant_core::handler::{Call, Grant, Handler, Licence, Native, Trap};
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::rma::Home;
use hydrant_core::shared::{Board, Listing, Tallies, TallyReader, Word};
use hydrant_core::{
    Address, Atomic, Block, Config, Core, Declined, Fault, Grid, Limits, Link, Memory, Micros,
    Number, Operation, Path, Pinning, Queued, Rank, Strategy, Strided, Verb, Window,
};

pub const KEY: u64 = 0x1122_3344_ffff_fffe;
pub const MTU: usize = 576;
/// The size of segment 0, and of private memory.
pub const SIZE: u64 = 4096;
pub const TAGS: usize = 8;
pub const PAYLOAD: usize = 8192;
pub const NOTICES: u32 = 4;
const BOARD_BYTES: usize = Board::bytes(NOTICES as usize);

pub fn config(rank: Rank, verifies: bool) -> Config {
    let limits = Limits {
        programs: 1 << 16,
        buffers: 4,
        transfers: 4,
        fetches: 8,
        flights: 16,
        gaps: 2,
        teams: 3,
        collectives: 4,
        cells: 4,
        payload: PAYLOAD as u32,
    };
    let path = Path { mtu: MTU, depth: 64, verifies };
    Config { rank, ranks: 2, key: KEY, incarnation: 7, path, limits, pinning: Pinning::NONE }
}

/// A core that pins on demand, with few buckets.
pub fn paging(rank: Rank) -> Config {
    let pinning = Pinning { strategy: Strategy::Firehose, strict: true, bucket: 9, buckets: 8 };
    Config { pinning, ..config(rank, true) }
}

/// The bytes of segment 0, as paged segment 1, which the core pins, or 2, which the host does.
pub fn paged(segment: u16, offset: u64) -> Address {
    Address { segment, generation: Address::PAGED, offset }
}

pub static NATIVES: [Native; 1] = [Native::of::<Echo>()];

/// Replies with its payload if it has no arguments, and passes the call on if it has.
struct Echo;

impl Handler for Echo {
    const NAME: &'static str = "echo";

    fn run(call: &mut Call) -> Result<(), Trap> {
        call.fetch_add(0, call.payload().len() as u64 % 1000, 1)?;
        if call.args().is_empty() { call.reply(call.payload()) } else { call.pass_on() }
    }
}

pub fn licence() -> Licence {
    let mut licence = Licence { native: NATIVES[0].id, host: 1, budget: 9, ..Licence::default() };
    licence.grants[0] = Grant::new(at(0), SIZE, true);
    licence
}

pub fn block(config: &Config) -> Block<'static> {
    Block::forever(vec![0; config.block_bytes()].leak())
}

pub fn at(offset: u64) -> Address {
    Address { segment: 0, generation: 0, offset }
}

pub const ADD: Atomic = Atomic::new(Verb::Add, Number::U64, 1);

/// Sets a notification if segment 0 is there.
pub fn notify(slot: u32, value: u32) -> Operation<'static> {
    Operation::Notify { slot, value, guard: at(0) }
}

/// `count` pieces of 8 bytes in a row, which are packed on the local side.
pub fn row(count: u64, stride: i64) -> Strided {
    let remote = Grid { piece: 8, counts: [count, 1, 1], strides: [stride, 0, 0] };
    Strided { remote, local: None, first: 0, count }
}

pub fn message<'a>(args: &'a [u32], payload: Payload<'a>) -> Message<'a> {
    Message { handler: 9, args, payload }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ram {
    /// Segment 0, then private memory.
    pub bytes: Vec<u8>,
    /// That of segment 0, while it exists.
    pub generation: Option<u16>,
    board: Vec<u8>,
    workspace: Vec<u8>,
}

impl Ram {
    pub fn new() -> Self {
        Self {
            bytes: vec![0; 2 * SIZE as usize],
            generation: Some(0),
            board: vec![0; BOARD_BYTES],
            workspace: vec![0; SIZE as usize],
        }
    }

    pub fn notice(&self, slot: u32) -> u32 {
        let mut word = [0; 4];
        self.read(Board::notice_address(slot), &mut word).unwrap();
        u32::from_le_bytes(word)
    }

    fn range(&self, at: Address, len: u64) -> Result<std::ops::Range<usize>, Fault> {
        let (base, size) = match at.segment {
            0 if self.generation == Some(at.generation) => (0, SIZE),
            1 | 2 if at.generation == Address::PAGED => (0, SIZE),
            Address::PRIVATE => (SIZE, SIZE),
            Address::WORKSPACE => (0, SIZE),
            Address::BOARD => (0, BOARD_BYTES as u64),
            _ => return Err(Fault::NoSegment),
        };
        at.within(len, size)?;
        Ok((base + at.offset) as usize..(base + at.offset + len) as usize)
    }
}

impl Memory for Ram {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        self.range(at, len).map(drop)
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        let bytes = match at.segment {
            Address::BOARD => &self.board,
            Address::WORKSPACE => &self.workspace,
            _ => &self.bytes,
        };
        into.copy_from_slice(&bytes[self.range(at, into.len() as u64)?]);
        Ok(())
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        let range = self.range(at, from.len() as u64)?;
        let bytes = match at.segment {
            Address::BOARD => &mut self.board,
            Address::WORKSPACE => &mut self.workspace,
            _ => &mut self.bytes,
        };
        bytes[range].copy_from_slice(from);
        Ok(())
    }

    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        let mut word = [0; 8];
        self.check_word(at, op.width())?;
        self.read(at, &mut word[..op.width()])?;
        let earlier = u64::from_le_bytes(word);
        self.write(at, &op.apply(earlier).to_le_bytes()[..op.width()]).map(|()| earlier)
    }

    fn pin(&mut self, at: Address, _: u64) -> Result<(), Fault> {
        self.check(at, 1)
    }

    fn home(&self, at: Address) -> Option<Home> {
        let start = self.range(Address { offset: 0, ..at }, 0).ok()?.start as u64;
        let is_lasting = at.segment == 0;
        (is_lasting || at.segment == Address::PRIVATE).then_some(Home {
            start,
            len: SIZE,
            is_lasting,
        })
    }

    fn is_pinned_by_host(&self, at: Address) -> bool {
        at.segment == 2
    }
}

impl Window for Ram {
    fn set_segment(&mut self, segment: u8, listing: Option<Listing>) -> Result<(), Fault> {
        if segment != 0 || listing.is_some_and(|listing| listing.size() > SIZE) {
            return Err(Fault::Unmappable);
        }
        self.generation = listing.map(|listing| listing.generation);
        Ok(())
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

    /// One that pins on demand, and has a handler.
    pub fn offloading(rank: Rank) -> Self {
        let mut node = Self::new(paging(rank));
        node.core.install(0, Some(&licence()), &NATIVES, &node.ram).unwrap();
        node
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
        self.core.run_collectives(&mut (), &mut self.ram, self.now);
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

#[track_caller]
pub fn assert_idle(node: &Node) {
    assert_eq!((node.core.entries_in_use(), node.core.deadline()), (0, None));
}

/// Carries frames both ways for a millisecond.
pub fn converse(a: &mut Node, b: &mut Node) {
    for _ in 0..100 {
        (a.now, b.now) = (a.now + 10, b.now + 10);
        a.transmit().iter().for_each(|frame| b.receive(frame));
        b.transmit().iter().for_each(|frame| a.receive(frame));
    }
}
