//! The peer for collectives and plots: Open MPI, running our trials as `trials.c` has them.
//!
//! `mpirun` listens on every interface, so it is started in a network of its own.

use std::cell::OnceCell;
use std::path::Path;
use std::process::Command;

use crate::child::{Child, LIMIT, withhold};
use crate::folder::Folder;
use crate::rank::{Trial, offload, overlap};
use crate::runner::Driven;
use crate::{Result, cores};

const SOURCES: [(&str, &str); 3] = [
    ("rank.h", include_str!("rank.h")),
    ("rank.c", include_str!("rank.c")),
    ("trials.c", include_str!("trials.c")),
];
const PROGRAM: &str = "mpi-rank";
const ADVICE: &str = "`scripts/setup bench` installs it";

/// One of our trials, and the job in which Open MPI does it.
#[derive(Clone, Copy)]
pub struct Twin {
    pub trial: &'static Trial,
    pub ranks: u32,
    /// Over shared memory, or else over TCP.
    pub shared: bool,
}

/// The C program, built when a row first needs it.
#[derive(Default)]
pub struct Program(OnceCell<Result<Folder, String>>);

fn build() -> Result<Folder> {
    let version = Child::start(Command::new("mpirun").arg("--version"))
        .map_err(|error| format!("{error}; {ADVICE}"))?
        .finish(LIMIT)?;
    if !version.contains("Open MPI") {
        return Err(format!("`mpirun` is another MPI's; {ADVICE}").into());
    }
    // Open MPI keeps its own files there too.
    let folder = Folder::with(&SOURCES)?;
    let mut mpicc = Command::new("mpicc");
    mpicc.current_dir(&folder.0).args(["-O2", "-Wall", "-Wextra", "-Werror", "-pthread"]).args([
        format!("-DABSENCE_MS={}", offload::ABSENCE.as_millis()),
        format!("-DREPEATS={}", overlap::REPEATS),
        format!("-DCOVER={}", overlap::COVER),
        format!("-DPROBE={}", overlap::PROBE),
    ]);
    Child::start(mpicc.args(["rank.c", "trials.c", "-o", PROGRAM]))
        .and_then(|compiler| compiler.finish(LIMIT))
        .map_err(|error| format!("{error}; {ADVICE}"))?;
    Ok(folder)
}

impl Program {
    /// `own` is this program.
    pub fn start(&self, twin: Twin, own: &Path) -> Result<Driven> {
        let built = self.0.get_or_init(|| build().map_err(|error| error.to_string()));
        let Folder(folder) = built.as_ref().map_err(String::as_str)?;
        let (mut command, cpus) =
            (mpirun(Command::new(own), folder, twin.ranks, twin.shared)?, cores::allowed()?);
        command.arg(folder.join(PROGRAM)).args(cpus.iter().map(usize::to_string));
        Driven::start(&mut command, "allreduce-8", twin.trial)
    }
}

/// Has `command`, which is this program, start `mpirun` in a network of its own and with its files in `folder`.
pub fn mpirun(mut command: Command, folder: &Path, ranks: u32, shared: bool) -> Result<Command> {
    let crowded = ranks as usize > cores::allowed()?.len();
    // A variable left in the shell would change what a row means.
    ["OMPI_", "PMIX_"].into_iter().for_each(|prefix| withhold(&mut command, prefix));
    command.env("TMPDIR", folder).args(["isolated", "--", "mpirun"]);
    command.args(["-n", &ranks.to_string()]);
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
    for (name, value) in [
        ("plm", "isolated"),
        ("pml", "ob1"),
        ("btl", if shared { "self,vader" } else { "self,tcp" }),
        ("btl_tcp_if_include", "lo"),
        ("oob_tcp_if_include", "lo"),
        ("mpi_yield_when_idle", if crowded { "1" } else { "0" }),
    ] {
        command.args(["--mca", name, value]);
    }
    Ok(command)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_twin_is_in_the_c_program() {
        for twin in crate::rows::all().iter().filter_map(|row| row.mpi) {
            let entry = format!("{{\"{}\",", twin.trial.name);
            assert!(include_str!("trials.c").contains(&entry), "{entry}");
        }
    }
}
