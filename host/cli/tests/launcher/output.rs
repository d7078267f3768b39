//! How the ranks' output reaches the user.

use std::io::{self, PipeWriter, Read};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;

use crate::support::{Job, outcome, until};
use crate::{around, run, sh};

fn is_full(pipe: &PipeWriter) -> bool {
    let mut fds = [PollFd::new(pipe, PollFlags::OUT)];
    poll(&mut fds, Some(&Timespec::default())).unwrap() == 0
}

#[test]
fn lines_stay_whole_in_order_and_on_their_own_stream() {
    let script = r#"for i in $(seq 500); do
        printf "$HYDRANT_RANK "; printf "$HYDRANT_RANK " >&2; echo out $i; echo err $i >&2
    done"#;
    let outcome = outcome(&mut sh("-n 4", script));
    let stdout = String::from_utf8(outcome.stdout).unwrap();
    for (name, text) in [("out", stdout), ("err", outcome.stderr)] {
        assert_eq!(text.lines().count(), 4 * 500);
        for rank in ["0", "1", "2", "3"] {
            let lines = text.lines().filter(|line| line.starts_with(rank));
            assert!(lines.eq((1..=500).map(|i| format!("{rank} {name} {i}"))));
        }
    }
}

#[test]
fn long_lines_stay_whole_when_both_streams_share_a_pipe() {
    let rank =
        "line() { head -c 3000000 /dev/zero | tr -c x $HYDRANT_RANK; echo; }; line; line >&2";
    let outcome = outcome(around(r#""$0" run -n 3 sh -c "$1" 2>&1"#).arg(rank));
    let expected = ["0", "0", "1", "1", "2", "2"].map(|rank| rank.repeat(3_000_000));
    assert!(outcome.lines() == expected);
}

#[test]
fn an_endless_line_takes_bounded_memory() {
    let (mut reader, writer) = io::pipe().unwrap();
    let job = Job::start(run("-n 2 cat /dev/zero").stdout(writer));
    let reading = std::thread::spawn(move || {
        let count = io::copy(&mut reader.by_ref().take(200 << 20), &mut io::sink());
        (count.unwrap(), reader)
    });
    until(|| reading.is_finished());
    let peak = job.launcher.status("VmHWM");
    let kilobytes: u32 = peak.trim_end_matches(" kB").parse().unwrap();
    assert!(kilobytes < 20_000, "{peak}");
    assert_eq!(reading.join().unwrap().0, 200 << 20);
}

#[test]
fn last_lines_need_no_newline() {
    let script = "printf last$HYDRANT_RANK";
    assert_eq!(outcome(&mut sh("-n 1", script)).stdout, b"last0");
    let several = outcome(&mut sh("-n 3", script));
    assert_eq!(several.lines(), ["last0", "last1", "last2"]);
    let failed = outcome(&mut sh("-n 1", "printf oops >&2; exit 3"));
    assert_eq!(failed.stderr, "oops\nhydrant: rank 0 exited with status 3\n");
}

#[test]
fn a_prompt_is_shown() {
    let mut job = Job::start(&mut sh("-n 1", "printf 'name? '; read name; echo $name"));
    assert_eq!(job.read_until("name? "), "");
    job.type_in("Ada\n");
    assert_eq!(job.finish().lines(), ["Ada"]);
}

#[test]
fn an_unfinished_line_does_not_silence_the_others() {
    let mut job = Job::start(&mut sh("-n 2", "printf waiting; exec sleep 600"));
    assert_eq!(job.read_until("waiting\nwaiting"), "");
}

#[test]
fn a_closed_stdout_ends_the_writers() {
    let outcome = outcome(&mut around(r#""$0" run -n 2 yes | head -n 1"#));
    outcome.assert_failed(141, "was killed by SIGPIPE");
    assert_eq!(outcome.stdout, b"y\n");
}

#[test]
fn output_that_cannot_be_written_fails_the_job() {
    for program in ["echo lost", "yes"] {
        let script = format!(r#""$0" run -n 2 {program} >/dev/full"#);
        outcome(&mut around(&script)).assert_failed(1, "No space left");
    }
}

#[test]
fn a_stalled_stdout_does_not_delay_a_failure() {
    let (_reader, writer) = io::pipe().unwrap();
    let script = "[ $HYDRANT_RANK = 1 ] && exec yes; read line; exit 5";
    let job = Job::start(sh("-n 2", script).stdout(writer.try_clone().unwrap()));
    until(|| is_full(&writer));
    let outcome = job.finish_within(Duration::from_secs(1));
    outcome.assert_failed(5, "rank 0 exited with status 5");
}

#[test]
fn a_finished_job_waits_for_its_reader_unless_interrupted() {
    // More than the reader's pipe holds, and little enough for the rank to finish.
    const LENGTH: usize = 100_000;
    for interrupted in [false, true] {
        let (reader, writer) = io::pipe().unwrap();
        let script = format!("exec head -c {LENGTH} /dev/zero");
        let job = Job::start(sh("-n 1", &script).stdout(writer.try_clone().unwrap()));
        until(|| is_full(&writer));
        drop(writer);
        assert!(!job.launcher.ends_within(Duration::from_millis(600)));
        if interrupted {
            job.launcher.signal(Signal::TERM);
            let outcome = job.finish_within(Duration::from_secs(1));
            outcome.assert_failed(143, "SIGTERM");
        } else {
            let reading = std::thread::spawn(|| io::read_to_string(reader).unwrap());
            assert_eq!(job.finish().status, Some(0));
            assert_eq!(reading.join().unwrap().len(), LENGTH);
        }
    }
}
