//! What a rank has done between two samples.

use hydrant::Rank;
use hydrant_offload::panel::{Sample, text_of};
use serde::Serialize;

use super::census::Member;

/// A rank's line of `hydrant top`, and its object in the JSON.
#[derive(Serialize)]
pub struct Activity {
    pub rank: Rank,
    pub process: u32,
    pub link: String,
    pub placement: String,
    pub state: State,
    pub totals: Flows<u64>,
    pub per_second: Flows<f64>,
    pub queues: Queues,
    /// The share of the time that its engine's thread, or its card, had work.
    pub engine_load: Option<f64>,
    /// Those that have ever run, the busiest first.
    pub handlers: Vec<Handler>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// By a signal or a debugger.
    Stopped,
    /// A thread has been in one wait since the last sample.
    Waiting,
    Polling,
    /// It has not polled since the last sample.
    Away,
}

macro_rules! flows {
    ($sample:ident: $($name:ident = $total:expr,)*) => {
        #[derive(Serialize)]
        pub struct Flows<T> {
            $(pub $name: T,)*
        }

        impl Flows<u64> {
            fn of($sample: &Sample) -> Self {
                Self { $($name: $total,)* }
            }

            fn since(&self, earlier: &Self, seconds: f64) -> Flows<f64> {
                Flows { $($name: rate(self.$name, earlier.$name, seconds),)* }
            }
        }
    };
}

flows! { sample:
    messages_sent = sum(&sample.sent),
    messages_handled = sum(sample.handled.iter().flatten()),
    offloaded_calls = sample.counters.calls,
    frames_sent = sample.counters.frames_sent,
    frames_received = sample.counters.frames_received,
    bytes_sent = sample.counters.bytes_sent,
    bytes_received = sample.counters.bytes_received,
    native_bytes = sample.counters.native_bytes,
    retransmitted = sample.counters.retransmitted,
    dropped = {
        let it = &sample.counters;
        sum(&[it.malformed, it.corrupt, it.foreign, it.stale, it.duplicates, it.no_room])
    },
    firehose_hits = sample.counters.firehose_hits,
    firehose_moves = sample.counters.firehose_moves,
}

#[derive(Serialize)]
pub struct Queues {
    /// Messages, or packets of them, that the program has yet to take.
    pub inbound: usize,
    /// Packets, transfers and fetches that its core has queued or under way.
    pub outbound: u32,
    /// Records that its engine has yet to take.
    pub engine: usize,
    pub collectives: u32,
}

#[derive(Serialize)]
pub struct Handler {
    pub class: &'static str,
    pub index: usize,
    pub total: u64,
    pub per_second: f64,
}

fn sum<'a>(counts: impl IntoIterator<Item = &'a u64>) -> u64 {
    counts.into_iter().fold(0, |sum, &count| sum.wrapping_add(count))
}

fn rate(now: u64, earlier: u64, seconds: f64) -> f64 {
    now.saturating_sub(earlier) as f64 / seconds
}

impl State {
    pub fn between(earlier: &Member, now: &Member) -> Self {
        let span = now.taken - earlier.taken;
        match now.sample.waits.first() {
            _ if now.process.is_stopped => Self::Stopped,
            Some(wait) if wait.lasted >= span => Self::Waiting,
            None if now.sample.polls == earlier.sample.polls => Self::Away,
            _ => Self::Polling,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Waiting => "waiting",
            Self::Polling => "polling",
            Self::Away => "away",
        }
    }
}

impl Queues {
    pub fn of(Sample { unread, unserved, outlook, .. }: &Sample) -> Self {
        Self {
            inbound: unread + outlook.inbound as usize,
            outbound: outlook.outbound,
            engine: *unserved,
            collectives: outlook.collectives,
        }
    }
}

impl Activity {
    pub fn between(earlier: &Member, now: &Member) -> Self {
        let seconds = (now.taken - earlier.taken).as_secs_f64();
        let (before, after, label) = (&earlier.sample, &now.sample, now.sample.label);
        let mut handlers = Vec::new();
        for (class, name) in ["request", "reply"].into_iter().enumerate() {
            let counts = after.handled[class].iter().zip(&before.handled[class]).enumerate();
            handlers.extend(counts.filter(|it| *it.1.0 > 0).map(|(index, (&total, &earlier))| {
                Handler { class: name, index, total, per_second: rate(total, earlier, seconds) }
            }));
        }
        handlers.sort_by(|one, other| other.per_second.total_cmp(&one.per_second));
        let (totals, busy) =
            (Flows::of(after), rate(after.outlook.busy, before.outlook.busy, seconds));
        Self {
            rank: label.rank,
            process: label.process,
            link: text_of(&label.link),
            placement: text_of(&label.placement),
            state: State::between(earlier, now),
            per_second: totals.since(&Flows::of(before), seconds),
            totals,
            queues: Queues::of(after),
            engine_load: label.is_offloaded().then_some((busy / 1e6).min(1.0)),
            handlers,
        }
    }
}
