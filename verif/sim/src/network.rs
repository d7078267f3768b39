//! The link of every rank, and the weather between them.

use std::collections::{BTreeMap, VecDeque};

use hydrant_core::wire::Header;
use hydrant_core::{Link, Micros, Rank};

use crate::random::{Random, mix};
use crate::trace::{self, Frame};
use crate::{Partition, Report, Setting, Stat, Weather};

/// The most frames read in one poll.
const BURST: usize = 8;
const LONGEST_DELAY: Micros = 1_000_000;
/// Ethernet pads shorter frames.
const LEAST_FRAME: usize = 60;
/// The flag of a frame that holds part of a packet.
const FRAGMENT: u8 = 4;
const ORDERED: u8 = 8;

/// Whether an undamaged frame is one that waits for those before it.
pub fn is_ordered(frame: &[u8]) -> bool {
    frame[std::mem::offset_of!(Header, flags)] & ORDERED != 0
}

/// Acts as the link of the rank that was last [`select`](Self::select)ed.
pub struct Network {
    weather: Weather,
    partitions: Vec<Partition>,
    start: Micros,
    mtu: usize,
    first_sequence: u32,
    random: Random,
    ports: Vec<Port>,
    /// By arrival time, then by the order of launch.
    flying: BTreeMap<(Micros, u64), (Rank, Vec<u8>)>,
    launched: u64,
    carried: u64,
    staged: Vec<(Rank, Vec<u8>)>,
    rank: usize,
    now: Micros,
    pub report: Report,
}

#[derive(Default)]
struct Port {
    queue: VecDeque<Vec<u8>>,
    /// In nanoseconds, as a small frame takes far less than a microsecond.
    sending_until: u64,
    reading_until: u64,
}

impl Network {
    pub fn new(setting: &Setting) -> Self {
        Self {
            weather: setting.weather,
            partitions: setting.partitions.clone(),
            start: setting.start,
            mtu: setting.path.mtu,
            first_sequence: setting.key as u32,
            random: Random::new(setting.seed, "network"),
            ports: (0..setting.ranks()).map(|_| Port::default()).collect(),
            flying: BTreeMap::new(),
            launched: 0,
            carried: 0,
            staged: Vec::new(),
            rank: 0,
            now: 0,
            report: Report::default(),
        }
    }

    pub fn select(&mut self, rank: Rank, now: Micros) {
        assert!(self.staged.is_empty(), "rank {} staged frames and did not flush", self.rank);
        (self.rank, self.now) = (rank as usize, now);
    }

    pub fn next_arrival(&self) -> Option<Micros> {
        self.flying.first_key_value().map(|((time, _), _)| *time)
    }

    /// Puts the next frame in its rank's queue, and names that rank unless the queue was full.
    pub fn land(&mut self) -> Option<Rank> {
        let ((time, _), (to, frame)) = self.flying.pop_first()?;
        let queue = &mut self.ports[to as usize].queue;
        if queue.len() >= self.weather.queue {
            self.report[Stat::Overflowed] += 1;
            self.note(time, to, "has a full queue, and drops", &frame);
            return None;
        }
        queue.push_back(frame);
        Some(to)
    }

    /// When `rank` can read the next frame, if one is waiting.
    pub fn readable_at(&self, rank: Rank) -> Option<Micros> {
        let port = &self.ports[rank as usize];
        (!port.queue.is_empty()).then_some(port.reading_until / 1000)
    }

    fn note(&self, now: Micros, rank: Rank, what: &str, bytes: &[u8]) {
        let frame = Frame { bytes, first: self.first_sequence };
        trace::note(now - self.start, rank, format_args!("{what} {frame}"));
    }

    fn nanos(&self, frame: &[u8]) -> u64 {
        frame.len() as u64 * 1000 / self.weather.bytes_per_micro
    }

    fn observe(&mut self, frame: &[u8]) {
        let report = &mut self.report;
        let header = &frame[..size_of::<Header>()];
        let words = header.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        report.digest = words.fold(mix(report.digest, self.now), mix);
        let flags = header[std::mem::offset_of!(Header, flags)];
        let sequence = &header[std::mem::offset_of!(Header, sequence)..];
        report[Stat::Fragments] += u64::from(flags & FRAGMENT != 0);
        report[Stat::SequenceWraps] +=
            u64::from(flags != 0 && sequence == [0; 4] && self.first_sequence != 0);
    }

    fn carry(&mut self, to: Rank, mut frame: Vec<u8>) {
        self.observe(&frame);
        frame.resize(frame.len().max(LEAST_FRAME), 0xEE);
        let (weather, nanos) = (self.weather, self.nanos(&frame));
        let port = &mut self.ports[self.rank];
        port.sending_until = port.sending_until.max(self.now * 1000) + nanos;
        let arrival = port.sending_until / 1000 + weather.latency;
        let chosen = weather.lose_frame == Some(self.carried);
        self.carried += 1;
        let (now, from) = (self.now, self.rank as Rank);
        if self.partitions.iter().any(|it| it.cuts(now - self.start, from, to)) {
            self.report[Stat::Cut] += 1;
            return self.note(now, from, "sends into a partition", &frame);
        }
        if chosen || self.random.per_mille(weather.loss) {
            self.report[Stat::Lost] += 1;
            return self.note(now, from, "sends, and the network loses,", &frame);
        }
        self.note(now, from, "sends", &frame);
        if self.random.per_mille(weather.duplication) {
            self.report[Stat::Repeated] += 1;
            let late = self.random.scale(0, 100 * weather.latency);
            self.launch(to, frame.clone(), arrival + late);
        }
        self.launch(to, frame, arrival);
    }

    fn launch(&mut self, to: Rank, mut frame: Vec<u8>, mut arrival: Micros) {
        let (weather, is_damaged) = (self.weather, self.random.per_mille(self.weather.corruption));
        if is_damaged {
            self.note(self.now, self.rank as Rank, "has the network damage", &frame);
        }
        let random = &mut self.random;
        if is_damaged {
            self.report[Stat::Damaged] += 1;
            let at = random.index(frame.len());
            if random.percent(20) {
                frame.truncate(at);
            } else {
                frame[at] ^= 1 + random.below(255) as u8;
            }
        }
        let delay = if random.per_mille(weather.long_delay) {
            1 + random.scale(0, LONGEST_DELAY - 1)
        } else if random.per_mille(weather.reordering) {
            1 + random.below(3 * weather.latency)
        } else {
            0
        };
        self.report[Stat::Delayed] += u64::from(delay > 0);
        arrival += delay;
        self.launched += 1;
        self.flying.insert((arrival, self.launched), (to, frame));
    }
}

impl Link for Network {
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        assert!(len <= self.mtu, "a frame of {len} bytes on a link that takes {}", self.mtu);
        // A real link's buffers are not zeroed either.
        &mut self.staged.push_mut((to, vec![0xA5; len])).1
    }

    fn flush(&mut self) {
        for (to, frame) in std::mem::take(&mut self.staged) {
            self.carry(to, frame);
        }
    }

    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        if self.readable_at(self.rank as Rank).is_none_or(|time| time > self.now) {
            return 0;
        }
        let count = self.ports[self.rank].queue.len().min(BURST);
        let frames: Vec<_> = self.ports[self.rank].queue.drain(..count).collect();
        let nanos: u64 = frames.iter().map(|frame| self.nanos(frame)).sum();
        let port = &mut self.ports[self.rank];
        port.reading_until = port.reading_until.max(self.now * 1000) + nanos;
        for frame in &frames {
            self.note(self.now, self.rank as Rank, "reads", frame);
            each(frame);
        }
        count
    }
}
