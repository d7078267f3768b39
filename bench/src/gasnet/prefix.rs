//! An installed GASNet-EX, and how `rank.c` is built against it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::Result;
use crate::child::Child;
use crate::folder::Folder;
use crate::programs::pkg_config;

pub const PROGRAM: &str = "gasnet-rank";
pub const SOURCE: &str = include_str!("rank.c");
/// GASNet's headers inline a great deal.
const BUILD_LIMIT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conduit {
    Smp,
    Udp,
    Ofi,
}

impl Conduit {
    /// The one that stands beside a link of Hydrant's in every installation.
    pub fn beside(link: &str) -> Self {
        if link == "shm" { Self::Smp } else { Self::Udp }
    }

    fn package(self) -> &'static str {
        match self {
            Self::Smp => "gasnet-smp-seq",
            Self::Udp => "gasnet-udp-seq",
            Self::Ofi => "gasnet-ofi-seq",
        }
    }

    fn file(self) -> String {
        format!("lib/pkgconfig/{}.pc", self.package())
    }

    pub fn is_in(self, prefix: &Path) -> bool {
        prefix.join(self.file()).is_file()
    }
}

pub struct Prefix {
    pub path: PathBuf,
    /// For each conduit, once a row has needed it.
    built: [OnceCell<Result<Folder, String>>; 3],
}

impl Prefix {
    pub fn open(path: &Path) -> Result<Self> {
        let path = path.canonicalize()?;
        if !path.join("include/gasnetex.h").is_file() {
            return Err("no GASNet-EX is installed there: it has no include/gasnetex.h".into());
        }
        Ok(Self { path, built: Default::default() })
    }

    pub fn is_hydrants(&self) -> bool {
        self.path.join("lib/libhydrant-gasnet.a").is_file()
    }

    pub fn amudprun(&self) -> Result<PathBuf> {
        let path = self.path.join("bin/amudprun");
        if path.is_file() { Ok(path) } else { Err("it has no bin/amudprun".into()) }
    }

    pub fn program(&self, conduit: Conduit) -> Result<PathBuf> {
        let build = || self.build(conduit).map_err(|error| error.to_string());
        let built = self.built[conduit as usize].get_or_init(build);
        Ok(built.as_ref().map_err(String::as_str)?.0.join(PROGRAM))
    }

    fn build(&self, conduit: Conduit) -> Result<Folder> {
        let (package, file) = (conduit.package(), conduit.file());
        if !conduit.is_in(&self.path) {
            return Err(format!("it has no {file}; these rows need that conduit, as SEQ").into());
        }
        let words = |name| self.variable(package, name);
        let mut compile = [words("CC")?, words("CPPFLAGS")?, words("CFLAGS")?].concat();
        // Warnings in its headers are not ours to mend.
        for word in &mut compile {
            if let Some(folder) = word.strip_prefix("-I") {
                *word = format!("-isystem{folder}");
            }
        }
        compile.extend(["-Wall", "-Wextra", "-Werror", "-c", "rank.c"].map(String::from));
        let files = ["rank.o", "-o", PROGRAM, "-pthread"].map(String::from).into();
        let link = [words("LD")?, words("LDFLAGS")?, files, words("LIBS")?].concat();
        let folder = Folder::with(&[("rank.c", SOURCE)])?;
        for step in [compile, link] {
            Child::start(Command::new(&step[0]).args(&step[1..]).current_dir(&folder.0))
                .and_then(|compiler| compiler.finish(BUILD_LIMIT))
                .map_err(|error| format!("cannot build the benchmark with {package}: {error}"))?;
        }
        Ok(folder)
    }

    pub fn version(&self) -> Option<String> {
        [Conduit::Smp, Conduit::Udp]
            .iter()
            .find_map(|it| self.ask(it.package(), "--modversion").ok())
    }

    fn ask(&self, package: &str, option: &str) -> Result<String> {
        pkg_config(&self.path.join("lib/pkgconfig"), package, &[option])
    }

    /// The words of `GASNET_{name}`. Only flags may be missing.
    fn variable(&self, package: &str, name: &str) -> Result<Vec<String>> {
        let value = self.ask(package, &format!("--variable=GASNET_{name}"))?;
        if value.is_empty() && !name.ends_with("FLAGS") {
            return Err(format!("{package}.pc does not set GASNET_{name}").into());
        }
        Ok(value.split_whitespace().map(String::from).collect())
    }
}
