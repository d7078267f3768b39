//! `hydrant-bench`: Hydrant's speed, beside floors and peers measured in the same moments.
//!
//! `rows` says what is compared with what. For each row, `measure` starts the jobs, whose ranks are
//! this program again (`rank`) or a C program (`gasnet`, `gaspi`), and the peers (`ucx`, `mpi`,
//! `gasnet`, `gaspi`), and gives each a short turn in every round. What needs no job is a `probe`.
//! `judge` takes the ratios round by round, and `report` prints them. A `study` measures a `plot`.
//! `run` does all that in order, and keeps the `results`. Apart from a run, `tune` writes tuning
//! tables and `firmware` counts a card's instructions.

mod child;
mod cores;
mod firmware;
mod folder;
mod gasnet;
mod gaspi;
mod heap;
mod judge;
mod machine;
mod measure;
mod mpi;
mod output;
mod pace;
mod part;
mod plot;
mod probe;
mod programs;
mod rank;
mod report;
mod results;
mod rows;
mod run;
mod runner;
mod select;
mod stats;
mod study;
#[allow(unsafe_code)]
mod sys;
mod tune;
mod ucx;
mod unit;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use hydrant::offload::Engine;

use rank::Habit;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Measures Hydrant beside floors and peers. A missed target is not a failure; wrong data is.
#[derive(Parser)]
#[command(name = "hydrant-bench", version, args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    task: Option<Task>,
    #[command(flatten)]
    run: run::Options,
    #[arg(long, hide = true, exclusive = true)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Task {
    /// Measure the algorithms of collectives, and write a table for `hydrant run --tuning`
    Tune(tune::Options),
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
    WeighedRank,
    TuningRank,
    FirmwareRank,
    Probe,
    Ucx,
}

fn main() -> ExitCode {
    if Engine::is_wanted() {
        return rank::handlers::engine().serve();
    }
    let options = Options::parse();
    let done = match options.role {
        None => match &options.task {
            None => match options.run.choose() {
                Ok(choice) => run::run(&options.run, &choice),
                Err(why) => Options::command().error(ErrorKind::InvalidValue, why).exit(),
            },
            Some(Task::Tune(options)) => tune::run(options),
            Some(Task::Firmware) => firmware::run(),
            Some(Task::Isolated { command }) => child::become_isolated(&command[0], &command[1..]),
        },
        Some(Role::TuningRank) => tune::serve(),
        Some(Role::FirmwareRank) => firmware::serve(),
        Some(Role::Rank) => rank::serve(Habit::Pinned),
        Some(Role::SpinningRank) => rank::serve(Habit::Spinning),
        Some(Role::UnpinnedRank) => rank::serve(Habit::Unpinned),
        Some(Role::EmptyRank) => rank::join_and_finish(),
        Some(Role::WeighedRank) => probe::peers::weigh(),
        Some(Role::Probe) => probe::serve(),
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
