//! What a host asks of its engine, as records of the endpoint's command ring.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Listing;
use crate::handler::Licence;
use crate::{Address, Atomic, Grid, Operation, Strided};

/// The most bytes of an [`Operation::PutCopy`] in a command, which every core accepts.
pub const COPY_LIMIT: usize = 512;

const PUT_COPY: u8 = 1;
const PUT: u8 = 2;
const GET: u8 = 3;
const FETCH: u8 = 4;
const UPDATE: u8 = 5;
const SEGMENT: u8 = 7;
const NOTIFY: u8 = 8;
const PUT_STRIDED: u8 = 9;
const GET_STRIDED: u8 = 10;
const CALL: u8 = 11;
const INSTALL: u8 = 12;
const INVALIDATE: u8 = 13;
const DRAIN: u8 = 14;
const CLOSE: u8 = 15;
const FLUSH: u8 = 16;

/// A request that finishes under a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    /// Post this.
    Post(Operation<'a>),
    /// The rank's segment of this number is now this one, or gone.
    Segment(u8, Option<Listing>),
    /// [`Core::install`](crate::Core::install) this handler, with the bytes of a [`Licence`] or none.
    Install(u8, &'a [u8]),
    /// [`Core::invalidate`](crate::Core::invalidate) so many bytes, of a segment that may be deleted.
    Invalidate(Address, u64, bool),
    /// Finish once the host's messages have been taken, and the core [is drained](crate::Core::is_drained).
    Drain,
    /// Finish once the rings of requests and replies have been taken up to these tails, and all
    /// that was queued by then [is flushed](crate::Core::is_flushed).
    Flush([u32; 2]),
    /// Never touch the rank's memory again.
    Close,
}

/// What every command starts with. A put's bytes, or the parts below, follow by its kind.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    kind: u8,
    unused: u8,
    /// It is wider than on the wire, so that a private address is refused and not taken for another.
    segment: u16,
    tag: u32,
    place: u64,
}

#[derive(Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Local {
    offset: u64,
    segment: u32,
    generation: u32,
    len: u64,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Shape {
    remote: Grid,
    local: [i64; Grid::DIMENSIONS],
    is_packed: u64,
    first: u64,
}

impl<'a> Command<'a> {
    /// The bytes that it takes.
    #[inline(always)]
    pub fn encoded_len(&self) -> usize {
        let mut len = size_of::<Head>();
        self.parts(|part| len += part.len());
        len
    }

    /// Writes it into `out`, which is [`encoded_len`](Self::encoded_len) long.
    #[inline(always)]
    pub fn encode(&self, tag: u32, out: &mut [u8]) {
        let mut at = size_of::<Head>();
        let (kind, remote) = self.parts(
            #[inline(always)]
            |part| {
                out[at..at + part.len()].copy_from_slice(part);
                at += part.len();
            },
        );
        let head = Head { kind, unused: 0, segment: remote.segment, tag, place: remote.pack().1 };
        out[..size_of::<Head>()].copy_from_slice(head.as_bytes());
    }

    /// Shows what follows the head, and returns the kind with the remote address.
    #[inline(always)]
    fn parts(&self, mut each: impl FnMut(&[u8])) -> (u8, Address) {
        let nowhere = Address::default();
        match *self {
            Self::Post(operation) => Self::operation_parts(operation, each),
            Self::Drain => (DRAIN, nowhere),
            Self::Close => (CLOSE, nowhere),
            Self::Flush(tails) => {
                each(tails.as_bytes());
                (FLUSH, nowhere)
            }
            Self::Segment(segment, listing) => {
                each(listing.map(Listing::to_words).unwrap_or_default().as_bytes());
                (SEGMENT, Address { segment: segment.into(), ..nowhere })
            }
            Self::Install(handler, licence) => {
                each(licence);
                (INSTALL, Address { segment: handler.into(), ..nowhere })
            }
            Self::Invalidate(at, len, deleted) => {
                each([len, deleted.into()].as_bytes());
                (INVALIDATE, at)
            }
        }
    }

