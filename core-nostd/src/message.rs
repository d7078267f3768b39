//! Active Messages, in the one form that they have in packets, mailboxes and endpoints.
//!
//! A message is a 32-bit head (handler: 8 bits, arguments: 5, kind: 2, payload length: 17), the
//! arguments, a Long's destination, then the payload on a 16-byte boundary, padded to 4 bytes.

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Address, Fault};

/// The most arguments that a message has.
pub const MAX_ARGS: usize = 16;
/// The most payload bytes that a job can allow inside a message.
pub const MAX_PAYLOAD: usize = 65_536;

/// No message with up to `payload` bytes inside takes more than this, wherever it is put.
pub const fn max_encoded(payload: usize) -> usize {
    HEAD + 4 * MAX_ARGS + size_of::<Target>() + ALIGN + payload.next_multiple_of(4)
}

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
    /// So many bytes that are in place already: a Long's if it has an address, or else a Medium's.
    Prepared(Option<Address>, usize),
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
    place: U64,
    len: U64,
    segment: u8,
    unused: [u8; 3],
}

impl<'a> Message<'a> {
    /// Refuses a message that cannot be encoded, or that carries more than `most` bytes.
    #[inline(always)]
    pub fn check(&self, most: usize) -> Result<(), Fault> {
        if let Some((to, _)) = self.target() {
            to.public()?;
        }
        if self.args.len() <= MAX_ARGS && self.carried() <= most {
            Ok(())
        } else {
            Err(Fault::TooLarge)
        }
    }

    /// How many payload bytes travel inside it.
    #[inline(always)]
    pub fn carried(&self) -> usize {
        match self.payload {
            Payload::Medium(bytes) | Payload::Long(_, bytes) => bytes.len(),
            Payload::Prepared(_, len) => len,
            Payload::None | Payload::Landed(..) => 0,
        }
    }

    #[inline(always)]
    fn target(&self) -> Option<(Address, u64)> {
        match self.payload {
            Payload::Long(to, _) | Payload::Prepared(Some(to), _) => {
                Some((to, self.carried() as u64))
            }
            Payload::Landed(to, len) => Some((to, len)),
            Payload::None | Payload::Medium(_) | Payload::Prepared(None, _) => None,
        }
    }

    #[inline(always)]
    fn kind(&self) -> u32 {
        match self.payload {
            Payload::None => SHORT,
            Payload::Medium(_) | Payload::Prepared(None, _) => MEDIUM,
            Payload::Long(..) | Payload::Prepared(Some(_), _) => LONG,
            Payload::Landed(..) => LANDED,
        }
    }

    /// The bytes that it takes when put `at` bytes past a 16-byte boundary.
    #[inline(always)]
    pub fn encoded_len(&self, at: usize) -> usize {
        payload_start(self.kind(), self.args.len(), at) + self.carried().next_multiple_of(4)
    }

    /// The part of `out` that its payload would take.
    #[inline(always)]
    pub fn payload_room<'b>(&self, out: &'b mut [u8], at: usize) -> &'b mut [u8] {
        &mut out[payload_start(self.kind(), self.args.len(), at)..][..self.carried()]
    }

    /// Writes a checked message into `out`, which is [`encoded_len`](Self::encoded_len) long.
    #[inline(always)]
    pub fn encode(&self, out: &mut [u8], at: usize) {
        let head = u32::from(self.handler)
            | (self.args.len() as u32) << 8
            | self.kind() << 13
            | (self.carried() as u32) << 15;
        let args_end = HEAD + 4 * self.args.len();
        out[..HEAD].copy_from_slice(&head.to_le_bytes());
        copy_args(&mut out[HEAD..args_end], self.args);
        if let Some((to, len)) = self.target() {
            let (segment, place) = to.pack();
            let target = Target { place: place.into(), len: len.into(), segment, unused: [0; 3] };
            out[args_end..][..size_of::<Target>()].copy_from_slice(target.as_bytes());
        }
        if let Payload::Medium(bytes) | Payload::Long(_, bytes) = self.payload {
            self.payload_room(out, at).copy_from_slice(bytes);
        }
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
            let to = Address::unpack(target.segment, target.place.get());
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
    if kind == MEDIUM || kind == LONG { (at + fixed).next_multiple_of(ALIGN) - at } else { fixed }
}

/// A call to `memcpy` would cost more than the rest of a Short.
#[inline(always)]
fn copy_args(out: &mut [u8], args: &[u32]) {
    // The compiler would merge slices' copies into one such call.
    match (out.as_chunks_mut().0, args) {
        (_, []) => {}
        ([to], [only]) => *to = only.to_ne_bytes(),
        ([a, b], [first, second]) => (*a, *b) = (first.to_ne_bytes(), second.to_ne_bytes()),
        _ => out.copy_from_slice(args.as_bytes()),
    }
}
