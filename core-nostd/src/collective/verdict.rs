//! What members have to agree on, and the finding that they do not.

use core::fmt;

use zerocopy::TryFromBytes;

use super::{Choice, Descriptor, Kernel, Kind, Reduction, Synchrony, mix};
use crate::{Fate, Fault, Rank};

/// What every member of a collective must have said alike. Each of its messages carries it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub(crate) len: u64,
    /// The [`FIELDS`].
    pub(crate) form: u64,
}

/// The lowest bit and the width of each part of a signature's form, in the order of blame.
const FIELDS: [(Dispute, u32, u32); 6] = [
    (Dispute::Operation, 0, 4),
    (Dispute::Root, 4, 23),
    (Dispute::Reduction, 27, 8),
    (Dispute::Options, 35, 6),
    (Dispute::Threads, 41, 9),
    (Dispute::Algorithm, 50, 14),
];
/// Reductions from here on are a host's. The rest of the byte is a hash of its width.
const HOSTED: u64 = 64;

impl Signature {
    /// That of `descriptor`, but for the sizes of blocks that vary.
    #[inline]
    pub fn of(descriptor: &Descriptor) -> Self {
        let Descriptor { kind, root, entry, exit, varies, known, choice, .. } = *descriptor;
        let reduction = match descriptor.reduction {
            None => 0,
            Some(Reduction::Builtin(kernel)) => kernel.code().into(),
            Some(Reduction::User(width)) => HOSTED + u64::from(width % 191),
        };
        let options =
            entry as u64 | (exit as u64) << 2 | u64::from(varies) << 4 | u64::from(known) << 5;
        let threads = if kind == Kind::AllToAll { descriptor.buffers[0].into() } else { 0 };
        let values = [kind as u64, root.into(), reduction, options, threads, choice.code()];
        let fields = FIELDS.iter().zip(values);
        let form = fields.fold(0, |form, (&(_, at, bits), it)| form | (it % (1 << bits)) << at);
        Self { len: if varies { 0 } else { descriptor.len }, form }
    }

    /// Adds it to a hash of all that a team has run.
    #[inline]
    pub fn extend(self, history: u64) -> u64 {
        mix(history.wrapping_add(self.len), self.form)
    }

    pub(crate) fn kind(self) -> Option<Kind> {
        kind_of(self.form % 16)
    }

    /// The first thing that two differ in, with their values of it.
    pub(crate) fn dispute(self, other: Self) -> (Dispute, [u64; 2]) {
        let differing = FIELDS.iter().find_map(|&(dispute, at, bits)| {
            let values = [self, other].map(|it| (it.form >> at) % (1 << bits));
            (values[0] != values[1]).then_some((dispute, values))
        });
        let varies = self.form >> FIELDS[3].1 & 16 != 0;
        match differing {
            // Different sizes lead to different algorithms, and are the cause.
            Some((dispute, values)) if dispute != Dispute::Algorithm || self.len == other.len => {
                (dispute, values)
            }
            _ if self.kind() == Some(Kind::Destroy) => (Dispute::History, [0; 2]),
            _ if varies => (Dispute::Counts, [0; 2]),
            _ => (Dispute::Size, [self.len, other.len]),
        }
    }
}

fn kind_of(code: u64) -> Option<Kind> {
    Kind::try_read_from_bytes(&[u8::try_from(code).ok()?]).ok()
}

/// What broke a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
#[non_exhaustive]
pub enum Dispute {
    /// Members called different collectives.
    Operation,
    /// They named different roots.
    Root,
    /// They gave different sizes.
    Size,
    /// They gave different lists of counts.
    Counts,
    /// They asked for different reductions or types.
    Reduction,
    /// They differ in their flags, or in whether blocks vary or targets are known.
    Options,
    /// They passed different numbers of buffers to an all-to-all.
    Threads,
    /// They chose different algorithms.
    Algorithm,
    /// They differ on where a known target is.
    Place,
    /// One was sent data for a collective that it had finished, so they described it differently.
    Surplus,
    /// They described some earlier collective differently.
    History,
    /// One stopped waiting for a call that cannot be taken up again.
    GaveUp,
    /// One's core could not use its buffers or its descriptor.
    Fault,
    /// One has died.
    Dead,
    /// One has left the job, and another is waiting for it.
    Left,
}

/// Why a team can no longer be used. Every member comes to hear of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// What was wrong.
    pub dispute: Dispute,
    /// How many collectives the team had had before that one.
    pub sequence: u32,
    /// The two ranks of the job that disagree, or twice the one that failed.
    pub ranks: [Rank; 2],
    pub(crate) values: [u64; 2],
}

