//! `hydrant-bench tune`: measures the algorithms of collectives, and writes a tuning table.
//!
//! For each collective and size, `search` puts questions to a job whose ranks are this program
//! again (`rank`). `table` turns the winners into rules.

mod options;
mod question;
mod rank;
mod search;
mod table;

use std::process::Command;

use hydrant_boot::{Rule, Tuning};
use hydrant_core::collective::{Choice, Kind};

pub use options::Options;
pub use rank::serve;

use crate::Result;
use crate::child::{Child, LIMIT};
use crate::output::Output;
use crate::programs::Programs;
use question::Question;

pub fn run(options: &Options) -> Result<()> {
    let all_ranks = options.ranks()?;
    let (output, programs) = (Output::check(options.output.as_deref())?, Programs::find()?);
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build: use --release for a table that means something.");
    }
    // What the launcher refuses for the last job should not cost the time of the first.
    for &ranks in &all_ranks {
        launch(&programs, options, ranks)?.finish(LIMIT)?;
    }
    let (mut rules, mut step) = (Vec::new(), 0);
    for &ranks in &all_ranks {
        let mut job = launch(&programs, options, ranks)?;
        for kind in Kind::TUNABLE {
            step += 1;
            let steps = all_ranks.len() * Kind::TUNABLE.len();
            eprint!("[{step}/{steps}] {} on {ranks} ranks ", kind.name());
            rules.extend(
                tune(&mut job, kind, ranks, options.max_bytes).inspect_err(|_| eprintln!())?,
            );
        }
        job.finish(LIMIT)?;
    }
    let (count, job) = (rules.len(), options.job().join(" "));
    let table = Tuning::new(rules)?;
    let with = if job.is_empty() { job } else { format!(" with {job}") };
    output.write(&format!(
        "{table}# Measured{with}. Where no rule matches, the choice is automatic.\n"
    ))?;
    match count {
        0 => eprintln!("Nothing clearly beat the automatic choices, so the table has no rules."),
        _ => eprintln!("Rules: {count}. Use them with `hydrant run --tuning FILE`."),
    }
    Ok(())
}

fn launch(programs: &Programs, options: &Options, ranks: u32) -> Result<Child> {
    let mut command = Command::new(&programs.launcher);
    // With a table, the automatic choice would not be the one that is measured.
    command.env_remove("HYDRANT_TUNING");
    command.args(["run", "-n", &ranks.to_string()]).args(options.job());
    programs.start(command, "tuning-rank")
}

/// Prints a dot for each size, and then what was found.
fn tune(job: &mut Child, kind: Kind, ranks: u32, max_bytes: u64) -> Result<Vec<Rule>> {
    let (mut winners, mut gain) = (Vec::<(u64, Option<Choice>)>::new(), 1.0f64);
    for bytes in table::sizes(kind, max_bytes) {
        let neighbour = winners.last().and_then(|it| it.1);
        let candidates = search::candidates(kind, ranks, bytes);
        let measure = |choice, count| job.ask(&Question { kind, bytes, count, choice }.to_string());
        let winner = search::winner(&candidates, neighbour, measure)?;
        gain = gain.max(winner.map_or(1.0, |it| it.gain));
        winners.push((bytes, winner.map(|it| it.choice)));
        eprint!(".");
    }
    match winners.iter().filter(|it| it.1.is_some()).count() {
        0 => eprintln!(" automatic"),
        won => eprintln!(" up to {gain:.1}× as fast, at {won} of {} sizes", winners.len()),
    }
    Ok(table::rules(kind, ranks, &winners))
}
