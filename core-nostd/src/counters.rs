//! What a core has done, and what it has dropped.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Running totals of one core. Frames that it drops are counted by cause.
///
/// Later releases may add fields, so its size and its bytes are no format.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
#[non_exhaustive]
pub struct Counters {
    /// Frames given to the link, acknowledgements and repeats included.
    pub frames_sent: u64,
    /// Frames that came from a rank of this job, undamaged.
    pub frames_received: u64,
    /// The bytes of the frames sent, headers included.
    pub bytes_sent: u64,
    /// And of the frames received.
    pub bytes_received: u64,
    /// Frames sent again, because they were lost or as a probe.
    pub retransmitted: u64,
    /// Probes sent after an acknowledgement failed to come.
    pub probes: u64,
    /// Frames, records and endpoint commands that made no sense.
    pub malformed: u64,
    /// Frames whose checksum was wrong.
    pub corrupt: u64,
    /// Frames of another job, version or rank.
    pub foreign: u64,
    /// Frames of another incarnation or far outside the window, and results that nothing awaits.
    pub stale: u64,
    /// Frames that had arrived before.
    pub duplicates: u64,
    /// Frames turned away for lack of room. Their senders repeat them.
    pub no_room: u64,
    /// Queries and writes of peers that failed: for their address, or in a handler.
    pub refused: u64,
    /// Calls that offloaded handlers have served.
    pub calls: u64,
    /// Accesses to paged memory, or parts of long ones, that found all their buckets pinned.
    pub firehose_hits: u64,
    /// Round trips made to move firehoses.
    pub firehose_moves: u64,
    /// Buckets of this rank's memory that have been pinned on demand.
    pub pins: u64,
    /// And unpinned again.
    pub unpins: u64,
    /// Reads and writes that the link has made by itself. One can carry several puts or gets.
    pub native_operations: u64,
    /// The bytes of the puts and gets that were done in that way.
    pub native_bytes: u64,
    /// Ranges of this rank's memory that have been registered with the link.
    pub registrations: u64,
}