impl Verdict {
    /// One that has no values to show.
    pub const fn new(dispute: Dispute, sequence: u32, ranks: [Rank; 2]) -> Self {
        Self { dispute, sequence, ranks, values: [0; 2] }
    }

    /// That `rank` has died or left.
    pub const fn of_loss(rank: Rank, fate: Fate, sequence: u32) -> Self {
        let dispute = if matches!(fate, Fate::Dead) { Dispute::Dead } else { Dispute::Left };
        Self::new(dispute, sequence, [rank; 2])
    }

    /// The rank whose loss it is, if it is one.
    pub fn loss(self) -> Option<(Rank, Fate)> {
        match self.dispute {
            Dispute::Dead => Some((self.ranks[0], Fate::Dead)),
            Dispute::Left => Some((self.ranks[0], Fate::Left)),
            _ => None,
        }
    }

    pub(crate) const fn fault(fault: Fault, sequence: u32, rank: Rank) -> Self {
        match fault {
            Fault::Dead => Self::of_loss(rank, Fate::Dead, sequence),
            _ => {
                Self { values: [fault as u64; 2], ..Self::new(Dispute::Fault, sequence, [rank; 2]) }
            }
        }
    }

    pub(crate) fn to_words(self) -> [u64; 4] {
        let Self { dispute, sequence, ranks, values } = self;
        let ranks = u64::from(ranks[0]) | u64::from(ranks[1]) << 32;
        [dispute as u64 | u64::from(sequence) << 32, ranks, values[0], values[1]]
    }

    pub(crate) fn from_words([head, ranks, first, second]: [u64; 4]) -> Option<Self> {
        Some(Self {
            dispute: Dispute::try_read_from_bytes(&[head as u8]).ok()?,
            sequence: (head >> 32) as u32,
            ranks: [ranks as u32, (ranks >> 32) as u32],
            values: [first, second],
        })
    }

    fn show(&self, value: u64, out: &mut fmt::Formatter) -> fmt::Result {
        match self.dispute {
            Dispute::Operation => out.write_str(kind_of(value).map_or("nothing", Kind::name)),
            Dispute::Size => write!(out, "{value} bytes"),
            Dispute::Reduction => match Kernel::from_code(value as u8) {
                Some(kernel) => write!(out, "the {kernel}"),
                None => out.write_str("a function on elements of its own"),
            },
            Dispute::Options => {
                let flag = |bits: u64| Synchrony::try_read_from_bytes(&[bits as u8 & 3]).ok();
                let [entry, exit] = [value, value >> 2].map(|it| flag(it).unwrap_or_default());
                write!(out, "entry {entry:?} and exit {exit:?}")?;
                out.write_str(if value & 16 != 0 { " with counts" } else { "" })?;
                out.write_str(if value & 32 != 0 { " with known targets" } else { "" })
            }
            Dispute::Algorithm => match Choice::from_code(value) {
                Some(choice) => write!(out, "{choice}"),
                None => out.write_str("an unknown one"),
            },
            _ => write!(out, "{value}"),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ([one, other], number) = (self.ranks, u64::from(self.sequence) + 1);
        let (what, shown) = match self.dispute {
            Dispute::Operation => ("the operation", true),
            Dispute::Root => ("the root", true),
            Dispute::Size => ("the size", true),
            Dispute::Reduction => ("the reduction", true),
            Dispute::Options => ("the options", true),
            Dispute::Threads => ("the number of buffers", true),
            Dispute::Algorithm => ("the algorithm", true),
            Dispute::Counts => ("the sizes of the blocks", false),
            Dispute::Place => ("the place of a target", false),
            Dispute::Surplus => ("the operation, root or size", false),
            Dispute::History => {
                return write!(
                    out,
                    "ranks {one} and {other} disagree on the operation, root or size of one of the \
                     team's collectives"
                );
            }
            Dispute::GaveUp => {
                return write!(out, "rank {one} gave up on the team's collective {number}");
            }
            Dispute::Dead => return write!(out, "rank {one} has died"),
            Dispute::Left => return write!(out, "rank {one} has left the job"),
            Dispute::Fault => {
                let fault = Fault::from_code(self.values[0] as u8);
                return write!(out, "rank {one} failed the team's collective {number}: {fault}");
            }
        };
        write!(
            out,
            "ranks {one} and {other} disagree on {what} of the team's collective {number}"
        )?;
        for (index, lead) in [":", ", and"].into_iter().enumerate().filter(|_| shown) {
            write!(out, "{lead} rank {} has ", self.ranks[index])?;
            self.show(self.values[index], out)?;
        }
        Ok(())
    }
}
