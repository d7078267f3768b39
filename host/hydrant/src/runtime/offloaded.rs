//! The host's end of an endpoint, and the staging of buffers that the engine cannot see.

use std::ptr;

use hydrant_core::message::{Class, MAX_ENCODED, Message};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{
    BODY_AT, Consumer, HostEnd, Jams, Producer, Published, Region, TallyReader,
};
use hydrant_core::{Address, Counters, Operation, Rank};
use hydrant_offload::{BellPull, ENDPOINT};

use super::siding::Siding;
use super::tags::{Tag, Tags};

/// Staging space is slots of two sizes, so that many small gets and a few large ones both fit.
const SMALL: Size = Size { bytes: 128, slots: 2048 };
const LARGE: Size = Size { bytes: 64 << 10, slots: 60 };
const _: () = assert!(SMALL.bytes * SMALL.slots + LARGE.bytes * LARGE.slots <= ENDPOINT.staging);
const _: () = assert!(Tag::COUNT + SMALL.slots + LARGE.slots <= ENDPOINT.tags);

struct Size {
    bytes: usize,
    slots: usize,
}

/// A piece of staging space, with a tag of its own.
struct Slot {
    offset: usize,
    tag: u32,
    posted: u32,
    faults_seen: u32,
}

/// Part of an operation that is using a slot.
struct Staged {
    slot: Slot,
    large: bool,
    owner: Tag,
    /// Where its bytes go when it has finished, if anywhere.
    into: Option<*mut u8>,
    len: usize,
}

/// The messages that an engine has passed on.
pub(crate) struct Incoming {
    pub requests: Siding,
    pub replies: Consumer<'static>,
}

pub(super) struct Offloaded {
    outgoing: [Producer<'static>; 2],
    commands: Producer<'static>,
    jams: Jams<'static>,
    bell: BellPull,
    tallies: TallyReader<'static>,
    published: Published<'static>,
    staging: Region<'static>,
    /// The small slots, then the large ones.
    free: [Vec<Slot>; 2],
    staged: Vec<Staged>,
}

impl Offloaded {
    pub fn new(end: HostEnd<'static>, bell: BellPull) -> (Self, Incoming) {
        let HostEnd { outgoing, commands, incoming, tallies, published, jams, staging } = end;
        let [requests, replies] = incoming;
        let (mut offset, mut tag) = (0, Tag::COUNT as u32);
        let free = [SMALL, LARGE].map(|size| {
            let slot = |_| {
                let slot = Slot { offset, tag, posted: 0, faults_seen: 0 };
                (offset, tag) = (offset + size.bytes, tag + 1);
                slot
            };
            (0..size.slots).map(slot).collect()
        });
        let staged = Vec::with_capacity(SMALL.slots + LARGE.slots);
        (
            Self { outgoing, commands, jams, bell, tallies, published, staging, free, staged },
            Incoming { requests: Siding::new(requests, jams), replies },
        )
    }

    #[inline(always)]
    pub fn ring(&mut self) {
        self.bell.ring();
    }

    #[inline(always)]
    pub fn send(&mut self, class: Class, to: Rank, message: &Message) -> bool {
        if class == Class::Request && self.jams.is_jammed(class, to) {
            return false;
        }
        let len = message.encoded_len(BODY_AT);
        let sent = self.outgoing[class as usize].push(
            to,
            len,
            #[inline(always)]
            |out| message.encode(out, BODY_AT),
        );
        self.ring();
        sent
    }

    #[inline(always)]
    pub fn can_reply(&mut self) -> bool {
        self.outgoing[Class::Reply as usize].has_room(MAX_ENCODED)
    }

    /// Returns whether all of `command` is now posted.
    ///
    /// # Safety
    ///
    /// As for `Remote::post`.
    #[inline(always)]
    pub unsafe fn post(
        &mut self,
        peer: Rank,
        command: &mut Command,
        tag: Tag,
        tags: &mut Tags,
    ) -> bool {
        if let Command::Post(operation) = command
            && local_end(operation).is_some_and(|end| end.segment == Address::PRIVATE)
        {
            // SAFETY: the caller's promise.
            return unsafe { self.post_staged(peer, operation, tag, tags) };
        }
        let posted = self.push(peer, command, tag.0);
        if posted {
            tags.count_posted(tag);
        }
        posted
    }

