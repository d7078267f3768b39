//! Calls to offloaded handlers. They travel as queries, so they never wait for a host, and their
//! reply or their failure comes back as a get's result does.

use zerocopy::IntoBytes;

use super::query::{Stalled, Wanted};
use super::{Core, Declined, Queued};
use crate::handler::bpf::{MAX_CONSTANTS, MAX_INSTRUCTIONS, Program, Stack};
use crate::handler::{Call, Ending, Licence, MAX_BUDGET, MAX_BYTES, MAX_HANDLERS, Native, sandbox};
use crate::message::{MAX_ARGS, Message, Payload};
use crate::wire::{CALL, Lane, PASSING, RECORD, REPLY, Record};
use crate::{Address, Block, Fault, Limits, Memory, Rank};

/// Once a poll's calls have spent this much of their budgets, other ranks' cores have a turn.
const SLICE: u32 = 100_000;

#[derive(Clone, Copy)]
enum Code {
    Native(Native),
    /// Where its copy starts.
    Sandboxed(usize),
}

/// A rank's offloaded handlers.
pub(super) struct Handlers<'a> {
    table: &'a mut [Option<(Licence, Code)>],
    /// Programs, one after another in the order of their handlers.
    images: &'a mut [u8],
    stack: &'a mut Stack,
    reply: &'a mut [u8],
    /// What the calls of this poll have spent.
    pub spent: u32,
}

fn image_bytes(licence: &Licence) -> usize {
    8 * licence.instructions as usize + licence.constants as usize
}

impl<'a> Handlers<'a> {
    pub const fn cost(limits: Limits) -> usize {
        Block::cost::<Option<(Licence, Code)>>(MAX_HANDLERS)
            + Block::cost::<u8>(limits.programs as usize)
            + Block::cost::<Stack>(1)
            + Block::cost::<u8>(MAX_BYTES)
    }

    pub fn new(limits: Limits, block: &mut Block<'a>) -> Option<Self> {
        Some(Self {
            table: block.table(MAX_HANDLERS, || None)?,
            images: block.bytes(limits.programs as usize)?,
            stack: block.table(1, Stack::default)?.first_mut()?,
            reply: block.bytes(MAX_BYTES)?,
            spent: 0,
        })
    }

    #[inline]
    pub fn have_had_their_turn(&self) -> bool {
        self.spent >= SLICE
    }

    /// Copies a program out of the host's reach, and only then checks it.
    fn load(&mut self, licence: &Licence, memory: &impl Memory) -> Result<Code, Fault> {
        let end_of = |(licence, code): &(Licence, Code)| match code {
            Code::Sandboxed(start) => start + image_bytes(licence),
            Code::Native(_) => 0,
        };
        let start = self.table.iter().flatten().map(end_of).fold(0, usize::max);
        let count = licence.instructions as usize;
        if count > MAX_INSTRUCTIONS || licence.constants as usize > MAX_CONSTANTS {
            return Err(Fault::TooLarge);
        }
        let image =
            self.images.get_mut(start..start + image_bytes(licence)).ok_or(Fault::TooLarge)?;
        memory.read(Address::workspace(licence.image), image)?;
        let program =
            Program { code: image[..8 * count].as_chunks().0, entry: licence.entry as usize };
        program.check().map(|()| Code::Sandboxed(start)).map_err(|_| Fault::Malformed)
    }
}

/// A call's arguments, how many there are, and its payload.
fn parse<'b>(record: &Record, bytes: &'b [u8]) -> Option<([u32; MAX_ARGS], usize, &'b [u8])> {
    let (count, mut args) = ((record.place.get() >> 32) as u8 as usize, [0u32; MAX_ARGS]);
    let (given, payload) = bytes.split_at_checked(4 * count)?;
    args.as_mut_bytes().get_mut(..given.len())?.copy_from_slice(given);
    Some((args, count, payload))
}

