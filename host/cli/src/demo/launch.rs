//! Runs one scene under `hydrant run`, within a time limit.

use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use clap::ValueEnum;
use hydrant_boot::LinkKind;

use super::rank::MEASURED;
use super::{RANK_COMMAND, Result, Scene};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The user's variables that would change a job.
pub fn user_settings() -> impl Iterator<Item = OsString> {
    env::vars_os()
        .filter(|(name, value)| {
            name.as_encoded_bytes().starts_with(b"HYDRANT_") && !value.is_empty()
        })
        .map(|(name, _)| name)
}

/// Returns what the job measured, if all its checks passed.
pub fn run(scene: Scene, link: LinkKind) -> Result<String> {
    let (mut reader, writer) = io::pipe()?;
    let mut launcher = command(scene, link)?
        // Rank 0 ends the job when this closes, so the job cannot outlive the demo.
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()
        .map_err(|error| format!("cannot start `hydrant run`: {error}"))?;
    let output = thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map(|_| bytes)
    });
    let status = wait_or_kill(&mut launcher, TIME_LIMIT)?;
    let output = output.join().expect("reading does not panic")?;
    Ok(conclude(status, &String::from_utf8_lossy(&output))?)
}

fn command(scene: Scene, link: LinkKind) -> io::Result<Command> {
    let program = env::current_exe()?;
    let name = scene.to_possible_value().expect("no scene is skipped");
    let mut command = Command::new(&program);
    command.args(["run", "-n", &scene.ranks().to_string(), "--link", &link.to_string()]);
    command.args(["--progress", &scene.placement().to_string(), "--"]);
    command.arg(&program).args([RANK_COMMAND, name.get_name()]);
    for name in user_settings() {
        command.env_remove(name);
    }
    Ok(command)
}

/// `None` means that time ran out. A killed launcher's keeper ends the rest of its job.
fn wait_or_kill(launcher: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = launcher.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(20));
    }
    launcher.kill()?;
    launcher.wait().map(|_| None)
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

    #[test]
    fn a_job_that_overruns_is_killed() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        assert_eq!(wait_or_kill(&mut child, Duration::from_millis(50)).unwrap(), None);
        assert!(child.wait().unwrap().signal().is_some());
    }
}
