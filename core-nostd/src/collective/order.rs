//! What a host and its core say to each other about collectives, and those words in an endpoint.

use zerocopy::TryFromBytes;

use super::{Choice, Descriptor, Kernel, Members, Name, Reduction, Roster, Verdict};
use crate::{Address, Fate, Rank};

/// A collective's place in its core, below [`Limits::collectives`](crate::Limits::collectives).
///
/// The host hands these out, so a core never has to decline. One is free again once its
/// collective has been reported finished or failed.
pub type Ticket = u16;

/// What a host tells its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Order {
    /// Makes `slot` this team, before any member starts a collective on it. If the slot has a
    /// team of that id already, only its roster changes.
    Open { slot: u16, roster: Roster },
    /// Frees a slot. A collective that is still running there fails, and breaks its team.
    Close { slot: u16 },
    /// Breaks a team, and tells its members that this rank gave up on collective `sequence`.
    Abandon { slot: u16, sequence: u32 },
    /// Breaks a team that this rank could not join for the loss of another, and tells its members.
    Break { slot: u16, rank: Rank, fate: Fate },
    /// Starts a collective.
    Start { ticket: Ticket, descriptor: Descriptor },
    /// Releases the collectives that were waiting for more.
    Flush,
    /// Says that no more will be started on any team but the world, so that a member which waits
    /// for one is told.
    Retire,
    /// [`Core::lose`](crate::Core::lose)s a rank, for a host that has to be sure that its core knows.
    Lose { rank: Rank, fate: Fate },
    /// Answers an [`Event::Combine`].
    Resume { ticket: Ticket },
    /// Ends a ghost.
    Dismiss { ticket: Ticket },
    /// Copies `len` bytes of a collective's buffers, and uses the copy from now on.
    /// It is counted under `tag`.
    Rehome { ticket: Ticket, from: Address, to: Address, len: u64, tag: u32 },
}

/// What a core tells its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    /// Which collective it is about.
    pub ticket: Ticket,
    /// What has happened to it.
    pub event: Event,
}

/// What has happened to a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Event {
    /// It is over, and its buffers are free. A barrier comes with what its members called it.
    Finished(Name),
    /// Its team is broken, and this core has done with its buffers. A member that has yet to hear
    /// may still write to a target that lies in a segment.
    Failed(Verdict),
    /// The host is to combine the `len` bytes at these offsets of the workspace into `right`.
    Combine { left: u64, right: u64, len: u64 },
}

