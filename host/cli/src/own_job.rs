//! A job whose ranks are this very program, as the demo and the doctor run them.

use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use hydrant_boot::RANK_VARIABLE;

/// The user's variables that would change a job.
pub fn user_settings() -> impl Iterator<Item = OsString> {
    env::vars_os()
        .filter(|(name, value)| {
            name.as_encoded_bytes().starts_with(b"HYDRANT_") && !value.is_empty()
        })
        .map(|(name, _)| name)
}

/// `hydrant run OPTIONS -- hydrant ARGUMENTS`, with only the `kept` ones of the user's settings.
pub fn command(options: &str, arguments: &[&str], kept: &[&str]) -> io::Result<Command> {
    let program = env::current_exe()?;
    let mut command = Command::new(&program);
    command.arg("run").args(options.split(' ')).arg("--").arg(&program).args(arguments);
    for name in user_settings().filter(|name| kept.iter().all(|kept| name != kept)) {
        command.env_remove(name);
    }
    Ok(command)
}

/// Returns the job's status, or `None` if time ran out, and all that it printed.
pub fn run(mut command: Command, limit: Duration) -> io::Result<(Option<ExitStatus>, String)> {
    let (mut reader, writer) = io::pipe()?;
    // See `exit_with_the_caller`.
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    let mut launcher = command
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot start `hydrant run`: {error}")))?;
    // It holds the pipe's writing ends, so the output would never end.
    drop(command);
    let output = thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map(|_| bytes)
    });
    let status = wait_or_kill(&mut launcher, limit)?;
    let output = output.join().expect("reading does not panic")?;
    Ok((status, String::from_utf8_lossy(&output).into_owned()))
}

/// For a rank. The caller of [`run`] holds the other end of rank 0's stdin, which closes however
/// that dies, so the job cannot outlive it.
pub fn exit_with_the_caller() {
    if env::var(RANK_VARIABLE).is_ok_and(|rank| rank == "0") {
        thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            process::exit(1);
        });
    }
}

/// A killed launcher's keeper ends the rest of its job.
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

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_job_that_overruns_is_killed() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        assert_eq!(wait_or_kill(&mut child, Duration::from_millis(50)).unwrap(), None);
        assert!(child.wait().unwrap().signal().is_some());
    }
}
