//! Random programs, and the command that replays them.

use std::process::Command;

use hydrant_sim::offload::{Totals, run_seed};

fn run_seeds(first: u64, runs: u64) -> Totals {
    let mut totals = Totals::default();
    (first..first + runs).for_each(|seed| totals += run_seed(seed).unwrap());
    totals
}

#[test]
fn the_first_seeds_pass_and_reach_every_path() {
    let totals = run_seeds(0, 1000);
    assert!(totals.0.iter().all(|&total| total > 0), "{totals}");
}

#[test]
fn the_command_replays_seeds() {
    let args = ["--offload", "--seed", "5", "--runs", "3"];
    let output = Command::new(env!("CARGO_BIN_EXE_hydrant-sim")).args(args).output().unwrap();
    let expected = format!("passed: 3 from seed 5\n{}", run_seeds(5, 3));
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
}
