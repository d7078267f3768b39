//! The `hydrant-sim` command.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, value_parser};
use hydrant_sim::{MAX_RANKS, Report, run_seed};

/// Runs Hydrant's core on a seeded lossy network and a pretend clock, and checks what it promises.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// The first run's seed. Each further run takes the next
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, value_name = "R", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Ranks in each job, up to 1024 [default: drawn from the seed, up to 64]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    ranks: Option<u32>,
}

fn main() -> ExitCode {
    let Options { seed, runs, ranks } = Options::parse();
    let mut total = Report::default();
    for run in 0..runs {
        match run_seed(seed.wrapping_add(run.into()), ranks) {
            Ok(report) => total.absorb(&report),
            Err(failure) => {
                eprintln!("{failure}");
                return ExitCode::FAILURE;
            }
        }
    }
    // The runs have passed, even if nobody reads that.
    let _ = write!(io::stdout(), "passed: {runs} from seed {seed}\n{total}");
    ExitCode::SUCCESS
}
