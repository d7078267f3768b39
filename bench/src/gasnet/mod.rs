//! Our trials through the GASNet-EX API, as `rank.c` has them, on our library and on a peer's.

mod prefix;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::child::{Unavailable, withhold};
use crate::part::{OFI_PROVIDER, Part};
use crate::programs::Programs;
use crate::rank::{Trial, link};
use crate::rows::Row;
use crate::runner::Driven;
use crate::{Result, cores, mpi};
use prefix::Prefix;
pub use prefix::{Conduit, PROGRAM};

/// Those of the rows that `rank.c` has.
pub const TRIALS: [&Trial; 5] =
    [&link::ROUND_TRIP, &link::AM_RATE, &link::PUT_RATE, &link::BANDWIDTH, &link::BARRIER];

const ADVICE: &str = "Hydrant's GASNet-EX library is not installed beside this program. \
    `make bench` puts it there, or name an installation with --prefix.";

/// Where the two libraries are.
#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Measure the GASNet-EX installed there (its smp, udp and any ofi conduit), in place of the estimate
    #[arg(long, value_name = "PREFIX")]
    pub gasnet: Option<PathBuf>,
    /// Hydrant's own installation, for the `gasnet` and `gaspi` rows [default: folders of those names
    /// beside this program, or the one that has `hydrant`]
    #[arg(long, value_name = "PREFIX")]
    pub prefix: Option<PathBuf>,
}

/// One of our trials, and the job in which the C program does it.
#[derive(Clone, Copy)]
pub struct Twin {
    pub trial: &'static Trial,
    pub ranks: u32,
    pub conduit: Conduit,
}

impl Twin {
    pub fn does(&self, part: &Part) -> bool {
        part.trial().is_some_and(|trial| trial.name == self.trial.name)
    }
}

pub struct Libraries {
    own: Option<Prefix>,
    peer: Option<Prefix>,
}

impl Libraries {
    /// Builds what `rows` need of any prefix that was named, so that a bad one is refused at once.
    ///
    /// `plotted` is what the peer does besides.
    pub fn find(
        options: &Options,
        programs: &Programs,
        rows: &[Row],
        plotted: &[Twin],
    ) -> Result<Self> {
        let open_own = |path: &Path| {
            let prefix = Prefix::open(path)?;
            if !prefix.is_hydrants() {
                return Err("it is not Hydrant's; a peer is named with --gasnet".into());
            }
            for twin in rows.iter().filter(|row| row.through_c).filter_map(|row| row.twin) {
                prefix.program(twin.conduit)?;
            }
            Ok(prefix)
        };
        let open_peer = |path: &Path| {
            let prefix = Prefix::open(path)?;
            for twin in rows.iter().filter_map(Row::gasnet_twin).chain(plotted.iter().copied()) {
                prefix.program(twin.conduit)?;
                if twin.conduit == Conduit::Udp {
                    prefix.amudprun()?;
                }
            }
            Ok(prefix)
        };
        let peer = named("--gasnet", options.gasnet.as_deref(), open_peer)?;
        // A prefix that is named for the `gaspi` rows alone need not have this library.
        let is_wanted = !rows.iter().all(|row| row.through_gaspi);
        let own = named("--prefix", options.prefix.as_deref().filter(|_| is_wanted), open_own)?;
        Ok(Self { own: own.or_else(|| installed(programs)), peer })
    }

    pub fn has_peer(&self) -> bool {
        self.peer.is_some()
    }

    pub fn peer_version(&self) -> Option<String> {
        let peer = self.peer.as_ref()?;
        Some(peer.version()? + if peer.is_hydrants() { " (Hydrant's)" } else { "" })
    }

    /// Says which libraries are used.
    pub fn announce(&self) {
        if let Some(own) = &self.own {
            eprintln!("Hydrant's GASNet-EX library is in {}", own.path.display());
        }
        if let Some(peer) = &self.peer {
            let remark = if peer.is_hydrants() { ", and is Hydrant's too" } else { "" };
            eprintln!("The peer's GASNet-EX library is in {}{remark}", peer.path.display());
        }
    }