    #[inline(always)]
    fn operation_parts(operation: Operation, mut each: impl FnMut(&[u8])) -> (u8, Address) {
        let nowhere = Address::default();
        let (kind, remote, local, len) = match operation {
            Operation::PutCopy { to, data } => {
                each(data);
                return (PUT_COPY, to);
            }
            Operation::Call { handler, args, reply, .. } => {
                let (into, room) =
                    reply.map_or((nowhere, 0), |(into, room)| (into, u64::from(room) + 1));
                (
                    CALL,
                    Address { segment: handler.into(), generation: 0, offset: args.len() as u64 },
                    into,
                    room,
                )
            }
            Operation::Put { to, from, len } => (PUT, to, from, len),
            Operation::Get { from, into, len } => (GET, from, into, len),
            Operation::PutStrided { to, from, shape } => (PUT_STRIDED, to, from, shape.count),
            Operation::GetStrided { from, into, shape } => (GET_STRIDED, from, into, shape.count),
            Operation::Fetch { at, into, .. } => (FETCH, at, into, 0),
            Operation::Update { at, .. } => (UPDATE, at, nowhere, 0),
            Operation::Notify { slot, value, guard } => {
                (NOTIFY, guard, nowhere, u64::from(slot) << 32 | u64::from(value))
            }
        };
        let (segment, generation) = (local.segment.into(), local.generation.into());
        each(Local { offset: local.offset, segment, generation, len }.as_bytes());
        match operation {
            Operation::Fetch { op, .. } | Operation::Update { op, .. } => {
                each(op.encode(&mut [0; _]))
            }
            Operation::PutStrided { shape, .. } | Operation::GetStrided { shape, .. } => {
                let Strided { remote, local, first, .. } = shape;
                each(
                    Shape {
                        remote,
                        local: local.unwrap_or_default(),
                        is_packed: local.is_none().into(),
                        first,
                    }
                    .as_bytes(),
                );
            }
            Operation::Call { args, payload, .. } => {
                each(args.as_bytes());
                each(payload);
            }
            _ => {}
        }
        (kind, remote)
    }

    /// Copies a command out and then checks it. Gives its tag, if even that is there.
    #[inline(always)]
    pub fn decode(bytes: &'a [u8]) -> Option<(u32, Option<Self>)> {
        let (head, rest) = Head::read_from_prefix(bytes).ok()?;
        Some((head.tag, Self::from_parts(&head, rest)))
    }

