//! What a core is told at start-up.

use crate::link::{MAX_MTU, MIN_MTU};
use crate::message::MAX_PAYLOAD;
use crate::{Path, Pinning, Rank};

/// The sizes of a core's tables, each from 1 to [`Limits::MOST`].
///
/// A full table makes calls decline; any sizes make progress, however many peers there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Packet buffers for each lane, in each direction.
    pub buffers: u16,
    /// Transfers that are sent from their source, without a copy.
    pub transfers: u16,
    /// Gets and atomics that await their result.
    pub fetches: u16,
    /// Unacknowledged frames, besides the one that each busy lane can always have.
    pub flights: u16,
    /// Lanes that can keep frames which arrive behind a lost one.
    pub gaps: u16,
    /// Teams that the rank is in, the whole job among them.
    pub teams: u16,
    /// Collectives that have been started and not yet reported over.
    pub collectives: u16,
    /// Cells of 512 bytes, for the steps of collectives that arrive early.
    pub cells: u16,
    /// Bytes for the eBPF programs of all handlers together. It can be any number.
    pub programs: u32,
    /// The most bytes in a message's payload, up to [`MAX_PAYLOAD`]. It is the same across a job,
    /// and every buffer has room for it.
    pub payload: u32,
}

impl Limits {
    /// The largest size of any table.
    pub const MOST: u16 = 8192;

    /// Suits a host: about 13 MiB, of which only what is used becomes resident.
    pub const HOST: Self = Self {
        buffers: 128,
        transfers: 1024,
        fetches: 4096,
        flights: 4096,
        gaps: 256,
        teams: 2048,
        collectives: 2048,
        cells: 2048,
        programs: 1 << 20,
        payload: 8192,
    };

    /// Suits a card, which takes as many of these buffers as it has room for.
    pub const CARD: Self = Self {
        transfers: 128,
        fetches: 256,
        flights: 512,
        gaps: 64,
        collectives: 256,
        cells: 128,
        programs: 96 << 10,
        ..Self::HOST
    };
}

/// Everything that a core needs to know. All but `rank` and `limits` is the same across a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// The rank that this core speaks for.
    pub rank: Rank,
    /// How many ranks the job has.
    pub ranks: u32,
    /// The job's random key. Its low half is also every lane's first sequence number.
    pub key: u64,
    /// Frames of any other incarnation are stale.
    pub incarnation: u16,
    /// What the link can do.
    pub path: Path,
    /// The sizes of the tables.
    pub limits: Limits,
    /// How paged memory is reached.
    pub pinning: Pinning,
}

/// Why a core could not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its message")]
pub enum ConfigError {
    #[error("the rank is not one of the job's")]
    Rank,
    #[error("frames must hold {MIN_MTU} to {MAX_MTU} bytes")]
    Mtu,
    #[error(
        "every limit must be from 1 to {}, and a payload at most {MAX_PAYLOAD} bytes",
        Limits::MOST
    )]
    Limit,
    #[error("the block of storage is too small for these limits")]
    Block,
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let Limits { buffers, transfers, fetches, flights, gaps, payload, .. } = self.limits;
        let Limits { teams, collectives, cells, .. } = self.limits;
        let sizes = [buffers, transfers, fetches, flights, gaps, teams, collectives, cells];
        if self.rank >= self.ranks {
            Err(ConfigError::Rank)
        } else if !(MIN_MTU..=MAX_MTU).contains(&self.path.mtu) {
            Err(ConfigError::Mtu)
        } else if !sizes.iter().all(|size| (1..=Limits::MOST).contains(size))
            || payload as usize > MAX_PAYLOAD
            || self.pinning.buckets > Limits::MOST
            || !Pinning::BUCKET.contains(&self.pinning.bucket)
        {
            Err(ConfigError::Limit)
        } else {
            Ok(())
        }
    }
}
