//! Anything at all in the endpoint and the workspace of one of three ranks that share a link.

use std::sync::atomic::Ordering::Relaxed;

use hydrant_core::collective::{Members, Order, Roster};
use hydrant_core::handler::Licence;
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{Backing, Listing, ring_bytes};
use hydrant_core::{Address, Fate, Memory, Operation};
use zerocopy::{FromBytes, IntoBytes};

use crate::Target;
use crate::rig::memory::{OPEN, PINNED_BY_CORE, PINNED_BY_HOST, SIZE};
use crate::rig::node::{Record, echo_licence};
use crate::rig::storage::SHAPE;
use crate::rig::{Cluster, ROGUE, work};
use crate::script::{Step, step, steps};

pub const TARGET: Target = Target {
    name: "descriptors",
    run,
    seeds,
    marks: &[
        "served beside the rogue",
        "a message of the rogue's handled",
        "a collective with the rogue finished",
        "a collective with the rogue failed",
        "a malformed record",
        "a move of the rogue's",
        "a call to the rogue",
        "a refusal",
    ],
};

/// The low two bits of `detail` are the ring, and the rest the label.
const RECORD: u8 = 0;
/// So many ticks, modulo 8, of a length that the upper half gives. With bit 3 the host stays away.
const WAIT: u8 = 1;
/// Rank 0 starts a transfer with the rogue, or a collective.
const APPROACH: u8 = 2;
const INVITE: u8 = 3;
/// The body is an offset from the head of ring `detail`, and words to store there.
const SCRIBBLE: u8 = 4;
/// The body goes to line `detail` of the workspace, which has rosters, desks and programs.
const WORKSPACE: u8 = 5;
const KINDS: u8 = 6;

const MOST_TICKS: usize = 100;
/// A loop of ten million instructions is allowed, and would take the time of a thousand inputs.
const MOST_BUDGET: u32 = 1000;

fn push(cluster: &mut Cluster, detail: u8, body: &[u8]) {
    let mut record = Record { ring: detail % 4, label: (detail / 4).into(), body: body.to_vec() };
    if let (Record::COMMANDS, Some((tag, Some(Command::Install(handler, bytes))))) =
        (record.ring, Command::decode(body))
        && let Ok(mut licence) = Licence::read_from_bytes(bytes)
    {
        licence.budget = licence.budget.min(MOST_BUDGET);
        record = Record::command(ROGUE, tag, Command::Install(handler, licence.as_bytes()));
    }
    cluster.rogue().push(&record);
}

fn scribble(cluster: &mut Cluster, ring: u8, body: &[u8]) {
    let Some((&offset, values)) = body.split_first_chunk() else { return };
    let before_end = 8 * SHAPE.tags + (7 - usize::from(ring % 7)) * ring_bytes(SHAPE.capacity);
    let first = (SHAPE.bytes() - before_end) / 4 + usize::from(u16::from_le_bytes(offset));
    let words = cluster.rogue().endpoint.words();
    for (index, &value) in (first..).zip(values.as_chunks().0) {
        words[index % words.len()].store(u32::from_le_bytes(value), Relaxed);
    }
}

/// The first byte is the cluster's variant.
fn run(input: &[u8]) {
    let Some((&variant, script)) = input.split_first() else { return };
    let mut storage = Default::default();
    let (mut cluster, mut ticks) = (Cluster::new(variant, &mut storage), 0..MOST_TICKS);
    for Step { kind, detail, body } in steps(script) {
        match kind % KINDS {
            RECORD => push(&mut cluster, detail, body),
            WAIT => {
                for _ in ticks.by_ref().take(usize::from(detail % 8)) {
                    if detail & 8 == 0 {
                        cluster.rogue().attend();
                    }
                    let frames = cluster.tick(10 << (detail / 16));
                    frames.iter().for_each(|frame| cluster.deliver_from_rogue(frame));
                }
            }
            APPROACH => cluster.approach(detail),
            INVITE => _ = cluster.invite(detail),
            SCRIBBLE => scribble(&mut cluster, detail, body),
            _ => {
                _ = cluster.rogue().memory().write(Address::workspace(64 * u64::from(detail)), body)
            }
        }
    }
    cluster.finish(true);
}

fn pushed(record: Record) -> Vec<u8> {
    step(RECORD, record.ring | (record.label as u8) << 2, &record.body)
}

