//! The `hydrant` command.

mod demo;
mod doctor;
mod inspect;
mod own_job;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Hydrant: Active Messages and one-sided communication for PGAS runtimes.
#[derive(Parser)]
#[command(name = "hydrant", version)]
enum Command {
    /// Run a program as the ranks of a job
    Run(run::Options),
    /// Show a histogram, a halo exchange and access to a stopped rank, over DPDK engines
    Demo,
    /// Show the rates and queues of running jobs, rank by rank
    Top(inspect::TopOptions),
    /// Say what each rank of a running job is waiting for, and on whom
    Why(inspect::WhyOptions),
    /// Say which links and placements work here, and what would fix the others
    Doctor(doctor::Options),
    /// Play a rank of one of the demo's jobs
    #[command(name = demo::RANK_COMMAND, hide = true)]
    DemoRank { scene: demo::Scene },
    /// Serve a node's ranks (started by `hydrant run --progress engine`)
    Engine,
    /// Start a host's share of a job (started by `hydrant run --hostfile`)
    #[command(name = run::KEEPER_COMMAND, hide = true)]
    Keeper,
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Run(options) => run::run(&options),
        Command::Top(options) => inspect::top(&options),
        Command::Why(options) => inspect::why(&options),
        Command::Keeper => run::keep(),
        Command::Demo => demo::run(),
        Command::DemoRank { scene } => demo::play(scene),
        Command::Doctor(options) => doctor::run(&options),
        Command::Engine => hydrant::offload::Engine::new().handler::<demo::Count>().serve(),
    }
}