fn halves(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn byte<T: TryFromBytes>(word: u64, index: usize) -> Option<T> {
    T::try_read_from_bytes(&word.to_le_bytes()[index..=index]).ok()
}

impl Order {
    /// With the record's stamp and label, an order is two cache lines.
    pub const WORDS: usize = 12;

    /// It as a record of an endpoint.
    #[inline]
    pub fn to_words(&self) -> [u64; Self::WORDS] {
        let mut words = [0; Self::WORDS];
        let mut put = |code: u32, number: u16, rest: &[u64]| {
            words[0] = halves(code, number.into());
            words[1..=rest.len()].copy_from_slice(rest);
        };
        match *self {
            Self::Open { slot, roster: Roster { id, ranks, me, members } } => {
                let (code, wide, narrow) = match members {
                    Members::Strided { first, stride, per_node } => {
                        (1, halves(first, stride), per_node)
                    }
                    Members::Listed { at, nodes } => (2, at, nodes),
                };
                put(code, slot, &[id, halves(ranks, me), wide, narrow.into()]);
            }
            Self::Close { slot } => put(3, slot, &[]),
            Self::Abandon { slot, sequence } => put(4, slot, &[sequence.into()]),
            Self::Start { ticket, ref descriptor } => put(5, ticket, &descriptor.to_words()),
            Self::Retire => put(10, 0, &[]),
            Self::Lose { rank, fate } => put(11, (fate == Fate::Left).into(), &[rank.into()]),
            Self::Break { slot, rank, fate } => {
                put(12, slot, &[rank.into(), (fate == Fate::Left).into()])
            }
            Self::Flush => put(6, 0, &[]),
            Self::Resume { ticket } => put(7, ticket, &[]),
            Self::Dismiss { ticket } => put(8, ticket, &[]),
            Self::Rehome { ticket, from, to, len, tag } => {
                let ([a, b], [c, d]) = (from.to_words(), to.to_words());
                put(9, ticket, &[a, b, c, d, len, tag.into()]);
            }
        }
        words
    }

    /// Reads a record, which may be any words at all.
    #[inline]
    pub fn from_words([head, rest @ ..]: [u64; Self::WORDS]) -> Option<Self> {
        let (number, [a, b, c, d, e, f, ..]) = (u16::try_from(head >> 32).ok()?, rest);
        let open = |members: Members| {
            let roster = Roster { id: a, ranks: b as u32, me: (b >> 32) as u32, members };
            Self::Open { slot: number, roster }
        };
        let fate = |code: u64| if code == 0 { Fate::Dead } else { Fate::Left };
        Some(match head as u32 {
            1 => {
                let (first, stride) = (c as u32, (c >> 32) as u32);
                open(Members::Strided { first, stride, per_node: d as u32 })
            }
            2 => open(Members::Listed { at: c, nodes: d as u32 }),
            3 => Self::Close { slot: number },
            4 => Self::Abandon { slot: number, sequence: a as u32 },
            5 => Self::Start { ticket: number, descriptor: Descriptor::from_words(rest)? },
            6 => Self::Flush,
            10 => Self::Retire,
            11 => Self::Lose { rank: a as Rank, fate: fate(number.into()) },
            12 => Self::Break { slot: number, rank: a as Rank, fate: fate(b) },
            7 => Self::Resume { ticket: number },
            8 => Self::Dismiss { ticket: number },
            9 => {
                let (from, to) = (Address::from_words([a, b]), Address::from_words([c, d]));
                Self::Rehome { ticket: number, from, to, len: e, tag: f as u32 }
            }
            _ => return None,
        })
    }
}

impl Descriptor {
    #[inline]
    fn to_words(self) -> [u64; 11] {
        let (kernel, width) = match self.reduction {
            None => (0, 0),
            Some(Reduction::Builtin(kernel)) => (kernel.code(), 0),
            Some(Reduction::User(width)) => (u8::MAX, width),
        };
        let (kind, entry, exit) = (self.kind as u8, self.entry as u8, self.exit as u8);
        let [varies, known, more, ghost] =
            [self.varies, self.known, self.more, self.ghost].map(u8::from);
        let buffers = u32::from(self.buffers[0]) | u32::from(self.buffers[1]) << 16;
        let ([a, b], [c, d]) = (self.source.to_words(), self.target.to_words());
        [
            u64::from_le_bytes([kind, entry, exit, kernel, varies, known, more, ghost]),
            halves(self.sequence, self.root),
            halves(u32::from(self.team) | (self.choice.code() as u32) << 16, width),
            buffers.into(),
            self.len,
            self.name.to_word(),
            self.desk,
            a,
            b,
            c,
            d,
        ]
    }

    #[inline]
    fn from_words(words: [u64; 11]) -> Option<Self> {
        let [bytes, numbers, team, buffers, len, name, desk, a, b, c, d] = words;
        let reduction = match byte(bytes, 3)? {
            0 => None,
            u8::MAX => Some(Reduction::User((team >> 32) as u32)),
            code => Some(Reduction::Builtin(Kernel::from_code(code)?)),
        };
        Some(Self {
            team: team as u16,
            sequence: numbers as u32,
            kind: byte(bytes, 0)?,
            entry: byte(bytes, 1)?,
            exit: byte(bytes, 2)?,
            root: (numbers >> 32) as u32,
            len,
            reduction,
            choice: Choice::from_code(team >> 16)?,
            source: Address::from_words([a, b]),
            target: Address::from_words([c, d]),
            buffers: [buffers as u16, (buffers >> 16) as u16],
            varies: byte(bytes, 4)?,
            known: byte(bytes, 5)?,
            more: byte(bytes, 6)?,
            ghost: byte(bytes, 7)?,
            name: Name::from_word(name),
            desk,
        })
    }
}

impl Report {
    /// With the record's stamp and label, a report is 48 bytes.
    pub const WORDS: usize = 5;

    /// It as a record of an endpoint.
    #[inline]
    pub fn to_words(&self) -> [u64; Self::WORDS] {
        let (code, [a, b, c, d]) = match self.event {
            Event::Finished(name) => (1, [name.to_word(), 0, 0, 0]),
            Event::Failed(verdict) => (2, verdict.to_words()),
            Event::Combine { left, right, len } => (3, [left, right, len, 0]),
        };
        [halves(code, self.ticket.into()), a, b, c, d]
    }

    /// Reads a record, which may be any words at all.
    #[inline]
    pub fn from_words([head, a, b, c, d]: [u64; Self::WORDS]) -> Option<Self> {
        let event = match head as u32 {
            1 => Event::Finished(Name::from_word(a)),
            2 => Event::Failed(Verdict::from_words([a, b, c, d])?),
            3 => Event::Combine { left: a, right: b, len: c },
            _ => return None,
        };
        Some(Self { ticket: u16::try_from(head >> 32).ok()?, event })
    }
}
