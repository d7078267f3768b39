//! Active Messages, in the one form that they have in packets, mailboxes and endpoints.
//!
//! A message is a 32-bit head (handler: 8 bits, arguments: 5, kind: 2, payload length: 17), the
//! arguments, a Long's destination, then the payload on a 16-byte boundary, padded to 4 bytes.

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Address, Fault};

/// The most arguments that a message has.
pub const MAX_ARGS: usize = 16;
/// The most payload bytes that travel inside a message.
pub const MAX_PAYLOAD: usize = 8192;
/// No message takes more bytes than this, wherever it is put.
pub const MAX_ENCODED: usize = HEAD + 4 * MAX_ARGS + size_of::<Target>() + ALIGN + MAX_PAYLOAD;

const HEAD: usize = 4;
const ALIGN: usize = 16;
const SHORT: u32 = 0;
const MEDIUM: u32 = 1;
const LONG: u32 = 2;
const LANDED: u32 = 3;

/// Requests may be answered; replies may not. They travel apart, so neither holds up the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Its handler may reply once.
    Request = 0,
    /// Its handler sends nothing.
    Reply = 1,
}

/// What comes with a message besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload<'a> {
    /// Nothing: a Short.
    None,
    /// Bytes that the handler borrows.
    Medium(&'a [u8]),
    /// Bytes that the receiver stores at an address before the handler runs.
    Long(Address, &'a [u8]),
    /// A Long whose bytes, so many of them, are at the address already.
    Landed(Address, u64),
}

/// An Active Message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    /// The number of the handler to run.
    pub handler: u8,
    /// Up to [`MAX_ARGS`] arguments.
    pub args: &'a [u32],
    /// Up to [`MAX_PAYLOAD`] bytes, unless they have landed.
    pub payload: Payload<'a>,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Target {
    offset: U64,
    len: U64,
    segment: u8,
    unused: [u8; 3],
}

impl<'a> Message<'a> {
    /// Refuses a message that cannot be encoded.
    #[inline(always)]
    pub fn check(&self) -> Result<(), Fault> {
        if let Payload::Long(to, _) | Payload::Landed(to, _) = self.payload {
            to.public()?;
        }
        if self.args.len() <= MAX_ARGS && self.carried().len() <= MAX_PAYLOAD {
            Ok(())
        } else {
            Err(Fault::TooLarge)
        }
    }

    #[inline(always)]
    fn carried(&self) -> &'a [u8] {
        match self.payload {
            Payload::Medium(bytes) | Payload::Long(_, bytes) => bytes,
            Payload::None | Payload::Landed(..) => &[],
        }
    }

    #[inline(always)]
    fn kind(&self) -> u32 {
        match self.payload {
            Payload::None => SHORT,
            Payload::Medium(_) => MEDIUM,
            Payload::Long(..) => LONG,
            Payload::Landed(..) => LANDED,
        }
    }

    /// The bytes that it takes when put `at` bytes past a 16-byte boundary.
    #[inline(always)]
    pub fn encoded_len(&self, at: usize) -> usize {
        payload_start(self.kind(), self.args.len(), at) + self.carried().len().next_multiple_of(4)
    }

    /// Writes a checked message into `out`, which is [`encoded_len`](Self::encoded_len) long.
    #[inline(always)]
    pub fn encode(&self, out: &mut [u8], at: usize) {
        let (kind, carried) = (self.kind(), self.carried());
        let head = u32::from(self.handler)
            | (self.args.len() as u32) << 8
            | kind << 13
            | (carried.len() as u32) << 15;
        let args_end = HEAD + 4 * self.args.len();
        out[..HEAD].copy_from_slice(&head.to_le_bytes());
        copy_args(&mut out[HEAD..args_end], self.args);
        let target = match self.payload {
            Payload::None => return,
            Payload::Medium(_) => None,
            Payload::Long(to, bytes) => Some((to, bytes.len() as u64)),
            Payload::Landed(to, len) => Some((to, len)),
        };
        if let Some((to, len)) = target {
            let Address { segment, offset } = to;
            let target = Target { offset: offset.into(), len: len.into(), segment, unused: [0; 3] };
            out[args_end..][..size_of::<Target>()].copy_from_slice(target.as_bytes());
        }
        out[payload_start(kind, self.args.len(), at)..][..carried.len()].copy_from_slice(carried);
    }

    /// Reads the message that starts `bytes`, and says how many bytes it took. Never panics.
    #[inline(always)]
    pub fn decode(bytes: &'a [u8], at: usize) -> Option<(Self, usize)> {
        let (head, rest) = bytes.split_first_chunk::<HEAD>()?;
        let head = u32::from_le_bytes(*head);
        let (handler, count) = (head as u8, (head >> 8) as usize & 31);
        let (kind, carried_len) = (head >> 13 & 3, (head >> 15) as usize);
        if count > MAX_ARGS {
            return None;
        }
        let (args, rest) = <[u32]>::ref_from_prefix_with_elems(rest, count).ok()?;
        if kind == SHORT {
            return Some((Self { handler, args, payload: Payload::None }, HEAD + 4 * count));
        }
        if carried_len > MAX_PAYLOAD {
            return None;
        }
        let start = payload_start(kind, count, at);
        let carried = bytes.get(start..start + carried_len)?;
        let payload = if kind == MEDIUM {
            Payload::Medium(carried)
        } else {
            let (target, _) = Target::read_from_prefix(rest).ok()?;
            let to = Address { segment: target.segment, offset: target.offset.get() };
            let to = to.public().ok()?;
            if kind == LONG {
                Payload::Long(to, carried)
            } else {
                Payload::Landed(to, target.len.get())
            }
        };
        Some((Self { handler, args, payload }, start + carried_len.next_multiple_of(4)))
    }
}

#[inline(always)]
fn payload_start(kind: u32, args: usize, at: usize) -> usize {
    let fixed = HEAD + 4 * args + if kind >= LONG { size_of::<Target>() } else { 0 };
    if kind == MEDIUM { (at + fixed).next_multiple_of(ALIGN) - at } else { fixed }
}

/// A call to `memcpy` would cost more than the rest of a Short.
#[inline(always)]
fn copy_args(out: &mut [u8], args: &[u32]) {
    match args {
        [] => {}
        [only] => out.copy_from_slice(only.as_bytes()),
        [_, _] => out[..8].copy_from_slice(&args.as_bytes()[..8]),
        _ => out.copy_from_slice(args.as_bytes()),
    }
}
