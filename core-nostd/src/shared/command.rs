//! What a host asks of its engine, as records of the endpoint's command ring.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Address, Atomic, Operation};

/// The most bytes of an [`Operation::PutCopy`] in a command, which every core accepts.
pub const COPY_LIMIT: usize = 512;

const PUT_COPY: u8 = 1;
const PUT: u8 = 2;
const GET: u8 = 3;
const FETCH_ADD: u8 = 4;
const COMPARE_SWAP: u8 = 5;
const BARRIER: u8 = 6;
const ATTACH: u8 = 7;

/// A request that finishes under a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    /// Post this.
    Post(Operation<'a>),
    /// Segment `at.segment` is the `len` bytes at `at.offset` of the rank's arena.
    #[allow(missing_docs)]
    Attach { at: Address, len: u64 },
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Head {
    kind: u8,
    segment: u8,
    local_segment: u8,
    unused: u8,
    tag: u32,
    offset: u64,
}

/// What follows the head of all but a copied put: a local offset and two values.
type Operands = [u64; 3];

impl<'a> Command<'a> {
    /// The bytes that it takes.
    #[inline(always)]
    pub fn encoded_len(&self) -> usize {
        size_of::<Head>()
            + match self {
                Self::Post(Operation::PutCopy { data, .. }) => data.len(),
                _ => size_of::<Operands>(),
            }
    }

    /// Writes it into `out`, which is [`encoded_len`](Self::encoded_len) long.
    #[inline(always)]
    pub fn encode(&self, tag: u32, out: &mut [u8]) {
        let nowhere = Address::default();
        let (kind, remote, local, first, second) = match *self {
            Self::Post(Operation::PutCopy { to, .. }) => (PUT_COPY, to, nowhere, 0, 0),
            Self::Post(Operation::Put { to, from, len }) => (PUT, to, from, len, 0),
            Self::Post(Operation::Get { from, into, len }) => (GET, from, into, len, 0),
            Self::Post(Operation::Atomic { at, op, into }) => match op {
                Atomic::FetchAdd(addend) => (FETCH_ADD, at, into, addend, 0),
                Atomic::CompareSwap { expected, new } => (COMPARE_SWAP, at, into, expected, new),
            },
            Self::Post(Operation::Barrier) => (BARRIER, nowhere, nowhere, 0, 0),
            Self::Attach { at, len } => (ATTACH, at, nowhere, len, 0),
        };
        let Address { segment, offset } = remote;
        let head = Head { kind, segment, local_segment: local.segment, unused: 0, tag, offset };
        let (head_room, rest) = out.split_at_mut(size_of::<Head>());
        head_room.copy_from_slice(head.as_bytes());
        match self {
            Self::Post(Operation::PutCopy { data, .. }) => rest.copy_from_slice(data),
            _ => rest.copy_from_slice([local.offset, first, second].as_bytes()),
        }
    }

    /// Copies a command out and then checks it. Gives its tag, if even that is there.
    #[inline(always)]
    pub fn decode(bytes: &'a [u8]) -> Option<(u32, Option<Self>)> {
        let (head, rest) = Head::read_from_prefix(bytes).ok()?;
        Some((head.tag, Self::from_parts(&head, rest)))
    }

    #[inline(always)]
    fn from_parts(head: &Head, rest: &'a [u8]) -> Option<Self> {
        let remote = Address { segment: head.segment, offset: head.offset };
        if head.kind == PUT_COPY {
            return Some(Self::Post(Operation::PutCopy { to: remote, data: rest }));
        }
        let [offset, first, second] = Operands::read_from_bytes(rest).ok()?;
        let local = Address { segment: head.local_segment, offset };
        let atomic = |op| Operation::Atomic { at: remote, op, into: local };
        Some(Self::Post(match head.kind {
            PUT => Operation::Put { to: remote, from: local, len: first },
            GET => Operation::Get { from: remote, into: local, len: first },
            FETCH_ADD => atomic(Atomic::FetchAdd(first)),
            COMPARE_SWAP => atomic(Atomic::CompareSwap { expected: first, new: second }),
            BARRIER => Operation::Barrier,
            ATTACH => return Some(Self::Attach { at: remote, len: first }),
            _ => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    const FAR: Address = Address { segment: 1, offset: 2 << 40 };
    const NEAR: Address = Address::private(3 << 40);

    fn encoded(command: Command) -> Vec<u8> {
        let mut bytes = std::vec![0; command.encoded_len()];
        command.encode(9, &mut bytes);
        bytes
    }

    #[test]
    fn every_command_decodes_to_itself() {
        let swap = Atomic::CompareSwap { expected: 4, new: 5 };
        let operations = [
            Operation::PutCopy { to: FAR, data: b"" },
            Operation::PutCopy { to: FAR, data: b"odd" },
            Operation::Put { to: FAR, from: NEAR, len: u64::MAX },
            Operation::Get { from: FAR, into: NEAR, len: 6 },
            Operation::Atomic { at: FAR, op: Atomic::FetchAdd(7), into: NEAR },
            Operation::Atomic { at: FAR, op: swap, into: NEAR },
            Operation::Barrier,
        ];
        let attach = Command::Attach { at: FAR, len: 8 };
        for command in operations.map(Command::Post).into_iter().chain([attach]) {
            assert_eq!(Command::decode(&encoded(command)), Some((9, Some(command))));
        }
    }

    #[test]
    fn a_malformed_command_keeps_its_tag() {
        let mut bytes = encoded(Command::Post(Operation::Barrier));
        for len in 0..bytes.len() {
            let tagged = len >= size_of::<Head>();
            assert_eq!(Command::decode(&bytes[..len]), tagged.then_some((9, None)));
        }
        bytes[0] = u8::MAX;
        assert_eq!(Command::decode(&bytes), Some((9, None)));
    }
}
