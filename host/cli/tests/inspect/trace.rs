use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::plays::REQUESTS;
use crate::scratch::Scratch;
use crate::support::{self, outcome};
use crate::{Running, SHM, launcher, playing};

/// A rank's events. It is `None` if the file is caught while it grows.
fn events(path: &Path, rank: u32) -> Option<Vec<Value>> {
    let document: Value = serde_json::from_slice(&fs::read(path).unwrap()).ok()?;
    let all = document["traceEvents"].as_array().unwrap();
    Some(all.iter().filter(|it| it["pid"] == rank + 1).cloned().collect())
}

fn named<'a>(events: &'a [Value], phase: &str, name: &str) -> Vec<&'a Value> {
    events.iter().filter(|it| it["ph"] == phase && it["name"] == name).collect()
}

/// The names of the spans that have not ended, from the outermost.
fn unended(events: &[Value]) -> Vec<&str> {
    let (mut open, mut time) = (Vec::new(), 0.0);
    for event in events.iter().filter(|it| it["ph"] == "B" || it["ph"] == "E") {
        assert!(std::mem::replace(&mut time, event["ts"].as_f64().unwrap()) <= time, "{event}");
        match event["ph"].as_str() {
            Some("B") => open.push(event["name"].as_str().unwrap()),
            _ => drop(open.pop().expect("an end has a beginning")),
        }
    }
    open
}

pub fn a_timeline_has_all_that_happened(options: &str) {
    let folder = Scratch::new();
    let path = folder.join("a \"trace\".json");
    outcome(playing(launcher(3, options).arg("--trace").arg(&path), "assorted")).lines();
    for rank in 0..3 {
        let (events, next, previous) =
            (events(&path, rank).unwrap(), (rank + 1) % 3, (rank + 2) % 3);
        assert_eq!(named(&events, "M", "process_name")[0]["args"]["name"], format!("rank {rank}"));
        assert!(unended(&events).is_empty());
        for (phase, name, peer, bytes) in [
            ("i", "request", next, 24),
            ("B", "request handler 0", previous, 24),
            ("i", "reply", previous, 0),
            ("B", "reply handler 0", next, 0),
        ] {
            let found = named(&events, phase, name);
            assert_eq!(found.len(), 20 * REQUESTS as usize, "{name}");
            assert!(
                found.iter().all(|it| it["args"]["peer"] == peer && it["args"]["bytes"] == bytes)
            );
        }
        let puts =
            Vec::from_iter(named(&events, "i", "put").iter().map(|it| it["args"]["bytes"].clone()));
        assert_eq!(puts, if options == SHM { &[][..] } else { &[4096, 1, 2] });
        assert_eq!(named(&events, "C", "bytes sent").is_empty(), options == SHM);
        for (phase, name) in [("b", "allreduce"), ("e", "allreduce"), ("B", "attach")] {
            assert_eq!(named(&events, phase, name).len(), 1, "{name}");
        }
        assert!(!named(&events, "B", "finish").is_empty());
    }
}

pub fn a_killed_job_shows_where_it_was() {
    let folder = Scratch::new();
    let path = folder.join("trace.json");
    let running = Running::of(2, playing(launcher(2, SHM).arg("--trace").arg(&path), "barrier"));
    support::until(|| events(&path, 1).is_some_and(|it| unended(&it) == ["barrier"]));
    drop(running);
    assert_eq!(unended(&events(&path, 1).unwrap()), ["barrier"]);
}

pub fn a_job_with_no_launcher_is_traced() {
    let folder = Scratch::new();
    let (path, mut alone) =
        (folder.join("trace.json"), support::command(env::current_exe().unwrap()));
    alone.args(["play", "assorted"]).env("HYDRANT_TRACE", &path);
    for command in [&mut alone, playing(launcher(1, SHM).arg("--trace").arg(&path), "assorted")] {
        outcome(command).lines();
        assert_eq!(named(&events(&path, 0).unwrap(), "i", "request").len(), 20 * REQUESTS as usize);
    }
}

pub fn only_a_timeline_is_replaced() {
    let folder = Scratch::new();
    let precious = folder.join("precious");
    fs::write(&precious, "{}").unwrap();
    for (path, problem) in [
        (precious.clone(), "is not a trace"),
        (folder.to_owned(), "not a regular file"),
        (folder.join("missing/trace.json"), "No such file"),
    ] {
        outcome(launcher(1, "--trace").arg(path).arg("true")).assert_failed(1, problem);
    }
    assert_eq!(fs::read(precious).unwrap(), b"{}");
}

pub fn a_full_disk_ends_the_trace_and_not_the_job() {
    let folder = Scratch::new();
    let path = folder.join("trace.json");
    // The launcher may write 4 KiB, and is not ended by a signal past that. Its ranks have no limit.
    let mut shell = support::command("sh");
    shell.args([
        "-c",
        r#"trap '' XFSZ; ulimit -S -f 8; exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_hydrant"),
    ]);
    shell.args(["run", "--no-pin", "-n", "2", "--trace"]).arg(&path);
    shell.args(["sh", "-c", r#"ulimit -S -f unlimited; exec "$@""#, "sh"]);
    outcome(playing(&mut shell, "assorted")).assert_failed(0, "it ends here");
    assert!(!events(&path, 0).unwrap().is_empty());
}
