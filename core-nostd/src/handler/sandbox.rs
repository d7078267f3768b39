//! What an eBPF program finds at its addresses, and its helper functions.
//!
//! An address is a region's number in its top byte, and an offset. `hydrant_handler.h` describes
//! the same things in C.

use zerocopy::{Immutable, IntoBytes};

use super::bpf::{self, Bus, CONSTANTS, Program, STACK, Stack, address, split};
use super::{Call, Ending, MAX_GRANTS, Trap};
use crate::Atomic;
use crate::message::MAX_ARGS;

const CONTEXT: u8 = 3;
const PAYLOAD: u8 = 4;
const SEGMENTS: u8 = 8;

const REPLY: u32 = 1;
const NOTIFY: u32 = 2;
const PASS_ON: u32 = 3;
const COPY: u32 = 4;
const _: () = assert!(COPY == bpf::HELPERS);

/// `struct hydrant_call`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Context {
    source: u32,
    rank: u32,
    arg_count: u32,
    reply_room: u32,
    args: [u32; MAX_ARGS],
    /// These are an address and a length.
    payload: [u64; 2],
    segments: [[u64; 2]; MAX_GRANTS],
}

struct Sandbox<'s, 'c> {
    call: &'s mut Call<'c>,
    context: Context,
    constants: &'s [u8],
}

/// Runs a program on a call. Anything that it returns but zero refuses the call.
#[inline]
pub(crate) fn run(
    program: Program,
    constants: &[u8],
    stack: &mut Stack,
    call: &mut Call,
) -> Result<(), Trap> {
    let mut context = Context {
        source: call.source,
        rank: call.rank,
        arg_count: call.args.len() as u32,
        reply_room: call.reply.len() as u32,
        args: [0; MAX_ARGS],
        payload: [address(PAYLOAD, 0), call.payload.len() as u64],
        segments: core::array::from_fn(|it| {
            [address(SEGMENTS + it as u8, 0), call.segment_len(it)]
        }),
    };
    context.args.iter_mut().zip(call.args).for_each(|(to, from)| *to = *from);
    let (mut budget, mut sandbox) = (call.budget, Sandbox { call, context, constants });
    let returned = program.run(address(CONTEXT, 0), &mut budget, stack, &mut sandbox);
    sandbox.call.budget = budget;
    // A handler returns an `int`.
    match returned? as u32 {
        0 => Ok(()),
        _ => Err(Trap::Refused),
    }
}

#[inline(always)]
fn range(bytes: &[u8], offset: u64, len: usize) -> Result<&[u8], Trap> {
    let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
    rest.and_then(|rest| rest.get(..len)).ok_or(Trap::Access)
}

impl Sandbox<'_, '_> {
    /// The segment that a region is, which the call refuses if it is none.
    #[inline(always)]
    fn segment(&mut self, region: u8) -> usize {
        // The machine counts instructions, so the call has nothing to count.
        self.call.budget = u32::MAX;
        region.wrapping_sub(SEGMENTS).into()
    }

    /// The bytes of a region that can only be read.
    #[inline(always)]
    fn fixed(&self, region: u8) -> Option<&[u8]> {
        match region {
            CONTEXT => Some(self.context.as_bytes()),
            PAYLOAD => Some(self.call.payload),
            CONSTANTS => Some(self.constants),
            _ => None,
        }
    }

    fn read_any(&mut self, at: u64, into: &mut [u8], stack: &Stack) -> Result<(), Trap> {
        match split(at) {
            (STACK, offset) => stack.get(offset, into.len()).map(|it| into.copy_from_slice(it)),
            _ => self.read(at, into),
        }
    }

    fn reply(&mut self, at: u64, len: usize, stack: &Stack) -> Result<(), Trap> {
        self.call.end(Ending::Replied(len))?;
        let reply = core::mem::take(&mut self.call.reply);
        let outcome = if len == 0 { Ok(()) } else { self.read_any(at, &mut reply[..len], stack) };
        self.call.reply = reply;
        outcome
    }

    fn check(&mut self, at: u64, len: usize, writes: bool, stack: &Stack) -> Result<(), Trap> {
        let (region, offset) = split(at);
        match self.fixed(region) {
            _ if region == STACK => stack.get(offset, len).map(drop),
            Some(bytes) if !writes => range(bytes, offset, len).map(drop),
            _ => {
                let segment = self.segment(region);
                self.call.reach(segment, offset, len, writes).map(drop)
            }
        }
    }

    /// As `memmove`.
    fn copy(&mut self, to: u64, from: u64, len: usize, stack: &mut Stack) -> Result<(), Trap> {
        let mut bounce = [0; 256];
        // One that does not fit must write none of its parts.
        if len > bounce.len() {
            self.check(from, len, false, stack)?;
            self.check(to, len, true, stack)?;
        }
        let parts = len.div_ceil(bounce.len());
        (0..parts).try_for_each(|index| {
            let done = if to > from { parts - 1 - index } else { index } * 256;
            let part = &mut bounce[..(len - done).min(256)];
            self.read_any(from + done as u64, part, stack)?;
            match split(to + done as u64) {
                (STACK, offset) => {
                    stack.get_mut(offset, part.len()).map(|it| it.copy_from_slice(part))
                }
                _ => self.write(to + done as u64, part),
            }
        })
    }
}

impl Bus for Sandbox<'_, '_> {
    #[inline(always)]
    fn read(&mut self, at: u64, into: &mut [u8]) -> Result<(), Trap> {
        let (region, offset) = split(at);
        let Some(bytes) = self.fixed(region) else {
            let segment = self.segment(region);
            return self.call.read(segment, offset, into);
        };
        range(bytes, offset, into.len()).map(|it| into.copy_from_slice(it))
    }

    #[inline(always)]
    fn write(&mut self, at: u64, data: &[u8]) -> Result<(), Trap> {
        let (segment, offset) = (self.segment(split(at).0), split(at).1);
        self.call.write(segment, offset, data)
    }

    #[inline]
    fn atomic(&mut self, at: u64, op: Atomic) -> Result<u64, Trap> {
        let (segment, offset) = (self.segment(split(at).0), split(at).1);
        self.call.atomic(segment, offset, op)
    }

    #[inline]
    fn helper(
        &mut self,
        number: u32,
        [a, b, c, ..]: [u64; 5],
        stack: &mut Stack,
        budget: &mut u32,
    ) -> Result<u64, Trap> {
        let mut charged = |len: u64| {
            let cost = u32::try_from(len / 8).ok().filter(|&cost| cost <= *budget);
            *budget -= cost.ok_or(Trap::Budget)?;
            usize::try_from(len).map_err(|_| Trap::Budget)
        };
        self.call.budget = u32::MAX;
        match number {
            REPLY => self.reply(a, charged(b)?, stack),
            NOTIFY => self.call.notify(a as u32, b as u32),
            PASS_ON => self.call.pass_on(),
            COPY => self.copy(a, b, charged(c)?, stack),
            _ => Err(Trap::Access),
        }
        .map(|()| 0)
    }
}
