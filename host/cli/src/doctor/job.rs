//! Runs a check's job, and reads what became of it.

use std::process::ExitStatus;
use std::time::Duration;

use clap::ValueEnum;

use super::check::{Check, Outcome};
use super::rank::{FAILED, PASSED, RANKS, Trial};
use super::remedy::{self, Fix, Problem};
use crate::own_job;

/// Starts the line in which the `ofi` link names its choice.
const PROVIDER: &str = "hydrant: the ofi link uses libfabric's ";

pub fn run(check: Check, options: &str, trial: Trial, limit: Duration) -> Outcome {
    let options = format!("-n {RANKS} {options}");
    let trial = trial.to_possible_value().expect("no trial is skipped");
    let arguments = ["doctor", "--play", trial.get_name()];
    let again = || {
        let line = format!("hydrant run {options} -- hydrant {}", arguments.join(" "));
        Fix::new(line, "no cure is known for this; that runs the job again, with all its output")
    };
    let (status, output) = own_job::command(&options, &arguments, check.variables())
        .and_then(|command| own_job::run(command, limit))
        .map_err(|error| Problem { reason: error.to_string(), fix: again() })?;

    let Some(status) = status else {
        let (name, seconds) = (check.name(), limit.as_secs());
        let longer = format!("hydrant doctor {name} --timeout {}", (seconds * 5).min(3600));
        return Err(Problem {
            reason: format!("its job did not end within {seconds} s"),
            fix: Fix::new(longer, "if the machine is only slow or busy"),
        });
    };
    conclude(status, &output).map_err(|complaints| {
        remedy::find(&complaints).unwrap_or_else(|| {
            let silence = || format!("its job reported nothing ({status})");
            Problem {
                reason: complaints.first().map_or_else(silence, |&it| it.into()),
                fix: again(),
            }
        })
    })
}

/// What the ranks checked, or else the job's complaints, the likeliest cause first.
fn conclude(status: ExitStatus, output: &str) -> Result<String, Vec<&str>> {
    let after = |prefix| output.lines().filter_map(move |line| line.strip_prefix(prefix));
    match (after(PASSED).next(), after(PROVIDER).next()) {
        (Some(checked), provider) if status.success() => {
            Ok(provider.map_or(checked.to_owned(), |it| format!("{checked}; {it}")))
        }
        _ => {
            // Ranks fail when their engine has, and the launcher has the last word on either.
            let last = output.lines().last().map(|line| line.trim_start_matches("hydrant: "));
            Err(after("hydrant engine: ").chain(after(FAILED)).chain(last).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_a_clean_exit_with_a_result_passes() {
        let (good, bad) = (ExitStatus::from_raw(0), ExitStatus::from_raw(1 << 8));
        assert_eq!(conclude(good, &format!("noise\n{PASSED}all\n")).unwrap(), "all");
        assert_eq!(conclude(good, "noise").unwrap_err(), ["noise"]);
        let output = format!("{PASSED}all\n{FAILED}a wrong word\nhydrant: rank 1 exited\n");
        assert_eq!(conclude(bad, &output).unwrap_err(), ["a wrong word", "rank 1 exited"]);
    }
}
