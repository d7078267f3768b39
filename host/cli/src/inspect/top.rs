//! `hydrant top`: rates and queues, again and again.

use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::process::ExitCode;
use std::time::Duration;

use serde::Serialize;

use super::census::{Census, Heading, Jobs};
use super::rates::Activity;
use super::{Error, conclude, print_json};

const COLUMNS: [&str; 16] = [
    "rank",
    "pid",
    "link",
    "progress",
    "state",
    "sent/s",
    "handled/s",
    "calls/s",
    "out B/s",
    "in B/s",
    "resent/s",
    "inbound",
    "outbound",
    "hose hits",
    "engine",
    "busiest handler",
];

/// Which jobs to show, and how often.
#[derive(clap::Args)]
pub struct TopOptions {
    /// The process id of a job's launcher, or of one of its ranks (default: all your jobs here)
    pid: Option<u32>,

    /// Print a line of JSON for each sample
    #[arg(long)]
    json: bool,

    /// The time between samples: 0.05 to 3600
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    interval: Duration,

    /// Stop after so many samples (default: when the jobs have ended)
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<NonZero<u64>>,
}

#[derive(Serialize)]
struct Job {
    #[serde(flatten)]
    heading: Heading,
    ranks: Vec<Activity>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let fitting = text.parse().ok().filter(|seconds| (0.05..=3600.0).contains(seconds));
    fitting.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0.05 to 3600")
}

pub fn top(options: &TopOptions) -> ExitCode {
    conclude(watch(options))
}

fn watch(options: &TopOptions) -> Result<(), Error> {
    let (mut census, mut earlier) = Census::begin(options.pid)?;
    let redraws = io::stdout().is_terminal() && options.count.is_none();
    for _ in 0..options.count.map_or(u64::MAX, NonZero::get) {
        std::thread::sleep(options.interval);
        let now = census.take();
        if now.is_empty() {
            break;
        }
        let jobs = compare(&earlier, &now);
        if options.json {
            print_json(&jobs)?;
        } else {
            let lines = Vec::from_iter(jobs.iter().flat_map(table));
            let text = if redraws { screen(&lines) } else { lines.join("\n") + "\n" };
            io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())?;
        }
        earlier = now;
    }
    Ok(())
}

/// A rank that is new has its first line next time.
fn compare(earlier: &Jobs, now: &Jobs) -> Vec<Job> {
    let jobs = now.iter().filter_map(|(&job, ranks)| {
        let earlier = earlier.get(&job)?;
        let lines =
            ranks.iter().filter_map(|(rank, it)| Some(Activity::between(earlier.get(rank)?, it)));
        Some(Job { heading: Heading::of(job, ranks), ranks: lines.collect() })
    });
    jobs.collect()
}

/// As much as the terminal has room for, in place of what it showed.
fn screen(lines: &[String]) -> String {
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|it| it.ws_row > 2);
    let (height, width) =
        size.map_or((usize::MAX, usize::MAX), |it| (it.ws_row.into(), it.ws_col.into()));
    let shown = if lines.len() < height { lines.len() } else { height - 2 };
    let mut text = String::from("\x1b[H\x1b[J");
    for line in &lines[..shown] {
        text.extend(line.chars().take(width).chain(['\n']));
    }
    if shown < lines.len() {
        text += &format!("{} more lines: -n 1 prints them all\n", lines.len() - shown);
    }
    text
}

fn table(job: &Job) -> Vec<String> {
    let rows =
        Vec::from_iter([COLUMNS.map(str::to_owned)].into_iter().chain(job.ranks.iter().map(cells)));
    // A column that has nothing for any rank is left out, which helps a narrow terminal.
    let has_values = |&column: &usize| rows[1..].iter().any(|row| row[column] != "-");
    let widths = Vec::from_iter(
        (0..COLUMNS.len())
            .filter(has_values)
            .map(|column| (column, rows.iter().map(|row| row[column].len()).max().unwrap_or(0))),
    );
    let line = |row: &[String; COLUMNS.len()]| {
        Vec::from_iter(widths.iter().map(|&(column, width)| format!("{:>width$}", row[column])))
            .join("  ")
    };
    [job.heading.line(job.ranks.len())]
        .into_iter()
        .chain(rows.iter().map(line))
        .chain([String::new()])
        .collect()
}

fn cells(activity: &Activity) -> [String; COLUMNS.len()] {
    let Activity { totals, per_second: rates, queues, .. } = activity;
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let if_any = |total: u64, rate: f64| or_dash((total > 0).then(|| brief(rate)));
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let accesses = rates.firehose_hits + rates.firehose_moves;
    let busiest = activity.handlers.first().filter(|it| it.per_second > 0.0);
    [
        activity.rank.to_string(),
        activity.process.to_string(),
        activity.link.clone(),
        activity.placement.clone(),
        activity.state.name().to_owned(),
        brief(rates.messages_sent),
        brief(rates.messages_handled),
        if_any(totals.offloaded_calls, rates.offloaded_calls),
        if_any(totals.frames_sent, rates.bytes_sent + rates.native_bytes),
        if_any(totals.frames_received, rates.bytes_received),
        if_any(totals.frames_sent, rates.retransmitted),
        queues.inbound.to_string(),
        (queues.outbound as usize + queues.engine).to_string(),
        or_dash((accesses > 0.0).then(|| percent(rates.firehose_hits / accesses))),
        or_dash(activity.engine_load.map(percent)),
        or_dash(busiest.map(|it| format!("{} {}", it.class, it.index))),
    ]
}

/// In five characters at most.
fn brief(rate: f64) -> String {
    let fitting = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|it| rate >= 0.9995 * it.0);
    match fitting.map(|(unit, prefix)| (rate / unit, prefix)) {
        Some((scaled @ ..99.95, prefix)) => format!("{scaled:.1}{prefix}"),
        Some((scaled, prefix)) => format!("{scaled:.0}{prefix}"),
        None => format!("{rate:.0}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rates_are_brief() {
        let rates = [0.0, 999.4, 999.6, 12_345.0, 99_960.0, 999_600.0, 3.2e9];
        assert_eq!(rates.map(super::brief), ["0", "999", "1.0k", "12.3k", "100k", "1.0M", "3.2G"]);
    }
}