    /// `job` is the options of `hydrant run`.
    pub fn start_own(&self, twin: Twin, job: &str, programs: &Programs) -> Result<Driven> {
        let prefix = self.own.as_ref().ok_or_else(|| Unavailable(ADVICE.into()))?;
        let program = prefix.program(twin.conduit);
        let program = program.map_err(|error| format!("{}: {error}", prefix.path.display()))?;
        let mut command = unaffected(&programs.launcher);
        command.arg("run").args(job.split(' ')).arg("--").arg(program);
        start(command, twin)
    }

    pub fn start_peer(&self, twin: Twin, programs: &Programs) -> Result<Driven> {
        let prefix = self.peer.as_ref().ok_or("no prefix was named")?;
        let (program, ranks) = (prefix.program(twin.conduit)?, twin.ranks.to_string());
        let mut command;
        match twin.conduit {
            Conduit::Smp => {
                command = unaffected(&program);
                command.env("GASNET_PSHM_NODES", ranks);
            }
            Conduit::Udp => {
                // `amudprun` listens on every interface, so it gets a network of its own.
                command = unaffected(&programs.own);
                command.args(["isolated", "--"]).arg(prefix.amudprun()?);
                command.args(["-np", &ranks]).arg(program).envs([
                    ("GASNET_SPAWNFN", "L"),
                    ("GASNET_MASTERIP", "127.0.0.1"),
                    // Or ranks on one host would use shared memory.
                    ("GASNET_SUPERNODE_MAXSIZE", "1"),
                    // Or rank 0 would not have our stdin.
                    ("GASNET_ROUTE_OUTPUT", "0"),
                ]);
                if prefix.is_hydrants() {
                    command.env("HYDRANT_LINK", "udp");
                }
            }
            Conduit::Ofi => {
                let folder = program.parent().ok_or("the program is in no folder")?;
                command = mpi::mpirun(unaffected(&programs.own), folder, twin.ranks, false)?;
                command.arg(&program).envs([
                    ("GASNET_OFI_SPAWNER", "mpi"),
                    ("GASNET_SUPERNODE_MAXSIZE", "1"),
                    ("FI_PROVIDER", OFI_PROVIDER),
                ]);
                if prefix.is_hydrants() {
                    command.envs([("HYDRANT_LINK", "ofi"), ("HYDRANT_OFI_PROVIDER", OFI_PROVIDER)]);
                }
            }
        }
        // By default it starts by probing for most of the machine's memory.
        command.env("GASNET_MAX_SEGSIZE", "64MB").env("GASNET_QUIET", "1");
        start(command, twin)
    }
}

fn named(
    option: &str,
    path: Option<&Path>,
    open: impl Fn(&Path) -> Result<Prefix>,
) -> Result<Option<Prefix>> {
    let open = |path| open(path).map_err(|error| format!("{option} {}: {error}", path.display()));
    Ok(path.map(open).transpose()?)
}

/// Hydrant's library where `make bench` puts it, or in the prefix whose `bin` has the launcher.
fn installed(programs: &Programs) -> Option<Prefix> {
    [programs.own.with_file_name("gasnet"), programs.launcher.with_file_name("..")]
        .iter()
        .filter_map(|path| Prefix::open(path).ok())
        .find(Prefix::is_hydrants)
}

/// A variable left in the shell would change what a row means.
fn unaffected(program: &Path) -> Command {
    let mut command = Command::new(program);
    ["HYDRANT_", "GASNET_", "AMUDP_"].into_iter().for_each(|it| withhold(&mut command, it));
    command
}

/// `command` ends with the C program.
fn start(mut command: Command, twin: Twin) -> Result<Driven> {
    if twin.conduit != Conduit::Smp {
        command.arg("--apart");
    }
    Driven::start(
        command.args(cores::allowed()?.iter().map(usize::to_string)),
        "barrier",
        twin.trial,
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_twin_is_in_the_c_program() {
        for twin in crate::rows::all().iter().filter_map(|row| row.twin) {
            let entry = format!("{{\"{}\",", twin.trial.name);
            assert!(super::prefix::SOURCE.contains(&entry), "{entry}");
        }
    }
}
