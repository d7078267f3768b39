//! One thing that is measured, and the processes in which that happens.

use crate::probe::Probe;
use crate::rank::Trial;
use crate::unit::Unit;

#[derive(Clone, Copy)]
pub enum Work {
    Trial(&'static Trial),
    /// The cost is the whole life of a job that does nothing.
    EmptyJob,
    Probe(&'static Probe),
}

/// The parts of a row that have the same `job` share its processes.
#[derive(Clone)]
pub struct Part {
    /// The options of `hydrant run`. A probe has none.
    pub job: String,
    pub work: Work,
    /// For work that takes one. Zero asks for its usual size.
    pub size: usize,
}

pub const OFI_PROVIDER: &str = "tcp;ofi_rxm";

/// The options for two inline ranks.
pub fn pair(link: &str) -> String {
    let provider = if link == "ofi" { &format!(" --ofi-provider {OFI_PROVIDER}") } else { "" };
    format!("-n 2 --link {link} --progress inline{provider}")
}

pub fn part(job: impl Into<String>, trial: &'static Trial) -> Part {
    Part { job: job.into(), work: Work::Trial(trial), size: 0 }
}

impl Part {
    /// In `job`, it stands for this program's path.
    pub const OWN_PROGRAM: &str = "hydrant-bench";

    /// Inline ranks, whose paged memory refuses what a NIC would.
    pub fn pinning(
        link: &str,
        ranks: u32,
        strategy: &str,
        budget: usize,
        trial: &'static Trial,
    ) -> Self {
        let pinning = format!("--pinning {strategy},strict --pin-budget {}K", budget >> 10);
        part(format!("-n {ranks} --link {link} --progress inline {pinning}"), trial)
    }

    pub fn probe(probe: &'static Probe, size: usize) -> Self {
        Self { job: String::new(), work: Work::Probe(probe), size }
    }

    pub fn sized(&self, size: usize) -> Self {
        Self { size, ..self.clone() }
    }

    pub fn trial(&self) -> Option<&'static Trial> {
        if let Work::Trial(trial) = self.work { Some(trial) } else { None }
    }

    pub fn unit(&self) -> Unit {
        match self.work {
            Work::Trial(trial) => trial.unit,
            Work::EmptyJob => Unit::Seconds,
            Work::Probe(probe) => probe.unit,
        }
    }

    /// The line that asks its processes for a turn.
    pub fn question(&self) -> Option<String> {
        let name = match self.work {
            Work::Trial(trial) => trial.name,
            Work::EmptyJob => return None,
            Work::Probe(probe) => probe.name,
        };
        Some(if self.size == 0 { name.into() } else { format!("{name} {}", self.size) })
    }

    /// What its processes are started as.
    pub fn role(&self) -> &'static str {
        match self.work {
            Work::EmptyJob => "empty-rank",
            Work::Probe(_) => "probe",
            Work::Trial(_) if self.job.contains("--wait spin") => "spinning-rank",
            Work::Trial(_) if self.job.contains("--no-pin") => "unpinned-rank",
            Work::Trial(_) => "rank",
        }
    }
}

/// The name and the size in a [`question`](Part::question).
pub fn parse_question(line: &str) -> Result<(&str, usize), String> {
    let (name, size) = line.split_once(' ').unwrap_or((line, "0"));
    Ok((name, size.parse().map_err(|_| format!("`{size}` is not a size"))?))
}
