//! Everything about a job but its programs, and how a seed chooses it.

use hydrant_core::handler::MAX_BYTES;
use hydrant_core::link::{MAX_MTU, MIN_MTU};
use hydrant_core::message::{MAX_PAYLOAD, max_encoded};
use hydrant_core::{Config, Limits, Micros, Path, Pinning, Rank};

use crate::random::Random;
use crate::{Death, Partition, Sharing};

/// The most ranks in a job. Each keeps state for every other, and so many take about 6 GB.
pub const MAX_RANKS: u32 = 4096;

/// With this many buffers, a host that takes no messages must hold up nobody else.
const ROOMY: u16 = 8;
/// With this many, a core can also take a whole ring of the smallest size out of the way.
const AMPLE: u16 = 40;

/// A job's machines and network.
#[derive(Clone, Debug)]
pub struct Setting {
    pub seed: u64,
    pub key: u64,
    /// What the clock reads at first.
    pub start: Micros,
    pub path: Path,
    pub weather: Weather,
    /// One for each rank.
    pub habits: Vec<Habits>,
    /// This host takes no messages until all work that does not need it is done.
    pub absent: Option<Rank>,
    /// Without it, even the ranks of one node use the network.
    pub sharing: Option<Sharing>,
    pub partitions: Vec<Partition>,
    /// There are none beside an absent host.
    pub deaths: Vec<Death>,
}

/// What the network does to frames. Chances are in thousandths.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    /// One way.
    pub latency: Micros,
    /// The speed at which each rank sends, and at which it reads.
    pub bytes_per_micro: u64,
    /// The most frames that wait to be read. Further ones are dropped.
    pub queue: usize,
    pub loss: u64,
    pub duplication: u64,
    /// A frame takes up to four times as long.
    pub reordering: u64,
    /// A frame takes up to a second longer.
    pub long_delay: u64,
    /// Needs a path that does not verify.
    pub corruption: u64,
    /// The frame that is given to the network after so many others is lost.
    pub lose_frame: Option<u64>,
}

/// How a host reaches its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// It calls the core, and leaves sending to `transmit`.
    Direct,
    /// It also calls `push` after each fresh packet.
    Pushing,
    /// Through an endpoint whose rings have this capacity, and a `Service`.
    Served(usize),
}

/// How one rank behaves.
#[derive(Clone, Debug)]
pub struct Habits {
    pub node: u32,
    pub placement: Placement,
    pub limits: Limits,
    /// How long after it is due the core is polled.
    pub lag: Micros,
    /// The most messages of a class that the host handles in one go.
    pub appetite: usize,
    pub stalls: Vec<Stall>,
}

/// A time, from the job's start, in which a host takes no messages.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    pub from: Micros,
    pub until: Micros,
    /// Nothing else of the rank runs either.
    pub whole_rank: bool,
}

impl Setting {
    /// Tables that are quick to set up, and small enough for thousands of ranks.
    pub const MODEST: Limits = Limits {
        buffers: 4,
        transfers: 16,
        fetches: 1,
        flights: 256,
        gaps: 8,
        teams: 8,
        collectives: 8,
        cells: 64,
        programs: 0,
        payload: 0,
    };
    /// One of everything, but for the teams that a script may draw.
    pub const LEAST: Limits = Limits {
        buffers: 1,
        transfers: 1,
        fetches: 1,
        flights: 1,
        gaps: 1,
        teams: 3,
        collectives: 1,
        cells: 1,
        programs: 0,
        payload: 0,
    };

    /// Prompt ranks on a faultless 10 Gbit/s Ethernet with a round trip of about 20 µs.
    pub fn calm(ranks: u32) -> Self {
        let habits = |node| Habits {
            node,
            placement: Placement::Pushing,
            limits: Limits::HOST,
            lag: 0,
            appetite: usize::MAX,
            stalls: Vec::new(),
        };
        Self {
            seed: 0,
            key: 1,
            start: 0,
            path: Path { mtu: 1500, depth: 256, verifies: true },
            weather: Weather {
                latency: 10,
                bytes_per_micro: 1250,
                queue: 256,
                ..Weather::default()
            },
            habits: (0..ranks).map(habits).collect(),
            absent: None,
            sharing: None,
            partitions: Vec::new(),
            deaths: Vec::new(),
        }
    }

