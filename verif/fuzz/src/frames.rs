//! Any frames, from a peer that has the job's key, into a core with traffic under way.
//!
//! The rogue's own core answers soundly until it is muted, and its frames can be edited on the way.
//! The link is one that verifies, so no checksum hides the damage.

use hydrant_core::wire::{Header, VERSION};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::Target;
use crate::rig::{Cluster, KEY, ROGUE, work};
use crate::script::{Step, step, steps};

pub const TARGET: Target = Target {
    name: "frames",
    run,
    seeds,
    marks: &[
        "served beside the rogue",
        "a message of the rogue's handled",
        "a collective with the rogue finished",
        "a collective with the rogue failed",
        "a malformed frame",
        "a stale frame",
        "a duplicate",
        "a full inbox",
        "a refusal",
    ],
};

/// `detail` is the flags, and the body is the frame from its number of reports on.
const FORGE: u8 = 0;
/// The same, with a sequence number that counts from the one that is due.
const FORGE_IN_TURN: u8 = 1;
/// So many ticks, modulo 8, of a length that the other bits give.
const WAIT: u8 = 2;
/// Rank 0 starts a transfer, the rogue does, or both start a collective.
const APPROACH: u8 = 3;
const TRANSFER: u8 = 4;
const COLLECTIVE: u8 = 5;
/// The body is XORed into the rogue's next frame, at `detail`. With no body the frame is lost.
const EDIT: u8 = 6;
const MUTE: u8 = 7;
const KINDS: u8 = 8;

const FORGED_FROM: usize = std::mem::offset_of!(Header, reports);
const SEQUENCED: u8 = 1;
const FRAGMENT: u8 = 4;
const MOST_TICKS: usize = 100;

struct Conversation<'a> {
    cluster: Cluster<'a>,
    is_muted: bool,
    edits: Vec<(usize, Vec<u8>)>,
    /// By lane.
    due: [u32; 4],
    ticks: usize,
    /// For seeds: steps that have the same effect when the rogue is muted.
    transcript: Option<Vec<u8>>,
}

impl<'a> Conversation<'a> {
    fn new(cluster: Cluster<'a>) -> Self {
        let due = [KEY as u32; 4];
        Self { cluster, is_muted: false, edits: Vec::new(), due, ticks: 0, transcript: None }
    }

    fn take(&mut self, Step { kind, detail, body }: Step) {
        match kind % KINDS {
            kind @ (FORGE | FORGE_IN_TURN) => self.forge(kind == FORGE_IN_TURN, detail, body),
            WAIT => (0..detail % 8).for_each(|_| self.tick(10 << (detail / 16))),
            APPROACH => self.cluster.approach(detail),
            TRANSFER => _ = self.cluster.rogue().push(&work::transfer(0, detail)),
            COLLECTIVE => {
                let order = self.cluster.invite(detail);
                self.cluster.rogue().push(&order);
            }
            EDIT => self.edits.insert(0, (detail.into(), body.to_vec())),
            _ => self.is_muted = !self.is_muted,
        }
    }

    fn forge(&mut self, in_turn: bool, flags: u8, body: &[u8]) {
        let mut frame = [&Header::new_zeroed().as_bytes()[..FORGED_FROM], body].concat();
        let len = frame.len() as u16;
        if let Ok((header, _)) = Header::mut_from_prefix(&mut frame) {
            (header.version, header.flags, header.len) = (VERSION, flags, len.into());
            header.key = KEY.into();
            let base = if in_turn { self.due[usize::from(header.lane & 3)] } else { 0 };
            header.sequence = base.wrapping_add(header.sequence.get()).into();
        }
        self.deliver(frame);
    }

    fn deliver(&mut self, mut frame: Vec<u8>) {
        if let Ok((header, _)) = Header::mut_from_prefix(&mut frame) {
            // With the key it could pass for an honest rank, which nothing prevents.
            if header.source.get() <= 2 {
                header.source = ROGUE.into();
            }
            let due = &mut self.due[usize::from(header.lane & 3)];
            let is_due = header.flags & SEQUENCED != 0 && header.sequence == *due;
            *due = due.wrapping_add(is_due.into());
        }
        self.cluster.deliver_from_rogue(&frame);
    }

    fn tick(&mut self, micros: u64) {
        self.ticks += 1;
        if self.ticks > MOST_TICKS {
            return;
        }
        self.cluster.rogue().attend();
        let frames = self.cluster.tick(micros);
        self.transcript.iter_mut().for_each(|it| it.extend(step(WAIT, 1, &[])));
        for mut frame in if self.is_muted { Vec::new() } else { frames } {
            if let (Some(it), Ok((header, _))) =
                (&mut self.transcript, Header::ref_from_prefix(&frame))
            {
                it.extend(step(FORGE, header.flags, &frame[FORGED_FROM..]));
            }
            match self.edits.pop() {
                Some((_, bits)) if bits.is_empty() => continue,
                Some((at, bits)) => {
                    frame.iter_mut().skip(at).zip(bits).for_each(|it| *it.0 ^= it.1)
                }
                None => {}
            }
            self.deliver(frame);
        }
    }
}

/// The first byte says how memory is pinned.
fn run(input: &[u8]) {
    let Some((variant, script)) = input.split_first() else { return };
    let mut storage = Default::default();
    let mut conversation = Conversation::new(Cluster::new(variant & 1, &mut storage));
    steps(script).for_each(|step| conversation.take(step));
    conversation.cluster.finish(!conversation.is_muted);
}

/// An input with all that the rogue's core says after `opening`, for mutations to get at.
fn transcribe(opening: &[u8]) -> Vec<u8> {
    let mut storage = Default::default();
    let mut conversation = Conversation::new(Cluster::new(0, &mut storage));
    conversation.transcript = Some([&[0], &step(MUTE, 0, &[])[..], opening].concat());
    steps(opening).for_each(|step| conversation.take(step));
    (0..10).for_each(|_| conversation.tick(10));
    conversation.transcript.unwrap_or_default()
}

fn seeds() -> Vec<Vec<u8>> {
    let each = |kind: u8, count: u8| (0..count).map(move |which| step(kind, which, &[]));
    let transfers = each(APPROACH, work::TRANSFERS).chain(each(TRANSFER, work::TRANSFERS));
    let openings = Vec::from_iter(transfers.chain(each(COLLECTIVE, work::collectives())));
    let mishaps = [step(EDIT, 0, &[]), step(EDIT, 48, &[1]), step(WAIT, 0x57, &[])].concat();
    let live = openings.chunks(6).map(|some| [vec![1], some.concat(), mishaps.clone()].concat());
    openings.iter().map(|it| transcribe(it)).chain(live).chain(floods()).collect()
}

/// In each lane: empty packets, and fragments of packets that will never be whole.
fn floods() -> impl Iterator<Item = Vec<u8>> {
    let bodies: [(u8, &[u8]); 3] = [
        (SEQUENCED, &[]),
        (SEQUENCED | FRAGMENT, &[0, 0, 9, 0, 0, 0, 0, 0]),
        (SEQUENCED | FRAGMENT, &[1, 0, 9, 0, 0, 0, 0, 0]),
    ];
    (0..4).flat_map(move |lane| {
        bodies.map(|(flags, body)| {
            let frame = [&[0, lane, 0, 0, 0, 0], body].concat();
            [vec![0], step(FORGE_IN_TURN, flags, &frame).repeat(10)].concat()
        })
    })
}
