//! What a rank is started with, and jobs that cannot start.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::support::{Job, Process, outcome, read_until};
use crate::{HYDRANT, around, run, sh};

#[test]
fn arguments_arrive_unchanged() {
    let mut command = run("-n 2 sh -c");
    command.args([r#"printf '[%s]' "$@"; echo"#, "sh", "", "a b", "--link", "--", "$HOME"]);
    let outcome = outcome(command.arg(OsStr::from_bytes(b"\xff")));
    assert_eq!(outcome.stdout, b"[][a b][--link][--][$HOME][\xff]\n".repeat(2));
}

#[test]
fn environment_and_directory_reach_every_rank() {
    let mut command = sh("-n 3", "echo $HYDRANT_RANK/$HYDRANT_RANKS \"$X\" $(pwd -P)");
    let outcome = outcome(command.env("X", "a  b").current_dir("/proc"));
    let expected = ["0/3 a  b /proc", "1/3 a  b /proc", "2/3 a  b /proc"];
    assert_eq!(outcome.lines(), expected);
}

#[test]
fn ranks_inherit_no_blocked_signals_and_only_their_own_socket() {
    let masks = outcome(&mut run("-n 1 grep SigBlk /proc/self/status"));
    assert_eq!(masks.lines(), ["SigBlk:\t0000000000000000"]);
    let count = |command: &mut Command| outcome(command).lines().len();
    let alone = count(&mut around("ls /proc/self/fd"));
    assert_eq!(count(&mut run("-n 3 ls /proc/self/fd")), 3 * (alone + 1));
}

#[test]
fn only_rank_0_reads_the_input() {
    let mut job = Job::start(&mut sh("-n 3", "echo $HYDRANT_RANK:$(cat)"));
    job.type_in("hello\n");
    assert_eq!(job.finish().lines(), ["0:hello", "1:", "2:"]);
}

#[test]
fn a_terminal_gives_input_and_ctrl_c() {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(openpt(flags).unwrap());
    unlockpt(&keyboard).unwrap();
    let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    // The ranks' own answer to Ctrl-C must not become the job's status.
    let script = "trap 'exit 9' INT
        [ $HYDRANT_RANK = 0 ] && printf 'name? ' && read name && echo hello $name
        sleep 600";
    let mut command = Command::new("setsid");
    command.args(["--ctty", HYDRANT, "run", "-n", "2", "sh", "-c", script]);
    command.stdin(terminal.try_clone().unwrap());
    command.stdout(terminal.try_clone().unwrap());
    let job = Job::start(command.stderr(terminal));

    read_until(&mut keyboard, "name? ");
    keyboard.write_all(b"Ada\n").unwrap();
    read_until(&mut keyboard, "hello Ada");
    keyboard.write_all(b"\x03").unwrap();
    read_until(&mut keyboard, "hydrant: the job was ended by SIGINT");
    assert_eq!(job.finish().status, Some(130));
}

#[test]
fn ranks_are_pinned_when_there_are_enough_cores() {
    let masks = |options: String| {
        let program = "grep Cpus_allowed_list /proc/self/status";
        let outcome = outcome(&mut run(&format!("{options} {program}")));
        let lines = outcome.lines().into_iter();
        Vec::from_iter(lines.map(|line| line.split_once('\t').unwrap().1.to_owned()))
    };
    let mask = sched_getaffinity(None).unwrap();
    let cores = mask.count() as usize;
    let pinned = masks(format!("-n {cores}"));
    let mut pinned: Vec<usize> = pinned.iter().map(|cpu| cpu.parse().unwrap()).collect();
    pinned.sort_unstable();
    let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu));
    assert_eq!(pinned, allowed.collect::<Vec<_>>());

    let everywhere = Process::new(&std::process::id().to_string());
    let everywhere = [everywhere.status("Cpus_allowed_list")];
    for options in [&format!("-n {}", cores + 1), "-n 2 --no-pin", "-n 1"] {
        let mut masks = masks(options.to_owned());
        masks.dedup();
        assert_eq!(masks, everywhere);
    }
}

#[test]
fn an_empty_job_waits_for_no_timer() {
    let time = |_| {
        let start = Instant::now();
        assert!(outcome(&mut run("-n 2 --no-pin true")).lines().is_empty());
        start.elapsed()
    };
    // The launcher's shortest timer is 100 ms.
    assert!((0..50).map(time).any(|t| t < Duration::from_millis(50)));
}

