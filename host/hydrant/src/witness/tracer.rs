//! Records a rank's marks, and sends them to the job's timeline in batches.

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hydrant_boot::trace::{BATCH, MAX_MARKS, Mark, Shape, Timeline, now};
use hydrant_boot::{Call, Plan};
use hydrant_core::message::{Class, Message};
use hydrant_core::shared::Readings;
use hydrant_core::{Operation, Rank};
use hydrant_offload::kernel_thread_id;
use hydrant_offload::panel::Whom;

use super::Want;
use crate::Result;
use crate::error::setup;
use crate::failure::{Caller, Line};

/// Nanoseconds between looks at the core's readings, which is as often as they change.
const LOOK_EVERY: u64 = 10_000_000;
const LEVELS: [&str; 5] =
    ["bytes sent", "bytes received", "retransmitted", "firehose hits", "outbound queue"];

pub(crate) struct Tracer(Mutex<State>);

struct State {
    rank: Rank,
    /// `None` unless the trace is open.
    sink: Option<Sink>,
    marks: Vec<Mark>,
    /// How many more the timeline takes from this rank, but for the ends of spans.
    allowed: u32,
    readings: Readings<'static>,
    levels: [u64; LEVELS.len()],
    next_look: u64,
}

enum Sink {
    Hub(Caller),
    /// A job with no launcher has no hub.
    File(Timeline),
}

/// Ends when it is dropped.
pub(crate) struct Span(&'static Tracer);

impl Tracer {
    /// Gives `None` unless the job is traced.
    pub fn new(plan: &Plan, rank: Rank, readings: Readings<'static>) -> Option<&'static Self> {
        plan.settings().trace.as_ref()?;
        let (marks, allowed) = (Vec::with_capacity(BATCH), MAX_MARKS / plan.ranks());
        let state =
            State { rank, sink: None, marks, allowed, readings, levels: [0; _], next_look: 0 };
        Some(Box::leak(Box::new(Self(state.into()))))
    }

    pub fn open(&self, plan: &Plan, line: Option<&Line>) -> Result<()> {
        self.state().sink = match line {
            Some(line) => Some(Sink::Hub(line.caller())),
            None => Timeline::create(plan).map_err(setup)?.map(Sink::File),
        };
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false if the timeline is full.
    #[cold]
    pub fn mark(
        &self,
        shape: Shape,
        name: impl Into<Cow<'static, str>>,
        peer: Option<Rank>,
        bytes: Option<u64>,
    ) -> bool {
        let (name, thread) = (name.into(), kernel_thread_id());
        self.state().add(Mark { at: now(), thread, shape, name, peer, bytes })
    }

    #[cold]
    pub fn wait(&'static self, want: Want) -> Option<Span> {
        let peer = if let Whom::Rank(rank) = want.whom() { Some(rank) } else { None };
        self.mark(Shape::Begin, want.name(), peer, None).then(|| Span(self))
    }

    #[cold]
    pub fn handler(&'static self, name: &'static str, message: &crate::Message) -> Option<Span> {
        let bytes = message.landed.map_or(message.payload().len(), |(_, range)| range.len);
        self.mark(Shape::Begin, name, Some(message.source), Some(bytes as u64)).then(|| Span(self))
    }

    /// `at` is from before the send, so that no message seems to be handled before it has left.
    #[cold]
    pub fn message(&self, at: u64, class: Class, to: Rank, message: &Message) {
        let name = if class == Class::Request { "request" } else { "reply" }.into();
        let (thread, peer, bytes) = (kernel_thread_id(), Some(to), Some(message.carried() as u64));
        self.state().add(Mark { at, thread, shape: Shape::Instant, name, peer, bytes });
    }

    #[cold]
    pub fn operation(&self, peer: Rank, operation: &Operation) {
        let (name, bytes) = match *operation {
            Operation::PutCopy { data, .. } => ("put", Some(data.len() as u64)),
            Operation::Put { len, .. } => ("put", Some(len)),
            Operation::Get { len, .. } => ("get", Some(len)),
            Operation::PutStrided { .. } => ("strided put", None),
            Operation::GetStrided { .. } => ("strided get", None),
            Operation::Fetch { .. } | Operation::Update { .. } => ("atomic", None),
            Operation::Notify { .. } => ("notify", None),
            Operation::Call { payload, .. } => ("call", Some(payload.len() as u64)),
        };
        self.mark(Shape::Instant, name, Some(peer), bytes);
    }

    /// Call when a wait has grown long, so that a job which is then killed shows where it was.
    pub fn flush(&self) {
        self.state().send();
    }

    /// Returns when the timeline has everything. Later marks are dropped.
    pub fn close(&self) {
        let mut state = self.state();
        state.look(now());
        state.send();
        if let Some(Sink::Hub(caller)) = state.sink.take() {
            caller.await_earlier_calls();
        }
    }
}

impl State {
    fn add(&mut self, mark: Mark) -> bool {
        let at = mark.at;
        let is_taken = self.allowed > 0 || matches!(mark.shape, Shape::End);
        if is_taken {
            self.push(mark);
        }
        if at >= self.next_look {
            self.look(at);
            self.send();
        }
        is_taken
    }

    fn push(&mut self, mark: Mark) {
        let (at, thread) = (mark.at, mark.thread);
        self.marks.push(mark);
        if self.marks.len() == BATCH {
            self.send();
        }
        let was_last = self.allowed == 1;
        self.allowed = self.allowed.saturating_sub(1);
        if was_last {
            let (rank, name) = (self.rank, "the trace is full".into());
            eprintln!(
                "hydrant: the trace of rank {rank} ends here, at its share of {MAX_MARKS} events"
            );
            self.push(Mark { at, thread, shape: Shape::Instant, name, peer: None, bytes: None });
        }
    }

    fn look(&mut self, at: u64) {
        self.next_look = at + LOOK_EVERY;
        let (counters, outlook) = self.readings.load();
        let values = [
            counters.bytes_sent + counters.native_bytes,
            counters.bytes_received,
            counters.retransmitted,
            counters.firehose_hits,
            outlook.outbound.into(),
        ];
        for (index, value) in values.into_iter().enumerate() {
            // One that has always been zero is not worth a track.
            if self.allowed > 0 && self.levels[index] != value {
                self.levels[index] = value;
                let (shape, name, thread) =
                    (Shape::Level(value), LEVELS[index].into(), kernel_thread_id());
                self.push(Mark { at, thread, shape, name, peer: None, bytes: None });
            }
        }
    }

    fn send(&mut self) {
        match &mut self.sink {
            _ if self.marks.is_empty() => {}
            Some(Sink::Hub(caller)) => caller.call(&Call::Trace(self.marks.drain(..).collect())),
            Some(Sink::File(timeline)) => timeline.add(self.rank, &self.marks),
            None => {}
        }
        self.marks.clear();
    }
}

impl Drop for Span {
    #[cold]
    fn drop(&mut self) {
        self.0.mark(Shape::End, "", None, None);
    }
}
