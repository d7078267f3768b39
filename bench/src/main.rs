//! `hydrant-bench`: Hydrant's speed, beside floors and peers measured in the same moments.
//!
//! `rows` says what is compared with what. For each row, `measure` starts the jobs, whose ranks are
//! this program again (`rank`) or a C program (`gasnet`, `gaspi`), and the peers (`ucx`, `mpi`,
//! `gasnet`, `gaspi`), and gives each a short turn in every round. `judge` takes the ratios round by
//! round, and `report` prints them. Apart from the rows, `tune` writes tuning tables, `pinning`
//! compares the strategies for paged memory, and `firmware` counts a card's instructions.

mod child;
mod cores;
mod firmware;
mod folder;
mod gasnet;
mod gaspi;
mod judge;
mod measure;
mod mpi;
mod pace;
mod pinning;
mod rank;
mod report;
mod rows;
mod stats;
#[allow(unsafe_code)]
mod sys;
mod tune;
mod ucx;
mod unit;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use hydrant::offload::Engine;

use child::Unavailable;
use gasnet::Libraries;
use judge::{Outcome, Verdict};
use measure::Programs;
use rank::Habit;
use rows::Row;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Measures Hydrant beside floors and peers. A missed target is not a failure; wrong data is.
#[derive(Parser)]
#[command(name = "hydrant-bench", version, args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    task: Option<Task>,
    /// Rows such as `udp.round-trip`, or groups such as `udp` [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Print JSON, with every round's figures
    #[arg(long)]
    json: bool,
    /// Rounds for each row [default: 15, or 3 for the slow ones]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    #[command(flatten)]
    libraries: gasnet::Options,
    /// Measure the GPI-2 installed there (built for Ethernet), in place of its recorded figure
    #[arg(long, value_name = "PREFIX")]
    gpi2: Option<PathBuf>,
    /// List the rows, each with the command that runs its ranks alone
    #[arg(long, conflicts_with_all = ["json", "rounds", "gasnet", "gpi2", "prefix"])]
    list: bool,
    #[arg(long, hide = true, exclusive = true)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Task {
    /// Measure the algorithms of collectives, and write a table for `hydrant run --tuning`
    Tune(tune::Options),
    /// Compare the strategies for paged memory: a plot of puts, a sort and a matrix multiply
    Pinning(pinning::Options),
    /// Count the instructions that a card takes for each operation
    Firmware,
    /// Become a peer's launcher, in a network that has only loopback
    #[command(hide = true)]
    Isolated {
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

/// What this program is started again as.
#[derive(Clone, Copy, ValueEnum)]
enum Role {
    Rank,
    /// A rank of a job that never sleeps, and so is stopped between its turns.
    SpinningRank,
    /// A rank whose threads may use both cores.
    UnpinnedRank,
    EmptyRank,
    TuningRank,
    FirmwareRank,
    Ucx,
}

fn main() -> ExitCode {
    if Engine::is_wanted() {
        return rank::handlers::engine().serve();
    }
    let options = Options::parse();
    let done = match options.role {
        None => match &options.task {
            None => run(&options),
            Some(Task::Tune(options)) => tune::run(options),
            Some(Task::Pinning(options)) => pinning::run(options),
            Some(Task::Firmware) => firmware::run(),
            Some(Task::Isolated { command }) => child::become_isolated(&command[0], &command[1..]),
        },
        Some(Role::TuningRank) => tune::serve(),
        Some(Role::FirmwareRank) => firmware::serve(),
        Some(Role::Rank) => rank::serve(Habit::Pinned),
        Some(Role::SpinningRank) => rank::serve(Habit::Spinning),
        Some(Role::UnpinnedRank) => rank::serve(Habit::Unpinned),
        Some(Role::EmptyRank) => rank::join_and_finish(),
        Some(Role::Ucx) => ucx::serve(),
    };
    let reader_left = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match done {
        Err(error) if !error.downcast_ref().is_some_and(reader_left) => {
            eprintln!("hydrant-bench: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(options: &Options) -> Result<()> {
    let mut rows = rows::select(rows::all(), &options.names)
        .unwrap_or_else(|why| Options::command().error(ErrorKind::InvalidValue, why).exit());
    if options.list {
        return Ok(io::stdout().write_all(report::list(&rows).as_bytes())?);
    }
    if options.libraries.gasnet.is_some() {
        rows.iter_mut().for_each(Row::measure_gasnet);
    }
    if options.gpi2.is_some() {
        rows.iter_mut().for_each(Row::measure_gpi2);
    }
    let programs = Programs::find()?;
    let libraries = Libraries::find(&options.libraries, &programs, &rows)?;
    let (own, peer) = (options.libraries.prefix.as_deref(), options.gpi2.as_deref());
    let gaspi = gaspi::Libraries::find(own, peer, &programs, &rows)?;
    let [first, second] = cores::keep_two()?;
    eprintln!("{} on cores {first} and {second}", programs.launcher.display());
    libraries.announce();
    gaspi.announce();
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build: use --release for figures that mean something.");
    }
    let outcomes = measure_all(&rows, &programs, &libraries, &gaspi, options.rounds);
    let text = match options.json {
        true => serde_json::to_string_pretty(&outcomes)? + "\n",
        false => report::table(&outcomes),
    };
    io::stdout().write_all(text.as_bytes())?;
    match outcomes.iter().filter(|it| it.verdict == Verdict::Failed).count() {
        0 => Ok(()),
        failed => Err(format!("{failed} of {} rows failed to run", rows.len()).into()),
    }
}

fn measure_all(
    rows: &[Row],
    programs: &Programs,
    libraries: &Libraries,
    gaspi: &gaspi::Libraries,
    rounds: Option<u32>,
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let mpi = mpi::Program::default();
    for (number, row) in (1..).zip(rows) {
        eprint!("[{number}/{}] {} ... ", rows.len(), row.name);
        let rounds = rounds.unwrap_or(row.rounds);
        let outcome = match measure::row(row, programs, &mpi, libraries, gaspi, rounds) {
            Ok(samples) => judge::judge(row, &samples, &outcomes),
            Err(error) if error.is::<Unavailable>() => Outcome::unavailable(row, error.to_string()),
            Err(error) => Outcome::failed(row, error.to_string()),
        };
        eprintln!("{}", report::progress(&outcome));
        outcomes.push(outcome);
    }
    outcomes
}
