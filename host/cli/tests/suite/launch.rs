//! Runs this program as a job under a time limit, and says where the job was if it fails.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use hydrant::Job;
use libtest_mimic::{Failed, Trial};
use rustix::process::Signal;

use crate::support::{self, Outcome, Process};

pub const HYDRANT: &str = env!("CARGO_BIN_EXE_hydrant");
/// Far beyond what any job needs, even on a busy machine.
const LIMIT: Duration = Duration::from_secs(180);
const FINISHED: &str = "the end";

/// Where `make images` puts them.
pub fn images() -> PathBuf {
    Path::new(HYDRANT).ancestors().nth(2).unwrap().join("lib/hydrant")
}

/// That of `firmware/trial`.
pub fn trial_image() -> PathBuf {
    images().join("hydrant-trial-card")
}

/// Tells the driver what this rank is about to do.
pub fn announce(job: &Job, step: &str) {
    println!("{} {step}", job.rank());
}

/// Tells the driver that this rank has done all that it was to do.
pub fn announce_end(rank: u32) {
    println!("{rank} {FINISHED}");
}

/// A job of this program.
#[derive(Clone)]
pub struct Launch {
    ranks: u32,
    options: String,
    engine: Option<PathBuf>,
    image: Option<PathBuf>,
}

impl Launch {
    pub fn new(ranks: u32, options: impl Into<String>) -> Self {
        Self { ranks, options: options.into(), engine: None, image: None }
    }

    /// With this program in place of the stock engine.
    pub fn with_engine(self, program: PathBuf) -> Self {
        Self { engine: Some(program), ..self }
    }

    /// With this image in place of the stock one.
    pub fn with_image(self, image: PathBuf) -> Self {
        Self { image: Some(image), ..self }
    }

    /// A test that is named after `group` and the options, such as `common::n=2::link=udp`.
    pub fn trial(
        self,
        group: &str,
        test: impl FnOnce(Self) -> Result<(), Failed> + Send + 'static,
    ) -> Trial {
        let options = self.options.replace(" --", "::").replace("--", "").replace(' ', "=");
        Trial::test(format!("{group}::n={}::{options}", self.ranks), || test(self))
    }

    /// The launcher's arguments, up to the program.
    pub fn arguments(&self) -> Vec<String> {
        // The whole suite can be run on another link, in the place of this one.
        let link = env::var("SUITE_IN_PLACE_OF_UDP").unwrap_or("--link udp".into());
        let line =
            format!("run -n {} {} --no-pin", self.ranks, self.options.replace("--link udp", &link));
        let named = [("--engine", &self.engine), ("--firmware", &self.image)];
        let named = named.into_iter().filter_map(|(name, it)| Some([name, it.as_ref()?.to_str()?]));
        line.split_whitespace().chain(named.flatten()).chain(["--"]).map(str::to_owned).collect()
    }

    /// The job under `launcher`, with ranks that run `program`.
    pub fn command(&self, launcher: impl AsRef<OsStr>, program: &str) -> Command {
        let mut command = support::command(launcher);
        command.args(self.arguments()).arg(env::current_exe().unwrap());
        command.arg("rank").args(program.split(' '));
        command
    }

    /// Runs `program`, which has to succeed.
    pub fn passes(&self, program: &str) -> Result<(), Failed> {
        self.check(self.command(HYDRANT, program))
    }

    /// Runs `command`, in which every rank has to reach its end without a complaint.
    pub fn check(&self, mut command: Command) -> Result<(), Failed> {
        let outcome = outcome(&mut command)?;
        let finished = last_steps(&outcome).get(FINISHED).map_or(0, Vec::len);
        if outcome.status == Some(0) && outcome.stderr.is_empty() && finished == self.ranks as usize
        {
            Ok(())
        } else {
            Err(report(&command, "failed", &outcome))
        }
    }
}

/// Runs `command` to its end, which is an error only if the time limit had to bring it about.
pub fn outcome(command: &mut Command) -> Result<Outcome, Failed> {
    let child = command.spawn()?;
    let process = Process::new(&child.id().to_string());
    let collector = thread::spawn(|| child.wait_with_output());
    let in_time = process.ends_within(LIMIT);
    if !in_time {
        process.signal(Signal::TERM);
        if !process.ends_within(support::LIMIT) {
            process.signal(Signal::KILL);
        }
    }
    // A process that was left behind would hold the pipes open.
    support::until(|| collector.is_finished());
    let output = collector.join().unwrap()?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let outcome = Outcome { status: output.status.code(), stdout: output.stdout, stderr };
    if in_time { Ok(outcome) } else { Err(report(command, "hung", &outcome)) }
}

/// By step, the ranks that announced it last.
fn last_steps(outcome: &Outcome) -> BTreeMap<&str, Vec<u32>> {
    let lines = str::from_utf8(&outcome.stdout).unwrap().lines();
    let by_rank: BTreeMap<u32, &str> = lines
        .filter_map(|line| line.split_once(' '))
        .filter_map(|(rank, step)| Some((rank.parse().ok()?, step)))
        .collect();
    let mut by_step = BTreeMap::<_, Vec<_>>::new();
    for (rank, step) in by_rank {
        by_step.entry(step).or_default().push(rank);
    }
    by_step
}

fn report(command: &Command, verdict: &str, outcome: &Outcome) -> Failed {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    let mut text = format!("the job {verdict}: {line}\n");
    for (step, ranks) in last_steps(outcome) {
        text += &format!("ranks {ranks:?} were at {step}\n");
    }
    (text + &outcome.stderr).into()
}