    /// The setting that `seed` stands for.
    pub fn draw(seed: u64, ranks: Option<u32>) -> Self {
        let random = &mut Random::new(seed, "setting");
        let most = random.pick(&[2, 3, 4, 4, 8, 8, 16, 64]);
        let ranks = ranks.unwrap_or(most - random.scale(0, u64::from(most) - 1) as u32);
        assert!((1..=MAX_RANKS).contains(&ranks), "a job has 1 to {MAX_RANKS} ranks");
        let absent = random.percent(20).then(|| random.below(ranks.into()) as Rank);
        let weather = Weather::draw(random);
        let any_mtu = random.scale(MIN_MTU as u64, MAX_MTU as u64) as usize;
        let path = Path {
            mtu: random.pick(&[MIN_MTU, 1500, 9000, MAX_MTU, any_mtu, any_mtu]),
            depth: if random.percent(50) { 1024 } else { random.scale(1, 512) as usize },
            verifies: weather.corruption == 0 && random.percent(80),
        };
        let about_to_wrap = u64::from(u32::MAX) - random.scale(0, 600);
        let first = if random.percent(70) { about_to_wrap } else { random.below(1 << 32) };
        let (served, stalling) = (random.pick(&[0, 30, 50, 100]), random.percent(40));
        let any_payload = random.scale(0, MAX_PAYLOAD as u64) as u32;
        let payload = random.pick(&[8192, 8192, any_payload, MAX_PAYLOAD as u32]);
        // Larger buffers for so many ranks would not fit one process.
        let payload = if ranks > 64 { payload.min(8192) } else { payload };
        let least_buffers = if ranks <= 16 && random.percent(60) { AMPLE } else { ROOMY };
        let shared_limits = random.percent(50).then(|| draw_limits(random, ranks, payload));
        let habits = (0..ranks).map(|_| {
            let mut limits = shared_limits.unwrap_or_else(|| draw_limits(random, ranks, payload));
            if absent.is_some() {
                limits.buffers = limits.buffers.max(least_buffers);
            }
            Habits::draw(random, limits, served, stalling)
        });
        let mut habits: Vec<_> = habits.collect();
        let sharing = draw_nodes(&mut Random::new(seed, "nodes"), &mut habits);
        let key = random.word() << 32 | first;
        let start = (random.scale(1, 1000) << 32) - random.scale(0, 100_000);
        let partitions = Partition::draw(seed, ranks);
        let deaths = if absent.is_none() { Death::draw(seed, ranks) } else { Vec::new() };
        Self { seed, key, start, path, weather, habits, absent, sharing, partitions, deaths }
    }

    /// The same for a job of paged accesses and calls, in which nobody dies.
    pub(crate) fn draw_for_calls(seed: u64, ranks: u32) -> Self {
        let mut setting = Self { deaths: Vec::new(), ..Self::draw(seed, Some(ranks)) };
        for habits in &mut setting.habits {
            habits.limits.payload = MAX_BYTES as u32;
            if let Placement::Served(capacity) = &mut habits.placement {
                *capacity = 32 << 10;
            }
        }
        setting
    }

    pub(crate) fn death_of(&self, rank: Rank) -> Option<Death> {
        self.deaths.iter().copied().find(|death| death.rank == rank)
    }

    /// What the clock reads when the last partition ends.
    pub(crate) fn healed_at(&self) -> Micros {
        self.start + self.partitions.iter().map(|it| it.during.end).max().unwrap_or(0)
    }

    pub fn ranks(&self) -> u32 {
        self.habits.len() as u32
    }

