//! The programs and libraries that a run uses.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::child::{Child, LIMIT, withhold};
use crate::part::{Part, Work};
use crate::{Result, gasnet, gaspi, mpi, probe};

pub struct Programs {
    pub launcher: PathBuf,
    pub own: PathBuf,
}

/// All that a row or a plot can ask for.
pub struct Kit {
    pub programs: Programs,
    pub mpi: mpi::Program,
    pub gasnet: gasnet::Libraries,
    pub gaspi: gaspi::Libraries,
}

impl Programs {
    pub fn find() -> Result<Self> {
        let own = env::current_exe()?;
        let path = env::var_os("PATH").unwrap_or_default();
        let launcher = std::iter::once(own.with_file_name("hydrant"))
            .chain(env::split_paths(&path).map(|folder| folder.join("hydrant")))
            .find(|it| it.is_file())
            .ok_or("`hydrant` is neither beside this program nor on PATH; build hydrant-cli")?;
        Ok(Self { launcher, own })
    }

    /// `hydrant run` with the options in `job`. It lacks the program.
    pub fn run(&self, job: &str) -> Command {
        let mut command = Command::new(&self.launcher);
        // A variable left in the shell would change what a row means.
        withhold(&mut command, "HYDRANT_");
        let found = |word| if word == Part::OWN_PROGRAM { &self.own } else { Path::new(word) };
        command.arg("run").args(job.split(' ').map(found));
        command
    }

    /// Starts a job whose ranks are this program.
    pub fn start(&self, mut job: Command, role: &str) -> Result<Child> {
        Child::start(job.arg("--").arg(&self.own).args(["--role", role]))
    }

    /// Starts this program, outside any job.
    pub fn start_alone(&self, role: &str) -> Result<Child> {
        Child::start(Command::new(&self.own).args(["--role", role]))
    }

    pub fn launch(&self, part: &Part) -> Result<Child> {
        match part.work {
            Work::Probe(_) => Ok(self.start_alone(part.role())?.with_limit(probe::LIMIT)),
            Work::Trial(_) | Work::EmptyJob => self.start(self.run(&part.job), part.role()),
        }
    }
}

/// What pkg-config says of a package in `folder`.
pub fn pkg_config(folder: &Path, package: &str, options: &[&str]) -> Result<String> {
    let mut command = Command::new("pkg-config");
    // Another installation must not stand in for this one.
    withhold(&mut command, "PKG_CONFIG_");
    command.env("PKG_CONFIG_LIBDIR", folder).args(options).arg(package);
    let said = Child::start(&mut command)?.finish(LIMIT);
    Ok(said.map_err(|error| format!("pkg-config cannot read {package}.pc: {error}"))?.trim().into())
}
