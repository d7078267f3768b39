//! `hydrant run` with members that join the job.
//!
//! The launcher starts engines from its own executable. So that they can be made to misbehave,
//! this program includes the launcher's code, and plays launcher, rank and engine.

#[path = "../src/run/mod.rs"]
#[allow(unused, reason = "its unit tests are not run here")]
mod run;
#[path = "launcher/support.rs"]
#[allow(dead_code, reason = "shared with the other launcher tests")]
mod support;

use std::env;
use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::Parser;
use hydrant_boot::{BootError, Bootstrap, Scope};
use libtest_mimic::{Arguments, Trial};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;
use rustix::thread::{CpuSet, sched_getaffinity};

use support::{Job, outcome};

#[derive(Parser)]
enum Launcher {
    Run(run::Options),
}

macro_rules! trials {
    ($($test:ident),+ $(,)?) => {
        vec![$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),+]
    };
}

fn main() -> ExitCode {
    let outcome = match env::args().nth(1).as_deref() {
        Some("run") => {
            let Launcher::Run(options) = Launcher::parse();
            return run::run(&options);
        }
        Some("rank") => rank(&env::args().nth(2).unwrap_or_default()),
        Some("engine") => engine(&env::var("ENGINE").unwrap_or_default()),
        _ => {
            let trials = trials![
                ranks_and_engines_meet_through_a_wrapper,
                a_program_without_a_launcher_is_one_rank,
                a_second_join_is_an_error,
                another_descriptor_is_never_taken_for_the_socket,
                a_rank_that_never_joins_is_named,
                a_rank_with_peers_must_finish,
                the_first_cause_is_blamed_even_if_it_exits_last,
                an_engine_is_pinned_apart_from_its_ranks,
                engines_end_with_the_last_rank,
                a_dead_engine_ends_the_job,
            ];
            return libtest_mimic::run(&Arguments::from_args(), trials).exit_code();
        }
    };
    match outcome {
        Ok(()) | Err(BootError::Dismissed) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(10)
        }
    }
}

fn rank(behaviour: &str) -> Result<(), BootError> {
    let mut boot = Bootstrap::join()?;
    match behaviour {
        "vanish" => return Ok(()),
        "cpus" => show_cpus(&mut boot, "rank")?,
        "rejoin" => println!("{}", Bootstrap::join().unwrap_err()),
        "spawn" => {
            let child = outcome(Command::new(env::current_exe().unwrap()).arg("rank"));
            assert_eq!(child.status, Some(10));
        }
        _ => {
            let all = boot.exchange(Scope::Members, "meet", &[boot.member() as u8])?;
            println!("{} {:?}", boot.plan().settings().link[0], all.concat());
        }
    }
    boot.leave();
    Ok(())
}

fn engine(behaviour: &str) -> Result<(), BootError> {
    match behaviour {
        "quit" => return Ok(()),
        "hang" => {
            println!("{}", std::process::id());
            loop {
                std::thread::park();
            }
        }
        _ => {}
    }
    let mut boot = Bootstrap::join()?;
    if behaviour == "cpus" {
        show_cpus(&mut boot, "engine")?;
        // An engine may not end before its ranks.
        return boot.exchange(Scope::Members, "never", &[]).map(drop);
    }
    boot.exchange(Scope::Members, "meet", &[boot.member() as u8])?;
    poll(&mut [PollFd::new(&boot.fd().unwrap(), PollFlags::IN)], None).unwrap();
    println!("dismissed: {}", boot.dismissed());
    Ok(())
}

fn cpus() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect()
}

fn show_cpus(boot: &mut Bootstrap, role: &str) -> Result<(), BootError> {
    cpus().iter().for_each(|cpu| println!("{role} {cpu}"));
    boot.exchange(Scope::Members, "shown", &[]).map(drop)
}

/// A job whose ranks run `script`, in which `"$0"` is this program.
fn sh(options: &str, script: &str) -> Command {
    let this = env::current_exe().unwrap();
    let mut command = support::command(&this);
    command.arg("run").args(options.split(' '));
    command.args(["--", "sh", "-c", script]).arg(this);
    command
}

