//! A message that owns its parts, and the ways to hand one over.

use std::fmt;

use hydrant_core::message::{Message, Payload};
use hydrant_core::{Address, Declined};

use crate::random::Random;
use crate::{Build, Kind};

/// An odd handler replies.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Letter {
    handler: u8,
    args: Vec<u32>,
    pub kind: Kind,
    /// A Long's segment, generation and offset, and the length of one that has landed.
    place: (u16, u16, u64, u64),
    pub bytes: Vec<u8>,
}

/// Takes messages of one class for one peer.
pub trait Slot {
    fn prepare(&mut self, message: &Message) -> Result<&mut [u8], Declined>;
    fn send(&mut self, message: &Message) -> Result<(), Declined>;
}

impl fmt::Display for Letter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { handler, args, kind, bytes, .. } = self;
        write!(
            out,
            "{kind:?} for handler {handler}, {} arguments, {} bytes",
            args.len(),
            bytes.len()
        )
    }
}

impl Letter {
    pub fn draw(random: &mut Random, kind: Kind, args: usize, len: usize, answered: bool) -> Self {
        let args: Vec<_> = (0..args).map(|_| random.word() as u32).collect();
        let (segment, generation) = (random.below(256) as u16, random.word() as u16);
        let to = Address { segment, generation, offset: random.below(Address::REACH) };
        let payload = match kind {
            Kind::Short => Payload::None,
            Kind::Medium => Payload::Medium(random.bytes(len)),
            Kind::Long => Payload::Long(to, random.bytes(len)),
            Kind::Landed => Payload::Landed(to, random.word()),
        };
        let handler = random.word() as u8 & !1 | u8::from(answered);
        Self::copy(&Message { handler, args: &args, payload })
    }

    pub fn copy(message: &Message) -> Self {
        let (kind, to, landed, bytes) = match message.payload {
            Payload::None => (Kind::Short, Address::default(), 0, &[][..]),
            Payload::Medium(bytes) => (Kind::Medium, Address::default(), 0, bytes),
            Payload::Long(to, bytes) => (Kind::Long, to, 0, bytes),
            Payload::Landed(to, len) => (Kind::Landed, to, len, &[][..]),
            Payload::Prepared(..) => panic!("a message arrived without its payload"),
        };
        let (handler, place) = (message.handler, (to.segment, to.generation, to.offset, landed));
        Self { handler, args: message.args.into(), kind, place, bytes: bytes.into() }
    }

    fn target(&self) -> Address {
        Address { segment: self.place.0, generation: self.place.1, offset: self.place.2 }
    }

    pub fn message(&self) -> Message<'_> {
        let payload = match self.kind {
            Kind::Short => Payload::None,
            Kind::Medium => Payload::Medium(&self.bytes),
            Kind::Long => Payload::Long(self.target(), &self.bytes),
            Kind::Landed => Payload::Landed(self.target(), self.place.3),
        };
        Message { handler: self.handler, args: &self.args, payload }
    }

    pub fn is_answered(&self) -> bool {
        self.handler % 2 == 1
    }

    /// Hands it to `slot`. Room that is prepared has `spare` bytes more than it needs.
    pub fn send(&self, slot: &mut impl Slot, build: Build, spare: usize) -> Result<(), Declined> {
        let (to, len) = ((self.kind == Kind::Long).then(|| self.target()), self.bytes.len());
        let prepared = |len| Message { payload: Payload::Prepared(to, len), ..self.message() };
        if build == Build::Copied {
            return slot.send(&self.message());
        }
        let room = slot.prepare(&prepared(len + spare))?;
        assert_eq!(room.len(), len + spare, "the size of a prepared payload");
        // Each word is the stamp of a record, should a ring ever take it for one.
        room.iter_mut().zip([0, 0, 0, 0x40].into_iter().cycle()).for_each(|(to, byte)| *to = byte);
        match build {
            Build::Cancelled => return Ok(()),
            Build::InPlace if matches!(self.kind, Kind::Medium | Kind::Long) => {
                room[..len].copy_from_slice(&self.bytes);
                assert_eq!(slot.send(&prepared(len)), Ok(()), "a message that was prepared");
            }
            _ => return slot.send(&self.message()),
        }
        Ok(())
    }
}