    #[inline(always)]
    fn push(&mut self, peer: Rank, command: &Command, tag: u32) -> bool {
        let pushed = self.commands.push(
            peer,
            command.encoded_len(),
            #[inline(always)]
            |out| command.encode(tag, out),
        );
        self.ring();
        pushed
    }

    /// Posts an operation on a private buffer a slot at a time, and leaves the rest in it.
    ///
    /// # Safety
    ///
    /// As for `Remote::post`.
    #[inline(never)]
    unsafe fn post_staged(
        &mut self,
        peer: Rank,
        operation: &mut Operation,
        owner: Tag,
        tags: &mut Tags,
    ) -> bool {
        while self.commands.has_room(Command::Post(*operation).encoded_len()) {
            let total = match *operation {
                Operation::Put { len, .. } | Operation::Get { len, .. } => len as usize,
                _ => size_of::<u64>(),
            };
            let (large, len) = (total > SMALL.bytes, total.min(LARGE.bytes));
            let Some(mut slot) = self.free[usize::from(large)].pop() else { break };
            let mut part = split_off(operation, len as u64);
            let is_put = matches!(part, Operation::Put { .. });
            let Some(end) = local_end(&mut part) else { break };
            let buffer = ptr::with_exposed_provenance_mut::<u8>(end.offset as usize);
            end.offset = slot.offset as u64;
            if is_put {
                // SAFETY: the buffer is valid by the caller's promise, and the slot is free.
                unsafe {
                    ptr::copy_nonoverlapping(buffer, self.staging.as_ptr().add(slot.offset), len)
                };
            }
            self.push(peer, &Command::Post(part), slot.tag);
            slot.posted = slot.posted.wrapping_add(1);
            tags.account(owner).staged += 1;
            self.staged.push(Staged { slot, large, owner, into: (!is_put).then_some(buffer), len });
            if len == total {
                return true;
            }
        }
        false
    }

    /// Frees the slots of parts that have finished, and says whether there were any.
    #[inline]
    pub fn reap(&mut self, tags: &mut Tags) -> bool {
        let (before, tallies) = (self.staged.len(), self.tallies);
        for mut part in
            self.staged.extract_if(.., |part| tallies.finished(part.slot.tag) == part.slot.posted)
        {
            let account = tags.account(part.owner);
            account.staged -= 1;
            match (tallies.new_fault(part.slot.tag, &mut part.slot.faults_seen), part.into) {
                (Some(fault), _) => account.fault = Some(fault),
                // SAFETY: the buffer is valid until its owner's tag is done, which it was not.
                (None, Some(into)) => unsafe {
                    ptr::copy_nonoverlapping(
                        self.staging.as_ptr().add(part.slot.offset),
                        into,
                        part.len,
                    );
                },
                (None, None) => {}
            }
            self.free[usize::from(part.large)].push(part.slot);
        }
        self.staged.len() != before
    }

    pub fn counters(&self) -> Counters {
        self.published.load()
    }
}

/// The address in this rank's memory that an operation reads or writes.
#[inline(always)]
fn local_end<'a>(operation: &'a mut Operation) -> Option<&'a mut Address> {
    match operation {
        Operation::Put { from: end, .. }
        | Operation::Get { into: end, .. }
        | Operation::Atomic { into: end, .. } => Some(end),
        Operation::PutCopy { .. } | Operation::Barrier => None,
    }
}

/// Takes the first `count` bytes off a put or a get. Anything else is taken whole.
fn split_off<'a>(operation: &mut Operation<'a>, count: u64) -> Operation<'a> {
    let mut first = *operation;
    if let Operation::Put { to, from, len } | Operation::Get { into: to, from, len } = operation {
        (*to, *from, *len) = (to.plus(count), from.plus(count), *len - count);
    }
    if let Operation::Put { len, .. } | Operation::Get { len, .. } = &mut first {
        *len = count;
    }
    first
}