/// What a host does besides transfers and collectives.
fn housekeeping() -> Vec<Vec<u8>> {
    let listing = Listing { generation: 0, backing: Backing::Bound { address: 0, len: 100 } };
    let program = crate::ebpf::programs().swap_remove(0);
    let instructions = program.len() as u32 / 8;
    let licence = Licence { instructions, budget: 100, ..echo_licence() };
    let commands = [
        Command::Segment(0, Some(listing)),
        Command::Segment(1, None),
        Command::Install(0, licence.as_bytes()),
        Command::Install(0, &[]),
        Command::Invalidate(PINNED_BY_HOST, SIZE, false),
        Command::Invalidate(PINNED_BY_CORE, 1, true),
        Command::Drain,
        Command::Flush([0, 0]),
        Command::Close,
    ];
    let mut table = [0; Roster::table_words(2)];
    let nodes = Roster::tabulate(&[0, ROGUE], |rank| rank, &mut table);
    let members = Members::Listed { at: 1024, nodes };
    let orders = [
        Order::Open { slot: work::TEAM, roster: Roster { id: 1, ranks: 2, me: 1, members } },
        Order::Open { slot: 3, roster: Roster { id: 9, ..Roster::world(1, 3, 2) } },
        Order::Close { slot: work::TEAM },
        Order::Abandon { slot: work::TEAM, sequence: 0 },
        Order::Break { slot: work::TEAM, rank: 2, fate: Fate::Left },
        Order::Lose { rank: 2, fate: Fate::Dead },
        Order::Rehome { ticket: 1, from: OPEN, to: OPEN.plus(2000), len: 592, tag: 3 },
        Order::Resume { ticket: 1 },
        Order::Dismiss { ticket: 1 },
        Order::Flush,
        Order::Retire,
    ];
    let commands = commands.into_iter().map(|it| Record::command(ROGUE, 3, it));
    let records = commands.chain(orders.map(Record::order)).chain([Record::chore_done(1)]);
    let stamps = (0..7).map(|ring| step(SCRIBBLE, ring, &[32, 0, 4, 0, 0, 0x40]));
    let busy = [
        step(WORKSPACE, 0, &program),
        step(WORKSPACE, 16, table.as_bytes()),
        step(APPROACH, 13, &[]),
        pushed(work::transfer(0, 14)),
        pushed(work::collective(0, 13)),
        step(WAIT, 2, &[]),
    ];
    let later = [step(APPROACH, 17, &[]), step(INVITE, 13, &[])].concat();
    records
        .map(pushed)
        .chain(stamps)
        .map(|it| [busy.concat(), it, later.clone()].concat())
        .collect()
}

/// What costs a host one record, and could cost its engine dearly.
fn excesses() -> Vec<Vec<u8>> {
    let members = Members::Listed { at: 0, nodes: 1 };
    let roster = Roster { id: 9, ranks: Roster::MOST, me: 0, members };
    let orders = [Order::Open { slot: 3, roster }, Order::Lose { rank: 2, fate: Fate::Dead }];
    // The core has such tags for operations of its own.
    let tagged = (0..8).map(|id| {
        let put = Operation::PutCopy { to: OPEN, data: b"x" };
        let put = pushed(Record::command(0, 0xffff_0000 + id, Command::Post(put)));
        [pushed(work::transfer(0, 14)), step(WAIT, 1, &[]), put.repeat(2), step(WAIT, 1, &[])]
            .concat()
    });
    vec![orders.map(Record::order).map(pushed).concat(), tagged.flatten().collect()]
}

fn seeds() -> Vec<Vec<u8>> {
    let transfers = (0..work::TRANSFERS).map(|which| {
        let [other, own] = [0, ROGUE].map(|to| pushed(work::transfer(to, which)));
        [other, own, step(APPROACH, which, &[])].concat()
    });
    let collectives = (0..work::collectives())
        .map(|which| [step(INVITE, which, &[]), pushed(work::collective(0, which))].concat());
    let scripts = transfers.chain(collectives).chain(housekeeping()).chain(excesses());
    let seed = |(script, variant)| [vec![variant], script, step(WAIT, 7, &[]).repeat(2)].concat();
    scripts.zip((0..4).cycle()).map(seed).collect()
}