    pub(crate) fn config(&self, rank: Rank) -> Config {
        let (limits, pinning) = (self.habits[rank as usize].limits, Pinning::NONE);
        let (ranks, key, path) = (self.ranks(), self.key, self.path);
        Config { rank, ranks, key, incarnation: 1, path, limits, pinning }
    }

    /// The most bytes in a message.
    pub(crate) fn payload(&self) -> usize {
        self.habits[0].limits.payload as usize
    }

    /// Whether its ring may hold more for one peer than its core has buffers for.
    pub(crate) fn is_cramped(&self, rank: Rank) -> bool {
        let Habits { placement, limits, .. } = self.habits[rank as usize];
        matches!(placement, Placement::Served(capacity) if limits.buffers < AMPLE || capacity > least_ring(limits))
    }

    pub(crate) fn is_served(&self, rank: Rank) -> bool {
        matches!(self.habits[rank as usize].placement, Placement::Served(_))
    }
}

impl Weather {
    fn draw(random: &mut Random) -> Self {
        let mut rate = |most| if random.percent(50) { 1 + random.below(most) } else { 0 };
        Self {
            loss: rate(300),
            duplication: rate(200),
            reordering: rate(500),
            long_delay: rate(20),
            corruption: rate(50),
            latency: random.scale(1, 500),
            bytes_per_micro: random.pick(&[125, 1250, 12_500]),
            queue: if random.percent(50) { 4096 } else { random.scale(1, 128) as usize },
            lose_frame: None,
        }
    }
}

impl Habits {
    fn draw(random: &mut Random, limits: Limits, served: u64, stalling: bool) -> Self {
        let placement = if random.percent(served) {
            Placement::Served(least_ring(limits) * random.pick(&[1, 1, 4]))
        } else {
            random.pick(&[Placement::Direct, Placement::Pushing])
        };
        let stalls = (0..if stalling { random.below(4) } else { 0 }).map(|_| {
            let from = random.scale(0, 50_000);
            Stall { from, until: from + random.scale(1, 2_000_000), whole_rank: random.percent(50) }
        });
        let stalls = stalls.collect();
        let appetite = random.pick(&[1, 5, usize::MAX]);
        Self { node: 0, placement, limits, lag: random.scale(0, 60), appetite, stalls }
    }
}

/// Puts ranks on nodes, and sizes their tables for collectives.
fn draw_nodes(random: &mut Random, habits: &mut [Habits]) -> Option<Sharing> {
    let ranks = habits.len() as u64;
    let (per_node, scattered) = (random.scale(1, ranks), random.percent(40));
    for (rank, habits) in (0..).zip(habits) {
        habits.node = (if scattered { random.below(ranks) } else { rank } / per_node) as u32;
        habits.limits.collectives = random.scale(1, 16) as u16;
        habits.limits.cells = random.scale(1, 256) as u16;
    }
    random.percent(60).then(|| Sharing {
        queue: random.scale(1, 64) as usize,
        reordering: random.pick(&[0, 50]),
        refusal: random.pick(&[0, 30, 100]),
    })
}

/// A ring holds over twice its largest record, which is a message or a command.
fn least_ring(limits: Limits) -> usize {
    (2 * (max_encoded(limits.payload.max(512) as usize) + 32)).next_power_of_two()
}

fn draw_limits(random: &mut Random, ranks: u32, payload: u32) -> Limits {
    if random.percent(15) {
        return Limits { payload, ..Setting::LEAST };
    }
    // Buffers are most of a core's memory, and all ranks are in one process.
    let buffers = (256 / u64::from(ranks)).clamp(2, Limits::HOST.buffers.into());
    let mut size = |most| (random.scale(1, most).max(random.scale(1, most))) as u16;
    Limits {
        buffers: size(buffers),
        transfers: size(64),
        fetches: size(128),
        flights: size(2048),
        gaps: size(32),
        payload,
        ..Setting::LEAST
    }
}
