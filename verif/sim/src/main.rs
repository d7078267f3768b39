//! The `hydrant-sim` command.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, value_parser};
use hydrant_core::collective::Kind;
use hydrant_sim::{Call, MAX_RANKS, Seeds, network_delays, offload, run_seed};

/// Runs Hydrant's core on a seeded lossy network and a pretend clock, and checks what it promises.
#[derive(Parser)]
#[command(version)]
struct Options {
    #[command(flatten)]
    seeds: Seeds,
    /// Ranks in each job, up to 4096 [default: drawn from the seed, up to 64]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    ranks: Option<u32>,
    /// Only time a barrier and an 8-byte allreduce on N ranks, up to 4096, in network delays
    #[arg(long, value_name = "N", conflicts_with_all = ["seed", "runs", "jobs", "trace", "ranks"])]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    delays: Option<u32>,
    /// Run programs of paged accesses and calls instead, on up to 4 ranks
    #[arg(long, conflicts_with_all = ["ranks", "delays"])]
    offload: bool,
}

fn main() -> ExitCode {
    let Options { seeds, ranks, delays, offload } = Options::parse();
    if let Some(ranks) = delays {
        let kinds = [Kind::Barrier, Kind::AllReduce];
        let delays = network_delays(ranks, kinds.map(|kind| Call::new(kind, 8)).into());
        for (kind, delays) in kinds.map(Kind::name).into_iter().zip(delays) {
            let _ = writeln!(io::stdout(), "{kind} on {ranks} ranks: {delays:.1} network delays");
        }
        return ExitCode::SUCCESS;
    }
    if offload { seeds.run(offload::run_seed) } else { seeds.run(|seed| run_seed(seed, ranks)) }
}
