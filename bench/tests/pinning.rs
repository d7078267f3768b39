//! The trials of paged memory and of handlers, whose ranks check their own answers.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

const BENCH: &str = env!("CARGO_BIN_EXE_hydrant-bench");

fn job(options: &str) -> Command {
    let mut job = Command::new("/usr/bin/timeout");
    job.args(["--kill-after=5", "120"]).arg(Path::new(BENCH).with_file_name("hydrant"));
    job.args(["run", "--link", "udp"]).args(options.split(' '));
    job
}

/// A line for each question.
fn answers(job: &mut Command, questions: &[&str]) -> Vec<String> {
    job.args([BENCH, "--role", "unpinned-rank"]);
    job.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut running = job.spawn().unwrap();
    running.stdin.take().unwrap().write_all(questions.join("\n").as_bytes()).unwrap();
    let ran = running.wait_with_output().unwrap();
    assert!(ran.status.success(), "{job:?}: {}", String::from_utf8_lossy(&ran.stderr));
    let lines = Vec::from_iter(String::from_utf8_lossy(&ran.stdout).lines().map(String::from));
    assert_eq!(lines.len(), questions.len());
    lines
}

fn hits_and_moves(answer: &str) -> (f64, f64) {
    let numbers = Vec::from_iter(answer.split(' ').map(|it| it.parse::<f64>().unwrap()));
    (numbers[1], numbers[2])
}

#[test]
fn the_applications_are_right_under_every_strategy() {
    for strategy in ["firehose", "rendezvous", "pin-everything", "bounce"] {
        for application in ["sort", "cannon"] {
            let options = format!("-n 4 --pinning {strategy},strict --pin-budget 256K");
            let [fits, exceeds] = [32 << 10, 512 << 10].map(|it| format!("{application} {it}"));
            let answers = answers(&mut job(&options), &[&fits, &fits, &exceeds, &exceeds]);
            let (fits, exceeds) = (hits_and_moves(&answers[1]), hits_and_moves(&answers[3]));
            let as_expected = match strategy {
                "firehose" => fits.0 > 0.0 && fits.1 == 0.0 && exceeds.1 > 0.0,
                "rendezvous" => fits.1 > 0.0 && exceeds.1 > 0.0,
                _ => fits.1 == 0.0 && exceeds.1 == 0.0,
            };
            assert!(as_expected, "{application} under {strategy}: {answers:?}");
        }
    }
}

#[test]
fn pinning_everything_past_the_lock_limit_is_unavailable_and_the_job_goes_on() {
    let mut job = job("-n 2 --progress inline --pinning pin-everything,strict");
    let answers = answers(&mut job, &["paged-put 9437184", "paged-put 16384"]);
    assert!(answers[0].starts_with("unavailable: an ordinary user may lock"), "{answers:?}");
    assert_eq!(hits_and_moves(&answers[1]).1, 0.0);
}

#[test]
fn every_handler_counts_rightly_in_this_programs_engine() {
    let mut job = job("-n 2 --progress inline,engine --engine");
    let answers = answers(job.arg(BENCH), &["ebpf-call", "native-call", "cast-rate"]);
    assert!(answers.iter().all(|it| it.parse::<f64>().is_ok()), "{answers:?}");
}

#[test]
fn without_clang_only_the_sandboxed_handler_is_unavailable() {
    let mut job = job("-n 2 --progress inline,engine --engine");
    let answers =
        answers(job.arg(BENCH).env("PATH", "/nonexistent"), &["ebpf-call", "native-call"]);
    assert!(answers[0].starts_with("unavailable: cannot run clang"), "{answers:?}");
    assert!(answers[1].parse::<f64>().is_ok(), "{answers:?}");
}
