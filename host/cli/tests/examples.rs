//! The library's examples, run small under `hydrant run`. Each checks its own answer.

#[path = "launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const LAUNCHER: &str = env!("CARGO_BIN_EXE_hydrant");
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Cargo builds examples for their own package's tests, into a folder beside the launcher.
fn example(name: &str) -> PathBuf {
    let path = Path::new(LAUNCHER).with_file_name("examples").join(name);
    assert!(
        path.is_file(),
        "{} is missing: use `cargo test --workspace`, or `cargo build -p hydrant --examples` first",
        path.display()
    );
    path
}

/// Returns its exit code, stdout and stderr.
fn run(command: &mut Command) -> (Option<i32>, String, String) {
    let outcome = support::Job::start(command).finish_within(TIME_LIMIT);
    (outcome.status, String::from_utf8(outcome.stdout).unwrap(), outcome.stderr)
}

fn job(options: &str, name: &str, sizes: &[&str]) -> Command {
    let mut command = support::command(LAUNCHER);
    command.arg("run").args(options.split(' '));
    if name == "hashtable" {
        command.arg("--engine").arg(example(name));
    }
    command.arg("--").arg(example(name)).args(sizes);
    command
}

fn passes(options: &str, name: &str, sizes: &[&str], says: &str) {
    let mut command = job(options, name, sizes);
    let (code, stdout, stderr) = run(&mut command);
    assert!(code == Some(0) && stdout.contains(says), "{command:?}: {code:?}\n{stdout}{stderr}");
}

fn passes_everywhere(name: &str, sizes: &[&str], says: &str) {
    for link in ["shm", "udp", "dpdk"] {
        for progress in ["thread", "engine"] {
            for ranks in 1..=3 {
                let options = format!("-n {ranks} --link {link} --progress {progress}");
                passes(&options, name, sizes, says);
            }
        }
    }
}

#[test]
fn ring() {
    passes_everywhere("ring", &[], "rank 0 put 3 into rank");
}

#[test]
fn a_job_runs_under_valgrind() {
    let mut command = support::command(LAUNCHER);
    command.args(["run", "-n", "2", "--", "valgrind", "-q", "--tool=none"]).arg(example("ring"));
    let (code, stdout, stderr) = run(&mut command);
    assert!(code == Some(0) && stdout.contains("rank 0 put 3 into rank"), "{stdout}{stderr}");
}

#[test]
fn gups() {
    passes_everywhere("gups", &["12"], "GUP/s, 0 errors");
}

#[test]
fn stencil() {
    passes_everywhere("stencil", &["37", "20"], "equal to a sequential run");
}

#[test]
fn checkpoint() {
    for layout in ["shm --progress thread", "udp --progress inline", "dpdk --progress engine"] {
        // Never, before the first checkpoint that counts, straight after one, and in the last step.
        for (kill_at, resumed) in [("0", None), ("5", None), ("33", Some(32)), ("60", Some(48))] {
            let options = format!("-n 4 --on-failure continue --link {layout}");
            let mut command = job(&options, "checkpoint", &["37", "60", kill_at]);
            let (code, stdout, stderr) = run(&mut command);
            let context = format!("{command:?}: {code:?}\n{stdout}{stderr}");
            let holder = if kill_at == "0" { 1 } else { 3 };
            assert!(code == Some(0) && stdout.matches("equal to").count() == 3, "{context}");
            assert!(stdout.contains(&format!("band 1 on rank {holder}")), "{context}");
            assert_eq!(stderr.contains("rank 1 was killed by SIGKILL"), holder == 3, "{context}");
            assert!(resumed.is_none_or(|it| stdout.contains(&format!("step {it}"))), "{context}");
        }
    }
}

#[test]
fn matmul() {
    passes_everywhere("matmul", &["100", "16", "2"], "of the speed with all data local");
}

#[test]
fn hashtable() {
    passes_everywhere("hashtable", &["100"], "100 keys inserted and found, with the owner running");
}

#[test]
fn queuelock() {
    passes_everywhere("queuelock", &["100"], "100 turns taken in order, with the owner running");
}

#[test]
fn a_stopped_owner_is_served() {
    for name in ["hashtable", "queuelock"] {
        for link in ["shm", "udp", "dpdk"] {
            let options = format!("-n 4 --link {link} --progress engine");
            passes(&options, name, &["200", "1"], "with the owner stopped");
        }
    }
}

#[test]
fn what_is_missing_is_named() {
    let mut without_clang = job("-n 2", "queuelock", &[]);
    without_clang.env("PATH", "/nonexistent");
    let mut stock_engine = support::command(LAUNCHER);
    stock_engine.args(["run", "-n", "2", "--progress", "engine", "--"]).arg(example("hashtable"));
    for (mut command, says) in [
        (without_clang, "needs clang"),
        (stock_engine, "hydrant run --engine"),
        (job("-n 1", "hashtable", &["9", "1"]), "needs two ranks"),
        (job("-n 2", "hashtable", &["9", "1"]), "use `--progress engine`"),
    ] {
        let (code, _, stderr) = run(&mut command);
        assert!(code == Some(1) && stderr.contains(says), "{command:?}: {code:?}\n{stderr}");
    }
}

#[test]
fn ranks_may_outnumber_the_work() {
    passes("-n 3 --link udp", "gups", &["0"], "GUP/s, 0 errors");
    passes("-n 3 --link udp", "hashtable", &["1"], "inserted and found");
    passes("-n 3 --link udp", "queuelock", &["1"], "taken in order");
    passes("-n 3 --link udp", "stencil", &["2", "5"], "equal to a sequential run");
    passes("-n 3 --link udp", "matmul", &["2", "9", "1"], "of the speed with all data local");
}

#[test]
fn bad_arguments_are_named() {
    for (name, sizes, says) in [
        ("gups", &["64"][..], "LOG2_WORDS must be a whole number from 0 to 40, not `64`"),
        ("gups", &["4", "4"], "too many arguments"),
        ("hashtable", &["0"], "KEYS must be"),
        ("queuelock", &["5", "2"], "STOP_OWNER must be"),
        ("stencil", &["0"], "SIDE must be"),
        ("stencil", &["8", "-1"], "STEPS must be"),
        ("matmul", &["8", "many"], "BLOCK_ROWS must be"),
    ] {
        let (code, _, stderr) = run(support::command(example(name)).args(sizes));
        assert_eq!(code, Some(2), "{name} {sizes:?}: {stderr}");
        assert!(stderr.contains(says) && stderr.contains("usage: "), "{stderr}");
    }
}
