//! A quick share of the seeds, and the command that runs them.

use std::process::{Command, Output};

use hydrant_sim::{Failure, Report, Stat, run_seed};

fn run(seed: u64, ranks: Option<u32>) -> Report {
    run_seed(seed, ranks).unwrap_or_else(|failure| panic!("{failure}"))
}

fn command(args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_hydrant-sim")).args(args).output().unwrap()
}

#[test]
fn the_first_seeds_pass_and_reach_every_rare_path() {
    let mut total = Report::default();
    (0..300).for_each(|seed| total.absorb(&run(seed, None)));
    for &stat in Stat::ALL {
        assert!(total[stat] > 0, "{stat:?} never happened:\n{total}");
    }
}

#[test]
fn probes_do_not_keep_in_step() {
    // With a queue of one frame, the answer to the second of two probes was dropped every time.
    assert!(run(86, None)[Stat::Overflowed] > 0);
}

#[test]
fn a_death_is_not_blamed_on_a_rank_whose_own_put_had_failed() {
    assert!(run(12792, None)[Stat::Deaths] > 0);
}

#[test]
fn one_rank_and_hundreds_pass() {
    for (seed, ranks) in [(1, 1), (2, 1), (3, 200), (4, 257)] {
        let report = run(seed, Some(ranks));
        assert_eq!(
            report[Stat::Direct] + report[Stat::Served] + report[Stat::Deaths],
            ranks.into()
        );
    }
}

#[test]
fn a_seed_replays_identically() {
    for seed in 1000..1010 {
        assert_eq!(run(seed, None), run(seed, None));
        assert_ne!(run(seed, None).digest, run(seed + 1, None).digest);
    }
}

#[test]
fn a_failure_names_the_command_that_replays_it() {
    let failure: Failure = run_seed(7, Some(0)).unwrap_err();
    let expected = "seed 7 failed: a job has 1 to 4096 ranks\n\
                    replay: hydrant-sim --ranks 0 --seed 7 --runs 1 --trace";
    assert_eq!(failure.to_string(), expected);
}

#[test]
fn the_command_sums_up_its_runs() {
    let output = command(&["--seed", "5", "--runs", "2", "--ranks", "3", "--jobs", "2"]);
    let mut total = run(5, Some(3));
    total.absorb(&run(6, Some(3)));
    assert!(output.status.success());
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        format!("passed: 2 from seed 5\n{total}")
    );
}

#[test]
fn a_trace_tells_of_operations_and_frames() {
    let output = command(&["--seed", "5", "--runs", "1", "--ranks", "2", "--trace"]);
    let trace = String::from_utf8(output.stdout).unwrap();
    for event in ["rank 0  starts", "rank 1  ends", "sends 0 → 1", "reads 1 → 0", "awaits", " #0"]
    {
        assert!(trace.contains(event), "no `{event}` in:\n{trace}");
    }
}

#[test]
fn the_command_times_a_barrier_and_an_allreduce() {
    let expected =
        "barrier on 64 ranks: 6.0 network delays\nallreduce on 64 ranks: 6.0 network delays\n";
    assert_eq!(String::from_utf8(command(&["--delays", "64"]).stdout).unwrap(), expected);
}

#[test]
fn bad_options_are_named() {
    for args in [
        ["--ranks", "0"],
        ["--ranks", "4097"],
        ["--runs", "0"],
        ["--delays", "4097"],
        ["--seed", "x"],
        ["--sede", "1"],
    ] {
        let output = command(&args);
        assert_eq!(output.status.code(), Some(2), "{args:?}");
        assert!(String::from_utf8(output.stderr).unwrap().contains(args[0]), "{args:?}");
    }
}