fn ranks_and_engines_meet_through_a_wrapper() {
    let options = "-n 3 --link udp --nodes 2 --progress engine,inline,engine";
    let outcome = outcome(&mut sh(options, r#"exec 3>&- 9>&-; "$0" rank; true"#));
    let expected = [&["dismissed: true"; 2][..], &["udp [0, 1, 2, 3, 4]"; 3]];
    assert_eq!(outcome.lines(), expected.concat());
}

fn a_program_without_a_launcher_is_one_rank() {
    let mut command = support::command(env::current_exe().unwrap());
    command.arg("rank").env("HYDRANT_LINK", "udp");
    assert_eq!(outcome(&mut command).lines(), ["udp [0]"]);
    let refused = outcome(command.env("HYDRANT_PROGRESS", "engine"));
    assert!(refused.stderr.contains("with `hydrant run`"));
}

fn a_second_join_is_an_error() {
    for script in [
        r#""$0" rank rejoin"#,
        r#""$0" rank; "$0" rank 2>&1; true"#,
        r#""$0" rank 2>&1 & "$0" rank 2>&1; wait"#,
        r#""$0" rank spawn 2>&1"#,
    ] {
        let outcome = outcome(&mut sh("-n 2", script));
        let lines = outcome.lines().into_iter();
        let refusals = lines.filter(|line| line.contains("already joined"));
        assert_eq!(refusals.count(), 2, "{script}");
    }
}

fn another_descriptor_is_never_taken_for_the_socket() {
    for number in ["1", "999", "-1", "x"] {
        let script = format!(r#"HYDRANT_BOOTSTRAP_FD={number} "$0" rank"#);
        let outcome = outcome(&mut sh("-n 1", &script));
        assert!(outcome.stderr.contains("is not the launcher's socket"));
        assert_eq!((outcome.status, outcome.stdout.len()), (Some(10), 0));
    }
}

fn a_rank_that_never_joins_is_named() {
    let outcome = outcome(&mut sh("-n 2", r#"[ $HYDRANT_RANK = 1 ] || "$0" rank"#));
    outcome.assert_failed(10, "rank 0 exited with status 10");
    assert!(outcome.stderr.contains("rank 1 has exited"));
}

fn a_rank_with_peers_must_finish() {
    let script = r#"[ $HYDRANT_RANK = 2 ] && exec "$0" rank vanish; "$0" rank"#;
    outcome(&mut sh("-n 3", script)).assert_failed(1, "rank 2 exited without calling Job::finish");
    let alone = outcome(&mut sh("-n 1", r#""$0" rank vanish"#));
    assert_eq!(alone.status, Some(0));
}

fn the_first_cause_is_blamed_even_if_it_exits_last() {
    // Rank 0's wrapper lingers until its input closes, which is after rank 1 has failed for it.
    let script = r#"if [ $HYDRANT_RANK = 0 ]; then read go; "$0" rank vanish; read end; exit 6; fi
        echo $$; exec "$0" rank"#;
    let mut job = Job::start(&mut sh("-n 2", script));
    let victim = job.processes(1).remove(0);
    job.type_in("go\n");
    assert!(victim.ends_within(support::LIMIT));
    job.finish().assert_failed(6, "rank 0 exited with status 6");
}

fn an_engine_is_pinned_apart_from_its_ranks() {
    let allowed = cpus();
    for ranks in [1, 2] {
        let options = format!("-n {ranks} --progress engine --engine-cores 2");
        let outcome = outcome(sh(&options, r#""$0" rank cpus"#).env("ENGINE", "cpus"));
        let lines = outcome.lines();
        let of = |role| lines.iter().filter_map(move |line| line.strip_prefix(role));
        if allowed.len() < 2 * ranks {
            assert_eq!(lines.len(), (ranks + 1) * allowed.len());
            continue;
        }
        assert_eq!(of("engine ").count(), ranks);
        let used = of("engine ").chain(of("rank ")).map(|cpu| cpu.parse::<usize>().unwrap());
        let mut used = Vec::from_iter(used);
        used.sort_unstable();
        assert_eq!(used, allowed);
    }
}

const ONE_ENGINE: &str = "-n 2 --link udp --nodes 1 --progress engine";

fn engines_end_with_the_last_rank() {
    assert!(outcome(&mut sh(ONE_ENGINE, "true")).lines().is_empty());
    let mut job = Job::start(sh(ONE_ENGINE, "cat").env("ENGINE", "hang"));
    let engine = job.processes(1).remove(0);
    assert_eq!(job.finish().status, Some(0));
    assert!(engine.ends_within(Duration::ZERO));
}

fn a_dead_engine_ends_the_job() {
    let mut job = Job::start(sh(ONE_ENGINE, "sleep 600").env("ENGINE", "hang"));
    job.processes(1)[0].signal(Signal::KILL);
    let killed = job.finish_within(Duration::from_secs(1));
    killed.assert_failed(137, "engine 0 was killed by SIGKILL");
    outcome(sh(ONE_ENGINE, "sleep 600").env("ENGINE", "quit"))
        .assert_failed(1, "engine 0 exited while ranks were still running");
}
