//! Calls every part of the core, over static memory.

use core::convert::Infallible;
use core::hint::black_box;
use core::mem::MaybeUninit;

use hydrant_core::injector::{Injector, Rates};
use hydrant_core::link::MIN_MTU;
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{
    EndpointShape, EngineEnd, Gate, HostEnd, Mailbox, MailboxShape, Outbox, Region, Sleeper, Waker,
    Word,
};
use hydrant_core::{Block, Config, Limits, Link, Operation, Path, Service};

use crate::opaque::{OpaqueLink, OpaqueWindow};

const CONFIG: Config = Config {
    rank: 0,
    ranks: 4,
    key: 1,
    incarnation: 0,
    path: Path { mtu: MIN_MTU, depth: 4, verifies: false },
    limits: Limits { buffers: 1, transfers: 2, fetches: 2, flights: 4, gaps: 1 },
};
const ENDPOINT: EndpointShape = EndpointShape { capacity: 1024, tags: 4, staging: 256 };
const MAILBOX: MailboxShape = MailboxShape { hot: 1, common: 1, capacity: 256 };
const BLOCK_BYTES: usize = CONFIG.block_bytes();
const SHARED_BYTES: usize = ENDPOINT.bytes() + MAILBOX.bytes();

struct Storage {
    block: [MaybeUninit<u8>; BLOCK_BYTES],
    held: [u8; Injector::BYTES],
}

#[repr(C, align(16))]
struct Shared([u8; SHARED_BYTES]);

static mut STORAGE: Storage =
    Storage { block: [MaybeUninit::uninit(); BLOCK_BYTES], held: [0; Injector::BYTES] };
static mut SHARED: Shared = Shared([0; SHARED_BYTES]);
static ARRIVALS: [Word; 2] = [const { Word::new(0) }; 2];
static BELL: Word = Word::new(0);

/// Polls for ever, or returns if it cannot start.
///
/// # Safety
///
/// It is called once at most.
pub unsafe fn run() -> Option<Infallible> {
    let (storage, shared) = (&raw mut STORAGE, &raw mut SHARED);
    // SAFETY: only this call touches the statics, and `Shared` is aligned as a region must be.
    let (storage, mut shared) =
        unsafe { (&mut *storage, Region::new(shared.cast(), SHARED_BYTES)) };
    let (endpoint, rings) = (shared.cut(ENDPOINT.bytes()), shared);
    // SAFETY: the endpoint has a region of its own, and one of each end.
    let (mut host, engine) =
        unsafe { (HostEnd::new(endpoint, ENDPOINT), EngineEnd::open(endpoint, ENDPOINT).ok()?) };
    // SAFETY: the mailbox has a region of its own, and one receiver.
    let (mut mailbox, mut outbox) =
        unsafe { (Mailbox::new(rings, MAILBOX), Outbox::new(rings, MAILBOX, 0)) };

    let block = Block::new(&mut storage.block);
    let mut service = Service::new(black_box(CONFIG), block, engine, OpaqueWindow).ok()?;
    let mut injector = Injector::new(black_box(Rates::default()), 1, &mut storage.held);
    let mut link = OpaqueLink([0; MIN_MTU]);
    let mut gate = Gate::new(&ARRIVALS, 0);
    let (mut sleeper, mut waker) = (Sleeper::new(&BELL), Waker::new(&BELL, black_box(false)));
    loop {
        let now = black_box(0);
        link.receive(|frame| injector.pass(frame, |frame| service.receive(frame, now)));
        black_box((service.poll(&mut link, now), service.core().deadline()));
        use_endpoint(black_box(&mut host));
        use_mailbox(black_box(&mut mailbox), black_box(&mut outbox));
        sleeper.announce();
        if gate.is_open() && waker.must_ring() {
            gate.arrive();
        }
        sleeper.retract();
    }
}

fn use_endpoint(host: &mut HostEnd) {
    let command = black_box(Command::Post(Operation::Barrier));
    host.commands.push(0, command.encoded_len(), |out| command.encode(0, out));
    black_box((host.tallies.finished(0), host.tallies.new_fault(0, &mut 0), host.published.load()));
}

fn use_mailbox(mailbox: &mut Mailbox, outbox: &mut Outbox) {
    if outbox.reserve(black_box(8)) {
        outbox.send(black_box(8), |body| body.fill(1));
    }
    outbox.tidy();
    if !mailbox.is_empty() {
        mailbox.drain(1, |sender, body| black_box((sender, body, true)).2);
    }
}
