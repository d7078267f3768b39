//! Your own handlers and checks, on the real core and a network that a seed makes hostile.
//!
//! ```
//! use hydrant_sim::scenario::{Call, Handler, Scenario, Trap};
//!
//! struct Ticket;
//!
//! impl Handler for Ticket {
//!     const NAME: &'static str = "ticket";
//!
//!     fn run(call: &mut Call) -> Result<(), Trap> {
//!         let ticket = call.fetch_add(0, 0, 1)?;
//!         call.reply(&ticket)
//!     }
//! }
//!
//! Scenario::new(3).handler::<Ticket>().check(0..20, |job| {
//!     let calls = [1, 2].map(|rank| job.call::<Ticket>(rank, 0, &[], &[]));
//!     let [first, second] = calls.map(|call| job.wait(call).unwrap());
//!     assert_ne!(first, second);
//! })?;
//! # Ok::<(), hydrant_sim::Failure>(())
//! ```

mod job;

use std::ops::{AddAssign, Range};
use std::process::ExitCode;
use std::{env, fmt};

use clap::Parser;
pub use hydrant_core::handler::{Call, Handler, Trap};
use hydrant_core::handler::{Grant, Licence, MAX_HANDLERS, Native};
pub use hydrant_core::{Atomic, Fault, Number, Verb};
use hydrant_core::{Micros, Pinning};
pub use job::{Job, Pending};

use crate::offload::{Cluster, PLAIN};
use crate::{Failure, Seeds, Setting, seeds};

/// The bytes of each rank's one segment, which starts as zeroes.
pub const SEGMENT_BYTES: u64 = 256 << 10;
/// The most ranks in a scenario.
pub const MAX_RANKS: u32 = 64;
/// How many notifications each rank has.
pub const NOTIFICATIONS: u32 = 1024;
/// The most accesses that a handler makes in one call.
const BUDGET: u32 = 1 << 16;

/// A number of ranks, and the handlers that each of them has.
#[derive(Clone, Debug)]
pub struct Scenario {
    ranks: u32,
    handlers: Vec<(Native, Licence)>,
}

/// Runs a scenario on a seeded lossy network and a pretend clock.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    seeds: Seeds,
}

impl Scenario {
    /// # Panics
    ///
    /// Unless there are 1 to [`MAX_RANKS`].
    pub fn new(ranks: u32) -> Self {
        assert!((1..=MAX_RANKS).contains(&ranks), "a scenario has 1 to {MAX_RANKS} ranks");
        Self { ranks, handlers: Vec::new() }
    }

    /// Installs `H` on every rank, and grants it the rank's segment, as number 0, and notifications.
    #[must_use]
    pub fn handler<H: Handler>(mut self) -> Self {
        assert!(self.handlers.len() < MAX_HANDLERS, "a rank has up to {MAX_HANDLERS} handlers");
        let (native, notices) = (Native::of::<H>(), [0, NOTIFICATIONS]);
        let is_new = self.handlers.iter().all(|handler| handler.0.id != native.id);
        assert!(is_new, "there are two handlers named `{}`", H::NAME);
        let mut licence =
            Licence { native: native.id, budget: BUDGET, notices, ..Licence::default() };
        licence.grants[0] = Grant::new(PLAIN, SEGMENT_BYTES, true);
        self.handlers.push((native, licence));
        self
    }

    /// Runs `program` once for each seed, until it panics or the job hangs or leaks.
    pub fn check(&self, seeds: Range<u64>, program: impl Fn(&mut Job)) -> Result<(), Failure> {
        seeds.into_iter().try_for_each(|seed| {
            let replay = format!("check({seed}..{}, …)", seed + 1);
            self.run("", seed, &program).map(drop).map_err(|failure| Failure { replay, ..failure })
        })
    }

    /// The same as a program's `main`, which then takes `--seed`, `--runs`, `--jobs` and `--trace`.
    pub fn main(&self, program: impl Fn(&mut Job) + Sync) -> ExitCode {
        let command = env::args_os().next().unwrap_or_default();
        let command = shlex::try_quote(command.to_str().unwrap_or_default()).unwrap_or_default();
        Options::parse().seeds.run(|seed| self.run(&command, seed, &program))
    }

    fn run(&self, command: &str, seed: u64, program: impl Fn(&mut Job)) -> Result<Tally, Failure> {
        seeds::attempt(command, seed, || {
            let setting = Setting::draw_for_calls(seed, self.ranks);
            Cluster::run_with(&setting, Pinning::NONE, &self.handlers, |cluster| {
                program(&mut Job::new(cluster, self, seed));
                let counters = (0..self.ranks).map(|rank| cluster.core(rank).counters());
                let [calls, frames, repeats] =
                    counters.fold([0; 3], |[calls, frames, repeats], it| {
                        [calls + it.calls, frames + it.frames_sent, repeats + it.retransmitted]
                    });
                Tally { calls, frames, repeats, elapsed: cluster.now - setting.start }
            })
        })
    }
}

#[derive(Default)]
struct Tally {
    calls: u64,
    frames: u64,
    repeats: u64,
    elapsed: Micros,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.frames += other.frames;
        self.repeats += other.repeats;
        self.elapsed += other.elapsed;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self { calls, frames, repeats, .. }, seconds) = (self, self.elapsed as f64 / 1e6);
        writeln!(
            out,
            "  {calls} calls, {frames} frames, {repeats} retransmitted, {seconds:.3} s simulated"
        )
    }
}
