//! Runs seeds, and says how to see again the one that fails.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Mutex;
use std::{fmt, ops, thread};

use clap::{Args, value_parser};

use crate::trace;

/// A seed whose run broke a promise.
#[derive(Clone)]
#[non_exhaustive]
pub struct Failure {
    pub seed: u64,
    pub reason: String,
    /// The command that runs this seed alone.
    pub replay: String,
    /// Its last events.
    pub trace: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { seed, reason, replay, trace } = self;
        trace.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        write!(out, "seed {seed} failed: {reason}\nreplay: {replay}")
    }
}

/// So that `unwrap` shows the trace in lines.
impl fmt::Debug for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "\n{self}")
    }
}

impl std::error::Error for Failure {}

/// Runs one seed of `command`. If that panics, it is run again for its trace.
pub(crate) fn attempt<T>(command: &str, seed: u64, run: impl Fn() -> T) -> Result<T, Failure> {
    let caught = || panic::catch_unwind(AssertUnwindSafe(&run));
    caught().map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let reason = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").into();
        let replay = format!("{command} --seed {seed} --runs 1 --trace");
        Failure { seed, reason, replay, trace: trace::tail_of(|| drop(caught())) }
    })
}

/// The options of a command that runs seeds.
#[derive(Args)]
pub struct Seeds {
    /// The first run's seed. Each further run takes the next
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, value_name = "R", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// How many to run at once
    #[arg(long, value_name = "J", default_value_t = 1, conflicts_with = "trace")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// Print every event, and not only the last ones of a run that fails
    #[arg(long)]
    trace: bool,
}

impl Seeds {
    /// Runs them until one fails, and prints that or their totals.
    pub fn run<T>(&self, each: impl Fn(u64) -> Result<T, Failure> + Sync) -> ExitCode
    where
        T: Default + fmt::Display + ops::AddAssign + Send,
    {
        let Self { seed, runs, jobs, trace } = *self;
        let announce = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !trace::is_keeping_tail() {
                announce(panic);
            }
        }));
        let (left, totals) = (Mutex::new(0..runs), Mutex::new(T::default()));
        let next = || left.lock().expect("no run holds it").next();
        let work = || {
            if trace {
                trace::print_all();
            }
            while let Some(run) = next() {
                let counts = each(seed.wrapping_add(run.into()))
                    .inspect_err(|_| *left.lock().expect("no run holds it") = 0..0)?;
                *totals.lock().expect("no run holds it") += counts;
            }
            Ok(())
        };
        let failure: Option<Failure> = thread::scope(|scope| {
            let workers = Vec::from_iter((0..jobs).map(|_| scope.spawn(work)));
            let ends = workers.into_iter().map(|it| it.join().expect("a run's panic is caught"));
            ends.filter_map(Result::err).min_by_key(|it: &Failure| it.seed)
        });
        if let Some(mut failure) = failure {
            failure.trace.retain(|_| !trace);
            eprintln!("{failure}");
            return ExitCode::FAILURE;
        }
        // The runs have passed, even if nobody reads that.
        let totals = totals.into_inner().expect("no run holds it");
        let _ = write!(io::stdout(), "passed: {runs} from seed {seed}\n{totals}");
        ExitCode::SUCCESS
    }
}
