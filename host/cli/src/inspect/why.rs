//! `hydrant why`: what each rank is waiting for, and on whom.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use hydrant::Rank;

use super::census::Census;
use super::rates::State;
use super::standstill::{Stance, Standstill, Waiting};
use super::{Error, conclude, print_json};

/// Two samples tell a rank that polls from one that does not, and a long wait from many short ones.
const SPAN: Duration = Duration::from_millis(200);

/// Which jobs to ask about.
#[derive(clap::Args)]
pub struct WhyOptions {
    /// The process id of a job's launcher, or of one of its ranks (default: all your jobs here)
    pid: Option<u32>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn why(options: &WhyOptions) -> ExitCode {
    conclude(ask(options))
}

fn ask(options: &WhyOptions) -> Result<(), Error> {
    let (mut census, earlier) = Census::begin(options.pid)?;
    std::thread::sleep(SPAN);
    let now = census.take();
    let jobs =
        now.iter().filter_map(|(&job, ranks)| Some(Standstill::of(job, earlier.get(&job)?, ranks)));
    let jobs = Vec::from_iter(jobs);
    if jobs.is_empty() {
        return Err(options.pid.map_or(Error::NoJobs, Error::NoSuchJob));
    } else if options.json {
        return Ok(print_json(&jobs)?);
    }
    let texts = Vec::from_iter(jobs.iter().map(|job| lines(job).join("\n")));
    Ok(writeln!(io::stdout(), "{}", texts.join("\n\n"))?)
}

fn lines(job: &Standstill) -> Vec<String> {
    let mut lines = vec![job.heading.line(job.ranks.len())];
    lines.extend(job.ranks.iter().flat_map(stance));
    let is_unseen = |&&rank: &&Rank| job.ranks.iter().all(|it| it.rank != rank);
    let unseen = Vec::from_iter(job.holding_up.iter().filter(is_unseen).copied());
    if !unseen.is_empty() {
        lines.push(format!("  {}: not joined, ended, or on another host", named(unseen)));
    }
    if !job.holding_up.is_empty() {
        lines.push(format!("Held up by {}.", named(job.holding_up.iter().copied())));
    }
    if !job.cycle.is_empty() {
        lines.push(format!("The waits of {} form a cycle.", named(job.cycle.iter().copied())));
    }
    lines
}

fn stance(Stance { rank, process, state, waits, queues }: &Stance) -> Vec<String> {
    let mut clauses = match state {
        State::Stopped => vec!["is stopped by a signal or a debugger".to_owned()],
        State::Away => vec!["is not polling: it is in code of its own, or in a handler".to_owned()],
        State::Polling => vec!["is polling, and is in no long wait".to_owned()],
        State::Waiting => Vec::new(),
    };
    clauses.extend(waits.iter().filter(|_| *state != State::Polling).map(|it| wait(it, *process)));
    if queues.inbound > 0 {
        clauses
            .push(format!("has not taken all that was sent to it (inbound: {})", queues.inbound));
    }
    let who = format!("  rank {rank} (process {process})");
    let lead = |index: usize| if index == 0 { who.clone() } else { " ".repeat(who.len()) };
    clauses.iter().enumerate().map(|(index, clause)| format!("{} {clause}", lead(index))).collect()
}

fn wait(Waiting { thread, seconds, what, on, on_others }: &Waiting, process: u32) -> String {
    let whom = match (on.is_empty(), on_others) {
        (true, false) => String::new(),
        (true, true) => ", on ranks of other hosts".to_owned(),
        (false, false) => format!(", on {}", named(on.iter().copied())),
        (false, true) => format!(", on {} and perhaps more", named(on.iter().copied())),
    };
    let thread = if *thread == process { String::new() } else { format!(" in thread {thread}") };
    format!("has waited {seconds:.1} s{thread} for {what}{whom}")
}

/// They are in order. Runs are shortened, as in `ranks 0-3, 7`.
fn named(ranks: impl IntoIterator<Item = Rank>) -> String {
    let ranks = Vec::from_iter(ranks);
    let runs = ranks.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => Vec::from_iter(run.iter().map(Rank::to_string)).join(", "),
    });
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, Vec::from_iter(runs).join(", "))
}

#[cfg(test)]
mod tests {
    use super::named;

    #[test]
    fn runs_of_ranks_are_shortened() {
        assert_eq!(named([4]), "rank 4");
        assert_eq!(named([0, 1, 2, 3, 5, 7, 8]), "ranks 0-3, 5, 7, 8");
    }
}
