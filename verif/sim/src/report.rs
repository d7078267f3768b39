//! What a run exercised.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut};

use hydrant_core::{Counters, Micros};

use crate::random::mix;

macro_rules! stats {
    ($($line:literal: $($stat:ident $name:literal),+;)+) => {
        /// Something that is counted over all ranks.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Stat {
            $($(#[doc = concat!($line, ": ", $name, ".")] $stat,)+)+
        }

        impl Stat {
            pub const ALL: &[Self] = &[$($(Self::$stat,)+)+];
            const LINES: &[(&str, &[(Self, &str)])] = &[$(($line, &[$((Self::$stat, $name),)+]),)+];
        }
    };
}

stats! {
    "ranks": Direct "direct", Served "served", Absent "absent", Stalls "stalls";
    "finished": Requests "requests", Replies "replies", Puts "puts", Gets "gets",
        Atomics "atomics", Faults "faults";
    "teams": Barriers "barriers", Collectives "other collectives", Combined "combined by hosts",
        Rehomed "rehomed";
    "nodes": Records "records", QueueFull "full queues", Mapped "writes", Unmapped "refused";
    "access": Strided "strided", Notices "notifications", Held "holds ended", Released "released";
    "segments": Segments "commands", InTime "reached in time", Missed "missed";
    "messages": Prepared "built in place", Cancelled "cancelled", Large "of 64 KiB",
        Jammed "jammed", SetAside "set aside";
    "frames": Frames "sent", Retransmitted "retransmitted", Probes "probes",
        Fragments "fragments";
    "network": Lost "lost", Repeated "repeated", Delayed "delayed", Damaged "damaged",
        Overflowed "overflowed", Cut "cut off";
    "deaths": Deaths "ranks", Bereaved "operations ended", Broken "collectives ended",
        Orphaned "atomics left unanswered";
    "dropped": Duplicate "duplicate", NoRoom "no room", Corrupt "corrupt", Foreign "foreign",
        Malformed "malformed", Stale "stale", Refused "refused";
    "edges": Busy "busy", Unanswerable "handlers put off", SequenceWraps "sequence wraps",
        ClockWraps "clock wraps";
}

/// The totals of one run or several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    counts: [u64; Stat::ALL.len()],
    /// Simulated time until the last message was handled and the last operation finished.
    pub elapsed: Micros,
    /// The longest simulated time in which nothing was handled, finished or written.
    pub longest_lull: Micros,
    /// A hash of when each frame left, and of its header.
    pub digest: u64,
}

impl Default for Report {
    fn default() -> Self {
        Self { counts: [0; _], elapsed: 0, longest_lull: 0, digest: 0 }
    }
}

impl Report {
    /// Adds another run's totals.
    pub fn absorb(&mut self, other: &Self) {
        Stat::ALL.iter().for_each(|&stat| self[stat] += other[stat]);
        self.elapsed += other.elapsed;
        self.longest_lull = self.longest_lull.max(other.longest_lull);
        self.digest = mix(self.digest, other.digest);
    }

    pub(crate) fn add_core(&mut self, counters: Counters) {
        self[Stat::Frames] += counters.frames_sent;
        self[Stat::Retransmitted] += counters.retransmitted;
        self[Stat::Probes] += counters.probes;
        self[Stat::Duplicate] += counters.duplicates;
        self[Stat::NoRoom] += counters.no_room;
        self[Stat::Corrupt] += counters.corrupt;
        self[Stat::Foreign] += counters.foreign;
        self[Stat::Malformed] += counters.malformed;
        self[Stat::Stale] += counters.stale;
        self[Stat::Refused] += counters.refused;
    }
}

impl AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.absorb(&other);
    }
}

impl Index<Stat> for Report {
    type Output = u64;

    fn index(&self, stat: Stat) -> &u64 {
        &self.counts[stat as usize]
    }
}

impl IndexMut<Stat> for Report {
    fn index_mut(&mut self, stat: Stat) -> &mut u64 {
        &mut self.counts[stat as usize]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (line, stats) in Stat::LINES {
            let cells: Vec<_> =
                stats.iter().map(|&(stat, name)| format!("{} {name}", self[stat])).collect();
            writeln!(out, "  {line:<9} {}", cells.join(", "))?;
        }
        let (elapsed, lull) = (self.elapsed as f64 / 1e6, self.longest_lull as f64 / 1e6);
        writeln!(out, "  {:<9} {elapsed:.6} s simulated, longest lull {lull:.6} s", "time")
    }
}
