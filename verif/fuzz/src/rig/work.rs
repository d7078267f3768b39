//! Sound work of every kind between rank 0 and the rogue, for garbage to land in.

use hydrant_core::collective::{Choice, Descriptor, Kernel, Kind, Operator, Order, Reduction};
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Atomic, Grid, Number, Operation, Rank, Strided, Verb};

use super::memory::{OPEN, PINNED_BY_CORE, PINNED_BY_HOST, SIZE};
use super::node::Record;

/// The private bytes that this work reads and writes.
pub const LENT: u64 = 1200;
pub const TAG: u32 = 0;
/// The slot of the team of ranks 0 and 1, and its id.
pub const TEAM: u16 = 1;
const OPERATIONS: usize = 19;
/// How many kinds of [`transfer`] there are.
pub const TRANSFERS: u8 = OPERATIONS as u8 + 4;

fn operations() -> [Operation<'static>; OPERATIONS] {
    let (own, add) = (Address::private(0), Atomic::new(Verb::Add, Number::U64, 1));
    let swap = Atomic::compare_swap(Number::F32, 0, 5);
    let remote = Grid { piece: 8, counts: [10, 4, 2], strides: [16, -200, 1000] };
    let shape = Strided { remote, local: None, first: 0, count: 80 };
    let backwards = Strided { local: Some([-8, -80, -320]), first: 5, count: 75, ..shape };
    [
        Operation::PutCopy { to: OPEN.plus(8), data: b"copied" },
        Operation::PutCopy { to: OPEN.plus(SIZE), data: b"refused" },
        Operation::Put { to: OPEN.plus(64), from: own, len: 700 },
        Operation::Get { from: OPEN, into: own, len: LENT },
        Operation::Get { from: OPEN, into: own.plus(LENT - 16), len: 16 },
        Operation::Get { from: OPEN.plus(SIZE), into: own, len: 1 },
        Operation::Fetch { at: OPEN, op: swap, into: own.plus(LENT - 4) },
        Operation::Update { at: OPEN, op: add },
        Operation::Notify { slot: 1, value: 2, guard: OPEN },
        Operation::PutStrided { to: OPEN.plus(1000), from: own, shape },
        Operation::GetStrided { from: OPEN.plus(1000), into: own.plus(LENT - 640), shape },
        Operation::GetStrided { from: OPEN.plus(1000), into: own.plus(LENT - 8), shape: backwards },
        Operation::PutCopy { to: PINNED_BY_CORE.plus(510), data: b"rides" },
        Operation::Get { from: PINNED_BY_HOST.plus(1000), into: own, len: 700 },
        Operation::Put { to: PINNED_BY_CORE.plus(2000), from: PINNED_BY_HOST, len: 700 },
        Operation::Fetch { at: PINNED_BY_CORE.plus(SIZE - 8), op: add, into: own },
        Operation::Call { handler: 0, args: &[], payload: &[2; 600], reply: Some((own, 600)) },
        Operation::Call {
            handler: 0,
            args: &[],
            payload: b"x",
            reply: Some((own.plus(LENT - 9), 1)),
        },
        Operation::Call { handler: 0, args: &[1], payload: b"passed", reply: None },
    ]
}

/// An operation or a message.
pub fn transfer(to: Rank, which: u8) -> Record {
    let message = |class: Class, payload: Payload| {
        Record::message(to, class, Message { handler: 9, args: &[1, 2, 3], payload })
    };
    let which = usize::from(which % TRANSFERS);
    match which.checked_sub(OPERATIONS) {
        None => Record::command(to, TAG, Command::Post(operations()[which])),
        Some(0) => message(Class::Request, Payload::None),
        Some(1) => message(Class::Request, Payload::Medium(&[1; 700])),
        Some(2) => message(Class::Request, Payload::Landed(OPEN, 9)),
        Some(_) => message(Class::Reply, Payload::Long(OPEN, b"long")),
    }
}

/// Each kind with each of its algorithms.
fn schedules() -> impl Iterator<Item = (Kind, Choice)> + Clone {
    Kind::TUNABLE.into_iter().flat_map(|kind| {
        kind.algorithms().iter().map(move |&it| (kind, Choice { chunk: 9, ..Choice::of(it) }))
    })
}

/// How many kinds of [`collective`] there are.
pub fn collectives() -> u8 {
    3 * schedules().count() as u8
}

/// It is small, in chunks, or combined by the host.
pub fn collective(sequence: u32, which: u8) -> Record {
    let (kind, choice) = schedules().cycle().nth(usize::from(which / 3)).expect("it cycles");
    let sum = Reduction::Builtin(Kernel { operator: Operator::Sum, number: Number::F64 });
    let (len, reduction) =
        [(8, sum), (592, sum), (24, Reduction::User(12))][usize::from(which % 3)];
    let ticket = 1 + sequence as u16 % 3;
    let descriptor = Descriptor {
        team: TEAM,
        sequence,
        len: if kind.is_barrier() { 0 } else { len },
        reduction: kind.reduces().then_some(reduction),
        source: OPEN,
        target: Address::private(LENT - 2 * len),
        desk: 4096 * u64::from(ticket),
        ..Descriptor::new(kind)
    };
    let choice = choice.settle(&descriptor, 2, false);
    Record::order(Order::Start { ticket, descriptor: Descriptor { choice, ..descriptor } })
}
