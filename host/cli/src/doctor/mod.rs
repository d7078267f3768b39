//! `hydrant doctor`: what works on this machine, and the command that would fix the rest.
//!
//! Most [`Check`]s are a job of two ranks, which are this program playing a [`Trial`]. A failure's
//! output is then read for its cause, in [`remedy`].

mod check;
mod job;
mod rank;
mod remedy;
mod report;
mod system;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueEnum;
use hydrant_boot::Settings;

use check::Check;
use rank::Trial;
use report::Finding;

/// What to check, and how to show it.
#[derive(clap::Args)]
pub struct Options {
    /// Make only these checks, and fail if any of them does
    #[arg(value_name = "CHECK")]
    checks: Vec<Check>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// How long each check's job may take
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,

    /// Play a rank of a check's job
    #[arg(long, hide = true, exclusive = true)]
    play: Option<Trial>,
}

/// The status is 1 if a check failed that was named or, with none named, that needs no installing.
pub fn run(options: &Options) -> ExitCode {
    if let Some(trial) = options.play {
        return rank::play(trial);
    }
    // Most are set aside, but a wrong one would trip every job of the user's.
    if let Err(error) = Settings::from_env() {
        eprintln!("hydrant doctor: {error}");
        return ExitCode::from(2);
    }
    match examine(options, &mut io::stdout()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("hydrant doctor: cannot write the report: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether all that is required works.
fn examine(options: &Options, out: &mut impl Write) -> io::Result<bool> {
    let (all, named) = (Check::value_variants().iter(), &options.checks);
    let checks = Vec::from_iter(all.filter(|check| named.is_empty() || named.contains(check)));
    let is_used = |name: &str| checks.iter().any(|check| check.variables().contains(&name));
    let settings = crate::own_job::user_settings().map(|name| name.display().to_string());
    let ignored = Vec::from_iter(settings.filter(|name| !is_used(name)));

    let mut findings = Vec::new();
    for &check in checks {
        let finding = Finding {
            check,
            is_required: !named.is_empty() || check.is_built_in(),
            outcome: check.make(Duration::from_secs(options.timeout)),
        };
        if !options.json {
            writeln!(out, "{finding}")?;
        }
        findings.push(finding);
    }
    let render = if options.json { report::json } else { report::summary };
    writeln!(out, "{}", render(&findings, &ignored))?;
    Ok(report::passes(&findings))
}