#[test]
fn the_descriptor_limit_is_raised_or_reported() {
    let job = r#""$0" run -n 100 -- echo here"#;
    let raised = outcome(&mut around(&format!("ulimit -Sn 64; {job}")));
    assert_eq!(raised.lines(), ["here"; 100]);
    outcome(&mut around(&format!("ulimit -n 64; {job}"))).assert_failed(1, "hard limit is 64");
}

#[test]
fn a_program_that_cannot_run_is_one_error() {
    for (program, status, text) in [
        ("no-such-program", 127, "`no-such-program`: No such file"),
        ("/dev/null", 126, "`/dev/null`: Permission denied"),
        ("/", 126, "`/`: Permission denied"),
    ] {
        let outcome = outcome(run("-n 4").arg(program));
        outcome.assert_failed(status, text);
        assert_eq!(outcome.stderr.lines().count(), 1);
    }
}

#[test]
fn bad_options_start_nothing() {
    for (options, text) in [
        ("-n 0", "1 to 1024 ranks"),
        ("-n 1025", "1 to 1024 ranks"),
        ("-n two", "invalid value 'two'"),
        ("", "--ranks <N>"),
        ("-n 2 --lnk udp", "'--link'"),
        ("-n 2 --link upd", "did you mean `udp`?"),
        ("-n 2 --link udp,ofi", "`udp` or `dpdk` for each"),
        ("-n 2 --progress firmware --link shm", "a card has an Ethernet port"),
        ("-n 2 --progress firmware --link ofi", "a card has an Ethernet port"),
        ("-n 2 --progress firmware --mtu 9001", "to 9000"),
        ("-n 2 --engine-cores 2", "needs an engine"),
        ("-n 2 --progress engine --engine-cores 0", "1 to 64"),
        ("-n 7 --link dpdk --nodes 1 --progress engine --engine-cores 7", "at most 32 ports"),
        ("-n 2 --max-medium 65K", "8192 to 65536"),
        ("-n 3 --progress inline,engine", "lists 2 placements"),
        ("-n 2 --nodes 3", "--nodes must be"),
        ("-n 2 --link udp --fault loss=1", "could never finish"),
        ("-n 2 --fault loss=0.1", "needs a network link"),
        ("-n 2 --link dpdk --mtu 9001", "640 to 9000"),
        ("-n 2 --wait slep", "did you mean `sleep`?"),
    ] {
        let outcome = outcome(&mut sh(options, "echo started"));
        assert!(outcome.stderr.contains(text), "{}", outcome.stderr);
        assert_eq!((outcome.status, outcome.stdout.len()), (Some(2), 0));
    }
}

#[test]
fn variables_are_checked_and_options_win() {
    outcome(run("-n 2 true").env("HYDRANT_LNIK", "udp"))
        .assert_failed(2, "`HYDRANT_LNIK`; did you mean `HYDRANT_LINK`?");
    outcome(run("-n 2 true").env("HYDRANT_NODES", "3")).assert_failed(2, "--nodes must be");
    let overridden = outcome(run("-n 2 --nodes 2 echo ok").env("HYDRANT_NODES", "3"));
    assert_eq!(overridden.lines(), ["ok", "ok"]);
}

#[test]
fn a_tuning_table_is_checked_before_anything_starts() {
    let path = format!("{}/table {}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let by_option = || outcome(run("-n 2 --tuning").args([&path, "echo", "ok"]));
    fs::write(&path, "hydrant-tuning 1\ngather * * tree\n").unwrap();
    let good = by_option();
    fs::write(&path, "hydrant-tuning 1\n\ngather * * ring\n").unwrap();
    let bad = [by_option(), outcome(run("-n 2 echo ok").env("HYDRANT_TUNING", &path))];
    fs::remove_file(&path).unwrap();

    assert_eq!(good.lines(), ["ok", "ok"]);
    for outcome in bad {
        let text = format!("{path}, line 3: expected an algorithm of gather (flat, tree)");
        outcome.assert_failed(2, &text);
        assert!(outcome.stdout.is_empty());
    }
}
