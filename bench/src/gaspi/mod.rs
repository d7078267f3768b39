//! The write-and-notify round trip through the GASPI API, on our library and on GPI-2.
//!
//! Each turn is a job of its own, since GPI-2's threads keep the cores busy for as long as it runs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::child::{Child, LIMIT, Unavailable, withhold};
use crate::folder::Folder;
use crate::programs::{Programs, pkg_config};
use crate::rows::Row;
use crate::runner::Runner;

pub const PROGRAM: &str = "gaspi-rank";
/// The most that our round trip may cost, as a share of GPI-2's.
pub const SHARE: f64 = 0.1;
/// The least that GPI-2 1.6 took over TCP, on an AMD Zen 2.
pub const GPI2_SECONDS: f64 = 240e-6;

const ADVICE: &str = "Hydrant's GASPI library is not installed beside this program. \
    `make bench` puts it there, or name an installation with --prefix.";
/// What GPI-2's launcher would tell a rank. That one needs ssh, and kills processes by name.
const AS_GPI2_RANK: &str = "GASPI_RANK=$HYDRANT_RANK GASPI_SOCKET=$HYDRANT_RANK \
    GASPI_NRANKS=$HYDRANT_RANKS exec \"$0\"";

/// `rank.c`, built against an installed GASPI.
struct Built {
    prefix: PathBuf,
    version: String,
    folder: Folder,
}

impl Built {
    fn against(prefix: &Path) -> Result<Self> {
        let prefix = prefix.canonicalize()?;
        let mut packages = ["lib", "lib64"].map(|it| prefix.join(it).join("pkgconfig")).into_iter();
        let packages = packages.find(|it| it.join("GPI2.pc").is_file());
        let packages =
            packages.ok_or("no GASPI is installed there: it has no lib/pkgconfig/GPI2.pc")?;
        let flags = pkg_config(&packages, "GPI2", &["--cflags", "--libs"])?;
        let version = pkg_config(&packages, "GPI2", &["--modversion"])?;
        let machines = "localhost\nlocalhost\n";
        let folder = Folder::with(&[("rank.c", include_str!("rank.c")), ("machines", machines)])?;
        let mut compiler = Command::new("cc");
        compiler.args(["-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "rank.c", "-o", PROGRAM]);
        // Warnings in its headers are not ours to mend.
        compiler.arg("-isystem").arg(prefix.join("include")).args(flags.split_whitespace());
        compiler.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(packages.join(".."));
        Child::start(compiler.current_dir(&folder.0))?
            .finish(LIMIT)
            .map_err(|error| format!("cannot build the benchmark with GPI2: {error}"))?;
        Ok(Self { prefix, version, folder })
    }

    /// The cost of one round trip. `command` lacks only the C program.
    fn turn(&self, mut command: Command) -> Result<f64> {
        // A variable left in the shell would change what the row means.
        withhold(&mut command, "HYDRANT_");
        command.env_remove("LD_LIBRARY_PATH").env_remove("GASPI_SET_NUMA_SOCKET");
        let said = Child::start(command.arg(self.folder.0.join(PROGRAM)))?.finish(LIMIT)?;
        let cost = said.lines().find_map(|line| line.parse().ok());
        Ok(cost.ok_or_else(|| format!("`{}` is no time", said.trim()))?)
    }
}

fn is_hydrants(prefix: &Path) -> bool {
    let package = std::fs::read_to_string(prefix.join("lib/pkgconfig/GPI2.pc"));
    package.is_ok_and(|text| text.contains("implemented by Hydrant"))
}

#[derive(Default)]
pub struct Libraries {
    own: Option<Built>,
    peer: Option<Built>,
}

impl Libraries {
    /// Builds the program if `rows` need it, so that a bad prefix is refused at once.
    pub fn find(
        own: Option<&Path>,
        peer: Option<&Path>,
        programs: &Programs,
        rows: &[Row],
    ) -> Result<Self> {
        if !rows.iter().any(|row| row.through_gaspi) {
            return Ok(Self::default());
        }
        let build = |what: &str, path: &Path| {
            Built::against(path).map_err(|error| format!("{what} {}: {error}", path.display()))
        };
        let usual = [programs.own.with_file_name("gaspi"), programs.launcher.with_file_name("..")];
        let own = match own {
            Some(path) if !is_hydrants(path) => {
                return Err(format!("--prefix {}: it lacks Hydrant's GASPI", path.display()).into());
            }
            Some(path) => Some(path),
            None => usual.iter().map(PathBuf::as_path).find(|path| is_hydrants(path)),
        };
        Ok(Self {
            own: own.map(|path| build("the GASPI library in", path)).transpose()?,
            peer: peer.map(|path| build("--gpi2", path)).transpose()?,
        })
    }

    /// Says which libraries are used.
    pub fn announce(&self) {
        if let Some(own) = &self.own {
            eprintln!("Hydrant's GASPI library is in {}", own.prefix.display());
        }
        if let Some(peer) = &self.peer {
            let remark = if is_hydrants(&peer.prefix) { ", and is Hydrant's too" } else { "" };
            eprintln!("The peer's GASPI library is in {}{remark}", peer.prefix.display());
        }
    }

    /// `job` is the options of `hydrant run`.
    pub fn own_turn(&self, job: &str, programs: &Programs) -> Result<f64> {
        let own = self.own.as_ref().ok_or_else(|| Unavailable(ADVICE.into()))?;
        let mut command = programs.run(job);
        command.arg("--");
        own.turn(command)
    }

    /// `None` if no peer was named.
    pub fn peer<'a>(&'a self, programs: &'a Programs) -> Option<impl Runner + 'a> {
        Some(Gpi2 { built: self.peer.as_ref()?, programs })
    }

    pub fn peer_version(&self) -> Option<String> {
        let Built { prefix, version, .. } = self.peer.as_ref()?;
        Some(version.clone() + if is_hydrants(prefix) { " (Hydrant's)" } else { "" })
    }
}

struct Gpi2<'a> {
    built: &'a Built,
    programs: &'a Programs,
}

impl Runner for Gpi2<'_> {
    fn turn(&mut self, _: usize) -> Result<Vec<f64>> {
        let Self { built, programs } = self;
        // GPI-2 listens on every interface, so it gets a network of its own.
        let mut command = Command::new(&programs.own);
        command.args(["isolated", "--"]).arg(&programs.launcher);
        // It has a thread that moves the data, which must not be tied to the core of the caller.
        command.args(["run", "-n", "2", "--link", "udp", "--no-pin", "--"]);
        command
            .args(["sh", "-c", AS_GPI2_RANK])
            .env("GASPI_MFILE", built.folder.0.join("machines"));
        Ok(vec![built.turn(command)?])
    }
}