    #[inline(always)]
    fn from_parts(head: &Head, rest: &'a [u8]) -> Option<Self> {
        let remote = Address { segment: head.segment, ..Address::unpack(0, head.place) };
        match head.kind {
            PUT_COPY => return Some(Self::Post(Operation::PutCopy { to: remote, data: rest })),
            INSTALL if rest.is_empty() || rest.len() == size_of::<Licence>() => {
                return Some(Self::Install(head.segment.try_into().ok()?, rest));
            }
            DRAIN => return Some(Self::Drain),
            CLOSE => return Some(Self::Close),
            FLUSH => return FromBytes::read_from_bytes(rest).ok().map(Self::Flush),
            INVALIDATE => {
                let [len, deleted] = <[u64; 2]>::read_from_bytes(rest).ok()?;
                return Some(Self::Invalidate(remote, len, deleted != 0));
            }
            SEGMENT => {
                return Some(Self::Segment(
                    head.segment.try_into().ok()?,
                    Listing::from_words(FromBytes::read_from_bytes(rest).ok()?),
                ));
            }
            _ => {}
        }
        let (Local { offset, segment, generation, len }, rest) =
            Local::read_from_prefix(rest).ok()?;
        let local = Address { segment: segment as u16, generation: generation as u16, offset };
        let shape = || {
            let Shape { remote, local, is_packed, first } = Shape::read_from_bytes(rest).ok()?;
            Some(Strided { remote, local: (is_packed == 0).then_some(local), first, count: len })
        };
        Some(Self::Post(match head.kind {
            PUT => Operation::Put { to: remote, from: local, len },
            GET => Operation::Get { from: remote, into: local, len },
            PUT_STRIDED => Operation::PutStrided { to: remote, from: local, shape: shape()? },
            GET_STRIDED => Operation::GetStrided { from: remote, into: local, shape: shape()? },
            FETCH => Operation::Fetch { at: remote, op: Atomic::decode(rest)?, into: local },
            UPDATE => Operation::Update { at: remote, op: Atomic::decode(rest)? },
            CALL => {
                let (args, payload) =
                    <[u32]>::ref_from_prefix_with_elems(rest, remote.offset as usize).ok()?;
                let reply =
                    len.checked_sub(1).map(|room| (local, room.try_into().unwrap_or(u32::MAX)));
                Operation::Call { handler: head.segment.try_into().ok()?, args, payload, reply }
            }
            NOTIFY => {
                Operation::Notify { slot: (len >> 32) as u32, value: len as u32, guard: remote }
            }
            _ => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::super::Backing;
    use super::*;
    use crate::{Number, Verb};

    const FAR: Address = Address { segment: 1, generation: 7, offset: 2 << 40 };
    const NEAR: Address = Address::private(3 << 50);

    fn encoded(command: Command) -> Vec<u8> {
        let mut bytes = std::vec![0; command.encoded_len()];
        command.encode(9, &mut bytes);
        bytes
    }

    #[test]
    fn every_command_decodes_to_itself() {
        let swap = Atomic { expected: 4, ..Atomic::new(Verb::CompareSwap, Number::F32, 5) };
        let remote = Grid { piece: 3, counts: [4, 5, 6], strides: [-7, 8, 9] };
        let shape = Strided { remote, local: Some([1, -2, 3]), first: 10, count: 11 };
        let operations = [
            Operation::PutCopy { to: FAR, data: b"" },
            Operation::PutCopy { to: FAR, data: b"odd" },
            Operation::PutCopy { to: Address::private(1), data: b"refused later" },
            Operation::Put { to: FAR, from: NEAR, len: u64::MAX },
            Operation::Get { from: FAR, into: FAR, len: 6 },
            Operation::PutStrided { to: FAR, from: NEAR, shape },
            Operation::GetStrided {
                from: FAR,
                into: NEAR,
                shape: Strided { local: None, ..shape },
            },
            Operation::Update { at: FAR, op: Atomic::new(Verb::Max, Number::I64, 7) },
            Operation::Fetch { at: FAR, op: swap, into: NEAR },
            Operation::Notify { slot: 3, value: u32::MAX, guard: FAR },
        ];
        let backings = [
            Backing::File { descriptor: 4, offset: 5 << 40, len: 6 << 33 },
            Backing::Bound { address: 1 << 46, len: 0 },
        ];
        let listings = backings.map(|backing| Some(Listing { generation: 2, backing }));
        let segments =
            listings.into_iter().chain([None]).map(|listing| Command::Segment(8, listing));
        let endings = [Command::Drain, Command::Flush([5, u32::MAX]), Command::Close];
        for command in operations.map(Command::Post).into_iter().chain(segments).chain(endings) {
            assert_eq!(Command::decode(&encoded(command)), Some((9, Some(command))));
        }
    }

    #[test]
    fn a_malformed_command_keeps_its_tag() {
        let mut bytes = encoded(Command::Post(Operation::Get { from: FAR, into: NEAR, len: 1 }));
        for len in 0..bytes.len() {
            let tagged = len >= size_of::<Head>();
            assert_eq!(Command::decode(&bytes[..len]), tagged.then_some((9, None)));
        }
        bytes[0] = u8::MAX;
        assert_eq!(Command::decode(&bytes), Some((9, None)));
    }
}