impl Core<'_> {
    /// Makes this the offloaded handler of its number, or with no licence takes that away.
    ///
    /// A native one is looked up among `natives`.
    pub fn install(
        &mut self,
        handler: u8,
        licence: Option<&Licence>,
        natives: &[Native],
        memory: &impl Memory,
    ) -> Result<(), Fault> {
        let handlers = &mut self.handlers;
        *handlers.table.get_mut(usize::from(handler)).ok_or(Fault::NoHandler)? = None;
        let Some(licence) = licence else { return Ok(()) };
        let code = if licence.budget > MAX_BUDGET {
            return Err(Fault::TooLarge);
        } else if licence.instructions > 0 {
            handlers.load(licence, memory)?
        } else {
            Code::Native(
                *natives.iter().find(|it| it.id == licence.native).ok_or(Fault::NoHandler)?,
            )
        };
        handlers.table[usize::from(handler)] = Some((*licence, code));
        Ok(())
    }

    fn most_payload(&self) -> usize {
        MAX_BYTES.min(self.config.limits.payload as usize)
    }

    #[inline]
    pub(super) fn call(
        &mut self,
        peer: Rank,
        handler: u8,
        (args, payload): (&[u32], &[u8]),
        wanted: Wanted,
    ) -> Result<Queued, Declined> {
        if args.len() > MAX_ARGS
            || payload.len() > self.most_payload()
            || wanted.len > MAX_BYTES as u64
        {
            return Err(Fault::TooLarge.into());
        }
        let (offset, args) = ((args.len() as u64) << 32 | wanted.len, args.as_bytes());
        let at = Address { segment: handler.into(), generation: 0, offset };
        self.ask_with(peer, wanted, (CALL, at, args.len() + payload.len()), |out| {
            let (head, rest) = out.split_at_mut(args.len());
            head.copy_from_slice(args);
            rest.copy_from_slice(payload);
        })
    }

    /// Runs a handler. There is room for a packet to `peer`.
    #[inline]
    pub(super) fn serve_call(
        &mut self,
        peer: Rank,
        record: &Record,
        bytes: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Stalled> {
        let parsed = parse(record, bytes).filter(|it| it.2.len() <= self.most_payload());
        let (args, count, payload) = parsed.ok_or(Fault::Malformed)?;
        let Handlers { table, images, stack, reply, spent } = &mut self.handlers;
        let entry = table.get(usize::from(record.segment)).and_then(Option::as_ref);
        let (licence, code) = entry.ok_or(Fault::NoHandler)?;
        let mut call = Call {
            source: peer,
            rank: self.config.rank,
            args: &args[..count],
            payload,
            licence,
            memory,
            reply: reply.get_mut(..record.place.get() as u32 as usize).ok_or(Fault::Malformed)?,
            ending: if record.kind == PASSING { Ending::Passed } else { Ending::Silent },
            budget: licence.budget,
            notified: false,
        };
        let outcome = match *code {
            _ if record.kind == PASSING => Ok(()),
            Code::Native(native) => (native.run)(&mut call),
            Code::Sandboxed(start) => {
                let image = &images[start..start + image_bytes(licence)];
                let (code, constants) = image.split_at(8 * licence.instructions as usize);
                let program = Program { code: code.as_chunks().0, entry: licence.entry as usize };
                sandbox::run(program, constants, stack, &mut call)
            }
        };
        *spent += licence.budget - call.budget;
        self.counters.calls += u64::from(record.kind == CALL);
        let (ending, host) = (call.ending, licence.host());
        if call.notified {
            self.tallies.touch();
        }
        outcome.map_err(Fault::from)?;
        if ending == Ending::Passed {
            let payload = if payload.is_empty() { Payload::None } else { Payload::Medium(payload) };
            let handler = host.ok_or(Fault::NoHandler)?;
            if !self.hand_to_host(peer, &Message { handler, args: &args[..count], payload }) {
                return Err(Stalled::Parked(PASSING));
            }
        }
        Ok(self.send_reply(peer, record.tag.get(), ending)?)
    }

    #[inline]
    fn send_reply(&mut self, peer: Rank, ticket: u32, ending: Ending) -> Result<(), Declined> {
        let len = if let Ending::Replied(len) = ending { len } else { 0 };
        let reply = core::mem::take(&mut self.handlers.reply);
        let queued = if RECORD + len <= self.fill {
            let head = reply_head(ticket, ending == Ending::Passed, len, 0, len);
            self.append(peer, Lane::Data, head, &reply[..len]).map(drop)
        } else {
            let held = self.peers[peer as usize].outbound[Lane::Data as usize].held;
            let packet = self.new_packet(peer, Lane::Data, held).map(|buffer| {
                buffer.bytes[..len].copy_from_slice(&reply[..len]);
                (buffer.len, buffer.reply_to) = (len, Some(ticket));
            });
            self.close_packet(peer, Lane::Data);
            packet
        };
        self.handlers.reply = reply;
        queued
    }
}

/// The head for `len` bytes at `offset` of a reply of `total`.
#[inline]
pub(super) fn reply_head(
    ticket: u32,
    passed: bool,
    total: usize,
    offset: usize,
    len: usize,
) -> Record {
    let offset = (total as u64) << 32 | offset as u64;
    Record::new(REPLY, Address { segment: passed.into(), generation: 0, offset }, ticket, len)
}
