//! Runs one scene under `hydrant run`, within a time limit.

use std::process::ExitStatus;
use std::time::Duration;

use clap::ValueEnum;
use hydrant_boot::LinkKind;

use super::rank::MEASURED;
use super::{RANK_COMMAND, Result, Scene};
use crate::own_job;

/// It only has to end a hang. An unoptimised build on a busy machine can take a third of it.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Returns what the job measured, if all its checks passed.
pub fn run(scene: Scene, link: LinkKind) -> Result<String> {
    let name = scene.to_possible_value().expect("no scene is skipped");
    let options = format!("-n {} --link {link} --progress {}", scene.ranks(), scene.placement());
    let command = own_job::command(&options, &[RANK_COMMAND, name.get_name()], &[])?;
    let (status, output) = own_job::run(command, TIME_LIMIT)?;
    Ok(conclude(status, &output)?)
}

fn conclude(status: Option<ExitStatus>, output: &str) -> std::result::Result<String, String> {
    let measured = output.lines().find_map(|line| line.strip_prefix(MEASURED));
    let problem = match (status, measured) {
        (Some(status), Some(measured)) if status.success() => return Ok(measured.to_owned()),
        (Some(status), None) if status.success() => "the job reported no result".to_owned(),
        (Some(status), _) => format!("the job failed ({status})"),
        (None, _) => format!("the job did not end within {} s", TIME_LIMIT.as_secs()),
    };
    Err(output.lines().fold(problem, |text, line| text + "\n  " + line))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_a_clean_exit_with_a_result_passes() {
        let exit = |code: i32| Some(ExitStatus::from_raw(code << 8));
        let output = format!("noise\n{MEASURED}3 ms\n");
        assert_eq!(conclude(exit(0), &output).unwrap(), "3 ms");
        assert!(conclude(exit(1), &output).unwrap_err().contains("noise"));
        assert!(conclude(exit(0), "").unwrap_err().contains("no result"));
        assert!(conclude(None, &output).unwrap_err().contains("did not end"));
    }
}
