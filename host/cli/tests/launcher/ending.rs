//! How a job ends, and that nothing outlives it.

use std::time::Duration;

use rustix::process::{Signal, getsid, kill_process_group};

use crate::support::{Job, Process, outcome, until};
use crate::{around, sh};

const SECOND: Duration = Duration::from_secs(1);

/// Each rank ignores SIGTERM, starts a child that does too and is in a session of its own, and
/// prints both ids. Rank 0 then exits with the status that is typed in.
const STUBBORN: &str = r#"trap '' TERM
    setsid sh -c "echo $$ \$\$; exec sleep 600" &
    [ $HYDRANT_RANK = 0 ] && read status && exit $status
    exec sleep 600"#;

fn stubborn_job() -> (Job, Vec<Process>) {
    let mut job = Job::start(&mut sh("-n 3", STUBBORN));
    let processes = job.processes(3);
    (job, processes)
}

#[track_caller]
fn assert_gone(processes: &[Process], within: Duration) {
    for process in processes {
        assert!(process.ends_within(within), "{:?} is left", process.pid);
    }
}

fn keeper_of(rank: &Process) -> Process {
    Process::new(&rank.status("PPid"))
}

#[test]
fn a_failing_rank_ends_stopped_and_stubborn_ones() {
    let script = STUBBORN.replace("setsid", "[ $HYDRANT_RANK = 0 ] || setsid");
    let mut job = Job::start(&mut sh("-n 3", &script));
    let processes = job.processes(2);
    processes[0].signal(Signal::STOP);
    processes[1].signal(Signal::STOP);
    job.type_in("7\n");
    let outcome = job.finish_within(SECOND);
    outcome.assert_failed(7, "rank 0 exited with status 7");
    assert_gone(&processes, Duration::ZERO);
}

#[test]
fn a_killed_rank_is_named() {
    let script = "[ $HYDRANT_RANK = 2 ] && kill -KILL $$; exec sleep 600";
    outcome(&mut sh("-n 4", script)).assert_failed(137, "rank 2 was killed by SIGKILL");
}

#[test]
fn of_two_exits_seen_together_the_earlier_is_blamed() {
    let script = "echo $HYDRANT_RANK $$; exec sleep 600";
    let mut job = Job::start(&mut sh("-n 2", script));
    let mut lines = [job.read_until("\n"), job.read_until("\n")];
    lines.sort();
    let ranks = lines.map(|line| Process::new(&line[2..]));
    let keeper = keeper_of(&ranks[0]);
    keeper.signal(Signal::STOP);
    until(|| keeper.status("State").starts_with('T'));
    for (rank, signal) in [(1, Signal::USR1), (0, Signal::KILL)] {
        ranks[rank].signal(signal);
        assert_gone(&ranks[rank..], SECOND);
    }
    keeper.signal(Signal::CONT);
    let status = 128 + Signal::USR1.as_raw();
    job.finish().assert_failed(status, "rank 1 was killed by SIGUSR1");
}

#[test]
fn a_signal_ends_the_job() {
    for (signal, name) in
        [(Signal::INT, "SIGINT"), (Signal::TERM, "SIGTERM"), (Signal::HUP, "SIGHUP")]
    {
        let (job, processes) = stubborn_job();
        processes[0].signal(Signal::STOP);
        job.launcher.signal(signal);
        let outcome = job.finish_within(SECOND);
        outcome.assert_failed(128 + signal.as_raw(), name);
        assert_gone(&processes, Duration::ZERO);
    }
}

#[test]
fn ranks_get_sigterm_first() {
    let script = "trap 'echo tidied; exit' TERM; sleep 600 & echo ready; wait";
    let mut job = Job::start(&mut sh("-n 1", script));
    job.read_until("ready\n");
    job.launcher.signal(Signal::INT);
    assert_eq!(job.finish().stdout, b"tidied\n");
}

#[test]
fn ignored_signals_are_no_obstacle_and_nohup_is_honoured() {
    let script = r#"trap '' HUP CHLD; exec "$0" run -n 1 sh -c 'echo ready; read x; exit 4'"#;
    let mut job = Job::start(&mut around(script));
    job.read_until("ready\n");
    job.launcher.signal(Signal::HUP);
    job.finish().assert_failed(4, "rank 0 exited with status 4");
}

#[test]
fn a_stopped_rank_is_not_a_failure() {
    let mut job = Job::start(&mut sh("-n 2", "echo $$; kill -STOP $$; echo resumed"));
    for rank in job.processes(2) {
        until(|| rank.status("State").starts_with('T'));
        rank.signal(Signal::CONT);
        job.read_until("resumed\n");
    }
    assert!(job.finish().lines().is_empty());
}

#[test]
fn a_job_that_succeeds_leaves_no_children() {
    let mut job = Job::start(&mut sh("-n 1", STUBBORN));
    let processes = job.processes(1);
    job.type_in("0\n");
    assert_eq!(job.finish_within(SECOND).status, Some(0));
    assert_gone(&processes, Duration::ZERO);
}

#[test]
fn nothing_outlives_a_killed_launcher() {
    for whole_group in [false, true] {
        let (job, mut processes) = stubborn_job();
        let keeper = keeper_of(&processes[0]);
        if whole_group {
            until(|| getsid(Some(keeper.pid)) == Ok(keeper.pid));
            kill_process_group(job.launcher.pid, Signal::KILL).unwrap();
        } else {
            processes[0].signal(Signal::STOP);
            job.launcher.signal(Signal::KILL);
        }
        processes.push(keeper);
        assert_gone(&processes, SECOND);
    }
}

#[test]
fn nothing_outlives_a_killed_keeper_but_the_launchers_older_children() {
    let script = r#"sleep 60 >&- 2>&- & echo $!; exec "$0" run -n 2 sh -c "$1""#;
    let mut job = Job::start(around(script).arg(STUBBORN));
    let stranger = job.processes(1).remove(0);
    let processes = job.processes(2);
    keeper_of(&processes[0]).signal(Signal::KILL);
    let outcome = job.finish_within(SECOND);
    let spared = !stranger.ends_within(Duration::ZERO);
    stranger.signal(Signal::KILL);
    assert!(spared);
    outcome.assert_failed(1, "keeper process died");
    assert_gone(&processes, Duration::ZERO);
}

#[test]
fn garbage_on_the_bootstrap_socket_fails_the_job() {
    let script = "[ $HYDRANT_RANK = 1 ] && echo junk >&$HYDRANT_BOOTSTRAP_FD; exec sleep 600";
    let outcome = outcome(crate::run("-n 2 bash -c").arg(script));
    outcome.assert_failed(1, "rank 1 wrote something to its bootstrap socket");
}
