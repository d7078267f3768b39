//! What is said before a card starts.

use core::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::shared::{ENDPOINT_VERSION, EndpointShape};
use crate::{Config, Limits, Micros, Path, Pinning, Strategy, wire};

const CONSOLE_VERSION: u32 = 1;
const STRATEGIES: [Strategy; 4] =
    [Strategy::Firehose, Strategy::PinEverything, Strategy::Rendezvous, Strategy::Bounce];

/// Which Hydrant a card or an agent was built from. Its layout never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Identity {
    /// The versions of the console, the endpoint and the frames.
    formats: [u32; 3],
    release: [u8; 32],
}

impl Identity {
    /// That of this build.
    pub const OWN: Self = {
        let (name, mut release) = (env!("CARGO_PKG_VERSION").as_bytes(), [0; _]);
        release.split_at_mut(name.len()).0.copy_from_slice(name);
        Self { formats: [CONSOLE_VERSION, ENDPOINT_VERSION, wire::VERSION as u32], release }
    };
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let release = self.release.split(|&byte| byte == 0).next().unwrap_or_default();
        let [console, endpoint, frames] = self.formats;
        let release = release.escape_ascii();
        write!(f, "Hydrant {release} (console {console}, endpoint {endpoint}, frames {frames})")
    }
}

/// Where things are in a card's window. A pair is an offset and a length.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Map {
    /// The rank's descriptor for the file that the window shows.
    pub descriptor: u64,
    pub endpoint: u64,
    /// The fields of its [`EndpointShape`].
    pub shape: [u64; 3],
    pub workspace: [u64; 2],
    pub board: [u64; 2],
}

impl Map {
    /// That of the endpoint.
    pub fn shape(&self) -> EndpointShape {
        let [capacity, tags, staging] = self.shape.map(|size| size as usize);
        EndpointShape { capacity, tags, staging }
    }
}

/// All that a card needs to know to serve a rank.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Briefing {
    /// Its window.
    pub map: Map,
    /// How long it polls in vain before it sleeps.
    pub spin: Micros,
    key: u64,
    rank: u32,
    ranks: u32,
    mtu: u32,
    depth: u32,
    payload: u32,
    incarnation: u16,
    buckets: u16,
    bucket: u8,
    strategy: u8,
    strict: u8,
    verifies: u8,
    /// Not zero if its board's count of instructions means something.
    pub counts_instructions: u32,
}

impl Briefing {
    /// Of the limits in `config`, only the payload's is passed on.
    pub fn new(config: &Config, map: Map, spin: Micros, counts_instructions: bool) -> Self {
        let Config { rank, ranks, key, incarnation, path, limits, pinning } = *config;
        Self {
            map,
            spin,
            key,
            rank,
            ranks,
            mtu: path.mtu as u32,
            depth: path.depth as u32,
            payload: limits.payload,
            incarnation,
            buckets: pinning.buckets,
            bucket: pinning.bucket,
            strategy: STRATEGIES.iter().take_while(|&&it| it != pinning.strategy).count() as u8,
            strict: pinning.strict.into(),
            verifies: path.verifies.into(),
            counts_instructions: counts_instructions.into(),
        }
    }

    /// The configuration with the most buffers that fit a block of so many `bytes`.
    pub fn config(&self, bytes: usize) -> Option<Config> {
        let Self { key, rank, ranks, payload, incarnation, buckets, bucket, .. } = *self;
        let (mtu, depth) = (self.mtu as usize, self.depth as usize);
        let strategy = *STRATEGIES.get(usize::from(self.strategy))?;
        let with = |buffers: u16| Config {
            rank,
            ranks,
            key,
            incarnation,
            path: Path { mtu, depth, verifies: self.verifies != 0 },
            limits: Limits { buffers, payload, ..Limits::CARD },
            pinning: Pinning { strategy, strict: self.strict != 0, bucket, buckets },
        };
        (1..=Limits::CARD.buffers).rev().map(with).find(|config| config.block_bytes() <= bytes)
    }
}
