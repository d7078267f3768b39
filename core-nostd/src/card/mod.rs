//! What a card and its *agent*, the driver on its host, tell each other.
//!
//! They share a [`Console`] at the start of the card's window. The card shows its [`Identity`]; the
//! agent, if that is its own, gives a [`Briefing`]; the card then has news, and serves its rank.

mod briefing;
mod errand;
mod trace;

use core::fmt::{self, Write};
use core::net::SocketAddrV4;

use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use self::briefing::{Briefing, Identity, Map};
pub use self::errand::{Answer, Errand, Form};
pub use self::trace::{Happening, Trace, TraceRing};
use crate::ethernet::Mac;
use crate::shared::sync::Relaxed;
use crate::shared::{LINE, Post, Region, Slate, Word};
use crate::{Fate, Rank};

/// The largest IP packet that a card takes.
pub const MTU: usize = 9000;
/// The most ranks that a console has room for.
pub const RANKS: usize = if cfg!(loom) { 4 } else { 1024 };

const ROUTE_WORDS: usize = 3;
/// loom has to model every word.
const HATCH_AT: usize = if cfg!(loom) { 2 << 10 } else { 64 << 10 };

/// What a card has done, beside what its core counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
#[non_exhaustive]
pub struct Vitals {
    /// Packets given to its port.
    pub packets_sent: u64,
    /// Packets taken from its port.
    pub packets_received: u64,
    /// Those of them that were not UDP to its address.
    pub strays: u64,
    /// Times that it needed its agent: for a segment, a pin, or memory outside its window.
    pub errands: u64,
    /// Times that it went to sleep for lack of work.
    pub sleeps: u64,
    /// Instructions in the polls that found work. Zero where they are not counted.
    pub instructions: u64,
    /// The most bytes of stack that it had used when it last looked, as it does every 5 ms of work.
    pub stack_used: u64,
    /// The bytes of its stack.
    pub stack_size: u64,
    /// The packet buffers that it had room for, in each lane and direction.
    pub buffers: u64,
}

/// Why a card has stopped. It displays as what the card did, such as `panicked at ...`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Epitaph {
    /// That of the instruction which trapped, or zero.
    pub address: u64,
    len: u64,
    text: [u8; 480],
}

/// The words that a card and its agent share. Each has one writer.
#[derive(Clone, Copy)]
pub struct Console<'a> {
    /// From the card. It comes first in every version.
    pub identity: Post<'a, Identity>,
    /// From the card.
    pub epitaph: Post<'a, Epitaph>,
    /// From the card, when the rank is to be woken.
    pub news: Post<'a, ()>,
    /// From the card, which then waits for the answer.
    pub errand: Post<'a, Form>,
    /// From the card.
    pub vitals: Slate<'a, Vitals>,
    /// From the card.
    pub trace: TraceRing<'a>,
    /// The card's, as a [`Sleeper`](crate::shared::Sleeper).
    pub card_bell: &'a Word,
    /// The agent's.
    pub agent_bell: &'a Word,
    /// From the agent, after the routes.
    pub briefing: Post<'a, Briefing>,
    /// From the agent.
    pub answer: Post<'a, Answer>,
    /// From the agent, when a rank's fate has changed.
    pub losses: Post<'a, ()>,
    fates: &'a [Word],
    routes: &'a [[Word; ROUTE_WORDS]],
    /// An errand's bytes. They are the agent's from the errand until its answer, else the card's.
    pub hatch: Region<'a>,
}

impl<'a> Console<'a> {
    /// The memory that one takes.
    pub const BYTES: usize = HATCH_AT + Self::HATCH;
    /// The size of its hatch.
    pub const HATCH: usize = if cfg!(loom) { 16 } else { 64 << 10 };

    /// The console at the start of `region`.
    pub fn new(mut region: Region<'a>) -> Self {
        let mut front = region.cut(HATCH_AT);
        let mut cut = |bytes: usize| front.cut(bytes).words();
        Self {
            identity: Post::new(cut(LINE)),
            epitaph: Post::new(cut(4 * LINE)),
            news: Post::new(cut(LINE)),
            errand: Post::new(cut(LINE)),
            vitals: Slate::new(cut(LINE)),
            trace: TraceRing::new(cut(TraceRing::BYTES)),
            card_bell: &cut(LINE)[0],
            agent_bell: &cut(LINE)[0],
            briefing: Post::new(cut(2 * LINE)),
            answer: Post::new(cut(LINE)),
            losses: Post::new(cut(LINE)),
            fates: cut(4 * RANKS),
            routes: cut(4 * ROUTE_WORDS * RANKS).as_chunks().0,
            hatch: region.cut(Self::HATCH),
        }
    }

    /// For the agent: says where packets for `rank` go.
    pub fn set_route(&self, rank: Rank, (mac, address): (Mac, SocketAddrV4)) {
        let ([a, b, c, d], [p, q]) = (address.ip().octets(), address.port().to_be_bytes());
        Slate::new(&self.routes[rank as usize]).store(&[mac, [a, b, c, d, p, q]]);
    }

    /// Where they go. The route of the card's rank is its own address.
    #[inline]
    pub fn route(&self, rank: Rank) -> Option<(Mac, SocketAddrV4)> {
        let [mac, [a, b, c, d, p, q]] = Slate::new(self.routes.get(rank as usize)?).load();
        Some((mac, SocketAddrV4::new([a, b, c, d].into(), u16::from_be_bytes([p, q]))))
    }

    /// For the agent: tells of a loss.
    pub fn mourn(&self, rank: Rank, fate: Fate) {
        self.fates[rank as usize].store(1 + u32::from(fate == Fate::Left), Relaxed);
        self.losses.publish(&());
    }

    /// All that it has told of.
    pub fn fates(&self) -> impl Iterator<Item = (Rank, Fate)> + use<'a> {
        (0..).zip(self.fates).filter_map(|(rank, word)| match word.load(Relaxed) {
            0 => None,
            code => Some((rank, if code == 1 { Fate::Dead } else { Fate::Left })),
        })
    }
}

impl Epitaph {
    /// It keeps as much of `words` as it has room for.
    pub fn new(address: u64, words: fmt::Arguments) -> Self {
        let mut epitaph = Self { address, len: 0, text: [0; _] };
        let _ = epitaph.write_fmt(words);
        epitaph
    }
}

impl Write for Epitaph {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (place, byte) in self.text.iter_mut().skip(self.len as usize).zip(text.bytes()) {
            (*place, self.len) = (byte, self.len + 1);
        }
        Ok(())
    }
}

/// On one line, whatever the card wrote.
impl fmt::Display for Epitaph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.text.get(..self.len as usize).unwrap_or(&self.text);
        let mut letters = text.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
        letters.try_for_each(|it| f.write_char(if it.is_control() { ' ' } else { it }))
    }
}
