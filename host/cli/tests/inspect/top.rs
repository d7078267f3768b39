use serde_json::{Value, json};

use crate::plays::REQUESTS;
use crate::support::{Job, outcome};
use crate::{Running, SHM, hydrant};

const TOP: &str = "top --json -n 1 -i 0.1";

fn is_positive(value: &Value) -> bool {
    value.as_f64().unwrap() > 0.0
}

pub fn counts_are_exact_and_rates_move(options: &str) {
    let running = Running::start(3, options, "chatter");
    let is_offloaded = options.contains("engine") || options.contains("firmware");
    let job = running.until(TOP, |job| {
        let [first, second] = [0, 1].map(|rank| &job["ranks"][rank]);
        is_positive(&first["per_second"]["messages_sent"])
            && is_positive(&second["per_second"]["messages_handled"])
            && (options == SHM || is_positive(&first["per_second"]["bytes_sent"]))
            && (!is_offloaded || is_positive(&first["engine_load"]))
            && second["handlers"][1]["total"] == REQUESTS
    });
    let [first, second, third] = [0, 1, 2].map(|rank| &job["ranks"][rank]);
    let quiet = json!({"class": "request", "index": 0, "total": REQUESTS, "per_second": 0.0});
    assert_eq!((&second["handlers"][0]["index"], &second["handlers"][1]), (&json!(1), &quiet));
    assert_eq!(first["handlers"][0]["class"], "reply");
    assert_eq!((&third["handlers"], &third["totals"]["messages_sent"]), (&json!([]), &json!(0)));
    assert_eq!(first["engine_load"].is_null(), !is_offloaded);
    assert!(options.starts_with(&format!("--link {}", first["link"].as_str().unwrap())));

    let text = running.text("top -n 2 -i 0.05");
    let lines = Vec::from_iter(text.lines());
    assert!(lines.len() == 12 && lines[0].ends_with(", 3 ranks") && lines[6] == lines[0], "{text}");
    assert!(
        lines[1].contains("handled/s") && lines[1].contains("engine") == is_offloaded,
        "{text}"
    );
    running.finish();
}

pub fn a_lossy_paged_job_shows_repeats_and_hits() {
    let running = Running::start(2, "--link udp --fault loss=0.1", "paged");
    running.until(TOP, |job| {
        ["retransmitted", "firehose_hits"]
            .iter()
            .all(|name| is_positive(&job["ranks"][0]["per_second"][name]))
    });
    running.finish();
}

pub fn it_ends_with_the_job() {
    let running = Running::start(2, SHM, "barrier");
    let id = running.job.launcher.pid.as_raw_nonzero().to_string();
    let mut top = Job::start(hydrant().args(["top", "--json", "-i", "0.05", &id]));
    assert!(top.read_until("\n").starts_with(r#"{"version":1,"jobs":[{"job":""#));
    running.finish();
    top.finish().lines();
}

pub fn bad_arguments_are_refused() {
    for (name, value) in [("--interval", "0"), ("--interval", "nan"), ("--count", "0")] {
        let outcome = outcome(hydrant().args(["top", name, value]));
        assert!(outcome.status == Some(2) && outcome.stderr.contains(name), "{}", outcome.stderr);
    }
    for command in ["top", "why"] {
        outcome(hydrant().args([command, "4294967295"]))
            .assert_failed(1, "process 4294967295 is not");
    }
}
