//! The memory through which a host reaches a core that runs elsewhere.
//!
//! In order: a header, the core's readings, the jams, the request, reply, command and order
//! rings to the engine, the request, reply and report rings to the host, the tallies, and staging
//! space for buffers that the engine cannot see.
//! Every word has one writer, so none of it needs read-modify-write.

use super::ring::backlog;
use super::sync::Relaxed;
use super::{
    Consumer, Jams, LINE, Producer, Published, Readings, Region, Tallies, TallyReader, Word,
    ring_bytes,
};

const MAGIC: u32 = u32::from_le_bytes(*b"HYEP");
pub(crate) const VERSION: u32 = 1;
/// Room for 1,024 ranks. loom has to model every word.
const JAM_BYTES: usize = if cfg!(loom) { 16 } else { 3 * LINE };

/// The sizes of an endpoint's parts.
#[derive(Clone, Copy, Debug)]
pub struct EndpointShape {
    /// Each ring's capacity.
    pub capacity: usize,
    /// How many tags the tallies have. It is a multiple of 2.
    pub tags: usize,
    /// The bytes of staging space, a multiple of 16.
    pub staging: usize,
}

/// The host laid the endpoint out differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the rank's endpoint is not of version {VERSION}, or has other sizes than the engine's")]
pub struct EndpointError;

/// What the host holds. Rings of messages are indexed by [`Class`](crate::message::Class).
pub struct HostEnd<'a> {
    /// Messages to send, labelled with their target.
    pub outgoing: [Producer<'a>; 2],
    /// [`Command`](super::command::Command)s, labelled with their target.
    pub commands: Producer<'a>,
    /// [`Order`](crate::collective::Order)s. They never wait for room, as commands can.
    pub orders: Producer<'a>,
    /// Messages that have arrived, labelled with their source.
    pub incoming: [Consumer<'a>; 2],
    /// [`Report`](crate::collective::Report)s.
    pub reports: Consumer<'a>,
    /// What has become of the commands.
    pub tallies: TallyReader<'a>,
    /// The core's counters.
    pub published: Published<'a>,
    /// Whom not to send to for now.
    pub jams: Jams<'a>,
    /// What private addresses are offsets into.
    pub staging: Region<'a>,
}

/// What the engine holds: the other end of each part of a [`HostEnd`].
#[allow(missing_docs)]
pub struct EngineEnd<'a> {
    pub outgoing: [Consumer<'a>; 2],
    pub commands: Consumer<'a>,
    pub orders: Consumer<'a>,
    pub incoming: [Producer<'a>; 2],
    pub reports: Producer<'a>,
    pub tallies: Tallies<'a>,
    pub readings: Readings<'a>,
    pub jams: Jams<'a>,
    pub staging: Region<'a>,
}

struct Parts<'a> {
    header: &'a [Word],
    readings: Readings<'a>,
    jams: Jams<'a>,
    outgoing: [Region<'a>; 2],
    commands: Region<'a>,
    orders: Region<'a>,
    incoming: [Region<'a>; 2],
    reports: Region<'a>,
    tallies: &'a [Word],
    staging: Region<'a>,
}

impl EndpointShape {
    /// The memory that an endpoint takes.
    pub const fn bytes(&self) -> usize {
        LINE + Readings::BYTES
            + JAM_BYTES
            + 7 * ring_bytes(self.capacity)
            + 8 * self.tags
            + self.staging
    }

    /// For somebody who looks on: what the core of the endpoint in `region` shows.
    pub fn readings<'a>(&self, region: Region<'a>) -> Readings<'a> {
        self.cut(region).readings
    }

    /// The same: about how many records wait for the engine, and for the host.
    pub fn backlog(&self, region: Region) -> [usize; 2] {
        let Parts { outgoing: [a, b], commands, orders, incoming: [c, d], reports, .. } =
            self.cut(region);
        [&[a, b, commands, orders][..], &[c, d, reports]]
            .map(|it| it.iter().copied().map(backlog).sum())
    }

    fn header(&self) -> [u32; 5] {
        [MAGIC, VERSION, self.capacity as u32, self.tags as u32, self.staging as u32]
    }

    fn cut<'a>(&self, mut region: Region<'a>) -> Parts<'a> {
        let ring = ring_bytes(self.capacity);
        Parts {
            header: region.cut(LINE).words(),
            readings: Readings::new(region.cut(Readings::BYTES).words()),
            jams: Jams::new(region.cut(JAM_BYTES).words()),
            outgoing: [region.cut(ring), region.cut(ring)],
            commands: region.cut(ring),
            orders: region.cut(ring),
            incoming: [region.cut(ring), region.cut(ring)],
            reports: region.cut(ring),
            tallies: region.cut(8 * self.tags).words(),
            staging: region.cut(self.staging),
        }
    }
}

impl<'a> HostEnd<'a> {
    /// Lays an endpoint out in zeroed memory, before the engine is told of it.
    ///
    /// # Safety
    ///
    /// The region is used as this endpoint alone, and never has another host end.
    pub unsafe fn new(region: Region<'a>, shape: EndpointShape) -> Self {
        let parts = shape.cut(region);
        for (word, value) in parts.header.iter().zip(shape.header()) {
            word.store(value, Relaxed);
        }
        // SAFETY: the one host end holds one end of each ring, and the engine's holds the other.
        unsafe {
            Self {
                outgoing: parts.outgoing.map(|ring| Producer::new(ring, 0)),
                commands: Producer::new(parts.commands, 0),
                orders: Producer::new(parts.orders, 0),
                incoming: parts.incoming.map(|ring| Consumer::new(ring)),
                reports: Consumer::new(parts.reports),
                tallies: TallyReader::new(parts.tallies),
                published: parts.readings.counters,
                jams: parts.jams,
                staging: parts.staging,
            }
        }
    }
}

impl<'a> EngineEnd<'a> {
    /// Opens the endpoint that a host has laid out.
    ///
    /// # Safety
    ///
    /// The region is used as this endpoint alone, and never has another engine end.
    pub unsafe fn open(region: Region<'a>, shape: EndpointShape) -> Result<Self, EndpointError> {
        if region.size() < shape.bytes() {
            return Err(EndpointError);
        }
        let parts = shape.cut(region);
        if !parts.header.iter().zip(shape.header()).all(|(word, value)| word.load(Relaxed) == value)
        {
            return Err(EndpointError);
        }
        // SAFETY: the one engine end holds one end of each ring, and the host's holds the other.
        Ok(unsafe {
            Self {
                outgoing: parts.outgoing.map(|ring| Consumer::new(ring)),
                commands: Consumer::new(parts.commands),
                orders: Consumer::new(parts.orders),
                incoming: parts.incoming.map(|ring| Producer::new(ring, 0)),
                reports: Producer::new(parts.reports, 0),
                tallies: Tallies::new(parts.tallies),
                readings: parts.readings,
                jams: parts.jams,
                staging: parts.staging,
            }
        })
    }
}
