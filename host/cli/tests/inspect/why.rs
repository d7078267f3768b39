use std::{env, fs};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::scratch::Scratch;
use crate::{Running, SHM, UDP, launcher, support};

const WHY: &str = "why --json";

/// Whether `rank` has one long wait, for something that starts with `what`, on these ranks.
fn waits(job: &Value, rank: u32, what: &str, on: Value) -> bool {
    let found = job["ranks"].as_array().unwrap().iter().find(|it| it["rank"] == rank);
    found.filter(|it| it["state"] == "waiting").is_some_and(|it| {
        matches!(&it["waits"].as_array().unwrap()[..],
            [wait] if wait["what"].as_str().unwrap().starts_with(what) && wait["on"] == on)
    })
}

pub fn a_barrier_names_the_absent_rank(options: &str) {
    let running = Running::start(3, options, "barrier");
    let job = running
        .until(WHY, |job| (1..3).all(|rank| waits(job, rank, "the job's barrier", json!([0]))));
    assert_eq!((&job["holding_up"], &job["cycle"]), (&json!([0]), &json!([])));
    assert_eq!((&job["ranks"][0]["state"], &job["size"]), (&json!("away"), &json!(3)));
    assert_eq!(job["ranks"][2]["process"], running.ranks[2].pid.as_raw_nonzero().get());
    let text = running.text("why");
    assert!(text.contains("s for the job's barrier, on rank 0\n"), "{text}");
    assert!(text.ends_with("Held up by rank 0.\n"), "{text}");
    running.finish();
}

pub fn a_collective_leads_to_the_absent_rank(options: &str) {
    let running = Running::start(3, options, "allreduce");
    let job = running.until(WHY, |job| {
        let is_in_it = |rank: usize| {
            job["ranks"][rank]["waits"][0]["what"]
                .as_str()
                .is_some_and(|it| it.contains("allreduce"))
        };
        (1..3).all(|rank| job["ranks"][rank]["state"] == "waiting" && is_in_it(rank))
    });
    assert_eq!((&job["holding_up"], &job["cycle"]), (&json!([0]), &json!([])), "{job}");
    running.finish();
}

pub fn a_put_names_its_stopped_target() {
    let mut running = Running::start(3, UDP, "put");
    running.ranks[2].signal(Signal::STOP);
    support::until(|| running.ranks[2].status("State").starts_with('T'));
    running.job.type_in("\n");
    let job = running.until(WHY, |job| waits(job, 0, "its operations", json!([2])));
    assert_eq!((&job["ranks"][2]["state"], &job["holding_up"]), (&json!("stopped"), &json!([2])));
    assert!(running.text("why").contains("is stopped by a signal"));
    running.ranks[2].signal(Signal::CONT);
    running.finish();
}

pub fn a_full_mailbox_names_its_owner() {
    let running = Running::start(2, SHM, "flood");
    let job = running.until(WHY, |job| waits(job, 1, "room to send", json!([0])));
    // A ring of 64 KiB, less the room for the next stamp.
    assert_eq!(job["ranks"][0]["queues"]["inbound"], 4095);
    running.finish();
}

pub fn a_cycle_is_called_one() {
    let running = Running::start(2, SHM, "cycle");
    let job = running.until(WHY, |job| {
        (0..2).all(|rank| waits(job, rank, "a passive message to", json!([1 - rank])))
    });
    assert_eq!((&job["holding_up"], &job["cycle"]), (&json!([]), &json!([0, 1])));
    assert!(running.text("why").ends_with("The waits of ranks 0, 1 form a cycle.\n"));
}

pub fn every_thread_has_its_wait() {
    let running = Running::start(2, SHM, "threads");
    let job = running.until(WHY, |job| job["ranks"][1]["waits"].as_array().unwrap().len() == 3);
    let waits = job["ranks"][1]["waits"].as_array().unwrap();
    let mut whats = Vec::from_iter(waits.iter().map(|it| it["what"].as_str().unwrap()));
    whats.sort_unstable();
    assert_eq!(whats, [3, 4, 5].map(|slot| format!("a notification in {slot}..{}", slot + 1)));
    let process = running.ranks[1].pid.as_raw_nonzero();
    assert!(
        waits
            .iter()
            .all(|it| fs::exists(format!("/proc/{process}/task/{}", it["thread"])).unwrap())
    );
    running.finish();
}

pub fn a_rank_that_never_joins_is_named() {
    let running = Running::start(3, SHM, "late");
    support::until(|| running.ask(WHY).status == Some(0));
    running.until(WHY, |job| {
        (1..3).all(|rank| waits(job, rank, "all ranks to call join", json!([0])))
    });
    assert!(running.text("why").contains("rank 0: not joined"));
    running.finish();
}

pub fn a_polling_rank_is_told_from_an_absent_one() {
    let running = Running::start(2, SHM, "polling");
    running.until(WHY, |job| {
        job["ranks"][0]["state"] == "polling"
            && waits(job, 1, "all ranks to call finish", json!([0]))
    });
    running.finish();
}

pub fn only_the_chosen_job_is_shown() {
    let jobs = [2, 3].map(|ranks| Running::start(ranks, SHM, "barrier"));
    let sizes = |arguments: &[&str]| {
        let outcome = support::outcome(crate::hydrant().args(["why", "--json"]).args(arguments));
        let document: Value = serde_json::from_str(outcome.lines()[0]).unwrap();
        Vec::from_iter(
            document["jobs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["ranks"].as_array().unwrap().len()),
        )
    };
    assert_eq!(sizes(&[&jobs[1].ranks[2].pid.as_raw_nonzero().to_string()]), [3]);
    assert_eq!(sizes(&[&jobs[0].job.launcher.pid.as_raw_nonzero().to_string()]), [2]);
    let all = sizes(&[]);
    assert!(all.contains(&2) && all.contains(&3), "{all:?}");
    jobs.into_iter().for_each(Running::finish);
}

pub fn a_hostile_name_stays_text() {
    let folder = Scratch::new();
    let program = folder.join("\x1b[2J) \"T\n(");
    std::os::unix::fs::symlink(env::current_exe().unwrap(), &program).unwrap();
    let running = Running::of(2, launcher(2, SHM).arg(program).args(["play", "barrier"]));
    let job = running.until(WHY, |job| job["ranks"][0]["state"] == "away");
    assert_eq!(job["program"], " [2J) \"T (");
    assert!(!running.text("why").contains('\x1b'));
    running.finish();
}
