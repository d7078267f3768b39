//! The installed prefixes and the clients, each made once by the first test that needs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use libtest_mimic::Failed;

use crate::run::{command, output};

pub const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const WARNINGS: &str = "-Wall -Wextra -Werror";
const CLIENT: &str = "main.c job.c messages.c rma.c atomics.c vis.c collectives.c threads.c extensions.c legacy.c endings.c";

/// More flags for the clients that run as jobs, such as a sanitizer's.
pub fn client_flags() -> String {
    std::env::var("CLIENT_FLAGS").unwrap_or_default()
}

/// Where cargo puts the library and the command.
pub fn built() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// Compares the command and each library with the sources that cargo lists beside it.
pub fn check_built(libraries: &[&str]) -> Result<(), String> {
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    for path in libraries.iter().chain(&["hydrant"]).map(|name| built().join(name)) {
        let fail = |why: &str| format!("{} {why}: run `cargo build`", path.display());
        let list = fs::read_to_string(path.with_extension("d")).ok();
        let (made, list) = modified(&path).zip(list).ok_or_else(|| fail("is missing"))?;
        for source in list.replace("\\ ", "\0").split_whitespace().skip(1) {
            let source = source.replace('\0', " ");
            if modified(source.as_ref()).is_none_or(|changed| changed > made) {
                return Err(fail(&format!("is older than {source}")));
            }
        }
    }
    Ok(())
}

/// A new directory. Those of the last run are kept until this one, to repeat a job by hand.
pub fn directory(name: &str) -> Result<PathBuf, Failed> {
    static ROOT: LazyLock<(PathBuf, fs::File)> = LazyLock::new(|| {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_PKG_NAME"));
        // Two runs in one checkout take turns.
        let lock = fs::File::create(root.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if root.exists() {
            fs::remove_dir_all(&root).unwrap();
        }
        (root, lock)
    });
    let path = ROOT.0.join(name);
    fs::create_dir_all(&path)?;
    Ok(path)
}

pub fn installer() -> Command {
    command(format!("{CRATE}/install"))
}

/// `make install` of this build, rather than a release.
pub fn make_install(prefix: &Path) -> Command {
    let mut make = command("make");
    make.current_dir(format!("{CRATE}/../..")).args(["--assume-old=release", "install"]);
    make.args([format!("BUILT={}", built().display()), format!("PREFIX={}", prefix.display())]);
    make
}

type Once = OnceLock<Result<PathBuf, Failed>>;

pub fn prefix(is_everything: bool) -> Result<PathBuf, Failed> {
    static PREFIXES: [Once; 2] = [const { Once::new() }; _];
    let install = || {
        let segment = if is_everything { "everything" } else { "fast" };
        let prefix = directory(segment)?;
        output(make_install(&prefix).arg(format!("SEGMENT={segment}")))?;
        Ok(prefix)
    };
    PREFIXES[usize::from(is_everything)].get_or_init(install).clone()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// The one for `smp`, and the one that is built through a `.mak` file.
    Seq,
    Parsync,
    Par,
    Everything,
    Cxx,
    Tools,
    Lite,
    /// The eBPF object.
    Offloaded,
}

fn sources(names: &str) -> Vec<String> {
    names.split(' ').map(|name| format!("{CRATE}/tests/c/{name}")).collect()
}

impl Program {
    pub fn prefix(self) -> Result<PathBuf, Failed> {
        prefix(self == Self::Everything)
    }

    pub fn path(self) -> Result<PathBuf, Failed> {
        static PATHS: [Once; Program::Offloaded as usize + 1] = [const { Once::new() }; _];
        PATHS[self as usize].get_or_init(|| self.build()).clone()
    }

    fn build(self) -> Result<PathBuf, Failed> {
        let directory = directory(&format!("{self:?}"))?;
        let mut build = match self {
            Self::Seq => self.make()?,
            Self::Parsync => self.compile("cc -std=c11", CLIENT, "ofi-parsync")?,
            Self::Par | Self::Everything => self.compile("cc -O1", CLIENT, "udp-par")?,
            Self::Cxx => self.compile("c++ -std=c++11 -O2", "client.cpp", "udp-par")?,
            Self::Tools => self.compile("cc -O2", "tools.c", "smp-par")?,
            Self::Lite => self.compile("cc -std=c99 -DGASNETT_LITE_MODE", "tools.c", "udp-seq")?,
            Self::Offloaded => {
                let mut clang = compiler("clang -target bpf -O2 -c", "offloaded.c");
                clang.arg("-I").arg(self.prefix()?.join("include"));
                clang
            }
        };
        output(build.current_dir(&directory))?;
        Ok(directory.join("program"))
    }

    fn compile(self, line: &str, names: &str, package: &str) -> Result<Command, Failed> {
        let mut query = command("pkg-config");
        query.env("PKG_CONFIG_PATH", self.prefix()?.join("lib/pkgconfig"));
        let flags = output(query.args(["--cflags", "--libs", &format!("gasnet-{package}")]))?;
        let mut compiler = compiler(line, names);
        compiler.args(client_flags().split_whitespace()).args(flags.split_whitespace());
        Ok(compiler)
    }

    fn make(self) -> Result<Command, Failed> {
        let mut make = command("make");
        make.arg("-f").args(sources("client.mak")).env("PROGRAM", "program");
        make.env("FRAGMENT", self.prefix()?.join("include/smp-conduit/smp-seq.mak"));
        make.env("SOURCES", sources(CLIENT).join(" ")).env("WARNINGS", WARNINGS);
        Ok(make)
    }
}

fn compiler(line: &str, names: &str) -> Command {
    let mut words = line.split(' ').chain(WARNINGS.split(' '));
    let mut compiler = command(words.next().unwrap());
    compiler.args(words).args(["-o", "program"]).args(sources(names));
    compiler
}
